"""Selecting the items that can reach a list, before their ids have been fetched.

Reading an id for every rating of every neighbor costs the server more than the ratings do. So the
items are first ranked by their internal node ids, and only the top ones are then fetched.
"""

from dataclasses import replace

import numpy as np

from graphrec.graph import Edges
from graphrec.graph.csr import coo_to_csr, transpose_csr
from graphrec.graph.vocabulary import Vocabulary
from graphrec.methods.base import Ranker
from graphrec.runtime.dtypes import Int64Array

# Scores are compared after rounding to 9 decimals, so closer ones may be tied.
_TIE_TOLERANCE = 2e-9
_TYPICAL_TIE_LENGTH = 64


def select_candidates(ranker: Ranker, user: int, rated: Edges, count: int) -> Int64Array | None:
    """Return the node ids of the items that may be among the top `count` for `user`.

    The graph of `ranker` holds what selects the neighbors. `rated` holds every rating by `user`
    and by them, from a user's index to an item's node id. A score must not depend on the ratings
    of other unrated items. The result is None if a rating is repeated.
    """
    graph, known_count = ranker.graph, len(ranker.graph.items)
    nodes, columns = np.unique(rated.targets, return_inverse=True)
    is_own = np.zeros(len(nodes), np.bool_)
    is_own[columns[rated.sources == user]] = True
    is_new = ~is_own[columns]
    ratings, order = coo_to_csr(
        np.concatenate((graph.ratings.get_entry_rows(), rated.sources[is_new])),
        np.concatenate((graph.ratings.indices, known_count + columns[is_new]), dtype=np.int32),
        np.concatenate((graph.ratings.values, rated.values[is_new])),
        len(graph.users),
    )
    if len(order) < graph.n_ratings + np.count_nonzero(is_new):
        return None
    item_count = known_count + len(nodes)
    items = Vocabulary([""] * item_count)
    graph = replace(graph, items=items, ratings=ratings, raters=transpose_csr(ratings, item_count))
    ranker = type(ranker)(graph, ranker.settings)
    # A tie goes by index here, but by id in the result. So a tie at the cut is kept whole: it
    # lies within the run of equal scores and ascending indices.
    for ranked_count in (count + _TYPICAL_TIE_LENGTH, item_count):
        _, selected, scores = ranker.rank(np.array([user]), ranked_count)
        is_run_end = (np.abs(np.diff(scores)) > _TIE_TOLERANCE) | (np.diff(selected) < 0)
        run_ends = np.flatnonzero(is_run_end[count - 1 :])
        if len(run_ends) or len(selected) < ranked_count:
            break
    if len(run_ends):
        selected = selected[: count + run_ends[0]]
    # A known item is listed only if the user's rating of it was malformed, or has been deleted.
    return None if (selected < known_count).any() else nodes[selected - known_count]
