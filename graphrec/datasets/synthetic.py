"""A seeded generator of synthetic rating and trust graphs.

Degrees have power-law tails. Each user and item belongs to one taste cluster. Users mostly rate and
trust is_in_cluster their cluster, and copy edges from the users they trust, so trust is predictive.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphrec.errors import InputError

Int64Array = NDArray[np.int64]
EdgeList = tuple[Int64Array, Int64Array]

_IN_CLUSTER_PROBABILITY = 0.75
_PROPAGATED_FRACTION = 0.25


@dataclass(frozen=True)
class CommunitySize:
    """Exact counts, with `tastes` clusters. A larger `skew` gives more cold users and hubs."""

    users: int
    items: int
    ratings: int
    links: int
    tastes: int
    skew: float = 1.0


TEN_TIMES_EPINIONS = CommunitySize(500_000, 1_400_000, 6_600_000, 4_900_000, tastes=200)


@dataclass(frozen=True)
class Community:
    """Ids are integers from 0. Neither the ids nor the row order carry any signal.

    `ratings` has user, item and rating (1 to 5); `trust` has truster and trustee.
    """

    ratings: pd.DataFrame
    trust: pd.DataFrame
    user_clusters: Int64Array
    item_clusters: Int64Array


def generate_community(size: CommunitySize, seed: int = 0) -> Community:
    """Return a community of exactly `size`, determined by `seed`."""
    _validate_size(size)
    rng = np.random.default_rng(seed)
    user_clusters = rng.permutation(size.users) % size.tastes
    item_clusters = rng.permutation(size.items) % size.tastes
    activity = _sample_power_law(rng, size.users, 0.85 * size.skew, head=size.users / 50)
    popularity = _sample_power_law(rng, size.items, 0.85 * size.skew, head=20)
    attractiveness = activity * _sample_power_law(rng, size.users, 0.4 * size.skew, head=20)
    activity *= rng.lognormal(0, 0.3 * size.skew, size.users)
    # Damping the activity of 60% of the users reproduces the cold users of real data.
    activity *= np.minimum(rng.random(size.users) / 0.6, 1) ** size.skew
    source_sampler = _WeightedSampler(rng, user_clusters, activity**1.5)
    trustee_sampler = _WeightedSampler(rng, user_clusters, attractiveness**1.3)
    item_sampler = _WeightedSampler(rng, item_clusters, popularity)

    def sample_links(sources: Int64Array) -> EdgeList:
        targets = trustee_sampler.sample_by_cluster(user_clusters[sources])
        return sources, np.where(targets == sources, (targets + 1) % size.users, targets)

    def sample_ratings(sources: Int64Array) -> EdgeList:
        return sources, item_sampler.sample_by_cluster(user_clusters[sources])

    # One link for each user and one rating for each item come first, so that all of them exist.
    seed_links = sample_links(np.arange(size.users))
    seed_ratings = source_sampler.sample_by_cluster(item_clusters), np.arange(size.items)
    independent_links = _extend_edges(
        seed_links,
        lambda n: sample_links(source_sampler.sample(n)),
        _count_independent_edges(size.links, size.users),
    )
    trust = _extend_edges(
        independent_links,
        lambda n: _concatenate_edges(
            sample_links(source_sampler.sample(n // 9 + 1)),
            _sample_propagated_edges(rng, independent_links, independent_links, n),
        ),
        size.links,
        is_valid=np.not_equal,
    )
    independent_ratings = _extend_edges(
        seed_ratings,
        lambda n: sample_ratings(source_sampler.sample(n)),
        _count_independent_edges(size.ratings, size.items),
    )
    users, items = _extend_edges(
        independent_ratings,
        lambda n: _concatenate_edges(
            sample_ratings(source_sampler.sample(n // 9 + 1)),
            _sample_propagated_edges(rng, trust, independent_ratings, n),
        ),
        size.ratings,
    )
    rating_values = (
        3.1
        + 1.1 * (user_clusters[users] == item_clusters[items])
        + rng.normal(0, 0.35, size.users)[users]
        + rng.normal(0, 0.5, size.items)[items]
        + rng.normal(0, 0.6, size.ratings)
    )
    return Community(
        _build_shuffled_frame(rng, user=users, item=items, rating=rating_values.round().clip(1, 5)),
        _build_shuffled_frame(rng, truster=trust[0], trustee=trust[1]),
        user_clusters,
        item_clusters,
    )


class _WeightedSampler:
    """Samples users or items in proportion to their weights."""

    def __init__(
        self, rng: np.random.Generator, clusters: Int64Array, weights: NDArray[np.float64]
    ) -> None:
        self._rng = rng
        self._members = np.argsort(clusters, kind="stable")
        self._cumulative_weights = np.cumsum(weights[self._members])
        self._cluster_bounds = np.append(
            0, self._cumulative_weights[np.cumsum(np.bincount(clusters)) - 1]
        )

    def sample(self, count: int) -> Int64Array:
        return self._invert_cdf(self._rng.uniform(0, self._cumulative_weights[-1], count))

    def sample_by_cluster(self, clusters: Int64Array) -> Int64Array:
        """Return one index per entry of `clusters`, usually from that cluster."""
        is_in_cluster = self._rng.random(len(clusters)) < _IN_CLUSTER_PROBABILITY
        low = np.where(is_in_cluster, self._cluster_bounds[clusters], 0)
        high = np.where(
            is_in_cluster, self._cluster_bounds[clusters + 1], self._cumulative_weights[-1]
        )
        return self._invert_cdf(self._rng.uniform(low, high))

    def _invert_cdf(self, points: NDArray[np.float64]) -> Int64Array:
        return self._members[self._cumulative_weights.searchsorted(points)]


def _validate_size(size: CommunitySize) -> None:
    if not (
        1 <= size.tastes <= min(size.users, size.items)
        and size.items <= size.ratings <= size.users * size.items / 4
        and size.users <= size.links <= size.users**2 / 4
    ):
        raise InputError(
            "A community needs a user and an item for each taste, a rating for each item and a "
            f"link for each user, and at most a quarter of all possible pairs; got {size}."
        )


def _sample_power_law(
    rng: np.random.Generator, count: int, exponent: float, head: float
) -> NDArray[np.float64]:
    """Return `count` shuffled Zipf-Mandelbrot weights with the rank offset `head`."""
    return np.asarray((rng.permutation(count) + 1 + head) ** -exponent, np.float64)


def _count_independent_edges(total: int, minimum: int) -> int:
    return max(minimum, round(total * (1 - _PROPAGATED_FRACTION)))


def _sample_propagated_edges(
    rng: np.random.Generator, trust: EdgeList, edges: EdgeList, count: int
) -> EdgeList:
    """Return up to `count` of `edges`, each copied to a user who trusts its source."""
    link_indices = rng.integers(len(trust[0]), size=count)
    order = np.argsort(edges[0], kind="stable")
    degrees = np.bincount(edges[0], minlength=trust[1].max() + 1)
    link_indices = link_indices[degrees[trust[1][link_indices]] > 0]
    trusted = trust[1][link_indices]
    entries = np.cumsum(degrees)[trusted] - 1 - rng.integers(degrees[trusted])
    return trust[0][link_indices], edges[1][order[entries]]


def _concatenate_edges(first: EdgeList, second: EdgeList) -> EdgeList:
    return np.concatenate((first[0], second[0])), np.concatenate((first[1], second[1]))


def _extend_edges(
    edges: EdgeList,
    sample_edges: Callable[[int], EdgeList],
    edge_count: int,
    is_valid: Callable[[Int64Array, Int64Array], NDArray[np.bool_]] | None = None,
) -> EdgeList:
    """Extend `edges` with results of `sample_edges` until there are `edge_count` distinct edges."""
    keys = edges[0] << 32 | edges[1]
    while len(keys) < edge_count:
        sources, targets = sample_edges((edge_count - len(keys)) * 5 // 4 + 100)
        new_keys = sources << 32 | targets
        keys = pd.unique(
            np.append(keys, new_keys[is_valid(sources, targets)] if is_valid else new_keys)
        )
    return keys[:edge_count] >> 32, keys[:edge_count] & 0xFFFFFFFF


def _build_shuffled_frame(rng: np.random.Generator, **columns: NDArray[np.generic]) -> pd.DataFrame:
    return pd.DataFrame(columns).sample(frac=1, random_state=rng, ignore_index=True)
