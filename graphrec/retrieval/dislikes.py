"""Demoting the items that a user's directly trusted raters dislike on average."""

import numpy as np

from graphrec.features.graph_features import Workspace, sum_row_lengths
from graphrec.features.ratings import NO_DISLIKES
from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import inner_kernel
from graphrec.runtime.numerics import round_score


@inner_kernel
def demote_disliked_items(
    ratings: CSRMatrix,
    raters: CSRMatrix,
    workspace: Workspace,
    trusted_users: IndexArray,
    threshold: float,
    items: IndexArray,
    scores: Float64Array,
) -> None:
    """Map to [-1, 0) the scores of `items` whose mean rating by `trusted_users` is <= `threshold`.

    The map is increasing, so demoted items keep their relative order. It scans the rows of the
    users or those of the items, whichever have fewer entries. Both add in the users' id order, so
    they give identical sums.

    items: distinct.
    scores: (len(items),), not negative; modified in place.
    """
    if threshold == NO_DISLIKES or not len(trusted_users):
        return
    counts, sums = np.zeros(len(items), np.int32), np.zeros(len(items))
    is_trusted, index_map = workspace.user_index_map, workspace.item_index_map
    entry_count = sum_row_lengths(ratings, trusted_users, len(index_map))
    if entry_count <= sum_row_lengths(raters, items, len(is_trusted)):
        for n in range(len(items)):
            index_map[items[n]] = n
        for k in range(len(trusted_users)):
            start, end = get_row_bounds(ratings, trusted_users[k])
            for entry in range(start, end):
                item = ratings.indices[entry]
                n = index_map[item]
                # `index_map` holds stale indices for the items that are not in `items`.
                if n < len(items) and items[n] == item:
                    counts[n] += 1
                    sums[n] += ratings.values[entry]
    else:
        for k in range(len(trusted_users)):
            is_trusted[trusted_users[k]] = 1
        for n in range(len(items)):
            start, end = get_row_bounds(raters, items[n])
            for entry in range(start, end):
                if is_trusted[raters.indices[entry]]:
                    counts[n] += 1
                    sums[n] += raters.values[entry]
        for k in range(len(trusted_users)):
            is_trusted[trusted_users[k]] = 0
    for n in range(len(items)):
        if counts[n] and round_score(sums[n] / counts[n] - threshold) <= 0:
            scores[n] = -1.0 / (1.0 + scores[n])
