"""Single writes and batches of item fields, profiles, dismissals, blocks and events."""

import random
from concurrent.futures import wait

import pytest

import graphrec
from graphrec import InputError, Recommender
from graphrec.graph import mutations as m
from graphrec.graph.hashing import hash_graph
from graphrec.runtime import limits
from graphrec.storage.neo4j import change_log
from tests.storage.neo4j.helpers import fetch_contents, fetch_links, get_contents, make_frames

DUMP_QUERY = """
MATCH (node) RETURN properties(node) AS properties
UNION ALL MATCH ()-[edge]->() RETURN properties(edge) AS properties
"""


def generate_mutation(rng, step):
    user, other = rng.sample("abcdef", 2)
    item = rng.choice("uvwxy")
    item_fields = {
        "title": rng.choice(["Dune", None]),
        "categories": rng.choice([["drama", "noir"], []]),
        "description": rng.choice(["Sand,\n'worms'", ""]),
        "available": rng.choice([True, False, None]),
        "added_at": rng.choice([1e9, None]),
    }
    user_fields = {"name": rng.choice(["Zoë", None]), "private": rng.choice([True, False])}
    return rng.choice(
        [
            m.Rate(user, item, rng.randint(1, 5), 1e9 + step, rng.random() < 0.5),
            m.Rate(user, item, 3, None, rng.random() < 0.5),
            m.Unrate(user, item),
            m.Trust(user, other),
            m.Block(user, other),
            m.Unblock(user, other),
            m.SetItem(item, dict(rng.sample(list(item_fields.items()), 3))),
            m.SetUser(user, dict(rng.sample(list(user_fields.items()), 1))),
            m.Dismiss(user, item),
            m.Undismiss(user, item),
            m.RecordEvent(user, item, rng.choice(["view", "buy"]), 1e9 + step % 2),
            m.DeleteItem(item) if step % 3 == 0 else m.Untrust(user, other),
        ]
    )


def test_replicas_and_snapshots_equal_a_fetch_after_any_sequence(database, small_batches):
    rng = random.Random(0)
    database.trust("a", "b")
    with graphrec.connect() as follower:
        database.refresh()
        follower.refresh()
        for step in range(150):
            if step % 25 == 12:
                database.forget(rng.choice("abcdef"))
            elif step % 10 == 0:
                database.write_batch(generate_mutation(rng, step) for _ in range(8))
            else:
                database.write(generate_mutation(rng, step))
            if step % 15 == 14:
                fetched = database.store.fetch_graph()
                assert not fetched.malformed
                assert follower.replica.poll()
                for replica in (database.replica, follower.replica):
                    assert get_contents(replica.graph.compact()) == get_contents(fetched)
                follower.replica.compact()
                assert hash_graph(follower.replica.graph) == hash_graph(fetched)
    assert all(fetched.community.to_rows().values())


@pytest.mark.parametrize(
    "mutation",
    [
        m.SetItem("x", {}),
        m.SetItem("x", {"available": False, "categories": ["a"], "title": None}),
        m.SetUser("a", {"name": "Ana", "private": False}),
        m.Dismiss("a", "x"),
        m.Block("a", "b"),
        m.RecordEvent("a", "x", "view", 1e9),
    ],
    ids=lambda mutation: type(mutation).__name__,
)
def test_a_repeated_write_changes_nothing(database, mutation):
    futures = [database.submit(mutation) for _ in range(4)]
    wait(futures)
    assert [future.result().changed for future in futures] == [True, False, False, False]


def test_the_latest_of_a_link_and_a_block_wins(database):
    database.trust("a", "b")
    assert database.block_user("a", "b")
    assert (fetch_links(database), fetch_contents(database)["blocks"]) == ({}, [("a", "b")])
    database.trust("a", "b")
    assert (fetch_links(database), fetch_contents(database)["blocks"]) == ({("a", "b"): 1}, [])


def test_forget_leaves_no_trace_of_the_id_or_the_name(database, cypher):
    user = "forgotten-id"
    cypher("CREATE (:User {id: 'shared', email: 'x'})")
    for user_id, name in ((user, "Hidden Name"), ("shared", "Hidden Too")):
        database.set_user(user_id, name=name, private=True)
    database.rate(user, "x", 5, private=True)
    database.trust(user, "b")
    database.write_batch(
        [m.Block(user, "b"), m.Block("b", user), m.Unblock("b", user), m.Block("c", user)]
    )
    database.write_batch([m.Dismiss(user, "y"), m.Undismiss(user, "y"), m.Dismiss(user, "x")])
    database.record_events([(user, "z", "view"), {"user": "b", "item": "z", "kind": "like"}])
    assert database.forget(user)
    assert database.forget("shared")
    dump = str([record["properties"] for record in cypher(DUMP_QUERY)])
    assert user not in dump
    assert "Hidden" not in dump
    graph = fetch_contents(database)
    assert (graph["users"], graph["items"]) == (["b", "c"], ["x", "y", "z"])
    assert [event[:3] for event in graph["events"]] == [("b", "z", "like")]


@pytest.mark.parametrize("bad_write", [m.Rate("a", "x", 9), m.DeleteItem("x"), m.Block("a", "b")])
def test_a_refused_write_rolls_back_its_batch(database, cypher, bad_write):
    database.load(**make_frames([("a", "x", 4)], [("a", "b", 1)]))
    database.set_scale(1, 5)
    cypher("MATCH ()-[edge:RATED|TRUSTS]->() SET edge.review = 'kept'")
    expected, head = fetch_contents(database), change_log.read_head(database.store.connection)
    with pytest.raises(InputError, match=r"index 2 was refused.*(review|outside)"):
        database.write_batch([m.SetItem("new", {}), m.Dismiss("a", "x"), bad_write])
    assert fetch_contents(database) == expected
    assert change_log.read_head(database.store.connection).sequence == head.sequence


def test_a_batch_applies_its_writes_in_order(database):
    writes = [m.Rate("a", "x", 4), m.DeleteItem("x"), m.DeleteItem("x"), m.Dismiss("a", "x")]
    assert [r.changed for r in database.write_batch(writes).results] == [True, True, False, True]
    assert not database.write_batch([]).changed
    assert (database.graph.n_ratings, fetch_contents(database)["dismissals"]) == (0, [("a", "x")])


@pytest.mark.parametrize(
    ("build_mutation", "message"),
    [
        (lambda: m.Batch([m.Dismiss("a", "x")] * (limits.MAX_BATCH_WRITES + 1)), "limit is 1,000"),
        (lambda: m.Batch([m.Dismiss("a", "x"), m.Forget("a")]), "index 1"),
        (lambda: m.SetItem("x", {"price": 3}), "no field 'price'"),
        (lambda: m.SetItem("x", {"available": "false"}), "true or false"),
        (lambda: m.SetItem("x", {"categories": "drama"}), "list of text"),
        (lambda: m.SetUser("a", {"name": "\ud800"}), "not valid Unicode"),
        (lambda: m.Block("a", "a"), "cannot block themselves"),
        (lambda: m.RecordEvent("a", "x", " "), "event kind"),
    ],
)
def test_an_invalid_mutation_is_refused(build_mutation, message):
    with pytest.raises(InputError, match=message):
        build_mutation()


def test_foreign_properties_are_neither_read_nor_deleted(database, cypher):
    cypher(
        "CREATE (:User {id: 'a', name: 'A', private: true})-[:RATED {rating: 4}]->"
        "(:Item {id: 'x', description: 'X', available: false})"
    )
    graph = database.store.fetch_graph()
    assert graph.community.is_empty
    assert not graph.catalog.unavailable
    database.set_user("a", name="Ana")
    database.set_item("x", description="Mine", available=True)
    database.record_event("a", "x", "view")
    assert database.delete_item("x")
    assert not database.delete_item("x")
    database.dismiss_item("a", "y")
    database.reset()
    records = cypher("MATCH (node:User|Item) RETURN properties(node) ORDER BY node.id")
    assert [record[0] for record in records] == [
        {"id": "a", "name": "A", "private": True},
        {"id": "x", "description": "X", "available": False},
    ]
    assert not database.store.fetch_state().has_community_data


def test_malformed_values_are_skipped_and_a_malformed_flag_is_private(database, cypher):
    database.rate("a", "x", 4, private=True)
    cypher(
        "MATCH (user:User)-[rated:RATED]->(item) "
        "SET user.graphrecName = 7, user.graphrecPrivate = 'yes', rated.graphrecPrivate = 1, "
        "item.graphrecDescription = [1], item.graphrecAvailable = 'no', item.graphrecAddedAt = 'x' "
        "CREATE (user)-[:GRAPHREC_EVENT]->(item), (user)-[:GRAPHREC_BLOCKS]->(item), "
        "(user)-[:GRAPHREC_EVENT {kind: 'view', at: 'noon'}]->(item), "
        "(user)-[:GRAPHREC_EVENT {kind: 'view', at: date('1970-01-02')}]->(item)"
    )
    assert database.stats()["malformed"] == 6
    assert {name: rows for name, rows in database.graph.community.to_rows().items() if rows} == {
        "private_users": ["a"],
        "private_ratings": [("a", "x")],
        "events": [("a", "x", "view", 86_400)],
    }
    database.forget("a")
    assert {record.kind for record in database.graph.malformed} == {"Item"}


@pytest.mark.parametrize(
    "mutation",
    [
        m.Dismiss("a", "y"),
        m.SetItem("y", {"available": False}),
        m.SetUser("b", {"name": "Ben"}),
        m.Rate("b", "y", 5, private=True),
    ],
    ids=lambda mutation: type(mutation).__name__,
)
def test_a_subgraph_is_used_only_without_community_data(database, mutation):
    database.load(**make_frames([("a", "x", 4), ("b", "x", 4), ("b", "y", 5)], [("a", "b", 1)]))
    with graphrec.connect() as reader:
        assert reader.recommend("a", method="trust-bfs").items
        assert reader.replica.graph is None
        database.write(mutation)
        expected = Recommender(database.store.fetch_graph()).recommend("a", method="trust-bfs")
        assert reader.recommend("a", method="trust-bfs").items == expected.items
        assert reader.replica.graph is not None
