"""Each library's matrix factorization, for timing top-N lists. Runs in the peer environment.

Fitting is cut to one pass, since the time to recommend does not depend on it. implicit has the 256
factors that make it accurate on Epinions; the others keep their smaller defaults, which are faster.
Each `fit_` function returns a function from user indices to their top n unrated items, and imports
its own library, so that a process's peak memory includes no other.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from benchmarks.measure import measure_latencies_ms, measure_seconds

Arrays = Mapping[str, np.ndarray]
RecommendFunction = Callable[[np.ndarray, int], object]


def _build_frame(arrays: Arrays) -> pd.DataFrame:
    return pd.DataFrame(
        {"user_id": arrays["users"], "item_id": arrays["items"], "rating": arrays["ratings"]}
    )


def fit_implicit_als(arrays: Arrays) -> RecommendFunction:
    from benchmarks.peers.rankers import Interactions, train_als

    interactions = Interactions(arrays)
    model = train_als(interactions, 256, 100, 30, iterations=1)
    return lambda users, n: model.recommend(users, interactions.binary[users], n)


def fit_cornac_mf(arrays: Arrays) -> RecommendFunction:
    import cornac

    dataset = cornac.data.Dataset.from_uir(
        list(_build_frame(arrays).itertuples(index=False, name=None))
    )
    model = cornac.models.MF(max_iter=1, seed=0).fit(dataset)
    rated = dataset.csr_matrix

    def recommend_user(user: int, n: int) -> np.ndarray:
        # Several times faster than Cornac's own `recommend`, which sorts the catalogue.
        scores = model.score(user)
        scores[rated.indices[rated.indptr[user] : rated.indptr[user + 1]]] = -np.inf
        return select_top_n(scores, n)

    return lambda users, n: [recommend_user(dataset.uid_map[user], n) for user in users]


def fit_lenskit_als(arrays: Arrays) -> RecommendFunction:
    from lenskit import batch
    from lenskit.als import ImplicitMFScorer
    from lenskit.data import from_interactions_df
    from lenskit.pipeline import topn_pipeline

    pipeline = topn_pipeline(ImplicitMFScorer(epochs=1, user_embeddings="prefer"))
    pipeline.train(from_interactions_df(_build_frame(arrays)))
    return lambda users, n: batch.recommend(pipeline, users.tolist(), n, n_jobs=1)


def fit_surprise_svd(arrays: Arrays) -> RecommendFunction:
    import surprise

    reader = surprise.Reader(rating_scale=(arrays["ratings"].min(), arrays["ratings"].max()))
    dataset = surprise.Dataset.load_from_df(_build_frame(arrays), reader)
    trainset = dataset.build_full_trainset()
    model = surprise.SVD(n_epochs=1, random_state=0).fit(trainset)

    def recommend_user(user: int, n: int) -> np.ndarray:
        # Surprise has no top-N call, and its factors are far faster than one `predict` per item.
        scores = model.qi @ model.pu[user] + model.bi
        scores[[item for item, _ in trainset.ur[user]]] = -np.inf
        return select_top_n(scores, n)

    return lambda users, n: [recommend_user(trainset.to_inner_uid(user), n) for user in users]


def select_top_n(scores: np.ndarray, n: int) -> np.ndarray:
    top_items = np.argpartition(-scores, n)[:n]
    return top_items[np.argsort(-scores[top_items])]


def save_cornac_model(arrays: Arrays, directory: str) -> dict[str, str]:
    """Save a model for Cornac's server in `directory`, keyed by `user_ids` and `item_ids`."""
    import cornac

    columns = (
        arrays["user_ids"][arrays["users"]],
        arrays["item_ids"][arrays["items"]],
        arrays["ratings"],
    )
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    # More epochs would not change the latency.
    model = cornac.models.MF(k=10, max_iter=2, seed=0).fit(cornac.data.Dataset.from_uir(rows))
    return {"path": model.save(directory, save_trainset=True)}


def time_recommendations(arrays: Arrays, name: str) -> dict[str, float]:
    """Return the top-100 throughput and median top-10 latency of a peer on `sample_users`."""
    recommend, users = PEERS[name](arrays), arrays["sample_users"]
    recommend(users[:10], 100)
    latencies = measure_latencies_ms(lambda user: recommend(user, 10), users[:50, None])
    seconds = measure_seconds(lambda: recommend(users, 100))
    return {"users_per_second": len(users) / seconds, "latency_ms": np.median(latencies)}


def time_fit_and_lists(arrays: Arrays, factors: int) -> dict[str, float]:
    """Return the seconds in which implicit's ALS fits, and lists the top 100 for every user."""
    from benchmarks.peers.rankers import Interactions, train_als

    interactions = Interactions(arrays)
    users = np.arange(interactions.binary.shape[0])

    def fit_and_list() -> None:
        train_als(interactions, factors, 100, 30).recommend(users, interactions.binary, 100)

    return {"seconds": measure_seconds(fit_and_list)}


PEERS = {
    "implicit ALS, 256 factors": fit_implicit_als,
    "Cornac MF, 10 factors": fit_cornac_mf,
    "LensKit ALS, 64 factors": fit_lenskit_als,
    "Surprise SVD, 100 factors": fit_surprise_svd,
}
