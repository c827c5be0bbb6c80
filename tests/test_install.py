"""rigstate as a user gets it: a wheel or a git URL on the latest Python, outside the checkout, with no extras."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.samples import ROOT, write_samples

LATEST_PYTHON = "3.15"
UV = (sys.executable, "-m", "uv")
SOURCE_DIRECTORIES = ("rigstate", "filters", "learners", "monitor", "replay")


def run_checked(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new virtual environment that holds only the wheel and its dependencies."""
    directory = tmp_path_factory.mktemp("installed")
    run_checked(*UV, "build", "--out-dir", directory, ROOT)
    run_checked(*UV, "venv", "--python", LATEST_PYTHON, directory / "venv")
    run_checked(*UV, "pip", "install", "--python", directory / "venv", *directory.glob("*.whl"))
    yield directory / "venv"
    shutil.rmtree(directory)


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def list_installed_files(environment):
    return list_files(environment / f"lib/python{LATEST_PYTHON}/site-packages/rigstate")


@pytest.mark.slow
def test_wheel_has_every_source_file_beneath_one_package(environment):
    expected = list_files(ROOT / "rigstate")
    expected |= {name / path for name in SOURCE_DIRECTORIES[1:] for path in list_files(ROOT / name)}
    assert list_installed_files(environment) == expected
    assert not [path for name in SOURCE_DIRECTORIES[1:] for path in environment.glob(f"lib/*/site-packages/{name}")]


@pytest.mark.slow
def test_wheel_replays_and_runs_the_demo(environment, tmp_path):
    write_samples(tmp_path)
    installed, command = list_installed_files(environment), environment / "bin/rigstate"
    options = {"cwd": tmp_path, "env": os.environ | {"RIGSTATE_CACHE_DIR": str(tmp_path / "cache")}}

    first, second = (run_checked(command, "replay", "well.csv", "--live", **options) for _ in range(2))
    assert "tripping" in first.stdout.lower()
    assert (first.stderr.count("Compiling"), second.stderr) == (1, "")
    assert "drilling" in run_checked(command, "demo", "--seconds", "3", **options).stdout
    assert (tmp_path / "rigstate-demo.html").exists()
    assert list_installed_files(environment) == installed, "nothing may be written into the install"


@pytest.mark.slow
def test_git_url_installs_the_same_files(environment, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    write_samples(tmp_path)
    expected = list_installed_files(environment)
    run_checked(*UV, "pip", "install", "--python", environment, "--reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
    if not run_checked("git", "status", "--porcelain", cwd=ROOT).stdout:
        assert list_installed_files(environment) == expected
    assert "hookload_kn" in run_checked(environment / "bin/rigstate", "inspect", "well.csv", cwd=tmp_path).stdout


def test_script_beside_modules_with_our_directory_names_can_use_the_api(tmp_path):
    write_samples(tmp_path)
    for name in SOURCE_DIRECTORIES[1:]:
        (tmp_path / f"{name}.py").write_text(f"OWNER = 'user {name}'")
    script = "import filters, monitor, replay, rigstate; print(replay.OWNER, len(rigstate.activities('well.csv')))"
    (tmp_path / "script.py").write_text(script)
    assert run_checked(sys.executable, tmp_path / "script.py", cwd=tmp_path).stdout == "user replay 2880\n"


def test_api_changes_no_global_state(tmp_path):
    write_samples(tmp_path)
    script = """if True:
        import csv, gc, logging, os, signal, warnings
        import numba, numpy, prometheus_client.metrics, pyarrow

        def read_state():
            return (
                csv.field_size_limit(), gc.get_threshold(), logging.root.handlers[:], dict(os.environ),
                signal.getsignal(signal.SIGINT), numpy.geterr(), pyarrow.cpu_count(), numba.config.CACHE_DIR,
                numba.config.CACHE_LOCATOR_CLASSES, prometheus_client.metrics._use_created,
            )

        before = read_state()
        import rigstate
        from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
        rigstate.activities("well.csv"), rigstate.RigStream().update({"time": 0}), rigstate.couples, DaemonMetrics()
        assert read_state() == before
    """
    run_checked(sys.executable, "-c", script, cwd=tmp_path)


def test_help_imports_nothing_heavy():
    imports = run_checked(sys.executable, "-X", "importtime", "-m", "rigstate", "--help").stderr
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "scipy", "pyarrow", "pandas", "zmq", "plotly"}
