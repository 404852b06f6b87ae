"""The request models of writes, and their conversion to mutations.

The names of the models are public, as OpenAPI schema names.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, RootModel, StrictBool, StrictInt, create_model

from graphrec.errors import InputError
from graphrec.graph import mutations
from graphrec.graph.mutations import Batch, BatchableMutation
from graphrec.runtime.limits import MAX_BATCH_WRITES
from graphrec.service.schemas import FiniteFloat, RequestModel

BodyId = str | StrictInt
_TIME_DESCRIPTION = "A Unix time in seconds; by default, now."


class RatingBody(RequestModel):
    rating: FiniteFloat
    at: FiniteFloat | None = Field(None, description=_TIME_DESCRIPTION)
    private: StrictBool = Field(False, description="Never show it to another user.")

    model_config = ConfigDict(json_schema_extra={"examples": [{"rating": 5}]})


class TrustBody(RequestModel):
    weight: FiniteFloat = Field(1.0, gt=0)


class ItemBody(RequestModel):
    """An absent field keeps its value, and null clears it."""

    title: str | None = None
    categories: list[str] | None = None
    description: str | None = None
    available: StrictBool | None = Field(None, description="If false, no list includes the item.")
    added_at: FiniteFloat | None = Field(None, description="A Unix time in seconds.")

    model_config = ConfigDict(json_schema_extra={"examples": [{"available": False}]})


class UserBody(RequestModel):
    """An absent field keeps its value, and null clears it."""

    name: str | None = Field(None, description="What reasons call the user.")
    private: StrictBool | None = Field(None, description="Treat all their ratings as private.")

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "Ana"}]})


class EventBody(RequestModel):
    user: BodyId
    item: BodyId
    kind: str = Field(description="Any label, such as view or purchase.")
    at: FiniteFloat | None = Field(None, description=_TIME_DESCRIPTION)
    request_id: str | None = Field(None, description="That of the list that led to the event.")


class EventsBody(RootModel[Annotated[list[EventBody], Field(max_length=MAX_BATCH_WRITES)]]):
    model_config = ConfigDict(
        json_schema_extra={"examples": [[{"user": "1", "item": "100", "kind": "view"}]]}
    )


def build_rating(
    user: str, item: str, rating: float, at: float | None = None, private: bool = False
) -> mutations.Rate:
    """Return the mutation that sets a rating, at the current time unless `at` is given."""
    timestamp = mutations.get_current_time() if at is None else at
    return mutations.Rate(user, item, rating, timestamp, private)


# For each `op` of a batch: its id fields, the model of its other fields, and its factory.
_OPERATIONS: dict[str, tuple[list[str], type[RequestModel], Callable[..., BatchableMutation]]] = {
    "rate": (["user", "item"], RatingBody, build_rating),
    "unrate": (["user", "item"], RequestModel, mutations.Unrate),
    "trust": (["user", "other"], TrustBody, mutations.Trust),
    "untrust": (["user", "other"], RequestModel, mutations.Untrust),
    "set_item": (["item"], ItemBody, lambda item, **fields: mutations.SetItem(item, fields)),
    "delete_item": (["item"], RequestModel, mutations.DeleteItem),
    "set_user": (["user"], UserBody, lambda user, **fields: mutations.SetUser(user, fields)),
    "dismiss_item": (["user", "item"], RequestModel, mutations.Dismiss),
    "undismiss_item": (["user", "item"], RequestModel, mutations.Undismiss),
    "block_user": (["user", "other"], RequestModel, mutations.Block),
    "unblock_user": (["user", "other"], RequestModel, mutations.Unblock),
    "record_event": ([], EventBody, mutations.RecordEvent),
}


def _build_write_model(op: str) -> type[RequestModel]:
    id_names, base_model, _ = _OPERATIONS[op]
    fields: dict[str, Any] = {"op": (Literal[op], ...)} | dict.fromkeys(id_names, (BodyId, ...))
    # The examples of `base_model` lack the added fields.
    config = ConfigDict(json_schema_extra=None)
    name = f"{op.title().replace('_', '')}Write"
    return create_model(name, __base__=base_model, __config__=config, **fields)


_WriteModel: Any = reduce(operator.or_, map(_build_write_model, _OPERATIONS))
_BATCH_EXAMPLE: Any = {
    "writes": [
        {"op": "rate", "user": "1", "item": "100", "rating": 5},
        {"op": "trust", "user": "1", "other": "2"},
    ]
}


class BatchBody(RequestModel):
    writes: list[Annotated[_WriteModel, Field(discriminator="op")]] = Field(
        max_length=MAX_BATCH_WRITES
    )

    model_config = ConfigDict(json_schema_extra={"examples": [_BATCH_EXAMPLE]})


def build_batch(writes: Iterable[Mapping[str, Any]]) -> Batch:
    """Return the batch of `writes`, each an `op` and its fields. An error names the index."""
    batch_mutations = []
    for index, write in enumerate(writes):
        fields = dict(write)
        *_, build_mutation = _OPERATIONS[fields.pop("op")]
        try:
            batch_mutations.append(build_mutation(**fields))
        except InputError as error:
            raise mutations.build_batch_error(index, error) from None
    return Batch(batch_mutations)
