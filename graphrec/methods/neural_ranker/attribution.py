"""Attributing a score to the neighbors' ratings, by gradient times input."""

import numpy as np

from graphrec.features.schema import PAIR
from graphrec.methods.explanations import RelationType, ScoreAttribution
from graphrec.methods.neural_ranker.attribution_kernels import compute_contributions, select_inputs
from graphrec.methods.neural_ranker.context import UserContext
from graphrec.methods.neural_ranker.network_kernels import RankerInputs
from graphrec.runtime.dtypes import IndexArray

# A neighbor's relation is that of the first of these pair features that is positive.
_RELATION_FEATURES, _RELATION_TYPES = np.array(
    [
        (PAIR.trusted, RelationType.TRUSTED),
        (PAIR.truster, RelationType.TRUSTS_USER),
        (PAIR.agreement, RelationType.SIMILAR),
        (PAIR.trusted_of_trusted, RelationType.TRUSTED_INDIRECTLY),
        (PAIR.common_trusted, RelationType.SAME_CIRCLE),
        (PAIR.common_truster, RelationType.SAME_CIRCLE),
        (PAIR.truster_of_truster, RelationType.SAME_CIRCLE),
        (PAIR.co_rated, RelationType.SIMILAR),
    ],
    np.int32,
).T


def compute_attribution(context: UserContext, items: IndexArray) -> ScoreAttribution:
    """Return the neighbors' ratings that raise the scores of `items` in `context`."""
    item_indices, neighbor_indices, ratings, contributions = compute_contributions(
        context.network.item_network,
        context.neighbor_weights,
        _get_inputs(context, items),
        context.store.graph_features.ratings.values,
        context.network.config.min_attribution,
    )
    neighbors = context.neighbors
    relations = _RELATION_TYPES[(neighbors.features[_RELATION_FEATURES] > 0).argmax(axis=0)]
    users = neighbors.users[neighbor_indices]
    return ScoreAttribution(
        item_indices, users, ratings, contributions, relations[neighbor_indices]
    )


def _get_inputs(context: UserContext, items: IndexArray) -> RankerInputs:
    """Return the inputs of `items`, without reading the graph again if all are candidates."""
    if context.candidate_inputs is not None:
        candidates = context.candidates.items
        positions = np.flatnonzero(items[:, None] == candidates) % max(len(candidates), 1)
        if len(positions) == len(items):
            return select_inputs(context.candidate_inputs, positions)
    return context.build_inputs(items)
