"""The read-only API: recommendation, explanation, prediction and evaluation on a graph."""

from collections import deque
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
lazy import networkx as nx
lazy import pandas as pd
lazy import pyarrow as pa

from graphrec.api import explanations
from graphrec.api.feed import PageRequest, build_page, prepare_reasons, validate_categories
from graphrec.api.lookups import (
    Item,
    TrustedRatingList,
    UserExport,
    build_item,
    build_user_export,
    list_trusted_ratings,
)
from graphrec.api.related import RelatedQueries
from graphrec.api.results import Explanation, Neighbors, Recommendations
from graphrec.api.views import UserView
from graphrec.errors import InputError, UnknownUserError
from graphrec.graph import Graph
from graphrec.graph.visitor import add_visitor
from graphrec.methods.base import Model, Predictor, RankedLists, Ranker, Scorer
from graphrec.methods.knn.user_knn import Neighborhood
from graphrec.methods.registry import (
    NEIGHBORHOODS,
    PREDICTORS,
    RANKERS,
    Method,
    get_method,
)
from graphrec.methods.settings import MethodSettings
from graphrec.replication.model_cache import ModelCache
from graphrec.replication.scorer_cache import ScorerCache
from graphrec.retrieval.cursor import Cursor
from graphrec.retrieval.filters import Ids, ItemFilter, validate_ids
from graphrec.runtime import limits
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.progress import SILENT, Progress
lazy from graphrec.api.batch import (
    SCHEMA,
    concatenate_to_frame,
    convert_to_tables,
    generate_ranked_lists,
)
lazy from graphrec.api.evaluating import evaluate, export_split, reproduce
lazy from graphrec.api.predictions import Prediction, predict_one, predict_pairs
lazy from graphrec.api.reputation import Reputation, compute_reputation
lazy from graphrec.api.write_back import explain_lists
lazy from graphrec.evaluation.config import Paper
lazy from graphrec.evaluation.results import Evaluation
lazy from graphrec.graph.export import export_graph, write_user_export
lazy from graphrec.io import parse_pairs_frame, read_pairs, write_table
lazy from graphrec.runtime.cluster import validate_cluster
lazy from graphrec.storage.neo4j import Neo4jStore
lazy from graphrec.storage.neo4j.write_back import open_list_writer

File = str | PathLike[str]
Id = str | int


class Recommender(RelatedQueries):
    """Methods are named as on the command line, and take their options as keywords."""

    def __init__(
        self, graph: Graph, *, models: ModelCache | None = None, progress: Progress = SILENT
    ) -> None:
        self._graph = graph
        self.models = models or ModelCache()
        self.progress = progress
        self._scorers = ScorerCache()

    @property
    def graph(self) -> Graph:
        """The whole graph, compact."""
        return self._get_latest_graph().compact()

    def stats(self) -> dict[str, Any]:
        return self._get_latest_graph().get_sizes()

    def recommend(
        self,
        user: Id,
        n: int = 10,
        method: str = "auto",
        *,
        category: Ids | None = None,
        exclude: Ids | None = None,
        allow: Ids | None = None,
        cursor: str | None = None,
        allow_unknown_user: bool = False,
        **options: Any,
    ) -> Recommendations:
        """Return the top `n` items for `user`, each with a reason. Filters apply before the cut.

        `cursor` is the `next_cursor` of the previous page. With `allow_unknown_user`, a user who
        is not stored is served as a visitor with no ratings.
        """
        user_id = limits.validate_id(user, "user")
        item_filter = ItemFilter.from_options(category, exclude, allow)
        request = PageRequest.from_options(
            method, n, item_filter, Cursor.decode(cursor, user_id), options
        )
        try:
            ranker = self._get_ranker(
                user_id, request.method, request.settings, _count_required_items(request)
            )
        except UnknownUserError:
            if not allow_unknown_user:
                raise
            page = self._build_visitor_page({}, [], request)
            page.notes.append(f"The user {user_id!r} is unknown, and was served as a visitor.")
            return replace(page, user=user_id)
        view = self._get_ranker_view(ranker, user_id)
        return build_page(ranker, view, ranker.graph.get_user_index(user_id), request)

    def recommend_visitor(
        self,
        ratings: Mapping[Any, float] | None = None,
        trusts: Ids = (),
        n: int = 10,
        method: str = "auto",
        *,
        category: Ids | None = None,
        exclude: Ids | None = None,
        allow: Ids | None = None,
        cursor: str | None = None,
        **options: Any,
    ) -> Recommendations:
        """Recommend to a user who is not stored, given their `ratings` by item and `trusts`."""
        item_filter = ItemFilter.from_options(category, exclude, allow)
        request = PageRequest.from_options(
            method, n, item_filter, Cursor.decode(cursor, ""), options
        )
        return self._build_visitor_page(ratings or {}, validate_ids(trusts, "user"), request)

    def explain(
        self, user: Id, item: Id, method: str = "auto", *, people: int = 20, **options: Any
    ) -> Explanation:
        """Return the score of `item` for `user`, with its top `people` contributors."""
        people = limits.validate_count(people, "people", limits.MAX_N)
        item_id, user_id = limits.validate_id(item, "item"), limits.validate_id(user, "user")
        method_spec = get_method(RANKERS, method)
        settings = replace(method_spec.resolve_settings(options), diversity=0.0)
        ranker = self._get_ranker(user_id, method_spec, settings)
        if item_id not in ranker.graph.items:
            # A subgraph cannot tell an unknown item from one that no neighbour rated.
            ranker = self._bind_scorer(method_spec, self._get_latest_graph(), settings, user_id)
        items = np.array([ranker.graph.get_item_index(item_id)], np.int32)
        ranker, _ = prepare_reasons(ranker, ranker.graph.get_user_index(user_id), items)
        view = self._get_ranker_view(ranker, user_id)
        return explanations.build_explanation(ranker, view, method, item_id, people)

    def get_item(self, item: Id) -> Item:
        """Return the catalog fields of `item`, with the count and mean of its public ratings."""
        return build_item(self._get_view(None).graph, limits.validate_id(item, "item"))

    def get_trusted_ratings(self, user: Id, item: Id) -> TrustedRatingList:
        """Return the public ratings of `item` by the users whom `user` trusts directly."""
        user_id, item_id = limits.validate_id(user, "user"), limits.validate_id(item, "item")
        return list_trusted_ratings(self._get_view(user_id), user_id, item_id)

    def export_user(self, user: Id) -> UserExport:
        """Return everything held about `user`, private ratings included."""
        return build_user_export(self._get_latest_graph(), limits.validate_id(user, "user"))

    def neighbors(self, user: Id, by: str = "trust", **options: Any) -> Neighbors:
        """Return the neighborhood of `user`, selected `by` trust, similarity or walk."""
        if by not in NEIGHBORHOODS:
            raise InputError(f"Neighbours are found by {', '.join(NEIGHBORHOODS)}; got {by!r}.")
        user_id, method = limits.validate_id(user, "user"), RANKERS[NEIGHBORHOODS[by]]
        ranker = self._get_ranker(user_id, method, method.resolve_settings(options))
        user_index = ranker.graph.get_user_index(user_id)
        neighbors = explanations.list_neighbors(cast(Neighborhood, ranker), user_index)
        return Neighbors(user_id, by, neighbors)

    def batch(
        self,
        out: File | None = None,
        n: int = 100,
        method: str = "auto",
        *,
        users: Ids | None = None,
        category: Ids | None = None,
        exclude: Ids | None = None,
        allow: Ids | None = None,
        cluster: str | None = None,
        write_back: bool = False,
        **options: Any,
    ) -> pd.DataFrame | None:
        """Rank for all or some `users`, and stream the lists to `out` or else return them.

        With `write_back`, a `Database` stores them as RECOMMENDED relationships, and returns None.
        """
        store = self._get_write_back_store() if write_back else None
        n = limits.validate_count(n, "n", limits.MAX_N)
        item_filter = ItemFilter.from_options(category, exclude, allow)
        method_spec = get_method(RANKERS, method)
        settings, graph = method_spec.resolve_settings(options), self.graph
        user_indices = np.arange(len(graph.users), dtype=np.int32)
        if users is not None:
            user_ids = list(dict.fromkeys(validate_ids(users, "user")))
            user_indices = graph.users.find_all(user_ids)
            if (user_indices < 0).any():
                raise UnknownUserError(user_ids[int(user_indices.argmin())])
        for note in validate_categories(graph, item_filter):
            self.progress.note(note)
        if method_spec.follows_links and not method_spec.learns and not graph.n_trusts:
            self.progress.note(f"There are no trust links for {method} to follow.")

        # Lazy, so that a bad destination is refused before any fitting.
        def generate_lists() -> Generator[tuple[IndexArray, RankedLists]]:
            validate_cluster(cluster)
            # A cache of its own keeps the indices of `graph`, whatever is written meanwhile.
            scorers, model = ScorerCache(), self._get_model(method_spec, graph)
            bind_ranker = partial(scorers.get, method_spec, graph, settings, model)
            parts = generate_ranked_lists(
                bind_ranker, user_indices, n, item_filter.build_mask(graph), cluster, self.progress
            )
            if store is None:
                yield from parts
                return
            get_view = partial(self._get_ranker_view, scorers=scorers)
            with open_list_writer(store) as writer:
                for part in parts:
                    writer.add_lists(explain_lists(bind_ranker, get_view, graph, *part))
                    yield part
            self.progress.note(f"Stored {writer.stored_count:,} RECOMMENDED relationships.")

        with closing(generate_lists()) as parts:
            if out is not None:
                write_table(Path(out), convert_to_tables(graph, parts), SCHEMA)
            elif write_back:
                deque(parts, maxlen=0)
            else:
                return concatenate_to_frame(convert_to_tables(graph, parts))
        return None

    def fit(self) -> dict[str, dict[str, float]]:
        """Refit both `auto` methods, and return their validation metrics."""
        graph = self.graph
        metrics = {
            task: dict(self.models.fit(methods["auto"], graph, self.progress).validation)
            for task, methods in (("recommend", RANKERS), ("predict", PREDICTORS))
        }
        if not metrics["recommend"]:
            self.progress.note("There are too few ratings to learn from, so a fixed rule ranks.")
        return metrics

    def predict(self, user: Id, item: Id, method: str = "auto", **options: Any) -> Prediction:
        """Predict the rating that `user` would give `item`."""
        user_id, item_id = limits.validate_id(user, "user"), limits.validate_id(item, "item")
        method_spec = get_method(PREDICTORS, method)
        settings = method_spec.resolve_settings(options)
        graph = self._get_graph_for_pair(user_id, item_id, method_spec, settings)
        return predict_one(
            self._bind_scorer(method_spec, graph, settings, user_id), method, user_id, item_id
        )

    def predict_pairs(
        self,
        pairs: pd.DataFrame | File,
        method: str = "auto",
        *,
        out: File | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Return a prediction, or NaN, for each of `pairs`, and write them to `out` if given."""
        method_spec = get_method(PREDICTORS, method)
        settings = method_spec.resolve_settings(options)
        pairs_frame = (
            parse_pairs_frame(pairs) if isinstance(pairs, pd.DataFrame) else read_pairs(Path(pairs))
        )
        bind_predictor = partial(self._bind_scorer, method_spec, self._get_latest_graph(), settings)
        predictions = predict_pairs(bind_predictor, pairs_frame, self.progress)
        if out is not None:
            table = pa.Table.from_pandas(predictions, preserve_index=False)
            write_table(Path(out), [table], table.schema)
        return predictions

    def reputation(self, user: Id | None = None, *, epsilon: float | None = None) -> Reputation:
        """Return the profile trust of every user, or the item trust of one `user`."""
        user_id = None if user is None else limits.validate_id(user, "user")
        return compute_reputation(self.graph, user_id, MethodSettings(epsilon=epsilon).epsilon)

    def evaluate(self, methods: str | Sequence[str] = (), **options: Any) -> Evaluation:
        """Compare `methods` on held-out ratings. `options` are those of the command."""
        return evaluate(lambda: self, methods, **options)

    def export_split(self, directory: File, **options: Any) -> list[Path]:
        """Write the split that `evaluate` uses with the same `options`, and return its paths."""
        return export_split(lambda: self, directory, **options)

    def reproduce(self, paper: Paper, **options: Any) -> Evaluation:
        """Run the experiments of `paper`, `jamali-ester` or `odonovan-smyth`, on this graph."""
        return reproduce(lambda: self, paper, **options)

    def export(self, directory: File, user: Id | None = None) -> list[Path]:
        """Write CSV files that load back to the same graph, and return their paths.

        With `user`, write only the result of `export_user`, as user.json.
        """
        if user is not None:
            return [write_user_export(self.export_user(user).to_dict(), directory)]
        return export_graph(self.graph, directory)

    def to_networkx(self) -> nx.DiGraph:
        return self.graph.to_networkx()

    def _get_write_back_store(self) -> Neo4jStore:
        raise InputError("--write-back needs the database. Load the files, then leave them out.")

    def _get_latest_graph(self) -> Graph:
        """Return the whole graph, which need not be compact."""
        return self._graph

    def _get_graph_for_user(
        self,
        user_id: str,
        method: Method[Ranker],
        settings: MethodSettings,
        list_length: int | None,
    ) -> Graph:
        """Return a graph on which `method` ranks for `user_id` as it does on the whole graph.

        With `list_length`, that need only hold for so many top items.
        """
        return self._get_latest_graph()

    def _get_graph_for_pair(
        self, user_id: str, item_id: str, method: Method[Predictor], settings: MethodSettings
    ) -> Graph:
        return self._get_latest_graph()

    def _get_view(self, user_id: str | None) -> UserView:
        """Return the latest graph as `user_id`, who must exist, or else a visitor sees it."""
        graph = self._scorers.get_visible_graph(self._get_latest_graph(), user_id)
        if user_id is not None:
            graph.get_user_index(user_id)
        return UserView(graph, user_id)

    def _get_ranker_view(
        self, ranker: Ranker, user_id: str | None, scorers: ScorerCache | None = None
    ) -> UserView:
        """Return the view on the indices of `ranker`. Its graph never holds events as ratings."""
        graph = ranker.graph
        if graph.source_graph is not None and graph.event_values is not None:
            graph = (scorers or self._scorers).get_visible_graph(graph.source_graph, user_id)
        return UserView(graph, user_id)

    def _get_ranker(
        self,
        user_id: str,
        method: Method[Ranker],
        settings: MethodSettings,
        list_length: int | None = None,
    ) -> Ranker:
        graph = self._get_graph_for_user(user_id, method, settings, list_length)
        graph.get_user_index(user_id)  # Refuses an unknown user before any fitting.
        return self._bind_scorer(method, graph, settings, user_id)

    def _bind_scorer[ScorerT: Scorer](
        self,
        method: Method[ScorerT],
        graph: Graph,
        settings: MethodSettings,
        user_id: str | None = None,
    ) -> ScorerT:
        """Return `method` bound to `graph` or a later version, as `user_id` or else anyone sees it.

        Use the indices of the scorer's own `graph`.
        """
        return self._scorers.get(method, graph, settings, self._get_model(method, graph), user_id)

    def _get_model(self, method: Method[Any], graph: Graph) -> Model | None:
        return self.models.get(method, graph, self.progress) if method.learns else None

    def _build_visitor_page(
        self, ratings: Mapping[Any, float], trusted_ids: list[str], request: PageRequest
    ) -> Recommendations:
        stored = self._bind_scorer(request.method, self._get_latest_graph(), request.settings)
        overlay, unknown_ids = add_visitor(stored.graph, ratings, trusted_ids)
        ranker = stored.advance(stored.prepare_graph(overlay))
        graph = self._get_ranker_view(stored, None).graph
        graph = (
            ranker.graph if graph is stored.graph else add_visitor(graph, ratings, trusted_ids)[0]
        )
        page = build_page(ranker, UserView(graph, None), len(ranker.graph.users) - 1, request)
        if unknown_ids:
            page.notes.append(f"Unknown, and so not used: {', '.join(unknown_ids[:20])}.")
        return page


def _count_required_items(request: PageRequest) -> int | None:
    """Return how many of the top items suffice to fill the page, or None if there is no bound."""
    item_filter = request.item_filter
    if request.diversity or item_filter.categories or item_filter.allow is not None:
        return None
    return request.n + len(item_filter.exclude) + len(request.cursor.item_hashes)


def from_files(
    ratings: File | None = None,
    trust: File | None = None,
    items: File | None = None,
    *,
    events: File | None = None,
    dismissals: File | None = None,
    profiles: File | None = None,
    progress: Progress = SILENT,
    **read_options: Any,
) -> Recommender:
    """A recommender over files, with no database. `read_options` are those of `load`."""
    from graphrec.io import read_dataset
    from graphrec.io.options import ReadOptions

    sources = {"events": events, "dismissals": dismissals, "profiles": profiles}
    tables = read_dataset(ratings, trust, items, ReadOptions(**read_options), progress, **sources)
    for note in tables.report.notes:
        progress.note(note)
    graph = Graph.from_dataset(tables)
    return Recommender(graph, models=ModelCache.for_content(graph), progress=progress)
