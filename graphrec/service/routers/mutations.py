"""The routes that write."""

from fastapi import APIRouter, Response

from graphrec.errors import UnknownItemError, UnknownUserError
from graphrec.graph.mutations import (
    Block,
    DeleteItem,
    Dismiss,
    Forget,
    Mutation,
    SetItem,
    SetUser,
    Trust,
    Unblock,
    Undismiss,
    Unrate,
    Untrust,
)
from graphrec.service.backend import Backend
from graphrec.service.coordinator import Coordinator
from graphrec.service.openapi import describe_operation
from graphrec.service.responses import SEQUENCE_HEADER, WriteResponse
from graphrec.service.routers.responses import build_json_response
from graphrec.service.schemas import PathId
from graphrec.service.write_schemas import (
    BatchBody,
    EventsBody,
    ItemBody,
    RatingBody,
    TrustBody,
    UserBody,
    build_batch,
    build_rating,
)


def create_router(backend: Backend) -> APIRouter:
    router = APIRouter(tags=["Write"])

    async def apply_mutation(mutation: Mutation) -> Response:
        changed, sequence = await backend.call(Coordinator.write, mutation)
        if isinstance(mutation, Forget) and not changed:
            raise UnknownUserError(mutation.user)
        if isinstance(mutation, DeleteItem) and not changed:
            raise UnknownItemError(mutation.item)
        headers = {SEQUENCE_HEADER: str(sequence)}
        return build_json_response(WriteResponse(changed)._asdict(), headers)

    @router.put("/users/{user}/ratings/{item}", **describe_operation("rate", WriteResponse))
    async def put_rating(user: PathId, item: PathId, body: RatingBody) -> Response:
        """Sets a rating, and creates the user and the item if they are new."""
        return await apply_mutation(build_rating(user, item, **body.to_arguments()))

    @router.delete("/users/{user}/ratings/{item}", **describe_operation("unrate", WriteResponse))
    async def delete_rating(user: PathId, item: PathId) -> Response:
        """Removes a rating, if there is one."""
        return await apply_mutation(Unrate(user, item))

    @router.put("/users/{user}/trusts/{other}", **describe_operation("trust", WriteResponse))
    async def put_trust_link(
        user: PathId, other: PathId, body: TrustBody | None = None
    ) -> Response:
        """Sets a trust link, and creates either user if they are new. The body is optional."""
        return await apply_mutation(Trust(user, other, **(body.to_arguments() if body else {})))

    @router.delete("/users/{user}/trusts/{other}", **describe_operation("untrust", WriteResponse))
    async def delete_trust_link(user: PathId, other: PathId) -> Response:
        """Removes a trust link, if there is one."""
        return await apply_mutation(Untrust(user, other))

    @router.delete("/users/{user}", **describe_operation("forget", WriteResponse))
    async def delete_user(user: PathId) -> Response:
        """Deletes the user and everything held about them."""
        return await apply_mutation(Forget(user))

    @router.put("/users/{user}", **describe_operation("set_user", WriteResponse))
    async def put_user(user: PathId, body: UserBody | None = None) -> Response:
        """Sets the fields given, and creates the user if they are new. The body is optional."""
        return await apply_mutation(SetUser(user, body.to_arguments() if body else {}))

    @router.put("/items/{item}", **describe_operation("set_item", WriteResponse))
    async def put_item(item: PathId, body: ItemBody | None = None) -> Response:
        """Sets the fields given, and creates the item if it is new. The body is optional."""
        return await apply_mutation(SetItem(item, body.to_arguments() if body else {}))

    @router.delete("/items/{item}", **describe_operation("delete_item", WriteResponse))
    async def delete_item(item: PathId) -> Response:
        """Deletes the item with its ratings, dismissals and events."""
        return await apply_mutation(DeleteItem(item))

    @router.put(
        "/users/{user}/dismissals/{item}", **describe_operation("dismiss_item", WriteResponse)
    )
    async def put_dismissal(user: PathId, item: PathId) -> Response:
        """Excludes the item from the user's lists."""
        return await apply_mutation(Dismiss(user, item))

    @router.delete(
        "/users/{user}/dismissals/{item}", **describe_operation("undismiss_item", WriteResponse)
    )
    async def delete_dismissal(user: PathId, item: PathId) -> Response:
        """Removes a dismissal, if there is one."""
        return await apply_mutation(Undismiss(user, item))

    @router.put("/users/{user}/blocks/{other}", **describe_operation("block_user", WriteResponse))
    async def put_block(user: PathId, other: PathId) -> Response:
        """Removes the other's influence on the user's lists, and any trust link to them."""
        return await apply_mutation(Block(user, other))

    @router.delete(
        "/users/{user}/blocks/{other}", **describe_operation("unblock_user", WriteResponse)
    )
    async def delete_block(user: PathId, other: PathId) -> Response:
        """Removes a block, if there is one."""
        return await apply_mutation(Unblock(user, other))

    @router.post("/events", **describe_operation("record_events", WriteResponse))
    async def post_events(body: EventsBody) -> Response:
        """Records views, purchases or any other events: all of them, or none if one is refused."""
        writes = ({"op": "record_event"} | event.to_arguments() for event in body.root)
        return await apply_mutation(build_batch(writes))

    @router.post("/batch", **describe_operation("write_batch", WriteResponse))
    async def post_batch(body: BatchBody) -> Response:
        """Applies the writes in order, in one transaction. An error names the write's index."""
        return await apply_mutation(build_batch(write.to_arguments() for write in body.writes))

    return router
