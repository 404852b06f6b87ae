"""A bidirectional mapping between ids and indices."""

import heapq
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from graphrec.graph.id_order import INDEX_ORDER, IdOrder
from graphrec.graph.packed_strings import PackedIds
from graphrec.runtime.dtypes import IndexArray, Int64Array
from graphrec.runtime.hashing import hash_texts
lazy from graphrec.io.id_encoding import encode_ids


@dataclass
class _AppendedIds:
    """Append-only, and shared by successive vocabularies, each of which sees a prefix."""

    ids: list[str] = field(default_factory=list)
    sorted_ids: list[str] = field(default_factory=list)
    offsets: dict[str, int] = field(default_factory=dict)


class Vocabulary:
    """Immutable. `sorted_ids`, in code point order, take the first indices; new ids are appended.

    No index changes until `compact`. A removed id keeps its index, so `len` is the number of
    indices and `id_count` the number of ids. `order` gives the key that breaks ties by id.
    """

    def __init__(self, sorted_ids: Sequence[str], sorted_hashes: Int64Array | None = None) -> None:
        """`sorted_hashes` is `hash_texts(sorted_ids)`, if it is known."""
        self.sorted_ids, self._sorted_hashes = sorted_ids, sorted_hashes
        self.order = INDEX_ORDER
        self.removed_indices: frozenset[int] = frozenset()
        self._sorted_count = self._length = len(sorted_ids)
        self._appended = _AppendedIds()
        self._find_sorted = (
            sorted_ids.find if type(sorted_ids) is PackedIds else partial(_search_ids, sorted_ids)
        )

    @classmethod
    def encode(cls, *columns: Any) -> tuple[Vocabulary, list[IndexArray]]:
        """Return the vocabulary of `columns` (lists, Series or Arrow), and each as indices."""
        ids, indices = encode_ids(*columns)
        return cls(ids), indices

    @cached_property
    def ids(self) -> list[str]:
        """The id at each index, removed ones included."""
        if isinstance(self.sorted_ids, list) and self._length == self._sorted_count:
            return self.sorted_ids
        return list(self.iterate_by_index())

    @cached_property
    def sorted_indices(self) -> IndexArray:
        """The index of each id, in code point order."""
        keys = self.order.appended_keys
        order = np.argsort(keys)
        indices = np.insert(
            np.arange(self._sorted_count, dtype=np.int32),
            np.ceil(keys[order]).astype(np.int64),
            self._sorted_count + order,
        )
        removed = list(self.removed_indices)
        return indices[~np.isin(indices, removed)] if removed else indices

    @property
    def id_count(self) -> int:
        return self._length - len(self.removed_indices)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        """Yield the ids in code point order."""
        return self.iterate_from("")

    def __getitem__(self, index: int) -> str:
        if index < self._sorted_count:
            return self.sorted_ids[index]
        if index >= self._length:
            raise IndexError(index)
        # A visitor's index, which follows the last id, has the empty id.
        is_visitor = index - self._sorted_count == len(self.order.appended_keys)
        return "" if is_visitor else self._appended.ids[index - self._sorted_count]

    def __contains__(self, id_: str) -> bool:
        return self.find(id_) is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and list(self) == list(other)

    def find(self, id_: str) -> int | None:
        """Return the index of `id_`, or None if it is unknown or removed."""
        index = self._find_including_removed(id_)
        return None if index in self.removed_indices else index

    def find_all(self, ids: Collection[str]) -> IndexArray:
        """Return the index of each of `ids`, with -1 for an unknown id."""
        if len(ids) * 32 < self._length or self.removed_indices:
            indices: Iterable[int | None] = map(self.find, ids)
        else:
            indices = map(dict(zip(self.ids, range(self._length), strict=True)).get, ids)
        return np.fromiter((-1 if i is None else i for i in indices), np.int32, len(ids))

    def take(self, indices: IndexArray) -> list[str]:
        """Return the ids at `indices`."""
        source = self if len(indices) * 8 < self._length else self.ids
        return list(map(source.__getitem__, indices.tolist()))

    def get_hashes(self, start: int = 0) -> Int64Array:
        """Return the `hash_texts` of the ids at the indices from `start` on."""
        appended_indices = range(max(start, self._sorted_count), self._length)
        appended_hashes = hash_texts(map(self.__getitem__, appended_indices))
        if start >= self._sorted_count:
            return appended_hashes
        if self._sorted_hashes is None:
            self._sorted_hashes = hash_texts(self.sorted_ids)
        return np.append(self._sorted_hashes[start:], appended_hashes)

    def iterate_by_index(self) -> Iterator[str]:
        """Yield `ids`, without storing them."""
        appended_indices = range(self._sorted_count, self._length)
        return chain(self.sorted_ids, map(self.__getitem__, appended_indices))

    def iterate_from(self, first_id: str) -> Iterator[str]:
        """Yield the ids that are not below `first_id`, in code point order."""
        start = bisect_left(self.sorted_ids, first_id)
        ids: Iterator[str] = iter(self.sorted_ids)
        if start:
            ids = map(self.sorted_ids.__getitem__, range(start, self._sorted_count))
        if appended := self._appended.ids[: len(self.order.appended_keys)]:
            ids = heapq.merge(ids, sorted(id_ for id_ in appended if id_ >= first_id))
        removed_ids = set(map(self.__getitem__, self.removed_indices))
        return (id_ for id_ in ids if id_ not in removed_ids) if removed_ids else ids

    def add(self, id_: str) -> tuple[Vocabulary, int]:
        """Return a vocabulary that holds `id_`, and its index. Not safe to call concurrently."""
        index = self._find_including_removed(id_)
        if index is not None:
            if index not in self.removed_indices:
                return self, index
            return self._replace(removed_indices=self.removed_indices - {index}), index
        appended, count = self._appended, self._length - self._sorted_count
        if not count or count < len(appended.ids):  # Another successor may use the shared lists.
            ids = appended.ids[:count]
            appended = _AppendedIds(ids, sorted(ids), {id_: k for k, id_ in enumerate(ids)})
        rank = bisect_left(appended.sorted_ids, id_)
        appended.sorted_ids.insert(rank, id_)
        appended.ids.append(id_)
        appended.offsets[id_] = count
        order = IdOrder(self._sorted_count, self.order.appended_keys)
        order = order.append(bisect_left(self.sorted_ids, id_), rank)
        successor = self._replace(order=order, _appended=appended, _length=self._length + 1)
        return successor, self._length

    def add_visitor(self) -> Vocabulary:
        """Return a vocabulary with one more index, which no id maps to."""
        return self._replace(_length=self._length + 1)

    def remove(self, index: int) -> Vocabulary:
        return self._replace(removed_indices=self.removed_indices | {index})

    def compact(self) -> tuple[Vocabulary, IndexArray]:
        """Return the same ids, all sorted, and the present index of each."""
        if self._length == self._sorted_count and not self.removed_indices:
            return self, self.sorted_indices
        hashes = None if self._sorted_hashes is None else self.get_hashes()[self.sorted_indices]
        vocabulary = Vocabulary(self.take(self.sorted_indices), hashes)
        if self._length == self._sorted_count + len(self.order.appended_keys):
            return vocabulary, self.sorted_indices
        return vocabulary.add_visitor(), np.append(self.sorted_indices, np.int32(self._length - 1))

    def _find_including_removed(self, id_: str) -> int | None:
        if (index := self._find_sorted(id_)) is not None:
            return index
        offset = self._appended.offsets.get(id_)
        is_visible = offset is not None and offset < len(self.order.appended_keys)
        return self._sorted_count + offset if offset is not None and is_visible else None

    def _replace(self, **attributes: Any) -> Vocabulary:
        successor = object.__new__(Vocabulary)
        vars(successor).update(vars(self), **attributes)
        for name in ("ids", "sorted_indices"):
            vars(successor).pop(name, None)
        return successor


def _search_ids(sorted_ids: Sequence[str], id_: str) -> int | None:
    index = bisect_left(sorted_ids, id_)
    return index if index < len(sorted_ids) and sorted_ids[index] == id_ else None
