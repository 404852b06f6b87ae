import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import graphrec
from graphrec.replication import follower
from graphrec.service import coordinator
from tests.neo4j_fixtures import kill_server, run_cypher
from tests.service.running import (
    SPECIAL_IDS,
    build_path,
    get_recommended_items,
    make_sample_frames,
    parse_error,
    run_service,
    wait_until,
)

USER_RATINGS_QUERY = "MATCH (:User {id: $user})-[r:RATED]->(i:Item) RETURN i.id, r.rating"


def fetch_stored_ratings(address, user):
    return dict(map(tuple, run_cypher(address, USER_RATINGS_QUERY, user=user)))


def test_writes_are_committed_and_visible_to_the_next_read(database_client, database, empty_neo4j):
    assert database_client.put("/users/new/trusts/eve").json() == {"changed": True}
    assert get_recommended_items(database_client, "new", n=1) == ["walden"]
    assert database.recommend("new", 1).items[0].item == "walden"

    assert database_client.put("/users/new/ratings/walden", json={"rating": 4.5}).json() == {
        "changed": True
    }
    assert "walden" not in get_recommended_items(database_client, "new", n=100)
    assert fetch_stored_ratings(empty_neo4j, "new") == {"walden": 4.5}

    assert database_client.delete("/users/new/ratings/walden").json() == {"changed": True}
    assert database_client.delete("/users/new/ratings/walden").json() == {"changed": False}
    assert get_recommended_items(database_client, "new", n=1) == ["walden"]
    assert fetch_stored_ratings(empty_neo4j, "new") == {}

    database_client.put("/users/new/trusts/eve", json={"weight": 0.5})
    assert database_client.get("/users/new/trusts").json() == [{"user": "eve", "weight": 0.5}]
    assert database_client.delete("/users/new/trusts/eve").json() == {"changed": True}
    assert get_recommended_items(database_client, "new", method="trust-bfs") == []


def test_forgotten_user_is_absent_from_responses_and_files(database_client, database, tmp_path):
    database_client.put("/users/secretive/ratings/walden", json={"rating": 5})
    database_client.put("/users/ana/trusts/secretive")
    assert "secretive" in database.graph.users
    assert "secretive" in database_client.get("/users/ana/recommendations").text

    assert database_client.delete("/users/secretive").json() == {"changed": True}
    assert "secretive" not in database_client.get("/users/ana/recommendations").text
    assert database_client.get("/users/secretive/recommendations").status_code == 404
    assert database_client.delete("/users/secretive").status_code == 404
    files = [file for file in (tmp_path / "home").rglob("*") if file.is_file()]
    assert [file for file in files if b"secretive" in file.read_bytes()] == []


def test_any_id_is_stored_exactly(database_client, empty_neo4j):
    for special_id in SPECIAL_IDS:
        database_client.put(
            build_path("users", "李/new", "ratings", special_id), json={"rating": 3}
        ).raise_for_status()
    assert fetch_stored_ratings(empty_neo4j, "李/new") == dict.fromkeys(SPECIAL_IDS, 3)
    database_client.delete(build_path("users", "ana/ratings/dune")).raise_for_status()
    assert fetch_stored_ratings(empty_neo4j, "ana") == {"dune": 5, "emma": 1}


def test_invalid_write_changes_nothing(database_client, database):
    initial_value = database.store.fetch_version()
    for body, expected_detail in [
        (b"", "The body: Field required"),
        (b"{rating: 5}", "not valid JSON"),
        (b'{"rating": "5"}', "rating in the body"),
        (b'{"rating": true}', "rating in the body"),
        (b'{"rating": NaN}', "finite"),
        (b'{"rating": 1e300}', "finite number within"),
        (b'{"rating": 5, "stars": 4}', "stars in the body"),
    ]:
        status, _, detail = parse_error(database_client.put("/users/ana/ratings/kim", content=body))
        assert (status, expected_detail in detail) == (422, True), detail
    assert "themselves" in parse_error(database_client.put("/users/ana/trusts/ana"))[2]
    assert parse_error(database_client.put("/users/ana/trusts/eve", json={"weight": 0}))[0] == 422
    assert parse_error(database_client.delete("/users/ana/", follow_redirects=True))[0] == 404
    cross_origin_headers = {"Origin": "http://elsewhere.example"}
    assert parse_error(database_client.delete("/users/ana", headers=cross_origin_headers))[0] == 403
    assert database.store.fetch_version() == initial_value


def test_writers_see_their_own_writes_while_another_client_writes(database_client, database):
    def write_and_read(number):
        for item in map(str, range(5)):
            database.rate("outsider", f"{number}-{item}", 3)
            database_client.put(
                f"/users/w{number}/ratings/{item}", json={"rating": 4}
            ).raise_for_status()
            assert database_client.get(f"/users/w{number}").json()["ratings"] == int(item) + 1
            assert item not in get_recommended_items(database_client, f"w{number}", n=100)

    initial_value = database.stats()["ratings"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_and_read, range(8)))
    assert database.stats()["ratings"] == initial_value + 80
    wait_until(lambda: database_client.get("/stats").json()["ratings"] == initial_value + 80)


def test_raw_cypher_is_visible_and_malformed_data_is_reported(
    database_client, database, empty_neo4j
):
    pair = "MATCH (ben:User {id: 'ben'}), (walden:Item {id: 'walden'})"
    run_cypher(empty_neo4j, f"{pair} CREATE (ben)-[:RATED]->(walden)")
    wait_until(lambda: database_client.get("/health").json()["status"] == "degraded")
    assert "walden" in database_client.get("/health").json()["detail"]
    assert database_client.get("/stats").json()["malformed"] == 1
    assert get_recommended_items(database_client, "ana", method="trust-bfs") == [
        "ivanhoe",
        "ulysses",
    ]

    database.forget("dee")
    wait_until(lambda: database_client.get("/users/dee").status_code == 404)

    run_cypher(empty_neo4j, f"{pair} MATCH (ben)-[r:RATED]->(walden) SET r.rating = 5.0")
    wait_until(
        lambda: "walden" in get_recommended_items(database_client, "ana", method="trust-bfs")
    )
    wait_until(lambda: database_client.get("/health").json()["status"] == "ok")


def test_service_follows_a_reset_and_load_through_its_own_database_object(empty_neo4j):
    with graphrec.connect() as database, run_service(database) as client:
        database.load(*make_sample_frames())
        wait_until(lambda: client.get("/users/ana").is_success)
        client.put("/users/ana/ratings/kim", json={"rating": 3}).raise_for_status()
        assert client.get("/users/ana").json()["ratings"] == 3
        database.reset()
        wait_until(lambda: client.get("/users/ana").status_code == 404)


def test_no_poll_outlives_the_service(database, monkeypatch):
    def poll_slowly():
        is_polling.set()
        time.sleep(0.3)

    is_polling = threading.Event()
    with run_service(database):
        monkeypatch.setattr(database.replica, "poll", poll_slowly)
        assert is_polling.wait(10)
    assert follower.THREAD_NAME not in {thread.name for thread in threading.enumerate()}


def test_an_empty_database_can_be_served_and_filled(empty_neo4j):
    with graphrec.connect() as database, run_service(database) as client:
        assert client.post("/recommendations", json={}).json()["items"] == []
        client.put("/users/ben/ratings/dune", json={"rating": 5})
        client.put("/users/ana/trusts/ben")
        assert get_recommended_items(client, "ana") == ["dune"]


@pytest.mark.restart
def test_reads_continue_while_neo4j_is_suspended_or_killed(
    disposable_server, disposable_home, tmp_path
):
    def assert_degraded():
        health = client.get("/health").json()
        assert (health["status"], health["neo4j"]) == ("degraded", "down")
        response = client.put("/users/eve/ratings/kim", json={"rating": 1})
        assert parse_error(response)[:2] == (503, "database_unavailable")
        assert "ulysses" not in get_recommended_items(client, "ana")

    # The spare server acts as the demo's, whose outage has a remedy of its own.
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "demo").symlink_to(disposable_home, target_is_directory=True)
    with graphrec.connect(demo=True) as database:
        database.load(*make_sample_frames(), replace=True)
        with run_service(database) as client:
            client.put("/users/ana/ratings/ulysses", json={"rating": 2}).raise_for_status()
            with pytest.MonkeyPatch.context() as short_timeouts:
                short_timeouts.setattr(coordinator, "PROBE_TIMEOUT_SECONDS", 0.2)
                short_timeouts.setattr(coordinator, "WRITE_TIMEOUT_SECONDS", 0.2)
                psutil.Process(disposable_server.get_status().pid).suspend()
                try:
                    assert_degraded()
                finally:
                    kill_server(disposable_server)
            assert_degraded()
            assert client.get("/stats").json()["demo"]
            for response in (client.get("/health"), client.put("/users/eve")):
                assert "`graphrec --demo db start`" in response.json()["detail"]
            wait_until(lambda: "graphrec_in_step 0.0" in client.get("/metrics").text)

            address = disposable_server.start()
            wait_until(lambda: client.get("/health").json()["status"] == "ok")
            assert client.get("/users/eve").json()["ratings"] == 1
            # A server that has just started may plan the query for longer than the write timeout.
            wait_until(lambda: client.put("/users/ana/ratings/kim", json={"rating": 3}).is_success)
            assert fetch_stored_ratings(address, "ana") == {
                "dune": 5,
                "emma": 1,
                "ulysses": 2,
                "kim": 3,
            }
        database.reset()
