"""Validation of ranked lists that come from outside graphrec."""

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from graphrec.errors import InputError
from graphrec.graph import Graph
from graphrec.io.deduplication import encode_pairs
from graphrec.methods.base import RankedLists

EMPTY_POSITION = -1

type PlainLists = Iterable[Iterable[int | str]]


def normalize_lists(lists: RankedLists | PlainLists, graph: Graph, list_count: int) -> RankedLists:
    """Return `lists` as item indices of `graph`, with each repeat replaced by `EMPTY_POSITION`."""
    if isinstance(lists, RankedLists):
        indptr, items = lists.indptr, lists.items.astype(np.int64)
    else:
        rows = [_encode_list(row, graph) for row in lists]
        indptr = np.cumsum([0, *map(len, rows)])
        items = np.concatenate([np.empty(0, np.int64), *rows])
    if len(indptr) - 1 != list_count:
        raise InputError(
            f"Expected {list_count:,} lists, one for each entry of split.users; "
            f"got {len(indptr) - 1:,}."
        )
    if len(invalid := items[(items < EMPTY_POSITION) | (items >= len(graph.items))]):
        raise InputError(
            f"The item index {invalid[0]} is outside split.train.items, which has "
            f"{len(graph.items):,} items. Pass item ids as strings."
        )
    # Shifted by 1, because the keys need non-negative columns.
    keys = encode_pairs(np.arange(list_count).repeat(np.diff(indptr)), (items + 1).astype(np.int32))
    first_positions = np.unique(keys, return_index=True)[1]
    distinct_items = np.full(len(items), EMPTY_POSITION, np.int32)
    distinct_items[first_positions] = items[first_positions]
    return RankedLists(indptr, distinct_items, np.zeros(len(items)))


def _encode_list(row: Iterable[int | str], graph: Graph) -> Sequence[int] | np.ndarray:
    if isinstance(row, np.ndarray) and row.ndim == 1 and row.dtype.kind == "i":
        return row
    if isinstance(row, str) or not isinstance(row, Iterable):
        raise InputError(f"Each entry of lists must be a list of items; got {row!r}.")
    return np.array([_encode_item(item, graph) for item in row], np.int64)


def _encode_item(item: object, graph: Graph) -> int:
    if isinstance(item, str):
        return graph.get_item_index(item)
    if isinstance(item, Integral):
        return int(item)
    raise InputError(f"A listed item must be a string id or an integer index; got {item!r}.")
