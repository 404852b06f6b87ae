"""Indexing a model's frozen features by a graph, and extending them as the graph grows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphrec.features.config import TERM_COUNT, ContentConfig
from graphrec.features.content import ContentTable, hash_documents, vectorize_documents
from graphrec.features.content_similarity import ContentVectors
from graphrec.features.embedding_similarity import Embeddings
from graphrec.features.embeddings import build_empty_embeddings
from graphrec.features.frozen import (
    Arrays,
    FrozenFeatures,
    deserialize_content,
    deserialize_statistics,
)
from graphrec.features.text import EMPTY_DOCUMENT, Document, get_documents
from graphrec.graph import Catalog, Graph
from graphrec.nn.dtypes import f32
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.hashing import find_hashes

_MIN_SPARE_ROWS = 1_024


def index_content(
    table: ContentTable, graph: Graph, config: ContentConfig, capacity: int = 0
) -> ContentVectors:
    """Return the vectors of the items of `graph`, with at least `capacity` entries in `rows`."""
    size, catalog = max(capacity, len(graph.items)), graph.catalog
    content = ContentVectors(
        np.zeros(size, np.int32),
        np.require(table.indptr, None, "W"),
        np.require(table.terms, None, "W"),
        np.require(table.weights, None, "W"),
        np.zeros(TERM_COUNT, f32),
        np.full(size, np.nan),
        build_empty_embeddings(TERM_COUNT),
    )
    # A lookup in a snapshot's catalog costs many times one in a dictionary.
    mappings = catalog.titles, catalog.categories, catalog.descriptions, catalog.added_at
    fields: list[dict[str, Any]] = [dict(mapping.items()) for mapping in mappings]
    item_ids = list(dict.fromkeys(chain.from_iterable(fields)))
    items = graph.items.find_all(item_ids)
    item_ids = list(compress(item_ids, (items >= 0).tolist()))
    return _set_content(table, content, Catalog(*fields), items[items >= 0], item_ids, config)


def _set_content(
    table: ContentTable,
    content: ContentVectors,
    catalog: Catalog,
    items: IndexArray,
    item_ids: Sequence[str],
    config: ContentConfig,
) -> ContentVectors:
    """Return `content` with the fields of `items`, which are written to its per-item arrays."""
    content, rows = _find_content_rows(table, content, get_documents(catalog, item_ids), config)
    content.rows[items], added_at = rows, catalog.added_at
    content.added_times[items] = [added_at.get(i, np.nan) for i in item_ids] if added_at else np.nan
    return content


def _find_content_rows(
    table: ContentTable,
    content: ContentVectors,
    documents: Sequence[Document],
    config: ContentConfig,
) -> tuple[ContentVectors, IndexArray]:
    """Return `content` with a row for each of `documents` not in `table`, and all their rows."""
    distinct = [document for document in dict.fromkeys(documents) if document != EMPTY_DOCUMENT]
    rows = find_hashes(table.hashes, hash_documents(distinct))
    if len(missing := np.flatnonzero(rows == 0)):
        idf = table.inverse_document_frequencies
        lengths, terms, weights = vectorize_documents([distinct[k] for k in missing], idf, config)
        rows[missing] = len(content.indptr) - 1 + np.arange(len(missing))
        content = content._replace(
            indptr=np.append(content.indptr, content.indptr[-1] + np.cumsum(lengths)),
            terms=np.append(content.terms, terms),
            weights=np.append(content.weights, weights),
        )
    row_by_document = dict(zip(distinct, rows.tolist(), strict=True)) | {EMPTY_DOCUMENT: 0}
    return content, np.fromiter(map(row_by_document.get, documents), np.int32, len(documents))


@dataclass(frozen=True, eq=False)
class FeatureBinding:
    """The model `arrays` as `frozen`, valid for the first `user_count` and `item_count` indices.

    An index keeps its id through any writes, so later versions fill spare rows of the same arrays.
    """

    arrays: Arrays
    frozen: FrozenFeatures
    user_count: int = 0
    item_count: int = 0
    # The ids written to the shared arrays for a graph that grew from the bound one.
    _appended_ids: dict[tuple[str, int], str] = field(default_factory=dict)

    @classmethod
    def bind(cls, arrays: Arrays, graph: Graph, config: ContentConfig) -> FeatureBinding:
        """Return the binding of `arrays`, from `serialize_features` and `serialize_content`."""
        user_capacity, item_capacity = (
            len(ids) + max(len(ids) // 8, _MIN_SPARE_ROWS) for ids in (graph.users, graph.items)
        )

        def get_array(name: str) -> NDArray[Any]:
            return np.require(arrays[name], f32, ["C", "W"])

        content = index_content(deserialize_content(arrays), graph, config, item_capacity)
        frozen = FrozenFeatures(
            deserialize_statistics(arrays),
            np.zeros((user_capacity, arrays["user_features"].shape[1]), f32),
            Embeddings(np.zeros(user_capacity, np.int32), get_array("user_vectors")),
            Embeddings(np.zeros(item_capacity, np.int32), get_array("item_vectors")),
            get_array("popular_centroid"),
            content._replace(
                popular_centroid=get_array("popular_terms"),
                term_embeddings=Embeddings(
                    np.array(arrays["term_rows"]), get_array("term_vectors")
                ),
            ),
            np.zeros(item_capacity, np.int64),
        )
        return cls(arrays, frozen)._fill_rows(graph)

    def extend(self, graph: Graph) -> FeatureBinding | None:
        """Return the binding for a later version `graph`, or None if it needs new arrays."""
        users, items = (
            range(self.user_count, len(graph.users)),
            range(self.item_count, len(graph.items)),
        )
        if not users and not items:
            return self
        if users.stop > len(self.frozen.user_features) or items.stop > len(self.frozen.item_hashes):
            return None
        for kind, indices, ids in ("user", users, graph.users), ("item", items, graph.items):
            for index in indices:
                # Another branch of versions may have given the index to another id.
                if self._appended_ids.setdefault((kind, index), ids[index]) != ids[index]:
                    return None
        return self._fill_rows(graph)

    def update_content(
        self, graph: Graph, items: IndexArray, config: ContentConfig
    ) -> FeatureBinding:
        """Return the binding in which `items` have their fields in `graph`.

        Earlier versions still read the content arrays, so they are copied.
        """
        table, content = deserialize_content(self.arrays), self.frozen.content
        content = content._replace(rows=content.rows.copy(), added_times=content.added_times.copy())
        content = _set_content(
            table, content, graph.catalog, items, graph.items.take(items), config
        )
        return replace(self, frozen=self.frozen._replace(content=content))

    def _fill_rows(self, graph: Graph) -> FeatureBinding:
        """Look up the ids at the later indices of `graph`, and return the binding with them."""
        arrays, frozen = self.arrays, self.frozen
        users = slice(self.user_count, len(graph.users))
        items = slice(self.item_count, len(graph.items))
        if users.start < users.stop:
            rows = find_hashes(arrays["user_hashes"], graph.users.get_hashes(users.start))
            frozen.user_embeddings.rows[users] = rows
            frozen.user_features[users] = arrays["user_features"][rows]
        if items.start < items.stop:
            frozen.item_hashes[items] = hashes = graph.items.get_hashes(items.start)
            frozen.item_embeddings.rows[items] = find_hashes(arrays["item_hashes"], hashes)
        return replace(self, user_count=users.stop, item_count=items.stop)
