"""The Neo4j driver, with bounded retries and errors that state the remedy."""

import logging
import random
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from neo4j import (
    READ_ACCESS,
    WRITE_ACCESS,
    Bookmarks,
    Driver,
    GraphDatabase,
    Record,
    Session,
    Transaction,
    exceptions,
)

from graphrec.errors import UnavailableError
from graphrec.storage.neo4j import failures
from graphrec.storage.neo4j.config import ConnectionConfig
from graphrec.storage.neo4j.mapping import GraphMapping
from graphrec.storage.neo4j.queries import load_query
from graphrec.storage.neo4j.versions import has_several_databases, parse_bookmark

ResultT = TypeVar("ResultT")
type UriGetter = Callable[[], str | None]

# Opening a TCP connection takes one round trip. Acquiring a routed connection takes a dozen, for
# TLS, the Bolt handshake and the login on two servers, and a busy server delays each.
TCP_TIMEOUT_SECONDS = 5
ACQUISITION_TIMEOUT_SECONDS = 20
# How long each kind of error is retried, from its first occurrence.
CONFLICT_TIMEOUT_SECONDS = 120
TRANSIENT_TIMEOUT_SECONDS = 30
MIN_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.005, 0.5

# With no handler, Python prints the driver's log of each error that is retried or translated here.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class Connection:
    """A thread-safe connection pool. Every query and transaction function must be idempotent.

    Its sessions share a bookmark manager, so no query sees an older graph than an earlier one did.
    """

    def __init__(
        self,
        config: ConnectionConfig,
        get_local_uri: UriGetter | None = None,
        mapping: GraphMapping | None = None,
    ) -> None:
        """`get_local_uri` returns a local server's present URI, which a restart may change.

        Named queries are rewritten for `mapping`.
        """
        self._config, self._get_local_uri, self.mapping = config, get_local_uri, mapping
        self._relocation_lock = threading.Lock()
        self._has_connected = False
        self._bookmark_manager = GraphDatabase.bookmark_manager()
        # Identifies this pool's connections in the server's connection list.
        self.client_name = f"graphrec/{secrets.token_hex(4)}"
        self._driver = self._create_driver()

    def _create_driver(self) -> Driver:
        config = self._config
        try:
            return GraphDatabase.driver(
                config.uri,
                auth=(config.username, config.password),
                connection_timeout=TCP_TIMEOUT_SECONDS,
                connection_acquisition_timeout=ACQUISITION_TIMEOUT_SECONDS,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                fetch_size=-1,
                user_agent=self.client_name,
            )
        except (exceptions.ConfigurationError, ValueError) as error:
            raise UnavailableError(
                f"NEO4J_URI must look like bolt://localhost:7687. {error}"
            ) from error

    def read(
        self,
        query_name: str,
        parameters: dict[str, Any],
        since: str | None = None,
        with_precedence: bool = False,
    ) -> tuple[list[Record], str]:
        """Return the records and the version of a query that sees every commit up to `since`.

        `with_precedence` is as in `rewrite_query`.
        """
        query = load_query(query_name, self.mapping, with_precedence)
        return self._read_text(query, parameters, since)

    def read_mapped(
        self, query_name: str, parameters: dict[str, Any], mapping: GraphMapping | None
    ) -> list[Record]:
        """Return the records of a query, rewritten for `mapping` and not for this connection's."""
        return self._read_text(load_query(query_name, mapping), parameters)[0]

    def list_plan_operators(
        self, query: str, parameters: dict[str, Any], is_write: bool = False
    ) -> list[str]:
        """Return the operators in the plan of `query`, which the server caches but does not run."""
        plan, _ = self._run_in_session(
            lambda session: session.run(f"EXPLAIN {query}", parameters).consume().plan,
            default_access_mode=WRITE_ACCESS if is_write else READ_ACCESS,
        )
        operators: list[Any] = [plan]
        for operator in operators:
            operators += operator.get("children", ())
        return [operator["operatorType"] for operator in operators]

    def write(self, query_name: str, parameters: dict[str, Any]) -> tuple[list[Record], str]:
        """Commit a query, and return its records and the version after it."""
        return self.write_text(load_query(query_name, self.mapping), parameters)

    def write_text(self, query: str, parameters: dict[str, Any]) -> tuple[list[Record], str]:
        """As `write`, given the text of the query."""
        return self._run_in_session(lambda session: list(session.run(query, parameters)))

    def read_record(self, query_name: str, /, **parameters: Any) -> Record:
        """Return the only record of a read query."""
        return self.read(query_name, parameters)[0][0]

    def write_record(self, query_name: str, /, **parameters: Any) -> Record:
        """Commit a query, and return its only record."""
        return self.write(query_name, parameters)[0][0]

    def transact(self, function: Callable[[Transaction], ResultT]) -> tuple[ResultT, str]:
        """Commit `function` in one transaction, and return its result and the version after it."""

        def run_in_transaction(session: Session) -> ResultT:
            with session.begin_transaction() as transaction:
                return function(transaction)

        return self._run_in_session(run_in_transaction)

    def close(self) -> None:
        # The driver raises BufferError if another thread is in the middle of a query.
        with suppress(*failures.CONNECTION_ERRORS, BufferError):
            self._driver.close()

    def _read_text(
        self, query: str, parameters: dict[str, Any], since: str | None = None
    ) -> tuple[list[Record], str]:
        return self._run_in_session(
            lambda session: list(session.run(query, parameters)),
            default_access_mode=READ_ACCESS,
            bookmarks=Bookmarks.from_raw_values([since]) if since else None,
        )

    def _run_in_session(
        self, function: Callable[[Session], ResultT], **options: Any
    ) -> tuple[ResultT, str]:
        """Run `function` with retries. The driver's own retries take 30 s on a dead server."""
        first_failure_time, backoff_seconds = None, MIN_BACKOFF_SECONDS
        # A pooled connection may have outlived a restart of the server.
        can_reconnect, has_bookmark_timed_out = self._has_connected, False
        while True:
            driver = self._driver
            try:
                may_be_restored = has_bookmark_timed_out or not (
                    self._has_connected or self._config.is_routed
                )
                if may_be_restored and self._discard_unreachable_bookmarks(driver):
                    options.pop("bookmarks", None)
                return self._run_once(driver, function, options)
            except (exceptions.Neo4jError, exceptions.DriverError, OSError) as driver_error:
                error = failures.unwrap_error(driver_error)
                is_disconnected = isinstance(error, failures.CONNECTION_ERRORS)
                has_bookmark_timed_out = failures.get_error_code(error) == "BookmarkTimeout"
                if is_disconnected and can_reconnect:
                    can_reconnect = self._has_connected = False
                elif not (is_disconnected and self._follow_local_server(driver)):
                    first_failure_time = first_failure_time or time.monotonic()
                    if time.monotonic() - first_failure_time >= self._get_retry_timeout(error):
                        raise failures.translate_error(error, self._config) from error
                    time.sleep(random.uniform(0, backoff_seconds))
                    backoff_seconds = min(2 * backoff_seconds, MAX_BACKOFF_SECONDS)

    def _run_once(
        self, driver: Driver, function: Callable[[Session], ResultT], options: dict[str, Any]
    ) -> tuple[ResultT, str]:
        # The local server has no replica to lag, and an import restarts its transaction numbers.
        if self._get_local_uri is None:
            # Another process may have seen, and saved, a later graph than a reader has.
            if self._config.is_routed and not self._bookmark_manager.get_bookmarks():
                self._bookmark_manager.update_bookmarks([], [self._fetch_leader_version(driver)])
            options = options | {"bookmark_manager": self._bookmark_manager}
        with driver.session(database=self._config.database, **options) as session:
            result = function(session)
            self._has_connected = True
            version = min(session.last_bookmarks().raw_values)
        # The database was dropped and created again, and the server echoes the old one's bookmark.
        if has_several_databases(version):
            self._reset_bookmarks(version := self._fetch_leader_version(driver))
        return result, version

    def _fetch_leader_version(self, driver: Driver) -> str:
        """Return the leader's version, or a reader's if the routing table has no writer."""

        def fetch_version(access_mode: str) -> str:
            database = self._config.database
            with driver.session(database=database, default_access_mode=access_mode) as session:
                session.run(load_query("schema/database_id")).consume()
                return min(session.last_bookmarks().raw_values)

        try:
            return fetch_version(WRITE_ACCESS)
        except exceptions.SessionExpired, exceptions.Forbidden:
            return fetch_version(READ_ACCESS)

    def _discard_unreachable_bookmarks(self, driver: Driver) -> bool:
        """Reset the bookmarks if the leader is behind them, as after a restore from a backup.

        Return whether they were reset. Otherwise a reader is lagging, and is still waited for.
        """
        if not (bookmarks := list(map(parse_bookmark, self._bookmark_manager.get_bookmarks()))):
            return False
        version = self._fetch_leader_version(driver)
        database_id, transaction_number = parse_bookmark(version)
        if any(id_ == database_id and number > transaction_number for id_, number in bookmarks):
            self._reset_bookmarks(version)
            return True
        return False

    def _reset_bookmarks(self, version: str) -> None:
        bookmarks = Bookmarks.from_raw_values([version])
        self._bookmark_manager = GraphDatabase.bookmark_manager(bookmarks)

    def _get_retry_timeout(self, error: Exception) -> float:
        if failures.is_conflict(error):
            return CONFLICT_TIMEOUT_SECONDS
        return TRANSIENT_TIMEOUT_SECONDS if failures.is_transient(error, self._config) else 0

    def _follow_local_server(self, failed_driver: Driver) -> bool:
        """Switch to the local server's new port, if it has one, and return whether it had."""
        uri = self._get_local_uri and self._get_local_uri()
        with self._relocation_lock:
            if uri and uri != self._config.uri:
                self._config = replace(self._config, uri=uri)
                self.close()
                self._driver = self._create_driver()
            return self._driver is not failed_driver


def run_single(transaction: Transaction, query_name: str, /, **parameters: Any) -> Record:
    """Return the only record of a query in `transaction`."""
    return transaction.run(load_query(query_name), parameters).single(strict=True)
