import re

import pytest

from rigstate.filters.drilling.activities import ACTIVITIES
from rigstate.workflows.demo import RIGS
from tests.support.daemon_clients import run_command

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    result = run_command("demo", "--seconds", 2, cwd=directory)
    assert result.returncode == 0, result.stderr
    return directory, result


def test_every_rig_and_activity_is_shown(demo):
    changes = [line.split() for line in demo[1].stdout.splitlines() if line.startswith("2026-")]
    assert {change[2] for change in changes} == set(RIGS)
    assert {change[3] for change in changes} >= set(ACTIVITIES)


def test_only_the_rig_with_faults_raises_warnings(demo):
    warnings = set(re.findall(r"(\w+) +\w+ warning: ([\w-]+)", demo[1].stdout))
    assert warnings == {(RIGS[0], "Pack-off"), (RIGS[0], "Overpull")}


def test_console_address_is_printed(demo):
    assert re.search(r"console at http://127\.0\.0\.1:\d+/\n", demo[1].stdout)


def test_only_a_report_is_left(demo):
    [report] = demo[0].iterdir()
    assert report.name == "rigstate-demo.html"
    assert all(rig in report.read_text() for rig in RIGS)
    assert "Skipped" not in demo[1].stderr
