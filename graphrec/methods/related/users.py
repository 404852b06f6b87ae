"""Users to trust, from trust paths, co-ratings and blocks."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from graphrec.graph import Graph
from graphrec.graph.csr import coo_to_csr, transpose_csr
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.related.base import RelatedScorer, rank_by_logit
from graphrec.methods.related.paths import (
    PathAccumulator,
    get_degree,
    sample_row,
    select_top_positions,
)
from graphrec.methods.related.reranker import (
    Candidates,
    TrainingExample,
    build_candidates,
    compute_logits,
)
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array

_CANDIDATE_COUNT = 200
_MAX_NEIGHBORS = 150
_MAX_RATED_ITEMS = 150
_INTERMEDIATE_COUNT = 50
_POPULAR_USER_COUNT = 50
# Added to a walk's probability before its logarithm is taken.
_PROBABILITY_FLOOR = 1e-5
# The probability that stands in for a walk to a user's own follower.
_FOLLOWER_WEIGHT = 0.01
# Added to a link count before dividing by it, so that a user with one link does not dominate.
_LINK_SMOOTHING = 10
# A candidate's odds are divided by (1 + the number of users who block them) to this power.
_BLOCK_PENALTY = 2
# The share of training links whose reverse stays. It is far below the natural rate of following
# back, at which followers, whom the user already knows of, would fill the list.
_FOLLOW_BACK_SHARE = 0.05
_HELD_OUT_LINK_SHARE = 0.03
_MAX_HELD_OUT_LINKS = 2_000


class _Column(IntEnum):
    """The paths from the user to a candidate. OUT follows a trust link, and IN reverses one.

    A column is the probability of a random walk, unless its name ends in COUNT.
    """

    OUT_OUT = 0
    OUT_OUT_COUNT = 1
    OUT_IN = 2
    OUT_IN_COUNT = 3
    IN_OUT = 4
    IN_OUT_COUNT = 5
    IN_IN = 6
    IN_IN_COUNT = 7
    CO_RATED = 8
    CO_RATED_COUNT = 9
    TWO_STEPS_OUT = 10
    TWO_STEPS_IN = 11
    CO_RATED_OUT = 12
    IN = 13


_IS_COUNT = np.array([column.name.endswith("_COUNT") for column in _Column])
_PROBABILITY_COLUMNS = np.flatnonzero(~_IS_COUNT).tolist()
_FLOORS = np.where(_IS_COUNT, 1, _PROBABILITY_FLOOR)


class SuggestedUsers(RelatedScorer):
    """Ranks users by how likely the query user is to trust them."""

    task_description = "Learning whom users trust"

    def rank(self, user: int, n: int) -> tuple[IndexArray, Float64Array]:
        """Return up to `n` users whom `user` may trust, and their scores."""
        graph = self.graph
        user_id, blocks = graph.users[user], graph.community.blocks
        blocked = graph.users.find_all([*blocks.get_targets(user_id), *blocks.get_sources(user_id)])
        users, features = self._retrieve_candidates(user, blocked, max(n, _CANDIDATE_COUNT))
        logits = compute_logits(self.model.weights, features)
        if blocks:
            logits -= _BLOCK_PENALTY * np.log1p(self._count_blockers(user_id, users))
        return rank_by_logit(users, logits, n, graph.users.order)

    def _count_blockers(self, user_id: str, users: IndexArray) -> list[int]:
        """Return how many users block each of `users`, not counting those whom `user_id` blocks."""
        blocks = self.graph.community.blocks
        ignored, counts = blocks.get_targets(user_id), []
        for blockers in map(blocks.get_sources, self.graph.users.take(users)):
            shorter, longer = sorted((ignored, blockers), key=len)
            counts.append(len(blockers) - sum(id_ in longer for id_ in shorter))
        return counts

    def _retrieve_candidates(self, user: int, blocked: IndexArray, count: int) -> Candidates:
        graph, paths = self.graph, self._accumulate_paths(user)
        excluded = np.concatenate(([user], graph.trusts.get_row_indices(user), blocked))
        if len(paths.nodes) < count + len(excluded):
            paths.add_groups([self._find_popular_users()], _Column.IN, 0)
        users, sums = paths.nodes, paths.sums
        priors = np.asarray(_PROBABILITY_FLOOR + sum(sums[:, k] for k in _PROBABILITY_COLUMNS))
        positions = select_top_positions(priors, count + len(excluded))
        positions = positions[~np.isin(users[positions], excluded, kind="sort")][:count]
        users, sums = users[positions], sums[positions]

        degrees = np.empty((6, len(users)))
        for row, matrix in enumerate((graph.trusts, graph.trusters, graph.ratings)):
            degrees[row], degrees[row + 3] = matrix.get_row_lengths(users), get_degree(matrix, user)
        return build_candidates(
            users,
            np.log(priors[positions] + _PROBABILITY_FLOOR * np.log1p(degrees[1]))[None],
            np.log(sums + _FLOORS).T,
            np.log1p(degrees),
        )

    def _accumulate_paths(self, user: int) -> PathAccumulator:
        graph, paths = self.graph, PathAccumulator(len(_Column))
        for matrix, column in ((graph.trusts, _Column.OUT_OUT), (graph.trusters, _Column.IN_OUT)):
            neighbors, weights = sample_row(matrix, user, _MAX_NEIGHBORS)
            weights = weights / weights.sum() / self._count_links(neighbors)
            paths.propagate(graph.trusts, neighbors, column, weights, 1)
            paths.propagate(graph.trusters, neighbors, column + 2, weights, 1)
        paths.propagate(graph.trusters, np.array([user]), _Column.IN, _FOLLOWER_WEIGHT)
        two_steps = np.asarray(sum(paths.sums[:, k] for k in range(0, _Column.CO_RATED, 2)))
        users, weights = self._select_intermediates(user, paths.nodes, two_steps)
        paths.propagate(graph.trusts, users, _Column.TWO_STEPS_OUT, weights)
        paths.propagate(graph.trusters, users, _Column.TWO_STEPS_IN, weights)

        items, _ = sample_row(graph.ratings, user, _MAX_RATED_ITEMS)
        weights = 1 / (graph.raters.get_row_lengths(items) * len(items))
        paths.propagate(graph.raters, items, _Column.CO_RATED, weights, 1)
        co_rated = paths.sums[:, _Column.CO_RATED]
        users, weights = self._select_intermediates(user, paths.nodes, co_rated)
        paths.propagate(graph.trusts, users, _Column.CO_RATED_OUT, weights)
        return paths

    def _find_popular_users(self) -> IndexArray:
        """Return those of `popular_ids` who still have a visible link or rating."""
        users = self.graph.users.find_all(self.popular_ids)
        users = users[users >= 0]
        return users[self._count_links(users) + self.graph.ratings.get_row_lengths(users) > 0]

    def _select_intermediates(
        self, user: int, users: IndexArray, probabilities: NDArray[np.floating]
    ) -> tuple[IndexArray, Float64Array]:
        """Return the `users` that pass the most probability along each link, and that amount."""
        weights = probabilities * (users != user) / (self._count_links(users) + _LINK_SMOOTHING)
        top = select_top_positions(weights, _INTERMEDIATE_COUNT)
        return users[top], weights[top]

    def _count_links(self, users: IndexArray) -> Int64Array:
        graph = self.graph
        return graph.trusts.get_row_lengths(users) + graph.trusters.get_row_lengths(users)

    @classmethod
    def _find_popular_ids(cls, graph: Graph) -> list[str]:
        order = np.lexsort((-graph.ratings.get_row_lengths(), -graph.trusters.get_row_lengths()))
        return graph.users.take(order[:_POPULAR_USER_COUNT].astype(np.int32))

    def _generate_examples(self, rng: np.random.Generator) -> Iterator[TrainingExample]:
        """Withhold one link of each of some users. Its trustee is the positive."""
        count = min(int(_HELD_OUT_LINK_SHARE * self.graph.n_trusts), _MAX_HELD_OUT_LINKS)
        train, users, trustees = withhold_links(self.graph, count, rng, _FOLLOW_BACK_SHARE)
        scorer = self.advance(train)
        for user, trustee in zip(users.tolist(), trustees.tolist(), strict=True):
            candidates, features = scorer._retrieve_candidates(user, users[:0], _CANDIDATE_COUNT)
            yield TrainingExample(features, candidates == trustee)


def withhold_links(
    graph: Graph, count: int, rng: np.random.Generator, reverse_kept_share: float = 0
) -> tuple[Graph, IndexArray, IndexArray]:
    """Remove one link of each of `count` random users from the compact `graph`, and its reverse.

    `reverse_kept_share` of the reverse links stay. Return that graph, the users and their former
    trustees.
    """
    trusts, user_count = graph.trusts, len(graph.users)
    users = rng.permutation(np.flatnonzero(trusts.get_row_lengths()))[:count].astype(np.int32)
    trustees = trusts.indices[
        trusts.bounds[2 * users] + rng.integers(trusts.get_row_lengths(users))
    ]
    sources, targets = trusts.get_entry_rows(), trusts.indices
    reverse_links = encode_pairs(trustees, users)[int(reverse_kept_share * len(users)) :]
    removed = np.concatenate((encode_pairs(users, trustees), reverse_links))
    is_kept = ~np.isin(encode_pairs(sources, targets), removed)
    trusts, _ = coo_to_csr(sources[is_kept], targets[is_kept], trusts.values[is_kept], user_count)
    train = replace(graph, trusts=trusts, trusters=transpose_csr(trusts, user_count))
    return train, users, trustees
