"""Sampling the relationship patterns and the properties of a graph whose schema is unknown."""

from collections import Counter
from itertools import product
from typing import NamedTuple

from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.mapping import GraphMapping, ItemMapping, RatingMapping, UserMapping

RELATIONSHIP_SAMPLE_SIZE = 100_000
PROPERTY_SAMPLE_SIZE = 10_000


class Pattern(NamedTuple):
    """`(:source)-[:type]->(:target)`, and its number of matches, which may be an estimate."""

    source: str
    type: str
    target: str
    match_count: int
    is_exact: bool = True


class PropertyStatistics(NamedTuple):
    """One property in a sample. The fractions are of all sampled nodes or relationships.

    Attributes:
        coverage: The fraction that has it.
        distinct_fraction: The fraction for distinct values that are text or whole numbers.
        is_numeric: Whether most values are numbers or numeric text.
        types: The values' Cypher types, such as `LIST<STRING>`.
    """

    key: str
    coverage: float
    distinct_fraction: float
    is_numeric: bool
    types: frozenset[str]


def build_probe(
    source: str, type_name: str = "_", target: str = "_", key: str = "_"
) -> GraphMapping:
    """Return a mapping under which a query on users, ratings and items reads the given names."""
    return GraphMapping(
        UserMapping(source, key), ItemMapping(target, "_"), RatingMapping(type_name)
    )


def sample_patterns(connection: Connection) -> list[Pattern]:
    """Return the patterns between labelled nodes, without graphrec's own, most frequent first."""
    patterns = []
    for type_name in connection.read_mapped("mapping/tokens", {}, None)[0]["types"]:
        if type_name.startswith("GRAPHREC_"):
            continue
        parameters, probe = {"sample_size": RELATIONSHIP_SAMPLE_SIZE}, build_probe("_", type_name)
        records = connection.read_mapped("mapping/sample_relationships", parameters, probe)
        is_truncated = sum(record["count"] for record in records) == RELATIONSHIP_SAMPLE_SIZE
        scale = records[0]["total"] / RELATIONSHIP_SAMPLE_SIZE if is_truncated else 1
        counts: Counter[tuple[str, str]] = Counter()
        for _, source_labels, target_labels, count in records:
            counts.update(dict.fromkeys(product(source_labels, target_labels), count))
        for (source, target), count in counts.items():
            if not (source.startswith("Graphrec") or target.startswith("Graphrec")):
                patterns.append(
                    Pattern(source, type_name, target, round(count * scale), scale == 1)
                )
    return sorted(patterns, key=lambda pattern: (-pattern.match_count, pattern))


def sample_properties(connection: Connection, subject: str | Pattern) -> list[PropertyStatistics]:
    """Return the properties of the nodes with the label `subject`, or of a pattern's edges."""
    is_label = isinstance(subject, str)
    probe = build_probe(subject) if isinstance(subject, str) else build_probe(*subject[:3])
    parameters = {
        "node_limit": PROPERTY_SAMPLE_SIZE * is_label,
        "relationship_limit": PROPERTY_SAMPLE_SIZE * (not is_label),
    }
    records = connection.read_mapped("mapping/sample_properties", parameters, probe)
    size = max((record["count"] for record in records), default=0)
    return sorted(
        PropertyStatistics(
            key,
            count / size,
            distinct_count / size,
            2 * numeric_count > count,
            frozenset(name.replace(" NOT NULL", "") for name in types),
        )
        for key, count, distinct_count, numeric_count, types in records
        if key is not None and not key.startswith("graphrec")
    )
