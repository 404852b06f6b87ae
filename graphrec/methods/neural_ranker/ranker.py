"""The `Ranker` interface over the retrieval, scoring and attribution stages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np

from graphrec.features.binding import FeatureBinding
from graphrec.features.content import fit_content_table
from graphrec.features.frozen import Arrays, deserialize_content, serialize_content
from graphrec.features.store import FeatureStore, RatingSnapshot
from graphrec.features.text import find_changed_ids
from graphrec.graph import Graph
from graphrec.methods.base import Model, OutputBuffers, RankedLists, Ranker
from graphrec.methods.explanations import ScoreAttribution
from graphrec.methods.neural_ranker.attribution import compute_attribution
from graphrec.methods.neural_ranker.config import DEFAULT_CONFIG, RankerConfig
from graphrec.methods.neural_ranker.context import UserContext
from graphrec.methods.neural_ranker.dormancy import NetworkSelector
from graphrec.methods.neural_ranker.reasons import refine_popularity_reasons
from graphrec.methods.settings import MethodSettings
from graphrec.runtime.copying import copy_attributes
from graphrec.runtime.dtypes import BoolArray, IndexArray
from graphrec.runtime.progress import SILENT, Progress
lazy from graphrec.methods.neural_ranker.freezing import (
    freeze_features,
    serialize_baseline_features,
)
lazy from graphrec.methods.neural_ranker.training import fit_model


class NeuralNeighborhoodRanker(Ranker):
    """Ranks items by the neighbors' ratings, under learned weights. A subclass may set `config`."""

    model_format = 5
    reads_deltas = True
    config: ClassVar[RankerConfig] = DEFAULT_CONFIG
    feature_store: FeatureStore
    _binding: FeatureBinding
    _stored_graph: Graph

    def __init__(self, graph: Graph, settings: MethodSettings, model: Model | None = None) -> None:
        super().__init__(graph, settings, model)
        assert model is not None
        self._weights = model.weights
        self._networks = NetworkSelector(model.weights, self.config.network)
        self._bind(graph.overlay_base or graph)
        if graph.overlay_base is not None:
            self.feature_store = self.advance(graph).feature_store

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.graph, self.settings, self.model)

    @classmethod
    def fit_model(cls, graph: Graph, progress: Progress = SILENT) -> Model:
        return fit_model(graph, cls.config, progress)

    def advance(self, graph: Graph) -> Self:
        """Return the ranker of `graph`, recomputing only the items whose ratings have changed."""
        ranker, stored = copy_attributes(self), graph.overlay_base or graph
        ranker.graph = graph
        if stored is not self._stored_graph and not ranker._apply_changes(stored):
            ranker._bind(stored)
        if stored is not graph or self.graph.overlay_base is not None:
            snapshot = RatingSnapshot(graph.adjacency, graph.times)
            ranker.feature_store = ranker.feature_store.replace_snapshot(snapshot)
        return ranker

    def _apply_changes(self, graph: Graph) -> bool:
        """Move this unpublished ranker to `graph`, unless that takes a new binding."""
        previous, store = self._stored_graph, self.feature_store
        edited_ids = find_changed_ids(previous.catalog, graph.catalog)
        if "statistics" not in self._weights or edited_ids is None:
            return False
        if (changes := graph.get_changes_since(previous)) is None:
            # The snapshots of a replay are unrelated versions with the same indices.
            if graph.users is not previous.users or graph.items is not previous.items or edited_ids:
                return False
            self._bind(graph, self._binding)
            return True
        if (binding := self._binding.extend(graph)) is None:
            return False
        items = {change.target for change in changes if change.is_rating}
        if edited_ids:
            indices = (
                vocabulary.find(i)
                for i in edited_ids
                for vocabulary in (previous.items, graph.items)
            )
            edited_items = np.fromiter({item for item in indices if item is not None}, np.int32)
            binding = binding.update_content(graph, edited_items, self.config.store.content)
            items.update(edited_items.tolist())
        self._binding, self._stored_graph = binding, graph
        self.feature_store = store.advance(
            RatingSnapshot(graph.adjacency, graph.times),
            binding.frozen,
            np.fromiter(items, np.int32),
            store.count_unrated(list(items)),
        )
        return True

    def _bind(self, graph: Graph, binding: FeatureBinding | None = None) -> None:
        """Derive all state from `graph`, which is not an overlay, and its `binding` if known."""
        config, snapshot = self.config.store, RatingSnapshot(graph.adjacency, graph.times)
        if binding is None:
            binding = FeatureBinding.bind(self._get_frozen_arrays(graph), graph, config.content)
        self._binding = binding
        self._stored_graph = graph
        self.feature_store = FeatureStore(snapshot, binding.frozen, config)

    def _get_frozen_arrays(self, graph: Graph) -> Arrays:
        """Return the model's frozen features. The model of a tiny graph has none: use `graph`'s."""
        arrays, config = self._weights, self.config
        if "statistics" in arrays:
            return arrays
        if "content_hashes" not in arrays:
            arrays = serialize_content(fit_content_table(graph.catalog, config.store.content))
        graph = graph.compact()
        frozen = freeze_features(graph, deserialize_content(arrays), config)
        return {**arrays, **serialize_baseline_features(frozen, graph, config)}

    @contextmanager
    def open_context(self, user: int) -> Iterator[UserContext]:
        """Retrieve the neighbors and candidates of `user`, for use within the block."""
        store = self.feature_store
        with store.workspaces.borrow(self.graph.raters) as workspace:
            network = self._networks.select_network(store, user)
            yield UserContext(store, workspace, network, self.config.retrieval, int(user))

    def recommend(
        self, user: int, n: int, allowed: BoolArray | None = None
    ) -> tuple[RankedLists, list[str]]:
        with self.open_context(user) as context:
            items, scores = context.rank_catalog(n, allowed)
            attribution = compute_attribution(context, items)
        reasons = self.build_reasons(user, items, attribution)
        return RankedLists(np.array([0, len(items)]), items, scores), reasons

    def build_reasons(
        self, user: int, items: IndexArray, attribution: ScoreAttribution
    ) -> list[str]:
        reasons = super().build_reasons(user, items, attribution)
        return refine_popularity_reasons(self.graph, self.feature_store, user, items, reasons)

    def attribute_scores(self, user: int, items: IndexArray) -> ScoreAttribution:
        with self.open_context(user) as context:
            return compute_attribution(context, np.array(items, np.int32))

    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        buffers: OutputBuffers,
    ) -> None:
        if (held_out_items >= 0).any():
            raise ValueError(
                "A fitted model cannot unlearn a held-out rating: fit it on a graph without it."
            )
        indptr, all_items, all_scores = buffers
        mask, end, previous_user = allowed if len(allowed) else None, 0, -1
        for row, user in enumerate(users.tolist(), 1):
            # An evaluation repeats a user for each of their cases.
            if user != previous_user:
                with self.open_context(user) as context:
                    (items, scores), previous_user = context.rank_catalog(n, mask), user
            start, end = end, end + len(items)
            all_items[start:end], all_scores[start:end], indptr[row] = items, scores, end
