from itertools import chain

import numpy as np
import pytest

from graphrec import Recommender
from graphrec.graph.mutations import Unrate
from graphrec.methods.knn import binary_item_knn
from graphrec.methods.registry import RANKERS
from tests.graphs import apply_mutations, build_graph, fit_scorer, generate_graph, generate_rows
from tests.methods.ranking.oracle import Oracle, sigmoid

PUBLISHED = [name for name in RANKERS if name != "auto"]
VARIANTS = [
    {},
    {"rank": "evidence", "similar": 3, "trusted": 4, "depth": 3},
    {"unweighted": True, "similar": 5, "trusted": 9, "depth": 1},
    {"similar": 2, "trusted": 30, "depth": 4, "damping": 0},
    {"similar": 9, "variance_penalty": 0.7, "max_variance": 2, "damping": 1},
    {"rank": "evidence", "similar": 1, "variance_penalty": 0.3, "damping": 0.2},
]


def build_ranker(name, graph, **options):
    method = RANKERS[name]
    supported = {key: value for key, value in options.items() if key in method.options}
    return fit_scorer(method, graph, method.resolve_settings(supported))


def list_ranked_items(ranker, user_id, n=1000, **arguments):
    lists = ranker.rank(np.array([ranker.graph.get_user_index(user_id)]), n, **arguments)
    return list(zip(ranker.graph.items.take(lists.items), lists.scores.tolist(), strict=True))


def assert_same(actual, expected):
    assert [item for item, _ in actual] == [item for item, _ in expected]
    assert [score for _, score in actual] == pytest.approx([score for _, score in expected])


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize(("seed", "options"), list(enumerate(VARIANTS)))
def test_every_list_matches_the_plain_formulas(name, seed, options):
    ratings, links = generate_rows(seed)
    graph = build_graph(ratings, links)
    oracle, method = Oracle(ratings, links, **options), build_ranker(name, graph, **options)
    for user in graph.users:
        expected = oracle.recommend(name, user)
        assert_same(list_ranked_items(method, user), expected)
        assert_same(list_ranked_items(method, user, 4), expected[:4])


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("options", [VARIANTS[1], VARIANTS[4], {"walk": "sampled", "trusted": 3}])
def test_held_out_rating_counts_as_absent(name, options):
    graph = generate_graph(7)
    users, items = graph.ratings.get_entry_rows()[::5], graph.ratings.indices[::5]
    lists = build_ranker(name, graph, **options).rank(users, 12, held_out_items=items)
    for k, (user, item) in enumerate(zip(users, items, strict=True)):
        reduced_graph = apply_mutations(graph, Unrate(graph.users[user], graph.items[item]))
        span = slice(*lists.indptr[k : k + 2])
        actual = list(zip(graph.items.take(lists.items[span]), lists.scores[span], strict=True))
        assert_same(
            actual,
            list_ranked_items(build_ranker(name, reduced_graph, **options), graph.users[user], 12),
        )


WORKED_EXAMPLE = build_graph(
    [
        *[("ana", "x", 5), ("ana", "y", 1)],
        *[("ben", "x", 4), ("ben", "y", 2), ("ben", "p", 4), ("ben", "q", 2)],
        *[("cy", "x", 1), ("cy", "y", 5), ("cy", "p", 1)],
        *[("dee", "p", 2), ("dee", "r", 5)],
    ],
    [("ana", "cy"), ("cy", "dee"), ("cy", "ana")],
)


def test_worked_example():
    # ben agrees with ana on two items and cy disagrees, so their sims are ±sigmoid(1).
    at_cy = (0.5 - sigmoid(1) / 2) * sigmoid(0.5)
    # The rest walks on, and the half that returns to ana is lost.
    at_dee = (1 - at_cy) / 2
    walked_p = (at_cy * 1 + at_dee * 2) / (at_cy + at_dee)
    for name, options, expected in [
        ("cf-user", {}, [("p", 4), ("q", 2)]),
        ("trust-bfs", {}, [("r", 5), ("p", (1 + 2 / 2) / 1.5)]),
        ("trustwalker-list", {"rank": "evidence"}, [("r", 5 * at_dee), ("p", at_cy + 2 * at_dee)]),
        ("trust-cf-rw", {}, [("r", 5), ("p", (4 + walked_p) / 2), ("q", 2)]),
        ("trust-cf-weighted", {}, [("r", 5), ("p", (70 * 4 + 20 * 4 / 3) / 90), ("q", 2)]),
        ("popular", {}, [("p", 3), ("q", 1), ("r", 1)]),
    ]:
        assert_same(
            list_ranked_items(build_ranker(name, WORKED_EXAMPLE, **options), "ana"), expected
        )


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        # x and y have the same 3 raters. p has 2 of those among its 3, and q has 1 of 1.
        ("item-cosine", {}, [("p", 2 * 2 / 3), ("q", 2 / 3**0.5)]),
        ("item-cosine", {"unweighted": True}, [("p", 2), ("q", 2)]),
        # The nearest item to x is y, and the other way round.
        ("item-cosine", {"similar": 2}, [("p", 2 * 2 / 3)]),
        ("item-probability", {"damping": 0}, [("p", 2 * 2 / 3), ("q", 2 * 1 / 3)]),
        ("item-probability", {"damping": 1}, [("q", 2 * 1 / 3), ("p", 2 * 2 / 9)]),
        # ana's mean and ben's are 3, so his beliefs are symmetric around 4 for p and 2 for q.
        (
            "belief-cf",
            {},
            [("p", 3 + sigmoid(1) / (1 + sigmoid(1))), ("q", 3 - sigmoid(1) / (1 + sigmoid(1)))],
        ),
        # cy gave p a 1 at weight 1, and dee a 2 at weight 1/2: a mean of 4/3, a variance of 2/9.
        ("trust-bfs", {"variance_penalty": 3}, [("r", 5), ("p", 4 / 3 - 3 * 2 / 9)]),
        ("trust-bfs", {"variance_penalty": 3, "rank": "evidence"}, [("r", 2.5), ("p", 2 - 1)]),
        ("trust-bfs", {"max_variance": 2 / 9}, [("r", 5), ("p", 4 / 3)]),
        ("trust-bfs", {"max_variance": 0.2}, [("r", 5)]),
    ],
)
def test_worked_example_of_the_cited_methods(name, options, expected):
    assert_same(list_ranked_items(build_ranker(name, WORKED_EXAMPLE, **options), "ana"), expected)


def test_worked_example_of_error_cf():
    graph = build_graph(
        [("ana", "x", 4), ("ben", "x", 2), ("ben", "p", 5), ("cy", "x", 3), ("cy", "p", 4)]
    )
    # The base is ana's 4 for x. From x alone, ben's p was 3 too low and cy's was 1 too low.
    assert_same(list_ranked_items(build_ranker("error-cf", graph), "ana"), [("p", 4 + (3 + 1) / 2)])


def test_max_variance_is_named_as_the_cause_of_a_short_list():
    (note,) = Recommender(WORKED_EXAMPLE).recommend("ana", 2, "trust-bfs", max_variance=0.2).notes
    assert "with a variance of at most 0.2" in note


@pytest.mark.parametrize("name", ["item-cosine", "item-probability", "error-cf"])
def test_neighbors_of_all_items_in_several_jobs_equal_those_of_one_user(name, monkeypatch):
    graph = generate_graph(5, n_users=120, n_items=200, n_ratings=1500)
    expected = [list_ranked_items(build_ranker(name, graph, similar=4), u, 9) for u in graph.users]
    monkeypatch.setattr(binary_item_knn, "NEIGHBORS_PER_JOB", 100)
    frame = Recommender(graph).batch(None, 9, name, similar=4)
    assert list(zip(frame["item"], frame["score"], strict=True)) == list(chain(*expected))


def test_a_constant_rater_is_similar_to_nobody_whatever_the_value():
    ratings = [("flat", item, 3.7) for item in "abc"]
    ratings += [
        ("other", item, value) for item, value in zip("abcd", (1, 2.2, 4.1, 5), strict=True)
    ]
    assert list_ranked_items(build_ranker("cf-user", build_graph(ratings)), "flat") == []


def test_sampled_walks_converge_to_the_exact_ones():
    graph = generate_graph(3)
    # No walk finds this many users, so all 10,000 are taken.
    options = {"trusted": 1000, "depth": 3}
    for user in range(10):
        exact, sampled = np.zeros((2, len(graph.users)))
        stops, probabilities = build_ranker("trust-cf-rw", graph, **options).get_neighborhoods(
            user
        )[1]
        exact[stops] = probabilities
        stops, visits = build_ranker(
            "trust-cf-rw", graph, walk="sampled", **options
        ).get_neighborhoods(user)[1]
        sampled[stops] = visits / 10_000
        assert sampled == pytest.approx(exact, abs=0.02)


def test_sampling_stops_when_the_paper_says():
    graph = generate_graph(3, n_links=300)
    stops, _ = build_ranker("trust-cf-rw", graph, walk="sampled", trusted=5).get_neighborhoods(0)[1]
    _, visits = build_ranker("trustwalker-list", graph, walk="sampled", depth=1).get_neighborhoods(
        0
    )[1]
    assert len(stops) == 5
    assert visits.sum() % 100 == 0
    assert 200 <= visits.sum() < 10_000


def test_the_random_stream_depends_on_the_seed_and_the_id_alone():
    ratings, links = generate_rows(3, n_links=300)
    graph, shifted = build_graph(ratings, links), build_graph(ratings, links, users=["a", "b"])

    def sampled(graph, seed):
        return list_ranked_items(
            build_ranker("trustwalker-list", graph, walk="sampled", seed=seed), "u5"
        )

    assert sampled(graph, 1) == sampled(shifted, 1) != sampled(graph, 2)
