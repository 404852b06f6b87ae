"""A real server that requires TLS and refuses every write."""

import subprocess
from dataclasses import replace

import pytest

import graphrec
from graphrec import DatabaseError, UnavailableError
from graphrec.storage.local_server.releases import CURRENT_RELEASE
from tests.neo4j_fixtures import run_cypher

pytestmark = pytest.mark.restart

MOVIES = """
CREATE (ana:Person {personId: 1})-[:FOLLOWS]->(bo:Person {personId: 2}),
       (bo)-[:REVIEWED {stars: 5}]->(:Movie {title: 'Dune'})
"""


def test_a_read_only_database_behind_tls(empty_disposable_server, tmp_path, monkeypatch):
    server, certificate = empty_disposable_server, tmp_path / "public.crt"
    run_cypher(server.start(), MOVIES)
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"),
            *("-subj", "/CN=graphrec", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", tmp_path / "private.key", "-out", certificate),
        ],
        check=True,
        capture_output=True,
    )
    settings = CURRENT_RELEASE.settings | {
        "server.bolt.tls_level": "REQUIRED",
        "dbms.ssl.policy.bolt.enabled": "true",
        "dbms.ssl.policy.bolt.base_directory": str(tmp_path),
        "dbms.ssl.policy.bolt.client_auth": "NONE",
        "server.databases.default_to_read_only": "true",
    }
    release = replace(CURRENT_RELEASE, settings=settings)
    monkeypatch.setattr("graphrec.storage.local_server.server.CURRENT_RELEASE", release)
    server.stop()
    try:
        address = server.start()

        def connect(scheme, **options):
            uri = address.uri.replace("bolt", scheme, 1)
            return graphrec.connect(uri, password=address.password, **options)

        for scheme in ("bolt", "neo4j"):
            with pytest.raises(UnavailableError, match=rf"requires TLS, use {scheme}\+s://"):
                connect(scheme)
            with pytest.raises(UnavailableError, match=r"certificate was rejected \(self.signed"):
                connect(f"{scheme}+s")

        with connect("bolt+ssc") as database:
            mapping = database.infer_mapping().mapping.to_dict()
            with pytest.raises(DatabaseError, match=r"read.only"):
                database.rate("ana", "x", 5)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        for scheme in ("bolt+s", "neo4j+s"):
            with connect(scheme, mapping=mapping) as mapped:
                assert mapped.recommend(1, method="trust-bfs").items[0].item == "Dune"
    finally:
        server.stop()
