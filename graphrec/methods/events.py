"""Learning the value of each kind of event, on the scale of the ratings."""

import json
from collections import Counter
from dataclasses import astuple
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from graphrec.graph import Graph
from graphrec.graph.event_values import EventValues
from graphrec.graph.projection import build_projection
from graphrec.methods.base import Model
from graphrec.methods.outliers import get_rating_range
from graphrec.methods.registry import Method
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.parallel import split_into_slices
from graphrec.runtime.progress import SILENT, Progress

_WEIGHTS_KEY = "event_values"
# The rating quantiles to which the weakest and the strongest possible kind are mapped.
_VALUE_QUANTILES = 0.15, 0.85
# The values of those kinds if there are no ratings.
_DEFAULT_LOW, _DEFAULT_HIGH = 3.0, 5.0
# A kind's prior counts as this many observations.
_PRIOR_COUNT = 10
_MAX_SAMPLED_PAIRS, _PAIRS_PER_PRODUCT = 8_192, 128


def fit_method(method: Method[Any], graph: Graph, progress: Progress = SILENT) -> Model:
    """Fit `method` to the compact `graph`, with its events as ratings if the method reads them."""
    extra_weights = {}
    if method.reads_events:
        event_values = learn_event_values(graph)
        extra_weights[_WEIGHTS_KEY] = np.array(json.dumps(astuple(event_values)))
        if graph.community.events:
            graph = build_projection(graph, event_values, hides_private=False).compact()
    model: Model = method.scorer.fit_model(graph, progress)
    return Model({**model.weights, **extra_weights}, model.validation) if extra_weights else model


def read_event_values(model: Model | None) -> EventValues:
    """Return the event values that `fit_method` stored in `model`, or the defaults."""
    if model is None or _WEIGHTS_KEY not in model.weights:
        return EventValues((), (_DEFAULT_LOW + _DEFAULT_HIGH) / 2)
    by_kind, default = json.loads(model.weights[_WEIGHTS_KEY].item())
    return EventValues(tuple(map(tuple, by_kind)), default)


def learn_event_values(graph: Graph) -> EventValues:
    """Return a value for each kind of event in the compact `graph`.

    A (user, item) pair belongs to the rarest of its kinds. A kind's value is the mean rating of
    its pairs that are also rated, shrunk towards a prior that needs no ratings: the affinity of
    its items to their users' other items, relative to that of the best kind.
    """
    low, high = _get_value_range(graph)
    user_ids, item_ids, events = graph.community.events.list_columns()
    counts = Counter(kind for row in events for kind in {event.kind for event in row})
    kinds = sorted(counts, key=lambda kind: (counts[kind], kind))
    unweighted = EventValues(tuple((kind, high) for kind in kinds), (low + high) / 2)
    if not kinds:
        return unweighted
    users, items = graph.users.find_all(user_ids), graph.items.find_all(item_ids)
    ranks = np.fromiter(map(unweighted.get_rank, events), np.int32, len(events))

    # A random order, independent of the order in which the persistent maps iterate.
    order = np.lexsort((items, users))[np.random.default_rng(0).permutation(len(users))]
    order = order[np.argsort(ranks[order], kind="stable")]
    users, items, ranks = users[order], items[order], ranks[order]
    is_sampled = np.arange(len(ranks)) - ranks.searchsorted(ranks) <= _MAX_SAMPLED_PAIRS // len(
        kinds
    )
    interactions = build_projection(graph, unweighted, hides_private=False).compact()
    affinities = _compute_affinities(interactions, users[is_sampled], items[is_sampled])
    means = _compute_shrunk_means(
        ranks[is_sampled], affinities, np.full(len(kinds), affinities.mean())
    )
    priors = low + (high - low) * (
        means / means.max() if means.max() > 0 else np.full(len(kinds), 0.5)
    )

    ratings = graph.ratings
    lookups = map(ratings.find, users.tolist(), items.tolist(), strict=True)
    offsets, is_rated = np.array(list(lookups)).T
    observed = ratings.values[offsets[is_rated > 0]].clip(*get_rating_range(graph))
    values = _compute_shrunk_means(ranks[is_rated > 0], observed, priors).round(6)
    return EventValues(tuple(zip(kinds, values.tolist(), strict=True)), unweighted.default)


def _get_value_range(graph: Graph) -> tuple[float, float]:
    values, counts = graph.rating_histogram
    if not len(values):
        return _DEFAULT_LOW, _DEFAULT_HIGH
    low, high = np.quantile(
        values, _VALUE_QUANTILES, method="inverted_cdf", weights=counts
    ).tolist()
    return (low if low < high else high - abs(high) * (1 - _DEFAULT_LOW / _DEFAULT_HIGH)), high


def _compute_shrunk_means(
    groups: IndexArray, observations: Float64Array, priors: Float64Array
) -> Float64Array:
    sums = np.bincount(groups, observations, len(priors)) + _PRIOR_COUNT * priors
    return np.asarray(sums / (np.bincount(groups, minlength=len(priors)) + _PRIOR_COUNT))


def _compute_affinities(graph: Graph, users: IndexArray, items: IndexArray) -> Float64Array:
    """Return the mean cosine of each of `items` to its user's other items, without that user."""
    ratings, rater_counts = graph.ratings, graph.raters.get_row_lengths()
    inverse_norms = np.where(rater_counts > 1, np.maximum(rater_counts - 1, 1) ** -0.5, 0.0)
    shape = len(graph.users), len(graph.items)
    matrix: Any = csr_array(
        (np.ones(len(ratings.indices)), ratings.indices, ratings.get_indptr()), shape
    )
    transpose, sums = matrix.T.tocsr(), np.empty(len(users))
    for part in split_into_slices(len(users), _PAIRS_PER_PRODUCT):
        overlaps = matrix[users[part]].multiply(inverse_norms).tocsr() @ transpose
        sums[part] = overlaps.multiply(transpose[items[part]]).sum(axis=1)
    # Remove the terms of the user, and of the item itself.
    sums -= (matrix @ inverse_norms)[users] + (rater_counts[items] - 1) * inverse_norms[items]
    other_counts = np.maximum(ratings.get_row_lengths(users) - 1, 1)
    return np.asarray(sums.round(9).clip(0) * inverse_norms[items] / other_counts)
