"""Point-in-time views of a graph, for the replay protocol. Days are UTC days since 1970."""

from dataclasses import replace

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.csr import CSRMatrix, freeze_csr
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.refit import SECONDS_PER_DAY, GraphSummary, is_refit_due, summarize_graph
from graphrec.runtime.dtypes import BoolArray, IndexArray, Int64Array


class Timeline:
    """A graph in which every rating has a time, replayed from `first_test_day`.

    Every snapshot keeps the indices of `graph`. Trust links and the catalog have no times, and are
    in every snapshot.
    """

    def __init__(self, graph: Graph, first_test_day: int) -> None:
        assert graph.times is not None
        self.graph, self.first_test_day = graph, first_test_day
        self._times = graph.times
        self._days = (graph.times // SECONDS_PER_DAY).astype(np.int64)
        self._days_by_item = self._days[np.argsort(graph.ratings.indices, kind="stable")]
        catalog = graph.catalog
        self._added_times = np.array([catalog.added_at.get(id_, np.nan) for id_ in graph.items.ids])
        catalog_ids = list(
            {*catalog.titles, *catalog.categories, *catalog.descriptions, *catalog.added_at}
        )
        self._is_in_catalog = np.isin(
            np.arange(len(graph.items)), graph.items.find_all(catalog_ids)
        )

    def get_snapshot(self, day: int) -> Graph:
        """Return the graph of the ratings before `day`, in linear time and without sorting."""
        is_past = self._days < day
        return replace(
            self.graph,
            ratings=_filter_entries(self.graph.ratings, is_past),
            raters=_filter_entries(self.graph.raters, self._days_by_item < day),
            times=self._times[is_past],
            known_scale=None,
        )

    def get_candidate_mask(self, snapshot: Graph, day: int) -> BoolArray:
        """Mark the items that `snapshot` rates, or that the catalog holds before `day`."""
        is_added_later = self._added_times >= day * SECONDS_PER_DAY
        return (self._is_in_catalog & ~is_added_later) | (snapshot.raters.get_row_lengths() > 0)

    def get_rating_days(self, users: IndexArray, items: IndexArray) -> Int64Array:
        """Return the day of each (user, item) rating, which must be in the graph."""
        keys = encode_pairs(self.graph.ratings.get_entry_rows(), self.graph.ratings.indices)
        return self._days[keys.searchsorted(encode_pairs(users, items))]

    def count_past_ratings(self, users: IndexArray, days: Int64Array) -> Int64Array:
        """Return the number of ratings that each of `users` gave before its entry of `days`."""
        ratings, origin = self.graph.ratings, self._days.min()
        keys = encode_pairs(ratings.get_entry_rows(), (self._days - origin).astype(np.int32))
        stops = np.sort(keys).searchsorted(encode_pairs(users, (days - origin).astype(np.int32)))
        return stops - ratings.get_indptr()[users]

    def schedule_fits(self) -> Int64Array:
        """Return the days on which a model is fitted: the first test day, then as refits are due.

        The schedule depends on the ratings alone, so that sampling the cases does not change it.
        """
        graph, times = self.graph, np.sort(self._times)
        # A user exists from the start if they have a trust link, and else from their first rating.
        has_links = graph.trusts.get_row_lengths() + graph.trusters.get_row_lengths() > 0
        join_days = np.where(has_links, -np.inf, np.inf)
        np.minimum.at(join_days, graph.ratings.get_entry_rows(), self._days)
        join_days.sort()
        final_summary = summarize_graph(graph)

        def summarize_snapshot(day: int) -> GraphSummary:
            rating_count = int(times.searchsorted(day * SECONDS_PER_DAY))
            return final_summary._replace(
                user_count=int(join_days.searchsorted(day)),
                rating_count=rating_count,
                newest_time=float(times[rating_count - 1]),
            )

        fit_days, fitted = [self.first_test_day], summarize_snapshot(self.first_test_day)
        for day in np.unique(self._days[self._days > self.first_test_day]).tolist():
            if is_refit_due(fitted, current := summarize_snapshot(day)):
                fit_days.append(day)
                fitted = current
        return np.array(fit_days, np.int64)


def _filter_entries(matrix: CSRMatrix, keep: BoolArray) -> CSRMatrix:
    kept = np.flatnonzero(keep)
    indptr = np.concatenate(([0], np.cumsum(keep)))[matrix.get_indptr()]
    return freeze_csr(indptr, matrix.indices[kept], matrix.values[kept])
