"""A copy of the graph on disk, which processes map instead of fetching the graph from Neo4j.

The file is the length of a JSON header, the header, and page-aligned raw arrays. The entry arrays
are followed by holes. Mapped copy-on-write, those become each process's private space for writes,
while the arrays themselves stay shared.
"""

import json
import math
import mmap
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from graphrec.graph import Catalog, Community, Graph
from graphrec.graph.community import EMPTY_COMMUNITY
from graphrec.graph.csr import Adjacency, CSRMatrix
from graphrec.graph.deltas import DeltaState, RatingHistogram
from graphrec.graph.id_order import INDEX_ORDER
from graphrec.graph.malformed import MalformedRecord
from graphrec.graph.packed_strings import PackedIds, PackedStrings
from graphrec.graph.row_arena import MatrixVersion, RowArena, get_arena_capacity
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.atomic import open_atomic
from graphrec.runtime.dtypes import IndexArray
from graphrec.storage.cache_directory import delete_files, lock_if_writable

_FORMAT = 5
_PREFIX_BYTES = 12
_ENTRY_COLUMNS = ("indices", "values", "times")
_RELATION_NAMES = ("private_ratings", "dismissals", "blocks", "events")


class SnapshotStore:
    """A cache: an unreadable snapshot is a miss, and a failed write is ignored."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "graph.snapshot"

    def load(self) -> tuple[Graph, Any, BinaryIO] | None:
        """Return the mapped graph, the metadata that it was saved with, and the open file."""
        # Corruption raises many kinds of error.
        with suppress(Exception), ExitStack() as stack:
            stream = stack.enter_context(self.path.open("rb"))
            graph, metadata = map_snapshot(stream.fileno(), verify=True)
            stack.pop_all()
            return graph, metadata, stream
        return None

    def save(
        self, graph: Graph, metadata: Any, is_shareable: Callable[[], bool]
    ) -> BinaryIO | None:
        """Write the compact `graph`, and return the open file, or None if none can be written.

        The file replaces the snapshot if `is_shareable()`; otherwise it is anonymous. The check
        runs under the lock that `delete` takes, so a deletion in Neo4j is either visible to it,
        or followed by the deletion of this file.
        """
        with suppress(OSError), lock_if_writable(self.path.with_suffix(".lock")):
            if is_shareable():
                delete_files(self.path.parent, [".graph.*.part"])
                with open_atomic(self.path, private=True) as stream:
                    _write_snapshot(stream, graph, metadata)
                return self.path.open("rb")
        with suppress(OSError), ExitStack() as stack:
            stream = stack.enter_context(tempfile.TemporaryFile())
            _write_snapshot(stream, graph, metadata)
            stack.pop_all()
            return stream
        return None

    def delete(self) -> list[Path]:
        """Delete the snapshot and any partial one, and return the files that remain."""
        if not self.path.parent.is_dir():
            return []
        with lock_if_writable(self.path.with_suffix(".lock")):
            return delete_files(self.path.parent, ["graph.[sj]*", ".graph.*.part"])


class _MappedColumn[T](Mapping[str, T]):
    """A catalog field by item id, decoded on access. `codes` is -1 for an item with none."""

    def __init__(self, items: Vocabulary, codes: IndexArray, values: Sequence[T]) -> None:
        self._items, self._codes, self._values = items, codes, values
        self._length = int(np.count_nonzero(codes >= 0))

    def __getitem__(self, item_id: str) -> T:
        value: T | None = self.get(item_id)
        if value is None:
            raise KeyError(item_id)
        return value

    def get(self, item_id: str, default: Any = None) -> Any:
        """As in `Mapping`, without the cost of raising KeyError."""
        item = self._items.find(item_id) if self._length else None
        code = -1 if item is None else self._codes.item(item)
        return default if code < 0 else self._values[code]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items.take(np.flatnonzero(self._codes >= 0).astype(np.int32)))

    def __len__(self) -> int:
        return self._length

    def items(self) -> Any:
        values = map(list(self._values).__getitem__, self._codes[self._codes >= 0].tolist())
        return list(zip(self, values, strict=True))


def _encode_column[T](by_item: Mapping[str, T], items: Vocabulary) -> tuple[IndexArray, list[T]]:
    """Return each item's index among the distinct values of `by_item`, and those values."""
    pairs, code_by_value = list(by_item.items()), dict[T, int]()
    codes = np.full(len(items), -1, np.int32)
    codes[items.find_all([item_id for item_id, _ in pairs])] = [
        code_by_value.setdefault(value, len(code_by_value)) for _, value in pairs
    ]
    return codes, list(code_by_value)


def _encode_community(graph: Graph) -> tuple[dict[str, NDArray[Any]], dict[str, Sequence[str]]]:
    """Return the community of `graph` as arrays of indices, and as lists of strings."""
    if graph.community.is_empty:
        return {}, {}
    rows = graph.community.to_rows()
    arrays: dict[str, NDArray[Any]] = {
        name: graph.users.find_all(list(rows[name])) for name in ("names", "private_users")
    }
    for name in _RELATION_NAMES:
        targets = graph.users if name == "blocks" else graph.items
        arrays[f"{name}.sources"] = graph.users.find_all([row[0] for row in rows[name]])
        arrays[f"{name}.targets"] = targets.find_all([row[1] for row in rows[name]])
    code_by_kind: dict[str, int] = {}
    kind_codes = [code_by_kind.setdefault(row[2], len(code_by_kind)) for row in rows["events"]]
    arrays["events.kinds"] = np.array(kind_codes, np.int32)
    arrays["events.times"] = np.array([row[3] for row in rows["events"]], np.float64)
    return arrays, {"names": list(rows["names"].values()), "kinds": list(code_by_kind)}


def _decode_community(
    arrays: Mapping[str, NDArray[Any]], users: Vocabulary, items: Vocabulary
) -> Community:
    if "names" not in arrays:
        return EMPTY_COMMUNITY
    kinds, rows = list(_get_strings(arrays, "kinds")), dict[str, Any]()
    for name in _RELATION_NAMES:
        targets = users if name == "blocks" else items
        columns: list[Any] = [
            users.take(arrays[f"{name}.sources"]),
            targets.take(arrays[f"{name}.targets"]),
        ]
        if name == "events":
            columns.append(kinds[code] for code in arrays["events.kinds"].tolist())
            columns.append(None if math.isnan(at) else at for at in arrays["events.times"].tolist())
        rows[name] = zip(*columns, strict=True)
    return Community.from_rows(
        names=dict(zip(users.take(arrays["names"]), _get_strings(arrays, "names"), strict=True)),
        private_users=users.take(arrays["private_users"]),
        **rows,
    )


def _get_strings(arrays: Mapping[str, NDArray[Any]], name: str) -> PackedStrings:
    return PackedStrings(arrays[f"{name}.offsets"], arrays[f"{name}.text"])


def _write_snapshot(stream: BinaryIO, graph: Graph, metadata: Any) -> None:
    catalog, (arrays, string_lists) = graph.catalog, _encode_community(graph)
    for name, texts in (("titles", catalog.titles), ("descriptions", catalog.descriptions)):
        arrays[f"{name}.codes"], string_lists[name] = _encode_column(texts, graph.items)
    arrays["categories.codes"], categories = _encode_column(catalog.categories, graph.items)
    arrays["added_at.codes"], added_at = _encode_column(catalog.added_at, graph.items)
    arrays["added_at.values"] = np.array(added_at, np.float64)
    arrays["unavailable"] = graph.items.find_all(sorted(catalog.unavailable))
    arrays["histogram.values"], arrays["histogram.counts"] = graph.rating_histogram
    for name, vocabulary in (("users", graph.users), ("items", graph.items)):
        string_lists[name] = ids = PackedIds.pack(vocabulary.sorted_ids)
        arrays[f"{name}.keys"], arrays[f"{name}.hashes"] = ids.keys, vocabulary.get_hashes()
    for name, strings in string_lists.items():
        packed = PackedStrings.pack(strings)
        arrays[f"{name}.offsets"], arrays[f"{name}.text"] = packed.offsets, packed.data
    for name, matrix in graph.adjacency._asdict().items():
        arrays |= {f"{name}.{part}": getattr(matrix, part) for part in CSRMatrix._fields[:3]}
    if graph.times is not None:
        arrays["ratings.times"] = np.ascontiguousarray(graph.times)

    layout, size = {}, 0
    for name, array in arrays.items():
        matrix_name, _, part = name.partition(".")
        is_entry_column = matrix_name in Adjacency._fields and part in _ENTRY_COLUMNS
        capacity = get_arena_capacity(len(array)) if is_entry_column else len(array)
        layout[name] = array.dtype.str, size, len(array), capacity, zlib.crc32(array.data)
        size += _round_to_page(capacity * array.itemsize)
    sequences = graph.sequence, graph.deletion_sequence
    fields = [_FORMAT, metadata, layout, categories, graph.malformed, sequences]
    header = json.dumps(fields).encode()
    data_start = _round_to_page(_PREFIX_BYTES + len(header))
    stream.write(len(header).to_bytes(8) + zlib.crc32(header).to_bytes(4) + header)
    for name, array in arrays.items():
        stream.seek(data_start + layout[name][1])
        stream.write(array.data)
    stream.truncate(data_start + size)
    stream.flush()


def map_snapshot(file_descriptor: int, verify: bool = False) -> tuple[Graph, Any]:
    """Return the graph in an open snapshot, and its metadata. The file may then be closed.

    `verify` checks every array against its CRC, which reads the whole file.
    """
    memory = mmap.mmap(file_descriptor, 0, access=mmap.ACCESS_COPY)
    header = memory[_PREFIX_BYTES : _PREFIX_BYTES + int.from_bytes(memory[:8])]
    if zlib.crc32(header).to_bytes(4) != memory[8:_PREFIX_BYTES]:
        raise ValueError("The snapshot's header is corrupt.")
    file_format, metadata, layout, categories, malformed, sequences = json.loads(header)
    if file_format != _FORMAT:
        raise ValueError(f"The snapshot has format {file_format}, not {_FORMAT}.")
    data_start = _round_to_page(_PREFIX_BYTES + len(header))
    buffers, arrays = {}, {}
    for name, (dtype, offset, length, capacity, checksum) in layout.items():
        buffers[name] = np.frombuffer(memory, dtype, capacity, data_start + offset)
        arrays[name] = buffers[name][:length]
        arrays[name].flags.writeable = False
        if verify and zlib.crc32(arrays[name].data) != checksum:
            raise ValueError(f"The snapshot's array {name} is corrupt.")

    versions = {}
    for name in Adjacency._fields:
        bounds, indices, values = (arrays[f"{name}.{part}"] for part in CSRMatrix._fields[:3])
        columns = [buffers[key] for part in _ENTRY_COLUMNS if (key := f"{name}.{part}") in buffers]
        matrix, times = CSRMatrix(bounds, indices, values, INDEX_ORDER), arrays.get(f"{name}.times")
        versions[name] = MatrixVersion(matrix, times, len(indices), RowArena(columns, len(indices)))
    users, items = (
        Vocabulary(
            PackedIds(*(arrays[f"{name}.{part}"] for part in ("offsets", "text", "keys"))),
            arrays[f"{name}.hashes"],
        )
        for name in ("users", "items")
    )
    graph = Graph(
        users,
        items,
        *Adjacency(**{name: version.matrix for name, version in versions.items()}),
        times=arrays.get("ratings.times"),
        catalog=Catalog(
            _MappedColumn(items, arrays["titles.codes"], _get_strings(arrays, "titles")),
            _MappedColumn(items, arrays["categories.codes"], list(map(tuple, categories))),
            _MappedColumn(
                items, arrays["descriptions.codes"], _get_strings(arrays, "descriptions")
            ),
            _MappedColumn(items, arrays["added_at.codes"], arrays["added_at.values"].tolist()),
            frozenset(items.take(arrays["unavailable"])),
        ),
        community=_decode_community(arrays, users, items),
        sequence=sequences[0],
        deletion_sequence=sequences[1],
        malformed=tuple(MalformedRecord(kind, tuple(ids), *rest) for kind, ids, *rest in malformed),
    )
    histogram = RatingHistogram(arrays["histogram.values"], arrays["histogram.counts"])
    return graph.derive(rating_histogram=histogram, deltas=DeltaState(versions)), metadata


def _round_to_page(byte_count: int) -> int:
    return -(-byte_count // mmap.PAGESIZE) * mmap.PAGESIZE
