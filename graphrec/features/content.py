"""TF-IDF vectors of items, from their categories, title and description."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
lazy import scipy.sparse as sp
lazy from sklearn.feature_extraction.text import HashingVectorizer

from graphrec.features.config import TERM_COUNT, ContentConfig
from graphrec.features.text import EMPTY_DOCUMENT, Document, get_documents, tokenize_text
from graphrec.graph import Catalog
from graphrec.nn.dtypes import Float32Array, f32
from graphrec.runtime.dtypes import IndexArray, Int64Array
from graphrec.runtime.hashing import hash_texts

# A term of this many documents has half its weight: one that nothing shares only adds to a norm.
_RARE_TERM_COUNT = 10


class ContentTable(NamedTuple):
    """The CSR vectors of distinct documents: row 0 is empty, and row k + 1 is `hashes[k]`'s.

    A model stores its table, so that only new content needs tokenizing.
    """

    # Ascending.
    hashes: Int64Array
    indptr: Int64Array
    terms: IndexArray
    weights: Float32Array
    # (TERM_COUNT,). Terms are hashed, so one that is new since the fit needs no vocabulary.
    inverse_document_frequencies: Float32Array


def hash_documents(documents: Iterable[Document]) -> Int64Array:
    """Return the hash of each of `documents`, whatever the order of its categories."""
    return hash_texts(json.dumps([text, *sorted(categories)]) for text, categories in documents)


def fit_content_table(catalog: Catalog, config: ContentConfig) -> ContentTable:
    """Return the table of every document in `catalog`."""
    item_documents = get_documents(
        catalog, {*catalog.titles, *catalog.descriptions, *catalog.categories}
    )
    item_counts: dict[Document, int] = {}
    for text, categories in item_documents:
        document = text, tuple(sorted(categories))
        item_counts[document] = item_counts.get(document, 0) + 1
    item_counts.pop(EMPTY_DOCUMENT, None)
    if not item_counts:
        empty = np.empty(0, np.int64)
        return ContentTable(
            empty, np.zeros(2, np.int64), np.empty(0, np.int32), *np.empty((2, 0), f32)
        )
    documents = list(item_counts)
    hashes = hash_documents(documents)
    order = np.argsort(hashes)
    documents = [documents[k] for k in order.tolist()]
    blocks = _count_terms(documents)
    has_term: sp.csr_array = sum(blocks) > 0
    frequencies = has_term.T @ np.array([item_counts[document] for document in documents])
    idf = 1 + np.log((1 + len(item_documents)) / (1 + frequencies))
    idf = (idf * (1 + frequencies) / (1 + frequencies + _RARE_TERM_COUNT)).astype(f32)
    lengths, terms, weights = _weigh_terms(blocks, idf, config)
    return ContentTable(hashes[order], np.cumsum([0, 0, *lengths]), terms, weights, idf)


def vectorize_documents(
    documents: Sequence[Document], idf: Float32Array, config: ContentConfig
) -> tuple[Int64Array, IndexArray, Float32Array]:
    """Return the row lengths, terms and weights of the unit vectors of `documents`.

    idf: (TERM_COUNT,), or empty to weight all terms equally.
    """
    return _weigh_terms(_count_terms(documents), idf, config)


def _count_terms(documents: Sequence[Document]) -> list[sp.csr_array]:
    """Return the (len(documents), TERM_COUNT) counts of categories, and of words if any."""
    texts, categories = zip(*documents, strict=True)
    names = sorted(set(chain.from_iterable(categories)))
    term_by_name = dict(zip(names, (hash_texts(names) % TERM_COUNT).tolist(), strict=True))
    terms = np.fromiter(map(term_by_name.get, chain.from_iterable(categories)), np.int32)
    arrays = np.ones(len(terms)), terms, np.cumsum([0, *map(len, categories)])
    blocks = [sp.csr_array(arrays, (len(documents), TERM_COUNT))]
    blocks[0].sum_duplicates()
    if any(texts):
        vectorizer = HashingVectorizer(
            analyzer=tokenize_text, n_features=TERM_COUNT, alternate_sign=False, norm=None
        )
        blocks.append(sp.csr_array(vectorizer.transform(texts)))
    return blocks


def _weigh_terms(
    blocks: list[sp.csr_array], idf: Float32Array, config: ContentConfig
) -> tuple[Int64Array, IndexArray, Float32Array]:
    """Apply sublinear TF-IDF to `blocks` in place, normalize each, and return their unit sum."""
    for block, block_weight in zip(blocks, (1.0, config.text_weight), strict=False):
        block.data = (1 + np.log(block.data)) * (idf[block.indices] if len(idf) else 1)
        block.data *= block_weight / _get_entry_norms(block)
    vectors = sum(blocks[1:], blocks[0])
    vectors.sort_indices()
    weights = vectors.data / _get_entry_norms(vectors)
    lengths = np.diff(vectors.indptr).astype(np.int64)
    return lengths, vectors.indices.astype(np.int32), weights.astype(f32)


def _get_entry_norms(matrix: sp.csr_array) -> Float32Array:
    """Return, for each entry of `matrix`, the L2 norm of its row."""
    return np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
