"""Committing a group of mutations, and their entry in the change log, in one transaction."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from neo4j import Record, Transaction

from graphrec.errors import InputError
from graphrec.graph.mutations import (
    Batch,
    BatchableMutation,
    Block,
    DeleteItem,
    Dismiss,
    Forget,
    Mutation,
    Operation,
    Rate,
    RecordEvent,
    SetItem,
    SetUser,
    Trust,
    Unblock,
    Undismiss,
    Unrate,
    Untrust,
    build_batch_error,
)
from graphrec.storage.neo4j import change_log
from graphrec.storage.neo4j.change_log import LogEntry, encode_operation
from graphrec.storage.neo4j.conflicts import get_horizon
from graphrec.storage.neo4j.connection import Connection, run_single
from graphrec.storage.neo4j.queries import load_query
from graphrec.storage.neo4j.schema import (
    MANAGED_KEYS,
    DatabaseState,
    encode_fields,
    has_community_property,
)
from graphrec.storage.neo4j.tombstones import hash_user_id

QUERY_NAMES: dict[type, str] = {
    Rate: "write/rate",
    Unrate: "write/unrate",
    Trust: "write/trust",
    Untrust: "write/untrust",
    SetItem: "write/set_item",
    DeleteItem: "write/delete_item",
    SetUser: "write/set_user",
    Dismiss: "write/dismiss",
    Undismiss: "write/undismiss",
    Block: "write/block",
    Unblock: "write/unblock",
    RecordEvent: "write/record_event",
}
# These take several queries, so each has a transaction of its own.
UngroupedMutation = Forget | DeleteItem | Batch

# The `result` map of a query in cypher/write/.
type Outcome = dict[str, Any]


class WriteResult(NamedTuple):
    """The outcome of one mutation.

    Attributes:
        sequence: The number of its transaction in the change log.
        is_superseded: Whether a stored rating with a later time was kept instead.
        shared_edge_count: How many relationships `Forget` retained for their foreign properties.
        results: The outcome of each write in a `Batch`.
    """

    changed: bool
    sequence: int
    is_superseded: bool = False
    shared_edge_count: int = 0
    results: tuple[WriteResult, ...] = ()


class StaleStateError(Exception):
    """The `DatabaseState` that a write relied on has changed, so nothing was written."""


def commit_mutations(
    connection: Connection, state: DatabaseState, mutations: Sequence[Mutation]
) -> tuple[list[WriteResult | InputError], LogEntry | None]:
    """Commit `mutations` in order. They must be of one kind, and an `UngroupedMutation` alone."""
    first = mutations[0]
    writes: Sequence[Any] = first.mutations if isinstance(first, Batch) else mutations
    parameters = _build_parameters(state, writes)
    if isinstance(first, Forget):
        (outcomes, record), _ = connection.transact(partial(_forget_user, first.user, parameters))
    elif isinstance(first, UngroupedMutation):
        try:
            (outcomes, record), _ = connection.transact(partial(_apply_all, writes, parameters))
        except _RefusedWriteError as refusal:
            index, error = refusal.args
            return [build_batch_error(index, error) if isinstance(first, Batch) else error], None
    else:
        query = build_commit_query(QUERY_NAMES[type(first)])
        rows = [_build_row(write, parameters) for write in writes]
        record = _get_commit_record(connection.write_text(query, _add_rows(parameters, rows))[0])
        outcomes = record["results"]
    operations = _list_operations(writes, outcomes)
    entry = LogEntry(record["sequence"], parameters["token"], record["previousToken"], operations)
    results = tuple(_build_result(outcome, entry.sequence) for outcome in outcomes)
    if isinstance(first, Batch):
        return [WriteResult(bool(operations), entry.sequence, results=results)], entry
    errors = map(_find_refusal, writes, outcomes, strict=True)
    return [error or result for error, result in zip(errors, results, strict=True)], entry


def plan_frequent_writes(connection: Connection, state: DatabaseState) -> None:
    """Have the server plan the commonest writes, which takes seconds after it has started."""
    parameters = _add_rows(_build_parameters(state, []), [])
    for mutation_type in Rate, Trust, RecordEvent:
        query = build_commit_query(QUERY_NAMES[mutation_type])
        connection.list_plan_operators(query, parameters, is_write=True)


def commit_with_empty_entry[T](
    connection: Connection, state: DatabaseState, function: Callable[[Transaction], T]
) -> T:
    """Commit `function` under the log's lock, with an entry that has no operations."""

    def run_and_log(transaction: Transaction) -> T:
        transaction.run(load_query("log/lock")).consume()
        result = function(transaction)
        _append_entry(transaction, [], _build_parameters(state, []))
        return result

    return connection.transact(run_and_log)[0]


@cache
def build_commit_query(query_name: str, template_name: str = "log/commit") -> str:
    """Return the query `template_name` around `query_name`, which then runs once per row."""
    body = re.sub(r"\$(?!now\b|managedKeys\b)", "row.", load_query(query_name))
    body = body.replace("CALL (", "CALL (row, ")
    return re.sub(r".*// MUTATION$", lambda _: body, load_query(template_name), flags=re.MULTILINE)


class _RefusedWriteError(Exception):
    """Rolls back a transaction. The arguments are the write's index and its `InputError`."""


def _build_parameters(state: DatabaseState, writes: Sequence[Mutation]) -> dict[str, Any]:
    return {
        "token": change_log.generate_token(),
        "isDeletion": False,
        "hasCommunityData": any(map(_sets_community_property, writes)),
        "maxEntries": change_log.MAX_LOG_ENTRIES,
        "schemaVersion": state.schema_version,
        "salt": state.salt,
        "ratingScale": list(state.rating_scale or ()),
        "now": time.time(),
        "managedKeys": MANAGED_KEYS,
    }


def _sets_community_property(mutation: Mutation) -> bool:
    if isinstance(mutation, SetItem | SetUser):
        return has_community_property(encode_fields(mutation.fields))
    return isinstance(mutation, Rate) and mutation.private


def _get_opposite_operation(mutation: Trust | Block) -> Operation:
    """Return the deletion that precedes `mutation`, since a link and a block exclude each other."""
    opposite_type = Unblock if isinstance(mutation, Trust) else Untrust
    return opposite_type(mutation.user, mutation.other).to_operation()


def _list_operations(mutations: Sequence[Any], outcomes: Sequence[Outcome]) -> list[Operation]:
    """Return the operations of the effective `mutations`, by the rule of log/commit.cypher."""
    operations = []
    for mutation, outcome in zip(mutations, outcomes, strict=True):
        if outcome["changed"]:
            if outcome.get("hasDeletedOpposite"):
                operations.append(_get_opposite_operation(mutation))
            operations.append(mutation.to_operation())
    return operations


def _build_row(mutation: BatchableMutation, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters of the query for `mutation`, and its form in the log."""
    row: dict[str, Any] = {
        key: getattr(mutation, key) for key in ("user", "item", "other") if hasattr(mutation, key)
    }
    row["operation"] = encode_operation(mutation.to_operation())
    if isinstance(mutation, Rate | Trust):
        row["tombstoneKey"] = hash_user_id(mutation.user, parameters["salt"])
    if isinstance(mutation, Trust | Block):
        row["oppositeOperation"] = encode_operation(_get_opposite_operation(mutation))
    match mutation:
        case Rate(rating=rating, at=at, private=is_private):
            horizon = parameters["now"] if at is None else get_horizon(at, parameters["now"])
            row |= {"rating": rating, "at": at, "horizon": horizon, "isPrivate": is_private}
        case Trust(weight=weight):
            row |= {"weight": weight}
        case SetItem(fields=fields) | SetUser(fields=fields):
            row |= {"properties": encode_fields(fields)}
        case RecordEvent(kind=kind, at=at):
            row |= {"kind": kind, "at": at}
    return row


def _add_rows(parameters: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any]:
    return parameters | {"batch": {"rows": rows}}


def _apply_all(
    mutations: Sequence[BatchableMutation], parameters: dict[str, Any], transaction: Transaction
) -> tuple[list[Outcome], Record]:
    """Apply and log `mutations`, with one query for each run of one kind. Raise on a refusal."""
    transaction.run(load_query("log/lock")).consume()
    outcomes: list[Outcome] = []
    for _, group in groupby(mutations, lambda m: object() if type(m) is DeleteItem else type(m)):
        run = list(group)
        query = build_commit_query(QUERY_NAMES[type(run[0])], "log/apply")
        rows = [_build_row(mutation, parameters) for mutation in run]
        record = transaction.run(query, _add_rows(parameters, rows)).single(strict=True)
        for mutation, outcome in zip(run, record["results"], strict=True):
            if error := _find_refusal(mutation, outcome):
                raise _RefusedWriteError(len(outcomes), error)
            if isinstance(mutation, DeleteItem) and outcome["changed"]:
                _delete_nodes(transaction, user_ids=[], item_ids=[mutation.item])
            outcomes.append(outcome)
    return outcomes, _append_entry(transaction, _list_operations(mutations, outcomes), parameters)


def _forget_user(
    user_id: str, parameters: dict[str, Any], transaction: Transaction
) -> tuple[list[Outcome], Record]:
    # The log's lock comes first, as in every other write, so that no entry escapes the redaction.
    transaction.run(load_query("log/lock")).consume()
    user_hash = hash_user_id(user_id, parameters["salt"])
    outcome = run_single(
        transaction, "write/forget", user=user_id, tombstoneKey=user_hash, **parameters
    ).data()
    operations = []
    if outcome["changed"]:
        _delete_nodes(transaction, user_ids=[user_id], item_ids=[])
        change_log.redact_user(transaction, user_id)
        transaction.run(load_query("write_back/redact_reasons"), users=[user_id]).consume()
        operations = [(change_log.REMOVE_HASHED_USER, user_hash)]
    parameters = parameters | {"isDeletion": outcome["changed"]}
    return [outcome], _append_entry(transaction, operations, parameters)


def _delete_nodes(transaction: Transaction, user_ids: list[str], item_ids: list[str]) -> None:
    run_single(
        transaction, "delete/recommendations", users=user_ids, items=item_ids, batchSize=sys.maxsize
    )
    run_single(
        transaction, "delete/nodes", users=user_ids, items=item_ids, managedKeys=MANAGED_KEYS
    )


def _append_entry(
    transaction: Transaction, operations: Sequence[Operation], parameters: dict[str, Any]
) -> Record:
    rows = [{"operation": encode_operation(operation)} for operation in operations]
    records = transaction.run(load_query("log/commit"), _add_rows(parameters, rows))
    return _get_commit_record(list(records))


def _get_commit_record(records: list[Record]) -> Record:
    if not records:
        raise StaleStateError
    return records[0]


def _find_refusal(mutation: Any, outcome: Outcome) -> InputError | None:
    """Return an error if `mutation` would have deleted foreign properties."""
    if not (foreign_keys := outcome.get("foreignKeys")):
        return None
    subject = (
        f"a rating of item {mutation.item!r}"
        if isinstance(mutation, DeleteItem)
        else f"1 relationship of user {mutation.user!r}"
    )
    return InputError(
        f"Nothing was deleted: {subject} has properties that graphrec did not write "
        f"({', '.join(sorted(set(foreign_keys)))}). Remove those properties or the relationship "
        "with Cypher."
    )


def _build_result(outcome: Outcome, sequence: int) -> WriteResult:
    is_superseded = outcome.get("isSuperseded", False)
    return WriteResult(outcome["changed"], sequence, is_superseded, outcome.get("sharedCount", 0))
