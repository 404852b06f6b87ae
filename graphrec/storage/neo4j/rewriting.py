"""Rewriting a query from graphrec's schema to that of a mapped graph.

The rewrite is textual, so a query that runs on mapped graphs keeps to these conventions:

- A lookup by id has the form `(variable:User {id: expression})`.
- `RATED` and `TRUSTS` patterns have no property map, and their arrows are on the same line.
- A variable for an item is called `item`, or ends in `_item`. Any other `.id` is a user's.
- `rated` is a rating, and `trusts` a link from `user`.

It is one pass, so a name from the mapping is never taken for a part of the query.
"""

import re

from graphrec.storage.neo4j.mapping import CategoryMapping, Direction, GraphMapping

_TOKEN_PATTERN = re.compile(
    r"""
      (?P<comment>^\ *//.*\n)
    | \((?P<node>\w+):(?P<node_label>User|Item)\ \{id:\ (?P<node_id>[^{}]+)\}\)
    | (?P<tail><?-)\[(?P<edge>\w*):(?P<type>RATED|TRUSTS)(?P<length>\*[\d.]+)?\](?P<head>->?)
    | (?<=[:|])(?P<name>User|Item|RATED|TRUSTS|Graphrec\w*|GRAPHREC_\w+)\b
    | \b(?P<typed>\w+)\.id\ IS\ ::\ STRING\ NOT\ NULL
    | \b(?P<variable>\w+)\.(?P<key>id|rating|at|weight|title|categories)\b
    """,
    re.MULTILINE | re.VERBOSE,
)
# Stands for what a mapped graph lacks, such as graphrec's own records. Reading it creates nothing.
_ABSENT_NAME = "GraphrecAbsent"
_ARROWS = {"outgoing": ("-", "->"), "incoming": ("<-", "-"), "both": ("-", "-")}
_REVERSED_ARROWS = {("-", "->"): ("<-", "-"), ("<-", "-"): ("-", "->"), ("-", "-"): ("-", "-")}


def quote_cypher_name(name: str) -> str:
    """Return `name` as a label, relationship type or property key."""
    # Cypher expands \uXXXX before it parses names, so a backslash could produce a backtick.
    return "`" + name.replace("`", "``").replace("\\", r"\u005C") + "`"


def rewrite_query(query: str, mapping: GraphMapping, with_precedence: bool = False) -> str:
    """Return `query` on the names in `mapping`, without its comment lines.

    With `with_precedence`, each rating and weight becomes a list of the value, its time, and
    whether the relationship starts at the truster. Those decide among repeated relationships.
    """

    def rewrite_token(token: re.Match[str]) -> str:
        if token["comment"]:
            return ""
        if token["node"]:
            return _build_lookup(token["node"], token["node_label"], token["node_id"], mapping)
        if token["type"]:
            return _build_relationship(token, mapping)
        if token["name"]:
            return _get_name(token["name"], mapping)
        if token["typed"]:
            # An id is text or a whole number. Some drivers store every number as a float.
            id_ = _build_property(token["typed"], "id", mapping)
            return f"coalesce({id_} > '', {id_} = toIntegerOrNull({id_}), false)"
        expression = _build_property(token["variable"], token["key"], mapping)
        if with_precedence and token["key"] in ("rating", "weight"):
            return _add_precedence(expression, token["variable"], token["key"], mapping)
        return expression

    return _TOKEN_PATTERN.sub(rewrite_token, query)


def _get_name(own_name: str, mapping: GraphMapping) -> str:
    names = {
        "User": mapping.user.label,
        "Item": mapping.item.label,
        "RATED": mapping.rating.type,
        "TRUSTS": mapping.trust and mapping.trust.type,
    }
    return quote_cypher_name(names.get(own_name) or _ABSENT_NAME)


def _build_lookup(variable: str, label: str, text_id: str, mapping: GraphMapping) -> str:
    """Return a pattern for the nodes whose id is `text_id`, or the integer written that way."""
    key = (mapping.user if label == "User" else mapping.item).id
    integer_id = (
        f"CASE WHEN toString(toIntegerOrNull({text_id})) = {text_id} THEN toInteger({text_id}) END"
    )
    condition = f"{variable}.{quote_cypher_name(key)} IN [{text_id}, {integer_id}]"
    return f"({variable}:{_get_name(label, mapping)} WHERE {condition})"


def _build_relationship(token: re.Match[str], mapping: GraphMapping) -> str:
    table = mapping.rating if token["type"] == "RATED" else mapping.trust
    direction: Direction = table.direction if table else "outgoing"
    arrows = token["tail"], token["head"]
    if direction != "outgoing":
        arrows = _REVERSED_ARROWS[arrows] if direction == "incoming" else _ARROWS["both"]
    name = _get_name(token["type"], mapping)
    return f"{arrows[0]}[{token['edge']}:{name}{token['length'] or ''}]{arrows[1]}"


def _build_property(variable: str, own_key: str, mapping: GraphMapping) -> str:
    item = mapping.item
    match own_key:
        case "id":
            is_item = variable == "item" or variable.endswith("_item")
            return _build_access(variable, (item if is_item else mapping.user).id)
        case "title":
            return _build_access(variable, item.title)
        case "categories" if isinstance(item.categories, CategoryMapping):
            return _build_linked_categories(variable, item.categories)
        case "categories":
            return _build_access(variable, item.categories)  # type: ignore[arg-type]
        case "rating":
            return _build_number(variable, mapping.rating.value)
        case "weight":
            return _build_number(variable, mapping.trust.weight if mapping.trust else None)
        case _:
            return _build_time(variable, mapping.rating.time)


def _build_access(variable: str, key: str | None) -> str:
    return "null" if key is None else f"{variable}.{quote_cypher_name(key)}"


def _build_number(variable: str, key: str | None) -> str:
    """Return 1 for no `key`, else the property, as a number if it is numeric text or a boolean."""
    if key is None:
        return "1.0"
    value = _build_access(variable, key)
    return f"coalesce(toFloatOrNull({value}), toIntegerOrNull({value}), {value})"


def _build_time(variable: str, key: str | None) -> str:
    """Return the property, with a date in Unix seconds. The driver is slow to decode dates."""
    if key is None:
        return "null"
    value = _build_access(variable, key)
    instants = {
        "ZONED DATETIME": value,
        "LOCAL DATETIME": f"datetime({{datetime: {value}, timezone: 'UTC'}})",
        "DATE": f"datetime({{date: {value}, timezone: 'UTC'}})",
    }
    cases = "".join(
        f"WHEN {value} IS :: {type_name} NOT NULL "
        f"THEN ({instant}.epochSeconds * 1e6 + {instant}.microsecond) / 1e6 "
        for type_name, instant in instants.items()
    )
    return f"CASE {cases}ELSE {value} END"


def _build_linked_categories(variable: str, categories: CategoryMapping) -> str:
    tail, head = _ARROWS[categories.direction]
    type_name, label = quote_cypher_name(categories.type), quote_cypher_name(categories.label)
    return (
        f"COLLECT {{ MATCH ({variable}){tail}[:{type_name}]{head}(category_node:{label}) "
        f"RETURN {_build_access('category_node', categories.name)} AS name ORDER BY name }}"
    )


def _add_precedence(value: str, variable: str, own_key: str, mapping: GraphMapping) -> str:
    if own_key == "rating":
        return f"[{value}, {_build_time(variable, mapping.rating.time)}, true]"
    assert mapping.trust is not None
    time = _build_time(variable, mapping.trust.time)
    return f"[coalesce({value}, 1), {time}, startNode({variable}) = user]"
