"""Item filters: by category, by exclusion list and by allow list."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from graphrec.errors import InputError
from graphrec.graph import Graph
from graphrec.runtime.dtypes import BoolArray, IndexArray
from graphrec.runtime.limits import validate_id

Ids = str | int | Iterable[str | int]
MAX_LISTED_CATEGORIES = 10


def validate_ids(ids: Ids, entity_name: str) -> list[str]:
    """Return one id or many `ids` as a list of text. Errors name `entity_name`."""
    is_single = isinstance(ids, str) or not isinstance(ids, Iterable)
    return [validate_id(id_, entity_name) for id_ in ([ids] if is_single else ids)]  # type: ignore[union-attr]


@dataclass(frozen=True)
class ItemFilter:
    """An item passes if it is in one of the categories, is allowed and is not excluded."""

    categories: list[str]
    exclude: list[str]
    allow: list[str] | None

    @classmethod
    def from_options(
        cls, category: Ids | None, exclude: Ids | None, allow: Ids | None
    ) -> ItemFilter:
        """Validate the `category`, `exclude` and `allow` options."""
        return cls(
            [] if category is None else validate_ids(category, "category"),
            [] if exclude is None else validate_ids(exclude, "item"),
            None if allow is None else validate_ids(allow, "item"),
        )

    def validate_categories(self, known_categories: Collection[str]) -> list[str]:
        """Return a note if some of `categories` are unknown, and raise InputError if all are."""
        unknown = [name for name in dict.fromkeys(self.categories) if name not in known_categories]
        if not unknown:
            return []
        message = f"There is no category {' or '.join(map(repr, unknown[:MAX_LISTED_CATEGORIES]))}."
        if any(name in known_categories for name in self.categories):
            return [message]
        raise InputError(f"{message} {_suggest_categories(unknown[0], known_categories)}")

    def build_mask(self, graph: Graph) -> BoolArray | None:
        """Return the (n_items,) mask of the items that pass, or None if there is no filter."""
        if not self.categories and not self.exclude and self.allow is None:
            return None
        is_allowed = ~_to_item_mask(graph, graph.items.find_all(self.exclude))
        if self.allow is not None:
            is_allowed &= _to_item_mask(graph, graph.items.find_all(self.allow))
        if self.categories:
            members = [graph.catalog.indices(name, graph.items) for name in self.categories]
            is_allowed &= _to_item_mask(graph, np.concatenate(members))
        return is_allowed


def _suggest_categories(name: str, known_categories: Collection[str]) -> str:
    if not known_categories:
        return "No item has a category; load an items file with a categories column."
    names = sorted(known_categories)
    by_folded_name = {known.casefold(): known for known in names}
    if matches := get_close_matches(name.casefold(), by_folded_name):
        return f"Did you mean {' or '.join(repr(by_folded_name[match]) for match in matches)}?"
    return f"The categories include {', '.join(map(repr, names[:MAX_LISTED_CATEGORIES]))}."


def _to_item_mask(graph: Graph, items: IndexArray) -> BoolArray:
    mask = np.zeros(len(graph.items), np.bool_)
    mask[items[items >= 0]] = True
    return mask
