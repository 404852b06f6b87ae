"""The popularity baseline."""

import numpy as np

from graphrec.methods.base import OutputBuffers, Ranker
from graphrec.methods.explanations import (
    EMPTY_ATTRIBUTION,
    ScoreAttribution,
)
from graphrec.methods.knn.item_knn_kernels import rank_by_popularity
from graphrec.retrieval.top_k import select_top_k
from graphrec.runtime.dtypes import BoolArray, IndexArray


class Popular(Ranker):
    """Ranks items by their number of ratings."""

    reads_deltas = True

    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        lists: OutputBuffers,
    ) -> None:
        graph = self.graph
        counts = graph.raters.get_row_lengths().astype(np.float64)
        if len(allowed):
            counts[~allowed] = -np.inf
        max_profile_length = int(graph.ratings.get_row_lengths(users).max(initial=0))
        popular_items = select_top_k(
            np.arange(len(counts), dtype=np.int32),
            counts,
            counts,
            n + 1 + max_profile_length,
            graph.items.order,
        )
        rank_by_popularity(graph.adjacency, popular_items, users, held_out_items, allowed, n, lists)

    def attribute_scores(self, user: int, items: IndexArray) -> ScoreAttribution:
        return EMPTY_ATTRIBUTION

    def explain_short_list(self, user: int) -> str:
        return "Nobody has rated any other item that is new to the user."
