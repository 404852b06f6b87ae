"""Train/test splits: one function per evaluation protocol."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphrec.errors import InputError
from graphrec.evaluation.timeline import Timeline
from graphrec.graph import Edges, Graph
from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.refit import SECONDS_PER_DAY
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray, Int64Array

MIN_WARM_RATING_COUNT = 5


class Pairs(NamedTuple):
    """Ratings as aligned arrays, sorted by user and then by item."""

    users: IndexArray
    items: IndexArray
    ratings: Float64Array

    def take(self, selection: BoolArray | Int64Array) -> Pairs:
        return Pairs(self.users[selection], self.items[selection], self.ratings[selection])


@dataclass(frozen=True, eq=False)
class Split:
    """A training graph and test ratings. A case is one list to rank.

    Attributes:
        train: The training graph.
        test: The test ratings, with indices into `train`.
        cold: A mask over users: the cold-start ones.
        is_leave_one_out: `train` contains the test pairs, and each is held out for its own case.
        producers: If set, a mask over users: the only ones whose ratings may serve other users.
        timeline: If set, each pair is tested on the snapshot before its day, and `train` is the
            first snapshot.
    """

    train: Graph
    test: Pairs
    cold: BoolArray
    is_leave_one_out: bool = False
    producers: BoolArray | None = None
    timeline: Timeline | None = None

    @property
    def has_case_per_pair(self) -> bool:
        """Whether each test pair is a case. Otherwise each test user is."""
        return self.is_leave_one_out or self.timeline is not None

    @cached_property
    def case_indices(self) -> Int64Array:
        """The case of each test pair."""
        if self.has_case_per_pair:
            return np.arange(len(self.test.users))
        return np.unique(self.test.users, return_inverse=True)[1]

    @cached_property
    def users(self) -> IndexArray:
        """The user of each case."""
        return self.test.users if self.has_case_per_pair else np.unique(self.test.users)

    @cached_property
    def test_days(self) -> Int64Array:
        """The day of each test pair. Requires `timeline`."""
        assert self.timeline is not None
        return self.timeline.get_rating_days(self.test.users, self.test.items)

    @cached_property
    def is_cold_case(self) -> BoolArray:
        """A mask over cases. In a replay, it depends on the user's ratings before that day."""
        if self.timeline is None:
            return self.cold[self.users]
        return self.timeline.count_past_ratings(self.users, self.test_days) < MIN_WARM_RATING_COUNT

    def select_pairs(self, mask: BoolArray) -> Split:
        """Keep only the test pairs in `mask`. The training data does not change."""
        return replace(self, test=self.test.take(mask))

    def sample_cases(self, case_count: int | None, seed: int = 0) -> Split:
        """Keep a uniform sample of `case_count` cases, or all of them for None."""
        if case_count is None or case_count >= len(self.users):
            return self
        mask = _sample_mask(len(self.users), case_count, np.random.default_rng([seed, 1]))
        return self.select_pairs(mask[self.case_indices])

    def get_tuning_graph(self) -> Graph:
        """Return the training graph without any test rating."""
        if self.producers is not None:
            return self.train.filter_ratings(self.producers[self.train.ratings.get_entry_rows()])
        return remove_pairs(self.train, self.test) if self.is_leave_one_out else self.train


def leave_one_out(graph: Graph, top_rated: bool = True) -> Split:
    """Hold out each rating in turn (Jamali and Ester); with `top_rated`, each user's highest."""
    is_test = _mark_top_rated(graph) if top_rated else np.ones(graph.n_ratings, np.bool_)
    return Split(graph, list_pairs(graph).take(is_test), _mark_cold(graph), is_leave_one_out=True)


def one_per_user(graph: Graph, seed: int = 0, top_rated: bool = True) -> Split:
    """Hold out one random rating per user; with `top_rated`, one of the user's highest."""
    priorities = np.random.default_rng(seed).permutation(graph.n_ratings)
    if top_rated:
        priorities[~_mark_top_rated(graph)] = -1
    return replace(
        hold_out_ratings(graph, _mark_user_maxima(graph, priorities)), cold=_mark_cold(graph)
    )


def at_random(graph: Graph, share: float = 0.2, seed: int = 0) -> Split:
    """Hold out a random `share` of the ratings."""
    test_count = round(share * graph.n_ratings)
    return hold_out_ratings(
        graph, _sample_mask(graph.n_ratings, test_count, np.random.default_rng(seed))
    )


def by_time(graph: Graph, share: float = 0.2) -> Split:
    """Hold out the latest `share` of the ratings. Undated ratings may be later, and are dropped."""
    graph, times, cutoff = _find_time_cutoff(graph, share)
    if not (times < cutoff).any():
        raise InputError("Too many ratings share one time for a split by time.")
    return hold_out_ratings(graph, times >= cutoff)


def replay(graph: Graph, share: float = 0.1) -> Split:
    """Test each rating on the days before it, from the day on which the latest `share` begins."""
    graph, times, cutoff = _find_time_cutoff(graph, share)
    first_test_day = int(cutoff // SECONDS_PER_DAY)
    is_test = times // SECONDS_PER_DAY >= first_test_day
    if is_test.all():
        raise InputError(
            f"The latest {share:.0%} of the ratings begins on their first day, so a replay has "
            "nothing to train on. Lower the test share, or use the protocol time."
        )
    return replace(hold_out_ratings(graph, is_test), timeline=Timeline(graph, first_test_day))


def by_profile(graph: Graph, share: float = 0.2, seed: int = 0, top_rated: bool = False) -> Split:
    """Leave-one-out on a `share` of the raters, who serve no other user (O'Donovan and Smyth)."""
    raters = np.flatnonzero(graph.ratings.get_row_lengths())
    is_consumer = _sample_mask(len(raters), round(share * len(raters)), np.random.default_rng(seed))
    return hold_out_profiles(graph, raters[is_consumer], top_rated)


def given(train: Graph, test: Graph) -> Split:
    """Test on the ratings of `test`, and remove those pairs from `train`."""
    users, (train_users, test_users) = Vocabulary.encode(train.users.ids, test.users.ids)
    items, (train_items, test_items) = Vocabulary.encode(train.items.ids, test.items.ids)
    train_pairs, test_pairs, trusts = list_pairs(train), list_pairs(test), train.trusts
    rating_edges = Edges(
        train_users[train_pairs.users],
        train_items[train_pairs.items],
        train_pairs.ratings,
        train.times,
    )
    trust_edges = Edges(
        train_users[trusts.get_entry_rows()], train_users[trusts.indices], trusts.values
    )
    pairs = Pairs(test_users[test_pairs.users], test_items[test_pairs.items], test_pairs.ratings)
    graph = Graph.from_indices(users, items, rating_edges, trust_edges, train.catalog)
    graph = remove_pairs(graph, pairs)
    return Split(graph, pairs, _mark_cold(graph))


def hold_out_ratings(graph: Graph, is_test: BoolArray) -> Split:
    """Hold out the ratings marked in `is_test`, which is in the order of `graph.ratings`."""
    train = graph.filter_ratings(~is_test)
    return Split(train, list_pairs(graph).take(is_test), _mark_cold(train))


def hold_out_profiles(graph: Graph, consumers: Int64Array, top_rated: bool) -> Split:
    """Leave-one-out on the users in `consumers`, who serve no other user."""
    producers = np.ones(len(graph.users), np.bool_)
    producers[consumers] = False
    split = replace(leave_one_out(graph, top_rated), producers=producers)
    return split.select_pairs(~producers[split.test.users])


def hold_out_time_window(graph: Graph, share: float, index: int, window_count: int) -> Split:
    """Cut the latest `share` of the ratings into windows, test on one, and drop the later ones."""
    graph, times, start = _find_time_cutoff(graph, share * (1 - index / window_count))
    if index + 1 < window_count:
        end = _find_time_cutoff(graph, share * (1 - (index + 1) / window_count))[2]
        graph, times = graph.filter_ratings(times < end), times[times < end]
    return hold_out_ratings(graph, times >= start)


def list_pairs(graph: Graph) -> Pairs:
    """Return every rating of `graph`."""
    return Pairs(graph.ratings.get_entry_rows(), graph.ratings.indices, graph.ratings.values)


def remove_pairs(graph: Graph, pairs: Pairs) -> Graph:
    """Return `graph` without the ratings of `pairs`."""
    keys = encode_pairs(*list_pairs(graph)[:2])
    return graph.filter_ratings(~is_in_sorted(keys, encode_pairs(*pairs[:2])))


def is_in_sorted(keys: Int64Array, sorted_keys: Int64Array) -> BoolArray:
    """Return `np.isin(keys, sorted_keys)`, by binary search."""
    if not len(sorted_keys):
        return np.zeros(len(keys), np.bool_)
    is_member: BoolArray = sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys
    return is_member


def _find_time_cutoff(graph: Graph, share: float) -> tuple[Graph, Float64Array, float]:
    """Return the graph of the dated ratings, their times, and where the latest `share` begins."""
    if graph.times is None or np.isnan(graph.times).all():
        raise InputError("A split by time needs ratings with times. Choose another protocol.")
    is_dated = ~np.isnan(graph.times)
    times = graph.times[is_dated]
    dated_graph = graph if is_dated.all() else graph.filter_ratings(is_dated)
    return dated_graph, times, float(np.quantile(times, 1 - share, method="higher"))


def _mark_cold(graph: Graph) -> BoolArray:
    return graph.ratings.get_row_lengths() < MIN_WARM_RATING_COUNT


def _mark_top_rated(graph: Graph) -> BoolArray:
    return _mark_user_maxima(graph, graph.ratings.values)


def _mark_user_maxima(graph: Graph, values: Float64Array | Int64Array) -> BoolArray:
    """Mark the ratings whose entry of `values` is the highest of their user."""
    users, maxima = graph.ratings.get_entry_rows(), np.full(len(graph.users), -np.inf)
    np.maximum.at(maxima, users, values.astype(np.float64))
    is_maximum: BoolArray = values == maxima[users]
    return is_maximum


def _sample_mask(length: int, true_count: int, rng: np.random.Generator) -> BoolArray:
    return rng.permutation(length) < true_count
