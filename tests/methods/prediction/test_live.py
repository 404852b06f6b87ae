import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphrec
from graphrec.api.subgraphs import fetch_pair_subgraph
from graphrec.errors import UnknownItemError, UnknownUserError
from graphrec.methods.registry import PREDICTORS
from graphrec.methods.settings import MethodSettings
from tests.commands import run_command
from tests.graphs import generate_graph
from tests.methods.prediction.helpers import sample_pairs
from tests.neo4j_fixtures import run_cypher

GRAPH = generate_graph(0, n_ratings=220, n_links=70)
CASES = [
    *((name, {}) for name in PREDICTORS),
    ("citem", {"trust_level": "profile", "threshold": 0.3}),
    ("moletrust", {"depth": 3}),
]


@pytest.fixture
def database(empty_neo4j):
    with graphrec.connect() as database:
        database.load(*GRAPH.to_frames())
        yield database


def predict_from_subgraph(pair, method, options):
    """On a new connection, which has no copy of the graph to answer from."""
    with graphrec.connect() as fresh:
        fresh.replica.snapshots.delete()
        return fresh.predict(*pair, method, **options)


def test_cypher_files_and_bulk_agree(database, tmp_path):
    database.export(tmp_path)
    files = graphrec.from_files(tmp_path / "ratings.csv", tmp_path / "trust.csv")
    pairs = sample_pairs(GRAPH, 12)
    for method, options in CASES:
        live = [predict_from_subgraph(pair, method, options) for pair in pairs]
        assert live == [files.predict(*pair, method, **options) for pair in pairs]
        bulk = database.predict_pairs(pd.DataFrame(pairs), method, **options)["prediction"]
        assert bulk.notna().any()
        assert_allclose(np.array([one.prediction for one in live], float), bulk, atol=1e-9)


def test_one_pair_fetches_only_its_part_and_sees_the_latest_scale(database):
    def fetch(user, item):
        return fetch_pair_subgraph(
            database.store, user, item, PREDICTORS["citem"], MethodSettings()
        )

    subgraph = fetch("u1", "i20")
    assert (subgraph.n_ratings < GRAPH.n_ratings / 2, subgraph.scale) == (True, (1, 5))
    database.clear_scale()
    database.rate("far", "away", 10)
    assert fetch("u1", "i20").scale == (1, 10)
    with pytest.raises(UnknownUserError):
        fetch("nobody", "i20")
    with pytest.raises(UnknownItemError):
        fetch("u1", "nothing")


def test_subgraph_ignores_the_same_outlier(database):
    database.clear_scale()
    database.rate("u1", "i3", 1e9)
    whole = graphrec.Recommender(database.graph)
    truster = GRAPH.users[GRAPH.trusters.get_row_indices(GRAPH.get_user_index("u1"))[0]]
    for method in ("citem", "tidaltrust", "moletrust"):
        for pair in [(truster, "i3"), (truster, "i0"), ("u1", "i0")]:
            subgraph = fetch_pair_subgraph(
                database.store, *pair, PREDICTORS[method], MethodSettings()
            )
            actual = graphrec.Recommender(subgraph or whole.graph).predict(*pair, method)
            assert actual == whole.predict(*pair, method)


def test_reputation_is_written_onto_the_graph(database, empty_neo4j):
    payload = json.loads(run_command("reputation", "--write", "--format", "json").stdout)
    users = run_cypher(empty_neo4j, "MATCH (u:User) RETURN u.id, u.reputation")
    assert dict(map(tuple, users)) == {row["user"]: row["trust"] for row in payload["users"]}
    rated = run_cypher(empty_neo4j, "MATCH (u)-[r:RATED]->(i) RETURN u.id, i.id, r.reputation")
    assert set(map(tuple, rated)) == {
        (user, row.item, row.trust)
        for user in GRAPH.users
        for row in database.reputation(user).items
    }


def test_an_item_that_most_users_rated_needs_the_whole_graph(database):
    database.load(pd.DataFrame({"user": range(300), "item": "hit", "rating": 4}))
    assert (
        fetch_pair_subgraph(database.store, "u1", "hit", PREDICTORS["resnick"], MethodSettings())
        is None
    )


def test_a_new_process_predicts_from_a_current_snapshot_and_the_log(database, monkeypatch):
    database.refresh()
    database.rate("u1", "i20", 1)
    expected = database.predict("u2", "i20", "resnick")
    monkeypatch.setattr("graphrec.api.subgraphs.Subgraph", None)
    with graphrec.connect() as fresh:
        assert fresh.predict("u2", "i20", "resnick") == expected
        assert fresh.replica.graph.sequence == database.replica.graph.sequence
