"""`graphrec serve --workers 2` on Neo4j. The tests share one service, and the last one kills it."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

import graphrec
from graphrec.replication import follower
from graphrec.storage.neo4j import store
from tests.commands import run_command
from tests.neo4j_fixtures import delete_everything
from tests.service.processes import has_exited, is_listening, run_serve_command
from tests.service.running import (
    drop_request_id,
    get_metric,
    get_recommended_items,
    open_request,
    parse_error,
    run_service,
    wait_until,
)
from tests.storage.neo4j.helpers import make_random_frames

# Large enough for `auto` to learn, so that each refit changes the scores.
FRAMES = make_random_frames(2, n_users=150, n_items=80, n_ratings=3000)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module", autouse=True)
def private_environment(neo4j_address, home):
    """Replace the per-test environment by one that all tests share with the service."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHREC_HOME", str(home))
        patch.setenv("NEO4J_URI", neo4j_address.uri)
        patch.setenv("NEO4J_USERNAME", neo4j_address.username)
        patch.setenv("NEO4J_PASSWORD", neo4j_address.password)
        patch.delenv("NEO4J_DATABASE", raising=False)
        yield


@pytest.fixture(scope="module")
def database(neo4j_address, private_environment):
    delete_everything(neo4j_address)
    with graphrec.connect() as database:
        database.load(**FRAMES)
        yield database


@pytest.fixture(scope="module")
def service(database, tmp_path_factory):
    log_directory = tmp_path_factory.mktemp("log")
    with run_serve_command(log_directory, "--workers", 2, "--refit-delay", 1) as service:
        yield service
        assert "Traceback" not in service.read_log()


def count_connections(worker):
    return sum(c.status == psutil.CONN_ESTABLISHED for c in worker.net_connections("tcp"))


def get_lists(service, user):
    return [
        drop_request_id(client.get(f"/users/{user}/recommendations").json())
        for client in service.clients
    ]


def test_a_burst_of_connections_is_spread_over_the_workers(service):
    with ExitStack() as stack:
        connections = [
            stack.enter_context(open_request(service.url, "GET /stats")) for _ in range(32)
        ]
        assert {connection.getresponse().status for connection in connections} == {200}
        assert min(map(count_connections, service.list_workers())) >= 8


def test_an_acknowledged_write_shapes_the_next_answer_from_every_worker(service):
    def write_and_read(index):
        user = f"new{index}"
        for step in range(1, 8):
            path = f"/users/{user}/ratings/i{step}"
            service.clients[index].put(path, json={"rating": 5}).raise_for_status()
            for client in service.clients:
                assert client.get(f"/users/{user}").json()["ratings"] == step
            assert f"i{step}" not in get_recommended_items(service.clients[index - 1], user, n=100)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write_and_read, range(len(service.clients))))


def test_workers_answer_as_a_fresh_process_with_the_same_model(service, database):
    service.clients[0].put("/users/u1/trusts/u2").raise_for_status()
    fresh = graphrec.Recommender(database.store.fetch_graph(), models=database.models)
    assert get_lists(service, "u1") == [drop_request_id(fresh.recommend("u1").to_dict())] * len(
        service.clients
    )
    for client in service.clients:
        assert client.get("/users/u1/predictions/i3").json() == fresh.predict("u1", "i3").to_dict()


def test_community_writes_and_feedback_span_the_workers(service):
    pages = [
        client.get("/users/u3/recommendations", params={"method": "popular"}).json()
        for client in service.clients
    ]
    item_id = pages[0]["items"][1]["item"]
    click = {"op": "record_event", "user": "u3", "item": item_id, "kind": "view", "at": 1}
    writes = [
        click | {"request_id": pages[0]["request_id"]},
        {"op": "dismiss_item", "user": "u3", "item": item_id},
    ]
    for client in service.clients:
        client.post("/batch", json={"writes": writes}).raise_for_status()
    labels = {"method": "popular", "position": "2"}
    for client in service.clients:
        assert get_metric(client, "graphrec_impressions_total", **labels) == len(pages)
        assert get_metric(client, "graphrec_clicks_total", **labels) == 1
        assert item_id not in get_recommended_items(client, "u3", n=100)
        assert client.get(f"/items/{item_id}/similar", params={"user": "u3"}).json()["items"]
        assert client.get("/users/u3/suggestions").json()["users"]
        assert client.get("/stats").json()["demo"] is False


def test_a_sequence_from_another_service_is_visible_at_once(service, monkeypatch):
    # The second service never polls by itself, so only the header can bring it up to date.
    monkeypatch.setattr(follower, "POLL_SECONDS", 3_600)
    with graphrec.connect() as database, run_service(database) as other:
        for index, (writer, reader) in enumerate(
            [(service.clients[0], other), (other, service.clients[0])] * 3
        ):
            response = writer.put(f"/users/remote/ratings/i{index}", json={"rating": 4})
            assert response.json() == {"changed": True}
            headers = {"Graphrec-Sequence": response.headers["Graphrec-Sequence"]}
            assert reader.get("/users/remote", headers=headers).json()["ratings"] == index + 1


@pytest.mark.parametrize(
    ("sequence", "expected_detail"),
    [("99999999", "the latest write"), ("-1", "whole number"), ("9" * 5_000, "whole number")],
    ids=["unknown", "negative", "long"],
)
def test_an_invalid_sequence_is_refused(service, sequence, expected_detail):
    response = service.clients[0].get("/stats", headers={"Graphrec-Sequence": sequence})
    status, _, detail = parse_error(response)
    assert (status, expected_detail in detail) == (422, True)


def test_a_dead_worker_is_replaced_and_metrics_cover_all_workers(service):
    def count_requests(client):
        labels = {"method": "GET", "route": "/users/{user}/trusts", "status": "200"}
        return get_metric(client, "graphrec_requests_total", **labels)

    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(open_request(service.url, "GET /users/u1/trusts")).getresponse()
    service.clients[0].put("/users/survivor/ratings/i1", json={"rating": 2}).raise_for_status()
    workers = service.list_workers()
    for worker in workers:
        worker.kill()
    wait_until(lambda: service.read_log().count("Starting another") == len(workers))
    with httpx.Client(base_url=service.url, trust_env=False, timeout=60) as new_client:
        wait_until(lambda: get_metric(new_client, "graphrec_workers") == 2)
    for client in service.clients:
        assert client.get("/users/survivor").json()["ratings"] == 1
        assert count_requests(client) == 8


def test_a_user_forgotten_by_the_cli_leaves_every_worker_snapshot_and_model(
    service, database, home
):
    def read_snapshots():
        """Return the snapshot on disk, and those that any process of the service has open."""
        processes = [psutil.Process(service.process.pid), *service.list_workers()]
        paths = list(home.rglob("graph.snapshot"))
        for process in processes:
            descriptors = Path(f"/proc/{process.pid}/fd").glob("*")
            paths += [path for path in descriptors if "graph.snapshot" in str(path.resolve())]
        contents = []
        for path in paths:
            with suppress(FileNotFoundError):
                contents.append(path.read_bytes())
        return contents

    user_id = b"u149"
    assert all(user_id in content for content in read_snapshots())
    run_command("forget", user_id.decode(), "--yes")
    wait_until(lambda: service.clients[0].get("/users/u149").status_code == 404)
    assert {client.get("/users/u149").status_code for client in service.clients} == {404}
    wait_until(lambda: {user_id in content for content in read_snapshots()} == {False})

    # No request reaches the service until it has saved a new model.
    wait_until(lambda: list(home.rglob("neural_ranker.model")), timeout_seconds=300)
    expected = graphrec.Recommender(database.store.fetch_graph()).recommend("u1").to_dict()
    wait_until(
        lambda: get_lists(service, "u1") == [drop_request_id(expected)] * len(service.clients)
    )


def test_a_killed_replace_leaves_the_last_complete_graph_in_service(service, database, monkeypatch):
    expected_lists, replacement = get_lists(service, "u100"), make_random_frames(3)
    with monkeypatch.context() as patch:
        # This call follows the last deletion, and precedes marking the load as finished.
        patch.setattr(store, "truncate_log", lambda _: sys.exit())
        with pytest.raises(SystemExit):
            database.load(**replacement, replace=True)
    assert database.store.fetch_counts()["users"] < 100
    assert "unfinished" in service.clients[0].get("/health").json()["detail"]
    with graphrec.connect() as restarted_database, run_service(restarted_database) as restarted:
        assert (
            drop_request_id(restarted.get("/users/u100/recommendations").json())
            == expected_lists[0]
        )
    assert get_lists(service, "u100") == expected_lists

    database.load(**replacement, replace=True)
    wait_until(lambda: service.clients[0].get("/users/u100").status_code == 404)


def test_every_process_exits_with_the_supervisor(service):
    descendants = psutil.Process(service.process.pid).children(recursive=True)
    service.process.kill()
    wait_until(lambda: all(map(has_exited, descendants)), timeout_seconds=60)
    assert not is_listening(service.url)
