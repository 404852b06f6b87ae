"""`batch --write-back`: what it stores, what it leaves alone, and what deletes it."""

import pandas as pd
import pytest

import graphrec
from graphrec import InputError
from graphrec.storage.neo4j import write_back
from tests.commands import run_command
from tests.storage.neo4j.foreign_graphs import (
    MOVIES_MAPPING,
    change_mapping,
    create_graph,
    make_tables,
)
from tests.storage.neo4j.helpers import RecordingProgress, make_frames, make_random_frames

RATINGS = [("ana", "x", 5), ("bo", "x", 4), ("bo", "y", 5), ("cy", "z", 3), ("cy", "w", 2)]
LINKS = [("ana", "bo", 1), ("ana", "cy", 1), ("bo", "cy", 1)]


def fetch_lists(cypher):
    """Return (rank, item, score, reason) of graphrec's relationships, by user."""
    records = cypher(
        """MATCH (user)-[r:RECOMMENDED]->(item) WHERE r.graphrecWrittenAt IS NOT NULL
        WITH * ORDER BY r.rank
        RETURN toString(coalesce(user.id, user.personId)),
               collect([r.rank, coalesce(item.id, item.title), r.score, r.reason])"""
    )
    return dict(map(tuple, records))


def compute_lists(recommender, n, method):
    lists = {
        user: [[e.rank, e.item, e.score, e.reason] for e in recommender.recommend(user, n, method)]
        for user in recommender.graph.users
    }
    return {user: entries for user, entries in lists.items() if entries}


@pytest.fixture
def small_transactions(monkeypatch):
    monkeypatch.setattr(write_back, "TRANSACTION_SIZE", 20)


@pytest.fixture
def stored(database):
    """A database of three users whose lists have been written back."""
    database.load(**make_frames(RATINGS, LINKS))
    database.batch(method="trust-bfs", write_back=True)
    return database


def test_stored_lists_equal_recommend_and_need_no_refetch(database, cypher, small_transactions):
    database.load(**make_random_frames(0, n_ratings=150))
    database.rate("u2", "i3", 5, private=True)
    database.block_user("u1", "u4")
    database.dismiss_item("u3", "i0")
    with graphrec.connect(progress=(progress := RecordingProgress())) as follower:
        follower.refresh()
        progress.tasks.clear()
        for n, method in ((5, "auto"), (2, "cf-item"), (3, "trust-cf")):
            assert database.batch(n=n, method=method, write_back=True) is None
            assert fetch_lists(cypher) == compute_lists(database, n, method)
        follower.refresh()
        assert progress.tasks == []


def test_a_mapped_graph_gains_only_the_relationships(cypher, small_transactions, tmp_path):
    create_graph(cypher, MOVIES_MAPPING, make_tables())
    cypher(
        """MATCH (person:Person), (movie:Movie {title: 'i1'})
        CREATE (person)-[:RECOMMENDED {rank: 1, to: 'a friend'}]->(movie)"""
    )
    contents_query = """
        RETURN COLLECT { MATCH (n) RETURN [labels(n), properties(n)] ORDER BY elementId(n) },
               COLLECT { MATCH ()-[r]->() WHERE r.graphrecWrittenAt IS NULL
                         RETURN [type(r), properties(r)] ORDER BY elementId(r) }"""
    contents = cypher(contents_query)
    with graphrec.connect(mapping=MOVIES_MAPPING) as mapped:
        for n in (4, 2):
            mapped.batch(tmp_path / "out.csv", n, "trust-cf", write_back=True)
            assert fetch_lists(cypher) == (expected := compute_lists(mapped, n, "trust-cf"))
        assert len(pd.read_csv(tmp_path / "out.csv")) == sum(map(len, expected.values()))
    assert cypher(contents_query) == contents

    mapping = change_mapping({"rating": {"type": "RECOMMENDED"}})
    with graphrec.connect(mapping=mapping) as mapped, pytest.raises(InputError, match="own input"):
        mapped.batch(write_back=True)


def test_an_interrupted_run_leaves_whole_lists_and_can_be_repeated(
    database, cypher, small_transactions, monkeypatch
):
    database.load(**make_random_frames(0, n_ratings=150))
    database.batch(n=3, method="popular", write_back=True)
    old_lists, new_lists = fetch_lists(cypher), compute_lists(database, 5, "trust-cf")
    run_single, query_names = write_back.run_single, []

    def interrupt_before_third_commit(transaction, query_name, **parameters):
        record = run_single(transaction, query_name, **parameters)
        query_names.append(query_name)
        if query_names.count("write_back/replace_lists") == 3:
            raise KeyboardInterrupt
        return record

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(write_back, "run_single", interrupt_before_third_commit)
        database.batch(n=5, method="trust-cf", write_back=True)
    lists = fetch_lists(cypher)
    assert old_lists != lists != new_lists
    assert all(lists.get(user) in (old_lists[user], new_lists.get(user)) for user in old_lists)

    database.batch(n=5, method="trust-cf", write_back=True)
    assert fetch_lists(cypher) == new_lists


def test_the_command_replaces_only_the_selected_users(stored, cypher, tmp_path):
    (tmp_path / "users").write_text("ana\n")
    lists = fetch_lists(cypher)
    arguments = "batch", "-n", 1, "--method", "trust-bfs"
    result = run_command(*arguments, "--write-back", "--users", tmp_path / "users")
    assert "Stored 1 RECOMMENDED" in result.stderr
    assert fetch_lists(cypher) == lists | {"ana": lists["ana"][:1]}
    assert "--write-back" in run_command(*arguments, exit_code=2).stderr
    with pytest.raises(InputError, match="needs the database"):
        graphrec.Recommender(stored.graph).batch(write_back=True)


@pytest.mark.parametrize(
    "delete_user",
    [
        lambda database: database.forget("bo"),
        lambda database: database.load(
            **make_frames([RATINGS[0], ("ana", "y", 1), *RATINGS[3:]], LINKS[1:2]), replace=True
        ),
    ],
    ids=["forget", "replace"],
)
def test_a_deleted_user_is_in_no_list_and_no_reason(stored, cypher, delete_user):
    assert "by bo" in str(fetch_lists(cypher)["ana"])
    delete_user(stored)
    assert [entry[3] is None for entry in fetch_lists(cypher)["ana"]] == [True, False, False]
    assert "bo" not in str(cypher("MATCH (a)-[r]->() RETURN properties(a), properties(r)"))
    assert not cypher("MATCH (user:User {id: 'bo'}) RETURN user")


def test_a_user_who_is_forgotten_during_the_run_is_not_written(stored, cypher):
    stored.progress = RecordingProgress(lambda task: task == "Recommending" and stored.forget("bo"))
    stored.batch(method="trust-bfs", write_back=True)
    assert list(fetch_lists(cypher)) == ["ana"]
    assert "bo" not in str(cypher("MATCH ()-[r]->() RETURN properties(r)"))


def test_deleting_an_item_or_everything_leaves_only_foreign_relationships(stored, cypher, tmp_path):
    cypher("MATCH (a:User {id: 'cy'}), (b:Item {id: 'x'}) CREATE (a)-[:RECOMMENDED {rank: 1}]->(b)")
    assert graphrec.from_files(*stored.export(tmp_path)).stats()["ratings"] == len(RATINGS)
    stored.delete_item("y")
    assert not cypher("MATCH (item:Item {id: 'y'}) RETURN item")
    stored.reset()
    assert cypher("MATCH (a)-[r]->(b) RETURN a.id, r.rank, b.id")[0].values() == ["cy", 1, "x"]
    assert len(cypher("MATCH (node:User|Item) RETURN node")) == 2
