"""The contract of every top-N method in the registry."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec import InputError, LimitError, NotFoundError, Recommender
from graphrec.graph import Catalog
from graphrec.graph.mutations import Rate, Trust, Unrate
from graphrec.methods.registry import RANKERS
from tests.graphs import apply_mutations, build_graph, fit_scorer, generate_graph, generate_rows

pytestmark = pytest.mark.parametrize("method", RANKERS)

RATINGS, LINKS = generate_rows(11, n_items=60, n_ratings=450)
CATEGORIES = {f"i{k}": ("even",) if k % 2 == 0 else ("odd", "other") for k in range(60)}
GRAPH = build_graph(RATINGS, LINKS, items=list(CATEGORIES), catalog=Catalog({}, CATEGORIES))
NON_PERSONALIZED = ("popular", "trending")
SAMPLE_USERS = GRAPH.users.ids[::4]


@pytest.fixture(scope="module")
def recommender():
    return Recommender(GRAPH)


def list_item_scores(recommendations):
    return [(entry.item, entry.score) for entry in recommendations]


def test_a_list_is_new_to_the_user_in_order_and_has_reasons(recommender, method):
    lengths = []
    for user in GRAPH.users:
        recommendations = recommender.recommend(user, 25, method)
        items, scores = (
            [entry.item for entry in recommendations],
            [entry.score for entry in recommendations],
        )
        assert len(set(items)) == len(items) <= 25
        assert not set(items) & {item for rater, item, _ in RATINGS if rater == user}
        assert all(map(math.isfinite, scores))
        assert scores == sorted(scores, reverse=True)
        assert [entry.rank for entry in recommendations] == list(range(1, len(items) + 1))
        assert all(entry.reason for entry in recommendations)
        assert bool(recommendations.notes) == (len(items) < 25)
        lengths.append(len(items))
    assert max(lengths) == 25


def test_short_list_is_a_prefix_of_a_long_one(recommender, method):
    for user in SAMPLE_USERS:
        full_list = list_item_scores(recommender.recommend(user, 1000, method))
        for n in (1, 5, 10):
            assert list_item_scores(recommender.recommend(user, n, method)) == full_list[:n]


def test_filters_apply_before_the_cut(recommender, method):
    allowed = [f"i{k}" for k in range(30, 60)]
    for user in SAMPLE_USERS:
        full_list = list_item_scores(recommender.recommend(user, 1000, method))
        top_items = [item for item, _ in full_list[:3]]
        for filters, passes in [
            ({"category": "even"}, lambda item: "even" in CATEGORIES[item]),
            ({"exclude": [*top_items, "unknown"]}, lambda item, out=top_items: item not in out),
            (
                {"allow": allowed, "category": ["odd"]},
                lambda item: item in allowed and "odd" in CATEGORIES[item],
            ),
            ({"allow": []}, lambda item: False),
        ]:
            expected = [entry for entry in full_list if passes(entry[0])][:5]
            assert list_item_scores(recommender.recommend(user, 5, method, **filters)) == expected


def test_a_batch_agrees_with_single_calls(recommender, method):
    frame = recommender.batch(None, 7, method, exclude="i0")
    assert list(frame.itertuples(index=False, name=None)) == [
        (user, entry.rank, entry.item, entry.score)
        for user in GRAPH.users
        for entry in recommender.recommend(user, 7, method, exclude="i0")
    ]


def test_the_order_of_rows_changes_nothing(method):
    forward, backward = (Recommender(build_graph(RATINGS[::k], LINKS[::k])) for k in (1, -1))
    assert forward.batch(None, 10, method).equals(backward.batch(None, 10, method))


def test_explanation_matches_the_list_and_the_graph(recommender, method):
    rated, links = {(u, i): r for u, i, r in RATINGS}, {link[:2] for link in LINKS}
    contributor_count = 0
    for user in SAMPLE_USERS:
        for entry in recommender.recommend(user, 3, method):
            explanation = recommender.explain(user, entry.item, method, people=1000)
            assert (explanation.score, explanation.reason) == (entry.score, entry.reason)
            assert not explanation.people or sum(
                p.share for p in explanation.people
            ) == pytest.approx(1)
            for person in explanation.people:
                contributor_count += 1
                assert person.rating == rated[person.user, entry.item]
                assert all({(user, i), (person.user, i)} <= rated.keys() for i in person.co_rated)
                assert person.path or person.co_rated
                if person.tie in ("trusted", "trusted_indirectly"):
                    assert (person.path[0], person.path[-1]) == (user, person.user)
                    assert set(pairwise(person.path)) <= links
    assert contributor_count or method in NON_PERSONALIZED


def test_removing_the_contributors_lowers_the_score(recommender, method):
    # An estimate is a mean, which fewer raters can raise; evidence is a sum.
    options = {"rank": "evidence"} if "rank" in RANKERS[method].options else {}
    checked_count = 0
    for user in SAMPLE_USERS:
        for entry in recommender.recommend(user, 1, method, **options):
            explanation = recommender.explain(user, entry.item, method, people=1000, **options)
            if not explanation.people:
                assert entry.reason.startswith(NON_PERSONALIZED)
                continue
            # Only the contributing ratings go, so the neighborhoods stay as they are.
            graph = GRAPH
            for person in explanation.people:
                graph = apply_mutations(graph, Unrate(person.user, entry.item))
            score = (
                Recommender(graph, models=recommender.models)
                .explain(user, entry.item, method, **options)
                .score
            )
            if RANKERS[method].learns:
                assert score < entry.score
            else:
                assert score is None
            checked_count += 1
    assert (
        checked_count == 0
        if method in NON_PERSONALIZED
        else checked_count >= len(SAMPLE_USERS) // 2
    )


def test_a_visitor_gets_what_a_stored_user_would(method):
    # Large enough for `auto` to freeze its features: on a tiny graph a stored user changes them.
    base_graph = generate_graph(11, n_users=150, n_items=500, n_ratings=900, n_links=700)
    recommender = Recommender(base_graph)
    ratings, trusted = {"i0": 5, "i1": 1, "i2": 4, "i5": 2}, ["u3", "u7"]
    graph = apply_mutations(
        base_graph,
        *(Rate("zoe", *pair) for pair in ratings.items()),
        *(Trust("zoe", other, 1.0) for other in trusted),
    )
    visitor = recommender.recommend_visitor(ratings, trusted, 10, method)
    stored = Recommender(graph, models=recommender.models).recommend("zoe", 10, method)
    if not RANKERS[method].learns:
        assert list_item_scores(visitor) == list_item_scores(stored) != []
        return
    # A visitor is not among an item's raters, whose count is a feature.
    expected_scores = [entry.score for entry in stored]
    assert [entry.score for entry in visitor] == pytest.approx(expected_scores, rel=0.02)
    assert len({entry.item for entry in visitor} & {entry.item for entry in stored}) >= 9


def test_ranker_survives_pickling(method):
    ranker = fit_scorer(RANKERS[method], GRAPH, RANKERS[method].resolve_settings({}))
    users = np.arange(len(GRAPH.users))
    original = ranker.rank(users, 5)
    restored = pickle.loads(pickle.dumps(ranker)).rank(users, 5)
    assert all(map(np.array_equal, original, restored, strict=True))


def test_invalid_arguments_are_rejected(recommender, method):
    with pytest.raises(NotFoundError, match="no user 'nobody'"):
        recommender.recommend("nobody", 5, method)
    with pytest.raises(InputError, match="at least 1"):
        recommender.recommend("u1", 0, method)
    with pytest.raises(LimitError, match="limit"):
        recommender.recommend("u1", 10**6, method)
    with pytest.raises(InputError, match="no option 'threshold'"):
        recommender.recommend("u1", 5, method, threshold=0.2)


user_ids, item_ids = st.sampled_from("abcde"), st.sampled_from("wxyz")


@settings(max_examples=25)
@given(
    st.lists(st.tuples(user_ids, item_ids, st.sampled_from([-3.0, 0.0, 1.0, 1.0, 5.0, 1e9]))),
    st.lists(st.tuples(user_ids, user_ids, st.sampled_from([1e-9, 1.0, 1e9])), min_size=1),
)
def test_any_tiny_graph_gets_finite_scores(method, ratings, links):
    recommender = Recommender(build_graph(ratings, links))
    for user in recommender.graph.users:
        recommendations = recommender.recommend(user, 4, method)
        assert all(math.isfinite(entry.score) and entry.reason for entry in recommendations)
        if method == "auto":
            unrated = set(recommender.graph.items) - {i for u, i, _ in ratings if u == user}
            assert {entry.item for entry in recommendations} == unrated
