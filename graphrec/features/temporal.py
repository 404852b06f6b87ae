"""Time scales derived from the data, and the encoding of rating times for the networks."""

import math
from typing import NamedTuple

import numpy as np

from graphrec.features.config import (
    AGE_BUCKET_COUNT,
    DECAY_COUNT,
    PROXIMITY_BUCKET_EDGES,
    RATING_BIN_COUNT,
    TICK_COUNT,
    TimelineConfig,
)
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import inner_kernel, leaf_kernel, to_int64

# A rating code is a flat index into this shape: the bucket of the rating's time difference from
# the query user's nearest rating, its age bucket, and its rating bin.
RATING_CODE_SHAPE = (len(PROXIMITY_BUCKET_EDGES) + 1, AGE_BUCKET_COUNT, RATING_BIN_COUNT)
_FLOAT32_EXPONENT_BIAS = 127
# Relative times are clamped to this, which keeps them finite in float32.
_MAX_RELATIVE_TIME = 1e4


class Timeline(NamedTuple):
    """Maps Unix times to relative times: multiples of the time scale after `reference_time`."""

    reference_time: float = 0.0
    # The inverse of the time scale in seconds, or 0 if times are not used.
    inverse_scale: float = 0.0
    # How far back most ratings go, in relative time. An undated rating is twice that old.
    span: float = 1.0
    # The exponential decay per unit of relative time, at each half-life.
    decay_rates: tuple[float, ...] = (0.0,) * DECAY_COUNT
    # See `TimelineConfig.clock_rank`.
    clock_rank: int = 0


def build_timeline(times: Float64Array | None, config: TimelineConfig) -> Timeline:
    """Return the timeline of `times`. It is unused unless most are known and they vary."""
    if times is None or 2 * np.count_nonzero(~np.isnan(times)) <= len(times):
        return Timeline()
    times = np.sort(times[~np.isnan(times)])
    start, end = np.percentile(times, config.span_percentiles).tolist()
    if end <= start:
        return Timeline()
    slice_edges = np.linspace(1 - config.scale_share, 1, config.rate_sample_count + 1)
    scale = config.rate_sample_count * float(np.median(np.diff(np.quantile(times, slice_edges))))
    # Ratings imported at one instant have no rate.
    scale = scale or config.scale_share * (end - start)
    rates = tuple(math.log(2) / half_life for half_life in config.half_lives)
    return Timeline(end, 1 / scale, (end - start) / scale, rates, config.clock_rank)


@leaf_kernel
def get_relative_time(timeline: Timeline, time: float) -> f32:
    """Return the Unix `time`, which may be NaN, as a relative time."""
    relative_time = (time - timeline.reference_time) * timeline.inverse_scale
    if math.isnan(relative_time):
        return f32(-2 * timeline.span)
    return f32(min(max(relative_time, -_MAX_RELATIVE_TIME), _MAX_RELATIVE_TIME))


@leaf_kernel
def get_age_bucket(age: f32) -> int:
    """Return the bucket of the non-negative `age`, from the exponent bits of its float32."""
    exponent = to_int64(f32(age).view(np.int32) >> 23) - _FLOAT32_EXPONENT_BIAS
    return min(max(exponent + AGE_BUCKET_COUNT - 2, 0), AGE_BUCKET_COUNT - 1)


@leaf_kernel
def get_tick(age: f32, span: float) -> int:
    """Quantize the non-negative `age` to an index below TICK_COUNT."""
    tick = age * (0.5 * TICK_COUNT / span)
    return int(tick) if tick < TICK_COUNT else TICK_COUNT - 1


@inner_kernel
def compute_proximity_codes(ages: Float32Array, span: float) -> IndexArray:
    """Return, for each tick, the proximity part of the rating code: (TICK_COUNT,).

    ages: those of the query user's ratings.
    """
    codes = np.empty(TICK_COUNT, np.int32)
    for tick in range(TICK_COUNT):
        codes[tick] = TICK_COUNT
    for k in range(len(ages)):
        codes[get_tick(ages[k], span)] = 0
    for tick in range(1, TICK_COUNT):
        codes[tick] = min(codes[tick], codes[tick - 1] + 1)
        codes[-tick - 1] = min(codes[-tick - 1], codes[-tick] + 1)
    for tick in range(TICK_COUNT):
        bucket = 0
        for edge in PROXIMITY_BUCKET_EDGES:
            bucket += codes[tick] >= edge
        codes[tick] = bucket * AGE_BUCKET_COUNT * RATING_BIN_COUNT
    return codes
