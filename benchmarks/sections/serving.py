"""`graphrec serve` on a local Neo4j, with `auto` and a worker per core, beside Cornac's server.

wrk, which must be on PATH, runs on the same cores as the server and Neo4j: 6 s of warming up, then
6 s measured. Reads ask for the top 10 of users drawn evenly from those with ratings. In the mixed
load every twentieth request is a write, which graphrec commits to Neo4j and applies, and Cornac
appends to a file. Of ten writes, one has a new user, one a new item, and two are trust links
(ratings for Cornac). No answer is cached. Neo4j is first warmed up with 90 s of writes.

Memory is the proportional set size of all the server's processes after the load. Tenfold is
compared with Epinions in the same run.
"""

import itertools
import operator
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import numpy as np
import psutil

import graphrec
from benchmarks.datasets import EPINIONS, FILMTRUST, TENFOLD, BenchmarkDataset
from benchmarks.measure import (
    Measurement,
    measure_latencies_ms,
    measure_seconds,
    run_isolated,
)
from benchmarks.peers import cornac_server
from benchmarks.service import Pairs, run_server, sample_pairs, send_request, use_database
from graphrec.graph.mutations import Rate, Trust
from graphrec.methods.registry import RANKERS
from graphrec.replication.scorer_cache import ScorerCache
from graphrec.replication.updates import GraphUpdate
from graphrec.runtime.paths import get_home_directory
from graphrec.storage.local_server import LocalServer

DATASETS = (FILMTRUST, EPINIONS, TENFOLD)

_SAMPLE_SIZE = 80_000
_IN_MEMORY_COUNT, _BATCH_USER_COUNT, _WARM_UP_WRITE_COUNT = 1_000, 10_000, 20_000
_READS_PER_WRITE = 19
_LOAD_SECONDS, _WRITE_WARM_UP_SECONDS = 6, 90
_RECOMMEND = "GET /users/{user}/recommendations?n=10"
_RATE = 'PUT /users/{user}/ratings/{item} {{"rating": 4}}'
_TRUST = "PUT /users/{user}/trusts/{other}"
_READ_ONLY, _MIXED = "Top 10 at 8 connections", "With 5% writes"
_WRITE_IN_MEMORY, _VISITOR_OVERHEAD = "A write in memory", "A visitor's list beyond a user's"

# What the rows of Tenfold are compared with, by row name.
_epinions_values: dict[str, float] = {}


class _LoadResult(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float
    memory_mb: float


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    with use_database(dataset), run_server() as (url, pid):
        pairs, in_memory = run_isolated(_measure_in_memory).value
        loads = {_READ_ONLY: _run_load_test(url, pid, _build_reads(pairs, _RECOMMEND))}
        cold_write_rate = _warm_up_neo4j(url, pairs[::-1])
        loads[_MIXED] = _run_load_test(
            url, pid, _build_mixed_load(pairs, _RECOMMEND, _format_write)
        )
        other_rows = [_measure_worker_memory(pid)]
        other_rows += _measure_staleness(url, pid, pairs[0][0], dataset != TENFOLD)
        # Last, because so many writes can start a refit.
        write_requests = list(map(_format_write, _generate_writes(pairs, "alone")))
        writes = _run_load_test(url, pid, write_requests, connection_count=64)
    peer_loads = {} if dataset == TENFOLD else _run_cornac(dataset, pairs)

    for name, load in loads.items():
        yield from _build_load_rows(name, load, peer_loads.get(name), dataset)
    read_rate = loads[_READ_ONLY].rate
    for name, rate, peer, peer_rate, target in (
        (_READ_ONLY, read_rate, "graphrec's batch", in_memory["batch"], "0.7x"),
        (_MIXED, loads[_MIXED].rate, "graphrec, reads alone", read_rate, "0.85x"),
        ("Writes at 64 connections", writes.rate, "graphrec, reads alone", read_rate, "2,000; 1x"),
    ):
        target = target if dataset == EPINIONS else ""
        yield Measurement(name, "HTTP", rate, "requests/s", None, peer, peer_rate, None, target)
    yield Measurement(
        "The same, on a JVM that has just started", "HTTP", cold_write_rate, "requests/s"
    )
    for name in (_WRITE_IN_MEMORY, _VISITOR_OVERHEAD):
        row = Measurement(name, "Python", in_memory[name], "ms", target="0.2 ms")
        yield _compare_with_epinions(row, dataset, "0.5x")
    yield from other_rows


def _compare_with_epinions(row: Measurement, dataset: BenchmarkDataset, target: str) -> Measurement:
    """Record a `row` of Epinions, or return a `row` of Tenfold with that as its peer."""
    if dataset == EPINIONS:
        _epinions_values[row.name] = row.value
    if dataset == TENFOLD and (value := _epinions_values.get(row.name)):
        return replace(row, peer="graphrec on Epinions", peer_value=value, target=target)
    return row


def _build_load_rows(
    name: str, load: _LoadResult, peer_load: _LoadResult | None, dataset: BenchmarkDataset
) -> Iterator[Measurement]:
    peer = cornac_server.NAME if peer_load else ""
    rate, median_ms, p99_ms, memory_mb = peer_load or (None,) * 4
    target = "2x" if dataset == EPINIONS else ""
    row = Measurement(
        name, "HTTP", load.rate, "requests/s", load.memory_mb, peer, rate, memory_mb, target
    )
    yield _compare_with_epinions(row, dataset, "0.6x")
    yield Measurement(f"{name}, median", "HTTP", load.median_ms, "ms", None, peer, median_ms)
    target = "25 ms" if (dataset, name) == (EPINIONS, _MIXED) else ""
    yield Measurement(f"{name}, p99", "HTTP", load.p99_ms, "ms", None, peer, p99_ms, None, target)


def _measure_in_memory() -> tuple[Pairs, dict[str, float]]:
    """Sample (user, item) pairs, and time the Python API on the service's snapshot and model."""
    with graphrec.connect() as database:
        graph, method = database.graph, RANKERS["auto"]
        recommender = graphrec.Recommender(graph, models=database.models)
    rng = np.random.default_rng(0)
    pairs = sample_pairs(graph, _SAMPLE_SIZE)
    users = graph.users.find_all([user_id for user_id, _ in pairs])

    user_ids = list(dict.fromkeys(user_id for user_id, _ in pairs))
    for batch_ids in (user_ids[:_BATCH_USER_COUNT], user_ids[-_BATCH_USER_COUNT:]):
        batch_rate = len(batch_ids) / measure_seconds(
            partial(recommender.batch, n=10, users=batch_ids)
        )

    def time_visitor_overhead(user: int) -> float:
        item_ids = graph.items.take(graph.ratings.get_row_indices(user))
        ratings = dict(zip(item_ids, graph.ratings.get_row_values(user).tolist(), strict=True))
        trusted_ids = graph.users.take(graph.trusts.get_row_indices(user))
        list_for_user = partial(recommender.recommend, graph.users[user])
        list_for_visitor = partial(recommender.recommend_visitor, ratings, trusted_ids)
        # The first two calls fill the same caches for both.
        return measure_latencies_ms(operator.call, [list_for_user, list_for_visitor] * 2)[2:] @ [
            -1,
            1,
        ]

    overheads_ms = list(map(time_visitor_overhead, users[:_IN_MEMORY_COUNT].tolist()))
    scorers, settings = ScorerCache(), method.resolve_settings({})
    model = recommender.models.get(method, graph)
    scorer = scorers.get(method, graph, settings, model)

    def apply_write(mutation: Rate | Trust) -> None:
        nonlocal graph, scorer
        graph = GraphUpdate([mutation.to_operation()], graph.sequence + 1, 0).apply_to(graph)
        scorer = scorers.get(method, graph, settings, model)

    write_latencies_ms = []
    for mutation in _generate_writes(pairs[:_IN_MEMORY_COUNT], "memory"):
        scorer.recommend(int(rng.choice(users)), 10)  # So that there is derived state to update.
        write_latencies_ms.extend(measure_latencies_ms(apply_write, [mutation]))
    return pairs, {
        "batch": batch_rate,
        _WRITE_IN_MEMORY: float(np.median(write_latencies_ms)),
        _VISITOR_OVERHEAD: float(np.median(overheads_ms)),
    }


def _generate_writes(pairs: Pairs, id_prefix: str) -> Iterator[Rate | Trust]:
    """Yield a write for each of `pairs`. New ids start with `id_prefix`."""
    for index, (user_id, _) in enumerate(pairs):
        other_id, item_id = pairs[index - 1]
        match index % 10:
            case 0:
                yield Rate(f"{id_prefix}-user-{index}", item_id, 4)
            case 5:
                yield Rate(user_id, f"{id_prefix}-item-{index}", 4)
            case 3 | 8 if other_id != user_id:
                yield Trust(user_id, other_id)
            case _:
                yield Rate(user_id, item_id, 4)


def _format_write(mutation: Rate | Trust) -> str:
    return (_RATE if isinstance(mutation, Rate) else _TRUST).format_map(vars(mutation))


def _format_cornac_write(mutation: Rate | Trust) -> str:
    item_id = mutation.item if isinstance(mutation, Rate) else mutation.other
    return cornac_server.RATE.format(user=mutation.user, item=item_id)


def _build_reads(pairs: Pairs, template: str) -> list[str]:
    return [template.format(user=user_id) for user_id, _ in pairs]


def _build_mixed_load(
    pairs: Pairs, read_template: str, format_write: Callable[[Rate | Trust], str]
) -> list[str]:
    read_batches = itertools.batched(
        _build_reads(pairs, read_template), _READS_PER_WRITE, strict=False
    )
    writes = map(format_write, _generate_writes(pairs[::-1], "mixed"))
    return [request for reads in read_batches for request in (*reads, next(writes))]


def _run_cornac(dataset: BenchmarkDataset, pairs: Pairs) -> dict[str, _LoadResult]:
    reads = _build_reads(pairs, cornac_server.RECOMMEND)
    mixed = _build_mixed_load(pairs, cornac_server.RECOMMEND, _format_cornac_write)
    with cornac_server.run_server(dataset) as (url, pid):
        return {
            _READ_ONLY: _run_load_test(url, pid, reads),
            _MIXED: _run_load_test(url, pid, mixed),
        }


def _run_load_test(
    url: str, pid: int, requests: list[str], connection_count: int = 8
) -> _LoadResult:
    send_request(url, requests[0])
    # Warming up uses other requests, so that the measured writes are new.
    for part in (requests[: len(requests) // 2], requests[len(requests) // 2 :]):
        report = _run_wrk(url, part, connection_count, _LOAD_SECONDS)
    *values, failure_count = map(float, report.splitlines()[-1].split())
    if failure_count:
        raise RuntimeError(f"Some requests failed:\n{report}")
    memory_bytes = sum(process.memory_full_info().pss for process in _list_process_tree(pid))
    return _LoadResult(*values, memory_bytes / 2**20)


def _warm_up_neo4j(url: str, pairs: Pairs) -> float:
    """Write until the JVM has compiled the queries, and return the rate of the first seconds."""
    requests = list(map(_format_write, _generate_writes(pairs[:_WARM_UP_WRITE_COUNT], "warm")))
    first_report = _run_wrk(url, requests, 64, _LOAD_SECONDS)
    for connection_count in (64, 8, 2):
        _run_wrk(url, requests, connection_count, _WRITE_WARM_UP_SECONDS // 3)
    return float(first_report.splitlines()[-1].split()[0])


def _run_wrk(url: str, requests: list[str], connection_count: int, seconds: int) -> str:
    """Send `requests` in turn, and return wrk's report."""
    with NamedTemporaryFile("w") as file:
        print(*requests, sep="\n", file=file, flush=True)
        script = Path(__file__).parents[1] / "replay.lua"
        options = ["-t1", f"-c{connection_count}", f"-d{seconds}s", f"--timeout={seconds}s"]
        command = ["wrk", *options, "-s", script, url, "--", file.name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _list_process_tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def _measure_worker_memory(pid: int) -> Measurement:
    """Compare the pages that only the second worker maps with all the first's anonymous pages."""
    first, second, *_ = (w for child in psutil.Process(pid).children() for w in child.children())
    first_bytes = sum(mapping.anonymous for mapping in first.memory_maps())
    return Measurement(
        "A second worker's private memory",
        "HTTP",
        second.memory_full_info().uss / 2**20,
        "MB",
        peer="The first, with what it inherits",
        peer_value=first_bytes / 2**20,
        target="3x",
    )


def _measure_staleness(
    url: str, pid: int, user_id: str, includes_steady_commits: bool
) -> Iterator[Measurement]:
    """Time how long other clients' writes take to show, and what steady raw commits cost."""

    def time_until_visible(write: Callable[[], object], poll: Callable[[], object]) -> float:
        """Return the seconds from `write` to a new user count, calling `poll` until then."""
        user_count = send_request(url, "GET /stats")["users"]
        write()
        start_time = time.perf_counter()
        while send_request(url, "GET /stats")["users"] == user_count:
            poll()
        return time.perf_counter() - start_time

    def time_list() -> None:
        request = _RECOMMEND.format(user=user_id)
        latencies_ms.extend(measure_latencies_ms(partial(send_request, url), [request]))
        time.sleep(0.01)

    def commit_raw_cypher() -> None:
        database.store.connection.write_text("CREATE (:User {id: randomUUID()})", {})

    def commit_then_sleep() -> None:
        commit_raw_cypher()
        time.sleep(1)

    def get_cpu_seconds() -> float:
        processes = [*_list_process_tree(pid), psutil.Process(neo4j_pid)]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    latencies_ms: list[float] = []
    neo4j_pid = LocalServer(get_home_directory()).get_status().pid
    with graphrec.connect() as database:
        seconds = max(
            time_until_visible(partial(database.trust, f"follower-{index}", user_id), time_list)
            for index in range(10)
        )
        yield Measurement(
            "Another process's write shows, worst of 10",
            "HTTP",
            1000 * seconds,
            "ms",
            target="200 ms",
        )
        seconds = time_until_visible(commit_raw_cypher, time_list)
        yield Measurement("A raw Cypher write shows", "HTTP", seconds, "s", target="10 s")
        yield Measurement("The slowest top 10 meanwhile", "HTTP", max(latencies_ms), "ms")
        if includes_steady_commits:
            start_cpu_seconds = get_cpu_seconds()
            time.sleep(_LOAD_SECONDS)
            idle_core_count = (get_cpu_seconds() - start_cpu_seconds) / _LOAD_SECONDS
            yield Measurement("Idle, CPU with Neo4j's", "HTTP", idle_core_count, "cores")
            # From the end of one refetch to the end of the next, which is one cycle of the pacing.
            start_cpu_seconds = get_cpu_seconds()
            seconds = time_until_visible(commit_raw_cypher, commit_then_sleep)
            core_count = (get_cpu_seconds() - start_cpu_seconds) / seconds
            name = "With a raw commit each second"
            yield Measurement(f"{name}, staleness", "HTTP", seconds, "s")
            yield Measurement(
                f"{name}, CPU with Neo4j's", "HTTP", core_count, "cores", target="0.1"
            )
