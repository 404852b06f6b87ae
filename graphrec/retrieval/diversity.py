"""Reordering a ranked list for variety, by greedy max-sum diversification."""

import numpy as np

from graphrec.graph import Graph
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array

# Items move only within a window of the original ranking, so a list is a prefix of a longer one.
WINDOW_SIZE = 50
# Only the first raters of each item, in id order, are compared. This bounds the time of a list.
MAX_COMPARED_RATERS = 500


def get_candidate_count(n: int) -> int:
    """Return how many top items `diversify` needs in order to select `n`."""
    return -(-n // WINDOW_SIZE) * WINDOW_SIZE


def diversify(graph: Graph, user: int, items: IndexArray, n: int, diversity: float) -> Int64Array:
    """Return the positions in the ranked `items` of up to `n` items for `user`, in a new order.

    Each next item maximizes (1 - diversity) * relevance - diversity * its mean similarity to the
    items already selected from its window. Relevance falls from 1 to 0 with the log of the rank.
    """
    positions: list[int] = []
    for start in range(0, min(n, len(items)), WINDOW_SIZE):
        window = items[start : start + WINDOW_SIZE]
        similarity = _ItemSimilarity(graph, user, window)
        relevance = 1 - np.log1p(np.arange(len(window))) / np.log(WINDOW_SIZE)
        gains, similarity_sums, selected = (1 - diversity) * relevance, np.zeros(len(window)), 0
        positions.append(start)
        for selected_count in range(1, min(n - start, len(window))):
            gains[selected] = -np.inf
            similarity_sums += similarity.compute_row(selected)
            selected = int((gains - diversity * similarity_sums / selected_count).round(9).argmax())
            positions.append(start + selected)
    return np.array(positions, np.int64)


class _ItemSimilarity:
    """The mean of two cosines between `items`: of their raters but `user`, and their categories."""

    def __init__(self, graph: Graph, user: int, items: IndexArray) -> None:
        raters, positions = graph.raters, np.arange(len(items))
        rows = [raters.get_row_indices(item)[:MAX_COMPARED_RATERS] for item in items.tolist()]
        users, owners = np.concatenate(rows), np.repeat(positions, list(map(len, rows)))
        self._token_sets = [_TokenSets(users[users != user], owners[users != user], len(items))]
        categories = [graph.catalog.categories.get(id_, ()) for id_ in graph.items.take(items)]
        if any(categories):
            codes: dict[str, int] = {}
            tokens = [codes.setdefault(name, len(codes)) for row in categories for name in row]
            owners = np.repeat(positions, list(map(len, categories)))
            self._token_sets.append(_TokenSets(np.array(tokens, np.int32), owners, len(items)))

    def compute_row(self, position: int) -> Float64Array:
        """Return each item's similarity to the one at `position`, in [0, 1]."""
        rows = [token_sets.compute_cosines(position) for token_sets in self._token_sets]
        return np.asarray(sum(rows) / len(rows))


class _TokenSets:
    """`set_count` sets, in which set `owners[k]` holds `tokens[k]`. `owners` ascends."""

    def __init__(self, tokens: IndexArray, owners: Int64Array, set_count: int) -> None:
        self._tokens, self._owners = tokens.astype(np.intp), owners
        self._indptr = owners.searchsorted(np.arange(set_count + 1))
        self._norms = np.sqrt(np.maximum(np.diff(self._indptr), 1))
        self._is_member = np.zeros(tokens.max(initial=0) + 1, np.bool_)

    def compute_cosines(self, position: int) -> Float64Array:
        """Return the cosines to set `position`, scaled so that the closest other set has 1."""
        members = self._tokens[self._indptr[position] : self._indptr[position + 1]]
        self._is_member[members] = True
        owners = self._owners[self._is_member[self._tokens]]
        self._is_member[members] = False
        cosines = np.bincount(owners, minlength=len(self._norms)) / self._norms
        cosines[position] = 0
        return np.asarray(cosines / (cosines.max() or 1.0))
