"""Item metadata."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from rpds import HashTrieSet

from graphrec.graph.persistent import patch_mapping
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.dtypes import IndexArray

# The `Catalog` mapping that holds each field of an item, other than `available`.
_MAPPING_NAMES = {
    "title": "titles",
    "categories": "categories",
    "description": "descriptions",
    "added_at": "added_at",
}
ITEM_FIELDS = ("title", "categories", "description", "available", "added_at")


@dataclass(frozen=True)
class Catalog:
    """The fields of items, by item id. An item may be absent from any of the mappings.

    `added_at` is in Unix seconds. `unavailable` is the set of items that are never listed.
    """

    titles: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)
    added_at: Mapping[str, float] = field(default_factory=dict)
    unavailable: Collection[str] = frozenset()

    @cached_property
    def members(self) -> Mapping[str, Mapping[str, bool]]:
        """The item ids in each category, as the keys of a mapping."""
        members: dict[str, dict[str, bool]] = {}
        for item_id, categories in self.categories.items():
            for category in categories:
                members.setdefault(category, {})[item_id] = True
        return members

    def indices(self, category: str, items: Vocabulary) -> IndexArray:
        """Return the indices in `items` of the members of `category`, cached until compaction."""
        if category not in self.members:
            return np.empty(0, np.int32)
        return self._find_indices(category, self.members[category], items)

    def get_unavailable_indices(self, items: Vocabulary) -> IndexArray:
        """Return the indices in `items` of the unavailable items, cached until compaction."""
        return self._find_indices(None, self.unavailable, items)

    def get_fields(self, item_id: str) -> dict[str, Any]:
        """Return the ITEM_FIELDS of `item_id`."""
        fields = {key: getattr(self, name).get(item_id) for key, name in _MAPPING_NAMES.items()}
        fields["categories"] = list(fields["categories"] or ())
        fields["available"] = item_id not in self.unavailable
        return {key: fields[key] for key in ITEM_FIELDS}

    def update_item(self, item_id: str, fields: Mapping[str, Any], items: Vocabulary) -> Catalog:
        """Return the catalog with `fields` of `item_id`, which is in `items`, set. None clears one.

        A mapping that does not change stays the same object, and so does an unchanged catalog.
        """
        changes: dict[str, Any] = {}
        for key, name in _MAPPING_NAMES.items():
            if key in fields:
                value = (tuple(fields[key] or ()) or None) if key == "categories" else fields[key]
                changes[name] = patch_mapping(getattr(self, name), item_id, value)
        # Whether the item joins or leaves each category. None stands for the unavailable items.
        memberships: dict[str | None, bool] = {}
        is_unavailable = fields.get("available") is False
        if "available" in fields and is_unavailable != (item_id in self.unavailable):
            ids = self.unavailable
            ids = ids if isinstance(ids, HashTrieSet) else HashTrieSet(ids)
            changes["unavailable"] = ids.insert(item_id) if is_unavailable else ids.remove(item_id)
            memberships[None] = is_unavailable
        if all(value is getattr(self, name) for name, value in changes.items()):
            return self
        catalog = replace(self, **changes)
        old, new = (set(version.categories.get(item_id, ())) for version in (self, catalog))
        memberships |= {category: category in new for category in old ^ new}
        catalog._inherit_indexes(self, item_id, memberships, items)
        return catalog

    def _inherit_indexes(
        self,
        previous: Catalog,
        item_id: str,
        memberships: Mapping[str | None, bool],
        items: Vocabulary,
    ) -> None:
        """Take over the indexes that `previous` has built, updated for `memberships`."""
        if "members" in vars(previous):
            members = previous.members
            for category, is_member in memberships.items():
                if category is not None:
                    ids = patch_mapping(members.get(category, {}), item_id, is_member or None)
                    members = patch_mapping(members, category, ids or None)
            vars(self)["members"] = members
        cache = vars(self)["_index_cache"] = previous._index_cache.copy()
        item = items.find_all([item_id])
        for key, is_member in memberships.items():
            sorted_ids, indices = cache.pop(key, (None, np.empty(0, np.int32)))
            if sorted_ids is items.sorted_ids:
                indices = np.append(indices, item) if is_member else indices[indices != item]
                cache[key] = items.sorted_ids, indices

    def _find_indices(self, key: str | None, ids: Collection[str], items: Vocabulary) -> IndexArray:
        entry = self._index_cache.get(key)
        if entry is None or entry[0] is not items.sorted_ids:
            entry = self._index_cache[key] = items.sorted_ids, items.find_all(ids)
        return entry[1]

    @cached_property
    def _index_cache(self) -> dict[str | None, tuple[Sequence[str], IndexArray]]:
        return {}
