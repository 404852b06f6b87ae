"""A replica that follows the change log equals a fresh fetch."""

import socket
from concurrent.futures import wait

import numpy as np
import pytest

import graphrec
from graphrec import Recommender
from graphrec.graph.mutations import Rate, Trust
from graphrec.methods.registry import PREDICTORS, RANKERS
from graphrec.replication import follower
from graphrec.replication.follower import RefetchPacer, ReplicaFollower
from graphrec.storage.neo4j import change_log
from tests.graphs import generate_mutations
from tests.service.running import wait_until
from tests.storage.neo4j.helpers import (
    RecordingProgress,
    fetch_contents,
    get_contents,
    make_random_frames,
)


@pytest.fixture
def fetch_counts(monkeypatch):
    """A list that grows by one with each fetch of the whole graph by any replica."""
    from graphrec.replication.replica import GraphReplica

    fetches, rebase = [], GraphReplica._rebase

    def record_rebase(replica, graph, *arguments):
        if graph.sequence == 0:
            fetches.append(graph)
        return rebase(replica, graph, *arguments)

    monkeypatch.setattr(GraphReplica, "_rebase", record_rebase)
    return fetches


def assert_same_answers(database):
    fresh = Recommender(database.store.fetch_graph(), models=database.models)
    assert get_contents(database.graph) == get_contents(fresh.graph)
    for user_id in list(fresh.graph.users)[::12]:
        for method in RANKERS:
            expected = fresh.recommend(user_id, method=method)
            assert database.recommend(user_id, method=method) == expected
        for method in PREDICTORS:
            assert database.predict(user_id, "i1", method) == fresh.predict(user_id, "i1", method)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_replica_answers_as_a_fresh_process_after_any_sequence(database, cypher, seed):
    rng = np.random.default_rng(seed)
    database.load(**make_random_frames(seed))
    with graphrec.connect() as other:
        for step, mutation in enumerate(generate_mutations(seed, 120), 1):
            (database, other)[rng.integers(2)].write(mutation)
            match rng.integers(40):
                case 0:
                    other.load(**make_random_frames(step, n_ratings=60, n_links=10))
                case 1:
                    other.load(**make_random_frames(step), replace=True)
                case 2:
                    cypher("MATCH ()-[r:RATED]->(:Item {id: 'i2'}) SET r.rating = 3.0")
                case 3 | 4:
                    database.replica.compact()
                case 5 | 6:  # As a kill does, this leaves only the snapshot and the log.
                    database.replica.clear()
            database.refresh()
            if step % 40 == 0:
                assert_same_answers(database)


def test_concurrent_writes_share_transactions_and_fail_separately(database, fetch_counts):
    database.set_scale(1, 5)
    database.refresh()
    mutations = [Rate(f"u{k % 50}", f"i{k}", 9 if k == 77 else 4) for k in range(300)]
    futures = list(map(database.submit, [*mutations, Trust("u1", "u2")]))
    wait(futures)
    assert "outside the rating scale" in str(futures.pop(77).exception())
    assert all(future.result().changed for future in futures)
    assert len({future.result().sequence for future in futures}) < 20
    assert get_contents(database.replica.graph.compact()) == fetch_contents(database)
    assert (database.graph.n_ratings, len(fetch_counts)) == (299, 1)


def test_a_scale_set_by_another_process_applies_to_the_next_write(database):
    database.rate("ana", "x", 5)
    with graphrec.connect() as other:
        other.set_scale(1, 5)
        with pytest.raises(graphrec.InputError, match="outside the rating scale"):
            database.rate("ana", "y", 9)
        other.set_scale(1, 10)
    assert database.rate("ana", "y", 9)


def test_the_log_is_bounded_and_a_lagging_replica_recovers(database, cypher, monkeypatch):
    monkeypatch.setattr(change_log, "MAX_LOG_ENTRIES", 5)
    database.rate("ana", "x", 5)
    database.refresh()
    with graphrec.connect() as other:
        for number in range(12):
            other.rate("ben", f"i{number}", 3)
    assert len(cypher("MATCH (entry:GraphrecLogEntry) RETURN entry")) == 5
    database.rate("ana", "y", 4)
    assert "y" in database.replica.graph.items
    assert get_contents(database.graph) == fetch_contents(database)


def test_a_follower_applies_logged_writes_and_refetches_for_others(database, cypher, fetch_counts):
    database.load(**make_random_frames(0))
    database.refresh()
    replica = database.replica
    with ReplicaFollower(replica).run(), graphrec.connect() as other:
        other.rate("new", "i1", 5)
        other.forget("u3")
        wait_until(lambda: "u3" not in replica.graph.users and replica.graph.is_compact)
        assert ("new" in replica.graph.users, len(fetch_counts)) == (True, 1)

        cypher("MATCH (u:User {id: 'new'}) CREATE (u)-[:RATED {rating: 2}]->(:Item {id: 'raw'})")
        wait_until(lambda: "raw" in replica.graph.items)


def test_a_follower_keeps_the_last_complete_graph_during_a_load(database, cypher):
    database.load(**make_random_frames(0))
    rating_count, replica = database.graph.n_ratings, database.replica
    cypher("CREATE (:Graphrec:GraphrecUnfinished {key: 'killed'})")
    cypher("MATCH ()-[rated:RATED]->() DELETE rated")
    with ReplicaFollower(replica).run(), graphrec.connect() as restarted:
        assert restarted.replica.synchronize(prefer_complete=True).n_ratings == rating_count
        restarted.rate("new", "i1", 5)
        wait_until(lambda: "new" in replica.graph.users)
        assert replica.graph.n_ratings == rating_count + 1

        cypher("MATCH (job:GraphrecUnfinished) DELETE job")
        wait_until(lambda: replica.graph.n_ratings == 1)


def test_steady_external_commits_stay_within_the_cpu_budget():
    pacer, now, busy_seconds, refetch_seconds = RefetchPacer(), 1_000.0, 0.0, 1.5
    while now < 4_600:
        if pacer.is_due(now, last_commit_time=now - 1):
            pacer.record_refetch(now, now + refetch_seconds)
            busy_seconds += refetch_seconds * follower.REFETCH_CORE_COUNT
        now += 1
    assert 0.04 < busy_seconds / 3_600 < 0.06
    assert pacer.is_due(now + follower.QUIET_SECONDS, last_commit_time=now)


@pytest.mark.restart
def test_a_connection_follows_the_local_server_to_another_port(empty_disposable_server):
    with graphrec.connect(progress=RecordingProgress()) as database:
        database.rate("ana", "x", 5)
        old_port = int(empty_disposable_server.get_status().bolt_uri.rpartition(":")[2])
        empty_disposable_server.stop()
        with socket.socket() as blocker:
            blocker.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            blocker.bind(("127.0.0.1", old_port))
            blocker.listen()
            assert not empty_disposable_server.start().uri.endswith(f":{old_port}")
        database.rate("ana", "y", 4)
        assert database.graph.n_ratings == 2
