"""The content hash of a graph."""

import hashlib
import json

import numpy as np

from graphrec.graph.graph import Graph


def hash_graph(graph: Graph) -> str:
    """Return the SHA-256 hex digest of the ids, catalog, edges, times and community of `graph`.

    The digest is independent of row order and file format. Unfinished loads are stored under it,
    so a change to the encoding needs a schema migration.
    """
    graph = graph.compact()
    catalog = [sorted(graph.catalog.titles.items()), sorted(graph.catalog.categories.items())]
    digest = hashlib.sha256(json.dumps([graph.users.ids, graph.items.ids, catalog]).encode())
    for matrix in (graph.ratings, graph.trusts):
        for array in (matrix.get_indptr(), matrix.indices, matrix.values):
            digest.update(array.data)
    if graph.times is not None and not (is_missing := np.isnan(graph.times)).all():
        # NaN has several bit patterns.
        digest.update(np.where(is_missing, -np.inf, graph.times).data)
    fields = graph.catalog.descriptions.items(), graph.catalog.added_at.items()
    item_rows = [*map(sorted, fields), sorted(graph.catalog.unavailable)]
    if any(item_rows) or not graph.community.is_empty:
        digest.update(json.dumps([item_rows, graph.community.to_rows()]).encode())
    return digest.hexdigest()
