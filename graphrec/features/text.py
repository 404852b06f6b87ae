"""The text of items: reading it, tokenizing it, and detecting edits to it."""

import re
from collections.abc import Iterable
from itertools import islice

from graphrec.graph.catalog import Catalog
from graphrec.graph.persistent import PatchedMapping

# An item's text and its categories.
type Document = tuple[str, tuple[str, ...]]

EMPTY_DOCUMENT: Document = ("", ())
_WORD_PATTERN = re.compile(r"\w{2,40}")
_MAX_WORDS_PER_ITEM = 200


def tokenize_text(text: str) -> list[str]:
    """Return the first `_MAX_WORDS_PER_ITEM` words of `text`, case-folded and with repeats."""
    matches = islice(_WORD_PATTERN.finditer(text.casefold()), _MAX_WORDS_PER_ITEM)
    return [match[0] for match in matches]


def get_documents(catalog: Catalog, item_ids: Iterable[str]) -> list[Document]:
    """Return the document of each of `item_ids`."""
    titles, descriptions, categories = catalog.titles, catalog.descriptions, catalog.categories
    return [
        (f"{titles.get(id_, '')} {descriptions.get(id_, '')}".strip(), categories.get(id_, ()))
        for id_ in item_ids
    ]


def find_changed_ids(old: Catalog, new: Catalog) -> set[str] | None:
    """Return the ids whose content or `added_at` differs, or None if that takes a full scan."""
    changed_ids: set[str] = set()
    for name in "titles", "descriptions", "categories", "added_at":
        mappings = before, after = getattr(old, name), getattr(new, name)
        if before is after:
            continue
        old_base, new_base = (m.base if isinstance(m, PatchedMapping) else m for m in mappings)
        if old_base is not new_base:
            return None
        old_patches, new_patches = (
            set(m.patches.items()) if isinstance(m, PatchedMapping) else set() for m in mappings
        )
        changed_ids.update(id_ for id_, _ in old_patches ^ new_patches)
    return changed_ids
