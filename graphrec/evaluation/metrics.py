"""Ranking and rating prediction metrics, for all users and for cold-start users."""

import numpy as np
from scipy import sparse

from graphrec.evaluation import statistics
from graphrec.evaluation.ranked_lists import EMPTY_POSITION, PlainLists, normalize_lists
from graphrec.evaluation.splits import Split, is_in_sorted
from graphrec.evaluation.statistics import Estimate
from graphrec.graph import Graph
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.base import RankedLists
from graphrec.runtime import limits
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array

# By group of users ("all" or "cold"), then by metric.
Scores = dict[str, dict[str, Estimate]]


def list_metrics(split: Split, lists: RankedLists | PlainLists, n: int) -> Scores:
    """Return the ranking metrics at cutoff `n`, by user group and then by metric name.

    `lists` holds one list per entry of `split.users`, best item first. A string is an item id and
    an integer an index into `split.train.items`. The index -1 and a repeated item are misses.
    """
    limits.validate_count(n, "n", limits.MAX_N)
    accumulator = ListMetricAccumulator(split, n)
    case_count = len(split.users)
    accumulator.add_lists(np.arange(case_count), normalize_lists(lists, split.train, case_count))
    return accumulator.compute_scores()


def compute_rating_metrics(split: Split, predicted: Float64Array, fallback: Float64Array) -> Scores:
    """Return the error metrics of `predicted`, which holds a rating or NaN per test pair.

    A method can lower its error by abstaining on hard pairs, so `rmse_filled` substitutes
    `fallback` for NaN and covers every pair.
    """
    users, _, ratings = split.test
    errors, is_predicted = predicted - ratings, ~np.isnan(predicted)
    filled_errors = np.where(is_predicted, errors, fallback - ratings)
    return {
        group: {
            "mae": statistics.estimate_nonnegative_mean(np.abs(errors[mask]), users[mask]),
            "rmse": statistics.estimate_root_mean_square(errors[mask], users[mask]),
            "coverage": statistics.estimate_proportion(
                is_predicted[mask].astype(np.float64), users[mask]
            ),
            "rmse_filled": statistics.estimate_root_mean_square(filled_errors[mask], users[mask]),
        }
        for group, mask in build_group_masks(split.is_cold_case[split.case_indices]).items()
    }


def build_group_masks(is_cold: BoolArray) -> dict[str, BoolArray]:
    return {"all": np.ones(len(is_cold), np.bool_), "cold": is_cold}


class ListMetricAccumulator:
    """Accumulates metrics over batches of lists in any order, without storing the lists."""

    def __init__(self, split: Split, n: int) -> None:
        self._split, self._n = split, n
        graph = split.train
        self._relevant_keys = encode_pairs(split.case_indices, split.test.items)
        self._relevant_counts = np.bincount(split.case_indices)
        self._discounts = 1 / np.log2(np.arange(n) + 2)
        self._popularity = graph.raters.get_row_lengths()
        self._categories = _build_category_vectors(graph)
        self._values: dict[str, Float64Array] = {}
        self._group_masks = build_group_masks(split.is_cold_case)
        self._coverages = {
            group: _CoverageAccumulator(len(graph.items)) for group in self._group_masks
        }

    def add_lists(self, cases: Int64Array, lists: RankedLists) -> None:
        """Add one list for each of `cases`. No list may repeat an item."""
        rows = np.repeat(np.arange(len(cases)), np.diff(lists.indptr))
        ranks = np.arange(len(rows)) - lists.indptr[rows]
        is_listed = (ranks < self._n) & (lists.items != EMPTY_POSITION)
        rows, ranks, items = rows[is_listed], ranks[is_listed], lists.items[is_listed]
        item_cases = cases[rows]
        hits = is_in_sorted(encode_pairs(item_cases, items), self._relevant_keys)
        metrics = self._compute_accuracy(rows[hits], ranks[hits], self._relevant_counts[cases])
        metrics["novelty"] = self._compute_novelty(rows, items, hits, len(cases))
        if self._categories is not None:
            metrics["diversity"] = _compute_diversity(self._categories, rows, items, len(cases))
        for name, values in metrics.items():
            if name not in self._values:
                self._values[name] = np.full(len(self._split.users), np.nan)
            self._values[name][cases] = values
        for group, members in self._group_masks.items():
            mask = members[item_cases]
            self._coverages[group].add_lists(self._split.users[item_cases[mask]], items[mask])

    def compute_scores(self) -> Scores:
        scores: Scores = {}
        for group, mask in self._group_masks.items():
            users, estimates = self._split.users[mask], {}
            for name, values in self._values.items():
                estimates[f"{name}@{self._n}"] = self._estimate_mean(name, values[mask], users)
            estimates[f"catalogue_coverage@{self._n}"] = self._coverages[group].estimate_coverage(
                users
            )
            scores[group] = estimates
        return scores

    def _estimate_mean(self, name: str, values: Float64Array, users: IndexArray) -> Estimate:
        if name == "novelty":
            return statistics.estimate_nonnegative_mean(values, users)
        upper_bound = (
            min(int(self._relevant_counts.max()) / self._n, 1.0) if name == "precision" else 1.0
        )
        return statistics.estimate_proportion(values / upper_bound, users).scale(upper_bound)

    def _compute_accuracy(
        self, rows: Int64Array, ranks: Int64Array, relevant_counts: Int64Array
    ) -> dict[str, Float64Array]:
        """Return per-list metrics from the list (`rows`) and 0-based rank of each hit."""
        hits = np.bincount(rows, minlength=len(relevant_counts))
        dcg = np.bincount(rows, self._discounts[ranks], len(relevant_counts))
        ideal_dcg = self._discounts.cumsum()[np.minimum(relevant_counts, self._n) - 1]
        reciprocal_ranks = np.zeros(len(relevant_counts))
        np.maximum.at(reciprocal_ranks, rows, 1 / (ranks + 1))
        return {
            "recall": hits / relevant_counts,
            "precision": hits / self._n,
            "ndcg": np.minimum(dcg / ideal_dcg, 1.0),
            "mrr": reciprocal_ranks,
        }

    def _compute_novelty(
        self, rows: Int64Array, items: IndexArray, hits: BoolArray, list_count: int
    ) -> Float64Array:
        rater_counts = self._popularity[items] - (hits & self._split.is_leave_one_out)
        bits = np.log2((len(self._split.train.users) + 1) / (rater_counts + 1))
        return _divide_or_nan(
            np.bincount(rows, bits, list_count), np.bincount(rows, minlength=list_count)
        )


class _CoverageAccumulator:
    """Tracks each item's lowest and highest user index, which are equal if it has one user."""

    def __init__(self, item_count: int) -> None:
        self._min_users = np.full(item_count, np.iinfo(np.int32).max, np.int32)
        self._max_users = np.full(item_count, -1, np.int32)

    def add_lists(self, users: IndexArray, items: IndexArray) -> None:
        np.minimum.at(self._min_users, items, users)
        np.maximum.at(self._max_users, items, users)

    def estimate_coverage(self, users: IndexArray) -> Estimate:
        exclusive_users = self._max_users[self._min_users == self._max_users]
        exclusive_counts = np.bincount(exclusive_users, minlength=users.max(initial=0) + 1)[
            np.unique(users)
        ]
        listed = int((self._max_users >= 0).sum())
        return statistics.estimate_distinct_share(
            listed, len(self._max_users), exclusive_counts.astype(np.float64), len(users)
        )


def _build_category_vectors(graph: Graph) -> sparse.csr_array | None:
    """Return an (items, categories) matrix whose non-empty rows have unit norm."""
    members = [graph.catalog.indices(name, graph.items) for name in graph.catalog.members]
    if not members:
        return None
    items = np.concatenate(members)
    columns = np.repeat(np.arange(len(members)), list(map(len, members)))
    weights = np.bincount(items)[items] ** -0.5
    return sparse.csr_array((weights, (items, columns)), (len(graph.items), len(members)))


def _compute_diversity(
    vectors: sparse.csr_array, rows: Int64Array, items: IndexArray, list_count: int
) -> Float64Array:
    """Return, per list, 1 minus the mean pairwise cosine of its items' category `vectors`."""
    listed = sparse.csr_array((np.ones(len(rows)), (rows, items)), (list_count, vectors.shape[0]))
    counts = np.bincount(rows, vectors.indptr[items + 1] > vectors.indptr[items], list_count)
    cosines = (listed @ vectors).power(2).sum(axis=1) - counts
    return np.clip(1 - _divide_or_nan(cosines, counts * (counts - 1)), 0.0, 1.0)


def _divide_or_nan(
    numerator: Float64Array | Int64Array, denominator: Float64Array | Int64Array
) -> Float64Array:
    ratio: Float64Array = np.divide(
        numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0
    )
    return ratio
