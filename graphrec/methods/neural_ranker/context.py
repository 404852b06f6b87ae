"""One user's neighbors and candidates, and the ranking that follows from them."""

import numpy as np

from graphrec.features.config import TREND_DECAY
from graphrec.features.graph_features import Workspace
from graphrec.features.pools import compute_pool_keys
from graphrec.features.schema import POOL
from graphrec.features.store import FeatureStore
from graphrec.methods.neural_ranker.network import RankingNetwork
from graphrec.methods.neural_ranker.network_kernels import RankerInputs, forward_items
from graphrec.methods.neural_ranker.pipeline import build_ranker_inputs, retrieve_candidates
from graphrec.methods.neural_ranker.tiers import (
    CANDIDATE_TIER,
    FILLER_TIER,
    RETRIEVED_TIER,
    select_top_items,
)
from graphrec.nn.dtypes import Float32Array
from graphrec.retrieval.config import RetrievalConfig
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.parallel import split_into_slices

type ScoredItems = tuple[IndexArray, Float64Array]

# Bounds the memory of the features when a whole catalog is scored.
_MAX_ITEMS_PER_CALL = 8_192
_MIN_UNRATED_CANDIDATES = 10


class UserContext:
    """The result of retrieval for `user`. It may be used while `workspace` is borrowed."""

    def __init__(
        self,
        store: FeatureStore,
        workspace: Workspace,
        network: RankingNetwork,
        config: RetrievalConfig,
        user: int,
    ) -> None:
        self.store, self.network, self.user, self._workspace = store, network, user, workspace
        self._shared_arguments = store.graph_features, store.catalog, workspace, config
        retrieval = retrieve_candidates(
            *self._shared_arguments,
            store.links,
            store.pools,
            store.frozen.user_embeddings,
            network.neighbor_network,
            user,
        )
        self.query, self.neighbors, self.neighbor_weights, self.candidates = retrieval[:4]
        self._retrieved_items = retrieval.retrieved_items
        # Set by `rank_catalog`.
        self.candidate_inputs: RankerInputs | None = None

    def build_inputs(self, items: IndexArray) -> RankerInputs:
        """Return the item network's inputs for the distinct `items`."""
        return build_ranker_inputs(*self._shared_arguments, self.query, items)

    def compute_logits(self, items: IndexArray) -> Float32Array:
        """Return the item network's output for the distinct `items`."""
        if len(items) > _MAX_ITEMS_PER_CALL:
            parts = split_into_slices(len(items), _MAX_ITEMS_PER_CALL)
            return np.concatenate([self.compute_logits(items[part]) for part in parts])
        return self._forward(self.build_inputs(items))

    def rank_catalog(self, n: int, allowed: BoolArray | None) -> ScoredItems:
        """Return the top `n` unrated items in the mask `allowed` (None allows all).

        The tiers are candidates, other retrieved or new items, fillers, and the disliked items of
        all three. Their score ranges are disjoint, so neither `n` nor `allowed` changes the order,
        and a tier is scored only if those above it leave the list short.
        """
        candidates, logits = self._score_candidates()
        is_allowed = slice(None) if allowed is None else allowed[candidates]
        items, scores = self._select_top(
            CANDIDATE_TIER, candidates[is_allowed], logits[is_allowed], n
        )
        if len(items) == n and (n == 0 or scores[-1] >= 0):
            return items, scores
        tiers = self._assign_tiers(candidates)
        if allowed is not None:
            tiers[~allowed] = -1
        for tier, score in (
            (RETRIEVED_TIER, self.compute_logits),
            (FILLER_TIER, self._compute_filler_logits),
        ):
            if missing_count := n - int(np.count_nonzero(scores >= 0)):
                members = np.flatnonzero(tiers == tier).astype(np.int32)
                ranked = self._select_top(tier, members, score(members), missing_count)
                items, scores = np.append(items, ranked[0]), np.append(scores, ranked[1])
        order = np.argsort(-scores, kind="stable")[:n]
        return items[order], scores[order]

    def _forward(self, inputs: RankerInputs) -> Float32Array:
        return forward_items(self.network.item_network, self.neighbor_weights, inputs).logits

    def _score_candidates(self) -> tuple[IndexArray, Float32Array]:
        """Return the items of the candidate tier, and their logits.

        Unrated items are retrieved from a small pool, so a weak one must not outrank all those
        outside it. It stays in this tier only if it is among the best candidates, or among the
        best unrated ones.
        """
        items, rank = self.candidates.items, self.network.config.max_unrated_rank
        self.candidate_inputs = self.build_inputs(items)
        logits = self._forward(self.candidate_inputs)
        if not self.store.catalog.unrated_count or len(items) <= rank:
            return items, logits
        is_kept = self.store.graph_features.raters.get_row_lengths(items) > 0
        unrated = np.flatnonzero(~is_kept)
        is_kept[unrated[np.argsort(-logits[unrated], kind="stable")[:_MIN_UNRATED_CANDIDATES]]] = (
            True
        )
        is_kept |= logits >= np.partition(logits, -rank)[-rank]
        return items[is_kept], logits[is_kept]

    def _assign_tiers(self, candidates: IndexArray) -> IndexArray:
        """Return each item's tier, or -1 if the user has rated it."""
        graph = self.store.graph_features
        rater_counts = graph.raters.get_row_lengths()
        has_content = self.store.catalog.content.rows[: len(rater_counts)] > 0
        tiers = np.where(has_content & (rater_counts == 0), RETRIEVED_TIER, FILLER_TIER)
        tiers[self._retrieved_items], tiers[candidates] = RETRIEVED_TIER, CANDIDATE_TIER
        tiers[graph.ratings.get_row_indices(self.user)] = -1
        return tiers

    def _select_top(
        self, tier: int, items: IndexArray, logits: Float32Array, n: int
    ) -> ScoredItems:
        graph = self.store.graph_features
        return select_top_items(
            graph.ratings,
            graph.raters,
            self._workspace,
            self.store.links[0].get_row_indices(self.user).copy(),
            self.store.frozen.statistics.dislike_threshold,
            tier,
            items,
            logits,
            n,
        )

    def _compute_filler_logits(self, items: IndexArray) -> Float32Array:
        """Return the log of the popularity of `items`, decayed if the graph has a timeline."""
        graph, catalog = self.store.graph_features, self.store.catalog
        if not len(graph.times):
            with np.errstate(divide="ignore"):
                return np.log(graph.raters.get_row_lengths(items), dtype=np.float32)
        keys = compute_pool_keys(graph, catalog.content, items)[POOL.trending]
        return np.asarray(keys - np.float32(graph.timeline.decay_rates[TREND_DECAY] * catalog.now))
