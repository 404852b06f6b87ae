"""Tombstones: the salted hashes of forgotten user ids, which keep a load from restoring them."""

import hashlib
import time
from functools import cached_property

import numpy as np
from neo4j import Transaction

from graphrec.runtime.dtypes import BoolArray, IndexArray
from graphrec.storage.neo4j.connection import Connection, run_single

# A tombstone's time precedes its commit by at most the lock timeout plus clock skew.
MAX_COMMIT_DELAY_SECONDS = 300


class UserForgottenError(Exception):
    """A batch wrote a user who was forgotten during the load, and must be rolled back."""


def hash_user_id(user_id: str, salt: str) -> str:
    """Return the key of the tombstone for `user_id`."""
    digest = hashlib.blake2b(user_id.encode(), digest_size=16, key=salt.encode())
    return f"forgotten:{digest.hexdigest()}"


def fetch_tombstones(connection: Connection) -> dict[str, float]:
    """Return the deletion time for every tombstone key."""
    return dict(zip(*connection.read_record("load/tombstones", since=0.0), strict=True))


class TombstoneIndex:
    """The tombstones of the users in one load.

    Attributes:
        forgotten_at: Per user, the deletion time as of construction, or NaN.
        is_newly_forgotten: Per user, whether `validate_batch` has seen a later tombstone.
    """

    def __init__(self, connection: Connection, user_ids: list[str], salt: str) -> None:
        self._user_ids, self._salt = user_ids, salt
        self._since = time.time() - MAX_COMMIT_DELAY_SECONDS
        self._initial = fetch_tombstones(connection)
        self.keys = [key for key in self._initial if key in self._user_by_key]
        self.forgotten_at = np.full(len(user_ids), np.nan)
        for key in self.keys:
            self.forgotten_at[self._user_by_key[key]] = self._initial[key]
        self.is_newly_forgotten: BoolArray = np.zeros(len(user_ids), np.bool_)

    def validate_batch(self, transaction: Transaction, users: IndexArray) -> None:
        """Raise `UserForgottenError` if any of `users` was forgotten since construction."""
        record = run_single(transaction, "load/tombstones", since=self._since)
        for key, forgotten_at in zip(*record, strict=True):
            if self._initial.get(key) != forgotten_at and key in self._user_by_key:
                self.is_newly_forgotten[self._user_by_key[key]] = True
        if self.is_newly_forgotten[users].any():
            raise UserForgottenError

    @cached_property
    def _user_by_key(self) -> dict[str, int]:
        return {hash_user_id(id_, self._salt): user for user, id_ in enumerate(self._user_ids)}
