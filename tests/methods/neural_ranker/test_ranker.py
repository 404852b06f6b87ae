"""The ranker as a whole: the heuristic baseline on tiny graphs, and trained models."""

from dataclasses import replace

import numpy as np
import pytest

from graphrec import Graph, Recommender, from_files
from graphrec.datasets.synthetic import CommunitySize, generate_community
from graphrec.evaluation import attacks, metrics, splits
from graphrec.graph.mutations import Forget, Rate, Trust
from graphrec.methods.explanations import RelationType
from graphrec.methods.neural_ranker import NeuralNeighborhoodRanker, training
from graphrec.methods.registry import RANKERS
from graphrec.methods.settings import MethodSettings
from graphrec.runtime import parallel
from tests.graphs import apply_mutations, build_graph, fit_scorer
from tests.methods.neural_ranker.helpers import build_ranker

POPULAR_RATINGS = [(f"fan{k}", "hit", 4) for k in range(6)]
BY_EVIDENCE = MethodSettings(rank="evidence")


def recommend_items(graph, user):
    return [entry.item for entry in Recommender(graph).recommend(user, 10)]


def recommend_with_reasons(graph, user):
    return [(entry.item, entry.reason) for entry in Recommender(graph).recommend(user, 10)]


def compute_recall(ranker, split, n=20):
    scores = metrics.list_metrics(split, ranker.rank(split.users, n), n)
    return scores["all"][f"recall@{n}"].value


@pytest.fixture(scope="module")
def split():
    community = generate_community(
        CommunitySize(users=1200, items=2500, ratings=16_000, links=9000, tastes=12)
    )
    return splits.one_per_user(Graph.from_frames(community.ratings, community.trust))


@pytest.fixture(scope="module")
def trained(split):
    return build_ranker(split.train, NeuralNeighborhoodRanker.fit_model(split.train))


def test_a_cold_start_user_gets_a_trusted_users_top_item_with_its_reason():
    ratings = [*POPULAR_RATINGS, ("ana", "gem", 5), ("ana", "dud", 1)]
    assert recommend_with_reasons(build_graph(ratings, [("new", "ana")]), "new")[:2] == [
        ("gem", "rated 5 by ana, whom you trust"),
        ("hit", "popular: rated by 6 people"),
    ]


def test_a_four_among_fives_counts_as_a_high_rating():
    ratings = [*((f"fan{k}", "hit", 5) for k in range(60)), ("ana", "gem", 4)]
    assert recommend_items(build_graph(ratings, [("new", "ana")]), "new") == ["gem", "hit"]


def test_an_isolated_user_gets_popular_items_then_fillers():
    graph = build_graph([*POPULAR_RATINGS, ("ana", "gem", 5)], users=["new"], items=["unrated"])
    assert recommend_with_reasons(graph, "new") == [
        ("hit", "popular: rated by 6 people"),
        ("gem", "popular: rated by 1 person"),
        ("unrated", "a filler that nobody has rated yet"),
    ]


@pytest.mark.parametrize("values", [(1, 1, 1, 1), (3, 250, 4000, 1)], ids=["purchases", "plays"])
def test_implicit_feedback_ranks_by_co_occurrence(values):
    pairs = ("me", "tent"), ("ana", "tent"), ("ana", "stove"), ("ben", "piano")
    ratings = [(*pair, value) for pair, value in zip(pairs, values, strict=True)]
    assert recommend_items(build_graph([*ratings, ("cy", "piano", 1)]), "me") == ["stove", "piano"]


def test_a_trusted_user_is_selected_among_thousands_of_similar_users():
    ratings = [(f"fan{k}", f"hit{n}", 5) for k in range(3000) for n in range(9)]
    ratings += [("me", f"hit{n}", 5) for n in range(8)]
    ratings += [("ana", f"gem{n}", 5) for n in range(300)]
    graph = build_graph(ratings, [("me", "ana")])
    _, reasons = build_ranker(graph).recommend(graph.get_user_index("me"), 2)
    assert reasons[1] == "rated 5 by ana, whom you trust"


def test_training_beats_the_baseline_and_the_published_methods(split, trained):
    others = [
        fit_scorer(RANKERS[name], split.train, BY_EVIDENCE) for name in ("popular", "trust-cf-rw")
    ]
    baseline_recall = compute_recall(build_ranker(split.train), split)
    assert compute_recall(trained, split) > baseline_recall
    assert baseline_recall > max(compute_recall(ranker, split) for ranker in others)


def test_the_model_does_not_depend_on_the_cpu_count(split, trained, monkeypatch):
    for module in parallel, training:
        monkeypatch.setattr(module, "get_cpu_count", lambda: 1)
    actual, expected = NeuralNeighborhoodRanker.fit_model(split.train), trained.model
    assert actual.weights.keys() == expected.weights.keys()
    assert all(np.array_equal(actual.weights[k], v) for k, v in expected.weights.items())


def test_a_subclass_config_reaches_the_kernels(split):
    class SmallRanker(NeuralNeighborhoodRanker):
        default = NeuralNeighborhoodRanker.config
        config = default._replace(retrieval=default.retrieval._replace(candidate_count=7))

    ranker = SmallRanker(split.train, MethodSettings(), build_ranker(split.train).model)
    with ranker.open_context(0) as context:
        assert len(context.candidates.items) == 7


def test_the_order_holds_across_tiers_and_under_filters(split, trained):
    graph = split.train
    allowed = np.arange(len(graph.items)) % 7 == 0
    for user in range(0, len(graph.users), 100):
        _, items, scores = trained.rank(np.array([user]), 10_000)
        assert len(set(items)) == len(graph.items) - len(graph.ratings.get_row_indices(user))
        assert (np.diff(scores) <= 0).all()
        filtered = trained.rank(np.array([user]), 200, allowed)
        assert filtered.items.tolist() == items[allowed[items]][:200].tolist()
        assert filtered.scores.tolist() == scores[allowed[items]][:200].tolist()


def test_removing_the_top_contributor_lowers_the_score(split, trained):
    graph, is_lower = split.train, []
    for user in range(0, len(graph.users), 12):
        _, items, (score,) = trained.rank(np.array([user]), 1)
        _, contributors, _, contributions, _ = trained.attribute_scores(user, items)
        if len(contributors):
            reduced = apply_mutations(
                graph, Forget(graph.users[contributors[contributions.argmax()]])
            )
            new_index = reduced.get_user_index(graph.users[user])
            new_score = build_ranker(reduced, trained.model).score(new_index, int(items[0]))
            is_lower.append(new_score < score)
    assert len(is_lower) > 50
    assert np.mean(is_lower) >= 0.95


def test_a_new_users_first_link_counts_without_a_refit(split, trained):
    graph = split.train
    trusted_id = graph.users[int(np.flatnonzero(graph.ratings.get_row_lengths() == 12)[0])]
    graph = apply_mutations(graph, Rate("new", "x", 3), Trust("new", trusted_id, 1.0))
    ranker, user = build_ranker(graph, trained.model), graph.get_user_index("new")
    items = ranker.rank(np.array([user]), 10).items
    _, contributors, _, _, relations = ranker.attribute_scores(user, items)
    assert set(graph.users.take(contributors[relations == RelationType.TRUSTED])) == {trusted_id}


def test_a_held_out_rating_is_refused(trained):
    with pytest.raises(ValueError, match="cannot unlearn"):
        trained.rank(np.array([0]), 5, None, np.array([0]))


@pytest.mark.parametrize("attack", ["average", "bandwagon-linked"])
def test_untrusted_attack_profiles_have_little_effect(split, attack):
    targets = attacks.pick_targets(split.train)
    graph, users, _ = attacks.inject_profiles(split.train, attack, targets, size=0.03)
    hit_counts = {
        name: np.isin(
            fit_scorer(RANKERS[name], graph, settings).rank(users, 10).items, targets
        ).sum()
        for name, settings in (("auto", MethodSettings()), ("cf-user", BY_EVIDENCE))
    }
    assert hit_counts["cf-user"] > 50
    assert hit_counts["auto"] <= hit_counts["cf-user"] / 2


def test_times_improve_recall_when_popularity_drifts(split):
    graph, rng = split.train, np.random.default_rng(0)
    item_times = 1e9 + 1e8 * rng.random(len(graph.items))
    times = item_times[graph.ratings.indices] + rng.normal(0, 1.5e7, graph.n_ratings)
    temporal_split = splits.by_time(replace(graph, times=times))
    timed_recall, untimed_recall = (
        compute_recall(fit_scorer(RANKERS["auto"], train, MethodSettings()), temporal_split)
        for train in (temporal_split.train, replace(temporal_split.train, times=None))
    )
    assert timed_recall > 1.2 * untimed_recall


@pytest.mark.data
def test_recall_on_filmtrust_beats_the_published_methods(data_dir):
    directory = data_dir / "filmtrust"
    graph = from_files(directory / "ratings.txt", directory / "trust.txt").graph
    split = splits.one_per_user(graph)
    recalls = {
        name: compute_recall(fit_scorer(RANKERS[name], split.train, BY_EVIDENCE), split, 10)
        for name in ("auto", "popular", "cf-user", "trust-cf-rw")
    }
    assert max(recalls, key=recalls.get) == "auto"
