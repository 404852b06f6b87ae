"""Deriving a graph version by a few writes, in time proportional to the rows that they change."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from graphrec.graph.catalog import ITEM_FIELDS
from graphrec.graph.community import Event
from graphrec.graph.deltas import EdgeChange
from graphrec.graph.graph import Graph
from graphrec.graph.matrix_editor import MatrixEditor
from graphrec.graph.mutations import Operation

# Below 1 / KEY_STEP, the number of ids that `IdOrder` can append.
_MAX_APPENDED_IDS = 1 << 20
# Versions share arenas and id lists. Each use takes microseconds, so one lock serves all graphs.
VERSION_LOCK = threading.Lock()


@contextmanager
def edit_graph(graph: Graph, *, may_compact: bool = True) -> Iterator[GraphEditor]:
    """Yield an editor whose `build` returns the edited graph. `graph` itself never changes."""
    appended_counts = (len(ids.order.appended_keys) for ids in (graph.users, graph.items))
    if may_compact and max(appended_counts) >= _MAX_APPENDED_IDS:
        graph = graph.compact()
    with VERSION_LOCK:
        yield GraphEditor(graph)


class GraphEditor:
    """Each method is idempotent, and takes validated ids and values."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._users, self._items = graph, graph.users, graph.items
        self._matrices = {name: MatrixEditor(v) for name, v in graph.deltas.matrices.items()}
        self._malformed = graph.malformed
        self._catalog, self._community = graph.catalog, graph.community
        self._changes: list[EdgeChange] = []
        self._annotated_pairs: list[tuple[int, int]] = []

    def apply(self, operation: Operation) -> None:
        """Call the method that `operation` names, with the rest of it as arguments."""
        _OPERATIONS[operation[0]](self, *operation[1:])

    def add_user(self, user_id: str) -> int:
        self._users, user = self._users.add(user_id)
        if user == self._matrices["ratings"].matrix.row_count:
            self._resize_matrices()
        return user

    def add_item(self, item_id: str) -> int:
        self._items, item = self._items.add(item_id)
        if item == self._matrices["raters"].matrix.row_count:
            self._resize_matrices()
        return item

    def set_rating(
        self, user_id: str, item_id: str, rating: float, time: float | None, private: bool = False
    ) -> None:
        self._clear_malformed("RATED", user_id, item_id)
        self._set_edge(True, self.add_user(user_id), self.add_item(item_id), rating, time)
        self._annotate("private_ratings", user_id, item_id, True if private else None)

    def remove_rating(self, user_id: str, item_id: str) -> None:
        self._clear_malformed("RATED", user_id, item_id)
        user, item = self._users.find(user_id), self._items.find(item_id)
        if user is not None and item is not None:
            self._set_edge(True, user, item, None)
            self._annotate("private_ratings", user_id, item_id, None)

    def set_trust(self, user_id: str, other_id: str, weight: float) -> None:
        self._clear_malformed("TRUSTS", user_id, other_id)
        self._set_edge(False, self.add_user(user_id), self.add_user(other_id), weight)

    def remove_trust(self, user_id: str, other_id: str) -> None:
        self._clear_malformed("TRUSTS", user_id, other_id)
        user, other = self._users.find(user_id), self._users.find(other_id)
        if user is not None and other is not None:
            self._set_edge(False, user, other, None)

    def set_item(self, item_id: str, fields: Mapping[str, Any]) -> None:
        """Set the catalog `fields` of the item. None clears a field."""
        self.add_item(item_id)
        self._catalog = self._catalog.update_item(item_id, fields, self._items)

    def set_user(self, user_id: str, fields: Mapping[str, Any]) -> None:
        """Set the `name` and `private` in `fields`. None clears a field."""
        user, old = self.add_user(user_id), self._community
        self._community = old.update_profile(user_id, fields)
        if self._community.private_users is not old.private_users:
            items = self._matrices["ratings"].matrix.get_row_indices(user).tolist()
            items += self._items.find_all(old.events.get_targets(user_id)).tolist()
            self._annotated_pairs += [(user, item) for item in items]

    def add_dismissal(self, user_id: str, item_id: str) -> None:
        self.add_user(user_id)
        self.add_item(item_id)
        self._community = self._community.set_pair("dismissals", user_id, item_id, True)

    def remove_dismissal(self, user_id: str, item_id: str) -> None:
        self._community = self._community.set_pair("dismissals", user_id, item_id, None)

    def add_block(self, user_id: str, other_id: str) -> None:
        self.add_user(user_id)
        self.add_user(other_id)
        self._community = self._community.set_pair("blocks", user_id, other_id, True)

    def remove_block(self, user_id: str, other_id: str) -> None:
        self._community = self._community.set_pair("blocks", user_id, other_id, None)

    def add_event(self, user_id: str, item_id: str, kind: str, time: float | None) -> None:
        events = self._community.get_events(user_id, item_id) | {Event(kind, time)}
        self._annotate("events", user_id, item_id, events)

    def remove_item(self, item_id: str) -> None:
        """Remove the item with its catalog fields, ratings, dismissals and events."""
        item = self._items.find(item_id)
        if item is None:
            return
        self._malformed = tuple(
            record
            for record in self._malformed
            if record.ids[len(record.get_user_ids()) :] != (item_id,)
        )
        for user in self._matrices["raters"].matrix.get_row_indices(item).tolist():
            self._record_change(True, user, item, None, None)
            self._matrices["ratings"].set_entry(user, item, None)
        self._matrices["raters"].clear_row(item)
        for user_id in self._community.events.get_sources(item_id):
            self._annotate("events", user_id, item_id, None)
        self._community = self._community.remove_item(item_id)
        self.set_item(item_id, dict.fromkeys(ITEM_FIELDS))
        self._items = self._items.remove(item)

    def remove_user(self, user_id: str) -> None:
        """Remove the user with all their records, and their links and blocks in both directions."""
        user = self._users.find(user_id)
        if user is None:
            return
        self._malformed = tuple(r for r in self._malformed if user_id not in r.get_user_ids())
        for name, transpose_name in _TRANSPOSES.items():
            matrix = self._matrices[name].matrix
            for other in matrix.get_row_indices(user).tolist():
                source, target = (other, user) if name == "trusters" else (user, other)
                self._record_change(name == "ratings", source, target, None, None)
                self._matrices[transpose_name].set_entry(other, user, None)
            self._matrices[name].clear_row(user)
        for item_id in self._community.events.get_targets(user_id):
            self._annotate("events", user_id, item_id, None)
        self._community = self._community.remove_user(user_id)
        self._users = self._users.remove(user)

    def follow_source(
        self,
        source: Graph,
        trust_changes: list[EdgeChange],
        entries: list[tuple[int, int, float, float]],
    ) -> None:
        """Adopt all of `source` but its ratings, then set `entries` of (user, item, value, time).

        `trust_changes` led to the links of `source`. NaN stands for an absent value or time.
        """
        self._users, self._items, self._malformed = source.users, source.items, source.malformed
        self._catalog, self._community = source.catalog, source.community
        for name in ("trusts", "trusters"):
            self._matrices[name] = MatrixEditor(source.deltas.matrices[name])
        self._changes += trust_changes
        self._resize_matrices()
        for user, item, *numbers in entries:
            self._set_edge(True, user, item, *(None if math.isnan(x) else x for x in numbers))

    def build(self, **fields: Any) -> Graph:
        """Return the edited graph, with any other `fields` of `Graph` replaced."""
        graph = self._graph
        matrices = {name: editor.build() for name, editor in self._matrices.items()}
        has_same_ids = self._users is graph.users and self._items is graph.items
        if not has_same_ids or self._changes or self._malformed is not graph.malformed:
            fields |= {name: version.matrix for name, version in matrices.items()}
            fields |= {"times": matrices["ratings"].times, "is_compact": False}
        elif self._catalog is graph.catalog and self._community is graph.community:
            return graph.derive(**fields)
        return graph.derive(
            users=self._users,
            items=self._items,
            catalog=self._catalog,
            community=self._community,
            malformed=self._malformed,
            rating_histogram=graph.rating_histogram.replace_values(
                (change.old_value, change.new_value) for change in self._changes if change.is_rating
            ),
            deltas=graph.deltas.extend(matrices, self._changes, self._annotated_pairs),
            **fields,
        )

    def _annotate(self, relation_name: str, user_id: str, item_id: str, value: object) -> None:
        """Set a pair in a relation of `Community` that derived graphs depend on."""
        community = self._community.set_pair(relation_name, user_id, item_id, value)
        if community is not self._community:
            self._community = community
            self._annotated_pairs.append((self.add_user(user_id), self.add_item(item_id)))

    def _set_edge(
        self,
        is_rating: bool,
        source: int,
        target: int,
        value: float | None,
        time: float | None = None,
    ) -> None:
        if self._record_change(is_rating, source, target, value, time):
            name = "ratings" if is_rating else "trusts"
            self._matrices[name].set_entry(source, target, value, time)
            self._matrices[_TRANSPOSES[name]].set_entry(target, source, value)

    def _record_change(
        self, is_rating: bool, source: int, target: int, value: float | None, time: float | None
    ) -> bool:
        """Append an `EdgeChange` unless the edge already has `value` and `time`; return whether."""
        editor = self._matrices["ratings" if is_rating else "trusts"]
        matrix, times = editor.matrix, editor.times
        offset, exists = matrix.find(source, target)
        old_value = matrix.values.item(offset) if exists else None
        old_time = times.item(offset) if exists and times is not None else math.nan
        if value == old_value and (math.isnan(old_time) if time is None else time == old_time):
            return False
        numbers = [math.nan if x is None else x for x in (old_value, value, old_time, time)]
        self._changes.append(EdgeChange(is_rating, source, target, *numbers))
        return True

    def _resize_matrices(self) -> None:
        for name, editor in self._matrices.items():
            rows = self._items if name == "raters" else self._users
            order = (self._items if name == "ratings" else self._users).order
            if editor.matrix.row_count < len(rows) or editor.matrix.column_order is not order:
                editor.resize(len(rows), order)

    def _clear_malformed(self, kind: str, *ids: str) -> None:
        if self._malformed and any(record[:2] == (kind, ids) for record in self._malformed):
            self._malformed = tuple(r for r in self._malformed if r[:2] != (kind, ids))


_OPERATIONS: dict[str, Callable[..., object]] = {
    "add_user": GraphEditor.add_user,
    "add_item": GraphEditor.add_item,
    "set_rating": GraphEditor.set_rating,
    "remove_rating": GraphEditor.remove_rating,
    "set_trust": GraphEditor.set_trust,
    "remove_trust": GraphEditor.remove_trust,
    "remove_user": GraphEditor.remove_user,
    "set_item": GraphEditor.set_item,
    "remove_item": GraphEditor.remove_item,
    "set_user": GraphEditor.set_user,
    "add_dismissal": GraphEditor.add_dismissal,
    "remove_dismissal": GraphEditor.remove_dismissal,
    "add_block": GraphEditor.add_block,
    "remove_block": GraphEditor.remove_block,
    "add_event": GraphEditor.add_event,
}
# The matrices that have a row per user, and their transposes.
_TRANSPOSES = {"ratings": "raters", "trusts": "trusters", "trusters": "trusts"}
