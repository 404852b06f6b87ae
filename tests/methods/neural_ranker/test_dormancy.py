"""Who is dormant, and which network ranks for them."""

from dataclasses import replace

import numpy as np

from graphrec.features.temporal import Timeline
from graphrec.graph.visitor import add_visitor
from graphrec.methods.neural_ranker.config import DEFAULT_CONFIG
from graphrec.methods.neural_ranker.dormancy import select_dormant_age, serialize_dormant_network
from graphrec.methods.neural_ranker.network import initialize_parameters
from graphrec.methods.refit import SECONDS_PER_DAY
from graphrec.replication.updates import GraphUpdate
from tests.graphs import build_graph
from tests.methods.neural_ranker.helpers import build_ranker

# The unit of relative time is 100 days, and the present is day 1,000.
TIMELINE = Timeline(1_000.0 * SECONDS_PER_DAY, 1 / (100 * SECONDS_PER_DAY))


def build_timed_graph(days_by_user):
    """Return a graph in which each user rates one item on each of their ascending days."""
    users = [f"user{k:03}" for k in range(len(days_by_user))]
    rows = [
        (user, f"item{day:04}", 5)
        for user, days in zip(users, days_by_user, strict=True)
        for day in days
    ]
    times = np.concatenate(days_by_user) * float(SECONDS_PER_DAY)
    return replace(build_graph(rows), times=times)


def select_dormant_days(days_by_user):
    graph = build_timed_graph(days_by_user)
    return 100 * select_dormant_age(graph, TIMELINE, SECONDS_PER_DAY, DEFAULT_CONFIG.dormancy)


def test_the_dormant_age_lies_between_the_pauses_of_active_users_and_the_absence_of_the_others():
    active, departed = [range(k, 1_000, 30) for k in range(20)], [range(500, 510)] * 60
    assert 30 <= select_dormant_days(active + departed) < 490


def test_nobody_is_dormant_where_users_return_after_any_pause():
    assert select_dormant_days([range(k, 1_000, 300) for k in range(300)]) == np.inf


def test_a_dormant_user_has_the_other_network_until_they_rate_again():
    graph = build_timed_graph([range(k, 1_000, 30) for k in range(60)] + [range(100, 110)])
    model = build_ranker(graph).fit_model(graph)
    dormant_parameters = initialize_parameters() | {"logit_scales": np.full(2, 7, np.float32)}
    weights = {**model.weights, **serialize_dormant_network(dormant_parameters, 1.0)}
    ranker = build_ranker(graph, replace(model, weights=weights))

    def is_dormant(ranker, user):
        with ranker.open_context(user) as context:
            return context.network.item_network.baseline_logit_scale == 7

    assert [user for user in range(61) if is_dormant(ranker, user)] == [60]
    assert not is_dormant(ranker.advance(add_visitor(graph, {"item0100": 5}, [])[0]), 61)
    operation = "set_rating", "user060", "item0999", 5.0, 999.0 * SECONDS_PER_DAY
    assert not is_dormant(ranker.advance(GraphUpdate([operation], 1, 0).apply_to(graph)), 60)
