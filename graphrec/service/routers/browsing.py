"""The routes for totals, searches, and the records of one user or item."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from graphrec.api.lookups import Item, UserExport
from graphrec.service import browsing, schemas
from graphrec.service.backend import Backend
from graphrec.service.browsing import (
    BlockedUser,
    DismissedItem,
    GraphOverview,
    ItemSummary,
    TrustLink,
    UserRating,
    UserSummary,
)
from graphrec.service.coordinator import Coordinator
from graphrec.service.network import EgoNetwork, build_ego_network
from graphrec.service.openapi import describe_operation
from graphrec.service.routers.responses import build_json_response
from graphrec.service.schemas import PathId

NetworkQuery = Annotated[schemas.NetworkQuery, Query()]
SearchQuery = Annotated[schemas.SearchQuery, Query()]


def create_router(backend: Backend) -> APIRouter:
    router = APIRouter(tags=["Browse"])

    async def query_graph(function: Callable[..., object], *arguments: object) -> Response:
        """Respond with `function(graph, *arguments)` for the current graph, off the event loop."""
        return await backend.run_query(
            lambda _: build_json_response(function(backend.graph, *arguments)),
            backend.browsing_pool,
        )

    @router.get("/stats", **describe_operation("stats", GraphOverview))
    async def get_overview() -> Response:
        """The size of the graph, and the available top-N methods."""
        info = await backend.call(Coordinator.get_dataset_info)
        await backend.catch_up()
        info = info._replace(version=f"{info.version}{backend.generation:08x}")
        overview = browsing.build_overview(backend.graph, backend.is_read_only, info)
        return build_json_response(overview)

    @router.get("/users", **describe_operation("find_users", list[UserSummary]))
    async def search_users(query: SearchQuery) -> Response:
        """Users whose id or name contains `q`. With no `q`, the most trusted."""
        search = partial(browsing.search_users, backend.recommender.user_searcher)
        return await query_graph(search, query.q, query.n)

    @router.get("/items", **describe_operation("find_items", list[ItemSummary]))
    async def search_items(query: SearchQuery) -> Response:
        """Items whose id or title contains `q`. With no `q`, the most rated."""
        search = partial(browsing.search_items, backend.recommender.item_searcher)
        return await backend.run_query(
            lambda _: build_json_response(
                search(backend.recommender.get_public_graph(), query.q, query.n)
            ),
            backend.browsing_pool,
        )

    @router.get("/users/{user}", **describe_operation("count_for_a_user", UserSummary))
    async def get_user(user: PathId) -> Response:
        """The user's profile, and how many records of each kind they have."""
        return build_json_response(browsing.summarize_user(backend.graph, user))

    @router.get("/users/{user}/ratings", **describe_operation("list_ratings", list[UserRating]))
    async def list_ratings(user: PathId, query: SearchQuery) -> Response:
        """The user's ratings: the latest first, then the highest."""
        return await query_graph(browsing.list_ratings, user, query.q, query.n)

    @router.get("/users/{user}/trusts", **describe_operation("list_trusts", list[TrustLink]))
    async def list_trust_links(user: PathId, query: SearchQuery) -> Response:
        """Whom the user trusts, the strongest link first."""
        return await query_graph(browsing.list_trust_links, user, query.q, query.n)

    @router.get("/users/{user}/network", **describe_operation("draw_network", EgoNetwork))
    async def get_network(user: PathId, query: NetworkQuery) -> Response:
        """The part of the user's web of trust that the explorer draws."""
        return await query_graph(build_ego_network, user, query.include or ())

    @router.get("/users/{user}/followers", **describe_operation("list_followers", list[TrustLink]))
    async def list_followers(user: PathId, query: SearchQuery) -> Response:
        """Who trusts the user, the strongest link first."""
        return await query_graph(browsing.list_followers, user, query.q, query.n)

    @router.get("/users/{user}/blocks", **describe_operation("list_blocks", list[BlockedUser]))
    async def list_blocks(user: PathId, query: SearchQuery) -> Response:
        """Whom the user blocks, by id."""
        return await query_graph(browsing.list_blocks, user, query.q, query.n)

    @router.get(
        "/users/{user}/dismissals", **describe_operation("list_dismissals", list[DismissedItem])
    )
    async def list_dismissals(user: PathId, query: SearchQuery) -> Response:
        """The items that the user has dismissed, by id."""
        return await query_graph(browsing.list_dismissals, user, query.q, query.n)

    @router.get("/users/{user}/export", **describe_operation("export_user", UserExport))
    async def export_user(user: PathId) -> Response:
        """Everything held about the user, private ratings included."""
        return await backend.run_query(
            lambda recommender: build_json_response(recommender.export_user(user).to_dict()),
            backend.browsing_pool,
        )

    @router.get("/items/{item}", **describe_operation("get_item", Item))
    async def get_item(item: PathId) -> Response:
        """The item's fields, and the count and mean of its public ratings."""
        return await backend.run_query(
            lambda recommender: build_json_response(recommender.get_item(item).to_dict()),
            backend.browsing_pool,
        )

    return router
