"""implicit's cosine item kNN, for timing. Runs in the peer environment."""

import warnings
from collections.abc import Mapping

import numpy as np
from implicit.nearest_neighbours import CosineRecommender
from implicit.utils import ParameterWarning
from scipy.sparse import csr_matrix

from benchmarks.measure import measure_seconds


def time_fit_and_lists(arrays: Mapping[str, np.ndarray], neighbor_count: int) -> dict[str, float]:
    """Return the seconds to fit on binary ratings, and to list the top 100 for every user."""
    pairs = arrays["users"], arrays["items"]
    matrix = csr_matrix((np.ones(len(pairs[0])), pairs), shape=arrays["shape"])

    def fit_and_list() -> None:
        # implicit counts an item among its own neighbours.
        model = CosineRecommender(K=neighbor_count + 1)
        model.fit(matrix, show_progress=False)
        model.recommend(np.arange(matrix.shape[0]), matrix, N=100)

    # Its own normalization returns a COO matrix, about which it then warns.
    with warnings.catch_warnings(action="ignore", category=ParameterWarning):
        return {"seconds": measure_seconds(fit_and_list)}
