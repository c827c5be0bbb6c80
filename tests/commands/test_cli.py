import re
import sys

import pytest

from rigstate.cli import main


@pytest.fixture
def run_main(monkeypatch, capsys, tmp_path):
    """Runs a command line, and returns its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["rigstate", *line.split(" ")] if line else ["rigstate"])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "expected_text"),
    [
        ("repaly well.csv", "repaly"),
        ("replay", "LOG"),
        ("replay well.csv --lvie", "--live"),
        ("replay well.csv --units imperial", "field"),
        ("replay well.csv --particles many", "--particles"),
        ("learn well.csv", "--out"),
        ("couples fit ratings.csv", "--couple"),
        ("score well.csv --model absent.json", "absent.json: No such file"),
        ("inspect two\nlines.csv", "lines.csv"),
    ],
)
def test_usage_error_exits_2_with_one_line(run_main, line, expected_text):
    status, output, errors = run_main(line)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert errors.startswith("rigstate: ") and expected_text in errors


@pytest.mark.parametrize(("line", "expected"), [("", 2), ("couples", 2), ("--help", 0), ("serve --help", 0)])
def test_help_prints_no_error(run_main, line, expected):
    status, output, errors = run_main(line)
    assert (status, errors) == (expected, "") and "Usage" in output


def test_version_is_printed(run_main):
    status, output, _ = run_main("--version")
    assert status == 0 and re.fullmatch(r"rigstate \d\S+\n", output)
