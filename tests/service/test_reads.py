import pandas as pd
import pytest

import graphrec
from graphrec.methods.registry import PREDICTORS, RANKERS
from graphrec.service.network import build_ego_network
from tests.service.running import (
    SPECIAL_IDS,
    build_path,
    drop_request_id,
    get_metric,
    get_recommended_items,
    parse_error,
)


@pytest.mark.parametrize("method", RANKERS)
def test_lists_and_explanations_match_the_python_api(read_only_client, recommender, method):
    response = read_only_client.get("/users/ana/recommendations", params={"method": method, "n": 3})
    assert drop_request_id(response.json()) == drop_request_id(
        recommender.recommend("ana", 3, method).to_dict()
    )
    explanation = read_only_client.get("/users/ana/explanations/ulysses", params={"method": method})
    assert explanation.json() == recommender.explain("ana", "ulysses", method).to_dict()


@pytest.mark.parametrize("method", PREDICTORS)
def test_predictions_match_the_python_api(read_only_client, recommender, method):
    response = read_only_client.get("/users/ana/predictions/kim", params={"method": method})
    assert response.json() == recommender.predict("ana", "kim", method).to_dict()


def test_options_reach_the_method(read_only_client):
    assert get_recommended_items(read_only_client, "ana", method="trust-bfs") == [
        "ivanhoe",
        "ulysses",
    ]
    assert get_recommended_items(read_only_client, "ana", method="trust-bfs", trusted=1) == [
        "ulysses"
    ]
    neighbors = read_only_client.get("/users/ana/neighbors?by=similarity").json()["neighbors"]
    assert [neighbor["user"] for neighbor in neighbors] == ["dee"]


def test_filters_apply_before_truncation(read_only_client):
    assert get_recommended_items(read_only_client, "ana", n=1, category="essay") == ["walden"]
    assert set(get_recommended_items(read_only_client, "ana", category=["essay", "romance"])) == {
        "walden",
        "ivanhoe",
    }
    assert get_recommended_items(
        read_only_client, "ana", allow=["kim", "walden"], exclude="kim"
    ) == ["walden"]


def test_long_filters_are_accepted_in_a_body(read_only_client):
    allow = ["walden", *range(50_000)]
    payload = read_only_client.post("/users/ana/recommendations", json={"allow": allow}).json()
    assert [item["item"] for item in payload["items"]] == ["walden"]
    assert (
        read_only_client.post("/users/ana/recommendations", json={"allow": []}).json()["items"]
        == []
    )


def test_visitor_is_served_but_not_stored(read_only_client):
    initial_value = read_only_client.get("/stats").json()
    visitor = {"ratings": {"ivanhoe": 5, "unheard of": 1}, "trusts": ["cy"], "method": "trust-bfs"}
    payload = read_only_client.post("/recommendations", json=visitor).json()
    assert (payload["user"], [item["item"] for item in payload["items"]]) == (None, ["ulysses"])
    assert "Unknown, and so not used: unheard of." in payload["notes"]
    assert len(read_only_client.post("/recommendations", json={"n": 3}).json()["items"]) == 3
    assert read_only_client.get("/stats").json() == initial_value


@pytest.mark.parametrize("special_id", SPECIAL_IDS)
def test_special_ids_round_trip_through_the_path(read_only_client, special_id):
    assert (
        read_only_client.get(build_path("users", special_id, "recommendations")).json()["user"]
        == special_id
    )
    explanation = read_only_client.get(
        build_path("users", special_id, "explanations", special_id)
    ).json()
    assert (explanation["user"], explanation["item"]) == (special_id, special_id)


@pytest.mark.parametrize(
    ("url", "status", "expected_detail"),
    [
        ("/users/7/recommendations", 404, "There is no user '7'"),
        ("/users/ana/predictions/odyssey?method=resnick", 404, "There is no item 'odyssey'"),
        ("/users/a/b/recommendations", 404, "%2F"),
        ("/users/%FF/recommendations", 422, "user in the path"),
        (f"/users/{'x' * 1001}/recommendations", 422, "the limit is 1,000"),
        ("/users/ana/recommendations?n=0", 422, "n in the query"),
        ("/users/ana/recommendations?n=10001", 422, "10000"),
        ("/users/ana/recommendations?catagory=novel", 422, "catagory in the query"),
        ("/users/ana/recommendations?method=best", 422, "Choose from: auto"),
        ("/users/ana/recommendations?depth=3", 422, "auto has no option 'depth'"),
        ("/users/ana/recommendations?method=trust-cf-rw&depth=7", 422, "the limit is 6"),
        ("/recommendations", 405, "/docs"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_invalid_request_reports_its_cause(read_only_client, url, status, expected_detail):
    actual_status, _, detail = parse_error(read_only_client.get(url))
    assert actual_status == status
    assert expected_detail in detail


def test_without_a_database_writes_are_refused(read_only_client):
    status, _, detail = parse_error(
        read_only_client.put("/users/ana/ratings/kim", json={"rating": 5})
    )
    assert (status, "graphrec load" in detail) == (403, True)
    assert read_only_client.get("/health").json() == {
        "status": "ok",
        "neo4j": "none",
        "detail": None,
    }


def test_search_ranks_prefix_matches_first_and_ignores_case(read_only_client):
    def search(kind, **query):
        return [entry[kind] for entry in read_only_client.get(f"/{kind}s", params=query).json()]

    assert search("user", q="e", n=3) == ["eve", "ben", "dee"]
    assert search("user", q="BEN") == search("user", n=1) == ["ben"]
    assert search("item", q="woods") == ["walden"]
    assert search("item", n=1) == ["dune"]


def test_a_profile_lists_ratings_and_links(read_only_client):
    counts = {"user": "ana", "ratings": 2, "trusts": 1, "trusted_by": 1}
    counts |= {"blocks": 0, "dismissals": 0, "name": None, "private": False}
    assert read_only_client.get("/users/ana").json() == counts
    dune = {"item": "dune", "title": "Dune", "rating": 5, "at": None, "private": False}
    assert read_only_client.get("/users/ana/ratings?n=1").json() == [dune]
    assert [rated["item"] for rated in read_only_client.get("/users/ana/ratings?q=EM").json()] == [
        "emma"
    ]
    assert read_only_client.get("/users/ana/trusts").json() == [{"user": "ben", "weight": 1}]
    assert read_only_client.get("/users/ana/network").json()["members"] == [
        {"user": "ben", "via": "ana", "direction": "out"},
        {"user": "dee", "via": "ana", "direction": "in"},
        {"user": "cy", "via": "ben", "direction": "out"},
    ]


def test_ego_network_of_a_hub_keeps_the_highest_weights():
    links = [("hub", f"u{n}", n) for n in range(1, 1001)]
    links += [(f"u{n}", other, 1) for n in range(1, 1001) for other in ("hub", "u1", f"far{n}")]
    graph = graphrec.Graph.from_frames(
        pd.DataFrame({"user": ["hub"], "item": ["dune"], "rating": [5]}),
        pd.DataFrame(links, columns=["truster", "trustee", "weight"]),
    )
    strongest = range(1000, 988, -1)
    assert [tuple(vars(member).values()) for member in build_ego_network(graph, "hub").members] == [
        *((f"u{n}", "hub", "both") for n in strongest),
        *((f"far{n}", f"u{n}", "out") for n in strongest),
    ]


def test_metrics_are_labelled_by_route_without_ids(read_only_client):
    route = {"method": "GET", "route": "/users/{user}/recommendations"}
    initial_value = get_metric(read_only_client, "graphrec_requests_total", **route, status="200")
    get_recommended_items(read_only_client, "ana")
    read_only_client.get("/ana")
    assert (
        get_metric(read_only_client, "graphrec_requests_total", **route, status="200")
        == initial_value + 1
    )
    assert get_metric(read_only_client, "graphrec_request_seconds_sum", **route) > 0
    assert get_metric(read_only_client, "graphrec_graph_size", of="ratings") == 18
    assert "/ana" not in read_only_client.get("/metrics").text
