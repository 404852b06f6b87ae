"""Jamali and Ester's user kNN rankers, over similar users, trusted users or both."""

import math
from functools import cached_property
from hashlib import blake2b
from typing import ClassVar

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.csr import CSRMatrix
from graphrec.methods.base import OutputBuffers, Ranker, SubgraphRequirements
from graphrec.methods.explanations import RelationType, ScoreAttribution
from graphrec.methods.knn.rating_variance import VarianceRule
from graphrec.methods.knn.user_knn_kernels import (
    AggregationConfig,
    find_neighbor_ratings,
    rank_by_neighbors,
)
from graphrec.methods.outliers import get_rating_range, mask_inliers
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.neighbors import (
    BREADTH_FIRST,
    NO_TRUST,
    WALK,
    NeighborhoodConfig,
    NeighborLists,
    select_neighbors,
)
from graphrec.retrieval.similarity import compute_similarities
from graphrec.retrieval.walks import MAX_HOPS, sample_stop_counts
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray
from graphrec.runtime.parallel import split_into_slices

# A walk that keeps every stop can reach most users; this bounds the memory of one chunk.
MAX_NEIGHBORS_IN_MEMORY = 4_000_000


class Neighborhood(Ranker):
    """A user kNN ranker. The class variables select its neighborhoods."""

    reads_deltas = True
    uses_similar: ClassVar[bool] = False
    trust_strategy: ClassVar[int] = NO_TRUST
    keeps_all_stops: ClassVar[bool] = False
    walks_by_similarity: ClassVar[bool] = False

    @classmethod
    def get_subgraph_requirements(cls, settings: MethodSettings) -> SubgraphRequirements | None:
        co_ratings = cls.uses_similar or cls.walks_by_similarity
        clips_outliers = settings.rank == "evidence"
        if cls.trust_strategy == BREADTH_FIRST:
            return SubgraphRequirements(co_ratings, MAX_HOPS, settings.trusted, clips_outliers)
        trust_depth = settings.depth if cls.trust_strategy == WALK else 0
        return SubgraphRequirements(co_ratings, trust_depth, None, clips_outliers)

    def get_required_users(self, user: int) -> IndexArray:
        # Convergence of sampling depends on the ratings seen, so every possible stop is needed.
        similar, trusted = self.get_neighborhoods(user, exact=self.keeps_all_stops)
        return np.union1d(similar[0], trusted[0])

    def get_neighborhoods(
        self, user: int, exact: bool = False
    ) -> list[tuple[IndexArray, Float64Array]]:
        """Return (users, weights) of the similarity and the trust neighborhood of `user`.

        With `exact`, the walk is computed exactly whatever the settings say.
        """
        neighborhoods = self.select_neighborhoods(
            np.array([user], np.int32), np.array([-1], np.int32), exact
        )
        return [neighborhood.get_list(0) for neighborhood in neighborhoods]

    def _rank_batch(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        lists: OutputBuffers,
    ) -> None:
        graph, (indptr, items, scores) = self.graph, lists
        index_map = np.zeros(len(graph.items), np.int32)
        max_neighbors = (
            len(graph.users)
            if self.keeps_all_stops
            else self._neighborhood_config.similar_count + self._neighborhood_config.trusted_count
        )
        for chunk in split_into_slices(
            len(users), max(1, MAX_NEIGHBORS_IN_MEMORY // max(max_neighbors, 1))
        ):
            chunk_lists = indptr[chunk.start :], items, scores
            self._rank_chunk(
                users[chunk], held_out_items[chunk], allowed, n, index_map, chunk_lists
            )

    def _rank_chunk(
        self,
        users: IndexArray,
        held_out_items: IndexArray,
        allowed: BoolArray,
        n: int,
        index_map: IndexArray,
        lists: OutputBuffers,
    ) -> None:
        """As `_rank_batch`. `index_map` (n_items,) is all zero on entry and on return."""
        rank_by_neighbors(
            self._scored_ratings,
            self.select_neighborhoods(users, held_out_items),
            self._aggregation_config,
            users,
            held_out_items,
            allowed,
            n,
            index_map,
            lists,
        )

    def attribute_scores(self, user: int, items: IndexArray) -> ScoreAttribution:
        graph, config = self.graph, self._aggregation_config
        (similar, similarities), (trusted, trust) = self.get_neighborhoods(user)
        neighbors = np.concatenate((similar, trusted))
        weights = (
            np.ones(len(neighbors)) if config.unweighted else np.concatenate((similarities, trust))
        )
        neighbor_positions, item_positions, offsets = find_neighbor_ratings(
            graph.adjacency.ratings, neighbors, items, len(graph.items)
        )
        is_trust_neighbor = (neighbor_positions >= len(similar)).astype(np.intp)
        if config.ranks_by_evidence:
            contributions = weights[neighbor_positions] * self._scored_ratings.values[offsets]
        else:
            support = np.bincount(
                2 * item_positions + is_trust_neighbor, weights[neighbor_positions], 2 * len(items)
            ).reshape(-1, 2)
            shares = np.array([config.similar_share, 1 - config.similar_share])
            neighborhood_share = np.where(
                support[item_positions, 1 - is_trust_neighbor] > 0, shares[is_trust_neighbor], 1.0
            )
            contributions = (
                neighborhood_share
                * weights[neighbor_positions]
                / support[item_positions, is_trust_neighbor]
            )
        is_trusted = np.isin(neighbors, graph.trusts.get_row_indices(user))
        relations = np.where(
            is_trust_neighbor,
            np.where(
                is_trusted[neighbor_positions],
                RelationType.TRUSTED,
                RelationType.TRUSTED_INDIRECTLY,
            ),
            RelationType.SIMILAR,
        )
        # A user in both neighborhoods is one contributor, with the trust relation (the later).
        _, last, inverse = np.unique(offsets[::-1], return_index=True, return_inverse=True)
        unique_entries = len(offsets) - 1 - last
        return ScoreAttribution(
            item_positions[unique_entries],
            neighbors[neighbor_positions[unique_entries]],
            graph.ratings.values[offsets[unique_entries]],
            np.bincount(inverse, contributions[::-1], len(unique_entries)).astype(np.float64),
            relations[unique_entries].astype(np.int32),
        )

    def explain_short_list(self, user: int) -> str:
        (similar, _), (trusted, _) = self.get_neighborhoods(user)
        if len(similar) or len(trusted):
            count = len(np.union1d(similar, trusted))
            cause = f"The user's neighbours ({count:,}) rated nothing else that is new to the user"
            if (limit := self.settings.max_variance) is not None:
                cause += f" with a variance of at most {limit:g}"
            return f"{cause}."
        causes = []
        if self.uses_similar:
            causes.append("nobody's ratings correlate with theirs on two or more items")
        if self.trust_strategy != NO_TRUST:
            causes.append("they trust nobody")
        return f"The user has no neighbours: {', and '.join(causes)}."

    @cached_property
    def _scored_ratings(self) -> CSRMatrix:
        return self._build_scored_ratings()

    def _build_scored_ratings(self) -> CSRMatrix:
        """Return the ratings that scores aggregate. `evidence` clips outliers to the range."""
        return clip_outliers(self.graph) if self.settings.rank == "evidence" else self.graph.ratings

    @property
    def _neighborhood_config(self) -> NeighborhoodConfig:
        settings = self.settings
        return NeighborhoodConfig(
            int(settings.similar) if self.uses_similar else 0,
            self.trust_strategy,
            0 if self.keeps_all_stops else int(settings.trusted),
            int(settings.depth),
            self.walks_by_similarity,
        )

    @property
    def _aggregation_config(self) -> AggregationConfig:
        settings = self.settings
        ranks_by_evidence = settings.rank == "evidence"
        rule = VarianceRule(
            float(settings.variance_penalty),
            math.inf if settings.max_variance is None else round(float(settings.max_variance), 9),
            settings.unweighted,
            ranks_by_evidence,
        )
        return AggregationConfig(ranks_by_evidence, settings.unweighted, 0.5, rule)

    def select_neighborhoods(
        self, users: IndexArray, held_out_items: IndexArray, exact: bool = False
    ) -> tuple[NeighborLists, NeighborLists]:
        """As `get_neighborhoods`, with a row for each of `users` and `held_out_items`."""
        config = self._neighborhood_config
        if exact or config.trust_strategy != WALK or self.settings.walk == "exact":
            return select_neighbors(self.graph.adjacency, config, users, held_out_items)
        similarity_config = config._replace(trust_strategy=NO_TRUST, walks_by_similarity=False)
        similar, _ = select_neighbors(
            self.graph.adjacency, similarity_config, users, held_out_items
        )
        return similar, self._sample_walks(config, users, held_out_items)

    def _sample_walks(
        self, config: NeighborhoodConfig, users: IndexArray, held_out_items: IndexArray
    ) -> NeighborLists:
        """Return a row of stop counts for each of `users`, seeded by the seed and the user's id."""
        graph = self.graph.adjacency
        index_map = np.zeros(len(self.graph.users), np.int32)
        similarities = np.zeros(len(index_map) if config.walks_by_similarity else 0)
        samples = []
        for user, held_out_item in zip(users.tolist(), held_out_items.tolist(), strict=True):
            correlated_users = np.empty(0, np.int32)
            if config.walks_by_similarity:
                correlated_users, values = compute_similarities(
                    graph.ratings, graph.raters, user, held_out_item, index_map
                )
                similarities[correlated_users] = values
            seed_bytes = blake2b(f"{self.settings.seed}:{self.graph.users[user]}".encode()).digest()
            rng = np.random.default_rng(int.from_bytes(seed_bytes[:16]))
            stops, stop_counts = sample_stop_counts(
                graph, user, config.depth, similarities, config.trusted_count, rng, index_map
            )
            samples.append((stops.copy(), stop_counts.copy()))
            similarities[correlated_users] = 0.0
        all_stops, all_counts = zip(*samples, strict=True)
        indptr = np.cumsum([0, *map(len, all_stops)], dtype=np.int64)
        return NeighborLists(indptr, np.concatenate(all_stops), np.concatenate(all_counts))


def clip_outliers(graph: Graph) -> CSRMatrix:
    """Return the ratings of `graph`, with each outlier clipped to the rating range."""
    ratings, (low, high) = graph.ratings, get_rating_range(graph)
    if mask_inliers(graph.rating_histogram.values, (low, high)).all():
        return ratings
    clipped_values = ratings.values.clip(low, high)
    clipped_values.flags.writeable = False
    return ratings._replace(values=clipped_values)


class CfUser(Neighborhood):
    uses_similar = True


class TrustBfs(Neighborhood):
    trust_strategy = BREADTH_FIRST


class TrustWalkerListPure(Neighborhood):
    trust_strategy = WALK
    keeps_all_stops = True


class TrustWalkerList(TrustWalkerListPure):
    walks_by_similarity = True


class TrustCf(Neighborhood):
    uses_similar = True
    trust_strategy = BREADTH_FIRST


class TrustCfWeighted(TrustCf):
    @property
    def _aggregation_config(self) -> AggregationConfig:
        similar, trusted = self.settings.similar, self.settings.trusted
        return super()._aggregation_config._replace(
            similar_share=float(similar / (similar + trusted))
        )


class TrustCfRw(Neighborhood):
    uses_similar = True
    trust_strategy = WALK
    walks_by_similarity = True
