"""Profiles, privacy flags, dismissals, blocks and events, by id."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rpds import HashTrieMap, HashTrieSet

from graphrec.graph.persistent import Relation

type Pair = tuple[str, str]


class Event(NamedTuple):
    """One action of a user on an item. `at` is Unix seconds, or None."""

    kind: str
    at: float | None


@dataclass(frozen=True)
class Community:
    """Immutable. An update takes O(log n) time for each record that it changes.

    `blocks` relates users to users, and the other relations users to items.
    """

    names: HashTrieMap[str, str] = field(default_factory=HashTrieMap)
    private_users: HashTrieSet[str] = field(default_factory=HashTrieSet)
    private_ratings: Relation[bool] = field(default_factory=Relation)
    dismissals: Relation[bool] = field(default_factory=Relation)
    blocks: Relation[bool] = field(default_factory=Relation)
    events: Relation[frozenset[Event]] = field(default_factory=Relation)

    @classmethod
    def from_rows(
        cls,
        *,
        names: Mapping[str, str] | None = None,
        private_users: Iterable[str] = (),
        private_ratings: Iterable[Pair] = (),
        dismissals: Iterable[Pair] = (),
        blocks: Iterable[Pair] = (),
        events: Iterable[tuple[str, str, str, float | None]] = (),
    ) -> Community:
        """Build a community from rows of ids. An event is (user, item, kind, time)."""
        events_by_pair = defaultdict(list)
        for user_id, item_id, kind, at in events:
            events_by_pair[user_id, item_id].append(Event(kind, at))
        private_relation, dismissal_relation, block_relation = (
            Relation.from_entries((source, target, True) for source, target in pairs)
            for pairs in (private_ratings, dismissals, blocks)
        )
        return cls(
            HashTrieMap(dict(names or {})),
            HashTrieSet(list(private_users)),
            private_relation,
            dismissal_relation,
            block_relation,
            Relation.from_entries((*pair, frozenset(row)) for pair, row in events_by_pair.items()),
        )

    def to_rows(self) -> dict[str, Any]:
        """Return the keyword arguments of `from_rows`, sorted."""
        return self._build_rows(None)

    def get_user_rows(self, user_id: str) -> dict[str, Any]:
        """Return the part of `to_rows` that `user_id` stated. Blocks by others are not included."""
        return self._build_rows([user_id])

    @property
    def is_empty(self) -> bool:
        relations = self.dismissals or self.blocks or self.events
        return not (len(self.names) or self.has_private_data or relations)

    @property
    def has_private_data(self) -> bool:
        return bool(len(self.private_users) or self.private_ratings)

    def get_blocked(self, user_id: str) -> Collection[str]:
        """Return the ids of the users whom `user_id` blocks, in no order."""
        return self.blocks.get_targets(user_id)

    def get_dismissed(self, user_id: str) -> Collection[str]:
        """Return the ids of the items that `user_id` dismissed, in no order."""
        return self.dismissals.get_targets(user_id)

    def get_events(self, user_id: str, item_id: str) -> frozenset[Event]:
        return self.events.get_targets(user_id).get(item_id, frozenset())

    def get_display_name(self, user_id: str) -> str:
        """Return the name of `user_id`, or the id if there is none."""
        return self.names.get(user_id, user_id)

    def is_private(self, user_id: str, item_id: str) -> bool:
        """Return whether the rating of `item_id` by `user_id` is hidden from other users."""
        return user_id in self.private_users or item_id in self.private_ratings.get_targets(user_id)

    def update_profile(self, user_id: str, fields: Mapping[str, Any]) -> Community:
        """Return the community with the `name` and `private` in `fields` set. None clears one."""
        names, private_users = self.names, self.private_users
        if (name := fields.get("name", names.get(user_id))) != names.get(user_id):
            names = names.discard(user_id) if name is None else names.insert(user_id, name)
        was_private = user_id in private_users
        if bool(fields.get("private", was_private)) != was_private:
            private_users = (private_users.remove if was_private else private_users.insert)(user_id)
        return self._update(names=names, private_users=private_users)

    def set_pair(self, relation_name: str, source: str, target: str, value: Any) -> Community:
        """Return the community with one pair of a relation set, or removed if `value` is None."""
        relation = getattr(self, relation_name)
        updated = relation.set_value(source, target, value)
        return self if updated is relation else replace(self, **{relation_name: updated})

    def remove_user(self, user_id: str) -> Community:
        return self.update_profile(user_id, {"name": None, "private": None})._update(
            private_ratings=self.private_ratings.remove_source(user_id),
            dismissals=self.dismissals.remove_source(user_id),
            blocks=self.blocks.remove_source(user_id).remove_target(user_id),
            events=self.events.remove_source(user_id),
        )

    def remove_item(self, item_id: str) -> Community:
        return self._update(
            private_ratings=self.private_ratings.remove_target(item_id),
            dismissals=self.dismissals.remove_target(item_id),
            events=self.events.remove_target(item_id),
        )

    def _update(self, **fields: Any) -> Community:
        """Return a copy with `fields` replaced, or this object if they are all identical."""
        if all(value is getattr(self, name) for name, value in fields.items()):
            return self
        return replace(self, **fields)

    def _build_rows(self, user_ids: list[str] | None) -> dict[str, Any]:
        named_ids = sorted(self.names) if user_ids is None else user_ids
        private_ids = sorted(self.private_users) if user_ids is None else user_ids
        return {
            "names": {id_: self.names[id_] for id_ in named_ids if id_ in self.names},
            "private_users": [id_ for id_ in private_ids if id_ in self.private_users],
            "private_ratings": self.private_ratings.list_pairs(user_ids),
            "dismissals": self.dismissals.list_pairs(user_ids),
            "blocks": self.blocks.list_pairs(user_ids),
            "events": [
                (*pair, *event)
                for pair in self.events.list_pairs(user_ids)
                for event in sorted(self.get_events(*pair), key=_get_event_sort_key)
            ],
        }


def _get_event_sort_key(event: Event) -> tuple[str, float]:
    return event.kind, float("-inf") if event.at is None else event.at


EMPTY_COMMUNITY = Community()
