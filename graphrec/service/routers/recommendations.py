"""The routes for lists of items and users, explanations, predictions and neighbours."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from graphrec.api.lookups import TrustedRatingList
from graphrec.api.predictions import Prediction
from graphrec.api.recommender import Recommender
from graphrec.api.related import SuggestedUserList
from graphrec.api.results import Explanation, Neighbors, Recommendations
from graphrec.service import schemas
from graphrec.service.backend import Backend
from graphrec.service.feedback import SIMILAR_ITEMS_METHOD, ImpressionCounter, ServedList
from graphrec.service.openapi import describe_operation
from graphrec.service.responses import SimilarItemsResponse
from graphrec.service.routers.responses import build_json_response
from graphrec.service.schemas import PathId, RequestModel

# The models are generated from the declared options, so type checkers see only their base class.
RecommendQuery = Annotated[schemas.RecommendQuery, Query()]
SimilarQuery = Annotated[schemas.SimilarQuery, Query()]
SuggestionsQuery = Annotated[schemas.SuggestionsQuery, Query()]
ExplainQuery = Annotated[schemas.ExplainQuery, Query()]
PredictQuery = Annotated[schemas.PredictQuery, Query()]
NeighborsQuery = Annotated[schemas.NeighborsQuery, Query()]

# An `auto` list runs on the event loop if neither it nor any list in the request is longer.
_MAX_INLINE_LENGTH = 100


def create_router(backend: Backend, impressions: ImpressionCounter) -> APIRouter:
    router = APIRouter(tags=["Ask"])

    async def run_query(
        api_method: Callable[..., Any], request: RequestModel, *ids: str
    ) -> Response:
        """Call the `Recommender` method `api_method` with `ids` and the fields of `request`."""
        arguments = request.to_arguments()
        return await backend.run_query(
            lambda recommender: build_json_response(
                api_method(recommender, *ids, **arguments).to_dict()
            ),
            backend.scoring_pool,
        )

    async def serve_list(
        api_method: Callable[..., Any], request: RequestModel, *ids: str
    ) -> Response:
        """As `run_query`, for a list of items, which gets a request id and counts impressions."""
        arguments = request.to_arguments()
        is_tracked = arguments.pop("track", True)

        def build_response(recommender: Recommender) -> tuple[Response, ServedList]:
            result = api_method(recommender, *ids, **arguments)
            content, entries = result.to_dict(), result.items
            served_list = ServedList(
                content.get("method", SIMILAR_ITEMS_METHOD),
                entries[0].rank if entries else 1,
                [entry.item for entry in entries],
            )
            # An untracked list's id describes no entries, so that it counts no clicks either.
            described_list = served_list if is_tracked else served_list._replace(item_ids=())
            content["request_id"] = described_list.build_request_id()
            return build_json_response(content), described_list

        is_inline = api_method is not Recommender.recommend_similar and _is_short_auto_list(
            arguments
        )
        response, served_list = await backend.run_query(
            build_response, backend.inline_pool if is_inline else backend.scoring_pool
        )
        impressions.record_list(served_list)
        return response

    @router.get("/users/{user}/recommendations", **describe_operation("recommend", Recommendations))
    async def get_recommendations(user: PathId, query: RecommendQuery) -> Response:
        """The user's top n, each with a reason. Filters apply before the cut to n."""
        return await serve_list(Recommender.recommend, query, user)

    @router.post(
        "/users/{user}/recommendations",
        **describe_operation("recommend_with_long_filters", Recommendations),
    )
    async def post_recommendations(user: PathId, body: schemas.RecommendBody) -> Response:
        """The same as GET, for lists of items too long for a URL. Nothing is stored."""
        return await serve_list(Recommender.recommend, body, user)

    @router.post(
        "/recommendations", **describe_operation("recommend_to_a_visitor", Recommendations)
    )
    async def post_visitor_recommendations(body: schemas.VisitorBody) -> Response:
        """For an anonymous user, from the ratings and links in the body. Nothing is stored."""
        return await serve_list(Recommender.recommend_visitor, body)

    @router.get("/users/{user}/explanations/{item}", **describe_operation("explain", Explanation))
    async def get_explanation(user: PathId, item: PathId, query: ExplainQuery) -> Response:
        """The contributors to the item's score, and the relation of each to the user."""
        return await run_query(Recommender.explain, query, user, item)

    @router.get("/users/{user}/predictions/{item}", **describe_operation("predict", Prediction))
    async def get_prediction(user: PathId, item: PathId, query: PredictQuery) -> Response:
        """The rating that the user would give, and on what basis."""
        return await run_query(Recommender.predict, query, user, item)

    @router.get("/users/{user}/neighbors", **describe_operation("neighbors", Neighbors))
    async def get_neighbors(user: PathId, query: NeighborsQuery) -> Response:
        """The neighbours that the published methods use, with weight and depth."""
        return await run_query(Recommender.neighbors, query, user)

    @router.get(
        "/items/{item}/similar", **describe_operation("recommend_similar", SimilarItemsResponse)
    )
    async def get_similar_items(item: PathId, query: SimilarQuery) -> Response:
        """The items that share raters or content with this one, each with a reason."""
        return await serve_list(Recommender.recommend_similar, query, item)

    @router.get(
        "/users/{user}/suggestions", **describe_operation("recommend_users", SuggestedUserList)
    )
    async def get_suggested_users(user: PathId, query: SuggestionsQuery) -> Response:
        """Users whom this user may want to trust, each with a reason."""
        return await run_query(Recommender.recommend_users, query, user)

    @router.get(
        "/users/{user}/items/{item}/trusted-ratings",
        **describe_operation("get_trusted_ratings", TrustedRatingList),
    )
    async def get_trusted_ratings(user: PathId, item: PathId) -> Response:
        """The item's public ratings by those whom the user trusts, the most trusted first."""
        return await run_query(Recommender.get_trusted_ratings, RequestModel(), user, item)

    return router


def _is_short_auto_list(arguments: dict[str, Any]) -> bool:
    lengths = [len(value) for value in arguments.values() if isinstance(value, list | dict)]
    # A cursor has over 4 characters for each item that it excludes.
    lengths.append(len(arguments.get("cursor") or "") // 4)
    is_auto = arguments.get("method", "auto") == "auto"
    return is_auto and max([arguments.get("n", 0), *lengths]) <= _MAX_INLINE_LENGTH
