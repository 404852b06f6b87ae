"""SQL queries, streamed through SQLAlchemy in one read-only transaction."""

import os
from collections.abc import Mapping
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from urllib.parse import quote, quote_plus

import numpy as np
import pyarrow as pa

from graphrec.errors import InputError, MissingExtraError
from graphrec.io.arrow import TEXT, cast_to_text, convert_to_arrow
from graphrec.io.inference.layout import TableLayout
from graphrec.io.options import PASSWORD_VARIABLE, ReadOptions
from graphrec.io.readers.records import assign_typed_columns
from graphrec.io.table import RawTable

try:
    import sqlalchemy as sa
except ImportError as error:
    raise MissingExtraError("Reading from SQL", "sql") from error

BATCH_ROW_COUNT = 20_000
_MYSQL_STATEMENTS = [
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
]
# The statements that make the transaction read-only, and give all its queries one snapshot.
_SNAPSHOT_STATEMENTS = {
    "postgresql": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"],
    "sqlite": ["BEGIN"],
    "oracle": ["SET TRANSACTION READ ONLY"],
    "mysql": _MYSQL_STATEMENTS,
    "mariadb": _MYSQL_STATEMENTS,
}


def read_queries(options: ReadOptions, layouts: Mapping[str, TableLayout]) -> dict[str, RawTable]:
    """Run `options.queries` against `options.source`, and return a table for each by name."""
    url = _parse_url(str(options.source))
    step = "Connecting to --source"
    try:
        with _create_engine(url).connect() as connection:
            statements = _SNAPSHOT_STATEMENTS.get(connection.dialect.name)
            if statements is None:
                connection.execution_options(isolation_level="SERIALIZABLE")
            for statement in statements or ():
                connection.exec_driver_sql(statement)
            tables = {}
            for name, query in options.queries.items():
                step = f"--{name}-query"
                tables[name] = _read_query(connection, query, layouts[name])
            return tables
    except InputError:
        raise
    except Exception as error:  # Drivers also raise errors that SQLAlchemy does not wrap.
        cause = _redact_passwords(str(getattr(error, "orig", None) or error).strip(), url)
    # Raised outside the handler, so that no chained exception carries the password.
    raise InputError(f"{step} failed, so nothing was loaded: {cause}")


def _parse_url(source: str) -> sa.URL:
    """Parse `source`, adding the password from the environment if it has none."""
    url = None
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(source)
    # An unescaped @ moves the rest of the password into another part, which errors would show.
    if url is None or (url.password and source.partition(f"{url.username}:")[2].count("@") > 1):
        raise InputError(
            "--source is not a database URL such as postgresql://user@host/database or "
            f"sqlite:///site.db. Put the password in ${PASSWORD_VARIABLE}, or percent-encode it."
        )
    if url.drivername == "postgres":
        url = url.set(drivername="postgresql")
    if url.get_backend_name() == "sqlite":
        path = Path((url.database or "").removeprefix("file:"))
        if not path.is_file():
            raise InputError(f"--source names the SQLite file {str(path)!r}, which does not exist.")
        query = {**url.query, "mode": "ro", "uri": "true"}
        return url.set(database=path.resolve().as_uri(), query=query)
    if url.password is None and (password := os.environ.get(PASSWORD_VARIABLE)):
        return url.set(password=password)
    return url


def _create_engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except sa.exc.NoSuchModuleError:
        remedy = "Check its spelling, or install the package of its SQLAlchemy dialect."
    except ImportError as error:
        remedy = f"Install the package that provides the module {error.name!r}."
    raise InputError(f"--source needs a driver for {url.drivername!r}. {remedy}")


def _redact_passwords(message: str, url: sa.URL) -> str:
    parameters = url.normalized_query.items()
    keys = ("pass", "pwd", "secret", "token", "odbc_connect")
    values = [v for name, vs in parameters if any(key in name.lower() for key in keys) for v in vs]
    for password in filter(None, (url.password, *values)):
        for spelling in (password, quote(password, safe=""), quote_plus(password)):
            message = message.replace(spelling, "***")
    return message


def _read_query(connection: sa.Connection, query: str, layout: TableLayout) -> RawTable:
    layout.format = "SQL"
    # With no parameters, `%` and `:` in the query are sent as they are.
    options = {"stream_results": True, "no_parameters": True}
    with closing(connection.exec_driver_sql(query, execution_options=options)) as result:
        if not result.returns_rows:
            raise InputError(f"{layout.source} returns no table. Write a SELECT statement.")
        batches = (list(zip(*rows, strict=True)) for rows in result.partitions(BATCH_ROW_COUNT))
        first_batch = next(batches, [])
        assign_typed_columns(layout, list(result.keys()), first_batch)
        chunks: dict[str, list[pa.Array]] = {role: [] for role in layout.indices}
        row_count = 0
        for columns in chain([first_batch] if first_batch else [], batches):
            row_count += len(columns[0])
            for role, index in layout.indices.items():
                chunks[role].append(convert_to_arrow(list(columns[index])))
    arrays = {
        # A column's type can differ between batches, as in SQLite or after a run of nulls.
        role: pa.chunked_array(parts)
        if len({part.type for part in parts}) == 1
        else pa.chunked_array(map(cast_to_text, parts), TEXT)
        for role, parts in chunks.items()
    }
    return RawTable(layout, arrays, np.arange(1, row_count + 1), "row")
