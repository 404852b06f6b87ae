"""Decoding query results by the rules of graphrec's own schema, or by those of a mapped graph."""

from collections.abc import Iterable, Sequence
from typing import Any

from graphrec.graph import Catalog
from graphrec.graph.malformed import MalformedRecord
from graphrec.runtime.dtypes import Float64Array
from graphrec.storage.neo4j import mapped_values, validation
from graphrec.storage.neo4j.mapping import GraphMapping


class Decoder:
    """The strict rules of graphrec's own schema. A `kind` is User, Item, RATED or TRUSTS."""

    id_description = "text"
    # The lowest id of each type that an id may have, since an index orders each type separately.
    lowest_ids: tuple[Any, ...] = ("",)

    def format_ids(self, column: list[Any]) -> list[str]:
        """Return the stored ids in `column` as text."""
        return column

    def parse_times(self, column: Sequence[Any]) -> tuple[Float64Array, list[int]]:
        return validation.parse_times(column)

    def parse_catalog(self, rows: Iterable[Sequence[Any]]) -> tuple[Catalog, list[MalformedRecord]]:
        return validation.parse_catalog(rows)

    def get_property_key(self, kind: str, own_key: str) -> str:
        """Return the stored name of the property that graphrec's schema calls `own_key`."""
        return own_key

    def build_malformed_record(
        self, kind: str, ids: tuple[str, ...], problem: str
    ) -> MalformedRecord:
        return MalformedRecord(kind, ids, problem)

    def describe_invalid_value(self, kind: str, stored_value: Any) -> str:
        """Return the problem with a rating or weight that is not a number."""
        key = self.get_property_key(kind, validation.VALUE_PROPERTIES[kind])
        return validation.describe_property(key, stored_value)


class MappedDecoder(Decoder):
    """The rules of a mapped graph, which accept what a file may hold."""

    id_description = "text or a whole number"
    lowest_ids = ("", float("-inf"))

    def __init__(self, mapping: GraphMapping) -> None:
        self._mapping = mapping

    def format_ids(self, column: list[Any]) -> list[str]:
        return mapped_values.format_ids(column)

    def parse_times(self, column: Sequence[Any]) -> tuple[Float64Array, list[int]]:
        return mapped_values.parse_times(column)

    def parse_catalog(self, rows: Iterable[Sequence[Any]]) -> tuple[Catalog, list[MalformedRecord]]:
        return mapped_values.parse_catalog(rows), []

    def get_property_key(self, kind: str, own_key: str) -> str:
        key = {"rating": "value", "at": "time"}.get(own_key, own_key)
        return str(getattr(self._get_table(kind), key))

    def build_malformed_record(
        self, kind: str, ids: tuple[str, ...], problem: str
    ) -> MalformedRecord:
        table = self._get_table(kind)
        name = table.label if kind in ("User", "Item") else table.type
        return MalformedRecord(name, ids, problem, is_mapped=True)

    def _get_table(self, kind: str) -> Any:
        names = {"User": "user", "Item": "item", "RATED": "rating", "TRUSTS": "trust"}
        return getattr(self._mapping, names[kind])


def create_decoder(mapping: GraphMapping | None) -> Decoder:
    return Decoder() if mapping is None else MappedDecoder(mapping)
