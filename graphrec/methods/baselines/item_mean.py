"""The item mean baseline for rating prediction."""

import numpy as np

from graphrec.graph import Graph
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.base import Model, Predictor
from graphrec.methods.settings import MethodSettings
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray


class ItemMean(Predictor):
    """Predicts an item's mean rating by `producers`, or their global mean if it has none."""

    def __init__(
        self,
        graph: Graph,
        settings: MethodSettings,
        model: Model | None = None,
        *,
        producers: BoolArray | None = None,
    ) -> None:
        super().__init__(graph, settings, model)
        raters = self.inlier_graph.raters
        is_producer = slice(None) if producers is None else producers[raters.indices]
        items, ratings = raters.get_entry_rows()[is_producer], raters.values[is_producer]
        self._counts = np.bincount(items, minlength=len(graph.items))
        self._rating_sums = np.bincount(items, ratings, len(graph.items))
        # A sentinel keeps the binary search for a pair in bounds.
        self._pair_keys = np.append(
            encode_pairs(items, raters.indices[is_producer]), np.iinfo(np.int64).max
        )
        self._ratings = np.append(ratings, 0.0)

    def predict(self, users: IndexArray, items: IndexArray) -> Float64Array:
        query_keys = encode_pairs(items, users)
        offsets = self._pair_keys.searchsorted(query_keys)
        own_count = self._pair_keys[offsets] == query_keys
        own_rating = own_count * self._ratings[offsets]
        has_raters = self._counts[items] > own_count
        counts = np.where(has_raters, self._counts[items], self._counts.sum()) - own_count
        sums = np.where(has_raters, self._rating_sums[items], self._rating_sums.sum()) - own_rating
        means: Float64Array = np.divide(
            sums, counts, out=np.full(len(users), np.nan), where=counts > 0
        )
        return means.round(9)
