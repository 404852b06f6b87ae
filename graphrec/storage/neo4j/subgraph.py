"""The part of the graph around one user or one pair, fetched query by query."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from neo4j import Record

from graphrec.errors import UnknownItemError, UnknownUserError
from graphrec.graph import Catalog, Edges, Graph
from graphrec.graph.malformed import MalformedRecord
from graphrec.graph.vocabulary import Vocabulary
from graphrec.io.id_encoding import encode_ids
from graphrec.runtime.dtypes import Float64Array, IndexArray, Int64Array
from graphrec.runtime.parallel import split_into_slices
from graphrec.storage.neo4j import mapped_values, validation
from graphrec.storage.neo4j.decoding import create_decoder
from graphrec.storage.neo4j.store import Neo4jStore

# The rows that one query may collect in the server's heap, unless a single node has more.
MAX_QUERY_ROWS = 200_000
# Past this many ratings of a candidate item, reading the users' ratings instead is faster.
MAX_CANDIDATE_DEGREE = 20_000
_UNLIMITED_ROWS = 2**31 - 1


class _EdgeBlock(NamedTuple):
    """Edges whose `sources` and `targets` are positions in `source_ids` and `target_ids`."""

    source_ids: Sequence[Any]
    sources: IndexArray
    target_ids: Sequence[Any]
    targets: IndexArray
    values: Float64Array

    def transpose(self) -> _EdgeBlock:
        return _EdgeBlock(self.target_ids, self.targets, self.source_ids, self.sources, self.values)


class Subgraph:
    """Accumulates edges, each held once however often it is added. Ratings have no times."""

    def __init__(self, store: Neo4jStore) -> None:
        self._store, self._decoder = store, create_decoder(store.mapping)
        # The internal node id of each user whom a co-rating or a link has reached.
        self._user_nodes: dict[str, int] = {}
        # By a query's name and its `ids`, a record that an earlier query has brought along.
        self._prefetched: dict[tuple[str, ...], Record] = {}
        self._user_ids: set[str] = set()
        self._item_ids: set[str] = set()
        self._rating_blocks: list[_EdgeBlock] = []
        self._trust_blocks: list[_EdgeBlock] = []
        self._titles: dict[str, str] = {}
        self._categories: dict[str, tuple[str, ...]] = {}
        self._complete_user_ids: set[str] = set()
        self._malformed: set[MalformedRecord] = set()

    def add_user(self, user_id: str) -> None:
        """Add a user with no edges, or raise UnknownUserError."""
        if user_id not in self._user_ids:
            if not self._store.read("user/existing", users=[user_id], items=[])[0]["users"]:
                raise UnknownUserError(user_id)
            self._user_ids.add(user_id)

    def add_item(self, item_id: str) -> None:
        """Add an item with no edges, or raise UnknownItemError."""
        if not self._store.read("user/existing", users=[], items=[item_id])[0]["items"]:
            raise UnknownItemError(item_id)
        self._item_ids.add(item_id)

    def add_co_ratings(self, user_id: str) -> None:
        """Add the user's ratings, and those of the same items by users who share two or more."""
        if not self._store.id_indexes.are_ids_unique:  # The query groups by node, not by id.
            self.add_user(user_id)
            blocks = list(self._fetch_blocks("user/ratings_by", "RATED", [user_id]))
            self.add_raters_of(chain.from_iterable(block.target_ids for block in blocks))
            return
        # The user's own links are always needed too, and this saves their round trip.
        records = self._store.read(
            "user/co_ratings+user/links_from", user=user_id, ids=[user_id], max_rows=MAX_QUERY_ROWS
        )
        if not records:
            raise UnknownUserError(user_id)
        self._user_ids.add(user_id)
        if len(records[0]["positions"]) < MAX_QUERY_ROWS:
            self._prefetched["user/links_from", user_id] = records[0]
        stored_item_ids, own_ratings, row_count, co_raters = records[0].values(
            "item_ids", "own_ratings", "row_count", "co_raters"
        )
        item_ids = self._decoder.format_ids(stored_item_ids)
        own_row = user_id, range(len(item_ids)), own_ratings, -1
        stored_user_ids, positions, ratings, nodes = zip(own_row, *co_raters, strict=True)
        stored_values = list(chain.from_iterable(ratings))
        has_repeated_item = len(set(item_ids)) < len(item_ids)
        is_unique = sum(map(len, map(set, positions))) == len(stored_values)
        if row_count >= MAX_QUERY_ROWS or (
            self._store.mapping and (has_repeated_item or not is_unique)
        ):
            self.add_raters_of(item_ids)
            return
        user_ids = self._decoder.format_ids(list(stored_user_ids))
        self._user_nodes.update(zip(user_ids[1:], nodes[1:], strict=True))
        block = _EdgeBlock(
            user_ids,
            np.repeat(np.arange(len(user_ids), dtype=np.int32), list(map(len, positions))),
            item_ids,
            np.fromiter(chain.from_iterable(positions), np.int32, len(stored_values)),
            validation.parse_numbers(stored_values),
        )
        # A repeated item is a duplicate by the user, and would make every co-rating of it one.
        is_unique = is_unique or has_repeated_item
        self._rating_blocks.append(self._drop_malformed("RATED", block, stored_values, is_unique))

    def has_blocks(self, user_id: str) -> bool:
        """Return whether `user_id` has a link of negative weight in a mapped graph."""
        mapping = self._store.mapping
        if not (mapping and mapping.trust and mapping.trust.weight):
            return False
        blocks = self._fetch_blocks("user/links_from", "TRUSTS", [user_id])
        return any((block.values < 0).any() for block in blocks)

    def add_trust(self, user_id: str, depth: int, min_user_count: int | None = None) -> list[str]:
        """Add the links of a breadth-first search, and return the users reached, nearest first.

        The search ends at `depth`, or at the first level that reaches `min_user_count` users.
        """
        visited, frontier = {user_id: None}, [user_id]
        for _ in range(depth):
            blocks = list(self._fetch_blocks("user/links_from", "TRUSTS", frontier))
            self._trust_blocks += blocks
            trustee_ids = chain.from_iterable(
                map(block.target_ids.__getitem__, block.targets[block.values > 0].tolist())
                for block in blocks
            )
            frontier = [id_ for id_ in dict.fromkeys(trustee_ids) if id_ not in visited]
            visited.update(dict.fromkeys(frontier))
            if not frontier or (min_user_count is not None and len(visited) > min_user_count):
                break
        if len(visited) == 1:
            self.add_user(user_id)
        return list(visited)[1:]

    def add_ratings_by(self, user_ids: Iterable[str]) -> None:
        """Add every rating by `user_ids`, with the items' titles and categories."""
        new_ids = [id_ for id_ in dict.fromkeys(user_ids) if id_ not in self._complete_user_ids]
        blocks = list(self._fetch_blocks("user/ratings_by", "RATED", new_ids))
        self._rating_blocks += blocks
        self._complete_user_ids.update(new_ids)
        if not self._store.id_indexes.are_ids_unique:  # An unrated node may have an item's fields.
            item_ids = list(set(chain.from_iterable(block.target_ids for block in blocks)))
            for part in split_into_slices(len(item_ids), MAX_QUERY_ROWS):
                self._add_catalog(self._store.read("user/catalog", ids=item_ids[part])[0][0])

    def fetch_rated_nodes(self, user_id: str, other_ids: list[str]) -> Edges | None:
        """Return the ratings by `user_id` and `other_ids`, without adding them or reading an item.

        Source 0 is the user and source 1 the first other. Targets are internal node ids. The
        result is None if a node is unknown, a rating is malformed, or there are too many.
        """
        if (nodes := self._find_user_nodes(other_ids)) is None:
            return None
        ((positions, item_nodes, stored_values),) = self._store.read(
            "user/rated_nodes", user=user_id, nodes=nodes, max_rows=MAX_QUERY_ROWS
        )
        values = validation.parse_numbers(stored_values)
        if len(values) == MAX_QUERY_ROWS or np.isnan(values).any():
            return None
        sources = np.fromiter(positions, np.int32, len(values))
        return Edges(sources, np.fromiter(item_nodes, np.int64, len(values)), values)

    def add_candidates(self, item_nodes: Int64Array, user_ids: list[str]) -> bool:
        """Add the items with the internal ids `item_nodes`, with their ratings by `user_ids`.

        Return False, and add nothing, unless every node is an item with only regular ratings.
        """
        if (user_nodes := self._find_user_nodes(user_ids)) is None:
            return False
        ((rows,),) = self._store.read(
            "user/candidates",
            item_nodes=item_nodes.tolist(),
            user_nodes=user_nodes,
            max_degree=MAX_CANDIDATE_DEGREE,
        )
        if len(rows) < len(item_nodes):
            return False
        item_ids, _, _, raters, ratings = zip(*rows, strict=True)
        values = validation.parse_numbers(list(chain.from_iterable(ratings)))
        if np.isnan(values).any() or sum(map(len, map(set, raters))) < len(values):
            return False
        position_by_node = dict(zip(user_nodes, range(len(user_nodes)), strict=True))
        sources = map(position_by_node.__getitem__, chain.from_iterable(raters))
        self._rating_blocks.append(
            _EdgeBlock(
                user_ids,
                np.fromiter(sources, np.int32, len(values)),
                self._decoder.format_ids(list(item_ids)),
                np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, raters))),
                values,
            )
        )
        self._add_catalog([row[:3] for row in rows])
        return True

    def add_raters_of(self, item_ids: Iterable[str]) -> None:
        """Add every rating of `item_ids`."""
        self._rating_blocks += self._fetch_blocks(
            "user/ratings_of", "RATED", list(dict.fromkeys(item_ids)), is_incoming=True
        )

    def graph(self, known_scale: tuple[float, float] | None = None) -> Graph:
        """Return what has been added so far as a `Graph`."""
        ratings, links = self._rating_blocks, self._trust_blocks
        users, user_codes = Vocabulary.encode(
            *(block.source_ids for block in ratings + links),
            *(block.target_ids for block in links),
            list(self._user_ids),
        )
        items, item_codes = Vocabulary.encode(
            *(block.target_ids for block in ratings), list(self._item_ids)
        )
        rating_edges = _concatenate_blocks(ratings, user_codes, item_codes)
        trust_edges = _concatenate_blocks(
            links, user_codes[len(ratings) :], user_codes[len(ratings + links) :]
        )
        if self._malformed:
            rating_edges, trust_edges = (
                validation.filter_edges(edges, ~validation.mark_duplicates(edges))
                for edges in (rating_edges, trust_edges)
            )
        catalog = Catalog(self._titles, self._categories)
        graph = Graph.from_indices(users, items, rating_edges, trust_edges, catalog)
        return replace(graph, known_scale=known_scale, malformed=tuple(sorted(self._malformed)))

    def _fetch_blocks(
        self, query_name: str, kind: str, ids: list[str], is_incoming: bool = False
    ) -> Iterator[_EdgeBlock]:
        """Yield the edges at the nodes `ids`, in as many queries as MAX_QUERY_ROWS requires."""
        mapping, batch, with_precedence = self._store.mapping, ids, False
        while ids:
            max_rows = MAX_QUERY_ROWS if len(batch) > 1 else _UNLIMITED_ROWS
            record = self._prefetched.pop((query_name, *batch), None)
            if record is None:
                (record,) = self._store.read(
                    query_name, with_precedence, ids=batch, max_rows=max_rows
                )
            positions = record["positions"]
            # Rows are in the order of `batch`, so only the last node's can be truncated.
            node_count = positions[-1] if len(positions) == max_rows else len(batch)
            if not node_count:
                batch = ids[:1]
                continue
            row_count = bisect_left(positions, node_count)
            neighbor_ids = self._decoder.format_ids(record["neighbor_ids"][:row_count])
            is_unique = len(set(zip(positions, neighbor_ids, strict=False))) == row_count
            # Times are read only once they are known to matter.
            if not (is_unique or with_precedence) and mapping and mapping.needs_precedence(kind):
                with_precedence = True
                continue
            values, priorities = record["values"][:row_count], None
            if with_precedence:
                values, priorities = mapped_values.split_precedence(values)
            block = _EdgeBlock(
                batch[:node_count],
                np.fromiter(positions, np.int32, row_count),
                neighbor_ids,
                np.arange(row_count, dtype=np.int32),
                validation.parse_numbers(values),
            )
            self._add_catalog(record.get("catalog_rows", ()))
            self._user_nodes.update(
                zip(neighbor_ids, record.get("neighbor_nodes", ()), strict=False)
            )
            if is_incoming:
                block = block.transpose()
            valid_block = self._drop_malformed(kind, block, values, is_unique or bool(mapping))
            if mapping and not is_unique:
                priorities = None if priorities is None else priorities[~np.isnan(block.values)]
                valid_block = _merge_repeats(valid_block, priorities, mapping.sums_repeats(kind))
            yield valid_block
            batch = ids = ids[node_count:]

    def _add_catalog(self, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            catalog, invalid_fields = self._decoder.parse_catalog(rows)
            self._titles.update(catalog.titles)
            self._categories.update(catalog.categories)
            self._malformed.update(invalid_fields)

    def _find_user_nodes(self, user_ids: list[str]) -> list[int] | None:
        """Return the internal node id of each of `user_ids`, or None if one is not known."""
        if not self._store.id_indexes.are_ids_unique or not self._user_nodes.keys() >= {*user_ids}:
            return None
        return list(map(self._user_nodes.__getitem__, user_ids))

    def _drop_malformed(
        self, kind: str, block: _EdgeBlock, stored_values: list[Any], is_unique: bool
    ) -> _EdgeBlock:
        """Record and remove the edges of `block` with an invalid value. `graph` merges repeats."""
        is_valid = ~np.isnan(block.values)
        if is_unique and is_valid.all():
            return block
        pairs = [
            (block.source_ids[source], block.target_ids[target])
            for source, target in zip(block.sources.tolist(), block.targets.tolist(), strict=True)
        ]
        for row in np.flatnonzero(~is_valid).tolist():
            problem = self._decoder.describe_invalid_value(kind, stored_values[row])
            self._malformed.add(self._decoder.build_malformed_record(kind, pairs[row], problem))
        for pair, count in Counter(() if is_unique else compress(pairs, is_valid)).items():
            if count > 1:
                self._malformed.add(MalformedRecord(kind, pair, validation.DUPLICATE_PROBLEM))
        return block._replace(
            sources=block.sources[is_valid],
            targets=block.targets[is_valid],
            values=block.values[is_valid],
        )


def _merge_repeats(
    block: _EdgeBlock, priorities: Float64Array | None, sums_values: bool
) -> _EdgeBlock:
    """Return `block` with one edge for each pair of ids, by the rule for a mapped graph."""
    source_ids, (source_codes,) = encode_ids(block.source_ids)
    target_ids, (target_codes,) = encode_ids(block.target_ids)
    edges = Edges(
        source_codes[block.sources], target_codes[block.targets], block.values, priorities
    )
    sources, targets, values, _ = mapped_values.merge_repeats(edges, sums_values)
    return _EdgeBlock(source_ids, sources, target_ids, targets, values)


def _concatenate_blocks(
    blocks: list[_EdgeBlock], source_codes: list[IndexArray], target_codes: list[IndexArray]
) -> Edges:
    """Join `blocks`. The code lists begin with each block's ids as vocabulary indices."""
    empty = np.empty(0, np.int32)
    coded = list(zip(blocks, source_codes, target_codes, strict=False))
    return Edges(
        np.concatenate([empty, *(codes[block.sources] for block, codes, _ in coded)]),
        np.concatenate([empty, *(codes[block.targets] for block, _, codes in coded)]),
        np.concatenate([np.empty(0), *(block.values for block in blocks)]),
    )
