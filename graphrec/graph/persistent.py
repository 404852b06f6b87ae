"""Immutable containers whose updates share structure with the previous version."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rpds import HashTrieMap

_EMPTY_MAP: HashTrieMap[str, Any] = HashTrieMap()


class PatchedMapping[V](Mapping[str, V]):
    """A `base` mapping, which is never copied, under `patches`. A patch of None deletes its key."""

    def __init__(
        self, base: Mapping[str, V], patches: HashTrieMap[str, V | None], length: int
    ) -> None:
        self.base, self.patches, self._length = base, patches, length

    def __getitem__(self, key: str) -> V:
        value = self.patches[key] if key in self.patches else self.base[key]
        if value is None:
            raise KeyError(key)
        return value

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        yield from (key for key in self.base if key not in self.patches)
        yield from sorted(key for key, value in self.patches.items() if value is not None)


def patch_mapping[V](mapping: Mapping[str, V], key: str, value: V | None) -> Mapping[str, V]:
    """Return `mapping` with `key` set, or deleted if `value` is None; itself if unchanged."""
    old_value = mapping.get(key)
    if value is old_value or (not isinstance(value, Mapping) and value == old_value):
        return mapping
    length = len(mapping) + (value is not None) - (old_value is not None)
    if isinstance(mapping, PatchedMapping):
        return PatchedMapping(mapping.base, mapping.patches.insert(key, value), length)
    return PatchedMapping(mapping, _EMPTY_MAP.insert(key, value), length)


type _Rows[V] = HashTrieMap[str, HashTrieMap[str, V]]


@dataclass(frozen=True)
class Relation[V]:
    """A value for each of some (source id, target id) pairs, indexed in both directions."""

    by_source: _Rows[V] = _EMPTY_MAP
    by_target: _Rows[V] = _EMPTY_MAP
    pair_count: int = 0

    @classmethod
    def from_entries(cls, entries: Iterable[tuple[str, str, V]]) -> Relation[V]:
        by_source: dict[str, dict[str, V]] = {}
        by_target: dict[str, dict[str, V]] = {}
        for source, target, value in entries:
            by_source.setdefault(source, {})[target] = value
            by_target.setdefault(target, {})[source] = value
        return cls(
            HashTrieMap({source: HashTrieMap(row) for source, row in by_source.items()}),
            HashTrieMap({target: HashTrieMap(row) for target, row in by_target.items()}),
            sum(map(len, by_source.values())),
        )

    def __bool__(self) -> bool:
        return self.pair_count > 0

    def get_targets(self, source: str) -> Mapping[str, V]:
        return self.by_source.get(source, _EMPTY_MAP)

    def get_sources(self, target: str) -> Mapping[str, V]:
        return self.by_target.get(target, _EMPTY_MAP)

    def list_pairs(self, sources: Iterable[str] | None = None) -> list[tuple[str, str]]:
        """Return the sorted pairs of `sources`, by default of all."""
        return sorted(
            (source, target)
            for source in (self.by_source if sources is None else sources)
            for target in self.get_targets(source)
        )

    def list_columns(self) -> tuple[list[str], list[str], list[V]]:
        """Return the sources, targets and values of all pairs, aligned and in no order."""
        rows = list(self.by_source.items())
        sources = [source for source, row in rows for _ in range(len(row))]
        cells = [cell for _, row in rows for cell in row.items()]
        return sources, [target for target, _ in cells], [value for _, value in cells]

    def set_value(self, source: str, target: str, value: V | None) -> Relation[V]:
        """Return the relation with the pair set, or removed if `value` is None."""
        old_value = self.get_targets(source).get(target)
        if old_value == value:
            return self
        return Relation(
            _set_cell(self.by_source, source, target, value),
            _set_cell(self.by_target, target, source, value),
            self.pair_count + (value is not None) - (old_value is not None),
        )

    def remove_source(self, source: str) -> Relation[V]:
        relation = self
        for target in self.get_targets(source):
            relation = relation.set_value(source, target, None)
        return relation

    def remove_target(self, target: str) -> Relation[V]:
        relation = self
        for source in self.get_sources(target):
            relation = relation.set_value(source, target, None)
        return relation


def _set_cell[V](rows: _Rows[V], row_key: str, column_key: str, value: V | None) -> _Rows[V]:
    row = rows.get(row_key, _EMPTY_MAP)
    row = row.discard(column_key) if value is None else row.insert(column_key, value)
    return rows.insert(row_key, row) if len(row) else rows.discard(row_key)
