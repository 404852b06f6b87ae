"""The input of a load, validated before the database is opened, and the report on it."""

import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

lazy import pandas as pd

from graphrec.errors import InputError
from graphrec.io import ReadOptions
from graphrec.runtime.progress import SILENT, Progress
lazy from graphrec.io import Dataset, Preview, ReadReport, Source, preview_tables, read_dataset


@dataclass(frozen=True)
class ParsedDataset:
    """Validated rows, the paths of their files, and the Unix time at which reading began."""

    dataset: Dataset
    paths: list[str]
    start_time: float

    @classmethod
    def read(
        cls,
        ratings: Source | None = None,
        trust: Source | None = None,
        items: Source | None = None,
        *,
        events: Source | None = None,
        dismissals: Source | None = None,
        profiles: Source | None = None,
        progress: Progress = SILENT,
        **read_options: Any,
    ) -> ParsedDataset:
        """Read and validate the sources. `read_options` are the fields of `ReadOptions`."""
        start_time, options = time.time(), ReadOptions(**read_options)
        extra_sources = {"events": events, "dismissals": dismissals, "profiles": profiles}
        sources = [s for s in (ratings, trust, items, *extra_sources.values()) if s is not None]
        if not sources and not options.has_sql_source:
            raise InputError("There is nothing to load. Pass --ratings, --trust or --items.")
        dataset = read_dataset(ratings, trust, items, options, progress, **extra_sources)
        for note in dataset.report.notes:
            progress.note(note)
        paths = [str(Path(path).resolve()) for path in sources if isinstance(path, str | PathLike)]
        return cls(dataset, paths, start_time)

    def validate_replacement(self) -> None:
        """Raise `InputError` if no table has a usable row, as after a failed export."""
        report, revoked_count = self.dataset.report, len(self.dataset.revoked_trust[0])
        if not (revoked_count or any(counts.kept for counts in report.get_table_counts().values())):
            raise InputError(
                "The new data has no usable rows, so nothing was replaced. "
                "To empty the database, run `graphrec db reset`."
            )


@dataclass(frozen=True)
class LoadReport:
    """The outcome of a load.

    Attributes:
        written: For users, items, ratings, trusts and any events, dismissals and blocks: how many
            were created, updated, unchanged and deleted.
        forgotten: The rows of each kind that were skipped because of a `forget`.
    """

    read: ReadReport
    written: dict[str, dict[str, int]]
    forgotten: dict[str, int]

    def to_dict(self) -> dict[str, Any]:
        loaded_counts = {
            table: counts["created"] + counts["updated"] + counts["unchanged"]
            for table, counts in self.written.items()
        }
        return {
            **loaded_counts,
            "read": self.read.to_dict(),
            "written": self.written,
            "forgotten": self.forgotten,
        }

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([{"what": table, **counts} for table, counts in self.written.items()])


def preview_files(
    ratings: Source | None = None,
    trust: Source | None = None,
    items: Source | None = None,
    *,
    events: Source | None = None,
    dismissals: Source | None = None,
    profiles: Source | None = None,
    **read_options: Any,
) -> list[Preview]:
    """Return how each source would be read, without validating its rows."""
    options = ReadOptions(**read_options)
    return preview_tables(
        ratings, trust, items, options, events=events, dismissals=dismissals, profiles=profiles
    )
