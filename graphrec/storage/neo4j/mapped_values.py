"""Converting the values in a mapped graph as those in a file are converted."""

import math
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from graphrec.graph import Catalog, Edges
from graphrec.io.deduplication import encode_pairs, select_latest
from graphrec.runtime.dtypes import Float64Array
from graphrec.runtime.limits import MAX_FUTURE_SECONDS, MAX_MAGNITUDE, MIN_TIMESTAMP
from graphrec.storage.neo4j.validation import filter_edges

CATEGORY_SEPARATOR = "|"
# As seconds this is the year 5138; as milliseconds, 1973.
_MIN_MILLISECONDS = 1e11
# The conventional date for "never", which must not pass for milliseconds in 1978.
_YEAR_9999_SECONDS = 253_370_764_800, 253_402_300_800


def format_id(stored: Any) -> str:
    """Return the id for `stored` text or a whole number, and "" for any other value."""
    if type(stored) is float and stored.is_integer():
        stored = int(stored)
    return str(stored) if type(stored) in (str, int) else ""


def format_ids(column: Sequence[Any]) -> list[str]:
    """Return `format_id` of each value in `column`."""
    return list(map(str if set(map(type, column)) <= {str, int} else format_id, column))


def parse_times(column: Sequence[Any]) -> tuple[Float64Array, list[int]]:
    """Return Unix seconds (NaN for none), and the positions of invalid values.

    `column` holds Unix times in any unit from seconds to nanoseconds, ISO 8601 text, or False.
    """
    types = set(map(type, column))
    if types == {bool} and not any(column):
        return np.full(len(column), np.nan), []
    is_numeric = types <= {int, float}
    times = np.fromiter(column if is_numeric else map(_parse_time, column), np.float64, len(column))
    times[(times >= _YEAR_9999_SECONDS[0]) & (times <= _YEAR_9999_SECONDS[1])] = np.nan
    for divisor in (1e9, 1e6, 1e3):
        times[times >= _MIN_MILLISECONDS * divisor / 1e3] /= divisor
    times[(times < MIN_TIMESTAMP) | (times > time.time() + MAX_FUTURE_SECONDS)] = np.nan
    unparsed = np.flatnonzero(np.isnan(times)).tolist()
    return times, [position for position in unparsed if column[position] is not False]


def split_precedence(column: Sequence[Sequence[Any]]) -> tuple[list[Any], Float64Array]:
    """Return the values in a `column` that was read `with_precedence`, and a priority for each.

    A link in the truster's own direction outranks one in reverse, and then a later time wins.
    """
    times = parse_times([False if row[1] is None else row[1] for row in column])[0]
    is_reverse = np.array([not row[2] for row in column], np.bool_)
    priorities = np.nan_to_num(times, nan=-MAX_MAGNITUDE) - 2 * MAX_MAGNITUDE * is_reverse
    return [row[0] for row in column], priorities


def merge_repeats(edges: Edges, sums_values: bool) -> Edges:
    """Return one of `edges` for each pair of nodes: that with the latest time, then highest value.

    With `sums_values`, it gets the sum of the pair's values. The order of rows does not matter.
    """
    keys = encode_pairs(edges.sources, edges.targets)
    times = () if edges.times is None else (edges.times,)
    merged = filter_edges(edges, selected := select_latest(keys, *times, edges.values))
    if not sums_values:
        return merged
    order = np.argsort(edges.values)
    pair_indices = np.searchsorted(keys[selected], keys[order])
    return merged._replace(values=np.bincount(pair_indices, edges.values[order], len(selected)))


def parse_catalog(rows: Iterable[Sequence[Any]]) -> Catalog:
    """Return the catalog in `rows` of (stored id, title, categories).

    Of several nodes with one id, the greatest title and the greatest list of categories are kept.
    """
    titles, categories = dict[str, str](), dict[str, tuple[str, ...]]()
    for stored_id, stored_title, stored_names in rows:
        if not (item_id := format_id(stored_id)):
            continue
        if title := format_id(stored_title):
            titles[item_id] = max(title, titles.get(item_id, ""))
        if names := parse_categories(stored_names):
            categories[item_id] = max(names, categories.get(item_id, ()))
    return Catalog(titles, categories)


def parse_categories(stored: Any) -> tuple[str, ...]:
    """Return the distinct names in a list, or in text that separates them by `|`."""
    if isinstance(stored, str):
        stored = [name.strip() for name in stored.split(CATEGORY_SEPARATOR)]
    names = map(format_id, stored if isinstance(stored, list) else [stored])
    return tuple(dict.fromkeys(filter(None, names)))


def _parse_time(stored: Any) -> float:
    if type(stored) not in (str, int, float):
        return math.nan
    try:
        return float(stored)
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(stored.strip())
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
