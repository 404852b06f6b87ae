"""The writes to a graph, as validated values."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from graphrec.errors import InputError, LimitError
from graphrec.runtime import limits
from graphrec.runtime.limits import (
    validate_flag,
    validate_id,
    validate_number,
    validate_text,
    validate_timestamp,
)

# The name of a `GraphEditor` method and its arguments: the form that the change log stores.
type Operation = tuple[Any, ...]


@dataclass
class _UserItemMutation:
    user: str
    item: str

    def __post_init__(self) -> None:
        self.user, self.item = validate_id(self.user, "user"), validate_id(self.item, "item")


@dataclass
class _UserPairMutation:
    user: str
    other: str

    def __post_init__(self) -> None:
        self.user, self.other = validate_id(self.user, "user"), validate_id(self.other, "user")


@dataclass
class Rate(_UserItemMutation):
    """Set a rating, creating the user and the item if needed. `at` is Unix seconds, or None.

    The store resolves conflicts with a later rating, and logs only effective writes.
    """

    rating: float
    at: float | None = None
    private: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rating = validate_number(self.rating, "rating")
        self.at = None if self.at is None else validate_timestamp(self.at, "time")
        validate_flag(self.private, "private")

    def to_operation(self) -> Operation:
        operation = "set_rating", self.user, self.item, self.rating, self.at
        return (*operation, True) if self.private else operation


class Unrate(_UserItemMutation):
    """Delete a rating, keeping the user and the item."""

    def to_operation(self) -> Operation:
        return "remove_rating", self.user, self.item


@dataclass
class Trust(_UserPairMutation):
    """Set the link from `user` to `other`, replacing any block and creating both if needed."""

    weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.weight = validate_number(self.weight, "trust weight")
        if self.user == self.other:
            raise InputError(f"{self.user!r} cannot trust themselves. Name another user.")
        if self.weight <= 0:
            raise InputError("A trust weight must be above 0. To remove a link, use untrust.")

    def to_operation(self) -> Operation:
        return "set_trust", self.user, self.other, self.weight


class Untrust(_UserPairMutation):
    """Delete the link from `user` to `other`, keeping both users."""

    def to_operation(self) -> Operation:
        return "remove_trust", self.user, self.other


@dataclass
class Forget:
    """Delete a user with their profile and every relationship, keeping the items."""

    user: str

    def __post_init__(self) -> None:
        self.user = validate_id(self.user, "user")

    def to_operation(self) -> Operation:
        return "remove_user", self.user


@dataclass
class SetItem:
    """Set some of an item's fields, creating the item if needed. A value of None clears a field.

    `fields` may hold `title`, `categories`, `description`, `available` and `added_at`.
    """

    item: str
    fields: Mapping[str, Any]

    def __post_init__(self) -> None:
        self.item = validate_id(self.item, "item")
        self.fields = _validate_fields(self.fields, _ITEM_VALIDATORS, "An item")

    def to_operation(self) -> Operation:
        return "set_item", self.item, self.fields


@dataclass
class DeleteItem:
    """Delete an item with its ratings, dismissals and events, keeping the users."""

    item: str

    def __post_init__(self) -> None:
        self.item = validate_id(self.item, "item")

    def to_operation(self) -> Operation:
        return "remove_item", self.item


@dataclass
class SetUser:
    """Set a user's `name` or `private` field, creating the user if needed. None clears a field."""

    user: str
    fields: Mapping[str, Any]

    def __post_init__(self) -> None:
        self.user = validate_id(self.user, "user")
        self.fields = _validate_fields(self.fields, _USER_VALIDATORS, "A user")

    def to_operation(self) -> Operation:
        return "set_user", self.user, self.fields


class Dismiss(_UserItemMutation):
    """Exclude an item from a user's lists, creating both if needed."""

    def to_operation(self) -> Operation:
        return "add_dismissal", self.user, self.item


class Undismiss(_UserItemMutation):
    """Delete a dismissal, keeping the user and the item."""

    def to_operation(self) -> Operation:
        return "remove_dismissal", self.user, self.item


class Block(_UserPairMutation):
    """Replace any trust link from `user` to `other` with a block, creating both if needed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.user == self.other:
            raise InputError(f"{self.user!r} cannot block themselves. Name another user.")

    def to_operation(self) -> Operation:
        return "add_block", self.user, self.other


class Unblock(_UserPairMutation):
    """Delete the block of `other` by `user`, keeping both users."""

    def to_operation(self) -> Operation:
        return "remove_block", self.user, self.other


@dataclass
class RecordEvent(_UserItemMutation):
    """Add an event at the Unix time `at` (default: now), creating the user and the item if needed.

    A repeat of the same user, item, kind and time changes nothing. `request_id` names the list that
    led to the event. It is for the service's metrics, and is not stored.
    """

    kind: str
    at: float | None = None
    request_id: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.kind = validate_text(self.kind, "event kind", limits.MAX_LABEL_LENGTH)
        self.at = get_current_time() if self.at is None else validate_timestamp(self.at, "time")
        if self.request_id is not None:
            validate_text(self.request_id, "request id", limits.MAX_LABEL_LENGTH)

    def to_operation(self) -> Operation:
        return "add_event", self.user, self.item, self.kind, self.at


BatchableMutation = (
    Rate
    | Unrate
    | Trust
    | Untrust
    | SetItem
    | DeleteItem
    | SetUser
    | Dismiss
    | Undismiss
    | Block
    | Unblock
    | RecordEvent
)


@dataclass
class Batch:
    """Apply `mutations` in order, in one transaction: all of them or none."""

    mutations: Sequence[BatchableMutation]

    def __post_init__(self) -> None:
        self.mutations = tuple(self.mutations)
        if len(self.mutations) > limits.MAX_BATCH_WRITES:
            raise LimitError(
                f"The batch has {len(self.mutations):,} writes; the limit is "
                f"{limits.MAX_BATCH_WRITES:,}. Split it, or use `graphrec load`."
            )
        for index, mutation in enumerate(self.mutations):
            if not isinstance(mutation, BatchableMutation):
                error = InputError(f"A batch cannot hold a {type(mutation).__name__}.")
                raise build_batch_error(index, error)


Mutation = BatchableMutation | Forget | Batch


def get_current_time() -> float:
    """Return the Unix time in seconds, rounded to the microseconds that an export preserves."""
    return round(time.time(), 6)


def build_batch_error(index: int, error: InputError) -> InputError:
    """Return the error for a batch whose write at the 0-based `index` failed with `error`."""
    error_type = LimitError if isinstance(error, LimitError) else InputError
    return error_type(f"The write at index {index} was refused, so none was applied. {error}")


def redact_operation(operation: Operation, user_id: str) -> Operation | None:
    """Return what remains of `operation` once `user_id` is deleted: the other node it created."""
    match operation:
        case ("set_rating" | "add_dismissal" | "add_event", user, item, *_) if user == user_id:
            return "add_item", item
        case ("set_trust" | "add_block", user, other, *_) if user_id in (user, other):
            return "add_user", other if user == user_id else user
        case ("add_user" | "set_user" | "remove_rating" | "remove_dismissal", user, *_):
            return None if user == user_id else operation
        case ("remove_trust" | "remove_block", user, other) if user_id in (user, other):
            return None
    return operation


def _validate_fields(
    fields: Mapping[str, Any], validators: Mapping[str, Callable[[Any], Any]], subject: str
) -> dict[str, Any]:
    """Return `fields` with validated values. An empty string or list becomes None, as in a file."""
    if unknown_names := [name for name in fields if name not in validators]:
        raise InputError(
            f"{subject} has no field {unknown_names[0]!r}. Its fields are {', '.join(validators)}."
        )
    return {
        name: None if value is None or value == "" else validators[name](value)
        for name, value in fields.items()
    }


def _validate_categories(names: object) -> list[str] | None:
    if not isinstance(names, list | tuple):
        raise InputError(f"The categories must be a list of text; got {names!r}.")
    if len(names) > limits.MAX_CATEGORY_COUNT:
        raise LimitError(
            f"The item has {len(names):,} categories; the limit is {limits.MAX_CATEGORY_COUNT:,}."
        )
    validated_names = (validate_text(name, "category", limits.MAX_NAME_LENGTH) for name in names)
    return list(dict.fromkeys(validated_names)) or None


_ITEM_VALIDATORS: dict[str, Callable[[Any], Any]] = {
    "title": partial(validate_text, name="title", max_length=limits.MAX_NAME_LENGTH),
    "categories": _validate_categories,
    "description": partial(
        validate_text, name="description", max_length=limits.MAX_DESCRIPTION_LENGTH
    ),
    "available": partial(validate_flag, name="available"),
    "added_at": partial(validate_timestamp, name="added_at time"),
}
_USER_VALIDATORS: dict[str, Callable[[Any], Any]] = {
    "name": partial(validate_text, name="name", max_length=limits.MAX_NAME_LENGTH),
    "private": partial(validate_flag, name="private"),
}
