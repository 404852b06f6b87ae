"""Score attributions, and the one-sentence reasons built from them.

A method supplies only the attribution, which selects what a reason mentions. Every name, count and
mean is then taken from the graph, over the whole group that the words describe.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from graphrec.graph import Graph
from graphrec.methods import attribution_kernels as kernels
from graphrec.methods.outliers import is_unary
from graphrec.runtime.dtypes import Float64Array, IndexArray


class RelationType(IntEnum):
    """How a contributor is related to the user. SIMILAR becomes CO_RATED unless the two agree."""

    TRUSTED = kernels.TRUSTED
    TRUSTS_USER = kernels.TRUSTS_USER
    TRUSTED_INDIRECTLY = kernels.TRUSTED_INDIRECTLY
    SIMILAR = kernels.SIMILAR
    SAME_CIRCLE = kernels.SAME_CIRCLE
    CO_RATED = kernels.CO_RATED


class ScoreAttribution(NamedTuple):
    """The ratings that produced the scores of some `items`, as columns of equal length.

    Entry k says that `users[k]` gave `items[item_positions[k]]` the rating `ratings[k]`, which
    added `contributions[k]` to its score. `relations[k]` is a `RelationType`.
    """

    item_positions: IndexArray
    users: IndexArray
    ratings: Float64Array
    contributions: Float64Array
    relations: IndexArray


class AttributionSummary(NamedTuple):
    """The result of `attribution_kernels.summarize_attribution`."""

    relations: IndexArray
    named_entries: IndexArray
    figures: Float64Array


EMPTY_ATTRIBUTION = ScoreAttribution._make(
    np.empty(0, dtype) for dtype in (np.int32, np.int32, np.float64, np.float64, np.int32)
)

_POPULARITY_PREFIX, _UNRATED_REASON = "popular: rated by ", "a filler that nobody has rated yet"
# Groups that are counted in full.
_COUNTED_GROUP_PHRASES = {kernels.SIMILAR: "with your taste", kernels.TRUSTS_USER: "who trust you"}
# Groups that only a search of the whole graph could count, and that therefore get no figures.
_UNCOUNTED_GROUP_PHRASES = {
    kernels.TRUSTED_INDIRECTLY: "in your web of trust",
    kernels.SAME_CIRCLE: "in your circles",
    kernels.CO_RATED: "with items in common with you",
}


def summarize_attribution(
    graph: Graph, user: int, items: IndexArray, attribution: ScoreAttribution
) -> AttributionSummary:
    """Verify `attribution` against `graph`, and count the groups behind each of `items`."""
    item_positions, contributors, _, contributions, relations = attribution
    return AttributionSummary(
        *kernels.summarize_attribution(
            graph.adjacency,
            int(user),
            np.array(items, np.int32),
            item_positions,
            contributors,
            contributions,
            relations,
        )
    )


def compute_trusted_ratings(
    graph: Graph, user: int, items: IndexArray
) -> list[tuple[int, float | None]]:
    """Return the count and mean of each item's ratings by the users whom `user` trusts directly."""
    _, raters, trusts, _ = graph.adjacency
    figures = kernels.aggregate_trusted_ratings(
        raters, trusts.get_row_indices(user), len(graph.users), np.array(items, np.int32)
    )
    return [(int(count), mean if count else None) for count, mean in figures.tolist()]


def format_reasons(
    graph: Graph, user: int, items: IndexArray, attribution: ScoreAttribution
) -> list[str]:
    """Return a reason for each of `items`. An item with no contributors gets its popularity."""
    _, named_entries, figures = summarize_attribution(graph, user, items, attribution)
    shows_ratings = not is_unary(graph)
    reasons = []
    for item, entry, row in zip(
        items.tolist(), named_entries.tolist(), figures.tolist(), strict=True
    ):
        named = None
        if entry >= 0:
            user_id = graph.users[attribution.users.item(entry)]
            named = graph.community.get_display_name(user_id), attribution.ratings.item(entry)
        if clauses := _build_clauses(named, row):
            reasons.append(_join_clauses(clauses, shows_ratings))
        else:
            reasons.append(format_popularity_reason(len(graph.raters.get_row_indices(item))))
    return reasons


def format_popularity_reason(rater_count: int) -> str:
    """Return the reason for an item that is listed for its `rater_count` alone."""
    if not rater_count:
        return _UNRATED_REASON
    return f"{_POPULARITY_PREFIX}{format_people(rater_count)}"


def is_popularity_reason(reason: str) -> bool:
    return reason.startswith((_POPULARITY_PREFIX, _UNRATED_REASON))


def _build_clauses(named: tuple[str, float] | None, figures: list[float]) -> list[tuple[str, str]]:
    """Return (rating or "", raters) for the `named` user, other trusted users, and one group."""
    trusted_count, trusted_sum, relation, group_size, group_mean, outweighs_trusted = figures
    if named is None and relation < 0:
        return []
    clauses = []
    if named is not None:
        name, rating = named
        clauses.append((f"{rating:.13g}", f"{name}, whom you trust"))
        trusted_count, trusted_sum = trusted_count - 1, trusted_sum - rating
    if trusted_count:
        people = format_people(trusted_count, "more " if named else "")
        clauses.append(
            (_format_mean(trusted_sum / trusted_count, trusted_count), f"{people} you trust")
        )
    if relation < 0 or (len(clauses) > 1 and not outweighs_trusted):
        return clauses
    if phrase := _COUNTED_GROUP_PHRASES.get(int(relation)):
        people = format_people(group_size, "other " if clauses else "")
        mean = "" if math.isnan(group_mean) else _format_mean(group_mean, group_size)
        return [*clauses, (mean, f"{people} {phrase}")]
    singular, plural = ("someone else", "others") if clauses else ("someone", "people")
    people = plural if group_size > 1 else singular
    return [*clauses, ("", f"{people} {_UNCOUNTED_GROUP_PHRASES[int(relation)]}")]


def _join_clauses(clauses: list[tuple[str, str]], shows_ratings: bool) -> str:
    """Join `clauses`. One with no rating repeats the verb, or it would imply the rating before."""
    parts: list[str] = []
    for rating, people in clauses:
        if not shows_ratings:
            parts.append(f"by {people}" if parts else f"chosen by {people}")
        elif rating:
            parts.append(f"{rating} by {people}" if parts else f"rated {rating} by {people}")
        else:
            parts.append(f"rated by {people}")
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])}, and {parts[-1]}"


def _format_mean(mean: float, count: float) -> str:
    mean = round(mean, 9)
    if count == 1:
        return f"{mean:.13g}"
    return f"{round(mean, 1):.13g} on average" if abs(mean) >= 1 else f"{mean:.2g} on average"


def format_people(count: float, qualifier: str = "") -> str:
    return f"{count:,.0f} {qualifier}{'person' if count == 1 else 'people'}"
