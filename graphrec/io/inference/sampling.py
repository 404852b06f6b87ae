"""A table's first rows, and predicates on their cells."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

SAMPLE_ROW_COUNT = 200
MAX_INFERRED_COLUMNS = 1000
NULL_PATTERN = re.compile(r"(?i)[-+]?(nan?|n/a|null|none|inf(inity)?|\?|\\N|#\S+[!?A])")
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_TIME_PATTERN = re.compile(
    r"[1-9]\d{8,18}([.,]\d+)?|\d{1,4}[-/.]\w{1,9}[-/.]\d{2,4}([T ].*)?"
    r"|(\d\d? [A-Za-z]{3,9}|[A-Za-z]{3,9}\.? \d\d?),? \d{4}.*"
)


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    return bool(_NUMBER_PATTERN.fullmatch(cell))


def is_small_number(cell: str) -> bool:
    """Return whether `cell` could be on a rating scale."""
    return is_number(cell) and abs(float(cell.replace(",", "."))) <= 10


def is_time(cell: str) -> bool:
    return bool(_TIME_PATTERN.fullmatch(cell))


def is_time_of_day(cell: str) -> bool:
    return bool(re.match(r"\d\d?:\d\d", cell))


def is_number_or_time(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def get_cells(rows: Sequence[Row], index: int) -> list[str]:
    """Return the non-empty cells of column `index`."""
    return [cell for row in rows for cell in row.cells[index : index + 1] if cell]


def is_majority(predicate: Callable[[str], bool], cells: list[str]) -> bool:
    """Return whether at least half of the non-null `cells` satisfy `predicate`."""
    cells = [cell for cell in cells if not NULL_PATTERN.fullmatch(cell)]
    return bool(cells) and 2 * sum(map(predicate, cells)) >= len(cells)


def get_modal_width(rows: Sequence[Row]) -> int:
    """Return the most frequent cell count of `rows`; the larger one in a tie."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)
