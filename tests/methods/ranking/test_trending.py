import math
from dataclasses import replace

import numpy as np
import pytest

from graphrec.methods.base import Model
from graphrec.methods.baselines.popular import Popular
from graphrec.methods.baselines.trending import Trending, select_half_life
from graphrec.methods.refit import SECONDS_PER_DAY as DAY
from graphrec.methods.settings import MethodSettings
from tests.graphs import build_graph, generate_graph

UNDATED_GRAPH = generate_graph(3)


def build_ranker(graph, half_life_days=10):
    model = Model({"half_life_seconds": np.array([half_life_days * DAY])}, {})
    return Trending(graph, MethodSettings(), model)


def test_scores_and_reasons_match_manual_calculation():
    days = {"old": [0, 0, 0], "new": [20, 10], "undated": [math.nan], "seen": [20]}
    rows = [
        (f"{item}{index}", item, 3, day * DAY)
        for item in days
        for index, day in enumerate(days[item])
    ]
    graph = build_graph(rows, items=["unrated"])
    lists, reasons = build_ranker(graph).recommend(graph.get_user_index("seen0"), 10)
    assert graph.items.take(lists.items) == ["new", "old", "undated"]
    assert lists.scores.tolist() == [1.5, 0.75, 0]
    assert reasons == [
        "trending: rated by 2 people since 1970-01-11",
        "popular: rated by 3 people",
        "popular: rated by 1 person",
    ]


def test_without_times_it_equals_popular():
    graph, settings = UNDATED_GRAPH, MethodSettings()
    users = np.arange(len(graph.users))
    lists = Trending(graph, settings, Trending.fit_model(graph)).rank(users, 10)
    np.testing.assert_equal(lists, Popular(graph, settings).rank(users, 10))


def test_filter_applies_before_the_cutoff_and_held_out_rating_equals_absent_rating():
    positions = np.arange(UNDATED_GRAPH.n_ratings)
    graph = replace(UNDATED_GRAPH, times=positions * DAY / 4)
    allowed = np.arange(len(graph.items)) % 3 > 0
    for position in positions[::-40]:
        user = graph.ratings.get_entry_rows()[[position]]
        lists = build_ranker(graph).rank(user, 5, allowed, graph.ratings.indices[[position]])
        full = build_ranker(graph.filter_ratings(positions != position)).rank(user, 1000)
        assert lists.items.tolist() == full.items[allowed[full.items]][:5].tolist()
        assert lists.scores.tolist() == full.scores[allowed[full.items]][:5].tolist()


@pytest.mark.parametrize("is_drifting", [True, False])
def test_half_life_is_short_only_if_popularity_drifts(is_drifting):
    rng = np.random.default_rng(0)
    days = np.sort(rng.uniform(0, 200, 4000))
    items = rng.geometric(0.05, len(days)) + is_drifting * 1000 * (days // 10).astype(int)
    rows = [(f"u{k}", f"i{item}", 1, days[k] * DAY) for k, item in enumerate(items)]
    half_life_days = select_half_life(build_graph(rows)) / DAY
    assert half_life_days <= 8 if is_drifting else half_life_days >= 32
