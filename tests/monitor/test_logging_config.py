import os
import subprocess
import sys

WARN_TWICE = """
import logging
from rigstate.monitor.logging_config import log_to_stderr, warn_rate_limited
log_to_stderr()
for _ in range(2):
    warn_rate_limited(logging.getLogger(), "subject", "one\\n<3>line")
"""


def test_journald_format_has_priority_and_one_line_for_recurring_fault(tmp_path):
    with (tmp_path / "journal").open("w") as journal:
        stream = os.fstat(journal.fileno())
        environment = {**os.environ, "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", WARN_TWICE], stderr=journal, env=environment, check=True)
    assert (tmp_path / "journal").read_text() == "<4>one?<3>line\n"
