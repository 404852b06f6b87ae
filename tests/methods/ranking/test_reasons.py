"""Every claim in a reason matches an independent recount from the rows."""

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec import InputError, Recommender
from graphrec.graph import Catalog
from graphrec.methods.explanations import RelationType, ScoreAttribution, format_reasons
from graphrec.methods.registry import RANKERS
from tests.graphs import build_graph, generate_rows
from tests.methods.ranking.helpers import build_untrained_recommender
from tests.methods.ranking.reason_checker import ReasonChecker


def generate_dataset(kind):
    ratings, links = generate_rows(5, n_users=60, n_items=40, n_ratings=800, n_links=200)
    transform = {
        "stars": lambda rating: rating,
        "generous": lambda rating: rating if rating == 1 else min(rating + 1, 5),
        "unary": lambda rating: 1.0,
    }[kind]
    return [(user, item, transform(rating)) for user, item, rating in ratings], links


def check_user(recommender, checker, user, method, n=10):
    for entry in recommender.recommend(user, n, method):
        named = checker.check_entry(user, entry)
        if entry.rank > 2:
            continue
        explanation = recommender.explain(user, entry.item, method, people=1)
        assert explanation.reason == entry.reason
        assert named is None or [person.user for person in explanation.people] == [named]
        for person in recommender.explain(user, entry.item, method).people:
            assert (person.tie == "trusted") == (person.user in checker.trust_graph[user])
            if person.tie in ("similar", "co_rated"):
                assert (person.tie == "similar") == checker.users_agree(user, person.user)


@pytest.mark.parametrize("method", RANKERS)
@pytest.mark.parametrize("kind", ["stars", "generous", "unary"])
def test_reasons_match_a_recount(method, kind):
    ratings, links = generate_dataset(kind)
    recommender = build_untrained_recommender(build_graph(ratings, links))
    checker = ReasonChecker(ratings, links, is_unary=kind == "unary")
    for user in recommender.graph.users.ids[:: 12 if method == "cf-item" else 3]:
        check_user(recommender, checker, user, method)
    if (method, kind) == ("trust-cf", "generous"):
        assert {"you trust", "with your taste", "mean of strangers"} <= checker.claim_counts.keys()


@pytest.mark.parametrize("method", RANKERS)
def test_visitor_reasons_match_a_recount(method):
    ratings, links = generate_dataset("generous")
    profile, trustees = {f"i{k}": 5 - k % 2 for k in range(8)}, ["u3", "u7", "u9"]
    checker = ReasonChecker(
        ratings + [("visitor", *pair) for pair in profile.items()],
        links + [("visitor", trustee) for trustee in trustees],
    )
    recommender = build_untrained_recommender(build_graph(ratings, links))
    entries = recommender.recommend_visitor(profile, trustees, 10, method)
    assert len(entries) > 0
    for entry in entries:
        checker.check_entry("visitor", entry)


@pytest.mark.data
def test_reasons_match_a_recount_on_ciao(data_dir):
    ratings, trust = (
        pd.read_csv(data_dir / "ciao" / f"{name}.csv.gz") for name in ("ratings", "trust")
    )
    graph = graphrec.Graph.from_frames(ratings, trust)
    ratings, trust, _ = graph.to_frames()
    checker = ReasonChecker(ratings.iloc[:, :3].to_numpy().tolist(), trust.to_numpy().tolist())
    recommender = build_untrained_recommender(graph)
    for method in RANKERS:
        for user in ["2705", "5420", *graph.users.ids[::700]]:
            check_user(recommender, checker, user, method, n=5)
    assert not checker.users_agree("5420", "4653")
    (entry,) = recommender.recommend("2705", 1, allow=["2742"])
    assert entry.trusted == (10, pytest.approx(3.3))


@pytest.mark.parametrize(
    ("relation", "stranger_ratings", "expected"),
    [
        (RelationType.SIMILAR, [5], "rated by 1 other person with your taste"),
        (RelationType.SIMILAR, [5, 4], "rated by 2 other people with your taste"),
        (RelationType.SIMILAR, [5, 4, 1], "3.3 on average by 3 other people with your taste"),
        (RelationType.SIMILAR, [5, 5, 5], "rated by 3 other people with your taste"),
        (RelationType.SIMILAR, [5, 4, 1e9], "rated by 3 other people with your taste"),
        (RelationType.TRUSTS_USER, [5, 4], "rated by someone else in your circles"),
        (RelationType.TRUSTS_USER, [5, 4, 1], "3.3 on average by 3 other people who trust you"),
        (RelationType.TRUSTS_USER, [5, 4, 1, 2], "rated by someone else in your circles"),
    ],
)
def test_no_figure_reveals_a_strangers_rating(relation, stranger_ratings, expected):
    strangers = ["s0", "s1", "s2", "s3"]
    ratings = [(user, item, 4) for user in ["ana", "ben", *strangers] for item in "abc"]
    ratings += [("ben", "x", 2), *((f"s{k}", "x", r) for k, r in enumerate(stranger_ratings))]
    graph = build_graph(ratings, [("ana", "ben"), *((user, "ana") for user in ["ben", *strangers])])
    contributor = graph.users.find_all(["s0"])
    attribution = ScoreAttribution(
        np.zeros(1, "i4"), contributor, np.full(1, 5.0), np.ones(1), np.full(1, relation, "i4")
    )
    assert format_reasons(graph, 0, graph.items.find_all(["x"]), attribution) == [
        f"rated 2 by 1 person you trust, and {expected}"
    ]


def test_one_outlier_leaves_unary_reasons_unchanged():
    ratings, links = generate_dataset("unary")
    clean, dirty = (
        Recommender(build_graph(ratings + extra, links)).recommend("u1", 10, "trust-bfs")
        for extra in ([], [("isolated", "other", 1e9)])
    )
    assert clean == dirty


def test_unknown_category_is_named():
    catalog = Catalog({}, {"x": ("Drama",), "y": ("Comedy",)})
    recommender = Recommender(build_graph([("a", "x", 5), ("b", "y", 4)], catalog=catalog))
    with pytest.raises(InputError, match=r"no category 'drma'\. Did you mean 'Drama'\?"):
        recommender.recommend("a", 1, "popular", category="drma")
    with pytest.raises(InputError, match=r"no category 'zzz'.*'Comedy', 'Drama'"):
        recommender.batch(None, 1, "popular", category="zzz")
    result = recommender.recommend("a", 1, "popular", category=["Comedy", "zzz"])
    assert (result.items[0].item, result.notes) == ("y", ["There is no category 'zzz'."])


def test_subgraphs_give_the_reasons_of_the_whole_graph(empty_neo4j):
    ratings, links = generate_dataset("generous")
    # The subgraph of "fan" holds only ratings of 1, and no item of the category "rare".
    ratings += [("critic", "flop", 1), ("loner", "obscure", 3)]
    catalog = Catalog({}, {"obscure": ("rare",)})
    whole = Recommender(build_graph(ratings, [*links, ("fan", "critic")], catalog=catalog))
    options = {"similar": 2, "trusted": 1}
    with graphrec.connect() as database:
        database.load(*whole.graph.to_frames())
    with graphrec.connect() as database:
        for method in ("cf-user", "trust-bfs", "trust-cf-rw"):
            supported = {k: v for k, v in options.items() if k in RANKERS[method].options}
            for user, n in [("fan", 3), ("u1", 1), ("u2", 20), ("u3", 2)]:
                expected = whole.recommend(user, n, method, **supported)
                assert database.recommend(user, n, method, **supported) == expected
                for entry in expected.items[:1]:
                    arguments = user, entry.item, method
                    actual = database.explain(*arguments, **supported)
                    assert actual == whole.explain(*arguments, **supported)
        arguments = "fan", 3, "trust-bfs"
        assert database.recommend(*arguments, category="rare") == whole.recommend(
            *arguments, category="rare"
        )
        with pytest.raises(InputError, match="Did you mean 'rare'"):
            database.recommend(*arguments, category="rar")
