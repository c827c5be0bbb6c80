"""Sends SIGINT to the process group of a program that would otherwise never end, as Ctrl-C in a terminal does."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.couples_studies import generate_long_rows, simulate_study, write_rows

PRELUDE = """
import signal, tempfile, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # the test runner may ignore SIGINT
from rigstate.core.interrupts import exit_on_interrupt
def report_ready():
    print("ready", flush=True)
"""
BLOCKING_CODE = {
    "python": "report_ready(); time.sleep(600)",
    "compiled": "import hashlib; report_ready(); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**31 - 1)",
    "thread pool": """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(time.sleep, 600); report_ready(); future.result()""",
    "starting workers": """
        from rigstate.core.parallel import open_executor
        with open_executor(None) as pool:
            future = pool.submit(time.sleep, 600); report_ready(); future.result()""",
    "compiled with workers": """
        import hashlib
        from rigstate.core.parallel import open_executor
        with open_executor(None) as pool:
            pool.submit(abs, 1).result(); pool.submit(time.sleep, 600)
            report_ready(); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**31 - 1)""",
    "converted error": """
        try:
            report_ready(); time.sleep(600)
        except KeyboardInterrupt as error:
            raise SystemError from error""",
}


def interrupt_script(script, temporary_directory, *arguments):
    """Return the exit status and stderr. The pipes close only when every worker has exited too."""
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + script, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
    ) as process:
        try:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            os.killpg(process.pid, signal.SIGINT)
            stderr = process.communicate(timeout=120)[1]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, stderr


@pytest.mark.parametrize("code", BLOCKING_CODE.values(), ids=BLOCKING_CODE)
def test_interrupt_exits_130_silently_and_removes_temporary_files(tmp_path, code):
    script = f"with exit_on_interrupt(), tempfile.TemporaryDirectory():\n        {code.strip()}"
    assert interrupt_script(script, tmp_path) == (130, "")
    assert list(tmp_path.iterdir()) == []


def test_handler_of_command_takes_precedence(tmp_path):
    script = """
with exit_on_interrupt():
    signal.signal(signal.SIGINT, lambda *_: None)
    report_ready(); time.sleep(4)"""
    assert interrupt_script(script, tmp_path) == (0, "")


def test_interrupted_command_exits_130(tmp_path):
    script = """
from rigstate.cli import main
threading.Timer(2, report_ready).start()
main()"""
    table = write_rows(tmp_path / "ratings.csv", generate_long_rows(simulate_study()))
    options = "--couple couple --partner partner --time time --value dial --chains 8 --draws 100000"
    status, stderr = interrupt_script(script, tmp_path, "couples", "fit", table, *options.split())
    assert status == 130
    assert "Traceback" not in stderr
