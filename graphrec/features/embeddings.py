"""User and item embeddings, from a randomized SVD of the interactions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import scipy.sparse as sp
lazy from scipy.sparse.linalg import LinearOperator, cg

from graphrec.features.config import EMBEDDING_SIZE, TERM_COUNT, SvdConfig
from graphrec.features.content_similarity import ContentVectors
from graphrec.features.embedding_similarity import Embeddings
from graphrec.graph import Graph
from graphrec.nn.dtypes import f32
from graphrec.runtime.dtypes import IndexArray


def compute_svd_embeddings(graph: Graph, config: SvdConfig) -> tuple[Embeddings, Embeddings]:
    """Return the user and item embeddings of the compact `graph`.

    An item's is its row of the leading singular vectors of the degree-damped binary interaction
    matrix. A user's is the centroid of their items.
    """
    user_count, item_count, smoothing = len(graph.users), len(graph.items), config.degree_smoothing
    rater_counts = graph.raters.get_row_lengths()
    items = np.flatnonzero(rater_counts >= config.min_rater_count)
    if len(items) <= EMBEDDING_SIZE:
        return build_empty_embeddings(user_count), build_empty_embeddings(item_count)
    arrays = np.ones(graph.n_ratings, f32), graph.raters.indices, graph.raters.get_indptr()
    interactions = sp.csr_array(arrays, (item_count, user_count))[items]
    user_scales = (graph.ratings.get_row_lengths() + smoothing).astype(f32) ** -config.user_damping
    item_scales = (rater_counts[items] + smoothing).astype(f32) ** -config.item_damping
    matrix = interactions.copy()
    matrix.data = user_scales[matrix.indices] * np.repeat(item_scales, rater_counts[items])
    shape = len(items), EMBEDDING_SIZE + config.oversampling
    basis = np.random.default_rng(config.seed).standard_normal(shape, f32)
    for _ in range(config.power_iterations):
        basis = matrix @ (matrix.T @ basis)
        eigenvalues, eigenvectors = np.linalg.eigh((basis.T @ basis).astype(np.float64))
        eigenvalues = np.maximum(eigenvalues, 1e-6 * eigenvalues[-1])
        basis = basis @ (eigenvectors / np.sqrt(eigenvalues)).astype(f32)
    vectors = (basis * (eigenvalues**config.eigenvalue_exponent).astype(f32))[:, -EMBEDDING_SIZE:]
    item_embeddings = _build_embeddings(item_count, items, vectors)
    user_vectors = interactions.T @ item_embeddings.vectors[1:]
    users = np.flatnonzero(user_vectors.any(axis=1))
    return _build_embeddings(user_count, users, user_vectors[users]), item_embeddings


def fit_term_embeddings(
    content: ContentVectors, embeddings: Embeddings, items: IndexArray, config: SvdConfig
) -> Embeddings:
    """Return the coefficients of a ridge regression from the terms of `items` to `embeddings`."""
    items = items[(embeddings.rows[items] > 0) & (content.rows[items] > 0)]
    if not len(items):
        return build_empty_embeddings(TERM_COUNT)
    shape = len(content.indptr) - 1, TERM_COUNT
    documents = sp.csr_array((content.weights, content.terms, content.indptr), shape)
    documents = documents[content.rows[items]]
    terms = np.unique(documents.indices)
    documents = documents[:, terms]

    def multiply_gram(vector: NDArray[Any]) -> NDArray[Any]:
        matrix = vector.reshape(len(terms), EMBEDDING_SIZE)
        return np.ravel(documents.T @ (documents @ matrix) + config.regression_penalty * matrix)

    # All the dimensions are solved as one block-diagonal system.
    targets = np.ravel(documents.T @ embeddings.vectors[embeddings.rows[items]])
    operator = LinearOperator((len(targets),) * 2, multiply_gram, dtype=f32)
    solution = cg(operator, targets, maxiter=config.regression_iterations)[0]
    return _index_vectors(TERM_COUNT, terms, solution.reshape(len(terms), EMBEDDING_SIZE))


def build_empty_embeddings(count: int) -> Embeddings:
    """Return embeddings in which all `count` indices have the zero vector."""
    return Embeddings(np.zeros(count, np.int32), np.zeros((1, EMBEDDING_SIZE), f32))


def _build_embeddings(count: int, indices: NDArray[Any], vectors: NDArray[Any]) -> Embeddings:
    """Return embeddings of `count` indices, of which `indices` have the normalized `vectors`."""
    norms = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return _index_vectors(count, indices, vectors / norms)


def _index_vectors(count: int, indices: NDArray[Any], vectors: NDArray[Any]) -> Embeddings:
    """Return a table of `count` indices, of which `indices` have `vectors` and the rest zeros."""
    rows = np.zeros(count, np.int32)
    rows[indices] = np.arange(1, len(indices) + 1)
    return Embeddings(rows, np.vstack((np.zeros(EMBEDDING_SIZE), vectors), dtype=f32))
