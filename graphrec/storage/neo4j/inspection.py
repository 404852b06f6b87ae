"""Checking a mapping against the database, and finding the indexes on its id properties."""

from typing import NamedTuple

from graphrec.errors import InputError
from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.mapping import (
    CategoryMapping,
    GraphMapping,
    RatingMapping,
    quote_toml_string,
    suggest_name,
)
from graphrec.storage.neo4j.queries import load_query
from graphrec.storage.neo4j.rewriting import quote_cypher_name
from graphrec.storage.neo4j.sampling import build_probe

_TOKEN_KINDS = {"label": "labels", "type": "types"}
_TOKEN_NOUNS = {
    "labels": "node with that label",
    "types": "relationship of that type",
    "keys": "property of that name",
}


class IdIndexes(NamedTuple):
    """`missing` has the label and id property of each unindexed kind of node."""

    missing: tuple[tuple[str, str], ...] = ()
    are_ids_unique: bool = True

    def describe_missing(self) -> list[str]:
        """Return a note for each missing index, with the statement that creates it."""
        return [
            f"There is no index on {quote_toml_string(key)} of {quote_toml_string(label)}, so "
            "every answer reads the whole graph. Add one with CREATE INDEX if ids repeat, and "
            "otherwise with: CREATE CONSTRAINT FOR "
            f"(n:{quote_cypher_name(label)}) REQUIRE n.{quote_cypher_name(key)} IS UNIQUE"
            for label, key in self.missing
        ]


def validate_mapping(connection: Connection, mapping: GraphMapping) -> None:
    """Raise `InputError` if `mapping` names something that the database does not have."""
    tokens = connection.read_mapped("mapping/tokens", {}, None)[0]
    tables = mapping.to_dict()
    if isinstance(mapping.item.categories, CategoryMapping):
        tables["item.categories"] = tables["item"].pop("categories")
    for table_name, table in tables.items():
        for key, name in table.items():
            kind = _TOKEN_KINDS.get(key, "keys")
            if key not in ("direction", "repeats") and name not in tokens[kind]:
                raise InputError(
                    f"The mapping has {table_name}.{key} = {quote_toml_string(name)}, but the "
                    f"database has no {_TOKEN_NOUNS[kind]}.{suggest_name(name, tokens[kind])} "
                    "Correct or remove it; `graphrec infer-mapping` lists the choices."
                )
    reject_private_data(connection, mapping)
    _validate_matches(connection, mapping)


def reject_private_data(connection: Connection, mapping: GraphMapping) -> None:
    """Raise `InputError` if `mapping` reads graphrec's own ratings, and some may be private."""
    is_own_graph = (mapping.rating.type, mapping.item.label) == ("RATED", "Item")
    if is_own_graph and connection.read_mapped("schema/state", {}, None)[0]["hasCommunityData"]:
        raise InputError(
            'The mapping has rating.type = "RATED" and item.label = "Item", which select the graph '
            "that graphrec manages, and would ignore its private ratings and blocks. Use that "
            "graph without a mapping."
        )


def find_id_indexes(connection: Connection, mapping: GraphMapping) -> IdIndexes:
    """Return how the ids in `mapping` are indexed."""
    missing, are_ids_unique = [], True
    for label, key in dict.fromkeys((t.label, t.id) for t in (mapping.user, mapping.item)):
        is_indexed, is_unique = find_index(connection, label, key)
        if not is_indexed:
            missing.append((label, key))
        # A uniqueness constraint allows both 7 and "7", which are one id.
        probe = build_probe(label, key=key)
        are_ids_unique &= is_unique and not all(
            connection.read_mapped("mapping/id_types", {}, probe)[0]
        )
    return IdIndexes(tuple(missing), are_ids_unique)


def find_index(connection: Connection, label: str, key: str) -> tuple[bool, bool]:
    """Return whether property `key` of `label` has an index, and whether that is unique.

    It reads the plan of a lookup, which unlike SHOW INDEXES needs no privilege.
    """
    query = load_query("mapping/find_user", build_probe(label, key=key))
    operators = " ".join(connection.list_plan_operators(query, {"user": "1"}))
    return "IndexSeek" in operators, "UniqueIndexSeek" in operators


def _validate_matches(connection: Connection, mapping: GraphMapping) -> None:
    """Raise `InputError` if an id property, or a relationship pattern, matches nothing."""
    matches = connection.read_mapped("mapping/matches", {}, mapping)[0]
    for name, nodes in (("user", mapping.user), ("item", mapping.item)):
        if not matches[name]:
            raise InputError(
                f"The mapping has {name}.id = {quote_toml_string(nodes.id)}, but no "
                f"{quote_toml_string(nodes.label)} node has that property. "
                "`graphrec infer-mapping` lists the choices."
            )
    for name, edges in (("rating", mapping.rating), ("trust", mapping.trust)):
        if edges and not matches[name]:
            target = mapping.item if isinstance(edges, RatingMapping) else mapping.user
            raise InputError(
                f"The mapping has {name}.type = {quote_toml_string(edges.type)}, but no such "
                f"relationship joins {quote_toml_string(mapping.user.label)} to "
                f"{quote_toml_string(target.label)} with {name}.direction = "
                f"{quote_toml_string(edges.direction)}. Correct the type or the direction; "
                "`graphrec infer-mapping` lists the choices."
            )
