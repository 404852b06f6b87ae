"""Turning logits into scores, in a range of its own for each tier of items."""

import numpy as np

from graphrec.features.graph_features import Workspace
from graphrec.graph.csr import CSRMatrix
from graphrec.nn.dtypes import Float32Array
from graphrec.retrieval.dislikes import demote_disliked_items
from graphrec.retrieval.top_k import select_top_k
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import monomorphic_kernel
from graphrec.runtime.numerics import round_score

# Each tier's lowest score. Only the candidates' range has no upper bound.
FILLER_TIER, RETRIEVED_TIER, CANDIDATE_TIER = 0, 1, 2


@monomorphic_kernel
def select_top_items(
    ratings: CSRMatrix,
    raters: CSRMatrix,
    workspace: Workspace,
    trusted_users: IndexArray,
    dislike_threshold: float,
    tier: int,
    items: IndexArray,
    logits: Float32Array,
    n: int,
) -> tuple[IndexArray, Float64Array]:
    """Return the top `n` of the distinct `items` of `tier` and their rounded scores, best first.

    logits: (len(items),), which may be -inf.
    """
    scores = np.empty(len(items))
    for k in range(len(items)):
        # Positive and increasing, and slow enough to 0 that rounding keeps low logits apart.
        logit = np.float64(logits[k])
        value = 1.0 + logit if logit > 0 else 1.0 / (1.0 - logit)
        scores[k] = tier + (value if tier == CANDIDATE_TIER else value / (1.0 + value))
    demote_disliked_items(
        ratings, raters, workspace, trusted_users, dislike_threshold, items, scores
    )
    order = select_top_k(items, scores, scores, n, ratings.column_order)
    top_items, top_scores = np.empty(len(order), np.int32), np.empty(len(order))
    for rank in range(len(order)):
        top_items[rank], top_scores[rank] = items[order[rank]], round_score(scores[order[rank]])
    return top_items, top_scores
