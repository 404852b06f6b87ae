"""A mapped graph gives the results of the same data in files, and is never written to."""

import json
import re
import tomllib

import pytest

import graphrec
from graphrec import InputError, NotFoundError
from graphrec.storage.neo4j.inferred_mapping import InferredMapping
from graphrec.storage.neo4j.mapping import load_mapping
from tests.commands import run_command
from tests.service.running import parse_error, run_service, wait_until
from tests.storage.neo4j.foreign_graphs import (
    MOVIES_MAPPING,
    change_mapping,
    create_graph,
    index_ids,
    make_tables,
    select_mapped_columns,
    to_datetime,
)
from tests.storage.neo4j.helpers import RecordingProgress, fetch_contents, get_contents, make_frames

SPECIAL_NAMES = {
    "user": {"label": "Us`er $user {id: 1}", "id": "i`d\\u0060 // x"},
    "item": {"label": "User", "id": "item.id", "title": "$item", "categories": "a\n// b"},
    "rating": {"type": "TRUSTS", "value": "weight", "time": "`", "direction": "incoming"},
    "trust": {"type": "]->() DELETE n //:RATED", "weight": "rating", "direction": "incoming"},
}
WEIGHTED_FRIENDS = {"type": "KNOWS", "weight": "strength", "time": "since", "direction": "both"}
# The mapping, the number of repeated relationships, and the arguments of `create_graph`.
VARIANTS = {
    "movies": (MOVIES_MAPPING, 0, {}),
    "special-names": (
        SPECIAL_NAMES,
        0,
        {"encode_id": str, "encode_value": str, "encode_time": lambda seconds: seconds * 1000},
    ),
    "repeats": (
        change_mapping({"trust": WEIGHTED_FRIENDS}),
        40,
        {"encode_id": float, "encode_time": lambda seconds: to_datetime(seconds).date()},
    ),
    "play-counts": (
        change_mapping({"rating.repeats": "sum", "trust.direction": "both"}),
        40,
        {"encode_time": lambda seconds: to_datetime(seconds).isoformat()},
    ),
    "no-values": (
        change_mapping({"rating.value": None, "trust": None, "item.categories": None}),
        40,
        {"encode_time": lambda seconds: to_datetime(seconds).replace(tzinfo=None)},
    ),
}


def write_mapping(path, tables):
    counts = dict.fromkeys(("users", "items", "ratings", "trusts"), 0)
    path.write_text(InferredMapping(load_mapping(tables), counts, {}, []).to_toml())
    return path


def assert_same_results(mapping, files, users, uses_subgraphs=True):
    """Compare one-user queries, and then the whole graph, with `files`."""
    with graphrec.connect(mapping=mapping, progress=(progress := RecordingProgress())) as mapped:
        category = "drama" if files.graph.catalog.categories else None
        for user in users:
            for method in ("cf-user", "trust-bfs", "trust-cf-rw"):
                assert mapped.recommend(user, 4, method) == files.recommend(user, 4, method)
            arguments = user, 4, "trust-cf"
            expected = files.recommend(*arguments, category=category)
            assert mapped.recommend(*arguments, category=category) == expected
        assert (progress.tasks == []) == uses_subgraphs
        for user in users[:2]:
            item = files.graph.items[3]
            assert mapped.explain(user, item, "trust-cf") == files.explain(user, item, "trust-cf")
            assert mapped.predict(user, item, "resnick") == files.predict(user, item, "resnick")
        assert fetch_contents(mapped) == get_contents(files.graph)
        return progress.notes


@pytest.fixture
def movies(foreign_cypher, tmp_path):
    """The path of the mapping of a small graph of people and movies."""
    create_graph(foreign_cypher, MOVIES_MAPPING, make_tables())
    return write_mapping(tmp_path / "mapping.toml", MOVIES_MAPPING)


@pytest.mark.parametrize("name", VARIANTS)
def test_results_equal_those_from_files(foreign_cypher, small_batches, name):
    mapping, repeat_count, encodings = VARIANTS[name]
    tables = make_tables(repeat_count=repeat_count)
    create_graph(foreign_cypher, mapping, tables, **encodings)
    index_ids(foreign_cypher, mapping)
    files = graphrec.from_files(**select_mapped_columns(tables, mapping))
    assert assert_same_results(mapping, files, files.graph.users.ids[::7]) == []


def test_duplicate_ids_merge_and_nodes_without_an_id_are_reported(foreign_cypher, small_batches):
    mapping, tables = change_mapping({"item.categories": "genres"}), make_tables()
    create_graph(foreign_cypher, mapping, tables)
    foreign_cypher(
        """MATCH (p:Person)-[r:REVIEWED]->(m) WHERE p.personId < 8 AND r.stars > 3
        CREATE (:Person {personId: toString(p.personId)})-[copy:REVIEWED]->(:Movie {title: m.title})
        SET copy = properties(r) DELETE r"""
    )
    foreign_cypher("UNWIND range(1, 20) AS n CREATE (:Person {personId: 3})")
    foreign_cypher(
        """MATCH (p:Person {personId: 1}), (m:Movie) WITH p, m LIMIT 1
        CREATE (p)-[:FOLLOWS]->(:Person)-[:REVIEWED {stars: 5}]->(m), (:Person {personId: 1.5}),
               (p)-[:REVIEWED {stars: 5}]->(:Book {title: 'x'}), (:Person {name: 'unrelated'})"""
    )
    index_ids(foreign_cypher, mapping, is_unique=False)
    files = graphrec.from_files(**select_mapped_columns(tables, mapping))
    with graphrec.connect(mapping=mapping) as mapped:
        for user, method in zip(
            "1237", ("cf-user", "trust-cf", "trust-bfs", "trust-cf-rw"), strict=True
        ):
            assert mapped.recommend(user, 9, method).items == files.recommend(user, 9, method).items
        assert mapped.replica.graph is None
        assert fetch_contents(mapped) == get_contents(files.graph)
        descriptions = sorted(record.describe() for record in mapped.graph.malformed)
    assert len(descriptions) == 2
    assert "Person in Neo4j has `personId` set to 1.5" in descriptions[0]
    assert "Person in Neo4j has no `personId`" in descriptions[1]


def test_one_label_for_users_and_items_with_negative_links_as_blocks(foreign_cypher):
    ratings = [(1, 2, 5), (2, 3, 4), (2, 4, 2), (3, 4, 5), (3, 5, 1), (4, 4, 3), (5, 1, 3)]
    links = [(1, 2, 1), (1, 3, -1), (2, 3, 2), (4, 5, 0), (4, 2, 1)]
    foreign_cypher("UNWIND range(1, 5) AS id CREATE (:Member {id: id})")
    for type_name, rows in (("SCORED", ratings), ("VOUCHES", links)):
        foreign_cypher(
            "UNWIND $rows AS row MATCH (a:Member {id: row[0]}), (b:Member {id: row[1]}) "
            f"CREATE (a)-[:{type_name} {{value: row[2]}}]->(b)",
            rows=rows,
        )
    mapping = {
        "user": {"label": "Member", "id": "id"},
        "item": {"label": "Member", "id": "id"},
        "rating": {"type": "SCORED", "weight": "value"},
        "trust": {"type": "VOUCHES", "weight": "value"},
    }
    index_ids(foreign_cypher, mapping)
    files = graphrec.from_files(**make_frames(ratings, links))
    assert files.graph.community.get_blocked("1")
    assert_same_results(mapping, files, ["4", "2", "1"], uses_subgraphs=False)


def test_a_missing_index_is_named_with_the_statement_that_adds_it(movies, foreign_cypher):
    files = graphrec.from_files(**select_mapped_columns(make_tables(), MOVIES_MAPPING))
    notes = assert_same_results(movies, files, ["1"], uses_subgraphs=False)
    assert 'no index on "personId" of "Person"' in notes[0]
    for number, note in enumerate(notes):
        statement = note.partition("with: ")[2]
        foreign_cypher(statement.replace("CONSTRAINT", f"CONSTRAINT test_{number}"))
    with graphrec.connect(mapping=movies, progress=(progress := RecordingProgress())) as mapped:
        mapped.recommend(1, method="trust-bfs")
        with pytest.raises(NotFoundError):
            mapped.recommend("01", method="trust-bfs")
    assert progress.notes == progress.tasks == []


def test_commands_read_in_place_and_refuse_to_write(movies, database, monkeypatch, tmp_path):
    version = database.store.fetch_version()
    assert "graphrec infer-mapping" in run_command("stats").stderr
    with graphrec.connect(progress=(progress := RecordingProgress())) as unmapped:
        with pytest.raises(NotFoundError):
            unmapped.recommend(1)
        assert "graphrec infer-mapping" in progress.notes[0]
    monkeypatch.setenv("GRAPHREC_MAPPING", str(movies))
    file_flags = []
    for path in graphrec.from_files(**select_mapped_columns(make_tables(), MOVIES_MAPPING)).export(
        tmp_path
    ):
        file_flags += [f"--{path.stem}", path]
    for command in (
        "recommend 1 --format csv",
        "recommend-users 1 --format csv",
        "recommend-similar i1 --format csv",
        "get-item i1",
        "reputation",
        "evaluate --methods popular,trust-cf --format csv",
    ):
        outputs = [run_command(*command.split(), *flags).stdout for flags in ((), file_flags)]
        if command.startswith("evaluate"):  # The other columns include timings.
            outputs = [[line.split(",")[:5] for line in text.splitlines()] for text in outputs]
        assert outputs[0] == outputs[1]
    for command in (
        "rate 1 i1 5",
        "forget 1",
        "delete-item i1",
        "set-scale 1 5",
        "reputation --write",
        "db reset",
        f"load --ratings {tmp_path / 'ratings.csv'}",
    ):
        assert "only reads it" in run_command(*command.split(), exit_code=1).stderr
    with graphrec.connect() as mapped:
        for write in (mapped.reset, mapped.clear_scale, lambda: mapped.forget(1)):
            with pytest.raises(InputError, match="only reads it"):
                write()
    assert database.store.fetch_version() == version


def test_the_service_follows_the_graph_and_refuses_writes(movies, cypher):
    with graphrec.connect(mapping=movies) as mapped, run_service(mapped) as client:
        assert client.get("/users/1/recommendations").json()["items"]
        assert client.get("/stats").json()["read_only"]
        assert client.get("/health").json()["status"] == "ok"
        assert "graphrec_in_step 1.0" in client.get("/metrics").text
        status, _, detail = parse_error(client.put("/users/1/ratings/i1", json={"rating": 5}))
        assert (status, "mapped graph" in detail) == (403, True)
        cypher("MATCH (person:Person {personId: 1}) DETACH DELETE person")
        wait_until(lambda: client.get("/users/1/recommendations").status_code == 404)


def test_each_mapping_and_the_own_graph_have_separate_caches(movies, database):
    database.load(**make_frames([("ana", "x", 5)]))
    unary_mapping = change_mapping({"rating.value": None})
    with graphrec.connect(mapping=movies) as mapped:
        user_count = len(mapped.graph.users)
        database.rate("bo", "x", 1)
        assert len(mapped.graph.users) == user_count > 2
        with graphrec.connect(mapping=unary_mapping) as unary:
            assert (unary.graph.ratings.values.max(), mapped.graph.ratings.values.max()) == (1, 5)
            assert len({d.models.directory for d in (mapped, unary, database)}) == 3
    assert list(database.graph.users) == ["ana", "bo"]


def test_a_mapping_cannot_expose_private_ratings(database):
    database.rate("ana", "x", 5)
    mapping = {
        "user": {"label": "User", "id": "id"},
        "item": {"label": "Item", "id": "id"},
        "rating": {"type": "RATED"},
    }
    with graphrec.connect(mapping=mapping) as mapped:
        assert mapped.graph.n_ratings == 1
        database.rate("ana", "y", 5, private=True)
        for read in (mapped.refresh, lambda: graphrec.connect(mapping=mapping)):
            with pytest.raises(InputError, match="private ratings"):
                read()


def test_browser_queries_use_the_mapped_names(foreign_cypher, tmp_path):
    tables, path = make_tables(), write_mapping(tmp_path / "mapping.toml", SPECIAL_NAMES)
    create_graph(foreign_cypher, SPECIAL_NAMES, tables)
    with graphrec.connect(mapping=path) as mapped:
        graph, item = mapped.graph, mapped.recommend(1, method="trust-bfs").items[0].item
        explanation = mapped.explain(1, item, "trust-cf")
    (record,) = foreign_cypher(explanation.to_cypher())
    assert len(record["item_ratings"]) == len(explanation.people)
    assert record["trust"] and record["co_ratings"]

    def run_query(*arguments, **options):
        return foreign_cypher(graphrec.browser_link(*arguments, mapping=path, **options).query)

    trustees = {p.end_node[SPECIAL_NAMES["user"]["id"]] for p in run_query(1)[0]["trusts"]}
    assert trustees == set(tables["trust"].query("truster == 1")["trustee"])
    assert run_query()[0]["trusted_by"] == graph.trusters.get_row_lengths().max()
    assert run_query(1, item=item)[0]["paths"]
    assert len(run_query(1, query_name="web_of_trust")) == len(trustees)
    newcomers = set(tables["trust"]["truster"]) - set(tables["ratings"]["user"])
    assert {record["user"] for record in run_query(query_name="newcomers")} == newcomers
    arguments = "--mapping", path, "db", "browser", "--no-open", "--query"
    assert "takes USER" in run_command(*arguments, "web_of_trust", exit_code=1).stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rating.valeu": "x"}, 'unknown key rating.valeu. Did you mean "value"'),
        ({"users": {}}, 'unknown key users. Did you mean "user"'),
        ({"user.id": None}, "lacks the key user.id. Add it"),
        ({"item": None}, "lacks the table [item]"),
        ({"trust": "FOLLOWS"}, "trust = 'FOLLOWS'. It must be a table"),
        ({"user.label": 7}, "user.label = 7. It must be a name in quotes"),
        ({"trust.direction": "up"}, "trust.direction = 'up'. It must be one of \"outgoing\""),
        ({"rating.weight": "w"}, "both rating.value and rating.weight"),
        ({"item.categories": {"type": "T"}}, "lacks the key item.categories.label"),
    ],
)
def test_an_invalid_mapping_is_refused_by_key(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_mapping(change_mapping(changes))


def test_an_unreadable_mapping_file_is_explained(tmp_path):
    path = tmp_path / "mapping.toml"
    assert "No such file" in run_command("--mapping", path, "stats", exit_code=1).stderr
    path.write_text("[user]\nlabel = Person\n")
    assert "line 2" in run_command("--mapping", path, "stats", exit_code=1).stderr


def test_a_mapping_that_does_not_fit_the_database_is_refused_by_key(movies):
    for changes, message in [
        ({"user.label": "person"}, 'user.label = "person", but .* Did you mean "Person"'),
        ({"rating.value": "starz"}, 'rating.value = "starz", but .* Did you mean "stars"'),
        ({"user.id": "title"}, 'user.id = "title", but no "Person" node has'),
        ({"rating.direction": "incoming"}, 'rating.direction = "incoming". Correct'),
        ({"trust.type": "REVIEWED"}, 'trust.type = "REVIEWED", but no such relationship joins'),
    ]:
        with pytest.raises(InputError, match=message):
            graphrec.connect(mapping=change_mapping(changes))


def test_infer_mapping_finds_reviews_and_names_the_alternatives(movies, cypher, monkeypatch):
    cypher(
        """MATCH (p:Person) SET p.name = 'Person ' + p.personId, p.born = 1960
        WITH p MATCH (m:Movie) CREATE (p)-[:ACTED_IN {roles: ['x']}]->(m)"""
    )
    cypher(
        """MATCH (a:Person {personId: 1}), (b:Person {personId: 2}) SET a:Actor
        CREATE (a)-[:MARRIED_TO]->(b), (a)-[:BLOCKS]->(b), (:Person {personId: 2}), (:Person)"""
    )
    monkeypatch.setenv("GRAPHREC_MAPPING", "absent.toml")
    text = run_command("infer-mapping").stdout

    assert load_mapping(tomllib.loads(text)) == load_mapping(MOVIES_MAPPING)
    movies.write_text(text)
    stats = json.loads(run_command("--mapping", movies, "stats", "--format", "json").stdout)
    assert (
        "# {users} users, {items} items, {ratings} ratings and {trusts} trust".format_map(stats)
        in text
    )
    for expected in (
        r'or "ACTED_IN": [\d,]+ from "Person" to "Movie"',
        r'"FOLLOWS"\n#   or "MARRIED_TO": 1 from',
        r'"personId"\n#   or "name": distinct on',
        '1 "Person" nodes have no valid "personId"',
        '1 "Person" nodes repeat',
        'no index on "title" of "Movie"',
    ):
        assert re.search(expected, text), text


def test_infer_mapping_handles_reversed_implicit_feedback_and_special_names(cypher):
    cypher(
        """UNWIND range(1, 3) AS n
        CREATE (p:`Pro"duct\n[x]` {sku: 'p' + n, name: 'Lamp', tags: ['a'], embedding: [0.5]}),
               (p)-[:BOUGHT_BY {price: 9.5, on: date()}]->(c:Customer {uid: n}),
               (c)-[:FRIEND_OF]->(:Customer {uid: -n})"""
    )
    text = run_command("infer-mapping").stdout
    assert tomllib.loads(text) == {
        "user": {"label": "Customer", "id": "uid"},
        "item": {"label": 'Pro"duct\n[x]', "id": "sku", "title": "name", "categories": "tags"},
        "rating": {"type": "BOUGHT_BY", "time": "on", "direction": "incoming", "repeats": "latest"},
        "trust": {"type": "FRIEND_OF", "direction": "both"},
    }
    assert '# value could be "price"' in text
    assert "rating.type,BOUGHT_BY" in run_command("infer-mapping", "--format", "csv").stdout


def test_infer_mapping_explains_an_empty_database(empty_neo4j):
    assert "nothing to map" in run_command("infer-mapping", exit_code=1).stderr
