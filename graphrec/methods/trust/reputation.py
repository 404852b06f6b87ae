"""O'Donovan and Smyth's trust: how often a user's ratings predicted other people's."""

import numpy as np

from graphrec.graph import Graph
from graphrec.methods.outliers import get_rating_range
from graphrec.methods.trust.reputation_kernels import ReputationCounts, count_predictions
from graphrec.runtime.dtypes import BoolArray, IndexArray


def count_reputation(
    graph: Graph,
    epsilon: float | None = None,
    producers: BoolArray | None = None,
    items: IndexArray | None = None,
) -> ReputationCounts:
    """Count the predictions made and correct for each rating and each user.

    Only `producers` make and receive predictions, and outlier ratings do neither. `epsilon`
    defaults to a quarter of the rating range. With `items`, only their ratings are counted.
    """
    low, high = get_rating_range(graph)
    epsilon = round((high - low) / 4 if epsilon is None else float(epsilon), 9)
    rating_count, user_count = len(graph.raters.values), len(graph.users)
    reputation = ReputationCounts(
        np.zeros(rating_count, np.int64),
        np.zeros(rating_count, np.int64),
        np.zeros(user_count, np.int64),
        np.zeros(user_count, np.int64),
        epsilon,
    )
    producers = np.ones(user_count, np.bool_) if producers is None else producers.copy()
    if items is None:
        users, items = (np.arange(len(ids), dtype=np.int32) for ids in (graph.users, graph.items))
    else:
        users = np.unique(graph.raters.indices[graph.raters.get_entry_offsets(items)])
    count_predictions(
        graph.adjacency, (float(low), float(high)), producers, users, items, reputation
    )
    return reputation
