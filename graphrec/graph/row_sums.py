"""The sum of each row of a graph's matrices, carried from one version to the next."""

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.graph import Graph
from graphrec.runtime.dtypes import Float64Array, IndexArray


class RowSums:
    """Thread-safe. Each matrix of `graph` is summed on first use."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._sums: dict[str, Float64Array] = {}

    def get(self, matrix_name: str) -> Float64Array:
        """Return the sums of "ratings", "raters" or "trusts", with shape (row_count,)."""
        if (sums := self._sums.get(matrix_name)) is None:
            matrix = getattr(self._graph, matrix_name)
            rows = np.arange(matrix.row_count, dtype=np.int32)
            sums = self._sums[matrix_name] = _sum_rows(matrix, rows)
        return sums

    def advance(self, graph: Graph) -> RowSums:
        """Return the sums of `graph`. If it is a later version, only changed rows are read."""
        successor = RowSums(graph)
        if (changes := graph.get_changes_since(self._graph)) is None:
            return successor
        for name, sums in list(self._sums.items()):
            matrix, is_rating = getattr(graph, name), name != "trusts"
            changed_rows = {
                change.target if name == "raters" else change.source
                for change in changes
                if change.is_rating == is_rating
            }
            rows = np.fromiter(changed_rows, np.int32)
            successor._sums[name] = np.append(sums, np.zeros(matrix.row_count - len(sums)))
            successor._sums[name][rows] = _sum_rows(matrix, rows)
        return successor


def _sum_rows(matrix: CSRMatrix, rows: IndexArray) -> Float64Array:
    positions = np.repeat(np.arange(len(rows)), matrix.get_row_lengths(rows))
    sums = np.bincount(positions, matrix.values[matrix.get_entry_offsets(rows)], len(rows))
    return sums.astype(np.float64, copy=False)
