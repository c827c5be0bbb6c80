import errno
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

import rigstate.filters
from rigstate.api.model_files import load_model, save_model
from rigstate.core.errors import RigstateError
from rigstate.core.parallel import open_executor
from rigstate.replay import batch, result_cache
from rigstate.replay.exports import TABLES
from rigstate.replay.job import ReplaySettings
from rigstate.replay.outputs import OutputOptions
from rigstate.replay.tables import write_table
from rigstate.workflows import replay
from tests.support.replay_command import read_csv_rows, replay_tables, run_replay, simulate_table, write_logs


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    """An empty result cache. The compiled kernels stay where they are."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(result_cache, "get_result_directory", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def replay_all_tables(*arguments):
    return replay_tables(["out", *TABLES], *arguments)


def test_fleet_tables_concatenate_those_of_its_logs(tmp_path):
    paths = write_logs(tmp_path, 3)
    separate = [replay_all_tables(path) for path in paths]
    expected = {name: [row for tables in separate for row in tables[name]] for name in separate[0]}
    assert replay_all_tables(*paths, paths[0]) == expected


def test_archive_is_split_by_rig(tmp_path):
    (tmp_path / "archive").mkdir()
    mixed = pa.concat_tables(simulate_table(seed, rig=f"rig-{seed}") for seed in range(3)).sort_by("time")
    write_table(tmp_path / "archive" / "all.parquet", mixed)
    paths = write_logs(tmp_path, 3)
    assert replay_all_tables("archive") == replay_all_tables(*paths)
    assert replay_all_tables("archive", "--rig", "rig-1") == replay_all_tables(paths[1])


def test_corrupt_file_is_reported_and_stops_no_other(tmp_path):
    (tmp_path / "truncated.parquet").write_bytes(b"PAR1 and no more")
    result = run_replay(
        "truncated.parquet", "absent.csv", *write_logs(tmp_path, 2), "--spells", "s.csv", "--report", "r.html"
    )
    truncated, absent = sorted(result.stderr.splitlines(), key=lambda line: "absent" in line)
    assert result.exit_code == 2 and "absent.csv" in absent and "truncated.parquet" in truncated
    assert {row["rig"] for row in read_csv_rows(tmp_path / "s.csv")} == {"rig-0", "rig-1"}
    assert "truncated.parquet" in (tmp_path / "r.html").read_text("utf-8")


def test_rerun_skips_cached_results_and_recomputes_corrupt_ones(tmp_path, cache_directory):
    paths = write_logs(tmp_path, 3)
    assert not run_replay(*paths[:2]).stderr
    first, second = run_replay(*paths), run_replay(*paths)
    assert "Skipped 2 logs" in first.stderr and "Skipped 3 logs" in second.stderr and second.stdout == first.stdout

    next(cache_directory.iterdir()).write_bytes(b"")
    repaired = run_replay(*paths)
    assert "Skipped 2 logs" in repaired.stderr and repaired.stdout == first.stdout
    assert sorted(tmp_path.iterdir()) == [cache_directory, *paths]


def test_change_of_log_model_or_option_invalidates_results(tmp_path, monkeypatch):
    paths = write_logs(tmp_path, 2)
    save_model(load_model(), "model.json")
    run_replay(*paths, "--model", "model.json")

    status = paths[0].stat()
    paths[0].write_text(paths[0].read_text().replace("2026-", "2025-"))
    os.utime(paths[0], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "Skipped 1 log " in run_replay(*paths, "--model", "model.json").stderr

    save_model(replace(load_model(), margin=0.123), "model.json")
    for options in (
        "--model model.json",
        "--live",
        "--warn 2",
        "--tour-start 06:00",
        "--timezone CET",
        "--to 2026-03-01T07:00",
    ):
        assert not run_replay(*paths, *options.split()).stderr


def test_code_change_invalidates_results(tmp_path, monkeypatch):
    paths, module = write_logs(tmp_path, 2), tmp_path / "package" / "extension.py"
    module.parent.mkdir()
    monkeypatch.setattr(rigstate.filters, "__path__", [*rigstate.filters.__path__, str(module.parent)])
    notices = []
    for source in ("LIMIT = 1", "LIMIT = 1", "LIMIT = 2"):
        module.write_text(source)
        result_cache.compute_code_digest.cache_clear()  # as in a new process
        notices.append(run_replay(*paths).stderr[:14])
    result_cache.compute_code_digest.cache_clear()
    assert notices == ["", "Skipped 2 logs", ""]


def test_full_cache_disk_changes_no_output(tmp_path, monkeypatch, cache_directory):
    paths = write_logs(tmp_path, 2)

    def fail_to_write(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(result_cache.pickle, "dump", fail_to_write)
        tables = replay_all_tables(*paths)
        assert "not cached" in run_replay(*paths).stderr and not list(cache_directory.iterdir())
    assert tables == replay_all_tables(*paths)


def test_interrupt_does_not_wait_for_running_or_queued_jobs(tmp_path, monkeypatch):
    paths, release, finished = write_logs(tmp_path, 3), threading.Event(), []

    def run_job(source, *_):
        if source.stem == "rig-0":
            raise RigstateError("the first log fails at once")
        release.wait(timeout=60)
        finished.append(source)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "process_cpu_count", lambda: len(paths))
    monkeypatch.setattr(batch, "_run_job", run_job)
    monkeypatch.setattr(replay, "_print_progress", interrupt)
    with pytest.raises(KeyboardInterrupt):
        replay.replay_logs(paths, ReplaySettings(load_model()), OutputOptions({}))
    assert not finished
    release.set()


def test_results_unused_for_a_week_are_evicted(tmp_path, cache_directory):
    paths = write_logs(tmp_path, 2)
    run_replay(*paths)
    expired = set(cache_directory.iterdir())
    for file in expired:
        os.utime(file, (0, 0))
    run_replay(*paths, "--live")
    assert len(remaining := set(cache_directory.iterdir())) == 2 and not remaining & expired


@pytest.mark.slow
def test_log_that_kills_its_worker_process_stops_no_other(tmp_path):
    paths = write_logs(tmp_path, 2)

    def run_or_exit(job, source, *arguments):
        return os._exit(1) if source.stem == "rig-0" else job(source, *arguments)

    @contextmanager
    def open_workers(_):
        with open_executor(None) as executor:
            submit = executor.submit
            executor.submit = lambda *arguments: submit(run_or_exit, *arguments)
            yield executor

    settings = ReplaySettings(load_model())
    with result_cache.open_result_cache(settings) as cache:
        batch_replay = batch.BatchReplay(paths, settings, cache)
        result = batch_replay.run(open_workers, lambda *_: None)
    assert [analysis.rig for analysis in result.analyses] == ["rig-1"]
    assert len(batch_replay.failures) == 1 and "rig-0.csv" in batch_replay.failures[0]


@pytest.fixture
def cluster():
    """A scheduler's client and two worker processes, which nothing restarts."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, **options) as local, Client(local, set_as_default=False) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = {name: subprocess.Popen([*command, "--name", name], stderr=subprocess.DEVNULL) for name in "ab"}
        try:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


@pytest.mark.slow
def test_dask_results_equal_local_ones_after_a_worker_is_killed(tmp_path, monkeypatch, cluster):
    client, workers = cluster
    paths = write_logs(tmp_path, 16)
    expected = replay_all_tables(*paths)
    monkeypatch.setattr(result_cache, "get_result_directory", lambda: tmp_path / "another cache")
    lost_jobs = []

    def kill_busier_worker(finished_count, _):
        if finished_count == 3:
            address, jobs = max(client.processing().items(), key=lambda worker: len(worker[1]))
            workers[client.scheduler_info()["workers"][address]["name"]].kill()
            lost_jobs.extend(jobs)

    monkeypatch.setattr(replay, "_print_progress", kill_busier_worker)
    assert replay_all_tables(*paths, "--scheduler", client.scheduler.address) == expected
    assert lost_jobs and len(client.nthreads()) == 1
