"""Reading ratings, trust and items from files, DataFrames and SQL, and writing tables."""

from graphrec.io.options import ReadOptions
lazy from graphrec.io.dataset import Dataset
lazy from graphrec.io.reading import (
    Preview,
    Source,
    parse_pairs_frame,
    preview_tables,
    read_dataset,
    read_ids,
    read_pairs,
)
lazy from graphrec.io.report import ReadReport
lazy from graphrec.io.writers import format_csv, open_output, write_table

__all__ = [
    "Dataset",
    "Preview",
    "ReadOptions",
    "ReadReport",
    "Source",
    "format_csv",
    "open_output",
    "parse_pairs_frame",
    "preview_tables",
    "read_dataset",
    "read_ids",
    "read_pairs",
    "write_table",
]
