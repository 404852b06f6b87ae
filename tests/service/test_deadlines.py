"""Slow requests are cancelled, and excess requests are shed."""

import json
import time
from contextlib import ExitStack

import numpy as np
import pytest

from graphrec import Graph, Recommender
from graphrec.graph import Edges
from graphrec.graph.vocabulary import Vocabulary
from graphrec.methods.knn import item_knn
from graphrec.methods.registry import RANKERS
from graphrec.service import backend, coordinator, query_pools
from tests.methods.ranking.helpers import fit_empty_model
from tests.service.running import get_metric, open_request, parse_error, run_service, wait_until

USER_COUNT, ITEM_COUNT = 20, 20_000
# Each of the 20,000 ratings costs a pass over the graph and a sort: minutes in all.
SLOW_BODY = json.dumps(
    {
        "ratings": {f"{item:05}": 5 for item in range(ITEM_COUNT)},
        "method": "cf-item",
        "similar": 100_000,
    }
).encode()
SLOW_REQUEST = "POST /recommendations", SLOW_BODY


@pytest.fixture(scope="module")
def dense_recommender():
    users, items = np.divmod(np.arange(USER_COUNT * ITEM_COUNT, dtype=np.int32), ITEM_COUNT)
    graph = Graph.from_indices(
        Vocabulary([f"{user:02}" for user in range(USER_COUNT)]),
        Vocabulary([f"{item:05}" for item in range(ITEM_COUNT)]),
        Edges(users, items, np.random.default_rng(0).integers(1, 6, len(users))),
        Edges(users[:0], users[:0], ()),
    )
    recommender = Recommender(graph)
    recommender.models.fit(RANKERS["auto"], graph, fit_function=lambda m, *_: fit_empty_model(m))
    recommender.recommend_visitor({"00000": 5}, method="cf-item")  # Compiles the kernels.
    return recommender


@pytest.fixture
def processed_items(monkeypatch):
    """The items whose neighbors `cf-item` has computed."""
    items, find_similar_items = [], item_knn.find_similar_items

    def record_item(graph, item, *arguments):
        items.append(item)
        return find_similar_items(graph, item, *arguments)

    monkeypatch.setattr(item_knn, "find_similar_items", record_item)
    return items


def assert_work_has_stopped(processed_items):
    # Each thread may have passed its last check for cancellation.
    limit = len(processed_items) + backend.SCORING_THREAD_COUNT
    time.sleep(0.5)
    assert len(processed_items) <= limit < ITEM_COUNT


def test_slow_requests_delay_no_others_and_stop_when_abandoned(
    dense_recommender, processed_items, monkeypatch
):
    monkeypatch.setattr(query_pools, "MAX_PENDING_QUERIES", backend.SCORING_THREAD_COUNT)
    with run_service(dense_recommender) as client:
        with ExitStack() as stack:
            for _ in range(backend.SCORING_THREAD_COUNT):
                stack.enter_context(open_request(client.base_url, *SLOW_REQUEST))
            wait_until(lambda: processed_items.count(0) == backend.SCORING_THREAD_COUNT)
            for path in ("/stats", "/health", "/users?q=0", "/users/00/recommendations"):
                assert client.get(path).is_success
            response = client.post("/recommendations", content=SLOW_BODY)
            assert parse_error(response)[:2] == (503, "overloaded")
            assert response.headers["Retry-After"] == "1"
        labels = {"method": "POST", "route": "/recommendations", "status": "499"}
        wait_until(lambda: get_metric(client, "graphrec_requests_total", **labels) == 4)
        assert_work_has_stopped(processed_items)
        assert client.post("/recommendations", json={"method": "popular"}).is_success


def test_work_stops_at_the_deadline(dense_recommender, processed_items):
    with run_service(dense_recommender, timeout=1) as client:
        status, code, detail = parse_error(client.post("/recommendations", content=SLOW_BODY))
        assert (status, code, "within 1 s" in detail) == (504, "timeout", True)
        assert_work_has_stopped(processed_items)
        with open_request(client.base_url, "POST /recommendations", b"{", 2) as stalled:
            assert stalled.getresponse().status == 504


def test_a_long_queue_of_short_requests_is_shed(recommender, monkeypatch):
    def recommend_slowly(*arguments, **options):
        time.sleep(0.1)
        return recommend(*arguments, **options)

    recommend = Recommender.recommend
    monkeypatch.setattr(Recommender, "recommend", recommend_slowly)
    monkeypatch.setattr(query_pools, "MAX_QUEUE_SECONDS", 0.15)
    monkeypatch.setattr(query_pools, "MAX_PENDING_QUERIES", 2)
    with run_service(recommender) as client, ExitStack() as stack:
        connections = [
            stack.enter_context(open_request(client.base_url, "GET /stats")) for _ in range(20)
        ]
        for connection in connections:
            connection.getresponse().read()
        for connection in connections:
            connection.request("GET", "/users/ana/recommendations")
        responses = [connection.getresponse() for connection in connections]
        assert {(r.status, r.headers["Retry-After"]) for r in responses} == {
            (200, None),
            (503, "1"),
        }
        assert client.get("/users/ana/recommendations").is_success


def test_a_write_beyond_the_queue_limit_is_refused(database_client, database, monkeypatch):
    monkeypatch.setattr(coordinator, "MAX_PENDING_WRITES", 0)
    assert parse_error(database_client.delete("/users/ana"))[:2] == (503, "overloaded")
    assert "ana" in database.graph.users
