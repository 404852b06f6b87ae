"""Sampling training queries: a user, and positive items that the ranker should find."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from graphrec.features.frozen import FrozenFeatures
from graphrec.features.store import FeatureStore, RatingSnapshot
from graphrec.graph import Graph
from graphrec.methods.neural_ranker.config import RankerConfig
from graphrec.methods.neural_ranker.freezing import embed_features
from graphrec.methods.neural_ranker.replay import RatingReplay, get_step_seconds
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array


class TrainingQuery(NamedTuple):
    """A user, and their positive `items` with `weights`. `store` lacks those ratings."""

    store: FeatureStore
    user: int
    items: IndexArray
    weights: Float64Array


# A query is valid until the next is requested. Different streams may run on different threads.
type QueryStream = Iterator[TrainingQuery]


class Fold(NamedTuple):
    """The `query_count` queries of one round, split evenly over `streams`."""

    streams: list[QueryStream]
    query_count: int
    # The queries of the validation users, which only the last fold has.
    validation_streams: list[QueryStream]


class QuerySampler(ABC):
    """Draws about `query_count` training queries from `graph`, in `round_count` folds."""

    round_count: int
    # How many candidates a training query retrieves.
    candidate_count: int

    def __init__(
        self, graph: Graph, frozen: FrozenFeatures, config: RankerConfig, query_count: int
    ) -> None:
        self._graph, self._frozen, self._config = graph, frozen, config
        has_times, sampling = frozen.statistics.timeline.inverse_scale > 0, config.sampling
        self._weighting = sampling.timed_weighting if has_times else sampling.untimed_weighting
        self.query_count = query_count
        training, user_count = config.training, len(graph.users)
        self._rng = np.random.default_rng(training.seed)
        share = min(
            training.validation_user_share, training.max_validation_size / (user_count or 1)
        )
        self._is_validation_user = self._rng.random(user_count) < share
        self._users, values = graph.ratings.get_entry_rows(), graph.ratings.values
        self._relevances = np.ones(graph.n_ratings)
        if (threshold := frozen.statistics.dislike_threshold) > -np.inf:
            margins = np.maximum(values - threshold, 0)
            highest_margins = np.full(user_count, np.finfo(float).tiny)
            np.maximum.at(highest_margins, self._users, margins)
            shares = margins / highest_margins[self._users]
            self._relevances = shares**self._weighting.relevance_exponent

    @property
    def positive_count(self) -> int:
        return int(np.count_nonzero(self._relevances))

    @abstractmethod
    def sample_fold(self, index: int) -> Fold:
        """Return the queries of round `index`."""

    def _find_users(self, is_eligible: BoolArray) -> Int64Array:
        """Return the users who have a rating in the mask `is_eligible`."""
        return np.flatnonzero(np.bincount(self._users[is_eligible]))

    def _select_queries(self, index: int, keys: Int64Array, share: float = 1) -> list[Int64Array]:
        """Return the first `keys` for `share` of round `index`: for training, and for validation.

        keys: each is its user modulo the user count.
        """
        is_validation = self._is_validation_user[keys % len(self._graph.users)]
        validation_count = self._config.training.max_validation_size
        return [
            keys[~is_validation][: int(share * self.query_count / self.round_count)],
            keys[is_validation][: int(share * validation_count) * (index == self.round_count - 1)],
        ]

    def _build_fold(
        self, iterate_queries: Callable[[Int64Array], QueryStream], groups: list[Int64Array]
    ) -> Fold:
        """Return the fold of the two `groups` of keys, as `_select_queries` orders them."""
        streams, validation_streams = (
            list(map(iterate_queries, np.array_split(keys, self._config.sampling.stream_count)))
            for keys in groups
        )
        return Fold(streams, len(groups[0]), validation_streams)

    def _hold_out(self, users: Int64Array, is_eligible: BoolArray | None = None) -> Int64Array:
        """Return the offsets of some eligible ratings by each of `users`, drawn by relevance."""
        config, ratings = self._config.sampling, self._graph.ratings
        entries = ratings.get_entry_offsets(np.sort(users).astype(np.int32))
        entries = entries if is_eligible is None else entries[is_eligible[entries]]
        counts = np.bincount(self._users[entries], minlength=ratings.row_count)
        quotas = np.clip(np.rint(config.holdout_share * counts), 1, config.max_held_out)
        entries = entries[self._relevances[entries] > 0]
        owners = self._users[entries]
        keys = self._rng.random(len(entries)) ** (1 / self._relevances[entries])
        ranks = np.arange(len(entries)) - owners.searchsorted(owners)
        return np.asarray(entries[np.argsort(2.0 * owners - keys)][ranks < quotas[owners]])

    def _build_query(
        self, store: FeatureStore, entries: Int64Array, weights: Float64Array | None = None
    ) -> TrainingQuery:
        """Return the query whose positives are the ratings at `entries`, all by one user."""
        weights = np.ones(len(entries)) if weights is None else weights
        weights = weights * len(entries) ** -self._weighting.count_exponent
        items = self._graph.ratings.indices[entries]
        return TrainingQuery(store, self._users.item(entries[0]), items, weights)


class HoldoutSampler(QuerySampler):
    """Draws queries whose positives are held out of `graph` at random."""

    def __init__(
        self, graph: Graph, frozen: FrozenFeatures, config: RankerConfig, query_count: int
    ) -> None:
        sampling = config.sampling
        super().__init__(graph, frozen, config, query_count)
        self.candidate_count = sampling.holdout_candidate_count
        self._eligible_users = self._find_users(self._relevances > 0)
        fold_size = sampling.fold_user_share * max(len(self._eligible_users), 1)
        self.round_count = min(math.ceil(query_count / fold_size), sampling.max_round_count)

    def sample_fold(self, index: int) -> Fold:
        graph, config = self._graph, self._config
        users = self._rng.permutation(self._eligible_users)
        user_groups = self._select_queries(index, users)
        has_content = self._frozen.content.rows > 0
        is_new = has_content & (self._rng.random(len(has_content)) < config.sampling.item_dropout)
        is_held_out = is_new[graph.ratings.indices]
        is_held_out[self._hold_out(np.concatenate(user_groups))] = True
        fold = graph.filter_ratings(~is_held_out)
        frozen = embed_features(self._frozen, fold, config)
        store = FeatureStore(RatingSnapshot(fold.adjacency, fold.times), frozen, config.store)
        is_positive = is_held_out & (self._relevances > 0)

        def iterate_queries(stream_users: Int64Array) -> QueryStream:
            for user in stream_users.tolist():
                row = graph.ratings.get_row_slice(user)
                yield self._build_query(store, row.start + np.flatnonzero(is_positive[row]))

        return self._build_fold(iterate_queries, user_groups)


class ReplaySampler(QuerySampler):
    """Draws queries at past moments: each round replays a later window of the ratings.

    A future query's positives are what its user rated in the next step. The others have positives
    held out of the past, which teaches what suits a user who is not active at that moment.
    """

    def __init__(
        self, graph: Graph, frozen: FrozenFeatures, config: RankerConfig, query_count: int
    ) -> None:
        sampling = config.sampling
        super().__init__(graph, frozen, config, query_count)
        assert graph.times is not None
        self.round_count = sampling.max_round_count
        self.candidate_count = config.retrieval.candidate_count
        step_seconds = get_step_seconds(frozen.statistics.timeline, sampling)
        # Undated ratings are in step 0.
        steps = np.nan_to_num(np.floor(graph.times / step_seconds), nan=-np.inf)
        self._steps = np.unique(steps, return_inverse=True)[1]
        self._time_order = np.argsort(np.nan_to_num(graph.times, nan=-np.inf), kind="stable")
        # A session is one user's relevant ratings in one step. Its key sorts by step.
        sessions = np.unique((self._steps * len(graph.users) + self._users)[self._relevances > 0])
        session_steps, sorted_steps = sessions // len(graph.users), self._steps[self._time_order]
        latest, earliest = (
            sorted_steps[int((1 - share) * len(steps))] for share in sampling.replay_shares
        )
        needed_count = min(int(sampling.future_query_share * query_count), len(sessions))
        first_step = np.clip(session_steps[-needed_count], earliest, latest) if needed_count else 0
        self._windows = np.array_split(
            sessions[session_steps >= max(first_step, 1)], self.round_count
        )

    def sample_fold(self, index: int) -> Fold:
        graph, config = self._graph, self._config
        window, user_count = self._windows[index], len(graph.users)
        if not len(window):
            return Fold([], 0, [])
        sampling, is_before_window = config.sampling, self._steps < window[0] // user_count
        sessions = np.tile(self._rng.permutation(window), sampling.max_future_repeats)
        future_groups = self._select_queries(index, sessions, sampling.future_query_share)
        future_groups[1] = np.unique(future_groups[1])
        users = self._rng.permutation(self._find_users(is_before_window & (self._relevances > 0)))
        user_groups = self._select_queries(index, users, 1 - sampling.future_query_share)
        # Sharing the future queries' steps keeps the moment from revealing the kind of query.
        users, user_steps = np.concatenate(user_groups), np.zeros(user_count, np.int64)
        user_steps[users] = self._rng.choice(window, len(users)) // user_count
        is_held_out = np.zeros(graph.n_ratings, np.bool_)
        is_held_out[self._hold_out(users, self._steps < user_steps[self._users])] = True

        past = graph.filter_ratings(is_before_window & ~is_held_out)
        entries = self._time_order[~is_held_out[self._time_order]]
        frozen, entry_steps = embed_features(self._frozen, past, config), self._steps[entries]
        replay = RatingReplay(graph, entries, frozen, config.store)

        def iterate_queries(keys: Int64Array) -> QueryStream:
            """Yield the queries of `keys`: twice the session, plus 1 for a future query."""
            steps, starts = np.unique(keys // (2 * user_count), return_index=True)
            stores = replay.iterate_stores(entry_steps.searchsorted(steps).tolist())
            for store, step, group in zip(stores, steps, np.split(keys, starts[1:]), strict=False):
                for session, is_future in (divmod(key, 2) for key in group.tolist()):
                    row = graph.ratings.get_row_slice(session % user_count)
                    if not is_future:
                        yield self._build_query(store, row.start + np.flatnonzero(is_held_out[row]))
                        continue
                    relevances = self._relevances[row] * (self._steps[row] == step)
                    positives = row.start + np.flatnonzero(relevances)
                    weights = sampling.future_query_weight * self._relevances[positives]
                    yield self._build_query(store, positives, weights)

        key_groups = [
            np.sort(np.append(2 * future + 1, 2 * (user_steps[users] * user_count + users)))
            for future, users in zip(future_groups, user_groups, strict=True)
        ]
        return self._build_fold(iterate_queries, key_groups)
