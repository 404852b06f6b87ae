"""Parallel prediction of many pairs."""

import numpy as np

from graphrec.methods.base import Predictor
from graphrec.runtime.dtypes import Float64Array, IndexArray
from graphrec.runtime.parallel import get_cpu_count, map_in_threads, split_into_slices
from graphrec.runtime.progress import SILENT, Progress


def get_chunk_size(predictor_class: type[Predictor], pair_count: int) -> int:
    """Return how many of `pair_count` pairs to predict in one call, so that every CPU gets some."""
    return min(predictor_class.pairs_per_chunk, pair_count // get_cpu_count() + 1)


def predict_all(
    predictor: Predictor, users: IndexArray, items: IndexArray, progress: Progress = SILENT
) -> Float64Array:
    """Return a rating or NaN for each pair of `users` and `items`, in input order.

    An index of -1 stands for an unknown id.
    """
    # Predictors reuse their work on a user for the pairs that follow.
    order = np.argsort(users, kind="stable")
    users, items = np.asarray(users, np.int32)[order], np.asarray(items, np.int32)[order]
    chunks = split_into_slices(len(order), get_chunk_size(type(predictor), len(order)))
    predictions = np.empty(len(order))
    with progress.task("Predicting", len(order)) as advance:
        results = map_in_threads(
            lambda chunk: predictor.predict(users[chunk], items[chunk]), chunks
        )
        for chunk, result in zip(chunks, results, strict=True):
            predictions[order[chunk]] = result
            advance(len(result))
    return predictions
