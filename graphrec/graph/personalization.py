"""The graph as one user sees it: with their own private ratings, and without those they block."""

import math

from graphrec.graph.deltas import DeltaState, EdgeChange
from graphrec.graph.editor import VERSION_LOCK
from graphrec.graph.graph import Graph
from graphrec.graph.patches import MatrixPatch
from graphrec.graph.projection import find_private_items, resolve_entry


def needs_personal_graph(graph: Graph, user_id: str) -> bool:
    """Return whether `user_id` blocks anyone, or has private ratings."""
    community = graph.community
    return (
        user_id in community.blocks.by_source
        or user_id in community.private_ratings.by_source
        or user_id in community.private_users
    )


def build_personal_graph(public_graph: Graph, user_id: str) -> Graph:
    """Return a branch of `public_graph` for `user_id`, in time linear in the rows that differ.

    The branch has the same indices, and reports its differences through `get_changes_since`.
    """
    changes = _list_block_changes(public_graph, user_id)
    changes += _list_private_changes(public_graph, user_id)
    if not changes:
        return public_graph
    rating_changes = [change for change in changes if change.is_rating]
    rating_patch, trust_patch = (
        MatrixPatch.from_entries([(c.source, c.target, c.new_value, c.new_time) for c in part])
        for part in (rating_changes, [change for change in changes if not change.is_rating])
    )
    patches = {
        "ratings": rating_patch,
        "raters": rating_patch.transpose(),
        "trusts": trust_patch,
        "trusters": trust_patch.transpose(),
    }
    stored, branches = public_graph.deltas.matrices, {}
    with VERSION_LOCK:
        for name, patch in patches.items():
            # Stored, so that a copy to a new arena is made once, not for every branch.
            stored[name], branches[name] = stored[name].create_branch(patch)
    old_values = [change.old_value for change in rating_changes]
    return public_graph.derive(
        **{name: version.matrix for name, version in branches.items()},
        times=branches["ratings"].times,
        rating_histogram=public_graph.rating_histogram.replace_values(
            zip(old_values, rating_patch.values.tolist(), strict=True)
        ),
        deltas=DeltaState(branches, branch_origin=(public_graph.deltas, changes)),
        is_compact=False,
    )


def _list_block_changes(graph: Graph, user_id: str) -> list[EdgeChange]:
    """Return the removal of every rating and link of the users whom `user_id` blocks."""
    users = graph.users.find_all(graph.community.get_blocked(user_id))
    changes, blocked = [], set(users[users >= 0].tolist())
    for user in sorted(blocked):
        for matrix in graph.ratings, graph.trusts, graph.trusters:
            row, is_rating = matrix.get_row_slice(user), matrix is graph.ratings
            others, values = matrix.indices[row].tolist(), matrix.values[row].tolist()
            has_times = is_rating and graph.times is not None
            times = graph.times[row].tolist() if has_times else [math.nan] * len(others)  # type: ignore[index]
            for other, value, time in zip(others, values, times, strict=True):
                if matrix is not graph.trusters or other not in blocked:
                    pair = (other, user) if matrix is graph.trusters else (user, other)
                    changes.append(EdgeChange(is_rating, *pair, value, math.nan, time, math.nan))
    return changes


def _list_private_changes(graph: Graph, user_id: str) -> list[EdgeChange]:
    """Return the addition of each entry of `user_id` that the projection `graph` hides."""
    source, user = graph.source_graph, graph.users.find(user_id)
    if source is None or user is None:
        return []
    changes = []
    for item in find_private_items(source, user_id, graph.event_values is not None):
        value, time = resolve_entry(source, user, item, graph.event_values)
        if not math.isnan(value):
            changes.append(EdgeChange(True, user, item, math.nan, value, math.nan, time))
    return changes
