"""The top-N accuracy peers. Runs in the peer environment.

Each model takes `Interactions` and its hyperparameters, and scores the whole catalog.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

_SECONDS_PER_DAY = 86_400
_MAX_SCORES_PER_BATCH = 10_000_000

# Maps user indices to a dense (users, items) array.
type ScoreFunction = Callable[[np.ndarray], np.ndarray]


def build_binary_matrix(rows: np.ndarray, columns: np.ndarray, shape: Any) -> sp.csr_matrix:
    return sp.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), tuple(shape))


@dataclass
class Interactions:
    """The ratings in `arrays` (from `export_graph`) that are earlier than `cutoff_time`."""

    arrays: Mapping[str, np.ndarray]
    cutoff_time: float = np.inf

    @cached_property
    def _selection(self) -> np.ndarray | slice:
        if self.cutoff_time == np.inf:
            return slice(None)
        return np.flatnonzero(self.arrays["times"] < self.cutoff_time)

    @cached_property
    def binary(self) -> sp.csr_matrix:
        users, items = (self.arrays[name][self._selection] for name in ("users", "items"))
        return build_binary_matrix(users, items, self.arrays["shape"])

    @cached_property
    def trust(self) -> sp.csr_matrix:
        shape = (self.arrays["shape"][0],) * 2
        return build_binary_matrix(self.arrays["trusters"], self.arrays["trustees"], shape)

    def get_decayed(self, half_life_days: float | None) -> sp.csr_matrix:
        """Return `binary` with each entry halved per half-life of age; None means no decay."""
        if half_life_days is None:
            return self.binary
        times, matrix = self.arrays["times"][self._selection], self.binary.copy()
        exponents = (times - times.max()) / (half_life_days * _SECONDS_PER_DAY)
        # The floor keeps products of weights within the normal range of float32.
        matrix.data = np.exp2(np.maximum(exponents, -30), dtype=np.float32)
        return matrix


def _get_degree_weights(matrix: sp.csr_matrix, axis: int, exponent: float) -> np.ndarray:
    return (np.maximum(matrix.getnnz(axis=axis), 1.0) ** -exponent).astype(np.float32)


def train_als(
    interactions: Interactions,
    factors: int,
    regularization: float,
    alpha: float,
    use_trust: bool = False,
    iterations: int = 15,
) -> Any:
    """Return implicit's ALS model on binary input. `use_trust` adds trustees as extra columns."""
    # Imported here so that a peer process loads only the library that it measures.
    from implicit.cpu.als import AlternatingLeastSquares

    blocks = [interactions.binary, interactions.trust] if use_trust else [interactions.binary]
    # implicit trains in its own threads, and recommends in those of BLAS.
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors, regularization, alpha, iterations=iterations, random_state=0
        )
        model.fit(sp.hstack(blocks, "csr"), show_progress=False)
    model.item_factors = model.item_factors[: interactions.binary.shape[1]]
    return model


def fit_als(interactions: Interactions, **parameters: Any) -> ScoreFunction:
    model = train_als(interactions, **parameters)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def fit_decayed_popularity(interactions: Interactions, half_life_days: float) -> ScoreFunction:
    scores = np.asarray(interactions.get_decayed(half_life_days).sum(axis=0))
    return lambda users: scores.repeat(len(users), axis=0)


def fit_rp3beta(
    interactions: Interactions,
    alpha: float,
    beta: float,
    half_life_days: float | None = None,
    profile_half_life_days: float | None = None,
) -> ScoreFunction:
    """A three-step random walk, divided by the item's degree to the power `beta`.

    The first step decays by `profile_half_life_days`, and the last by `half_life_days`.
    """
    binary = interactions.binary
    profiles = interactions.get_decayed(profile_half_life_days)
    item_to_user = (binary @ sp.diags(_get_degree_weights(binary, 0, alpha))).T.tocsr()
    user_to_item = (
        sp.diags(_get_degree_weights(binary, 1, alpha))
        @ interactions.get_decayed(half_life_days)
        @ sp.diags(_get_degree_weights(binary, 0, beta))
    )
    return lambda users: (profiles[users] @ item_to_user @ user_to_item).toarray()


def fit_linear(
    interactions: Interactions,
    regularization: float,
    user_exponent: float,
    item_exponent: float,
    trust_weight: float = 0,
    half_life_days: float | None = None,
) -> ScoreFunction:
    """Ridge item-item regression (EASE without the zero diagonal), in dual form: users² memory.

    The features are the ratings and the symmetric trust links, damped by degree. The targets are
    the row-damped, optionally decayed ratings. `regularization` is relative to the mean squared
    row norm.
    """
    binary, trust = interactions.binary, interactions.trust
    features = binary
    if trust_weight:
        features = sp.hstack([binary, trust_weight * trust.maximum(trust.T)], "csr")
    row_weights = sp.diags(_get_degree_weights(features, 1, user_exponent))
    features = row_weights @ features @ sp.diags(_get_degree_weights(features, 0, item_exponent))
    gram = (features @ features.T).toarray()
    ridge = regularization * gram.diagonal().mean()
    gram[np.diag_indices_from(gram)] += ridge
    # K (K + ridge I)^-1 = I - ridge (K + ridge I)^-1
    hat_matrix = scipy.linalg.inv(gram, overwrite_a=True, assume_a="pos") * -ridge
    hat_matrix[np.diag_indices_from(hat_matrix)] += 1
    targets = row_weights @ interactions.get_decayed(half_life_days)
    return lambda users: hat_matrix[users] @ targets


def fit_tfidf(interactions: Interactions, title_weight: float, min_df: int) -> ScoreFunction:
    """The cosine between an item's TF-IDF vector and the sum of those of the user's items."""
    from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
    from sklearn.preprocessing import normalize

    arrays = interactions.arrays
    item_indices, category_indices = arrays["item_categories"]
    shape = arrays["shape"][1], category_indices.max() + 1
    categories = build_binary_matrix(item_indices, category_indices, shape)
    blocks = [
        TfidfTransformer().fit_transform(categories[:, categories.getnnz(axis=0) >= min_df]),
        title_weight * TfidfVectorizer().fit_transform(arrays["titles"]),
    ]
    vectors = normalize(sp.hstack(blocks, "csr"))
    return lambda users: (interactions.binary[users] @ vectors @ vectors.T).toarray()


_MODELS = {
    "als": fit_als,
    "decayed_popularity": fit_decayed_popularity,
    "rp3beta": fit_rp3beta,
    "linear": fit_linear,
    "tfidf": fit_tfidf,
}


def rank_cases(
    arrays: Mapping[str, np.ndarray], model: str, n: int, **parameters: Any
) -> dict[str, np.ndarray]:
    """Return the (cases, n) top unrated items of `arrays["case_users"]`, padded with -1.

    With `case_cutoff_times`, the model is refitted on the ratings before each distinct cutoff, and
    lists only items rated by then. With `allowed`, it lists only the items in that mask.
    """
    users = arrays["case_users"]
    cutoff_times = arrays.get("case_cutoff_times", np.full(len(users), np.inf))
    lists = np.full((len(users), n), -1, np.int32)
    batch_size = max(1, _MAX_SCORES_PER_BATCH // int(arrays["shape"][1]))
    for cutoff_time in np.unique(cutoff_times):
        interactions = Interactions(arrays, cutoff_time)
        score_users = _MODELS[model](interactions, **parameters)
        popularity = interactions.binary.getnnz(axis=0)
        candidates = np.flatnonzero(arrays.get("allowed", popularity > 0))
        # In a replay, a user with no scored item gets recent popularity, the stronger fallback.
        fallback = interactions.get_decayed(30 if cutoff_time < np.inf else None).sum(axis=0).A1
        candidates = candidates[np.argsort(-fallback[candidates], kind="stable")]
        cases = np.flatnonzero(cutoff_times == cutoff_time)
        case_users, inverse = np.unique(users[cases], return_inverse=True)
        user_lists = np.full((len(case_users), n), -1, np.int32)
        for start in range(0, len(case_users), batch_size):
            batch = case_users[start : start + batch_size]
            scores = score_users(batch)
            scores[interactions.binary[batch].nonzero()] = -np.inf
            for row, user_scores in enumerate(scores, start):
                top_items = candidates[select_top_n(user_scores[candidates], n)]
                user_lists[row, : len(top_items)] = top_items
        lists[cases] = user_lists[inverse]
    return {"lists": lists}


def select_top_n(scores: np.ndarray, n: int) -> np.ndarray:
    """Return the positions of the `n` highest finite `scores`. Ties go by position."""
    n = min(n, len(scores))
    threshold = np.partition(scores, -n)[-n]
    ties = np.flatnonzero(scores == threshold)[: n if threshold > -np.inf else 0]
    positions = np.concatenate((np.flatnonzero(scores > threshold), ties))
    return positions[np.argsort(-scores[positions], kind="stable")][:n]
