"""Selecting a user's neighbors from co-ratings and trust paths together."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.features.graph_features import GraphFeatures
from graphrec.features.pair import build_neighbor_features
from graphrec.features.schema import PAIR, PROFILE, USER
from graphrec.graph.csr_kernels import get_row_length
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.selection import select_top_k_approximate
from graphrec.retrieval.config import RetrievalConfig
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel


class NeighborSet(NamedTuple):
    """A user's n selected neighbors."""

    users: IndexArray
    # (n,). Heuristic weights, which a model may adjust.
    prior_weights: Float32Array
    # (NEIGHBOR_FEATURE_COUNT, n)
    features: Float32Array
    # (n,). Each one's global credit, raised by the query user's own trust.
    credits: Float32Array


@inner_kernel
def select_neighbors(
    graph: GraphFeatures,
    now: f32,
    user: int,
    profile: Float32Array,
    others: IndexArray,
    pairs: Float32Array,
    config: RetrievalConfig,
) -> NeighborSet:
    """Return the `others` with the highest priors for `user`, within `config.neighbor_budget`.

    profile: (len(PROFILE),), of `user`.
    others, pairs: as `accumulate_pair_features` returns them.
    """
    count = len(others)
    priors, keys, costs = np.empty(count, f32), np.empty(count, f32), np.empty(count, f32)
    log_out_degree = profile[PROFILE.log_out_degree]
    log_degree = max(log_out_degree, profile[PROFILE.log_in_degree])
    rating_scale = f32(math.exp(-config.degree_exponent * profile[PROFILE.log_rating_count]))
    trust_scale = f32(math.exp(-config.degree_exponent * log_degree))
    boost = f32(config.trusted_boost * math.exp(-config.trusted_boost_exponent * log_out_degree))
    for k in range(count):
        rating_count = f32(get_row_length(graph.ratings, others[k]))
        co_rated, trusted = pairs[k, PAIR.co_rated], pairs[k, PAIR.trusted]
        overlap = pairs[k, PAIR.co_rated_inverse_sqrt] + pairs[k, PAIR.agreement]
        overlap += f32(config.recent_weight) * pairs[k, PAIR.co_rated_recently]
        via_trusted = pairs[k, PAIR.trusted_of_trusted] + pairs[k, PAIR.common_trusted]
        via_truster = pairs[k, PAIR.common_truster] + pairs[k, PAIR.truster_of_truster]
        trust = (
            f32(config.trusted_weight) * trusted
            + f32(config.truster_weight) * pairs[k, PAIR.truster]
            + f32(config.via_trusted_weight) * via_trusted
            + f32(config.via_truster_weight) * via_truster
        )
        strength = overlap * np.sqrt(co_rated) * rating_scale + trust * trust_scale
        prior = strength / np.sqrt(rating_count + f32(config.rating_count_smoothing))
        has_new_items = others[k] != user and rating_count > co_rated
        priors[k] = prior if has_new_items else f32(0)
        keys[k] = priors[k] * (f32(1) + boost * trusted)
        costs[k] = rating_count + f32(config.neighbor_cost)
    selected = select_top_k_approximate(keys, costs, config.neighbor_budget)

    users, weights = np.empty(len(selected), np.int32), np.empty(len(selected), f32)
    credits, weight_sum = np.empty(len(selected), f32), f32(0)
    for n in range(len(selected)):
        k = selected[n]
        users[n], weights[n] = others[k], priors[k]
        weight_sum += priors[k]
        local_credit = f32(pairs[k, PAIR.trusted] > 0) + pairs[k, PAIR.trusted_of_trusted]
        credits[n] = min(graph.user_features[others[k], USER.credit] + local_credit, f32(1))
    for n in range(len(selected)):
        weights[n] *= f32(config.prior_sum) / weight_sum
    features = build_neighbor_features(graph, now, profile, others, pairs, priors, selected)
    return NeighborSet(users, weights, features, credits)
