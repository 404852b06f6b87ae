"""Options for reading. Imports only the standard library, so that the CLI starts quickly."""

import re
from dataclasses import dataclass, replace
from typing import Literal, get_args, get_origin

from graphrec.errors import InputError
from graphrec.runtime.options import declare_option

PASSWORD_VARIABLE = "GRAPHREC_SOURCE_PASSWORD"
TABLE_NAMES = ("ratings", "trust", "items", "events", "dismissals", "profiles")
TABLE_PREFIX = f"({'|'.join(TABLE_NAMES)}|pairs):"
_SEPARATOR_NAMES = {
    "tab": "\t",
    r"\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "none": "",
}


@dataclass(frozen=True, repr=False)
class ReadOptions:
    """The options of `graphrec load`, as docs/files.md describes them.

    A value of `columns`, `separator`, `list_separator` or `encoding` that starts with a table's
    name and a colon, such as `ratings:`, applies to that table alone.
    """

    columns: tuple[str, ...] = declare_option(
        (), "What the columns are, such as user,item,-,rating. May be repeated."
    )
    separator: str | None = declare_option(None, "What separates the columns.")
    encoding: str | None = declare_option(None, "The text encoding, if not UTF-8.")
    undirected: bool = declare_option(False, "Each link counts both ways, as friendships do.")
    skip_bad_rows: bool = declare_option(False, "List unreadable rows and go on without them.")
    user: str | None = declare_option(
        None, "The user whose own export this is, for files with no user column.", metavar="ID"
    )
    list_separator: str | None = declare_option(
        None, "What separates several ids or categories in one cell, or none."
    )
    adjacency_list: tuple[str, ...] = declare_option(
        (), "ratings or trust: each line is a user, then their items or trustees.", metavar="TABLE"
    )
    unrated: Literal["auto", "skip", "interaction", "keep"] = declare_option(
        "auto", "How to read a rating such as 0 or -1 that may mean 'not rated'."
    )
    repeats: Literal["latest", "sum"] = declare_option(
        "latest", "How to merge the rows of one user and item."
    )
    keep_impossible_times: bool = declare_option(
        False, "Accept times before 1900 or in the future, as a backup may hold."
    )
    source: str | None = declare_option(
        None,
        f"The SQLAlchemy URL of a database to query. ${PASSWORD_VARIABLE} gives its password.",
        metavar="URL",
    )
    ratings_query: str | None = declare_option(None, "The query for ratings.", metavar="SQL")
    trust_query: str | None = declare_option(None, "The query for trust links.", metavar="SQL")
    items_query: str | None = declare_option(None, "The query for items.", metavar="SQL")
    events_query: str | None = declare_option(None, "The query for events.", metavar="SQL")
    dismissals_query: str | None = declare_option(None, "The query for dismissals.", metavar="SQL")
    profiles_query: str | None = declare_option(None, "The query for profiles.", metavar="SQL")

    def __post_init__(self) -> None:
        for name, annotation in ReadOptions.__annotations__.items():
            value, choices = getattr(self, name), get_args(annotation)
            origin: object = get_origin(annotation)
            if origin is tuple and isinstance(value, str):
                object.__setattr__(self, name, (value,))
            if origin is Literal and value not in choices:
                raise InputError(f"--{name} must be one of {', '.join(choices)}; got {value!r}.")
        if unknown := set(self.adjacency_list) - {"ratings", "trust"}:
            raise InputError(f"--adjacency-list must be ratings or trust; got {min(unknown)!r}.")
        if self.queries and self.source is None:
            raise InputError(f"--{min(self.queries)}-query needs a database. Pass --source URL.")
        if self.source is not None and not self.queries:
            raise InputError("--source needs --ratings-query, --trust-query or --items-query.")

    def __repr__(self) -> str:
        values = vars(self) | {"source": self.source and "***"}  # The URL may hold a password.
        return f"ReadOptions({', '.join(f'{name}={value!r}' for name, value in values.items())})"

    @property
    def has_sql_source(self) -> bool:
        """Whether these options name input by themselves, with no file."""
        return self.source is not None

    @property
    def queries(self) -> dict[str, str]:
        """The SQL queries by table name."""
        queries = {name: getattr(self, f"{name}_query") for name in TABLE_NAMES}
        return {name: query for name, query in queries.items() if query is not None}

    def for_pairs(self) -> ReadOptions:
        """Return a copy in which `columns` applies to the pairs, for use with no other file."""
        columns = (v if v.startswith("pairs:") else f"pairs:{v}" for v in self.columns)
        return replace(self, columns=tuple(columns))


def select_for_table(option: str | None, table_name: str) -> str | None:
    """Return the part of `option`, such as `utf-16,items:cp1252`, that applies to `table_name`."""
    default, *parts = re.split(f"(?:^|,){TABLE_PREFIX}", option or "")
    return dict(zip(parts[::2], parts[1::2], strict=True)).get(table_name, default) or None


def select_separator(option: str | None, table_name: str) -> str | None:
    """Like `select_for_table`, with names such as `tab` resolved. `none` gives the empty string."""
    separator = select_for_table(option, table_name)
    return separator and _SEPARATOR_NAMES.get(separator, separator)
