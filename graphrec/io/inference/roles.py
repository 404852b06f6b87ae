"""Assignment of a role to each column: by `--columns`, by name, or by position."""

import re
from collections.abc import Sequence

from graphrec.io.inference.layout import TableLayout
from graphrec.io.inference.sampling import (
    MAX_INFERRED_COLUMNS,
    Row,
    get_cells,
    get_modal_width,
    is_majority,
    is_number,
    is_number_or_time,
    is_small_number,
    is_time,
    is_time_of_day,
)
from graphrec.io.schema import (
    EVENTS,
    GENERIC_USER_NAMES,
    GUESS,
    IDS,
    ITEMS,
    PERSONAL_RATING_NAMES,
    PLURAL,
    PROFILES,
    normalize_name,
)

_NON_RATING_NAME = re.compile(r"id$|index|unnamed|price|amount|cost|total|rank|^$")
# The default column names of pandas, R, Spark and polars.
_GENERATED_NAME = re.compile(r"(?:V|X|_c|column_?)?(\d+)")


def assign_roles(layout: TableLayout, names: list[str] | None, rows: Sequence[Row]) -> None:
    """Set `layout.indices` from the column `names`, if any, and the first data `rows`."""
    layout.names = names
    layout.sample = layout.sample or ([Row(0, names), *rows] if names else rows)
    layout.width = len(names) if names else get_modal_width(rows)
    if not layout.width:
        return
    overrides = layout.overrides
    has_row_index = bool(names and not names[0] and _are_generated(names[1:]))
    # A positional list that is one entry short leaves out the row index.
    offset = int(
        has_row_index
        and overrides.positional_count == layout.width - 1
        and 0 in overrides.columns.values()
    )
    layout.indices = {
        role: _resolve_column(layout, role, column, offset)
        for role, column in overrides.columns.items()
        if column is not None
    }
    if not overrides.positional_count:
        if names and not _are_generated(names[has_row_index:]):
            _assign_by_name(layout, rows)
        elif not overrides.columns:
            _assign_by_position(layout, rows, first_index=int(has_row_index))
    _validate_roles(layout)


def _are_generated(names: list[str]) -> bool:
    numbers = [int(match[1]) if (match := _GENERATED_NAME.fullmatch(n)) else -1 for n in names]
    return numbers in (list(range(len(names))), list(range(1, len(names) + 1)))


def _validate_roles(layout: TableLayout) -> None:
    user_role = layout.schema.id_roles[0]
    missing = [role for role in layout.schema.id_roles if role not in layout.indices]
    if missing == [user_role] and layout.schema.value_role:
        if layout.owner is None:
            layout.refuse(
                "there is no user column",
                "If it is one person's own export, pass --user ID. If a column does hold the "
                f"{user_role}, pass {layout.format_option(f'{user_role}=NAME')}.",
            )
    elif missing:
        missing = [role for role in missing if role != user_role or layout.owner is None]
        layout.refuse(f"no column is recognised as the {' or the '.join(missing)}")
    elif layout.owner is not None:
        layout.add_note(f"it has a {user_role} column, so --user does not apply to it.")
    if len(set(layout.indices.values())) < len(layout.indices):
        layout.refuse("--columns gives one column two roles")


def _resolve_column(layout: TableLayout, role: str, column: str | int, offset: int) -> int:
    """Return the index of `column`: a name, a 1-based number as text, or a positional index."""
    names = layout.names or []
    normalized_names = [normalize_name(name) for name in names]
    if isinstance(column, int):
        index = column + offset
    elif column.isdecimal() and (column not in names or 0 < int(column) <= layout.width):
        index = int(column) - 1
    elif column in names:
        index = names.index(column)
    elif normalize_name(column) in normalized_names:
        index = normalized_names.index(normalize_name(column))
    else:
        layout.refuse(f"--columns names {column!r} as the {role}, and no column has that name")
    if not 0 <= index < layout.width:
        layout.refuse(f"--columns puts the {role} in column {index + 1} of {layout.width}")
    return index


def _list_unassigned(layout: TableLayout) -> list[tuple[int, str]]:
    return [(i, n) for i, n in enumerate(layout.names or ()) if i not in layout.indices.values()]


def _assign_by_name(layout: TableLayout, rows: Sequence[Row]) -> None:
    schema = layout.schema
    roles = [role for role in schema.roles if role not in layout.overrides.columns]
    # In one person's own export, `Author` describes the item.
    is_personal = layout.owner is not None or any(
        normalize_name(name) in PERSONAL_RATING_NAMES for name in layout.names or ()
    )

    def is_plausible(role: str, rank: float, cells: list[str]) -> bool:
        if rank == PLURAL:
            return any(re.search(r"[\[,;| ]", cell) for cell in cells)
        if role == "time":
            return not is_majority(is_time_of_day, cells)
        return not (role == "user" and is_personal and rank == GUESS)

    for role in roles:
        matches = sorted(
            (rank, index)
            for index, name in _list_unassigned(layout)
            if (rank := schema.rank_name(role, name)) is not None
            and is_plausible(role, rank, get_cells(rows, index))
        )
        best = [index for rank, index in matches if rank == matches[0][0]]
        if len(best) > 1:
            options = layout.format_option(*(f"{role}={index + 1}" for index in best))
            labels = " and ".join(map(layout.describe_column, best))
            layout.refuse(f"{labels} could each be the {role}", f"Pass {options}.")
        if best:
            layout.indices[role] = best[0]
            if matches[0][0] >= GUESS or len(matches) > 1:
                layout.add_note(f"{layout.describe_column(best[0])} was taken as the {role}.")
    has_owner = layout.owner is not None
    # In one person's list of followed accounts, the only user column is the trustee.
    is_follow_list = has_owner and "truster" in roles and "trustee" not in layout.indices
    if is_follow_list and normalize_name(layout.get_name("truster")) in GENERIC_USER_NAMES:
        layout.indices["trustee"] = layout.indices.pop("truster")
    role = str(schema.value_role)
    if role in roles and role not in layout.indices and len(layout.indices) + has_owner > 1:
        _check_unassigned_numbers(layout, role, rows)


def _check_unassigned_numbers(layout: TableLayout, role: str, rows: Sequence[Row]) -> None:
    """Refuse a table in which a column with an unknown name could have `role`."""
    for index, name in _list_unassigned(layout):
        cells = get_cells(rows, index)
        if _NON_RATING_NAME.search(normalize_name(name)) or not is_majority(is_number, cells):
            continue
        if all(map(is_small_number, filter(is_number, cells))):
            layout.refuse(
                f"{name!r} may or may not be the {role}",
                f"Pass {layout.format_option(f'{role}={index + 1}')} if it is, "
                f"or {layout.format_option(f'{role}=none')}.",
            )
        layout.add_note(f"{name!r} was not taken as the {role}.")


def _assign_by_position(layout: TableLayout, rows: Sequence[Row], first_index: int) -> None:
    """Assign the roles in schema order, if the contents of the columns allow no other order."""
    schema = layout.schema
    candidates = range(first_index, min(layout.width, MAX_INFERRED_COLUMNS))
    indices = [index for index in candidates if get_cells(rows, index)]
    roles = list(schema.id_roles)
    if layout.owner is not None:
        if len(indices) > 1:
            layout.refuse("its columns have no names, so it may or may not have a user column")
        del roles[0]
    extra = [get_cells(rows, index) for index in indices[len(roles) :]]
    if schema is ITEMS:
        if extra and len(extra[0]) > 1 and all(map(is_number, extra[0])):
            layout.refuse("its unnamed second column holds numbers, so it may be no title")
        has_categories = len(extra) == 2 and not is_majority(is_number_or_time, extra[1])
        roles += ["title", "categories"] if has_categories else ["title"]
        if len(indices) > len(roles):
            layout.add_note("its columns have no names; those after the id and title were ignored.")
    elif schema is EVENTS:
        extra_roles = ["time" if is_majority(is_time, cells) else "kind" for cells in extra]
        if extra_roles not in ([], ["kind"], ["time"], ["kind", "time"]):
            layout.refuse(f"its {len(indices)} columns have no names, and fit no usual order")
        roles += extra_roles
    elif schema is IDS or schema is PROFILES:
        if extra:
            layout.refuse(f"its {len(indices)} columns have no names")
    else:
        extra_roles = [
            "time"
            if is_majority(is_time, cells)
            else "value"
            if is_majority(is_number, cells)
            else ""
            for cells in extra
        ]
        # Text in the third cell of the only row is a bad rating, which validation reports.
        if extra_roles == [""] and len(rows) == 1:
            extra_roles = ["value"]
        if extra_roles not in ([], ["value"], ["time"], ["value", "time"]):
            layout.refuse(f"its {len(indices)} columns have no names, and fit no usual order")
        if schema.value_role:
            roles += [role.replace("value", str(schema.value_role)) for role in extra_roles]
            if extra_roles == ["time"]:
                layout.add_note("its unnamed third column was taken as the time.")
    layout.indices = dict(zip(roles, indices, strict=False))
