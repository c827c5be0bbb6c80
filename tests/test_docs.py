"""The manual's examples run as they stand: `python` blocks, and each line of `sh` blocks. `console` blocks cannot."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.samples import ROOT, write_samples

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def list_examples(page):
    blocks = re.findall(r"^ *```(python|sh)\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, textwrap.dedent(code)) for language, code in blocks]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if list_examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    write_samples(tmp_path)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in list_examples(page):
        command = [sys.executable, "-c", code] if language == "python" else ["bash", "-ec", code]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, f"{code}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
