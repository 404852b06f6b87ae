"""Reading the change log, and detecting the commits that bypass it.

Every mutation's transaction appends one entry. Neo4j numbers all transactions, so the transaction
number minus the log's sequence counts the external commits: raw Cypher, loads and schema changes.
"""

import json
import secrets
import time
from typing import NamedTuple

from neo4j import Record, Transaction

from graphrec.graph.mutations import Operation, redact_operation
from graphrec.storage.neo4j.connection import Connection, run_single
from graphrec.storage.neo4j.queries import load_query
from graphrec.storage.neo4j.versions import parse_bookmark

MAX_LOG_ENTRIES = 10_000
# The operation that stands for `remove_user` in the log. Its argument is the user's salted hash.
REMOVE_HASHED_USER = "remove_hashed_user"
_PAGE_SIZE = 1_000
# Reads are not isolated from a commit in progress, so an inconsistent one is repeated.
_READ_ATTEMPTS = 4
_RETRY_SECONDS = 0.005


class LogEntry(NamedTuple):
    """One transaction. The random tokens chain entries, since a restore can repeat a sequence."""

    sequence: int
    token: str
    previous_token: str | None
    operations: list[Operation]


class LogHead(NamedTuple):
    """The latest entry, and a lower bound on the number of external commits to `database`."""

    sequence: int
    token: str | None
    deletion_sequence: int
    database: str
    external_commit_count: int


class LogTail(NamedTuple):
    """The `entries` after a position, or None if the log no longer continues from it.

    `external_head` is set if there have been external commits since that position.
    """

    entries: list[LogEntry] | None
    external_head: LogHead | None


def generate_token() -> str:
    return secrets.token_hex(8)


def encode_operation(operation: Operation) -> str:
    return json.dumps(operation, separators=(",", ":"))


def read_head(connection: Connection) -> LogHead:
    """Return the head. Its count is exact unless logged commits intervene in every attempt."""
    record, version = _read_page(connection, 0, 0)
    lower_bounds = []
    for _ in range(_READ_ATTEMPTS):
        previous_sequence, (database, transaction_number) = record["head"], parse_bookmark(version)
        record, version = _read_page(connection, 0, 0, since=version)
        lower_bounds.append(transaction_number - record["head"])
        if record["head"] == previous_sequence:
            break
    return LogHead(
        record["head"], record["token"], record["deletionSequence"], database, max(lower_bounds)
    )


def read_tail(
    connection: Connection, position: LogHead, external_head: LogHead | None = None
) -> LogTail:
    """Return every entry committed after `position` and before this call.

    `external_head` is that of the previous call. It saves reading the head while it still holds.
    """
    entries: list[LogEntry] = []
    sequence, token, failure_count = position.sequence, position.token, 0
    while True:
        record, version = _read_page(connection, sequence, _PAGE_SIZE)
        first_sequence = sequence
        for entry_sequence, entry_token, previous_token, operations in record["entries"]:
            if (entry_sequence, previous_token) != (sequence + 1, token) or operations is None:
                break
            decoded = list(map(tuple, json.loads(f"[{','.join(operations)}]")))
            entries.append(LogEntry(entry_sequence, entry_token, previous_token, decoded))
            sequence, token = entry_sequence, entry_token
        if (sequence, token) == (record["head"], record["token"]):
            break
        if sequence == first_sequence:
            if (failure_count := failure_count + 1) == _READ_ATTEMPTS:
                return LogTail(None, None)
            time.sleep(_RETRY_SECONDS)
    database, transaction_number = parse_bookmark(version)
    # The bookmark is taken after the read, so this can only be too high.
    upper_bound = transaction_number - sequence
    known_head = external_head or position
    if (database, upper_bound) == (known_head.database, known_head.external_commit_count):
        return LogTail(entries, external_head)
    head = read_head(connection)
    is_external = head.database != position.database or not (
        head.external_commit_count <= position.external_commit_count <= upper_bound
    )
    return LogTail(entries, head if is_external else None)


def redact_user(transaction: Transaction, user_id: str) -> None:
    """Remove `user_id` from every entry, keeping the other users and items that it created."""
    entries = run_single(transaction, "log/find_text", text=json.dumps(user_id))["entries"]
    for entry in entries:
        redacted = (redact_operation(tuple(json.loads(text)), user_id) for text in entry[1])
        entry[1] = [encode_operation(operation) for operation in redacted if operation]
    if entries:
        transaction.run(load_query("log/rewrite"), entries=entries).consume()


def truncate_log(connection: Connection) -> None:
    """Delete every entry, which may name users that a reset or a replace has deleted."""
    connection.write("log/truncate", {"token": generate_token()})


def _read_page(
    connection: Connection, after: int, page_size: int, since: str | None = None
) -> tuple[Record, str]:
    (record,), version = connection.read("log/read", {"after": after, "pageSize": page_size}, since)
    return record, version
