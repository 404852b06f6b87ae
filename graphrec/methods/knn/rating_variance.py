"""Kwon's use of rating variance: penalize or drop items on which the neighbors disagree."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds
from graphrec.retrieval.neighbors import NeighborLists
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import kernel
from graphrec.runtime.numerics import round_score


class VarianceRule(NamedTuple):
    """`penalty` is per unit of variance, and `max_variance` is infinite for no limit."""

    penalty: float
    max_variance: float
    unweighted: bool
    # Evidence is a sum, so its penalty applies to each unit of weight.
    scales_by_support: bool


@kernel
def apply_variance_rule(
    ratings: CSRMatrix,
    neighborhoods: tuple[NeighborLists, NeighborLists],
    row: int,
    rule: VarianceRule,
    items: IndexArray,
    scores: Float64Array,
    index_map: IndexArray,
) -> None:
    """Lower the `scores` (m,) of `items` (m,) by `rule`, with -inf for a dropped item.

    The variance is that of the ratings in row `row` of both `neighborhoods`, by their weights.
    `index_map` (n_items,) is all zero on entry and on return.
    """
    if rule.penalty == 0.0 and rule.max_variance == math.inf:
        return
    # The sum of weights, the running mean and the sum of squared deviations, by West's update.
    moments = np.zeros((len(items), 3))
    for k in range(len(items)):
        index_map[items[k]] = k + 1
    for neighborhood in neighborhoods:
        for k in range(neighborhood.indptr[row], neighborhood.indptr[row + 1]):
            weight = 1.0 if rule.unweighted else neighborhood.values[k]
            for offset in range(*get_row_bounds(ratings, neighborhood.indices[k])):
                slot, rating = index_map[ratings.indices[offset]] - 1, ratings.values[offset]
                if slot >= 0:
                    deviation = rating - moments[slot, 1]
                    moments[slot, 0] += weight
                    moments[slot, 1] += deviation * (weight / moments[slot, 0])
                    moments[slot, 2] += weight * deviation * (rating - moments[slot, 1])
    for k in range(len(items)):
        index_map[items[k]] = 0
        variance = moments[k, 2] / moments[k, 0]
        if round_score(variance) > rule.max_variance:
            scores[k] = -math.inf
        else:
            scores[k] -= rule.penalty * (moments[k, 2] if rule.scales_by_support else variance)
