"""`load(replace=True)`, and what every deletion does to other applications' data."""

import numpy as np
import pandas as pd
import pytest

from graphrec import Graph, InputError
from graphrec.api.loading import ParsedDataset
from graphrec.storage.neo4j.scheduling import schedule_links
from tests.storage.neo4j.helpers import (
    RecordingProgress,
    fetch_contents,
    fetch_links,
    fetch_ratings,
    get_contents,
    make_frames,
    make_random_frames,
    make_trust_frame,
)

ITEMS = pd.DataFrame({"item": ["x", "unrated"], "title": ["X", "Unrated"]})
DATA = make_frames([("a", "x", 5), ("a", "y", 1), ("b", "x", 4)], [("a", "b", 1), ("c", "a", 1)])
MATCH_RATING = "MATCH (user:User {id: 'b'})-[rated:RATED]->(item:Item {id: 'x'}) "
OTHER_DATA = make_frames([("d", "z", 1)], [("d", "e", 1)]) | {
    "items": pd.DataFrame({"item": ["z"]})
}


@pytest.fixture
def loaded(database):
    database.load(**DATA, items=ITEMS)
    return database


def test_a_replace_writes_only_the_differences(database, cypher, small_batches):
    database.load(**make_random_frames(1))
    cypher("MATCH ()-[rated:RATED]->() SET rated.reputation = 0.5")
    old_ratings = fetch_ratings(database)

    written = database.load(**make_random_frames(2), replace=True).written

    assert fetch_contents(database) == get_contents(Graph.from_frames(**make_random_frames(2)))
    new_ratings = fetch_ratings(database)
    shared_pairs = old_ratings.keys() & new_ratings.keys()
    unchanged_count = len(old_ratings.items() & new_ratings.items())
    assert written["ratings"] == {
        "created": len(new_ratings) - len(shared_pairs),
        "updated": len(shared_pairs) - unchanged_count,
        "unchanged": unchanged_count,
        "deleted": len(old_ratings) - len(shared_pairs),
    }
    assert len(cypher("MATCH ()-[r:RATED {reputation: 0.5}]->() RETURN r")) == len(shared_pairs)


def test_a_replace_restores_a_backup_over_a_later_rating(database):
    database.rate("a", "x", 1)
    database.load(**make_frames([("a", "x", 5, 1e9)]), replace=True)
    assert fetch_ratings(database) == {("a", "x"): (5, 1e9)}


def test_a_replace_keeps_the_tables_that_are_not_given(loaded):
    loaded.load(trust=make_trust_frame(("a", "b")), replace=True)
    assert (len(fetch_ratings(loaded)), fetch_links(loaded)) == (3, {("a", "b"): 1})
    assert loaded.graph.users.ids == ["a", "b"]

    loaded.load(**make_frames([("a", "x", 5)]), replace=True)
    assert fetch_links(loaded) == {("a", "b"): 1}
    assert loaded.graph.items.ids == ["unrated", "x"]

    loaded.load(items=pd.DataFrame({"item": ["z"]}), replace=True)
    assert (loaded.graph.items.ids, len(fetch_ratings(loaded))) == (["x", "z"], 1)


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("ratings", "user,item,rating\n"),
        ("ratings", "user,item,rating\na,x,\nb,x,1e999\n"),
        ("trust", "truster,trustee\n"),
        ("items", "item,title\n"),
    ],
)
def test_a_replace_does_not_empty_a_table(loaded, tmp_path, table, text):
    (tmp_path / "table.csv").write_text(text)
    version = loaded.store.fetch_version()
    with pytest.raises(InputError, match=r"no usable rows|No row is usable"):
        loaded.load(**DATA | {table: tmp_path / "table.csv"}, replace=True, skip_bad_rows=True)
    assert loaded.store.fetch_version() == version


def test_confirmation_precedes_every_write_and_has_the_deleted_counts(loaded):
    def abort(counts):
        raise KeyboardInterrupt(counts)

    version = loaded.store.fetch_version()
    loaded.load_dataset(ParsedDataset.read(**DATA), replace=True, confirm_deletion=abort)
    parsed = ParsedDataset.read(**make_frames([("a", "x", 2)], [("a", "b", 1)]))
    with pytest.raises(KeyboardInterrupt) as raised:
        loaded.load_dataset(parsed, replace=True, confirm_deletion=abort)
    assert loaded.store.fetch_version() == version

    written = loaded.load_dataset(parsed, replace=True).written
    deleted_counts = {table: counts["deleted"] for table, counts in written.items()}
    assert raised.value.args[0] == deleted_counts
    assert deleted_counts == {"users": 1, "items": 1, "ratings": 2, "trusts": 1}


@pytest.mark.parametrize(
    "corruption",
    [
        "REMOVE rated.rating",
        "SET rated.rating = '4'",
        "CREATE (user)-[:RATED {rating: 1}]->(item)",
        "CREATE (user)-[:RATED]->(:Item {id: 'extra'})",
        "CREATE (user)-[:TRUSTS {weight: -1}]->(:User {id: 'extra'}), (user)-[:TRUSTS]->(user)",
        "MATCH ()-[trusts:TRUSTS]->() SET trusts.weight = 'high'",
        "SET user.id = 7",
    ],
)
def test_a_replace_overwrites_or_deletes_malformed_rows(loaded, cypher, corruption):
    dump = """
        MATCH (node:User|Item) OPTIONAL MATCH (node)-[edge]->(target)
        RETURN node.id AS source, target.id AS target, properties(edge) ORDER BY source, target"""
    expected = cypher(dump)
    cypher(MATCH_RATING + corruption)
    loaded.load(**DATA, items=ITEMS, replace=True)
    assert cypher(dump) == expected


@pytest.mark.parametrize("is_reset", [False, True])
def test_a_shared_node_keeps_its_properties(loaded, cypher, is_reset):
    cypher(MATCH_RATING + "SET item:Movie, user:Person, user.reputation = 1200")
    loaded.reset() if is_reset else loaded.load(**OTHER_DATA, replace=True)
    (record,) = cypher("MATCH (movie:Movie), (person:Person) RETURN movie.title, person.reputation")
    assert record.values() == ["X", 1200]
    assert loaded.graph.items.ids == ([] if is_reset else ["z"])


@pytest.mark.parametrize(
    ("delete", "message"),
    [
        (lambda database: database.reset(), "1 ratings and 2 trust links"),
        (lambda database: database.load(**OTHER_DATA, replace=True), "1 ratings and 2 trust links"),
        (lambda database: database.load(trust=make_trust_frame(("a", "b", 0))), "and 1 trust"),
        (lambda database: database.unrate("b", "x"), "review"),
        (lambda database: database.untrust("a", "b"), "since"),
    ],
)
def test_deleting_a_relationship_with_foreign_properties_is_refused(
    loaded, cypher, delete, message
):
    cypher(MATCH_RATING + "MATCH ()-[t:TRUSTS]->() SET rated.review = 'Good', t.since = 2020")
    query = "MATCH (a:User)-[edge]->(b) RETURN a.id, b.id, properties(edge) ORDER BY a.id, b.id"
    expected_edges = cypher(query)
    with pytest.raises(InputError, match=message):
        delete(loaded)
    assert cypher(query) == expected_edges


def test_forget_succeeds_and_retains_foreign_properties(loaded, cypher):
    cypher(MATCH_RATING + "SET rated.review = 'Good'")
    loaded.progress = RecordingProgress()

    assert loaded.forget("b")

    assert fetch_contents(loaded)["users"] == ["a", "c"]
    assert "1 of the deleted ratings and links had properties" in loaded.progress.notes[0]
    (record,) = cypher("MATCH (:User {id: 'b'})-[edge]-() RETURN type(edge), properties(edge)")
    assert record.values() == ["GRAPHREC_REMOVED", {"review": "Good", "graphrecType": "RATED"}]


def test_concurrent_link_partitions_cover_every_row_and_share_no_user():
    sources, targets = np.random.default_rng(0).integers(50, size=(2, 1_000), dtype=np.int32)
    schedule = schedule_links(sources, targets)
    assert sorted(np.concatenate([*map(np.concatenate, schedule)])) == list(range(1_000))
    for first, second in schedule:
        assert {*sources[first], *targets[first]}.isdisjoint({*sources[second], *targets[second]})
