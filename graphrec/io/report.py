"""Counts of the rows that were read, merged and skipped, and notes for the user."""

from dataclasses import asdict, dataclass, field
from typing import Any

_SKIP_DESCRIPTIONS = {
    "repeats": "repeats merged",
    "self_links": "self-links skipped",
    "non_positive": "links of zero or less skipped",
    "bad": "bad rows skipped",
}


@dataclass(frozen=True)
class BadRow:
    """A row that failed validation. The field names are JSON keys."""

    line: int
    cause: str


@dataclass
class Counts:
    """Row counts of one table. The field names are JSON keys.

    `bad_rows` lists the first of the `bad` rows. `mirrored` counts links added in reverse.
    """

    read: int = 0
    kept: int = 0
    repeats: int = 0
    self_links: int = 0
    non_positive: int = 0
    mirrored: int = 0
    bad: int = 0
    bad_rows: list[BadRow] = field(default_factory=list)


@dataclass
class ReadReport:
    """The counts of each table, and notes on whatever reading had to assume.

    `events`, `dismissals` and `profiles` are None unless that table had a source.
    """

    ratings: Counts = field(default_factory=Counts)
    trust: Counts = field(default_factory=Counts)
    items: Counts = field(default_factory=Counts)
    notes: list[str] = field(default_factory=list)
    events: Counts | None = None
    dismissals: Counts | None = None
    profiles: Counts | None = None

    def get_table_counts(self) -> dict[str, Counts]:
        """Return the counts by table name."""
        return {name: counts for name, counts in vars(self).items() if isinstance(counts, Counts)}

    def describe_skipped_rows(self) -> list[str]:
        """Return one line for each table in which rows were merged or skipped."""
        lines = []
        for table_name, table_counts in self.get_table_counts().items():
            counts = vars(table_counts)
            details = [
                f"{counts[key]:,} {text}" for key, text in _SKIP_DESCRIPTIONS.items() if counts[key]
            ]
            if details:
                lines.append(", ".join([f"{table_name}: {counts['read']:,} rows read", *details]))
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}
