"""Lagging readers, elections, restores and latency, simulated by proxies before a real server."""

import base64
import socket
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread, Timer

import pytest

import graphrec
from graphrec import DatabaseError, UnavailableError
from graphrec.storage.neo4j.versions import DATABASE_ID_END, parse_bookmark
from tests.storage.neo4j.bolt_proxy import BoltProxy
from tests.storage.neo4j.helpers import make_frames

NOT_A_LEADER = "Neo.ClientError.Cluster.NotALeader"
BOOKMARK_TIMEOUT = "Neo.TransientError.Transaction.BookmarkTimeout"


@pytest.fixture
def reader(empty_neo4j):
    with BoltProxy(empty_neo4j.uri) as proxy:
        yield proxy


@pytest.fixture
def leader(empty_neo4j, database, reader, monkeypatch):
    """The writer of a two-member cluster that holds two users, and that NEO4J_URI names."""
    database.load(**make_frames([("ana", "x", 5), ("bo", "x", 4)], [("ana", "bo", 1)]))
    with BoltProxy(empty_neo4j.uri) as proxy:
        proxy.readers = [reader]
        monkeypatch.setenv("NEO4J_URI", f"neo4j://{proxy.address}")
        yield proxy


def build_bookmark(prefix, transaction_number):
    return (
        "FB:"
        + base64.b64encode(prefix + b"\xca" + transaction_number.to_bytes(4) + b"\x90").decode()
    )


def test_a_lagging_reader_does_not_restore_a_forgotten_user(leader, reader):
    with graphrec.connect() as routed:
        assert list(routed.graph.users) == ["ana", "bo"]
        reader.is_lagging = True
        assert not routed.refresh()
        assert reader.replay_count

        assert routed.forget("bo")
        assert list(routed.graph.users) == ["ana"]


def test_a_new_connection_starts_from_the_leaders_version(leader, reader, database):
    with graphrec.connect() as routed:
        assert list(routed.graph.users) == ["ana", "bo"]
    reader.is_lagging = True
    database.forget("bo")
    with graphrec.connect() as routed:
        assert list(routed.graph.users) == ["ana"]


def test_a_cluster_with_no_writer_is_readable_and_writes_wait_for_the_election(leader):
    leader.writers = []
    with graphrec.connect() as routed:
        assert routed.stats()["users"] == 2
        Timer(0.2, leader.writers.append, [leader]).start()
        assert routed.rate("cy", "x", 3)


@pytest.mark.parametrize(
    "code",
    [
        NOT_A_LEADER,
        "Neo.ClientError.General.ForbiddenOnReadOnlyDatabase",
        "Neo.TransientError.General.DatabaseUnavailable",
        "Neo.TransientError.Cluster.ReplicationFailure",
    ],
)
def test_transient_errors_are_retried(leader, reader, code):
    with graphrec.connect() as routed:
        leader.failure_codes = [code] * 3
        assert routed.rate("cy", "x", 3)
        assert not leader.failure_codes
        leader.failure_codes, reader.failure_codes = [code] * 3, [BOOKMARK_TIMEOUT]
        assert routed.forget("bo")
        assert list(routed.graph.users) == ["ana", "cy"]
        assert leader.failure_codes == reader.failure_codes == []


def test_retries_are_bounded_and_the_error_names_the_cause(leader, monkeypatch):
    monkeypatch.setattr("graphrec.storage.neo4j.connection.TRANSIENT_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setenv("NEO4J_URI", f"bolt://{leader.address}")
    with graphrec.connect() as direct:
        leader.failure_codes = [NOT_A_LEADER] * 1_000
        with pytest.raises(UnavailableError, match=r"not the leader\. Use a neo4j:// URI"):
            direct.rate("cy", "x", 3)
        leader.failure_codes = ["Neo.TransientError.General.OutOfMemoryError"] * 2
        with pytest.raises(DatabaseError, match="OutOfMemoryError"):
            direct.stats()
        assert len(leader.failure_codes) == 1


def test_bookmarks_from_before_a_restore_are_discarded(leader, reader):
    def advance_bookmark(bookmark):
        prefix = base64.b64decode(bookmark[3:])[:DATABASE_ID_END]
        return build_bookmark(prefix, parse_bookmark(bookmark)[1] + 1_000)

    with graphrec.connect() as routed:
        version = routed.store.fetch_version()
        reader.rewrite_bookmark = advance_bookmark
        assert routed.store.fetch_version() != version
        reader.rewrite_bookmark, reader.failure_codes = str, [BOOKMARK_TIMEOUT]
        assert routed.store.fetch_version() == version


def test_bookmarks_of_a_dropped_database_are_discarded(leader, reader):
    with graphrec.connect() as routed:
        version = routed.store.fetch_version()
        reader.rewrite_bookmark = lambda _: build_bookmark(b"\x91\xcc\x10" + bytes(range(16)), 5)
        assert routed.store.fetch_version() != version
        reader.rewrite_bookmark = str
        assert routed.store.fetch_version() == version


def test_a_round_trip_of_600_ms_is_no_outage(leader, reader):
    leader.round_trip_seconds = reader.round_trip_seconds = 0.6
    start_time = time.monotonic()
    with graphrec.connect() as routed:
        assert time.monotonic() - start_time > 3
        leader.round_trip_seconds = reader.round_trip_seconds = 0
        assert routed.stats()["users"] == 2


def test_an_unreachable_advertised_address_is_named(leader, reader, monkeypatch):
    monkeypatch.setattr("graphrec.storage.neo4j.connection.TRANSIENT_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        reader.address = f"127.0.0.1:{closed_socket.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="advertised addresses"):
            graphrec.connect()


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_tls_to_a_server_without_it_is_named(empty_neo4j, scheme):
    with pytest.raises(UnavailableError, match=f"TLS handshake failed.* use {scheme}://"):
        graphrec.connect(empty_neo4j.uri.replace("bolt", f"{scheme}+s", 1))


def test_an_http_port_is_named():
    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            self.request.recv(1024)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.handle_request).start()
        with pytest.raises(UnavailableError, match="serves HTTP"):
            graphrec.connect(f"bolt://127.0.0.1:{server.server_port}")
