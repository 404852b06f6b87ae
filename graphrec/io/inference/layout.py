"""What is known about one input table: its options, header, column roles and notes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

from graphrec.errors import InputError
from graphrec.io.inference.overrides import ColumnOverrides, parse_overrides
from graphrec.io.inference.sampling import Row
from graphrec.io.options import ReadOptions
from graphrec.io.schema import TableSchema


@dataclass
class TableLayout:
    """A reader creates the layout, and column inference fills it in.

    Attributes:
        source: The table's name in messages.
        accepts_options: Whether messages may advise a command-line option.
        is_export: Whether `export` wrote the file, so that its values are read literally.
        is_symmetric: Whether the file declares that each link holds in both directions.
        names: The column names, if there are any.
        indices: The column index of each role.
        sample: The first rows, which error messages show.
    """

    schema: TableSchema
    source: str
    options: ReadOptions
    accepts_options: bool = True
    is_export: bool = False
    is_symmetric: bool = False
    format: str = "DataFrame"
    separator: str | None = None
    names: list[str] | None = None
    header_line: int | None = None
    first_data_line: int = 0
    width: int = 0
    indices: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sample: Sequence[Row] = ()

    @cached_property
    def overrides(self) -> ColumnOverrides:
        return parse_overrides(self.schema, self.options.columns)

    @property
    def owner(self) -> str | None:
        """The id from `--user`, if this table can belong to one user."""
        return self.options.user if self.schema.value_role else None

    def add_note(self, text: str) -> None:
        self.notes.append(f"{self.source}: {text}")

    def get_name(self, role: str) -> str:
        """Return the name of the column of `role`, or the empty string."""
        return self.names[self.indices[role]] if self.names and role in self.indices else ""

    def describe_column(self, index: int) -> str:
        return (
            repr(self.names[index]) if self.names and self.names[index] else f"column {index + 1}"
        )

    def format_option(self, *values: str) -> str:
        """Return `--columns` with each of `values` for this table, as alternatives."""
        return " or ".join(f"--columns {self.schema.name}:{value}" for value in values)

    def refuse(self, cause: str, remedy: str = "") -> NoReturn:
        """Raise an InputError with `cause`, the first rows and `remedy`.

        The default remedy has placeholders, since a concrete column order could misread the data.
        """
        roles = [role for role in self.schema.roles if role not in self.schema.rare_roles]
        id_roles = self.schema.id_roles
        if not self.accepts_options:
            remedy = f"Name its columns {', '.join(roles)} (it needs {' and '.join(id_roles)})."
        elif not remedy:
            template = self.format_option(",".join(f"{role}=N" for role in roles))
            remedy = (
                f"Pass {template} with each N a column's name, its number from 1, or none."
                + " If the separator is wrong, pass --separator." * (self.width < 3)
            )
        has_unassigned_ids = not self.indices.keys() >= set(id_roles)
        if self.accepts_options and self.header_line and has_unassigned_ids:
            option = self.format_option("header=none")
            remedy += f" If line {self.header_line} is data, add {option}."
        rows = ["  " + repr(row.cells[:12])[1:-1][:200] for row in self.sample[:4]]
        raise InputError("\n".join([f"{self.source}: {cause}. It starts:", *rows, remedy]))
