"""A ranker that advances through writes answers exactly as a fresh one on the compacted graph."""

from dataclasses import replace

import numpy as np
import pytest

from graphrec.graph import Catalog
from graphrec.graph.mutations import SetItem
from graphrec.graph.visitor import add_visitor
from graphrec.methods.base import Model
from graphrec.methods.baselines.trending import Trending
from graphrec.methods.neural_ranker import NeuralNeighborhoodRanker
from graphrec.methods.settings import MethodSettings
from tests.graphs import apply_mutations, build_graph, generate_mutations, generate_rows

USER_COUNT, ITEM_COUNT = 120, 300
CATALOG_EDITS = (
    {"categories": ["c1", "new"]},
    {"categories": None},
    {"title": "A red tent", "added_at": 1.599e9},
    {"description": "A tent for two"},
)


class SmallPoolRanker(NeuralNeighborhoodRanker):
    """Limits low enough for a small graph to reach every sampling, eviction and rebuild."""

    default = NeuralNeighborhoodRanker.config
    features = default.store.features._replace(co_rating_budget=100, max_sampled_raters=8)
    config = default._replace(
        store=default.store._replace(
            features=features, pool_size=20, pool_slack=2, max_cached_items=64
        ),
        retrieval=default.retrieval._replace(candidate_count=40, trending_count=9, unrated_count=5),
        training=default.training._replace(
            max_regression_z_score=np.inf, query_count_range=(600, 600)
        ),
    )


def generate_catalog_graph(has_times):
    rng = np.random.default_rng(0)
    ratings, links = generate_rows(1, USER_COUNT, ITEM_COUNT, n_ratings=2500, n_links=500)
    items = [f"i{k}" for k in range(ITEM_COUNT + 40)]
    categories = {item: (f"c{rng.integers(6)}",) for item in items[::2]}
    added_at = {item: 1.6e9 - 4e7 * rng.random() for item in items[::4]}
    catalog = Catalog({}, categories, {}, added_at)
    graph = replace(build_graph(ratings, links, items=items), catalog=catalog)
    times = 1.6e9 - 3e7 * rng.random(graph.n_ratings)
    return replace(graph, times=times) if has_times else graph


def get_answer(ranker, user):
    (_, items, scores), reasons = ranker.recommend(user, 1000)
    return ranker.graph.items.take(items), scores.tolist(), reasons


def assert_equals_fresh_ranker(ranker, user_ids):
    graph = ranker.graph
    fresh = type(ranker)(graph.compact(), ranker.settings, ranker.model)
    for user_id in user_ids:
        expected = get_answer(fresh, fresh.graph.get_user_index(user_id))
        assert get_answer(ranker, graph.get_user_index(user_id)) == expected
    visitor = {"i1": 5, "i20": 2, "i330": 4, "i350": 1}, user_ids[:3]
    actual, expected = (r.advance(add_visitor(r.graph, *visitor)[0]) for r in (ranker, fresh))
    assert get_answer(actual, len(graph.users)) == get_answer(expected, len(fresh.graph.users))


@pytest.mark.parametrize(
    ("ranker_class", "has_times"),
    [(SmallPoolRanker, False), (SmallPoolRanker, True), (Trending, True)],
)
def test_lists_scores_and_reasons_equal_those_of_a_fresh_ranker(ranker_class, has_times):
    graph = generate_catalog_graph(has_times)
    if ranker_class is Trending:
        model = Model({"half_life_seconds": np.array([1e6])}, {})
    else:
        model = ranker_class.fit_model(graph)
        assert model.weights["item_output"].any()
    versions = [ranker_class(graph, MethodSettings(), model)]
    rng = np.random.default_rng(1)
    mutations = generate_mutations(5, 500, USER_COUNT + 30, ITEM_COUNT + 80)
    for step, mutation in enumerate(mutations, 1):
        graph = apply_mutations(graph, mutation)
        if step % 9 == 0:
            item, fields = (
                f"i{rng.integers(ITEM_COUNT + 60)}",
                CATALOG_EDITS[step % len(CATALOG_EDITS)],
            )
            graph = apply_mutations(graph, SetItem(item, fields))
        if step % 7:
            versions.append(versions[-1].advance(graph))
            versions[-1].rank(np.array([step % USER_COUNT]), 5)
        if step % 100 == 0:
            # An older version shares its caches with the newer ones.
            for ranker in versions[-1], versions[-40]:
                assert_equals_fresh_ranker(ranker, list(ranker.graph.users)[::15])

    branch = versions[50]
    for mutation in generate_mutations(6, 60, USER_COUNT + 30, ITEM_COUNT + 80):
        branch = branch.advance(apply_mutations(branch.graph, mutation))
    for ranker in branch, versions[-1]:
        assert_equals_fresh_ranker(ranker, list(ranker.graph.users)[::15])
