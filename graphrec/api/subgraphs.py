"""Fetching the part of the graph that a method declares it needs for one user or one pair."""

import math
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from graphrec.api.candidates import select_candidates
from graphrec.graph import Graph
from graphrec.methods.attribution_kernels import find_agreeing_users
from graphrec.methods.base import Predictor, Ranker
from graphrec.methods.outliers import (
    UNARY_RATING,
    RatingRange,
    compute_robust_range,
    mask_inliers,
    may_be_unary,
    may_contain_outliers,
)
from graphrec.methods.registry import Method
from graphrec.methods.settings import MethodSettings
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.storage.neo4j import Neo4jStore
from graphrec.storage.neo4j.mapped_values import parse_categories
from graphrec.storage.neo4j.subgraph import Subgraph

# Past any of these limits, fetching the whole graph is faster than fetching a subgraph.
MAX_RATERS = 10_000
MAX_TRUST_DEPTH = 2
MAX_DISTINCT_RATINGS = 100_000
# The fraction of all users who may have rated the item. It applies above SMALL_RATER_COUNT.
MAX_RATER_FRACTION, SMALL_RATER_COUNT = 0.2, 200
# Up to this many users per listed item, their profiles are fetched instead of the items' raters.
MAX_PROFILES_PER_ITEM = 2

_range_cache: WeakKeyDictionary[Neo4jStore, tuple[str, RatingRange | None]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class UserSubgraph(Graph):
    """A graph that suffices to rank items for one user, and that can fetch more on demand."""

    store: Neo4jStore = field(kw_only=True)
    builder: Subgraph = field(kw_only=True)
    # The users whose every rating is present.
    complete_user_ids: frozenset[str] = field(kw_only=True)

    @classmethod
    def from_graph(
        cls, graph: Graph, store: Neo4jStore, builder: Subgraph, complete_user_ids: frozenset[str]
    ) -> Self:
        """Wrap `graph`, which `builder` has fetched from `store`."""
        values = {part.name: getattr(graph, part.name) for part in fields(graph)}
        return cls(**values, store=store, builder=builder, complete_user_ids=complete_user_ids)

    def fetch_reason_ratings(self, user: int, items: IndexArray) -> Graph:
        """Return a graph that also holds every rating that the reasons for `items` count.

        Those are the ratings by the users whom `user` trusts or agrees with. They change no score.
        """
        users = _find_reason_users(self, user)
        missing_ids = [id_ for id_ in self.users.take(users) if id_ not in self.complete_user_ids]
        if not missing_ids or not len(items):
            return self
        if len(missing_ids) <= MAX_PROFILES_PER_ITEM * len(items):
            self.builder.add_ratings_by(missing_ids)
        else:
            self.builder.add_raters_of(self.items.take(items))
        return self.builder.graph(self.known_scale)

    def fetch_categories(self) -> set[str]:
        """Return the name of every category in the database."""
        ((stored_lists,),) = self.store.read("user/categories")
        return set(chain.from_iterable(map(parse_categories, stored_lists)))


def fetch_user_subgraph(
    store: Neo4jStore,
    user_id: str,
    method: Method[Ranker],
    settings: MethodSettings,
    list_length: int | None = None,
) -> Graph | None:
    """Return a subgraph on which `method` ranks for `user_id` as it does on the whole graph.

    With `list_length`, that holds only for so many top items, and the others may be absent.
    The result is None if the method needs the whole graph, or if ids have no index.
    """
    requirements = method.scorer.get_subgraph_requirements(settings)
    if requirements is None or store.id_indexes.missing:
        return None
    builder = Subgraph(store)
    if builder.has_blocks(user_id):
        return None
    if requirements.co_ratings:
        builder.add_co_ratings(user_id)
    # Every method's reasons need the user's own trust links.
    builder.add_trust(user_id, max(requirements.trust_depth, 1), requirements.min_trusted_users)
    graph = builder.graph()
    user = graph.get_user_index(user_id)
    neighbors = method.scorer(graph, settings).get_required_users(user)
    neighbor_ids = graph.users.take(neighbors)
    if list_length and not neighbor_ids:
        return graph

    # A sampled walk stops by the ratings that it has seen, so it needs them all.
    if (
        list_length
        and settings.walk == "exact"
        and (rated := builder.fetch_rated_nodes(user_id, neighbor_ids))
    ):
        ratings = np.concatenate((graph.ratings.values, rated.values))
        if not len(ratings):
            return graph
        rating_range: RatingRange | None = float(ratings.min()), float(ratings.max())
        if _needs_rating_range(ratings, requirements.clips_outliers) and (
            (rating_range := fetch_rating_range(store)) is None
        ):
            return None
        raters = np.concatenate(([user], neighbors)).astype(np.int32)
        item_nodes = select_candidates(
            method.scorer(graph.derive(known_scale=rating_range), settings),
            user,
            rated._replace(sources=raters[rated.sources]),
            list_length,
        )
        if item_nodes is not None:
            users = np.union1d(neighbors, _find_reason_users(graph, user))
            if not len(item_nodes) or builder.add_candidates(item_nodes, graph.users.take(users)):
                return builder.graph(rating_range)

    user_ids = [user_id, *neighbor_ids]
    builder.add_ratings_by(user_ids)
    graph = builder.graph()
    if _needs_rating_range(graph.ratings.values, requirements.clips_outliers):
        if (rating_range := fetch_rating_range(store)) is None:
            return None
        graph = builder.graph(rating_range)
    return UserSubgraph.from_graph(graph, store, builder, frozenset(user_ids))


def fetch_pair_subgraph(
    store: Neo4jStore,
    user_id: str,
    item_id: str,
    method: Method[Predictor],
    settings: MethodSettings,
) -> Graph | None:
    """Return a subgraph on which `method` predicts one pair as it does on the whole graph.

    The result is None if the method needs the whole graph, or if that is faster to fetch.
    """
    requirements = method.scorer.get_subgraph_requirements(settings)
    if requirements is None or store.id_indexes.missing:
        return None
    if requirements.trust_depth > MAX_TRUST_DEPTH and not requirements.nearest_raters_only:
        return None
    builder = Subgraph(store)
    builder.add_user(user_id)
    builder.add_item(item_id)
    if builder.has_blocks(user_id):
        return None
    builder.add_raters_of([item_id])
    graph = builder.graph()

    # Without profiles a prediction is a mean of the item's ratings, and needs no clipping.
    rating_range, rater_ids = None, set(graph.users) - {user_id}
    if requirements.profiles or may_contain_outliers(np.unique(graph.ratings.values)):
        if (rating_range := fetch_rating_range(store)) is None:
            return None
        is_inlier = mask_inliers(graph.raters.values, rating_range)
        rater_ids.intersection_update(graph.users.take(graph.raters.indices[is_inlier]))

    if requirements.trust_depth:
        reached_ids = builder.add_trust(user_id, min(requirements.trust_depth, MAX_TRUST_DEPTH))
        is_truncated = requirements.trust_depth > MAX_TRUST_DEPTH
        if is_truncated and rater_ids and reached_ids and rater_ids.isdisjoint(reached_ids):
            return None
        rater_ids.intersection_update(reached_ids)
    if requirements.profiles:
        if _exceeds_rater_limit(store, len(rater_ids)):
            return None
        builder.add_ratings_by([user_id, *rater_ids])
    return builder.graph(rating_range)


def fetch_rating_range(store: Neo4jStore) -> RatingRange | None:
    """Return the robust range of all ratings in `store`, cached until its next commit.

    The result is None if there are too many distinct ratings, or if one is not a finite number.
    For a mapped graph, it is also None if the stored ratings are not one for each pair of ids.
    """
    mapping = store.mapping
    if mapping and not mapping.rating.value and not mapping.sums_repeats("RATED"):
        return UNARY_RATING, UNARY_RATING
    if not store.id_indexes.are_ids_unique:
        return None
    version = store.fetch_version()
    cached_version, rating_range = _range_cache.get(store, (None, None))
    if cached_version != version:
        values, counts = store.read("predict/rating_histogram", limit=MAX_DISTINCT_RATINGS)[0]
        rating_range = None
        if (
            len(values) == len(counts) < MAX_DISTINCT_RATINGS
            and all(type(value) in (int, float) and math.isfinite(value) for value in values)
            and not (mapping and store.read("mapping/irregular_ratings"))
        ):
            rating_range = compute_robust_range(
                np.array(values, np.float64), np.array(counts, np.int64)
            )
        _range_cache[store] = version, rating_range
    return rating_range


def _find_reason_users(graph: Graph, user: int) -> IndexArray:
    """Return the users whom `user` trusts or agrees with, whose ratings a reason counts."""
    ratings, raters, trusts, _ = graph.adjacency
    return np.union1d(trusts.get_row_indices(user), find_agreeing_users(ratings, raters, user))


def _needs_rating_range(ratings: Float64Array, clips_outliers: bool) -> bool:
    """Return whether a list or its reasons depend on more ratings than the subgraph's `ratings`."""
    return bool(len(ratings)) and (
        may_be_unary(ratings) or (clips_outliers and may_contain_outliers(np.unique(ratings)))
    )


def _exceeds_rater_limit(store: Neo4jStore, rater_count: int) -> bool:
    if rater_count <= SMALL_RATER_COUNT:
        return False
    user_count = int(store.read("fetch/sizes")[0]["users"])
    return rater_count > min(MAX_RATERS, MAX_RATER_FRACTION * user_count)
