from functools import cache

import numpy as np

from graphrec import Recommender
from graphrec.graph import Catalog, Edges, Graph
from graphrec.graph.editor import edit_graph
from graphrec.methods.events import fit_method
from graphrec.replication.model_cache import ModelCache

USER_IDS = [f"u{k:02}" for k in range(40)]
ITEM_IDS = [f"i{k:02}" for k in range(70)]


def build_random_graph(seed, user_count=40):
    rng = np.random.default_rng(seed)
    user_ids = np.array([f"u{k:02}" for k in range(user_count)], object)
    users, items = np.nonzero(rng.random((user_count, len(ITEM_IDS))) < 0.25)
    trusters, trustees = np.nonzero(rng.random((user_count, user_count)) < 0.12)
    item_ids = np.array(ITEM_IDS, object)
    times = 1.6e9 + rng.integers(300, size=len(users)) * 86_400
    return Graph.from_edges(
        Edges(user_ids[users], item_ids[items], rng.integers(1, 6, len(users)), times),
        Edges(user_ids[trusters], user_ids[trustees], np.ones(len(trusters))),
        catalog=Catalog(categories={id_: (f"c{k % 4}",) for k, id_ in enumerate(ITEM_IDS)}),
    )


def apply_operations(graph, *operations):
    with edit_graph(graph) as editor:
        for operation in operations:
            editor.apply(operation)
        return editor.build()


def list_edges(graph, name):
    """Return the (source id, target id, value) rows of the matrix `ratings` or `trusts`."""
    graph = graph.compact()
    matrix, targets = getattr(graph, name), graph.items if name == "ratings" else graph.users
    sources = graph.users.take(matrix.get_entry_rows())
    return list(zip(sources, targets.take(matrix.indices), matrix.values.tolist(), strict=True))


def get_item_ids(page):
    return [entry.item for entry in page]


@cache
def fit_shared_model(method):
    # On fewer ratings `auto` freezes no features, and rebinds instead of applying changes.
    model = fit_method(method, build_random_graph(seed=0, user_count=200))
    assert not method.reads_events or "statistics" in model.weights
    return model


class SharedModelCache(ModelCache):
    """Serves one model for every graph, so that results on different graphs are comparable."""

    def get(self, method, graph, progress):
        return fit_shared_model(method)


class WritableRecommender(Recommender):
    def __init__(self, graph):
        super().__init__(graph, models=SharedModelCache())

    def apply(self, *operations):
        self._graph = apply_operations(self._graph, *operations)
        return self
