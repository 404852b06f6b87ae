"""Importing this module warms up the process from which workers are forked.

The modules and kernels that it loads are then shared by all workers. It sees only generated data,
so a deleted user cannot remain in it.
"""

import gc
import signal

import numpy as np

from graphrec.api.recommender import Recommender
from graphrec.graph import Edges, Graph
from graphrec.graph.vocabulary import Vocabulary
from graphrec.replication.updates import GraphUpdate
from graphrec.service.workers import worker  # noqa: F401

_NODE_COUNT = 8


def _load_ranker_kernels() -> None:
    ids = [str(index) for index in range(_NODE_COUNT)]
    sources = np.repeat(np.arange(_NODE_COUNT, dtype=np.int32), 3)
    targets = (sources + np.tile(np.arange(1, 4, dtype=np.int32), _NODE_COUNT)) % _NODE_COUNT
    edges = Edges(sources, targets, 1.0 + targets % 5)
    graph = Graph.from_indices(Vocabulary(ids), Vocabulary(ids), edges, edges)
    # The title imports the text vectorizer, for which a worker's event loop would otherwise wait.
    update = GraphUpdate(
        [("set_rating", "user", "item", 5.0, 0.0), ("set_item", "item", {"title": "A title"})], 1, 0
    )
    recommender = Recommender(update.apply_to(graph))
    recommender.explain(ids[0], recommender.recommend(ids[0]).items[0].item)
    recommender.recommend_visitor({ids[0]: 5}, ids[:1])


signal.signal(signal.SIGINT, signal.SIG_IGN)
_load_ranker_kernels()
# A collection in a worker would write to every object, and so copy its page.
gc.collect()
gc.freeze()
