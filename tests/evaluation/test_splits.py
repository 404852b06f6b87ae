from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from graphrec.errors import InputError
from graphrec.evaluation import splits
from tests.evaluation.helpers import add_times, get_ratings_by_id
from tests.graphs import build_graph, generate_graph

GRAPH = add_times(generate_graph(1))
ALL_RATINGS = get_ratings_by_id(GRAPH)
MAX_RATING_BY_USER = {
    user: max(r for (u, _), r in ALL_RATINGS.items() if u == user) for user, _ in ALL_RATINGS
}
TOP_RATED = {
    pair: rating for pair, rating in ALL_RATINGS.items() if rating == MAX_RATING_BY_USER[pair[0]]
}


def get_test_ratings(split):
    return get_ratings_by_id(split.train, split.test)


@pytest.mark.parametrize("protocol", [splits.one_per_user, splits.at_random, splits.by_time])
def test_train_and_test_partition_ratings_and_keep_every_user_and_link(protocol):
    split = protocol(GRAPH)
    assert not get_ratings_by_id(split.train).keys() & get_test_ratings(split).keys()
    assert get_ratings_by_id(split.train) | get_test_ratings(split) == ALL_RATINGS
    assert split.train.users == GRAPH.users
    assert split.train.n_trusts == GRAPH.n_trusts


def test_leave_one_out_tests_every_top_rated_pair():
    assert get_test_ratings(splits.leave_one_out(GRAPH)) == TOP_RATED
    assert get_test_ratings(splits.leave_one_out(GRAPH, top_rated=False)) == ALL_RATINGS


def test_one_per_user_holds_out_one_top_rating_of_each_by_the_seed():
    first, again, other = (get_test_ratings(splits.one_per_user(GRAPH, seed)) for seed in (0, 0, 1))
    assert first.items() <= TOP_RATED.items()
    assert Counter(user for user, _ in first) == dict.fromkeys(MAX_RATING_BY_USER, 1)
    assert first == again != other


def test_random_split_holds_out_its_share():
    assert len(get_test_ratings(splits.at_random(GRAPH, 0.25))) == round(len(ALL_RATINGS) / 4)


def test_training_ratings_are_dated_and_precede_test_ratings():
    times = np.where(np.arange(GRAPH.n_ratings) % 10, GRAPH.times, np.nan)
    split = splits.by_time(replace(GRAPH, times=times))
    time_by_pair = dict(zip(ALL_RATINGS, times, strict=True))
    assert split.train.times.max() < np.min(
        [time_by_pair[pair] for pair in get_test_ratings(split)]
    )


@pytest.mark.parametrize(
    ("times", "message"),
    [(None, "needs ratings with times"), (np.ones(len(ALL_RATINGS)), "one time")],
)
def test_split_by_time_needs_times_that_differ(times, message):
    with pytest.raises(InputError, match=message):
        splits.by_time(replace(GRAPH, times=times))


def test_profile_split_tests_every_rating_of_consumers():
    split = splits.by_profile(GRAPH)
    consumers = set(GRAPH.users.take(np.flatnonzero(~split.producers)))
    assert len(consumers) == round(len(MAX_RATING_BY_USER) / 5)
    assert get_test_ratings(split).keys() == {pair for pair in ALL_RATINGS if pair[0] in consumers}
    assert (
        get_ratings_by_id(split.sample_cases(3).get_tuning_graph()).keys()
        == ALL_RATINGS.keys() - get_test_ratings(split).keys()
    )


def test_given_ratings_may_name_new_ids_and_leave_the_training_data():
    train = build_graph([("b", "x", 1), ("b", "y", 2), ("d", "x", 3)], [("d", "b")])
    test = build_graph([("a", "x", 4), ("b", "y", 5), ("d", "w", 1)])
    split = splits.given(train, test)
    assert get_test_ratings(split) == get_ratings_by_id(test)
    assert get_ratings_by_id(split.train) == {("b", "x"): 1, ("d", "x"): 3}
    assert split.train.users.take(
        split.train.trusts.get_row_indices(split.train.get_user_index("d"))
    ) == ["b"]


def test_cold_means_under_five_ratings():
    graph = build_graph([(f"u{n}", f"i{k}", 3) for n in (4, 5) for k in range(n)])
    assert splits.leave_one_out(graph).cold.tolist() == [True, False]
    assert splits.one_per_user(graph).cold.tolist() == [True, False]
    assert splits.given(graph, build_graph([("u5", "i0", 3)])).cold.tolist() == [True, True]


def test_sample_takes_whole_users_or_single_pairs():
    full_split = splits.at_random(GRAPH)
    sample = get_test_ratings(full_split.sample_cases(5))
    users = {user for user, _ in sample}
    assert len(users) == 5
    assert sample.keys() == {pair for pair in get_test_ratings(full_split) if pair[0] in users}
    assert len(get_test_ratings(splits.leave_one_out(GRAPH).sample_cases(20))) == 20
