"""Loading, fetching and answering through Neo4j, beside the plain way to do each in Cypher.

Every first load goes into a server of its own that has just started. Ours is the whole command,
reading the files included; the peer's is its queries alone. A fetch is the median of three.
One user is timed over 300 random users, after 300 others have warmed the server, and the peer must
give the same lists.
The mapped graph is a copy with other labels and integer ids, beside the original on one server.
Write-back times the storing of the same lists, by trust-cf, without the ranking or the reasons.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import graphrec
from benchmarks.datasets import EPINIONS, FILMTRUST, TENFOLD, BenchmarkDataset
from benchmarks.measure import (
    GRAPHREC_EXECUTABLE,
    Measurement,
    measure_latencies_ms,
    measure_seconds,
    run_isolated,
    time_command,
)
from benchmarks.peers import plain_cypher
from graphrec.api.server import resolve_connection
from graphrec.storage.local_server import LocalServer
from graphrec.storage.neo4j.config import ConnectionConfig
from graphrec.storage.neo4j.write_back import StoredList, open_list_writer

DATASETS = (FILMTRUST, EPINIONS, TENFOLD)
_USER_COUNT = 300
_CHANGED_SHARE = 0.01
_MAPPED_ROWS = (
    "Mapped graph: fetch",
    "Mapped graph: cf-user, mean",
    "Mapped graph: write back 10 items for every user",
)
_WRITTEN_REASON = "rated 5 by 12345, whom you trust, and 4.5 on average by 3 more people you trust"


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    peer = {}
    if dataset != TENFOLD:
        with _start_new_server():
            peer = {
                "peer": "UNWIND MERGE",
                "peer_value": run_isolated(_time_plain_load, dataset).value,
            }
    if dataset == EPINIONS:
        with _start_new_server() as config:
            variables = {"NEO4J_URI": config.uri, "NEO4J_PASSWORD": config.password}
            seconds, peak_mb = time_command(
                GRAPHREC_EXECUTABLE, "load", *dataset.cli_arguments, env=variables
            )
            yield Measurement("First load, with NEO4J_URI", "CLI", seconds, "s", peak_mb, **peer)
    with _start_new_server():
        seconds, peak_mb = time_command(GRAPHREC_EXECUTABLE, "load", *dataset.cli_arguments)
        yield Measurement(
            "First load", "CLI", seconds, "s", peak_mb, **peer, target=_get_target(dataset, "2x")
        )
        yield from _measure_fetch(dataset)
        yield from run_isolated(_measure_single_user, dataset).value
        if dataset == EPINIONS:
            yield _measure_replace(dataset, seconds, peak_mb)
        if dataset != TENFOLD:
            yield from run_isolated(_measure_mapped_graph, dataset).value


def _measure_replace(
    dataset: BenchmarkDataset, first_load_seconds: float, first_load_peak_mb: float
) -> Measurement:
    """Time `load --replace` with 1% of rows changed: ratings get another value, links reverse."""
    ratings, trust, _ = dataset.load_graph().to_frames()
    low, high = ratings["rating"].min(), ratings["rating"].max()
    rows = ratings.sample(frac=_CHANGED_SHARE, random_state=0).index
    ratings.loc[rows, "rating"] = np.where(ratings.loc[rows, "rating"] == high, low, high)
    rows, endpoints = trust.sample(frac=_CHANGED_SHARE, random_state=0).index, trust.columns[:2]
    trust.loc[rows, endpoints] = trust.loc[rows, endpoints[::-1]].to_numpy()
    with tempfile.TemporaryDirectory() as directory:
        changed = BenchmarkDataset(
            dataset.name, Path(directory, "ratings.csv"), Path(directory, "trust.csv")
        )
        ratings.to_csv(changed.ratings, index=False)
        trust.to_csv(changed.trust, index=False)
        seconds, peak_mb = time_command(
            GRAPHREC_EXECUTABLE, "load", *changed.cli_arguments, "--replace", "--yes"
        )
    peer = "First load", first_load_seconds, first_load_peak_mb
    return Measurement("`load --replace`, 1% of rows changed", "CLI", seconds, "s", peak_mb, *peer)


@contextmanager
def _start_new_server() -> Iterator[ConnectionConfig]:
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, GRAPHREC_HOME=home):
        server = LocalServer(Path(home))
        try:
            yield server.start()
        finally:
            server.stop()


def _get_target(dataset: BenchmarkDataset, target: str) -> str:
    return target if dataset == EPINIONS else ""


def _time_plain_load(dataset: BenchmarkDataset) -> float:
    ratings, trust, _ = dataset.load_graph().to_frames()
    with plain_cypher.open_session(resolve_connection()) as session:
        return measure_seconds(lambda: plain_cypher.load_frames(session, ratings, trust))


def _measure_fetch(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    seconds, peak_mb = run_isolated(_time_fetch)
    peer = () if dataset == TENFOLD else ("A record a row", *run_isolated(_time_plain_fetch))
    target = _get_target(dataset, "8x")
    yield Measurement(
        "Fetch the whole graph", "Python", seconds, "s", peak_mb, *peer, target=target
    )


def _time_fetch() -> float:
    with graphrec.connect() as database:
        return measure_seconds(database.store.fetch_graph, repeats=3)


def _time_plain_fetch() -> float:
    with plain_cypher.open_session(resolve_connection()) as session:
        return measure_seconds(lambda: plain_cypher.fetch_frames(session))


def _sample_users(graph: graphrec.Graph) -> np.ndarray:
    """Return a row of user ids for the warm-up, and a row of others to time."""
    users = np.random.default_rng(0).choice(len(graph.users), 2 * _USER_COUNT, replace=False)
    return np.array(graph.users.take(users), object).reshape(2, -1)


def _measure_mapped_graph(dataset: BenchmarkDataset) -> list[Measurement]:
    with plain_cypher.open_session(resolve_connection()) as session:
        plain_cypher.copy_under_other_labels(session)
    with graphrec.connect(mapping=plain_cypher.OTHER_LABELS) as mapped, graphrec.connect() as own:
        graph, _ = own.store.fetch_graph(), mapped.store.fetch_graph()
        fetch_seconds = np.median(
            [[measure_seconds(d.store.fetch_graph) for d in (mapped, own)] for _ in range(3)],
            axis=0,
        )
        for users in _sample_users(graph):
            latencies = [
                measure_latencies_ms(partial(database.recommend, method="cf-user"), users).mean()
                for database in (mapped, own)
            ]
        assert mapped.replica.graph is None, "The answers did not come from Cypher."
        write_seconds = _time_write_back(mapped, graph)
    peers = "graphrec's own schema", "graphrec's own schema", "UNWIND MERGE"
    figures, units = (fetch_seconds, latencies, write_seconds), ("s", "ms", "s")
    targets = [_get_target(dataset, target) for target in ("0.8x", "0.8x", "2x")]
    return [
        Measurement(name, "Python", value, unit, None, peer, peer_value, None, target)
        for name, (value, peer_value), unit, peer, target in zip(
            _MAPPED_ROWS, figures, units, peers, targets, strict=True
        )
    ]


def _time_write_back(mapped: graphrec.Database, graph: graphrec.Graph) -> tuple[float, float]:
    """Return the seconds of graphrec's writer and of the plain query, each after a warm-up."""
    frame = graphrec.Recommender(graph).batch(n=10, method="trust-cf")
    rows = [
        [int(user), int(item), rank, score, _WRITTEN_REASON]
        for user, rank, item, score in frame.itertuples(index=False)
    ]
    columns = frame.groupby("user", sort=False)[["item", "score"]].agg(list)
    lists = [
        StoredList(user, items, scores, [_WRITTEN_REASON] * len(items), [None] * len(items))
        for user, items, scores in columns.itertuples()
    ]

    def write_lists(count: int) -> None:
        with open_list_writer(mapped.store) as writer:
            writer.add_lists(lists[:count])

    with plain_cypher.open_session(resolve_connection()) as session:

        def merge_lists(count: int) -> None:
            plain_cypher.merge_recommendations(session, rows[: 10 * count])

        for count in (min(len(lists), 2_000), len(lists)):
            seconds = []
            for write in (write_lists, merge_lists):
                plain_cypher.delete_recommendations(session)
                seconds.append(measure_seconds(partial(write, count)))
    return seconds[0], seconds[1]


def _measure_single_user(dataset: BenchmarkDataset) -> list[Measurement]:
    with graphrec.connect() as database, plain_cypher.open_session(resolve_connection()) as session:
        warmup_users, timed_users = _sample_users(database.graph)
        # A second connection holds no graph in memory, so each answer comes from Cypher.
        with graphrec.connect() as live:
            recommend_cf_user = partial(live.recommend, method="cf-user")
            recommend_trust_cf_rw = partial(live.recommend, method="trust-cf-rw")
            recommend_in_cypher = partial(plain_cypher.recommend_cf_user, session)
            for user in warmup_users:
                assert [
                    entry.item for entry in recommend_cf_user(user).items
                ] == recommend_in_cypher(user)
                recommend_trust_cf_rw(user)
            live_latencies, cypher_latencies, walk_latencies = (
                measure_latencies_ms(recommend, timed_users)
                for recommend in (recommend_cf_user, recommend_in_cypher, recommend_trust_cf_rw)
            )
        memory_latencies = measure_latencies_ms(
            partial(database.recommend, method="cf-user"), timed_users
        )
        write_latencies = measure_latencies_ms(
            lambda user: database.rate(user, "a new item", 3), timed_users[:50]
        )

    def build_row(label: str, value: float, target: str = "", **peer: object) -> Measurement:
        return Measurement(
            label, "Python", value, "ms", target=_get_target(dataset, target), **peer
        )

    peer = {"peer": "All in Cypher", "peer_value": cypher_latencies.mean()}
    return [
        build_row("cf-user, mean", live_latencies.mean(), "2x", **peer),
        build_row("cf-user, with the graph in memory, mean", memory_latencies.mean(), **peer),
        build_row("trust-cf-rw, median", np.median(walk_latencies), "15 ms"),
        build_row("trust-cf-rw, p95", np.percentile(walk_latencies, 95), "75 ms"),
        build_row("rate, with the graph in memory, median", np.median(write_latencies)),
    ]
