"""Surprise's rating predictors, on (user, item, rating) frames. Runs in the peer environment."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import surprise
from numpy.typing import NDArray

ModelFactory = Callable[[], Any]

# Surprise's neighbour models hold several dense square matrices of float64.
_MAX_DENSE_ROWS = 8_000
# SVD++ visits every pair of a user's ratings in each epoch.
_MAX_RATING_PAIRS = 30_000_000


def fit_and_predict(
    build_model: ModelFactory, train: pd.DataFrame, test: pd.DataFrame
) -> NDArray[np.float64]:
    """Fit a new model to `train`, and predict each row of `test`."""
    reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    dataset = surprise.Dataset.load_from_df(train[["user", "item", "rating"]], reader)
    model = build_model().fit(dataset.build_full_trainset())
    pairs = zip(test["user"].tolist(), test["item"].tolist(), strict=True)
    return np.array([model.predict(user, item).est for user, item in pairs])


def compute_rmse(build_model: ModelFactory, train: pd.DataFrame, test: pd.DataFrame) -> float:
    errors = fit_and_predict(build_model, train, test) - test["rating"].to_numpy()
    return float(np.sqrt(np.mean(errors**2)))


def predict_knn_with_means(train: pd.DataFrame, test: pd.DataFrame) -> NDArray[np.float64]:
    """Predict with Surprise's closest form of Resnick's formula: Pearson, with all neighbours."""
    build_model = partial(
        surprise.KNNWithMeans,
        k=train["user"].nunique(),
        sim_options={"name": "pearson", "user_based": True},
        verbose=False,
    )
    return fit_and_predict(build_model, train, test)


def _build_bias_options(user: float, item: float) -> dict[str, Any]:
    return {"method": "als", "reg_u": user, "reg_i": item}


def build_grid(train: pd.DataFrame) -> dict[str, ModelFactory]:
    """Return, by label, a small grid over each model that is feasible on `train`."""
    grid: dict[str, ModelFactory] = {}
    for user, item in product((2, 5, 10, 15), (1, 2, 5, 10)):
        grid[f"BaselineOnly reg_u={user} reg_i={item}"] = partial(
            surprise.BaselineOnly, _build_bias_options(user, item), verbose=False
        )
    for factors, epochs, learning_rate, reg in (
        (100, 20, 0.005, 0.02),
        (5, 30, 0.005, 0.1),
        (20, 20, 0.01, 0.2),
        (100, 50, 0.005, 0.1),
        (150, 50, 0.01, 0.1),
        (150, 50, 0.01, 0.15),
        (400, 50, 0.01, 0.1),
        (400, 100, 0.01, 0.1),
    ):
        grid[f"SVD factors={factors} epochs={epochs} lr={learning_rate} reg={reg}"] = partial(
            surprise.SVD, factors, epochs, lr_all=learning_rate, reg_all=reg, random_state=0
        )
    if (train["user"].value_counts() ** 2).sum() <= _MAX_RATING_PAIRS:
        for epochs, learning_rate, reg in ((20, 0.007, 0.02), (40, 0.01, 0.1)):
            grid[f"SVDpp epochs={epochs} lr={learning_rate} reg={reg}"] = partial(
                surprise.SVDpp,
                20,
                epochs,
                lr_all=learning_rate,
                reg_all=reg,
                random_state=0,
                cache_ratings=True,
            )
    for side, k, shrinkage in product(("user", "item"), (30, 60), (100, 500)):
        if train[side].nunique() <= _MAX_DENSE_ROWS:
            similarity = {
                "name": "pearson_baseline",
                "user_based": side == "user",
                "shrinkage": shrinkage,
            }
            grid[f"KNNBaseline {side} k={k} shrinkage={shrinkage}"] = partial(
                surprise.KNNBaseline, k, 1, similarity, _build_bias_options(5, 5), verbose=False
            )
    return grid


def _read_frame(arrays: Mapping[str, np.ndarray], part: str) -> pd.DataFrame:
    return pd.DataFrame({name: arrays[f"{part}_{name}"] for name in ("user", "item", "rating")})


def select_model(arrays: Mapping[str, np.ndarray]) -> dict[str, str]:
    """Return the label of the model with the lowest RMSE on a tenth of the training ratings."""
    train = _read_frame(arrays, "train")
    is_validation = np.random.default_rng(1).random(len(train)) < 0.1
    grid = build_grid(train)
    return {
        "label": min(
            grid,
            key=lambda label: compute_rmse(
                grid[label], train[~is_validation], train[is_validation]
            ),
        )
    }


def time_predictions(arrays: Mapping[str, np.ndarray], label: str | None) -> dict[str, Any]:
    """Time fitting and predicting with the grid's model `label`, or KNNWithMeans for None."""
    train, test = _read_frame(arrays, "train"), _read_frame(arrays, "test")
    predict = (
        partial(fit_and_predict, build_grid(train)[label]) if label else predict_knn_with_means
    )
    start = time.perf_counter()
    predicted = predict(train, test)
    return {"seconds": time.perf_counter() - start, "predicted": predicted}
