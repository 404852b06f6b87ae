import time

import pandas as pd
import pytest

import graphrec
from graphrec import Graph, InputError
from graphrec.graph.mutations import Rate, Trust
from tests.storage.neo4j.helpers import (
    fetch_contents,
    fetch_links,
    fetch_ratings,
    get_contents,
    make_frames,
    make_random_frames,
    make_trust_frame,
    make_unusual_frames,
)


def test_a_load_gives_the_graph_of_its_rows_and_a_repeat_writes_nothing(database, small_batches):
    data = make_random_frames(1)
    expected = Graph.from_frames(**data)

    first_counts = database.load(**data).written
    assert fetch_contents(database) == get_contents(expected)
    version = database.store.fetch_version()
    repeat_counts = database.load(**data).written

    assert fetch_contents(database) == get_contents(expected)
    counts = graphrec.Recommender(expected).stats()
    assert database.stats() == counts | {
        "unfinished_load": False,
        "rating_scale": [1, 5],
        "malformed": 0,
    }
    assert database.store.fetch_version() == version
    zeros = dict.fromkeys(["created", "updated", "unchanged", "deleted"], 0)
    assert first_counts == {table: zeros | {"created": count} for table, count in counts.items()}
    assert repeat_counts == {table: zeros | {"unchanged": count} for table, count in counts.items()}


def test_a_second_load_merges_and_reports_counts(database):
    def make_items(**by_item):
        return pd.DataFrame(by_item.items(), columns=["item", "title"])

    old = make_frames([("a", "x", 1), ("a", "y", 2)], [("a", "b", 1)])
    database.load(**old, items=make_items(x="X", y="Y"))
    new = make_frames([("a", "x", 5), ("a", "y", 2), ("c", "z", 3)], [("a", "b", 0.5)])

    report = database.load(**new, items=make_items(x="New", y="Y", z="Z"))

    assert report.to_frame().to_numpy().tolist() == [
        ["users", 1, 0, 2, 0],
        ["items", 1, 1, 1, 0],
        ["ratings", 1, 1, 1, 0],
        ["trusts", 0, 1, 0, 0],
    ]
    expected = Graph.from_frames(**new, items=make_items(x="New", y="Y", z="Z"))
    assert fetch_contents(database) == get_contents(expected)


def test_an_older_row_does_not_undo_a_later_rating(database):
    database.rate("a", "x", 5)
    database.rate("a", "y", 5, at=100)
    database.load(**make_frames([("a", "x", 1, 1e9), ("a", "y", 1, 1e9)]))
    assert database.graph.ratings.values.tolist() == [5, 1]


def test_export_then_load_gives_the_same_graph(database, tmp_path):
    database.load(**make_unusual_frames())
    database.rate("line\nbreak", "tab\t", 2)
    database.trust("left", "alone")
    database.untrust("left", "alone")
    before = fetch_contents(database)
    assert before["titles"] == {"7": '=SUM(A1), "x"', "unrated": "Titel"}

    database.export(tmp_path)
    database.reset()
    assert fetch_contents(database)["users"] == []
    database.load(*(tmp_path / f"{name}.csv" for name in ("ratings", "trust", "items")))

    assert fetch_contents(database) == before


def test_replace_leaves_only_the_new_graph(database, small_batches):
    database.load(**make_random_frames(1))
    database.recommend("u1")
    database.load(**make_unusual_frames(), replace=True)
    expected = get_contents(Graph.from_frames(**make_unusual_frames()))
    assert fetch_contents(database) == get_contents(database.graph) == expected


@pytest.mark.parametrize("replace", [False, True])
def test_a_bad_file_is_refused_before_anything_is_written(database, tmp_path, replace):
    database.rate("a", "x", 5)
    version = database.store.fetch_version()
    (tmp_path / "bad.csv").write_text("user,item,rating\nb,x,4\nb,y,3\nc,x,oops\n")
    with pytest.raises(InputError, match=r"(?is)line 4.*oops"):
        database.load(tmp_path / "bad.csv", replace=replace)
    assert database.store.fetch_version() == version


def test_a_file_with_no_rows_replaces_nothing(database, tmp_path):
    database.rate("a", "x", 5)
    (tmp_path / "empty.csv").write_text("user,item,rating\n")
    with pytest.raises(InputError, match=r"no .*rows"):
        database.load(tmp_path / "empty.csv", replace=True)
    assert database.stats()["ratings"] == 1


@pytest.fixture(params=["diffed", "batched", "replace"])
def load_options(request, monkeypatch):
    """The options for each code path that compares a row with a stored relationship."""
    if request.param == "batched":
        monkeypatch.setattr("graphrec.storage.neo4j.planner.MAX_DIFF_SIZE_RATIO", 0)
    return {"replace": request.param == "replace"}


def test_a_row_keeps_the_properties_that_it_lacks(database, load_options):
    items = pd.DataFrame({"item": ["x"], "title": ["X"], "categories": ["drama"]})
    database.load(
        **make_frames([("a", "x", 5, 1e9), ("a", "y", 4, 1e9)], [("a", "b", 0.5)]), items=items
    )

    pairs = pd.DataFrame({"user": "a", "item": ["x", "y", "z"]})
    database.load(pairs, make_trust_frame(("a", "b")), items[["item"]], **load_options)
    database.load(**make_frames([("a", "x", 5), ("a", "y", 2), ("a", "z", 1)]), **load_options)

    assert fetch_ratings(database) == {
        ("a", "x"): (5, 1e9),
        ("a", "y"): (2, 1e9),
        ("a", "z"): (1, None),
    }
    assert fetch_links(database) == {("a", "b"): 0.5}
    catalog = database.graph.catalog
    assert (catalog.titles["x"], catalog.categories["x"]) == ("X", ("drama",))


def test_a_link_reloaded_with_a_non_positive_weight_is_deleted(database, load_options):
    database.load(trust=make_trust_frame(("a", "b"), ("a", "c"), ("b", "c")))
    trust = make_trust_frame(("a", "b", 0), ("a", "c", -1), ("b", "c", 1), ("c", "a", 0))
    assert database.load(trust=trust, **load_options).written["trusts"]["deleted"] == 2
    assert fetch_links(database) == {("b", "c"): 1}


@pytest.mark.parametrize(
    ("stored_at", "write_offset", "is_applied"),
    [
        ("$now - 100", -200, False),
        ("$now - 100", -100, True),
        ("toInteger(($now - 100) * 1000)", -200, False),
        ("datetime() - duration('PT100S')", -200, False),
        ("localdatetime('2020-01-01T00:00')", -200, True),
        ("date()", -200_000, False),
        ("$now + 3600", 1800, False),
        ("$now + 3600", 0, True),
        ("253402300799", -200, True),
        ("datetime('9999-01-01')", -200, True),
        ("'yesterday'", -200, True),
    ],
)
def test_loads_and_single_writes_resolve_conflicts_alike(
    database, cypher, stored_at, write_offset, is_applied
):
    now = int(time.time())
    database.load(**make_frames([("a", "x", 5), ("a", "y", 5)]))
    cypher(f"MATCH ()-[rated:RATED]->() SET rated.at = {stored_at}", now=now)

    database.load(**make_frames([("a", "x", 1, now + write_offset)]))
    database.refresh()
    result = database.write(Rate("a", "y", 1, now + write_offset))

    assert (result.changed, result.is_superseded) == (is_applied, not is_applied)
    expected = [1, 1] if is_applied else [5, 5]
    assert database.replica.graph.compact().ratings.values.tolist() == expected
    assert database.store.fetch_graph().ratings.values.tolist() == expected


def test_an_identical_write_changes_nothing(database):
    database.trust("a", "b")
    database.rate("a", "x", 5, at=100)
    earlier = database.replica.synchronize()
    assert not database.write(Trust("a", "b")).changed
    assert not database.rate("a", "x", 5, at=100)
    assert database.replica.synchronize().get_changes_since(earlier) == []
