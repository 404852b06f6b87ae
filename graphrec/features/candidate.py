"""Features of (query user, candidate item) pairs, apart from the similarities."""

import numpy as np

from graphrec.features.config import DECAY_COUNT
from graphrec.features.graph_features import GraphFeatures
from graphrec.features.schema import (
    AUDIENCE_FEATURE_COUNT,
    CANDIDATE,
    CANDIDATE_FEATURE_COUNT,
    ITEM,
    PROFILE,
    PROFILE_FEATURE_COUNT,
    PROFILE_OFFSET,
)
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_exp, fast_log
from graphrec.runtime.jit import inner_kernel


@inner_kernel
def build_candidate_features(
    graph: GraphFeatures, now: f32, item_features: Float32Array, profile: Float32Array
) -> Float32Array:
    """Return (CANDIDATE_FEATURE_COUNT, item_count) features, with zeros for the similarities.

    now: the present, as a relative time.
    item_features: (item_count, len(ITEM)).
    profile: (len(PROFILE),).
    """
    item_count, config = len(item_features), graph.config
    features = np.zeros((CANDIDATE_FEATURE_COUNT, item_count), f32)
    for k in range(ITEM.unverified_weight):
        for n in range(item_count):
            features[CANDIDATE.log_rater_count + k, n] = item_features[n, k]
    for n in range(item_count):
        rater_count = features[CANDIDATE.log_rater_count, n]
        features[CANDIDATE.is_unrated, n] = rater_count == 0
        features[CANDIDATE.log_rater_count, n] = log_count = fast_log(f32(1) + rater_count)
        difference = abs(log_count - profile[PROFILE.mean_log_popularity])
        features[CANDIDATE.popularity_difference, n] = difference
    for k in range(PROFILE_FEATURE_COUNT):
        value = profile[k]
        for n in range(item_count):
            features[PROFILE_OFFSET + k, n] = value
    for k in range(AUDIENCE_FEATURE_COUNT):
        value = profile[PROFILE.audience_log_rating_count + k]
        for n in range(item_count):
            difference = abs(features[CANDIDATE.audience_log_rating_count + k, n] - value)
            features[CANDIDATE.rating_count_difference + k, n] = difference

    smoothing, max_age = f32(config.age_smoothing), f32(2 * graph.timeline.span)
    for n in range(item_count if len(graph.times) else 0):
        newest_age = max(now - item_features[n, ITEM.newest_time], f32(0))
        oldest_age = max(now - item_features[n, ITEM.oldest_time], f32(0))
        mean_age = min(max(now - item_features[n, ITEM.mean_time], f32(0)), max_age)
        features[CANDIDATE.log_newest_age, n] = fast_log(smoothing + newest_age)
        features[CANDIDATE.log_oldest_age, n] = fast_log(smoothing + oldest_age)
        features[CANDIDATE.mean_age, n] = mean_age
        features[CANDIDATE.age_std, n] = item_features[n, ITEM.time_std]
        features[CANDIDATE.user_age_difference, n] = abs(mean_age - profile[PROFILE.mean_age])
        difference = abs(mean_age - profile[PROFILE.audience_mean_age])
        features[CANDIDATE.audience_age_difference, n] = difference
        for k in range(DECAY_COUNT):
            decay = fast_exp(f32(-graph.timeline.decay_rates[k]) * newest_age)
            count = decay * item_features[n, ITEM.decayed_count_0 + k]
            log_count = fast_log(f32(config.decayed_count_smoothing) + count)
            features[CANDIDATE.log_decayed_count_0 + k, n] = log_count
    return features
