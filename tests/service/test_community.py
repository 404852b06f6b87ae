"""The routes for items, profiles, dismissals, blocks, events and batches, on Neo4j."""

import pytest

from graphrec.runtime.limits import MAX_BATCH_WRITES
from tests.service.running import get_metric, get_recommended_items, parse_error, wait_until


def get_json(client, path, **query):
    return client.get(path, params=query).raise_for_status().json()


def test_put_item_edits_only_the_fields_given(database_client):
    client = database_client
    fields = {"title": "Beloved", "categories": ["novel"], "description": "A house.", "added_at": 9}
    assert client.put("/items/a%2Fnew", json=fields).json() == {"changed": True}
    client.put("/items/a%2Fnew", json={"description": None, "available": False})
    expected = fields | {"description": None, "available": False}
    assert get_json(client, "/items/a%2Fnew").items() >= expected.items()
    assert parse_error(client.put("/items/dune", json={"available": "no"}))[0] == 422

    client.put("/items/ulysses", json={"available": False})
    assert get_recommended_items(client, "ana", method="trust-bfs") == ["ivanhoe"]
    assert client.delete("/items/ivanhoe").json() == {"changed": True}
    assert get_recommended_items(client, "ana", method="trust-bfs") == []
    assert get_json(client, "/items", q="ivanhoe") == []
    assert [client.request(m, "/items/ivanhoe").status_code for m in ("GET", "DELETE")] == [404] * 2


def test_profiles_privacy_dismissals_and_blocks(database_client, database):
    client = database_client
    client.put("/users/ben", json={"name": "Benedict"})
    assert [user["user"] for user in get_json(client, "/users", q="benedict")] == ["ben"]
    trusted_path = "/users/ana/items/ulysses/trusted-ratings"
    assert [entry["name"] for entry in get_json(client, trusted_path)["ratings"]] == ["Benedict"]
    client.put("/users/ben/ratings/ulysses", json={"rating": 5, "private": True})
    assert get_json(client, trusted_path)["ratings"] == []
    assert get_json(client, "/items", q="ulysses")[0]["ratings"] == 1

    client.put("/users/ana/dismissals/ivanhoe")
    assert "ivanhoe" not in get_recommended_items(client, "ana", n=100)
    assert get_json(client, "/users/ana/dismissals") == [{"item": "ivanhoe", "title": "Ivanhoe"}]
    client.put("/users/ana/blocks/dee")
    assert get_json(client, "/users/ana/blocks") == [{"user": "dee"}]
    assert "dee" not in client.get("/users/ana/network").text
    assert get_json(client, "/users/ana/export") == database.export_user("ana").to_dict()
    for path in ("/users/ana/dismissals/ivanhoe", "/users/ana/blocks/dee"):
        assert [client.delete(path).json()["changed"] for _ in range(2)] == [True, False]

    database.set_scale(0, 10)
    wait_until(lambda: get_json(client, "/stats")["rating_scale"] == [0, 10])


def test_a_batch_is_atomic_and_names_the_bad_write(database_client, database):
    client = database_client
    database.set_scale(1, 5)
    rating = {"op": "rate", "user": "zed", "item": 7, "rating": 5}
    for bad_write, expected_text in [
        (rating | {"rating": 9}, "index 1"),
        ({"op": "trust", "user": "zed", "other": "zed"}, "index 1"),
        (rating | {"stars": 1}, "writes.1."),
        ({"op": "forget", "user": "ana"}, "writes.1 "),
    ]:
        status, _, detail = parse_error(client.post("/batch", json={"writes": [rating, bad_write]}))
        assert (status, expected_text in detail) == (422, True), detail
    response = client.post("/batch", json={"writes": [rating] * (MAX_BATCH_WRITES + 1)})
    assert f"at most {MAX_BATCH_WRITES}" in parse_error(response)[2]
    assert client.get("/users/zed").status_code == 404

    writes = [
        rating,
        {"op": "set_item", "item": 7, "title": "Seven"},
        {"op": "block_user", "user": "zed", "other": "ana"},
        {"op": "trust", "user": "zed", "other": "ana", "weight": 0.5},
        {"op": "record_event", "user": "zed", "item": "kim", "kind": "view", "at": 5},
    ]
    assert client.post("/batch", json={"writes": writes}).json() == {"changed": True}
    export = get_json(client, "/users/zed/export")
    assert (export["trusts"], export["blocks"]) == ([{"user": "ana", "weight": 0.5}], [])
    assert export["events"] == [{"item": "kim", "kind": "view", "at": 5}]
    assert get_json(client, "/users/zed/ratings")[0]["title"] == "Seven"


def test_events_count_as_clicks_by_method_and_position(database_client):
    client, path = database_client, "/users/ana/recommendations"
    first_page = get_json(client, path, n=2, method="popular")
    second_page = get_json(client, path, n=2, method="popular", cursor=first_page["next_cursor"])
    untracked_page = get_json(client, path, n=2, method="popular", track=False)
    events = [
        {"user": "ana", "item": page["items"][1]["item"], "kind": kind}
        | {"request_id": page["request_id"]}
        for page in (second_page, untracked_page)
        for kind in ("view", "purchase")
    ]
    client.post("/events", json=events).raise_for_status()
    impressions, clicks = (
        [get_metric(client, name, method="popular", position=str(rank)) for rank in range(1, 6)]
        for name in ("graphrec_impressions_total", "graphrec_clicks_total")
    )
    assert (impressions, clicks) == ([1, 1, 1, 1, 0], [0, 0, 0, 1, 0])
    assert len(get_json(client, "/users/ana/export")["events"]) == 4
    assert (
        "index 1"
        in parse_error(client.post("/events", json=[events[0], events[0] | {"kind": ""}]))[2]
    )


def test_related_lists_equal_those_of_the_python_api(read_only_client, recommender):
    similar = get_json(read_only_client, "/items/ulysses/similar", user="ana", n=3)
    assert similar.pop("request_id").startswith("similar-items.")
    assert similar == recommender.recommend_similar("ulysses", 3, user="ana").to_dict()
    suggestions = get_json(read_only_client, "/users/ana/suggestions", n=3)
    assert suggestions == recommender.recommend_users("ana", 3).to_dict()
    assert suggestions["users"]


def test_feed_options(read_only_client, recommender):
    expected = [entry.item for entry in recommender.recommend("ana", diversity=0.5)]
    assert get_recommended_items(read_only_client, "ana", diversity=0.5) == expected
    assert read_only_client.get("/users/nobody/recommendations").status_code == 404
    assert len(get_recommended_items(read_only_client, "nobody", allow_unknown_user=True)) == 10
    response = read_only_client.get("/users/ana/recommendations", params={"cursor": "stale"})
    assert parse_error(response)[0] == 422


@pytest.mark.parametrize(
    ("path", "query", "expected"),
    [
        ("/users", " ANA ", ["ana", "ana/ratings/dune"]),
        ("/users", "E", ["eve", "ben"]),
        ("/users/ben/followers", "ana", ["ana", "ana/ratings/dune"]),
        ("/users/ben/followers", "WORDS ", ["two words"]),
    ],
)
def test_search_lists_the_closest_match_first(read_only_client, path, query, expected):
    assert [user["user"] for user in get_json(read_only_client, path, q=query, n=2)] == expected


def test_the_network_reports_the_links_of_included_users(read_only_client):
    network = get_json(read_only_client, "/users/ana/network", include=["eve", "nobody"])
    assert (network["trusted"], network["followers"]) == (["ben"], ["dee"])
