"""Exponentially decayed popularity, with a half-life selected on the rating history."""

import math
from functools import cached_property
from typing import Self

import numpy as np

from graphrec.graph import Graph
from graphrec.methods.base import Model, OutputBuffers
from graphrec.methods.baselines.popular import Popular
from graphrec.methods.baselines.recency import aggregate_rating_times, format_trending_reasons
from graphrec.methods.explanations import ScoreAttribution
from graphrec.methods.refit import SECONDS_PER_DAY
from graphrec.retrieval.top_k import select_top_k
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.progress import SILENT, Progress

# Longest first, so that a tie selects the least decay.
_HALF_LIFE_DAYS = np.array([math.inf, *2.0 ** np.arange(10, -1, -1)])
_VALIDATION_SHARE = 0.2
_MAX_VALIDATION_DAYS = 128
_VALIDATION_CUTOFF = 100


def select_half_life(graph: Graph) -> float:
    """Return the half-life in seconds that best predicts the next day's ratings in `graph`.

    Each sampled day of the latest fifth of the ratings is ranked on the days before it, and scored
    by DCG@100. The result is infinite if there are no times, or if decay gains nothing.
    """
    if graph.times is None or np.isnan(graph.times).all():
        return math.inf
    order = np.argsort(graph.times, kind="stable")[: np.count_nonzero(~np.isnan(graph.times))]
    times, items = graph.times[order], graph.ratings.indices[order]
    quantiles = np.linspace(1 - _VALIDATION_SHARE, 1, _MAX_VALIDATION_DAYS)
    days = np.unique(np.quantile(times, quantiles, method="lower") // SECONDS_PER_DAY)
    half_lives = _HALF_LIFE_DAYS * SECONDS_PER_DAY
    gains = [
        _backtest_half_life(half_life, times, items, days * SECONDS_PER_DAY)
        for half_life in half_lives
    ]
    return float(half_lives[np.argmax(np.round(gains, 9))])


def _backtest_half_life(
    half_life: float, times: Float64Array, items: IndexArray, day_starts: Float64Array
) -> float:
    """Return the total DCG on the days at `day_starts`. `times` ascends and aligns with `items`."""
    scores = np.zeros(items.max() + 1)
    cutoff = min(_VALIDATION_CUTOFF, len(scores))
    gain, consumed_count, previous_start = 0.0, 0, day_starts[0]
    for day_start in day_starts:
        start, stop = times.searchsorted([day_start, day_start + SECONDS_PER_DAY])
        scores *= np.exp2((previous_start - day_start) / half_life)
        weights = np.exp2((times[consumed_count:start] - day_start) / half_life)
        np.add.at(scores, items[consumed_count:start], weights)
        consumed_count, previous_start = start, day_start
        top_scores = np.sort(np.partition(scores, -cutoff)[-cutoff:])
        target_scores = scores[items[start:stop]]
        # A tied item takes the last rank of its tie.
        ranks = cutoff - top_scores.searchsorted(target_scores[target_scores > top_scores[0]])
        gain += float((1 / np.log2(ranks + 1)).sum())
    return gain


class Trending(Popular):
    """Scores an item by its ratings, each halved for every half-life before the newest rating.

    Ties go by rating count, which is all that an undated rating adds to. With no times, or an
    infinite half-life, the result equals `Popular`.
    """

    # An earlier version of the graph and its `_activity`, if one has been computed.
    _earlier: tuple[Graph, Float64Array] | None = None

    @classmethod
    def fit_model(cls, graph: Graph, progress: Progress = SILENT) -> Model:
        return Model({"half_life_seconds": np.array([select_half_life(graph)])}, {})

    @property
    def half_life(self) -> float:
        assert self.model is not None
        return float(self.model.weights["half_life_seconds"][0])

    def advance(self, graph: Graph) -> Self:
        ranker = super().advance(graph)
        is_computed = "_activity" in vars(self)
        ranker._earlier = (self.graph, self._activity) if is_computed else self._earlier
        return ranker

    @cached_property
    def _activity(self) -> Float64Array:
        """Each item's newest rating time, and its rating count decayed to that time: (2, n)."""
        graph, earlier, changes = self.graph, self._earlier, None
        activity = np.zeros((2, len(graph.items)))
        activity[0], items = -np.inf, np.arange(len(graph.items), dtype=np.int32)
        if earlier is not None:
            changes = (graph.overlay_base or graph).get_changes_since(earlier[0])
        if earlier is not None and changes is not None:
            activity[:, : earlier[1].shape[1]] = earlier[1]
            items = np.fromiter({change.target for change in changes if change.is_rating}, np.int32)
        activity[:, items] = aggregate_rating_times(graph, items, self.half_life)[:2]
        self._earlier = None
        return activity

    @cached_property
    def _reference_time(self) -> float | None:
        """The newest rating time, or None if no decay applies."""
        if self.half_life == math.inf:
            return None
        newest_time = float(self._activity[0].max(initial=-math.inf))
        return newest_time if newest_time > -math.inf else None

    @cached_property
    def _item_scores(self) -> Float64Array:
        newest_times, counts = self._activity
        return np.asarray(counts * np.exp2((newest_times - self._reference_time) / self.half_life))

    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        lists: OutputBuffers,
    ) -> None:
        if self._reference_time is None:
            super()._rank_batch(users, held_out_items, allowed, n, lists)
            return
        ratings, (indptr, items, scores) = self.graph.ratings, lists
        max_row_length = int(ratings.get_row_lengths(users).max(initial=0))
        candidates = self._select_candidates(allowed, n + max_row_length)
        for row, (user, held_out_item) in enumerate(zip(users, held_out_items, strict=True)):
            if held_out_item >= 0:
                # The reference time may change too, so rank on the graph without the rating.
                keep = np.arange(self.graph.n_ratings) != ratings.find(user, int(held_out_item))[0]
                ranker = Trending(self.graph.filter_ratings(keep), self.settings, self.model)
                _, top_items, top_scores = ranker.rank(users[row : row + 1], n, allowed)
            else:
                rated_items = ratings.get_row_indices(user)
                prefix = candidates[: n + len(rated_items)]
                top_items = prefix[~np.isin(prefix, rated_items)][:n]
                top_scores = self._item_scores[top_items].round(9)
            indptr[row + 1] = indptr[row] + len(top_items)
            output = slice(indptr[row], indptr[row + 1])
            items[output], scores[output] = top_items, top_scores

    def _select_candidates(self, allowed: BoolArray, count: int) -> IndexArray:
        """Return the top `count` items that have a rating and are in `allowed`, best first."""
        rater_counts = self.graph.raters.get_row_lengths().astype(np.float64)
        is_eligible = (rater_counts > 0) & (allowed if len(allowed) else True)
        keys = np.where(is_eligible, self._item_scores.round(9), -np.inf)
        top_items: IndexArray = select_top_k(
            np.arange(len(keys), dtype=np.int32), keys, rater_counts, count, self.graph.items.order
        )
        return top_items

    def build_reasons(
        self, user: int, items: IndexArray, attribution: ScoreAttribution
    ) -> list[str]:
        """Count each item's raters since the day one half-life ago, or else all its raters."""
        reasons = super().build_reasons(user, items, attribution)
        if self._reference_time is None:
            return reasons
        since = self._reference_time - self.half_life
        trending_reasons = format_trending_reasons(self.graph, items, since)
        return [new or old for new, old in zip(trending_reasons, reasons, strict=True)]
