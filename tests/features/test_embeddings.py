"""The embeddings that terms predict for the items that the SVD does not cover."""

import numpy as np
import pytest
import scipy.sparse as sp

from graphrec.features import content_similarity
from graphrec.features.binding import index_content
from graphrec.features.config import EMBEDDING_SIZE, TERM_COUNT, ContentConfig, SvdConfig
from graphrec.features.content import fit_content_table
from graphrec.features.embeddings import compute_svd_embeddings, fit_term_embeddings
from graphrec.graph.mutations import SetItem
from graphrec.nn.dtypes import f32
from tests.graphs import apply_mutations, generate_graph
from tests.nn.helpers import add_python_wrapper

gather_item_embeddings = add_python_wrapper(content_similarity.gather_item_embeddings)


def test_predicted_embeddings_match_the_closed_form_ridge_regression():
    rng, config = np.random.default_rng(0), SvdConfig()
    graph = generate_graph(1, n_users=80, n_items=200, n_ratings=900)
    edits = [
        SetItem(item_id, {"categories": [f"c{k}" for k in rng.choice(6, 2, replace=False)]})
        for item_id in graph.items.ids[::2]
    ]
    graph = apply_mutations(graph, *edits).compact()
    content = index_content(
        fit_content_table(graph.catalog, ContentConfig()), graph, ContentConfig()
    )
    embeddings = compute_svd_embeddings(graph, config)[1]
    items = np.arange(len(graph.items), dtype=np.int32)
    term_embeddings = fit_term_embeddings(content, embeddings, items, config)
    actual = np.empty((EMBEDDING_SIZE, len(items)), f32)
    gather_item_embeddings(
        embeddings, content._replace(term_embeddings=term_embeddings), items, actual
    )

    shape = len(content.indptr) - 1, TERM_COUNT
    documents = sp.csr_array((content.weights, content.terms, content.indptr), shape)[content.rows]
    documents = documents[:, np.unique(content.terms)].toarray()
    expected, is_embedded = embeddings.vectors[embeddings.rows], embeddings.rows > 0
    inputs = documents[is_embedded]
    gram = inputs.T @ inputs + config.regression_penalty * np.eye(inputs.shape[1])
    is_predicted = ~is_embedded & (content.rows > 0)
    predicted = documents[is_predicted] @ np.linalg.solve(gram, inputs.T @ expected[is_embedded])
    expected[is_predicted] = predicted / np.linalg.norm(predicted, axis=1, keepdims=True)
    assert is_predicted.any()
    assert actual == pytest.approx(expected.T, abs=1e-3)
