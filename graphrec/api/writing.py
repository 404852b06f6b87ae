"""The methods that write one rating, link, item or event, or a batch of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphrec.api.recommender import Id
from graphrec.errors import InputError
from graphrec.graph.mutations import (
    Batch,
    BatchableMutation,
    Block,
    DeleteItem,
    Dismiss,
    Mutation,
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
    get_current_time,
)
from graphrec.runtime.limits import validate_id
from graphrec.storage.neo4j import WriteResult


class WriteCommands(ABC):
    """Each method validates its arguments, and commits one mutation by `write`."""

    @abstractmethod
    def write(self, mutation: Mutation) -> WriteResult:
        """Commit `mutation`."""

    def rate(
        self, user: Id, item: Id, rating: float, at: float | None = None, *, private: bool = False
    ) -> bool:
        """Set a rating at the Unix time `at` (default: now), and return whether that changed it.

        A stored rating with a later time is kept. No other user is shown a `private` rating.
        """
        at = get_current_time() if at is None else at
        return self.write(Rate(*_validate_pair(user, item), rating, at, private)).changed

    def unrate(self, user: Id, item: Id) -> bool:
        """Delete a rating, and return whether it existed."""
        return self.write(Unrate(*_validate_pair(user, item))).changed

    def trust(self, user: Id, other: Id, weight: float = 1.0) -> None:
        """Set the trust link from `user` to `other`, replacing any block."""
        self.write(Trust(_validate_user_id(user), _validate_user_id(other), weight))

    def untrust(self, user: Id, other: Id) -> bool:
        """Delete a trust link, and return whether it existed."""
        return self.write(Untrust(_validate_user_id(user), _validate_user_id(other))).changed

    def set_item(self, item: Id, **fields: Any) -> bool:
        """Create or update `item`, and return whether that changed anything.

        `fields` may be `title`, `categories`, `description`, `available` and `added_at` (Unix
        seconds). None clears a field, and an omitted field keeps its value.
        """
        return self.write(SetItem(validate_id(item, "item"), fields)).changed

    def delete_item(self, item: Id) -> bool:
        """Delete `item` with its ratings, dismissals and events, and return whether it existed."""
        return self.write(DeleteItem(validate_id(item, "item"))).changed

    def set_user(self, user: Id, **fields: Any) -> bool:
        """Create or update `user`, as `set_item` does. `fields` may be `name` and `private`."""
        return self.write(SetUser(_validate_user_id(user), fields)).changed

    def dismiss_item(self, user: Id, item: Id) -> bool:
        """Exclude `item` from the lists of `user`, and return whether the dismissal is new."""
        return self.write(Dismiss(*_validate_pair(user, item))).changed

    def undismiss_item(self, user: Id, item: Id) -> bool:
        """Delete a dismissal, and return whether it existed."""
        return self.write(Undismiss(*_validate_pair(user, item))).changed

    def block_user(self, user: Id, other: Id) -> bool:
        """Block `other` for `user`, replacing any trust link; return whether the block is new."""
        return self.write(Block(_validate_user_id(user), _validate_user_id(other))).changed

    def unblock_user(self, user: Id, other: Id) -> bool:
        """Delete a block, and return whether it existed."""
        return self.write(Unblock(_validate_user_id(user), _validate_user_id(other))).changed

    def record_event(
        self, user: Id, item: Id, kind: str, at: float | None = None, request_id: str | None = None
    ) -> bool:
        """Add an event at the Unix time `at` (default: now), and return whether it is new."""
        return self.write(RecordEvent(*_validate_pair(user, item), kind, at, request_id)).changed

    def record_events(self, rows: Iterable[Mapping[str, Any] | Sequence[Any]]) -> int:
        """Add events in one batch, and return how many are new.

        Each of `rows` holds the arguments of `record_event`, as a mapping or a tuple.
        """
        events = []
        for index, row in enumerate(rows):
            try:
                events.append(RecordEvent(**row) if isinstance(row, Mapping) else RecordEvent(*row))
            except InputError as error:
                raise build_batch_error(index, error) from None
            except TypeError:
                message = (
                    f"An event has a user, item, kind, and optional at and request_id: {row!r}"
                )
                raise build_batch_error(index, InputError(message)) from None
        return sum(result.changed for result in self.write_batch(events).results)

    def write_batch(self, mutations: Iterable[BatchableMutation]) -> WriteResult:
        """Commit all of `mutations` in order, or none. The result has one of `results` for each."""
        return self.write(Batch(tuple(mutations)))


def _validate_user_id(user: Id) -> str:
    return validate_id(user, "user")


def _validate_pair(user: Id, item: Id) -> tuple[str, str]:
    return _validate_user_id(user), validate_id(item, "item")
