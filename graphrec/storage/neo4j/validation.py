"""Converting stored property values, which any client may have written, to typed columns.

An invalid value never raises: it becomes NaN or is left out, and yields a `MalformedRecord`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC
from typing import Any

import numpy as np
from neo4j.time import Date, DateTime

from graphrec.graph import Catalog, Edges
from graphrec.graph.malformed import MalformedRecord
from graphrec.runtime.dtypes import BoolArray, Float64Array
from graphrec.runtime.limits import MAX_MAGNITUDE

VALUE_PROPERTIES = {"RATED": "rating", "TRUSTS": "weight"}
DUPLICATE_PROBLEM = "exists more than once, so only its highest value is used"
_NUMBER_TYPES = {float, int}


def to_unix_seconds(stored: Any) -> Any:
    """Return `stored` in seconds if it is a result of `timestamp()`, `datetime()` or `date()`."""
    if isinstance(stored, Date):
        stored = DateTime(stored.year, stored.month, stored.day)
    if isinstance(stored, DateTime):
        moment = stored.to_native()
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if type(stored) in _NUMBER_TYPES and stored > MAX_MAGNITUDE:
        return stored / 1000
    return stored


def parse_numbers(column: Sequence[Any]) -> Float64Array:
    """Return `column` as floats, with NaN for all but numbers within ±MAX_MAGNITUDE."""
    if not set(map(type, column)) <= _NUMBER_TYPES:
        column = [value if type(value) in _NUMBER_TYPES else np.nan for value in column]
    numbers = np.fromiter(column, np.float64, len(column))
    numbers[np.abs(numbers) > MAX_MAGNITUDE] = np.nan
    return numbers


def parse_times(column: Sequence[Any]) -> tuple[Float64Array, list[int]]:
    """Return Unix seconds (NaN for none), and the positions of invalid values.

    `column` holds False for a rating that has no time.
    """
    absent_count = sum(value is False for value in column) if False in column else 0
    if absent_count == len(column):
        return np.full(len(column), np.nan), []
    times = parse_numbers(column)
    unparsed = np.flatnonzero(np.isnan(times)).tolist()
    unparsed = [position for position in unparsed if column[position] is not False]
    times[unparsed] = parse_numbers([to_unix_seconds(column[position]) for position in unparsed])
    return times, [position for position in unparsed if np.isnan(times[position])]


def parse_catalog(rows: Iterable[Sequence[Any]]) -> tuple[Catalog, list[MalformedRecord]]:
    """Return the catalog in `rows` of (item id, title, categories), and their invalid fields."""
    titles, categories, malformed = {}, {}, []
    for item_id, title, names in rows:
        if not isinstance(item_id, str):
            continue
        if isinstance(title, str):
            titles[item_id] = title
        elif title is not None:
            problem = describe_property("title", title, "text")
            malformed.append(MalformedRecord("Item", (item_id,), problem))
        if isinstance(names, list) and set(map(type, names)) <= {str}:
            if names:
                categories[item_id] = tuple(names)
        elif names is not None:
            problem = describe_property("categories", names, "a list of text")
            malformed.append(MalformedRecord("Item", (item_id,), problem))
    return Catalog(titles, categories), malformed


def parse_item_fields(
    catalog: Catalog, rows: Sequence[Sequence[Any]]
) -> tuple[Catalog, list[MalformedRecord]]:
    """Return `catalog` with `rows` of (id, description, available, time), and invalid fields."""
    descriptions, malformed = _parse_text_field(rows, "Item", "graphrecDescription")
    added_at, unavailable = {}, set()
    times = parse_numbers([to_unix_seconds(row[3]) for row in rows]).tolist()
    for (item_id, _, available, stored_time), seconds in zip(rows, times, strict=True):
        problems = []
        if available is False:
            unavailable.add(item_id)
        elif available is not None and available is not True:
            problems.append(describe_property("graphrecAvailable", available, "a boolean"))
        if not math.isnan(seconds):
            added_at[item_id] = seconds
        elif stored_time is not None:
            problems.append(describe_property("graphrecAddedAt", stored_time, "a time"))
        malformed += [MalformedRecord("Item", (item_id,), problem) for problem in problems]
    catalog = replace(
        catalog, descriptions=descriptions, added_at=added_at, unavailable=frozenset(unavailable)
    )
    return catalog, malformed


def parse_profiles(
    rows: Sequence[Sequence[Any]],
) -> tuple[dict[str, str], list[str], list[MalformedRecord]]:
    """Return the names, private users and invalid fields in `rows` of (id, name, private).

    Any flag but false makes a user private, so that a malformed one leaks nothing.
    """
    names, malformed = _parse_text_field(rows, "User", "graphrecName")
    return (
        names,
        [id_ for id_, _, flag in rows if flag is not None and flag is not False],
        malformed,
    )


def parse_events(
    rows: Sequence[Sequence[Any]],
) -> tuple[list[tuple[str, str, str, float | None]], list[MalformedRecord]]:
    """Return the valid `rows` of (user, item, kind, time or False), and the invalid ones."""
    events, malformed = [], []
    times = parse_times([row[3] for row in rows])[0].tolist()
    for (user_id, item_id, kind, stored_time), seconds in zip(rows, times, strict=True):
        if not isinstance(kind, str) or not kind.strip():
            problem = describe_property("kind", kind, "text")
        elif math.isnan(seconds) and stored_time is not False:
            problem = describe_property("at", stored_time, "a time")
        else:
            events.append((user_id, item_id, kind, None if stored_time is False else seconds))
            continue
        problem = f"has an event on item {item_id!r} that {problem}"
        malformed.append(MalformedRecord("User", (user_id,), problem))
    return events, malformed


def _parse_text_field(
    rows: Sequence[Sequence[Any]], label: str, key: str
) -> tuple[dict[str, str], list[MalformedRecord]]:
    """Return the text by id in `rows` of (id, value of property `key`, ...), and invalid values."""
    texts = {id_: value for id_, value, *_ in rows if isinstance(value, str) and value}
    return texts, [
        MalformedRecord(label, (id_,), describe_property(key, value, "text"))
        for id_, value, *_ in rows
        if value is not None and not isinstance(value, str)
    ]


def describe_property(
    name: str, value: Any, expected: str = f"a number within ±{MAX_MAGNITUDE:g}"
) -> str:
    """Return the problem with property `name`. Queries send False for an absent `value`."""
    if value is None or value is False:
        return f"has no `{name}`, where graphrec needs {expected}"
    type_name = "integer" if type(value) is int else type(value).__name__
    return f"has `{name}` set to {value!r:.80} ({type_name}), where graphrec needs {expected}"


def filter_edges(edges: Edges, selection: Any) -> Edges:
    """Return the rows of `edges` that the mask or index array `selection` picks."""
    return Edges(*(None if column is None else column[selection] for column in edges))


def mark_duplicates(edges: Edges) -> BoolArray:
    """Mark every edge but the one of highest value, then latest time, between the same nodes.

    The rule ignores the order of rows, so a subgraph and the whole graph agree.
    """
    times = () if edges.times is None else (np.nan_to_num(edges.times, nan=-np.inf),)
    order = np.lexsort((*times, edges.values, edges.targets, edges.sources))
    is_duplicate = np.zeros(len(order), np.bool_)
    is_duplicate[order[:-1]] = (np.diff(edges.sources[order]) == 0) & (
        np.diff(edges.targets[order]) == 0
    )
    return is_duplicate
