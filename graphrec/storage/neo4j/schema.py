"""The properties that graphrec manages, the queries for each edge type, and the schema state."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphrec.errors import InputError
from graphrec.graph.rating_scale import RatingScale

# The property of each item and user field. Another application may use `name` or `description`.
ITEM_PROPERTIES = {
    "title": "title",
    "categories": "categories",
    "description": "graphrecDescription",
    "available": "graphrecAvailable",
    "added_at": "graphrecAddedAt",
}
USER_PROPERTIES = {"name": "graphrecName", "private": "graphrecPrivate"}
# The relationship type of each relation in `Community`. graphrec owns these types entirely.
RELATION_TYPES = {
    "events": "GRAPHREC_EVENT",
    "dismissals": "GRAPHREC_DISMISSED",
    "blocks": "GRAPHREC_BLOCKS",
}
_FIELD_DEFAULTS = {"available": True, "private": False}
# Any other property is foreign: another application wrote it, and graphrec never deletes it.
MANAGED_KEYS = {
    "User": ["id", "reputation", *USER_PROPERTIES.values()],
    "Item": ["id", *ITEM_PROPERTIES.values()],
    "RATED": ["rating", "at", "reputation", "graphrecPrivate", "graphrecWrittenAt"],
    "TRUSTS": ["weight", "graphrecWrittenAt"],
}


class DatabaseState(NamedTuple):
    """graphrec's own records at bookmark `version`.

    Attributes:
        schema_version: 0 before graphrec's first write.
        unfinished: Whether a load or reset has begun and not ended.
        is_scale_explicit: Whether the user set or cleared `rating_scale`, which disables inference.
        salt: The key of the tombstone hashes; empty before schema 2.
        has_community_data: False if there is no dismissal, block, event or graphrec* field.
    """

    version: str
    schema_version: int
    unfinished: bool
    rating_scale: RatingScale | None
    is_scale_explicit: bool
    salt: str
    has_community_data: bool


class EdgeType(NamedTuple):
    """A relationship type, its key in counts, and the names of its queries."""

    name: str
    count_key: str
    value_key: str
    merge_targets_query: str
    lock_query: str
    create_query: str
    find_query: str
    find_unfetched_query: str
    deletion_query: str

    @property
    def managed_keys(self) -> list[str]:
        return MANAGED_KEYS[self.name]


RATED = EdgeType(
    name="RATED",
    count_key="ratings",
    value_key="rating",
    merge_targets_query="load/merge_items",
    lock_query="load/lock_raters",
    create_query="load/create_ratings",
    find_query="load/find_ratings",
    find_unfetched_query="load/find_unfetched_ratings",
    deletion_query="delete/ratings",
)
TRUSTS = EdgeType(
    name="TRUSTS",
    count_key="trusts",
    value_key="weight",
    merge_targets_query="load/merge_users",
    lock_query="load/lock_trusters",
    create_query="load/create_trust",
    find_query="load/find_trust",
    find_unfetched_query="load/find_unfetched_trust",
    deletion_query="delete/trust",
)


def encode_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return an item's or a user's `fields` as properties. A flag's default value is not stored."""
    names = ITEM_PROPERTIES | USER_PROPERTIES
    return {
        names[field]: None if value is _FIELD_DEFAULTS.get(field) else value
        for field, value in fields.items()
    }


def has_community_property(properties: Mapping[str, Any]) -> bool:
    """Return whether storing `properties` must set `DatabaseState.has_community_data`."""
    return any(key.startswith("graphrec") and v is not None for key, v in properties.items())


def reject_shared_edges(shared_counts: dict[str, int]) -> None:
    """Raise if a deletion includes relationships with foreign properties, counted by type name."""
    if any(shared_counts.values()):
        raise InputError(
            f"Nothing was changed: {shared_counts.get('RATED', 0):,} ratings and "
            f"{shared_counts.get('TRUSTS', 0):,} trust links that would be deleted have properties "
            "that graphrec did not write. Remove those properties or relationships with Cypher, "
            "then run this again."
        )
