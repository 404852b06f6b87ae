"""Aggregates of an item's rating times, and the reason that reports them."""

import math

import numpy as np

from graphrec.graph import Graph
from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import find_entry, get_row_bounds
from graphrec.methods.explanations import format_people
from graphrec.methods.refit import SECONDS_PER_DAY
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.jit import gil_kernel, to_int64


def aggregate_rating_times(
    graph: Graph, items: IndexArray, half_life: float, since: float = math.inf
) -> Float64Array:
    """Return three rows for `items`, from their dated ratings: (3, len(items)).

    They are the newest time (-inf for none), the count decayed to that time by `half_life`, and
    the count from the time `since` on.
    """
    times = np.empty(0) if graph.times is None else graph.times.view()
    times.flags.writeable = False
    return _aggregate(
        graph.ratings, graph.raters, times, np.array(items, np.int32), half_life, since
    )


def format_trending_reasons(graph: Graph, items: IndexArray, since: float) -> list[str]:
    """Count each item's raters from the UTC day of the time `since` on, or give "" for none."""
    day = int(since // SECONDS_PER_DAY)
    counts = aggregate_rating_times(graph, items, math.inf, float(day * SECONDS_PER_DAY))[2]
    date = np.datetime64(day, "D")
    return [
        f"trending: rated by {format_people(count)} since {date}" if count else ""
        for count in counts.tolist()
    ]


@gil_kernel
def _aggregate(
    ratings: CSRMatrix,
    raters: CSRMatrix,
    times: Float64Array,
    items: IndexArray,
    half_life: float,
    since: float,
) -> Float64Array:
    aggregates = np.empty((3, len(items)))
    for n in range(len(items)):
        newest_time, decayed_count, recent_count = -math.inf, 0.0, 0
        start, end = get_row_bounds(raters, items[n])
        for entry in range(start, end if len(times) else start):
            time = times[find_entry(ratings, to_int64(raters.indices[entry]), to_int64(items[n]))]
            recent_count += time >= since
            if time > newest_time:
                decay = 2.0 ** ((newest_time - time) / half_life) if decayed_count else 0.0
                newest_time, decayed_count = time, decayed_count * decay + 1.0
            elif not math.isnan(time):
                decayed_count += 2.0 ** ((time - newest_time) / half_life)
        aggregates[0, n], aggregates[1, n] = newest_time, decayed_count
        aggregates[2, n] = recent_count
    return aggregates
