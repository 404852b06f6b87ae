"""Features of an item, aggregated over its raters."""

import math

import numpy as np

from graphrec.features.config import DECAY_COUNT, RATING_BIN_COUNT
from graphrec.features.graph_features import GraphFeatures, Workspace
from graphrec.features.ratings import get_rating_bin
from graphrec.features.schema import AUDIENCE_FEATURE_COUNT, ITEM, ITEM_FEATURE_COUNT, USER
from graphrec.features.sybil import compute_unverified_weight
from graphrec.features.temporal import get_relative_time
from graphrec.graph.csr_kernels import find_entry, get_row_bounds
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.nn.fast_math import fast_exp, fast_log
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import inner_kernel, leaf_kernel, to_int64

# A row this short is cheaper to aggregate again than to evict a long one for.
_MAX_CHEAP_ROW_LENGTH = 64


@leaf_kernel
def compute_item_features(graph: GraphFeatures, item: int, out: Float32Array, row: int) -> None:
    """Write the features of `item`, from a sample of its raters, to `out[row]`: (len(ITEM),)."""
    raters, values = graph.raters.indices, graph.raters.values
    config, user_features, timeline = graph.config, graph.user_features, graph.timeline
    for k in range(ITEM_FEATURE_COUNT):
        out[row, k] = 0
    start, end = get_row_bounds(graph.raters, item)
    if start == end:
        return
    stride = 1 + (end - start) // config.max_sampled_raters
    sample_weight = (end - start) / ((end - start + stride - 1) // stride)
    verified_count = 0.0
    for entry in range(start, end, stride):
        verified_count += sample_weight * user_features[np.uint32(raters[entry]), USER.credit]
    unverified_weight = compute_unverified_weight(
        config, graph.unverified_ratio, verified_count, end - start - verified_count
    )
    total: float | f32 = 0.0
    time_sum = squared_time_sum = 0.0
    for entry in range(start, end, stride):
        rater = np.uint32(raters[entry])
        credit = user_features[rater, USER.credit]
        weight = f32(sample_weight * (credit + (1.0 - credit) * unverified_weight))
        rating_bin = get_rating_bin(graph.bin_edges, values[entry])
        is_high = rating_bin >= RATING_BIN_COUNT - config.high_rating_bin_count
        total += weight
        out[row, ITEM.mean_rating_bin] += weight * f32(rating_bin / RATING_BIN_COUNT - 0.5)
        out[row, ITEM.high_rating_share] += weight * f32(is_high - config.high_rating_prior)
        for k in range(AUDIENCE_FEATURE_COUNT):
            out[row, ITEM.audience_log_rating_count + k] += weight * user_features[rater, k]
        if not len(graph.times):
            continue
        if len(graph.rater_times):
            time = get_relative_time(timeline, graph.rater_times[entry])
        else:
            offset = find_entry(graph.ratings, to_int64(rater), item)
            time = get_relative_time(timeline, graph.times[offset])
        time_sum += np.float64(weight) * time
        squared_time_sum += np.float64(weight) * time * time
        newest_time = out[row, ITEM.newest_time] if entry > start else time
        out[row, ITEM.oldest_time] = min(
            out[row, ITEM.oldest_time] if entry > start else time, time
        )
        out[row, ITEM.newest_time] = max(newest_time, time)
        for k in range(DECAY_COUNT):
            decay = fast_exp(f32(-timeline.decay_rates[k]) * abs(time - newest_time))
            count = out[row, ITEM.decayed_count_0 + k]
            count = count * decay + weight if time > newest_time else count + decay * weight
            out[row, ITEM.decayed_count_0 + k] = count

    out[row, ITEM.rater_count], out[row, ITEM.unverified_weight] = total, unverified_weight
    out[row, ITEM.mean_rating_bin] /= total + config.rating_prior_weight
    out[row, ITEM.high_rating_share] /= total + config.rating_prior_weight
    for k in range(AUDIENCE_FEATURE_COUNT):
        out[row, ITEM.audience_log_rating_count + k] /= total
    out[row, ITEM.audience_log_inverse_rating_count] = fast_log(
        out[row, ITEM.audience_log_inverse_rating_count] + f32(config.inverse_count_smoothing)
    )
    out[row, ITEM.mean_time] = mean_time = time_sum / total
    out[row, ITEM.time_std] = math.sqrt(max(squared_time_sum / total - mean_time * mean_time, 0.0))


@inner_kernel
def gather_item_features(
    graph: GraphFeatures, workspace: Workspace, items: IndexArray
) -> Float32Array:
    """Return the features of `items`, through the cache of `workspace`: (len(items), len(ITEM))."""
    tags, cache = workspace.cache_tags, workspace.cached_features
    features = np.empty((len(items), ITEM_FEATURE_COUNT), f32)
    for n in range(len(items)):
        item = to_int64(items[n])
        start, end = get_row_bounds(graph.raters, item)
        slot, tag = np.uint32(item & (len(tags) - 1)), (start << 32) | (end - start)
        if tags[slot] == tag and end > start:
            for k in range(ITEM_FEATURE_COUNT):
                features[n, k] = cache[slot, k]
            continue
        compute_item_features(graph, item, features, n)
        if end - start >= min(tags[slot] & 0xFFFFFFFF, _MAX_CHEAP_ROW_LENGTH):
            tags[slot] = tag
            for k in range(ITEM_FEATURE_COUNT):
                cache[slot, k] = features[n, k]
    return features
