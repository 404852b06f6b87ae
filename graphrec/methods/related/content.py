"""An inverted index from categories and words to items, which follows edits to the catalog."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from typing import NamedTuple

import numpy as np

from graphrec.features.text import find_changed_ids, get_documents, tokenize_text
from graphrec.graph.catalog import Catalog
from graphrec.graph.persistent import patch_mapping
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.dtypes import IndexArray

# Starts the term of a category. No word contains it.
CATEGORY_PREFIX = "#"
_CHAMPION_COUNT = 60
_NO_ITEMS = np.empty(0, np.int32)


class Postings(NamedTuple):
    """The `items` that have a term, by index, and its champion list: the most popular of them."""

    items: IndexArray
    champions: IndexArray


def extract_terms(catalog: Catalog, item_id: str) -> list[str]:
    """Return the distinct terms of `item_id`: sorted categories, then words in order of use."""
    [(text, names)] = get_documents(catalog, [item_id])
    categories = [CATEGORY_PREFIX + name for name in sorted(names)]
    return list(dict.fromkeys((*categories, *tokenize_text(text))))


class ContentIndex:
    """The terms of `catalog`, in the indices of `items`. `popular_ids` orders champion lists.

    The text is tokenized once. Edits are kept beside that base, and a compaction only remaps it.
    """

    def __init__(self, catalog: Catalog, items: Vocabulary, popular_ids: list[str]) -> None:
        self.catalog, self.items = catalog, items
        self._popular_ranks = {item_id: rank for rank, item_id in enumerate(popular_ids)}
        self._base_ids = Vocabulary(
            sorted({*catalog.titles, *catalog.categories, *catalog.descriptions})
        )
        self._base_term_counts = np.zeros(len(self._base_ids), np.int32)
        rows_by_term = defaultdict(list)
        for row, item_id in enumerate(self._base_ids.ids):
            terms = extract_terms(catalog, item_id)
            self._base_term_counts[row] = len(terms)
            for term in terms:
                rows_by_term[term].append(row)
        self._base_rows = {term: np.array(rows, np.int32) for term, rows in rows_by_term.items()}
        # For each term, whether each item that gained or lost it has it now.
        self._edits: Mapping[str, Mapping[str, bool]] = {}
        self._edited_term_counts: Mapping[str, int] = {}
        self._map_indices()

    def advance(self, catalog: Catalog, items: Vocabulary) -> ContentIndex:
        """Return the index of another version of the `catalog` and `items`."""
        if catalog is self.catalog and items is self.items:
            return self
        edited_ids = find_changed_ids(self.catalog, catalog)
        if edited_ids is None:
            return ContentIndex(catalog, items, list(self._popular_ranks))
        index = copy(self)
        index.catalog, index.items = catalog, items
        if edited_ids:
            index._apply_edits(self, edited_ids)
        if items.sorted_ids is not self.items.sorted_ids:
            index._map_indices()
        return index

    def get_postings(self, term: str) -> Postings:
        """Return the postings of `term`, cached until they change."""
        postings = self._postings.get(term)
        if postings is None:
            postings = self._postings[term] = self._build_postings(term)
        return postings

    def get_term_counts(self, items: IndexArray) -> IndexArray:
        """Return the number of terms of each of `items`."""
        return self._term_counts.take(items, mode="clip")

    def _map_indices(self) -> None:
        self._postings: dict[str, Postings] = {}
        self._base_items = self.items.find_all(self._base_ids.ids)
        self._popular_items = self.items.find_all(list(self._popular_ranks))
        # The last element stays 0, and stands for every item that is appended later.
        self._term_counts = np.zeros(len(self.items) + 1, np.int32)
        self._term_counts[self._base_items] = self._base_term_counts
        edited_items = self.items.find_all(list(self._edited_term_counts))
        self._term_counts[edited_items] = list(self._edited_term_counts.values())
        self._term_counts[-1] = 0

    def _apply_edits(self, previous: ContentIndex, edited_ids: Iterable[str]) -> None:
        self._postings, self._popular_items = self._postings.copy(), self._popular_items.copy()
        new_item_count = max(len(self.items) + 1 - len(self._term_counts), 0)
        self._term_counts = np.pad(self._term_counts, (0, new_item_count))
        for item_id in edited_ids:
            terms = set(extract_terms(self.catalog, item_id))
            for term in terms.symmetric_difference(extract_terms(previous.catalog, item_id)):
                memberships = patch_mapping(self._edits.get(term, {}), item_id, term in terms)
                self._edits = patch_mapping(self._edits, term, memberships)
                self._postings.pop(term, None)
            self._edited_term_counts = patch_mapping(self._edited_term_counts, item_id, len(terms))
            item = self.items.find(item_id)
            # A removed item keeps its index, and a later rating would restore it.
            if (item := previous.items.find(item_id) if item is None else item) is not None:
                self._term_counts[item] = len(terms)
                if item_id in self._popular_ranks:
                    self._popular_items[self._popular_ranks[item_id]] = item

    def _build_postings(self, term: str) -> Postings:
        rows, memberships = self._base_rows.get(term, _NO_ITEMS), self._edits.get(term, {})
        if memberships:
            rows = rows[~np.isin(rows, self._base_ids.find_all(list(memberships)))]
        added_ids = [item_id for item_id, is_member in memberships.items() if is_member]
        items = np.concatenate((self._base_items[rows], self.items.find_all(added_ids)))
        items = np.sort(items[items >= 0])
        champions = items[np.argsort(self.items.order.get_keys(items), kind="stable")]
        if len(items) > _CHAMPION_COUNT:
            popular = self._popular_items[np.isin(self._popular_items, items)][:_CHAMPION_COUNT]
            others = champions[:_CHAMPION_COUNT]
            champions = np.concatenate((popular, others[~np.isin(others, popular)]))
        return Postings(items, champions[:_CHAMPION_COUNT])
