"""What others write: ratings and links, data in the wrong shape, and data of their own."""

import re

import pytest

import graphrec
from graphrec import DatabaseError, NotFoundError
from tests.storage.neo4j.helpers import fetch_contents, make_frames

COMMUNITY = make_frames(
    [("ana", "x", 5), ("ana", "y", 1), ("bo", "x", 4), ("bo", "y", 2), ("bo", "z", 5)],
    [("ana", "bo", 1)],
)
BO_RATED_X = "MATCH (u:User {id: 'bo'})-[r:RATED]->(i:Item {id: 'x'}) "


@pytest.fixture(autouse=True)
def community(database):
    database.load(**COMMUNITY)


def items_for(database, user, method):
    return [found.item for found in database.recommend(user, method=method).items]


@pytest.mark.parametrize("method", ["auto", "trust-cf-rw"])
def test_a_rating_or_link_shapes_the_next_answer(database, cypher, method):
    assert items_for(database, "ana", method) == ["z"]
    cypher("MATCH (u:User {id: 'bo'}) CREATE (u)-[:RATED {rating: 5}]->(:Item {id: 'w'})")
    assert sorted(items_for(database, "ana", method)) == ["w", "z"]

    cypher("MATCH (u:User {id: 'bo'}) CREATE (:User {id: 'new'})-[:TRUSTS]->(u)")
    with graphrec.connect() as later:
        assert "bo, whom you trust" in later.recommend("new", method=method).items[0].reason


def test_a_write_between_two_of_ours_is_not_missed(database, cypher):
    assert database.graph.n_ratings == 5
    database.rate("cy", "x", 1)
    cypher(BO_RATED_X + "DELETE r")
    database.rate("di", "x", 1)
    with graphrec.connect() as later:
        assert later.graph.n_ratings == database.graph.n_ratings == 6


def test_cyphers_own_forms_of_time_are_read(database, cypher):
    times = "[datetime('2020-01-01T01:00+01:00'), localdatetime('2020-01-01T00:00'), "
    times += "date('2020-01-01'), 1577836800000, 1577836800]"
    cypher(
        "MATCH ()-[r:RATED]->() WITH collect(r) AS ratings UNWIND range(0, 4) AS n "
        f"WITH ratings[n] AS r, n SET r.at = {times}[n]"
    )
    assert database.graph.times.tolist() == [1577836800] * 5


@pytest.mark.parametrize(
    ("statement", "description", "rating_count"),
    [
        ("REMOVE r.rating", "RATED relationship from 'bo' to 'x' .* no `rating`", 4),
        ("SET r.rating = '4'", "from 'bo' to 'x' .* `rating` set to '4'", 4),
        ("SET r.rating = [4]", r"from 'bo' to 'x' .* `rating` set to \[4\]", 4),
        ("SET r.rating = 0.0 / 0.0", "from 'bo' to 'x' .* `rating` set to nan", 4),
        ("SET r.rating = 1e300", "from 'bo' to 'x' .* `rating` set to 1e", 4),
        ("SET r.at = 'yesterday'", "from 'bo' to 'x' .* `at` set to 'yesterday'", 5),
        ("CREATE (u)-[:RATED {rating: 1}]->(i)", "from 'bo' to 'x' .* more than once", 5),
        ("CREATE (u)-[:RATED]->(i)", "from 'bo' to 'x' .* no `rating`", 5),
        ("CREATE (u)-[:TRUSTS {weight: 'high'}]->(:User {id: 'cy'})", "`weight` set to 'high'", 5),
        ("CREATE (u)-[:TRUSTS]->(:User {id: 7})", r"User .* `id` set to 7 \(integer\)", 5),
        ("REMOVE i.id", "Item in Neo4j has no `id`", 3),
        ("SET i.categories = 'drama'", "Item 'x' .* needs a list of text", 5),
        ("SET i.title = 1984", "Item 'x' .* `title` set to 1984", 5),
    ],
)
def test_a_malformed_record_is_skipped_and_reported(
    database, cypher, statement, description, rating_count
):
    cypher(BO_RATED_X + statement)
    from_subgraph = database.recommend("ana", method="trust-cf-rw").items
    assert [entry.item for entry in from_subgraph] == ["z"]

    graph = database.graph
    assert graph.n_ratings == rating_count
    (record,) = graph.malformed
    assert re.search(description, record.describe())
    assert database.recommend("ana", method="trust-cf-rw").items == from_subgraph


def test_writing_a_doubled_rating_again_mends_it(database, cypher):
    cypher(BO_RATED_X + "CREATE (u)-[:RATED]->(i)")
    database.rate("bo", "x", 3)
    assert database.graph.ratings.values.tolist() == [5, 1, 3, 2, 5]


def test_a_newer_schema_is_refused_for_reads_and_writes(database, cypher):
    cypher("MATCH (schema:Graphrec {key: 'schema'}) SET schema.version = 99")
    for attempt in (
        database.stats,
        database.reset,
        lambda: database.recommend("ana", method="cf-user"),
        lambda: database.recommend("ana"),
        lambda: database.rate("ana", "z", 1),
        lambda: database.load(**COMMUNITY),
    ):
        with pytest.raises(DatabaseError, match=r"schema version 99.*Upgrade graphrec"):
            attempt()
    assert len(cypher("MATCH ()-[r:RATED]->() RETURN r")) == 5


@pytest.mark.parametrize(
    ("delete", "users_left"),
    [
        (lambda database: database.forget("bo"), ["ana"]),
        (lambda database: database.reset(), []),
        (
            lambda database: database.load(
                **make_frames([("cy", "w", 1)], [("cy", "di", 1)]), replace=True
            ),
            ["cy", "di"],
        ),
    ],
    ids=["forget", "reset", "replace"],
)
def test_deleting_leaves_other_data_alone(database, cypher, delete, users_left):
    cypher(
        BO_RATED_X + "SET i.price = 9 CREATE (u)-[:OWNS]->(car:Car {id: 'car'}), "
        "(u)-[:RATED {stars: 3}]->(car), (:Bank {id: 'bank'})-[:TRUSTS]->(u), (:User {name: 'x'})"
    )
    theirs = """
        RETURN COLLECT { MATCH (a)-[r]->(b) WHERE a:Bank OR b:Car
                         RETURN [a.id, type(r), b.id] ORDER BY type(r) },
               COLLECT { MATCH (n) RETURN DISTINCT coalesce(n.price, n.name) AS v ORDER BY v }"""
    before = cypher(theirs)

    delete(database)

    assert cypher(theirs) == before
    assert fetch_contents(database)["users"] == users_left
    assert database.stats()["users"] == len(users_left)
    for method in ("auto", "cf-user", "trust-bfs"):
        with pytest.raises(NotFoundError):
            database.recommend("bo", method=method)
    database.rate("bo", "x", 1)
    assert "bo" in database.graph.users


def test_other_data_on_our_nodes_does_not_disturb_an_answer(database, cypher):
    before = fetch_contents(database), items_for(database, "ana", "trust-cf-rw")
    cypher(
        BO_RATED_X
        + "CREATE (u)-[:RATED {stars: 3}]->(car:Car), (u)-[:TRUSTS {weight: 'a'}]->(car), "
        "(car)-[:RATED]->(i)"
    )
    assert (fetch_contents(database), items_for(database, "ana", "trust-cf-rw")) == before
    assert database.stats()["ratings"] == 5
