"""Neo4j Browser queries with inlined parameters, and links that open them in its editor."""

import json
import re
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from graphrec.storage.neo4j.mapping import GraphMapping
from graphrec.storage.neo4j.queries import CYPHER_DIRECTORY, load_query

STYLESHEET = CYPHER_DIRECTORY / "browser" / "graphrec.grass"
# The parameters of each query that `graphrec db browser` offers.
QUERY_PARAMETERS = {
    "most_trusted_users": (),
    "newcomers": (),
    "neighborhood": ("user",),
    "web_of_trust": ("user",),
    "why_this_item": ("user", "item"),
}

type _Value = str | Sequence[_Value]


def quote_cypher_string(text: str) -> str:
    """Return `text` as a single-line, printable Cypher string literal."""
    escaped = "".join(map(_escape_character, text))
    # Cypher expands \uXXXX before it parses literals, so a u after a backslash is escaped too.
    escaped = re.sub(r"\\\\(u?)", lambda match: r"\\" + match[1].replace("u", r"\u0075"), escaped)
    return f"'{escaped}'"


def build_explanation_query(
    user_id: str,
    item_id: str,
    paths: Sequence[Sequence[str]],
    contributor_ids: Sequence[str],
    co_rated_item_ids: Sequence[str],
    mapping: GraphMapping | None = None,
) -> str:
    """Return a query for the trust links along `paths` and the contributors' relevant ratings."""
    return build_inspection_query(
        "explanation",
        mapping,
        user=user_id,
        item=item_id,
        paths=paths,
        contributors=contributor_ids,
        co_rated=co_rated_item_ids,
    )


def build_inspection_query(
    name: str, mapping: GraphMapping | None = None, /, **values: _Value
) -> str:
    """Return `cypher/browser/<name>.cypher` for `mapping`, with `values` and no comments."""
    # A single pass, so that a `$name` inside a value or a quoted name is not substituted.
    return re.sub(
        r"(`[^`]*`)|^//.*\n|\$(\w+)",
        lambda match: _format_value(values[match[2]]) if match[2] else match[1] or "",
        load_query(f"browser/{name}", mapping),
        flags=re.MULTILINE,
    ).rstrip()


def build_editor_link(browser_url: str, bolt_uri: str, query: str) -> str:
    """Return a URL that opens Browser with `query` in its editor, without running it."""
    fields = {"dbms": bolt_uri, "cmd": "edit", "arg": query}
    return f"{browser_url}?{urlencode(fields, quote_via=quote)}"


def build_style_command() -> str:
    """Return the Browser command, without its leading colon, that applies the stylesheet."""
    # The stylesheet is in Browser's JSON form, as a semicolon would end a command run at login.
    return "style " + json.dumps(json.loads(STYLESHEET.read_bytes()))


def _format_value(value: _Value) -> str:
    return (
        quote_cypher_string(value)
        if isinstance(value, str)
        else f"[{', '.join(map(_format_value, value))}]"
    )


def _escape_character(character: str) -> str:
    if character in "\\'":
        return "\\" + character
    if character.isprintable():
        return character
    code_units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(rf"\u{unit}" for unit in code_units)
