"""Similar items, from co-ratings and content."""

from collections.abc import Iterator
from copy import copy
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.related.base import RelatedScorer, rank_by_logit
from graphrec.methods.related.content import CATEGORY_PREFIX, ContentIndex, Postings, extract_terms
from graphrec.methods.related.paths import (
    PathAccumulator,
    estimate_row_medians,
    get_degree,
    sample_positions,
    sample_row,
    select_top_positions,
)
from graphrec.methods.related.reranker import (
    Candidates,
    TrainingExample,
    build_candidates,
    compute_logits,
)
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.filters import ItemFilter
from graphrec.runtime.dtypes import BoolArray, Float64Array, IndexArray

_CANDIDATE_COUNT = 200
_MAX_RATERS = 150
_MAX_TRUSTEES = 100
_MAX_QUERY_TERMS = 24
_SEED_ITEM_COUNT = 20
_INDIRECT_RATER_COUNT = 80
_MIN_RATERS_WITHOUT_SMOOTHING = 40
# In the prior, the indirect evidence counts as this many raters of the query item.
_INDIRECT_PSEUDO_COUNT = 3
# Added to a degree before dividing by it, so that a node with one edge does not dominate.
_DEGREE_SMOOTHING = 10
_POPULAR_ITEM_COUNT = 5_000
# Added to a probability before its logarithm is taken.
_PROBABILITY_FLOOR = 1e-3
_HELD_OUT_USER_SHARE = 0.1
_MAX_HELD_OUT_USERS = 1_400
_QUERIES_PER_USER = 3


class _Column(IntEnum):
    """The share of a weighted group of users who rated a candidate, or of terms that it has."""

    CO_RATED = 0
    CO_RATED_BY_LIGHT_RATERS = 1
    CO_LIKED = 2
    CO_LIKED_BY_LIGHT_RATERS = 3
    LIKED_BY_INDIRECT_RATERS = 4
    LIKED_BY_TRUSTEES = 5
    CHAMPION_OF_TERMS = 6


class ItemQuery(NamedTuple):
    """A request for the neighbors of `item`.

    `trustees` personalize it. `allowed` is an item mask or None, and `excluded` lists further
    items to omit. `extra_candidates` are considered even if no bounded search reaches them.
    """

    item: int
    trustees: IndexArray = np.empty(0, np.int32)
    allowed: BoolArray | None = None
    excluded: IndexArray = np.empty(0, np.int32)
    extra_candidates: IndexArray = np.empty(0, np.int32)


class _QueryTerms(NamedTuple):
    """The terms that an item shares with any other. `weights` are their IDFs, scaled to sum 1."""

    postings: list[Postings]
    weights: Float64Array
    is_category: BoolArray


class SimilarItems(RelatedScorer):
    """Ranks items by how likely someone who likes the query item is to like them too."""

    task_description = "Learning which items are similar"

    def __init__(self, graph: Graph, settings: MethodSettings, model: Model | None = None) -> None:
        super().__init__(graph, settings, model)
        self.content = ContentIndex(graph.catalog, graph.items, self.popular_ids)

    def advance(self, graph: Graph) -> Self:
        scorer = copy(self)
        scorer.graph, scorer.content = graph, self.content.advance(graph.catalog, graph.items)
        return scorer

    def rank(self, query: ItemQuery, n: int) -> tuple[IndexArray, Float64Array]:
        """Return up to `n` items related to the query item by raters or terms, and their scores."""
        items, features = self._retrieve_candidates(query, max(n, _CANDIDATE_COUNT))
        logits = compute_logits(self.model.weights, features)
        return rank_by_logit(items, logits, n, self.graph.items.order)

    def list_filter_candidates(self, item_filter: ItemFilter) -> IndexArray:
        """Return the items that `item_filter` allows by id, and the champions of its categories."""
        allowed = self.graph.items.find_all(sorted(item_filter.allow or ()))
        terms = [CATEGORY_PREFIX + name for name in sorted(item_filter.categories)]
        champions = [self.content.get_postings(term).champions for term in terms]
        return np.concatenate((allowed[allowed >= 0], *champions))

    def _retrieve_candidates(self, query: ItemQuery, count: int) -> Candidates:
        """Return the `count` eligible items with the highest priors, and their features."""
        graph, terms = self.graph, self._select_terms(query.item)
        paths = self._accumulate_paths(query, terms)
        items, sums = paths.nodes, paths.sums
        is_eligible = items != query.item
        if len(query.excluded):
            is_eligible &= ~np.isin(items, query.excluded, kind="sort")
        if query.allowed is not None:
            is_eligible &= query.allowed[items]
        rater_count = get_degree(graph.raters, query.item)
        direct_share = rater_count / (rater_count + _INDIRECT_PSEUDO_COUNT)
        direct = sums[:, _Column.CO_RATED_BY_LIGHT_RATERS] + sums[:, _Column.CO_LIKED]
        indirect = sums[:, _Column.LIKED_BY_INDIRECT_RATERS] + sums[:, _Column.CHAMPION_OF_TERMS]
        priors = direct_share * direct + (1 - direct_share) * indirect
        if len(query.extra_candidates):
            overlaps = self._compute_overlaps(items, terms)[:2].sum(axis=0)
            priors += _PROBABILITY_FLOOR * overlaps
        priors *= is_eligible * (1 + sums[:, _Column.LIKED_BY_TRUSTEES])
        positions = select_top_positions(priors, count)
        items, sums = items[positions], sums[positions].T

        overlaps = self._compute_overlaps(items, terms)
        counts = np.empty((7, len(items)))
        counts[0] = graph.raters.get_row_lengths(items)
        counts[1] = self.content.get_term_counts(items)
        counts[2:4] = sums[[_Column.CO_RATED, _Column.CO_LIKED]] * min(rater_count, _MAX_RATERS)
        counts[4:] = [[rater_count], [len(terms.postings)], [len(query.trustees)]]
        priors = (priors[positions] + _PROBABILITY_FLOOR) * (1 + overlaps[0] + overlaps[1])
        return build_candidates(
            items,
            np.log(priors)[None],
            np.log(np.concatenate((sums, overlaps), dtype=np.float64) + _PROBABILITY_FLOOR),
            overlaps,
            np.log1p(counts),
            np.arcsinh(estimate_row_medians(graph.raters, items))[None],
        )

    def _accumulate_paths(self, query: ItemQuery, terms: _QueryTerms) -> PathAccumulator:
        graph, paths = self.graph, PathAccumulator(len(_Column))
        champions = [postings.champions for postings in terms.postings]
        paths.add_groups(champions, _Column.CHAMPION_OF_TERMS, terms.weights)
        raters, ratings = sample_row(graph.raters, query.item, _MAX_RATERS)
        if len(raters):
            weights = np.full(len(raters), 1 / len(raters))
            light_weights = _normalize(graph.ratings.get_row_lengths(raters) ** -0.5)
            paths.propagate(graph.ratings, raters, _Column.CO_RATED, weights, light_weights)
            medians = estimate_row_medians(graph.ratings, raters)
            likes = ratings >= medians
            paths.propagate(
                graph.ratings,
                raters[likes],
                _Column.CO_LIKED,
                weights[likes],
                light_weights[likes],
                min_values=medians[likes],
            )
        if len(raters) < _MIN_RATERS_WITHOUT_SMOOTHING:
            users, weights = self._find_indirect_raters(query.item, len(raters), paths)
            self._add_likes(paths, users, weights, _Column.LIKED_BY_INDIRECT_RATERS)
        trustees = query.trustees[sample_positions(len(query.trustees), _MAX_TRUSTEES)]
        self._add_likes(paths, trustees, np.ones(len(trustees)), _Column.LIKED_BY_TRUSTEES)
        if len(query.extra_candidates):
            paths.add_groups([query.extra_candidates], _Column.CHAMPION_OF_TERMS, 0)
        return paths

    def _find_indirect_raters(
        self, item: int, rater_count: int, paths: PathAccumulator
    ) -> tuple[IndexArray, Float64Array]:
        """Return the raters of the items in `paths` that are nearest to `item`, with weights."""
        raters, items, sums = self.graph.raters, paths.nodes, paths.sums
        popularity = raters.get_row_lengths(items)
        cosines = sums[:, _Column.CO_RATED] * np.sqrt(
            rater_count / (popularity + _DEGREE_SMOOTHING)
        )
        similarities = cosines + sums[:, _Column.CHAMPION_OF_TERMS]
        similarities *= (items != item) & (popularity > 0)
        seeds = select_top_positions(similarities, _SEED_ITEM_COUNT)
        users = PathAccumulator(1)
        users.propagate(raters, items[seeds], 0, similarities[seeds] / np.sqrt(popularity[seeds]))
        return users.nodes, users.sums[:, 0].astype(np.float64)

    def _add_likes(
        self, paths: PathAccumulator, users: IndexArray, weights: Float64Array, column: _Column
    ) -> None:
        """Add to `column` the share of the top `users`, by `weights`, who like each item."""
        if not len(users):
            return
        ratings = self.graph.ratings
        lengths = ratings.get_row_lengths(users)
        weights = weights * (lengths > 0) / np.sqrt(lengths + _DEGREE_SMOOTHING)
        top = select_top_positions(weights, _INDIRECT_RATER_COUNT)
        medians = estimate_row_medians(ratings, users[top])
        paths.propagate(ratings, users[top], column, _normalize(weights[top]), min_values=medians)

    def _select_terms(self, item: int) -> _QueryTerms:
        graph = self.graph
        terms = extract_terms(graph.catalog, graph.items[item])
        sizes = {term: len(self.content.get_postings(term).items) for term in terms}
        terms = sorted((term for term in terms if sizes[term] > 1), key=sizes.__getitem__)
        terms = [terms[k] for k in sample_positions(len(terms), _MAX_QUERY_TERMS).tolist()]
        frequencies = np.array([sizes[term] for term in terms])
        return _QueryTerms(
            list(map(self.content.get_postings, terms)),
            _normalize(np.log((graph.items.id_count + 1) / frequencies)),
            np.array([term.startswith(CATEGORY_PREFIX) for term in terms], np.bool_),
        )

    def _compute_overlaps(self, items: IndexArray, terms: _QueryTerms) -> Float64Array:
        """Return (3, len(items)): the weight of the shared categories and words, and a cosine."""
        overlaps = np.zeros((3, len(items)))
        for (members, _), weight, is_category in zip(*terms, strict=True):
            is_member = members.take(members.searchsorted(items), mode="clip") == items
            overlaps[0 if is_category else 1] += weight * is_member
        term_counts = np.maximum(self.content.get_term_counts(items), 1)
        overlaps[2] = (overlaps[0] + overlaps[1]) / np.sqrt(term_counts)
        return overlaps

    @classmethod
    def _find_popular_ids(cls, graph: Graph) -> list[str]:
        order = np.argsort(-graph.raters.get_row_lengths(), kind="stable")
        return graph.items.take(order[:_POPULAR_ITEM_COUNT].astype(np.int32))

    def _generate_examples(self, rng: np.random.Generator) -> Iterator[TrainingExample]:
        """Withhold some users' ratings. One liked item is a query, and the others its positives."""
        graph = self.graph
        rater_count = np.count_nonzero(graph.ratings.get_row_lengths())
        count = min(int(_HELD_OUT_USER_SHARE * rater_count), _MAX_HELD_OUT_USERS)
        train, liked_items_by_user = withhold_users(graph, count, rng)
        scorer = self.advance(train)
        for user, liked_items in liked_items_by_user.items():
            for number, item in enumerate(
                rng.permutation(liked_items)[:_QUERIES_PER_USER].tolist()
            ):
                query = ItemQuery(item)
                if number == 1:
                    query = ItemQuery(item, graph.trusts.get_row_indices(user))
                items, features = scorer._retrieve_candidates(query, _CANDIDATE_COUNT)
                yield TrainingExample(features, np.isin(items, liked_items, kind="sort"))


def withhold_users(
    graph: Graph, count: int, rng: np.random.Generator
) -> tuple[Graph, dict[int, IndexArray]]:
    """Remove all ratings of `count` random users with several, from the compact `graph`.

    Return that graph, and the items that each of those users rated at or above their median.
    """
    ratings = graph.ratings
    users = rng.permutation(np.flatnonzero(ratings.get_row_lengths() > 1))[:count]
    liked_items = {}
    for user in users.tolist():
        values = ratings.get_row_values(user)
        liked_items[user] = ratings.get_row_indices(user)[values >= np.median(values)]
    return graph.filter_ratings(~np.isin(ratings.get_entry_rows(), users)), liked_items


def _normalize(weights: NDArray[np.floating]) -> Float64Array:
    return np.asarray(weights / weights.sum())
