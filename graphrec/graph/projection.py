"""Projections: the graph without private ratings, or with events as ratings, on the same indices.

A projection is a `Graph` with its own history. It shares the vocabularies and the trust matrices
of its `source_graph`, and follows that graph's writes pair by pair.
"""

import math
from collections.abc import Iterable

import numpy as np

from graphrec.graph.deltas import DeltaState, RatingHistogram
from graphrec.graph.editor import edit_graph
from graphrec.graph.event_values import EventValues
from graphrec.graph.graph import Graph
from graphrec.graph.patches import MatrixPatch

_NO_ENTRY = math.nan, math.nan


def resolve_entry(
    source: Graph, user: int, item: int, event_values: EventValues | None
) -> tuple[float, float]:
    """Return the rating of `item` by `user`, or else the value of their events, and its time.

    Privacy is ignored. NaN stands for an absent value or time.
    """
    offset, exists = source.ratings.find(user, item)
    if exists:
        time = math.nan if source.times is None else source.times.item(offset)
        return source.ratings.values.item(offset), time
    events = event_values and source.community.get_events(source.users[user], source.items[item])
    return event_values.get_entry(events) if event_values and events else _NO_ENTRY


def find_private_items(source: Graph, user_id: str, includes_events: bool) -> list[int]:
    """Return the indices of the items on which `user_id` has an entry that others cannot see."""
    community = source.community
    if user_id not in community.private_users:
        items = source.items.find_all(community.private_ratings.get_targets(user_id))
    else:
        items = source.ratings.get_row_indices(source.get_user_index(user_id))
        if includes_events:
            items = np.union1d(items, source.items.find_all(community.events.get_targets(user_id)))
    return sorted(items[items >= 0].tolist())


def build_projection(
    source: Graph, event_values: EventValues | None, hides_private: bool = True
) -> Graph:
    """Return `source` with events valued by `event_values`, if given, in linear time."""
    community, entries = source.community, {}
    if event_values is not None:
        user_ids, item_ids, events = community.events.list_columns()
        users, items = source.users.find_all(user_ids), source.items.find_all(item_ids)
        pairs = zip(users.tolist(), items.tolist(), strict=True)
        for pair, pair_events in zip(pairs, events, strict=True):
            if min(pair) >= 0 and not source.ratings.find(*pair)[1]:
                entries[pair] = event_values.get_entry(pair_events)
    if hides_private:
        for user_id in {*community.private_users, *community.private_ratings.by_source}:
            if (user := source.users.find(user_id)) is not None:
                private_items = find_private_items(source, user_id, event_values is not None)
                entries.update(((user, item), _NO_ENTRY) for item in private_items)
    patch = MatrixPatch.from_entries([(*pair, *entry) for pair, entry in entries.items()])
    matrices = dict(source.deltas.matrices)
    matrices["ratings"] = ratings = matrices["ratings"].copy_with_patch(patch)
    matrices["raters"] = matrices["raters"].copy_with_patch(patch.transpose())
    values = ratings.matrix.values[: ratings.entry_count]
    return source.derive(
        ratings=ratings.matrix,
        raters=matrices["raters"].matrix,
        times=ratings.times,
        rating_histogram=RatingHistogram(*np.unique(values, return_counts=True)),
        deltas=DeltaState(matrices),
        is_compact=False,
        source_graph=source,
        event_values=event_values,
    )


def advance_projection(projection: Graph, source: Graph) -> Graph:
    """Return the projection of `source`, a later version of `projection.source_graph`."""
    previous = projection.source_graph
    assert previous is not None
    changes = source.get_changes_since(previous)
    assert changes is not None
    pairs = {(change.source, change.target) for change in changes if change.is_rating}
    pairs.update(source.deltas.get_annotated_pairs(previous.deltas))
    entries = list(_resolve_public_entries(source, sorted(pairs), projection.event_values))
    with edit_graph(projection, may_compact=False) as editor:
        editor.follow_source(source, [c for c in changes if not c.is_rating], entries)
        return editor.build(
            source_graph=source,
            sequence=source.sequence,
            deletion_sequence=source.deletion_sequence,
        )


def _resolve_public_entries(
    source: Graph, pairs: list[tuple[int, int]], event_values: EventValues | None
) -> Iterable[tuple[int, int, float, float]]:
    for user, item in pairs:
        is_private = source.community.is_private(source.users[user], source.items[item])
        entry = _NO_ENTRY if is_private else resolve_entry(source, user, item, event_values)
        yield user, item, *entry
