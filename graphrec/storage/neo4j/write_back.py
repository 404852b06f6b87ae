"""Storing recommendations as RECOMMENDED relationships, in transactions of whole lists."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from neo4j import Transaction

from graphrec.errors import InputError
from graphrec.runtime.parallel import get_cpu_count
from graphrec.storage.neo4j.connection import run_single
from graphrec.storage.neo4j.reader import fetch_nodes
from graphrec.storage.neo4j.store import Neo4jStore

RELATIONSHIP_TYPE = "RECOMMENDED"
# On graphrec's own graph, other writes wait for each transaction.
TRANSACTION_SIZE = 2_500
MAX_TRANSACTIONS = 4


class StoredList(NamedTuple):
    """One user's list as columns. `named_users` has the user whom each reason names, or None."""

    user: str
    items: Sequence[str]
    scores: Sequence[float]
    reasons: Sequence[str]
    named_users: Sequence[str | None]


def validate_write_back(store: Neo4jStore) -> None:
    """Raise `InputError` if the stored lists would be read back as ratings or links."""
    mapping = store.mapping
    if mapping and RELATIONSHIP_TYPE in (mapping.rating.type, mapping.trust and mapping.trust.type):
        raise InputError(
            f"The mapping reads {RELATIONSHIP_TYPE} relationships, so --write-back would change "
            "its own input. Write the lists to a file with --out."
        )


class ListWriter:
    """Replaces the lists that graphrec stored earlier. Transactions run in the background.

    Of several nodes with one id, each user node gets the list, and one item node is in it.
    """

    def __init__(self, store: Neo4jStore, executor: ThreadPoolExecutor) -> None:
        self._executor, self._write_batch = executor, partial(_write_batch, store, time.time())
        # Only `forget` reads the named user, and it never runs on a mapped graph.
        self._stores_named_users = store.mapping is None
        users, items = fetch_nodes(store.connection)
        self._item_keys = dict(items.iterate_keys())
        self._user_keys: dict[str, list[tuple[int, Any]]] = defaultdict(list)
        for user_id, key in users.iterate_keys():
            self._user_keys[user_id].append(key)
        self._pending: deque[Future[int]] = deque()
        # The next transaction: the position of each of its items, its lists and their total size.
        self._positions, self._rows, self._size = dict[str, int](), list[Any](), 0
        self.stored_count = 0

    def add_lists(self, lists: Iterable[StoredList]) -> None:
        for user_id, item_ids, scores, reasons, named_users in lists:
            positions, entries = self._positions, []
            columns = zip(item_ids, scores, reasons, named_users, strict=True)
            for rank, (item_id, score, reason, named_user) in enumerate(columns, 1):
                if item_id in self._item_keys:
                    position = positions.setdefault(item_id, len(positions))
                    named_id = named_user if self._stores_named_users else None
                    entries.append([position, rank, score, reason, named_id])
            self._rows += [(*key, entries) for key in self._user_keys.get(user_id, ())]
            self._size += max(len(entries), 1)  # An empty list still deletes the earlier one.
            if self._size >= TRANSACTION_SIZE:
                self.flush(max_pending=2 * MAX_TRANSACTIONS)

    def flush(self, max_pending: int = 0) -> None:
        """Submit the added lists, and wait until at most `max_pending` transactions remain."""
        if self._rows:
            item_keys = list(map(self._item_keys.__getitem__, self._positions))
            batch = {"items": item_keys, "lists": self._rows}
            self._pending.append(self._executor.submit(self._write_batch, batch))
        self._positions, self._rows, self._size = {}, [], 0
        while len(self._pending) > max_pending:
            self.stored_count += self._pending.popleft().result()


@contextmanager
def open_list_writer(store: Neo4jStore) -> Iterator[ListWriter]:
    """Yield a writer, whose lists are all committed once the block has ended without an error."""
    # On graphrec's own graph, the change log's lock admits one transaction at a time.
    executor = ThreadPoolExecutor(min(get_cpu_count(), MAX_TRANSACTIONS) if store.mapping else 1)
    try:
        yield (writer := ListWriter(store, executor))
        writer.flush()
    finally:
        executor.shutdown(cancel_futures=True)


def _write_batch(store: Neo4jStore, now: float, batch: dict[str, list[Any]]) -> int:
    parameters = {"batch": batch, "now": now}
    if store.mapping:
        return int(store.connection.write_record("write_back/replace_lists", **parameters)[0])

    def replace_lists(transaction: Transaction) -> int:
        # A user who was forgotten during this run must not be named again.
        entries = [entry for *_, entries in batch["lists"] for entry in entries if entry[-1]]
        named_ids = list({entry[-1] for entry in entries})
        existing_ids = set(run_single(transaction, "user/existing", users=named_ids, items=[])[0])
        for entry in entries:
            if entry[-1] not in existing_ids:
                entry[-2:] = None, None
        return int(run_single(transaction, "write_back/replace_lists", **parameters)[0])

    return store.transact_logged(replace_lists)
