"""The base of the item kNN rankers, and Jamali and Ester's (their equations 3 and 4)."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from graphrec.methods.base import OutputBuffers, RankedLists, Ranker
from graphrec.methods.explanations import (
    EMPTY_ATTRIBUTION,
    RelationType,
    ScoreAttribution,
    format_popularity_reason,
)
from graphrec.methods.knn.item_knn_kernels import (
    ItemScores,
    accumulate_terms,
    compute_similar_items,
    find_similar_items,
    find_top_rated_items,
    rank_by_similar_items,
)
from graphrec.retrieval.neighbors import NeighborLists
from graphrec.retrieval.top_k import append_ranked_list
from graphrec.runtime.cancellation import raise_if_cancelled
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray


class ItemKnnRanker(Ranker):
    """A ranker whose candidates are the nearest neighbors of some of the user's items."""

    reads_deltas = True
    names_contributors = False
    reason_template: ClassVar[str]

    def recommend(
        self, user: int, n: int, allowed: BoolArray | None = None
    ) -> tuple[RankedLists, list[str]]:
        ranked = self.rank(np.array([user]), n, allowed)
        return ranked, self.build_reasons(user, ranked.items, EMPTY_ATTRIBUTION)

    def attribute_scores(self, user: int, items: IndexArray) -> ScoreAttribution:
        """Split each similarity evenly among the users who rated both of its items."""
        raters = self.graph.raters
        positions = np.full(len(self.graph.items), -1, np.int32)
        positions[items] = np.arange(len(items))
        contributions_by_position: dict[int, np.ndarray] = {}
        for source_item, neighbors, weights in self._iterate_terms(user):
            for k in np.flatnonzero(positions[neighbors] >= 0):
                position = positions.item(neighbors[k])
                is_co_rater = np.isin(
                    raters.get_row_indices(neighbors[k]), raters.get_row_indices(source_item)
                )
                contributions_by_position[position] = (
                    contributions_by_position.get(position, 0.0)
                    + is_co_rater * weights[k] / is_co_rater.sum()
                )
        entries = [EMPTY_ATTRIBUTION]
        for position, contributions in contributions_by_position.items():
            co_raters = np.flatnonzero(contributions)
            offsets = raters.get_row_slice(items[position]).start + co_raters
            entries.append(
                ScoreAttribution(
                    np.full(len(co_raters), position, np.int32),
                    raters.indices[offsets],
                    raters.values[offsets],
                    contributions[co_raters],
                    np.full(len(co_raters), RelationType.SIMILAR, np.int32),
                )
            )
        return ScoreAttribution(*map(np.concatenate, zip(*entries, strict=True)))

    def build_reasons(
        self, user: int, items: IndexArray, attribution: ScoreAttribution
    ) -> list[str]:
        return self._format_reasons(self._compute_scores(user), items)

    @abstractmethod
    def _iterate_terms(self, user: int) -> Iterator[tuple[int, IndexArray, Float64Array]]:
        """Yield each source item of `user` in id order, its neighbors, and their weights."""

    def _compute_scores(self, user: int) -> ItemScores:
        dtypes = np.float64, np.int32, np.int32, np.float64
        scores = ItemScores._make(np.zeros(len(self.graph.items), dtype) for dtype in dtypes)
        for terms in self._iterate_terms(user):
            accumulate_terms(scores, *terms)
        return scores

    def _format_reasons(self, scores: ItemScores, items: IndexArray) -> list[str]:
        graph, reasons = self.graph, []
        for item in items.tolist():
            if not (term_count := scores.term_counts.item(item)):
                reasons.append(format_popularity_reason(len(graph.raters.get_row_indices(item))))
                continue
            source_id = graph.items[scores.best_sources.item(item)]
            title = graph.catalog.titles.get(source_id, source_id)
            others = f" and {term_count - 1:,} more" if term_count > 1 else ", one"
            reasons.append(self.reason_template.format(sources=title + others))
        return reasons


class CfItem(ItemKnnRanker):
    """Ranks items by their summed similarity to the user's top-rated items."""

    reason_template = "among the closest in ratings to {sources} of your top-rated items"

    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        lists: OutputBuffers,
    ) -> None:
        graph, settings = self.graph, self.settings
        is_single_user = len(users) == 1
        if is_single_user and held_out_items[0] < 0:
            self._write_list(self._compute_scores(users[0]), users[0], allowed, lists)
            return
        rank_by_similar_items(
            graph.adjacency,
            self._compute_neighbors(self._find_top_rated(users[0], held_out_items[0]))
            if is_single_user
            else self._all_neighbors,
            int(settings.similar),
            settings.unweighted,
            users,
            held_out_items,
            allowed,
            n,
            np.zeros(len(graph.items), np.int32),
            lists,
        )

    def recommend(
        self, user: int, n: int, allowed: BoolArray | None = None
    ) -> tuple[RankedLists, list[str]]:
        scores = self._compute_scores(user)
        indptr, items, totals = lists = np.zeros(2, np.int64), np.empty(n, np.int32), np.empty(n)
        self._write_list(scores, user, np.empty(0, np.bool_) if allowed is None else allowed, lists)
        ranked = RankedLists(indptr, items[: indptr[1]], totals[: indptr[1]])
        return ranked, self._format_reasons(scores, ranked.items)

    def explain_short_list(self, user: int) -> str:
        if not len(self.graph.ratings.get_row_indices(user)):
            return "The user has rated nothing."
        return "No other item's ratings correlate with those of the user's favourites."

    def _find_top_rated(self, user: int, held_out_items: int = -1) -> IndexArray:
        return find_top_rated_items(self.graph.adjacency.ratings, int(user), int(held_out_items))

    def _compute_neighbors(self, items: IndexArray | slice) -> NeighborLists:
        item_mask = np.zeros(len(self.graph.items), np.bool_)
        item_mask[items] = True
        # The extra entry replaces one whose similarity a held-out rating lowers.
        return compute_similar_items(
            self.graph.adjacency, item_mask, int(self.settings.similar) + 1
        )

    @cached_property
    def _all_neighbors(self) -> NeighborLists:
        return self._compute_neighbors(slice(None))

    def _iterate_terms(self, user: int) -> Iterator[tuple[int, IndexArray, Float64Array]]:
        """Yield each top-rated item of `user` in id order, its neighbors, and their weights.

        One list exists at a time, and the caller can be cancelled between lists.
        """
        adjacency, settings = self.graph.adjacency, self.settings
        index_map = np.zeros(len(self.graph.items), np.int32)
        for source_item in self._find_top_rated(user).tolist():
            raise_if_cancelled()
            neighbors, weights = find_similar_items(
                adjacency, source_item, int(settings.similar), index_map
            )
            yield source_item, neighbors, np.ones(len(weights)) if settings.unweighted else weights

    def _write_list(
        self, scores: ItemScores, user: int, allowed: BoolArray, lists: OutputBuffers
    ) -> None:
        """Write the top items that `user` has not rated to `lists`, which holds one list."""
        ratings, is_candidate = self.graph.ratings, scores.term_counts > 0
        is_candidate[ratings.get_row_indices(user)] = False
        items = np.flatnonzero(is_candidate).astype(np.int32)
        totals = scores.totals[items]
        candidates = items, totals, totals
        append_ranked_list(lists, 0, candidates, allowed, len(lists[1]), ratings.column_order)
