import socket
import subprocess
import sys

import pytest

from rigstate.core import parallel
from rigstate.core.errors import RigstateError


@pytest.fixture
def cluster():
    """A Dask scheduler on loopback, with no workers."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, processes=False, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_local_jobs_run_in_other_processes_without_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\n"
        "from rigstate.core.parallel import open_executor\n"
        "with open_executor(None) as executor:\n"
        "    print(list(executor.map(abs, [-1, -2])), executor.submit(os.getpid).result() != os.getpid())\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "[1, 2] True\n"


def test_absent_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(RigstateError, match="no Dask scheduler answers"), parallel.open_executor(address):
            pass


def test_scheduler_without_workers_is_reported(cluster, monkeypatch):
    monkeypatch.setattr(parallel, "WORKER_TIMEOUT_S", 0.1)
    with pytest.raises(RigstateError, match="no workers"), parallel.open_executor(cluster.scheduler_address) as pool:
        list(pool.map(abs, [-1, -2]))


def test_jobs_wait_for_late_worker(cluster):
    with parallel.open_executor(cluster.scheduler_address) as pool:
        future = pool.submit(abs, -1)
        cluster.scale(1)
        assert future.result() == 1


def test_lost_scheduler_is_reported(cluster):
    with pytest.raises(RigstateError, match="was lost"), parallel.open_executor(cluster.scheduler_address) as pool:
        future = pool.submit(abs, -1)
        cluster.close()
        future.result()


def test_error_of_job_is_not_attributed_to_cluster(cluster):
    cluster.scale(1)
    with pytest.raises(ZeroDivisionError), parallel.open_executor(cluster.scheduler_address) as pool:
        pool.submit(divmod, 1, 0).result()
