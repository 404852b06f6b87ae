"""Graphs that other applications might own, each with the same data as DataFrames."""

from copy import deepcopy
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from graphrec.storage.neo4j.rewriting import quote_cypher_name
from tests.graphs import generate_rows

MOVIES_MAPPING = {
    "user": {"label": "Person", "id": "personId"},
    "item": {
        "label": "Movie",
        "id": "title",
        "title": "title",
        "categories": {"type": "IN_GENRE", "label": "Genre", "name": "name"},
    },
    "rating": {"type": "REVIEWED", "value": "stars", "time": "reviewedAt"},
    "trust": {"type": "FOLLOWS"},
}
FIRST_TIME = 1_600_000_000


def change_mapping(changes, mapping=MOVIES_MAPPING):
    """Return `mapping` with `changes` by dotted key. None removes a key."""
    mapping = deepcopy(mapping)
    for path, value in changes.items():
        table_name, _, key = path.rpartition(".")
        table = mapping[table_name] if table_name else mapping
        table[key] = value
        if value is None:
            del table[key]
    return mapping


def make_tables(seed=0, repeat_count=0):
    """Return ratings, trust and items with integer user ids, and `repeat_count` later repeats."""
    rating_rows, trust_rows = generate_rows(seed, n_ratings=260)
    rng = np.random.default_rng(seed)
    ratings = pd.DataFrame([row[:3] for row in rating_rows], columns=["user", "item", "rating"])
    trust = pd.DataFrame(trust_rows, columns=["truster", "trustee", "weight"])
    ratings, trust = (frame.drop_duplicates(list(frame.columns[:2])) for frame in (ratings, trust))
    trust = trust[trust["truster"] != trust["trustee"]]
    ratings, trust = (
        pd.concat([frame, frame.sample(repeat_count, random_state=seed)], ignore_index=True)
        for frame in (ratings, trust)
    )
    for frame, key in ((ratings, "rating"), (trust, "weight")):
        frame[key] = rng.integers(1, 6, len(frame)).astype(float)
        frame["time"] = FIRST_TIME + 86_400 * np.arange(len(frame)) - FIRST_TIME % 86_400
        for column in {"user", "truster", "trustee"} & set(frame):
            frame[column] = frame[column].str[1:].astype(int)
    item_ids = sorted(set(ratings["item"]))
    categories = [["drama", "comedy|drama", None][k % 3] for k in range(len(item_ids))]
    items = pd.DataFrame({"item": item_ids, "title": item_ids, "categories": categories})
    return {"ratings": ratings, "trust": trust, "items": items}


def to_datetime(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def create_graph(cypher, mapping, tables, encode_id=int, encode_value=int, encode_time=to_datetime):
    """Store `tables` under the names in `mapping`, with the given encoding of each value."""
    user, item, rating, trust = (mapping.get(name) for name in ("user", "item", "rating", "trust"))
    user_ids = {*tables["ratings"]["user"]}
    if trust:
        user_ids |= {*tables["trust"]["truster"], *tables["trust"]["trustee"]}
    nodes = {}

    def create_nodes(label, properties_by_key):
        label = quote_cypher_name(label)
        query = f"UNWIND $rows AS row CREATE (n:{label}) SET n = row RETURN elementId(n)"
        records = cypher(query, rows=list(properties_by_key.values()))
        nodes.update(zip(properties_by_key, (record[0] for record in records), strict=True))

    def create_relationships(table, rows):
        arrow = "<-[r:{}]-" if table.get("direction") == "incoming" else "-[r:{}]->"
        cypher(
            "UNWIND $rows AS row MATCH (a) WHERE elementId(a) = row[0] "
            "MATCH (b) WHERE elementId(b) = row[1] "
            f"CREATE (a){arrow.format(quote_cypher_name(table['type']))}(b) SET r = row[2]",
            rows=[[nodes[source], nodes[target], values] for source, target, values in rows],
        )

    def select_properties(table, **values):
        return {
            table[key]: value for key, value in values.items() if isinstance(table.get(key), str)
        }

    create_nodes(user["label"], {id_: {user["id"]: encode_id(id_)} for id_ in sorted(user_ids)})
    catalog = [
        (id_, title, names.split("|") if isinstance(names, str) else None)
        for id_, title, names in tables["items"].itertuples(index=False)
    ]
    create_nodes(
        item["label"],
        {
            id_: select_properties(item, id=id_, title=title, categories=names)
            for id_, title, names in catalog
        },
    )
    if isinstance(linked := item.get("categories"), dict):
        create_nodes(linked["label"], {n: {linked["name"]: n} for n in ("drama", "comedy")})
        create_relationships(linked, [(i, n, {}) for i, _, names in catalog for n in names or ()])
    for table, frame, key in ((rating, "ratings", "value"), (trust, "trust", "weight")):
        if table:
            rows = [
                (a, b, select_properties(table, time=encode_time(time), **{key: encode_value(v)}))
                for a, b, v, time in tables[frame]
                .sample(frac=1, random_state=0)
                .itertuples(index=False)
            ]
            create_relationships(table, rows)


def index_ids(cypher, mapping, is_unique=True):
    """Index the id properties in `mapping`. The names begin with `test_`."""
    pairs = dict.fromkeys(
        (mapping[name]["label"], mapping[name]["id"]) for name in ("user", "item")
    )
    for number, pair in enumerate(pairs):
        label, key = map(quote_cypher_name, pair)
        if is_unique:
            cypher(f"CREATE CONSTRAINT test_{number} FOR (n:{label}) REQUIRE n.{key} IS UNIQUE")
        else:
            cypher(f"CREATE INDEX test_{number} FOR (n:{label}) ON n.{key}")
    cypher("CALL db.awaitIndexes()")


def drop_indexes(cypher):
    for kind in ("CONSTRAINT", "INDEX"):
        for (name,) in cypher(f"SHOW {kind} YIELD name WHERE name STARTS WITH 'test_'"):
            cypher(f"DROP {kind} {name}")


def select_mapped_columns(tables, mapping):
    """Return the keyword arguments of `from_files` for what `mapping` reads of `tables`."""
    rating, trust = mapping["rating"], mapping.get("trust")
    unmapped = {
        "ratings": [c for c, key in (("rating", "value"), ("time", "time")) if key not in rating],
        "trust": [key for key in ("weight", "time") if key not in (trust or ())],
        "items": [key for key in ("title", "categories") if key not in mapping["item"]],
    }
    arguments = {name: frame.drop(columns=unmapped[name]) for name, frame in tables.items()}
    return arguments | {
        "trust": arguments["trust"] if trust else None,
        "undirected": bool(trust) and trust.get("direction") == "both",
        "repeats": rating.get("repeats", "latest"),
    }
