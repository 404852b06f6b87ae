"""A graph after any writes equals one built from the resulting rows, and old versions persist."""

import gc
import math
import pickle
from itertools import batched

import numpy as np
import pytest

from graphrec.graph import Edges, Graph, row_arena
from graphrec.graph.editor import edit_graph
from graphrec.graph.hashing import hash_graph
from graphrec.graph.visitor import add_visitor
from graphrec.storage.snapshots import SnapshotStore
from tests.graphs import generate_graph, generate_mutations


def read_rows(graph):
    """Return every row by id, in stored order, through the accessors that work on any version."""
    rows = {}
    for name, matrix in graph.adjacency._asdict().items():
        row_ids = graph.items if name == "raters" else graph.users
        column_ids = graph.items if name == "ratings" else graph.users
        for row_id in row_ids:
            row = row_ids.find(row_id)
            times = [None] * len(matrix.get_row_indices(row))
            if name == "ratings" and graph.times is not None:
                stored_times = graph.times[matrix.get_row_slice(row)].tolist()
                times = [None if math.isnan(time) else time for time in stored_times]
            ids, values = column_ids.take(matrix.get_row_indices(row)), matrix.get_row_values(row)
            rows[name, row_id] = list(zip(ids, values.tolist(), times, strict=True))
    return rows


class ReferenceGraph:
    """The same writes on dictionaries."""

    def __init__(self, graph):
        self.users, self.items, rows = set(graph.users), set(graph.items), read_rows(graph)
        self.ratings = {(u, i): (v, t) for u in self.users for i, v, t in rows["ratings", u]}
        self.links = {(u, o): w for u in self.users for o, w, _ in rows["trusts", u]}

    def apply(self, mutation):
        match type(mutation).__name__, *vars(mutation).values():
            case "Rate", user, item, rating, at, _:
                self.users.add(user), self.items.add(item)
                self.ratings[user, item] = rating, at
            case "Unrate", user, item:
                self.ratings.pop((user, item), None)
            case "Trust", user, other, weight:
                self.users |= {user, other}
                self.links[user, other] = weight
            case "Untrust", user, other:
                self.links.pop((user, other), None)
            case "Forget", user:
                self.users.discard(user)
                self.ratings = {k: v for k, v in self.ratings.items() if k[0] != user}
                self.links = {k: v for k, v in self.links.items() if user not in k}

    def build(self):
        ratings = [(*k, v, np.nan if t is None else t) for k, (v, t) in self.ratings.items()]
        links = [(*pair, weight) for pair, weight in self.links.items()]
        return Graph.from_edges(
            Edges(*zip(*ratings, strict=True)),
            Edges(*zip(*links, strict=True)),
            users=list(self.users),
            items=list(self.items),
        )


def apply(graph, mutation):
    with edit_graph(graph) as editor:
        editor.apply(mutation.to_operation())
        return editor.build()


def map_snapshot(graph, directory):
    store = SnapshotStore(directory)
    store.save(graph.compact(), {"sequence": 7}, lambda: True).close()
    mapped, metadata, snapshot_file = store.load()
    snapshot_file.close()
    assert metadata == {"sequence": 7}
    return mapped


@pytest.mark.parametrize("seed", range(4))
def test_writes_give_the_graph_of_the_resulting_rows(seed, tmp_path):
    graph = generate_graph(seed, n_users=12, n_items=10, n_ratings=30 * seed, n_links=20)
    reference, retained = ReferenceGraph(graph), []
    for step, mutation in enumerate(generate_mutations(seed, 600, user_count=16, item_count=14)):
        graph = apply(graph, mutation)
        reference.apply(mutation)
        if step % 7 == 0:
            add_visitor(graph, dict.fromkeys(list(graph.items)[::2], 3), list(graph.users)[:3])
        if step % 25 == 0:
            expected = reference.build()
            assert read_rows(graph) == read_rows(expected)
            assert hash_graph(graph.compact()) == hash_graph(expected)
            assert (repr(graph), graph.scale) == (repr(expected), expected.scale)
            retained.append((graph, read_rows(expected)))
        if step % 250 == 200:
            graph = map_snapshot(graph, tmp_path)
    for old_graph, expected_rows in retained:
        assert read_rows(old_graph) == expected_rows


@pytest.mark.parametrize("group_size", [3, 40, 600])
def test_a_group_of_writes_in_one_edit_leaves_earlier_versions_intact(group_size, monkeypatch):
    monkeypatch.setattr(row_arena, "_SPARE_ROWS", 1)
    monkeypatch.setattr(row_arena, "get_arena_capacity", lambda entry_count: entry_count + 30)
    graph = generate_graph(0, n_users=4, n_items=4, n_ratings=8, n_links=4)
    reference, retained = ReferenceGraph(graph), []
    mutations = generate_mutations(1, 600, user_count=40, item_count=30)
    for group in batched(mutations, group_size, strict=True):
        retained.append((graph, reference.build()))
        with edit_graph(graph) as editor:
            for mutation in group:
                editor.apply(mutation.to_operation())
                reference.apply(mutation)
            graph = editor.build()
    for version, expected in (*retained, (graph, reference.build())):
        assert (read_rows(version), repr(version)) == (read_rows(expected), repr(expected))
        assert np.array_equal(version.rating_histogram, expected.rating_histogram)


def test_an_old_version_can_be_written_to_again():
    base = generate_graph(0)
    mutations = generate_mutations(0, 40)
    trunk = apply(base, mutations[0])
    branches = [trunk, trunk]
    references = [ReferenceGraph(trunk), ReferenceGraph(trunk)]
    for step, mutation in enumerate(mutations[1:]):
        branches[step % 2] = apply(branches[step % 2], mutation)
        references[step % 2].apply(mutation)
    for branch, reference in zip(branches, references, strict=True):
        assert read_rows(branch) == read_rows(reference.build())
    assert branches[0].get_changes_since(branches[1]) is None


def test_changes_lead_from_one_version_to_the_next():
    base = generate_graph(0)
    user, item = base.users.find("u1"), base.ratings.get_row_indices(base.users.find("u1"))[0]
    old_rating = base.ratings.get_row_values(user)[0]
    with edit_graph(base) as editor:
        editor.set_rating("u1", base.items[item], 2.5, 100.0)
        editor.set_rating("u1", base.items[item], 2.5, 100.0)
        edited = editor.build()
    (change,) = edited.get_changes_since(base)
    assert change[:5] == (True, user, item, old_rating, 2.5)
    assert (math.isnan(change.old_time), change.new_time) == (True, 100.0)
    assert base.get_changes_since(edited) is None
    assert edited.compact().get_changes_since(edited) is None
    assert read_rows(pickle.loads(pickle.dumps(edited))) == read_rows(edited)


def test_visitors_are_isolated_and_reuse_their_storage():
    graph = generate_graph(0)
    first, unknown_ids = add_visitor(graph, {"i2": 1, "i10": 5, "nothing": 2}, ["u3", "nobody"])
    second, _ = add_visitor(graph, {"i4": 3}, [])
    visitor = first.visitor_index
    assert unknown_ids == ["nothing", "nobody"]
    assert graph.items.take(first.ratings.get_row_indices(visitor)) == ["i10", "i2"]
    assert first.ratings.get_row_values(visitor).tolist() == [5, 1]
    assert graph.users.take(first.trusts.get_row_indices(visitor)) == ["u3"]
    assert graph.items.take(second.ratings.get_row_indices(visitor)) == ["i4"]
    assert read_rows(first) == read_rows(graph)

    del first, second
    gc.collect()
    for _ in range(3):
        add_visitor(graph, {"i2": 1, "i10": 5}, ["u3"])
    fill_ratio = graph.deltas.fill_ratio
    for _ in range(100):
        add_visitor(graph, {"i2": 1, "i10": 5}, ["u3"])
    assert graph.deltas.fill_ratio == fill_ratio
