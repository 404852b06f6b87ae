import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from neo4j.graph import Node, Path

from graphrec.storage.neo4j.browser import (
    build_explanation_query,
    build_inspection_query,
    quote_cypher_string,
)
from graphrec.storage.neo4j.queries import load_query
from tests.neo4j_fixtures import run_cypher

HOSTILE_IDS = [
    "o'brien",
    "x'}) DETACH DELETE me //",
    r"x\u0027}) DETACH DELETE me //",
    r"x\\u0027",
    r"\u005C",
    r"C:\users\uu",
    "back\\",
    "$item",
    'a"b`c;d /* e',
    "line\n// break\r\t\x00\x1b[31m",
    "\u202e\u2028山田 \U0001f642\U000e0001",
]


def create_sample_graph(address):
    trust = ["ana bo", "bo cy", "cy di", "ed ana", "ed bo", "new bo"]
    ratings = ["ana emma", "ana solo", "bo dune", "cy dune", "di dune", "di emma", "ed dune"]
    run_cypher(
        address,
        """
        FOREACH (pair IN $trust | MERGE (a:User {id: pair[0]}) MERGE (b:User {id: pair[1]})
          CREATE (a)-[:TRUSTS {weight: 1.0}]->(b))
        FOREACH (pair IN $ratings | MERGE (a:User {id: pair[0]}) MERGE (b:Item {id: pair[1]})
          CREATE (a)-[:RATED {rating: 5.0}]->(b))
        """,
        trust=[pair.split() for pair in trust],
        ratings=[pair.split() for pair in ratings],
    )


@pytest.fixture
def sample_graph(empty_neo4j):
    create_sample_graph(empty_neo4j)
    return empty_neo4j


def collect_elements(value):
    """Return the top-level nodes in `value` as `ana`, and its relationships as `ana bo`."""
    if isinstance(value, Node):
        return {value["id"]}
    if isinstance(value, Path):
        return {f"{edge.start_node['id']} {edge.end_node['id']}" for edge in value.relationships}
    return set().union(*map(collect_elements, value or ()))


def test_string_literals_round_trip(neo4j_address):
    fragments = st.sampled_from(["\\", "u", "0027", "005C", "'", "n"]) | st.characters(
        codec="utf-8"
    )
    texts = set(HOSTILE_IDS)

    @given(st.lists(st.lists(fragments).map("".join), min_size=5))
    @example([""])
    def collect_texts(examples):
        texts.update(examples)

    collect_texts()
    literals = [quote_cypher_string(text) for text in texts]
    assert all(literal.isprintable() for literal in literals)
    [[returned]] = run_cypher(neo4j_address, f"RETURN [{', '.join(literals)}]")
    assert returned == list(texts)


def test_hostile_ids_stay_text_in_whole_queries(empty_neo4j):
    run_cypher(
        empty_neo4j,
        "CREATE (b:Item {id: $ids[2]}) FOREACH (i IN $ids | CREATE (:User {id: i})-[:RATED]->(b))",
        ids=HOSTILE_IDS,
    )
    item = HOSTILE_IDS[2]
    for user in HOSTILE_IDS:
        assert collect_elements(
            run_cypher(empty_neo4j, build_inspection_query("neighborhood", user=user))
        ) == {
            user,
            f"{user} {item}",
        }
    rows = run_cypher(empty_neo4j, build_explanation_query("$item", item, [], HOSTILE_IDS, []))
    assert collect_elements(rows) == {"$item", item} | {f"{user} {item}" for user in HOSTILE_IDS}


def test_neighborhood_returns_links_in_both_directions_and_top_rated_items(sample_graph):
    rows = run_cypher(sample_graph, build_inspection_query("neighborhood", user="ana"))
    assert collect_elements(rows) == {"ana", "ana bo", "ed ana", "ana emma", "ana solo"}


def test_explanation_returns_only_the_listed_paths_and_ratings(sample_graph):
    paths = [["ana", "bo", "cy"], ["ana", "ed"], ["ana"]]
    text = build_explanation_query("ana", "dune", paths, ["cy", "ed", "di"], ["emma"])
    assert collect_elements(run_cypher(sample_graph, text)) == {
        *("ana", "dune"),
        *("ana bo", "bo cy", "ed ana"),
        *("cy dune", "ed dune", "di dune"),
        *("ana emma", "di emma"),
    }
    empty_query = build_explanation_query("ana", "dune", [], [], [])
    assert collect_elements(run_cypher(sample_graph, empty_query)) == {"ana", "dune"}


def test_bundled_queries_run_unmodified(sample_graph):
    def run_query(name, **parameters):
        return run_cypher(sample_graph, load_query(f"browser/{name}"), **parameters)

    assert collect_elements(run_query("web_of_trust", user="ana")) == {"ana", "ana bo", "bo cy"}
    assert collect_elements(run_query("web_of_trust", user="di")) == {"di"}
    expected = {"ana", "dune", "ana bo", "bo cy", "bo dune", "cy dune"}
    assert collect_elements(run_query("why_this_item", user="ana", item="dune")) == expected
    assert [tuple(row) for row in run_query("most_trusted_users")[:2]] == [
        ("bo", 3, 1),
        ("ana", 1, 2),
    ]
    assert [tuple(row) for row in run_query("newcomers")] == [("new", 1)]


def test_rendered_query_has_no_comments_or_parameters():
    text = build_inspection_query("why_this_item", user="ana", item="dune")
    assert text.startswith("MATCH (user:User {id: 'ana'}), (item:Item {id: 'dune'})\n")
    assert "$" not in text
