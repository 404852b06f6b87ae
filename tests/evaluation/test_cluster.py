"""On a real Dask scheduler, with two worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import graphrec
from graphrec import GraphrecError, Recommender
from graphrec.errors import MissingExtraError
from graphrec.runtime.cluster import run_jobs
from graphrec.runtime.progress import Progress
from tests.commands import run_command
from tests.evaluation.helpers import add_times, write_graph_files
from tests.evaluation.payload import CopyTrackingPayload, get_copy_and_process_id
from tests.graphs import generate_graph

GRAPH = generate_graph(6)


class Cluster:
    def __init__(self, directory):
        self.directory, self.workers = directory, []
        self.scheduler = self.start_process("scheduler", "--port", "0")
        self.address = json.loads(self.wait_for_file("scheduler.json"))["address"]

    def start_process(self, role, *arguments):
        environment = {
            **os.environ,
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "DASK_TEMPORARY_DIRECTORY": str(self.directory),
            "DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__INTERVAL": "100ms",
        }
        return subprocess.Popen(
            [
                *(sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--no-dashboard"),
                *("--dashboard-address", "127.0.0.1:0"),
                *("--scheduler-file", self.directory / "scheduler.json", *arguments),
            ],
            env=environment,
            stderr=subprocess.DEVNULL,
        )

    def wait_for_file(self, name):
        path, deadline = self.directory / name, time.monotonic() + 60
        while not (path.exists() and (text := path.read_text()).endswith("}")):
            assert time.monotonic() < deadline, "The scheduler did not start"
            time.sleep(0.05)
        return text

    def ensure_two_workers(self):
        from distributed import Client

        while len(self.workers) < 2:
            self.workers.append(self.start_process("worker", "--no-nanny", "--nthreads", "1"))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        return self

    def kill_worker(self):
        kill_process(self.workers.pop())


def kill_process(process):
    process.kill()
    process.wait()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in (*cluster.workers, cluster.scheduler):
        kill_process(process)


@pytest.fixture
def cluster(scheduler):
    return scheduler.ensure_two_workers()


class WorkerKillingProgress(Progress):
    """Kills a worker when the first results arrive."""

    def __init__(self, cluster):
        self.cluster = cluster

    @contextmanager
    def task(self, description, total=None):
        yield lambda amount: len(self.cluster.workers) == 2 and self.cluster.kill_worker()


def test_shared_data_reaches_each_worker_once_despite_idle_period(cluster):
    def generate_jobs():
        for job in range(40):
            # Long enough for Dask to drop redundant replicas.
            time.sleep(0.7 if job == 20 else 0)
            yield job

    copies = set(
        run_jobs(get_copy_and_process_id, CopyTrackingPayload(), generate_jobs(), cluster.address)
    )
    assert sorted(pid for _, pid in copies) == sorted(worker.pid for worker in cluster.workers)


def test_cluster_output_equals_local_output(cluster, tmp_path):
    files, remote = write_graph_files(GRAPH, tmp_path), ("--cluster", cluster.address)
    for method in ("auto", "cf-item"):
        arguments = "batch", *files, "-m", method, "--out"
        run_command(*arguments, tmp_path / "local.csv")
        run_command(*arguments, tmp_path / "remote.csv", *remote)
        assert (tmp_path / "remote.csv").read_text() == (tmp_path / "local.csv").read_text()
    arguments = "evaluate", *files, "-m", "auto,trust-cf-rw,citem", "--protocol", "leave-one-out"
    arguments += "--sample", 30, "--attack", "average", "--format", "json"
    assert run_command(*arguments, *remote).stdout == run_command(*arguments).stdout


def test_replay_on_cluster_equals_local_replay(cluster):
    recommender, options = Recommender(add_times(GRAPH)), {"protocol": "replay", "sample": 10}
    result = recommender.evaluate("cf-user", cluster=cluster.address, **options)
    assert result.rows == recommender.evaluate("cf-user", **options).rows


def test_workers_with_another_version_are_refused(cluster, monkeypatch):
    monkeypatch.setitem(vars(graphrec), "__version__", "99")
    with pytest.raises(GraphrecError, match="needs graphrec 99 installed"):
        Recommender(GRAPH).batch(cluster=cluster.address)


def test_batch_survives_worker_failure(cluster):
    graph, options = generate_graph(7, n_users=300, n_ratings=2000), {"method": "trust-cf-rw"}
    # Lists this long make jobs of five users, so most jobs are still to come at the kill.
    result = Recommender(graph, progress=WorkerKillingProgress(cluster)).batch(
        n=10_000, cluster=cluster.address, **options
    )
    assert len(cluster.workers) == 1
    assert result.equals(Recommender(graph).batch(n=10_000, **options))


def test_evaluation_survives_worker_failure(cluster):
    options = {"methods": "trust-cf-rw", "sweep": {"similar": range(1, 25)}}
    result = Recommender(GRAPH, progress=WorkerKillingProgress(cluster)).evaluate(
        cluster=cluster.address, **options
    )
    assert len(cluster.workers) == 1
    assert result.rows == Recommender(GRAPH).evaluate(**options).rows


def test_losing_every_worker_raises(cluster):
    results = run_jobs(get_copy_and_process_id, CopyTrackingPayload(), range(100), cluster.address)
    next(results)
    while cluster.workers:
        cluster.kill_worker()
    with pytest.raises(GraphrecError, match="no workers, or lost them"):
        list(results)


def test_unreachable_scheduler_raises(monkeypatch):
    monkeypatch.setattr("graphrec.runtime.cluster._CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as idle_socket:
        idle_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{idle_socket.getsockname()[1]}"
        with pytest.raises(GraphrecError, match="No Dask scheduler answers"):
            Recommender(GRAPH).evaluate(cluster=address)


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtraError, match="'cluster' extra"):
        Recommender(GRAPH).batch(cluster="unused")
