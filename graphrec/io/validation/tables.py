"""Validation of whole tables."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphrec.io.arrow import TEXT
from graphrec.io.inference.layout import TableLayout
from graphrec.io.report import Counts
from graphrec.io.schema import RATINGS
from graphrec.io.table import Column, RawTable
from graphrec.io.validation.categories import parse_categories, parse_descriptions
from graphrec.io.validation.fields import parse_flags, parse_kinds, parse_texts
from graphrec.io.validation.ids import validate_ids
from graphrec.io.validation.numbers import parse_numbers
from graphrec.io.validation.times import parse_times
from graphrec.io.validation.unrated import resolve_unrated


@dataclass
class ValidTable:
    """The valid rows of one input.

    In `columns`, ids are text, ratings and weights are float64 (NaN if unrated), times are Unix
    seconds (NaN if unknown), categories are lists of text, flags are 1, 0 or UNSTATED_FLAG, and
    the other columns are text.
    """

    layout: TableLayout
    columns: dict[str, Column]
    counts: Counts


def validate_table(table: RawTable) -> ValidTable:
    """Parse every column of `table`. Raise on a bad row, unless the options skip it."""
    layout, value_role = table.layout, table.layout.schema.value_role
    validate_ids(table)
    parsed: dict[str, pa.Array] = {}
    numbers = None
    if value_role in table.columns:
        allows_missing = layout.schema is RATINGS and (
            layout.options.unrated in ("skip", "interaction") or "user" not in layout.indices
        )
        numbers = parse_numbers(table, str(value_role), allows_missing)
    for role in filter(table.columns.__contains__, layout.schema.roles):
        match role:
            case "time" | "added_at":
                parsed[role] = pa.array(parse_times(table, role))
            case "title" | "name":
                parsed[role] = pa.array(parse_texts(table, role), TEXT)
            case "categories":
                parsed[role] = pa.array(parse_categories(table), pa.list_(TEXT))
            case "description":
                parsed[role] = pa.array(parse_descriptions(table), TEXT)
            case "kind":
                parsed[role] = pa.array(parse_kinds(table), TEXT)
            case "private" | "available":
                parsed[role] = pa.array(parse_flags(table, role))
    counts = table.finish_validation()
    if numbers is not None:
        if layout.schema is RATINGS:
            numbers[resolve_unrated(table, numbers)] = np.nan
        parsed[str(value_role)] = pa.array(numbers)
    columns = {
        role: Column(parsed.get(role, c.values), c.codes) for role, c in table.columns.items()
    }
    return ValidTable(layout, columns, counts)
