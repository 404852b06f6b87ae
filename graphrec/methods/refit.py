"""The policy for refitting a learned model, shared by the model cache and the replay protocol."""

from typing import NamedTuple

import numpy as np

from graphrec.graph import Graph

SECONDS_PER_DAY = 86_400

_MAX_RELATIVE_DRIFT = 0.2
_MAX_ABSOLUTE_DRIFT = 100
_MAX_AGE_SHARE_OF_SPAN = 0.1
_MIN_REFIT_AGE_SECONDS = SECONDS_PER_DAY
_MAX_AGE_SECONDS = 90 * SECONDS_PER_DAY


class GraphSummary(NamedTuple):
    """The inputs of the refit policy, JSON-serializable. Times are None if no rating has one."""

    user_count: int
    rating_count: int
    trust_count: int
    categorized_item_count: int
    oldest_time: float | None = None
    newest_time: float | None = None
    # The number of (user, item) pairs that have events.
    event_pair_count: int = 0

    @property
    def counts(self) -> tuple[int, ...]:
        return *self[:4], self.event_pair_count


def summarize_graph(graph: Graph) -> GraphSummary:
    """Return the counts and rating time range of `graph`, in time linear in its ratings."""
    counts = len(graph.users), graph.n_ratings, graph.n_trusts, len(graph.catalog.categories)
    summary = GraphSummary(*counts, event_pair_count=graph.community.events.pair_count)
    if graph.times is None:
        return summary
    # After a write, the array also holds superseded rows and unused space.
    users = np.arange(len(graph.users), dtype=np.int32)
    times = graph.times[graph.ratings.get_entry_offsets(users)]
    if np.isnan(times).all():
        return summary
    return summary._replace(
        oldest_time=float(np.nanmin(times)), newest_time=float(np.nanmax(times))
    )


def is_refit_due(fitted: GraphSummary, current: GraphSummary) -> bool:
    """Return whether a model fitted to the graph `fitted` is stale on the graph `current`.

    It is stale once a count has changed by over 20% and over 100, or the newest rating time has
    advanced by over 90 days or a tenth of the fitted time span (at least a day). Age is measured
    in rating time, so data that does not change is never refitted.
    """
    has_drifted = any(
        abs(count - fitted_count) > max(_MAX_RELATIVE_DRIFT * fitted_count, _MAX_ABSOLUTE_DRIFT)
        for fitted_count, count in zip(fitted.counts, current.counts, strict=True)
    )
    return has_drifted or _has_expired(fitted, current)


def _has_expired(fitted: GraphSummary, current: GraphSummary) -> bool:
    if current.oldest_time is None or current.newest_time is None:
        return False
    if fitted.oldest_time is None or fitted.newest_time is None:
        # Every dated rating arrived after the fit.
        return current.newest_time - current.oldest_time > _MAX_AGE_SECONDS
    span = fitted.newest_time - fitted.oldest_time
    max_age = min(max(_MAX_AGE_SHARE_OF_SPAN * span, _MIN_REFIT_AGE_SECONDS), _MAX_AGE_SECONDS)
    return current.newest_time - fitted.newest_time > max_age
