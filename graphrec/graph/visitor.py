"""Adding a user who is not stored to a graph, as an overlay of one row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphrec.graph.editor import VERSION_LOCK
from graphrec.graph.graph import Graph
from graphrec.graph.vocabulary import Vocabulary
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.limits import validate_id, validate_number

_EMPTY_ROW = np.empty(0, np.int32), np.empty(0)


def add_visitor(
    graph: Graph, ratings: Mapping[Any, float], trusted_ids: Sequence[str]
) -> tuple[Graph, list[str]]:
    """Return `graph` with a visitor as its last user, and the ids that `graph` does not hold.

    The visitor has a row of ratings and of links, and appears in no other row.
    """
    ratings = {validate_id(k, "item"): validate_number(v, "rating") for k, v in ratings.items()}
    unknown_ids: list[str] = []
    rows = {
        "ratings": _build_row(graph.items, ratings, unknown_ids),
        "trusts": _build_row(graph.users, dict.fromkeys(trusted_ids, 1.0), unknown_ids),
        "trusters": _EMPTY_ROW,
    }
    matrices, overlays = graph.deltas.matrices, {}
    with VERSION_LOCK:
        for name, (columns, values) in rows.items():
            # Stored, so that a graph with no arena yet is copied for the first visitor only.
            matrices[name], _ = matrices[name].reserve(2 * len(columns))
            overlays[name] = matrices[name].overlay_row(columns, values)
    overlay = graph.derive(
        **{name: version.matrix for name, version in overlays.items()},
        users=graph.users.add_visitor(),
        times=overlays["ratings"].times,
        is_compact=False,
        overlay_base=graph,
    )
    return overlay, unknown_ids


def _build_row(
    vocabulary: Vocabulary, value_by_id: Mapping[str, float], unknown_ids: list[str]
) -> tuple[IndexArray, Float64Array]:
    """Return the columns and values in id order, and append the other ids to `unknown_ids`."""
    indices = {id_: vocabulary.find(id_) for id_ in value_by_id}
    unknown_ids += [id_ for id_, index in indices.items() if index is None]
    known_ids = sorted(id_ for id_, index in indices.items() if index is not None)
    return (
        np.array([indices[id_] for id_ in known_ids], np.int32),
        np.array([value_by_id[id_] for id_ in known_ids], np.float64),
    )
