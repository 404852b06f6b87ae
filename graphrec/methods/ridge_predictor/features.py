"""Feature extraction for the ridge predictor."""

import math
import threading
from collections.abc import Callable, Iterator

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.row_sums import RowSums
from graphrec.methods.explainable_predictor import to_index_array
from graphrec.methods.ridge_predictor.feature_kernels import N_FEATURES, Workspace, write_features
from graphrec.methods.ridge_predictor.statistics_kernels import (
    N_TOTALS,
    RatingStatistics,
    compute_totals,
    select_run_starts,
)
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
from graphrec.runtime.parallel import split_into_slices

PAIRS_PER_JOB = 8192


class FeatureExtractor:
    """Computes features in the standard units of `graph`, so a model survives a change of scale."""

    def __init__(self, graph: Graph, row_sums: RowSums | None = None) -> None:
        """`row_sums` are those of `graph`, if the caller has them."""
        row_sums, (values, counts) = row_sums or RowSums(graph), graph.rating_histogram
        self._links, (self.global_mean, _) = (graph.trusts, graph.trusters), graph.scale
        self.global_std = 1.0
        if len(values) > 1:
            self.global_mean = float(np.average(values, weights=counts))
            self.global_std = math.sqrt(
                np.average((values - self.global_mean) ** 2, weights=counts)
            )
        self._by_user, self._by_item = (
            RatingStatistics(
                rows,
                np.empty((rows.row_count, N_TOTALS)),
                self.global_mean,
                1 / self.global_std,
                row_sums.get(name),
                np.zeros(rows.row_count, np.int8),
                select_run_starts(columns.sorted_indices),
            )
            for name, rows, columns in (
                ("ratings", graph.ratings, graph.items),
                ("raters", graph.raters, graph.users),
            )
        )
        self._totals_lock = threading.Lock()
        # Idle workspaces. Clearing a new one would cost more than the features of one pair.
        self._workspaces: list[Workspace] = []

    def extract(
        self, users: IndexArray, items: IndexArray, map_jobs: Callable[..., Iterator[None]] = map
    ) -> Float64Array:
        """Return the features of each pair of `users` and `items` (n_pairs, N_FEATURES).

        Pairs that share a user or an item share work. `map_jobs` may run its jobs in threads.
        """
        users, items = to_index_array(users), to_index_array(items)
        features = np.zeros((len(users), N_FEATURES))
        with self._totals_lock:
            compute_totals(self._by_user, self._by_item, users)
            compute_totals(self._by_item, self._by_user, items)

        def run_job(job: tuple[bool, Int64Array]) -> None:
            rows_are_users, pairs = job
            sides = [(self._by_user, users), (self._by_item, items)]
            (by_row, rows), (by_column, columns) = sides if rows_are_users else sides[::-1]
            try:
                workspace = self._workspaces.pop()
            except IndexError:
                workspace = Workspace.allocate(len(self._by_user.totals), len(self._by_item.totals))
            write_features(
                by_row,
                by_column,
                self._links,
                rows_are_users,
                rows,
                columns,
                pairs,
                workspace,
                features,
            )
            self._workspaces.append(workspace)

        orders = {True: users.argsort(kind="stable"), False: items.argsort(kind="stable")}
        jobs = [
            (rows_are_users, order[chunk])
            for rows_are_users, order in orders.items()
            for chunk in split_into_slices(len(order), PAIRS_PER_JOB)
        ]
        list(map_jobs(run_job, jobs))
        return features
