"""The catalog and community operations of the editor."""

import pickle

import numpy as np
import pytest

from graphrec.graph import Catalog, Community, Edges, Graph
from graphrec.graph.editor import edit_graph


def apply_operations(graph, *operations):
    with edit_graph(graph) as editor:
        for operation in operations:
            editor.apply(operation)
        return editor.build()


@pytest.fixture
def graph():
    return Graph.from_edges(
        Edges(["ann", "bob", "bob"], ["x", "x", "y"], [5, 4, 3]),
        Edges(["ann"], ["bob"], [1]),
        catalog=Catalog({"x": "X"}, {"x": ("a",), "y": ("a", "b")}),
    )


@pytest.fixture
def populated_graph(graph):
    return apply_operations(
        graph,
        ("set_user", "ann", {"name": "Ann", "private": True}),
        ("set_rating", "bob", "x", 4.0, None, True),
        ("add_dismissal", "ann", "y"),
        ("add_block", "cat", "ann"),
        ("add_event", "ann", "x", "view", 2.0),
        ("add_event", "ann", "x", "view", None),
    )


def test_community_round_trips_through_rows_and_pickle(populated_graph):
    community = populated_graph.community
    assert community.to_rows() == {
        "names": {"ann": "Ann"},
        "private_users": ["ann"],
        "private_ratings": [("bob", "x")],
        "dismissals": [("ann", "y")],
        "blocks": [("cat", "ann")],
        "events": [("ann", "x", "view", None), ("ann", "x", "view", 2.0)],
    }
    assert Community.from_rows(**community.to_rows()) == community
    assert pickle.loads(pickle.dumps(populated_graph)).community == community
    assert community.get_user_rows("cat") == Community().to_rows() | {"blocks": [("cat", "ann")]}


def test_removal_erases_every_record(populated_graph):
    graph = apply_operations(populated_graph, ("remove_user", "ann"), ("remove_item", "x"))
    assert graph.community.is_empty
    assert not graph.catalog.titles
    assert graph.get_sizes() == {"users": 2, "items": 1, "ratings": 1, "trusts": 0}
    assert graph.compact().items.ids == ["y"]


def test_later_rating_resets_privacy(populated_graph):
    graph = apply_operations(populated_graph, ("set_rating", "bob", "x", 4.0, None))
    assert populated_graph.community.is_private("bob", "x")
    assert not graph.community.is_private("bob", "x")
    assert not populated_graph.descends_from(graph)


def test_unchanged_catalog_mappings_keep_their_identity(graph):
    edited = apply_operations(graph, ("set_item", "x", {"title": "X", "available": False}))
    assert edited.catalog.titles is graph.catalog.titles
    assert edited.catalog.categories is graph.catalog.categories
    assert edited.is_compact
    assert set(edited.catalog.unavailable) == {"x"}


def test_incremental_catalog_indexes_match_rebuilt_ones(graph):
    rng = np.random.default_rng(0)
    for _ in range(200):
        item_id = str(rng.choice(list("wxyz")))
        categories = rng.choice(list("abc"), rng.integers(3), replace=False).tolist()
        fields = {"categories": categories, "available": bool(rng.integers(2))}
        is_removal = rng.random() < 0.2
        operation = ("remove_item", item_id) if is_removal else ("set_item", item_id, fields)
        graph = apply_operations(graph, operation)
        catalog, items = graph.catalog, graph.items
        expected = Catalog(categories=dict(catalog.categories))
        assert catalog.members == expected.members
        for category in "abc":
            indices = catalog.indices(category, items)
            assert sorted(indices) == sorted(expected.indices(category, items))
        unavailable_ids = items.take(catalog.get_unavailable_indices(items))
        assert sorted(unavailable_ids) == sorted(catalog.unavailable)
