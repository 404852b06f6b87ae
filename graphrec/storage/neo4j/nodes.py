"""Reading the users or the items in pages, with the internal node ids that relationships use."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import compress
from operator import eq
from typing import Any

import numpy as np
from neo4j import Record

from graphrec.runtime.dtypes import BoolArray, IndexArray, Int64Array
from graphrec.runtime.progress import Advance
from graphrec.storage.neo4j.decoding import create_decoder
from graphrec.storage.neo4j.mapping import GraphMapping

NODE_PAGE_SIZE = 25_000
# Ids in a mapped graph may have no index. Each page then scans every node, so pages must be few.
MAX_MAPPED_PAGES = 16


@dataclass(frozen=True)
class NodeTable:
    """The users or the items in id order.

    `stored_ids` and `node_ids` have an element per node. So has `ids`, unless `id_indices` is set
    and gives each node's index in it.
    """

    ids: list[str]
    stored_ids: list[Any]
    node_ids: Int64Array
    catalog_rows: list[list[Any]]
    field_rows: list[list[Any]]
    id_indices: IndexArray | None = None

    def find_indices(self, node_ids: Int64Array) -> IndexArray:
        """Return the index of each of `node_ids`, or -1 for a node that is not in this table."""
        index_by_node = np.full(self.node_ids.max(initial=-1) + 2, -1, np.int32)
        index_by_node[self.node_ids] = (
            np.arange(len(self.ids), dtype=np.int32) if self.id_indices is None else self.id_indices
        )
        return index_by_node.take(node_ids, mode="clip")

    def iterate_keys(self) -> Iterator[tuple[str, tuple[int, Any]]]:
        """Yield each node's id, with its internal id and its stored id."""
        return zip(self.ids, zip(self.node_ids.tolist(), self.stored_ids, strict=True), strict=True)

    def filter(self, mask: BoolArray) -> NodeTable:
        if mask.all():
            return self
        ids, stored_ids = (list(compress(c, mask.tolist())) for c in (self.ids, self.stored_ids))
        id_set = set(stored_ids)
        catalog_rows, field_rows = (
            [row for row in rows if row[0] in id_set]
            for rows in (self.catalog_rows, self.field_rows)
        )
        return NodeTable(ids, stored_ids, self.node_ids[mask], catalog_rows, field_rows)

    def intersect(self, later: NodeTable) -> NodeTable:
        """Drop the nodes deleted before `later` was read, as Neo4j reuses their internal ids."""
        pairs = zip(later.find_indices(self.node_ids).tolist(), self.ids, strict=True)
        is_unchanged = (index >= 0 and later.ids[index] == id_ for index, id_ in pairs)
        return self.filter(np.fromiter(is_unchanged, np.bool_, len(self.ids)))

    def merge_duplicates(self) -> NodeTable:
        """Return a table in which the nodes that have one id have one index."""
        is_first = np.ones(len(self.ids), np.bool_)
        is_first[1:] = ~np.fromiter(map(eq, self.ids, self.ids[1:], strict=False), np.bool_)
        if is_first.all():
            return self
        ids = list(compress(self.ids, is_first.tolist()))
        return replace(self, ids=ids, id_indices=np.cumsum(is_first, dtype=np.int32) - 1)


def read_nodes(
    read_page: Callable[..., Record],
    node_count: int,
    mapping: GraphMapping | None,
    advance: Advance,
) -> NodeTable:
    """Return the nodes that have a valid id, of about `node_count` with the label.

    `read_page` runs fetch/users or fetch/items with its keyword arguments.
    """
    decoder = create_decoder(mapping)
    page_size = max(NODE_PAGE_SIZE, node_count // MAX_MAPPED_PAGES if mapping else 0)
    stored_ids, node_ids, catalog_rows, field_rows = [], [], [], []
    for first_id in decoder.lowest_ids:
        while first_id is not None:
            page = read_page(first_id=first_id, page_size=page_size)
            page_ids = page["ids"]
            # The next page starts at this one's last id, which more nodes may have.
            first_id = page_ids[-1] if len(page_ids) == page_size else None
            length = len(page_ids) if first_id is None else page_ids.index(first_id)
            if first_id is not None and not length:
                page_size *= 2
            stored_ids += page_ids[:length]
            node_ids.append(np.fromiter(page["nodes"], np.int64, length))
            catalog_rows += [row for row in page.get("catalog_rows", ()) if row[0] != first_id]
            field_rows += [row for row in page["field_rows"] if row[0] != first_id]
            advance(length)
    table = NodeTable(stored_ids, stored_ids, np.concatenate(node_ids), catalog_rows, field_rows)
    if not mapping:
        return table
    ids = decoder.format_ids(stored_ids)
    order = sorted(range(len(ids)), key=ids.__getitem__)
    # An invalid id is empty, and so comes first.
    del order[: bisect_left(order, True, key=lambda index: bool(ids[index]))]
    return replace(
        table,
        ids=list(map(ids.__getitem__, order)),
        stored_ids=list(map(stored_ids.__getitem__, order)),
        node_ids=table.node_ids[order],
    )
