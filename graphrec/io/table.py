"""An input table before validation: its columns by role, and the errors in its rows."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphrec.errors import InputError
from graphrec.io.arrow import ERROR_TAG, JSON_TAG, TEXT, cast_to_text, decode_dictionary, to_mask
from graphrec.io.inference.layout import TableLayout
from graphrec.io.report import BadRow, Counts
from graphrec.runtime.dtypes import BoolArray, IndexArray
from graphrec.runtime.limits import MAX_LISTED_BAD_ROWS, validate_id

MAX_BAD_ROWS_IN_MESSAGE = 10


class Column(NamedTuple):
    """A dictionary-encoded column: row `i` holds `values[codes[i]]`.

    Parsing and validation work on `values`, so their cost depends on the distinct values only.
    """

    values: pa.Array
    codes: IndexArray

    @classmethod
    def encode(cls, array: pa.Array | pa.ChunkedArray) -> Column:
        types = pa.types
        if types.is_dictionary(array.type):
            array = decode_dictionary(array)
        if not (types.is_primitive(array.type) or array.type in (pa.string(), TEXT)):
            array = cast_to_text(array)
        encoded = array.dictionary_encode(null_encoding="encode")
        if isinstance(encoded, pa.ChunkedArray):
            if not encoded.num_chunks:
                return cls(pa.array([], TEXT), np.empty(0, np.int32))
            # The chunks share one dictionary.
            codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
            return cls(encoded.chunk(0).dictionary, codes)
        return cls(encoded.dictionary, encoded.indices.to_numpy())

    def quote_value(self, code: int) -> str:
        """Return the value of `code` for an error message."""
        text = str(self.values[code].as_py()).removeprefix(JSON_TAG)
        return repr(text if len(text) <= 40 else text[:40] + "...")


class RawTable:
    """The columns of one input, and the rows that have been rejected so far.

    Attributes:
        lines: The number of each row in messages, counted in `unit`.
        is_valid: False for each rejected row.
    """

    def __init__(
        self,
        layout: TableLayout,
        arrays: Mapping[str, pa.Array | pa.ChunkedArray],
        lines: NDArray[np.integer[Any]],
        unit: str = "line",
    ) -> None:
        self.layout, self.lines, self.unit = layout, lines, unit
        self.columns = {role: Column.encode(array) for role, array in arrays.items()}
        self.is_valid = np.ones(len(lines), bool)
        self.error_type: type[InputError] = InputError
        self._bad_rows: list[BadRow] = []
        self._unparsed_count = 0
        for role in layout.schema.id_roles:
            if role not in self.columns:
                is_owner = layout.owner is not None and role == layout.schema.id_roles[0]
                value = validate_id(layout.owner, "user") if is_owner else None
                self.columns[role] = Column(pa.array([value], TEXT), np.zeros(len(lines), np.int32))
        for role in self.columns:
            self.reject_tagged_errors(role)

    def take_rows(self, rows: NDArray[Any]) -> None:
        """Keep `rows`, a mask or indices that may repeat."""
        self.lines, self.is_valid = self.lines[rows], self.is_valid[rows]
        self.columns = {role: c._replace(codes=c.codes[rows]) for role, c in self.columns.items()}

    def reject_rows(self, mask: BoolArray, describe_row: Callable[[int], str]) -> None:
        """Mark the rows in `mask` as bad. A row keeps its first cause."""
        rows = np.flatnonzero(mask & self.is_valid)
        self.is_valid[rows] = False
        listed = rows[:MAX_LISTED_BAD_ROWS]
        self._bad_rows += [BadRow(int(self.lines[row]), describe_row(row)) for row in listed]

    def reject_values(self, role: str, mask: BoolArray, describe: Callable[[int], str]) -> None:
        """Reject the rows whose code for `role` is in `mask`. `describe` completes "the ROLE"."""
        if mask.any():
            codes = self.columns[role].codes
            self.reject_rows(mask[codes], lambda row: f"the {role} {describe(codes[row])}")

    def reject_tagged_errors(self, role: str) -> None:
        values = self.columns[role].values
        if values.type in (pa.string(), TEXT):
            mask = to_mask(pc.starts_with(values, ERROR_TAG))
            self.reject_values(role, mask, lambda code: values[code].as_py()[len(ERROR_TAG) :])

    def add_unparsed_rows(self, bad_rows: list[BadRow]) -> None:
        """Record `bad_rows` that the reader could not split into these columns."""
        self._unparsed_count += len(bad_rows)
        self._bad_rows += bad_rows[:MAX_LISTED_BAD_ROWS]

    def finish_validation(self) -> Counts:
        """Raise if any row is bad or, with `skip_bad_rows`, drop those rows. Return the counts."""
        row_count = len(self.lines) + self._unparsed_count
        bad_count = row_count - int(self.is_valid.sum())
        if not bad_count:
            return Counts(read=row_count)
        bad_rows = sorted(self._bad_rows, key=lambda row: row.line)[:MAX_LISTED_BAD_ROWS]
        listed = [f"{self.unit} {r.line}: {r.cause}" for r in bad_rows[:MAX_BAD_ROWS_IN_MESSAGE]]
        if bad_count > len(listed):
            listed.append(f"and {bad_count - len(listed):,} more")
        if bad_count == row_count or not self.layout.options.skip_bad_rows:
            rows = "that row" if bad_count == 1 else f"those {bad_count:,} rows"
            if not self.layout.accepts_options:
                remedy = f"Correct or drop {rows}."
            elif bad_count == row_count:
                remedy = "No row is usable. If the columns are misread, pass --columns."
            elif 2 * bad_count > row_count:
                remedy = f"Correct {rows}. Most rows are bad, so check the columns with --dry-run."
            else:
                remedy = f"Correct {rows}, or pass --skip-bad-rows to go on without."
            raise self.error_type(f"{self.layout.source}, " + "\n  ".join(listed) + f".\n{remedy}")
        plural = "s" * (bad_count > 1)
        self.layout.add_note(f"skipped {bad_count:,} bad row{plural}: {'; '.join(listed)}.")
        self.take_rows(self.is_valid)
        return Counts(read=row_count, bad=bad_count, bad_rows=bad_rows)
