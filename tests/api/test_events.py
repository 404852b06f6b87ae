"""Learning from events."""

import numpy as np
import pytest

from graphrec import Recommender
from graphrec.graph import Community, Edges, Graph
from graphrec.graph.projection import build_projection
from graphrec.methods.events import learn_event_values
from tests.api.helpers import (
    ITEM_IDS,
    USER_IDS,
    WritableRecommender,
    apply_operations,
    get_item_ids,
    list_edges,
)
from tests.methods.ranking.reason_checker import ReasonChecker


@pytest.fixture(scope="module")
def event_graph():
    """No ratings. Users buy within one of four clusters of items, and view items at random."""
    rng, events = np.random.default_rng(0), []
    for k, user_id in enumerate(USER_IDS):
        events += [(user_id, str(id_), "buy", None) for id_ in rng.choice(ITEM_IDS[k % 4 :: 4], 10)]
        events += [(user_id, str(id_), "view", None) for id_ in rng.choice(ITEM_IDS, 4)]
    graph = Graph.from_edges(Edges(), Edges(), users=USER_IDS, items=ITEM_IDS)
    return graph.derive(community=Community.from_rows(events=events))


def test_informative_kind_gets_the_higher_value_without_ratings(event_graph):
    values = dict(learn_event_values(event_graph).by_kind)
    assert values["buy"] > values["view"] + 0.3


def test_kind_value_follows_the_ratings_that_accompany_it(graph):
    kinds = {1.0: "return", 5.0: "gift"}
    operations = [
        ("add_event", user, item, kind, None)
        for user, item, rating in list_edges(graph, "ratings")
        for kind in ("view", kinds.get(rating, "view"))
    ]
    graph = apply_operations(graph, *operations).compact()
    event_values = learn_event_values(graph)
    assert dict(event_values.by_kind) == pytest.approx({"return": 1, "view": 3, "gift": 5}, abs=0.4)
    projection = build_projection(graph, event_values)
    assert list_edges(projection, "ratings") == list_edges(graph, "ratings")


def test_auto_ranks_on_events_alone(event_graph):
    recommender, in_cluster = Recommender(event_graph), []
    for k, user_id in enumerate(USER_IDS):
        page = recommender.recommend(user_id, 3)
        in_cluster += [entry.item in ITEM_IDS[k % 4 :: 4] for entry in page]
        assert not any(event_graph.community.get_events(user_id, id_) for id_ in get_item_ids(page))
        assert all("activity" in entry.reason and entry.trusted.count == 0 for entry in page)
    assert np.mean(in_cluster) > 0.6


def test_reasons_count_only_ratings(graph):
    rng, recommender = np.random.default_rng(0), WritableRecommender(graph)
    before = recommender.recommend("u00", 100)
    pairs = zip(
        rng.choice(USER_IDS[1:], 400).tolist(), rng.choice(ITEM_IDS, 400).tolist(), strict=True
    )
    recommender.apply(*(("add_event", *pair, "view", None) for pair in pairs))
    ratings = list_edges(graph, "ratings")
    checker, page = (
        ReasonChecker(ratings, list_edges(graph, "trusts")),
        recommender.recommend("u00", 100),
    )
    assert page != before
    for entry in page:
        if "activity" not in entry.reason:
            checker.check_entry("u00", entry)
        people = recommender.explain("u00", entry.item).people
        assert {(person.user, entry.item, person.rating) for person in people} <= set(ratings)
    visitor_page = recommender.recommend_visitor({}, USER_IDS, 100)
    assert sum(entry.trusted.count for entry in visitor_page) == len(ratings)
