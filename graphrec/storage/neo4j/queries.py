"""The Cypher files, which are inside the package in a wheel and beside it in a checkout."""

from functools import cache
from pathlib import Path

lazy from graphrec.storage.neo4j.mapping import GraphMapping
lazy from graphrec.storage.neo4j.rewriting import rewrite_query

PACKAGE_DIRECTORY = Path(__file__).parents[2]
CYPHER_DIRECTORY = (
    PACKAGE_DIRECTORY / "cypher"
    if (PACKAGE_DIRECTORY / "cypher").is_dir()
    else PACKAGE_DIRECTORY.parent / "cypher"
)


@cache
def load_query(
    name: str, mapping: GraphMapping | None = None, with_precedence: bool = False
) -> str:
    """Return the text of `cypher/<name>.cypher`, rewritten for `mapping` if there is one.

    `name` may include directories. Names joined by `+` give one query, whose record has the
    columns of all of them. `with_precedence` is as in `rewrite_query`.
    """
    if mapping is not None:
        return rewrite_query(load_query(name), mapping, with_precedence)
    if "+" in name:
        return (
            "".join(f"CALL () {{\n{load_query(part)}}}\n" for part in name.split("+")) + "RETURN *"
        )
    return (CYPHER_DIRECTORY / f"{name}.cypher").read_text(encoding="utf-8")
