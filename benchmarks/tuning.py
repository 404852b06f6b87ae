"""Tuning the accuracy peers on validation data, with each result cached on disk."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import CACHE_DIRECTORY
from benchmarks.peers.environment import export_graph, run_peer
from graphrec import Graph
from graphrec.evaluation import metrics
from graphrec.evaluation.splits import Split
from graphrec.methods.refit import SECONDS_PER_DAY
from graphrec.runtime.atomic import open_atomic
from graphrec.runtime.parallel import map_in_threads

CUTOFFS = (10, 20, 100)
# The linear model inverts a dense (users, users) matrix, in a replay once per day.
_MAX_LINEAR_USERS = 10_000
_MAX_LINEAR_USERS_IN_REPLAY = 2_000
_MAX_SPARSE_DENSITY = 0.001
_MAX_SEARCH_PASSES = 2
# A change to any of these invalidates the cached results.
_SOURCE_PATHS = (
    Path(__file__).parent / "peers" / "rankers.py",
    Path(__file__).with_name("requirements.txt"),
    Path(metrics.__file__),
)

type Parameters = dict[str, Any]


class SearchSpace(NamedTuple):
    """`model` is a key of `rankers._MODELS`. Each axis lists alternatives, the default first."""

    name: str
    model: str
    axes: Sequence[Sequence[Parameters]]


class PeerEvaluator:
    """Scores peers on `split`, over the items in the mask `allowed` if it is set."""

    def __init__(self, split: Split, allowed: np.ndarray | None = None) -> None:
        self._split = split
        self._arrays = export_graph(split.timeline.graph if split.timeline else split.train)
        self._arrays["case_users"] = split.users
        if split.timeline:
            self._arrays["case_cutoff_times"] = split.test_days * float(SECONDS_PER_DAY)
        if allowed is not None:
            self._arrays |= {"allowed": allowed, **_export_catalog(split.train)}
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCE_PATHS))
        for array in (*self._arrays.values(), *split.test, split.is_cold_case):
            digest.update(array.tobytes())
        self._cache_directory = CACHE_DIRECTORY / "accuracy" / digest.hexdigest()[:32]

    def get_score(self, model: str, group: str, metric: str, parameters: Parameters) -> float:
        """Return `metric` for the user `group`, running the peer unless its result is cached."""
        key = json.dumps([model, CUTOFFS, parameters], sort_keys=True)
        path = self._cache_directory / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
        if not path.exists():
            options = {"model": model, "n": max(CUTOFFS), **parameters}
            lists = run_peer("rankers:rank_cases", self._arrays, **options).value["lists"]
            scores = {
                f"{group_name} {metric_name}": estimate.value
                for n in CUTOFFS
                for group_name, estimates in metrics.list_metrics(self._split, lists, n).items()
                for metric_name, estimate in estimates.items()
            }
            path.parent.mkdir(parents=True, exist_ok=True)
            with open_atomic(path) as stream:
                stream.write(json.dumps(scores).encode())
        return json.loads(path.read_text())[f"{group} {metric}"]

    def tune_parameters(self, space: SearchSpace, group: str, metric: str) -> Parameters:
        """Return the parameters of `space` that maximize `metric`, by coordinate ascent."""
        best = {name: value for axis in space.axes for name, value in axis[0].items()}
        get_score = partial(self.get_score, space.model, group, metric)
        # ALS and the linear model already use every core.
        map_candidates = map if space.model in ("als", "linear") else map_in_threads
        for axis in list(space.axes) * _MAX_SEARCH_PASSES:
            candidates = [best | alternative for alternative in axis]
            best = candidates[np.argmax(list(map_candidates(get_score, candidates)))]
        return best


def build_search_spaces(split: Split, is_timed: bool) -> list[SearchSpace]:
    """Return the collaborative peers that are feasible on `split`; `is_timed` adds time decay."""
    graph, is_replay = split.train, split.timeline is not None
    decay = [_build_axis(half_life_days=(32, 2, 8, 128, 512, None))] if is_timed else []
    profile_decay = [_build_axis(profile_half_life_days=(None, 8, 128))] if is_timed else []
    if is_timed:
        walk = [_build_axis(beta=(0.0, 0.2, 0.5)), _build_axis(alpha=(0.7, 0.4, 1.0))]
    else:
        walk = [_build_axis(alpha=(0.4, 0.7, 1.0), beta=(0.0, 0.2, 0.5))]
    spaces = [SearchSpace("RP3beta", "rp3beta", [*decay, *profile_decay, *walk])]
    if is_timed:
        half_lives = _build_axis(half_life_days=(1, 2, 4, 8, 16, 32, 64, 128, 512))
        spaces.append(SearchSpace("Decayed popularity", "decayed_popularity", [half_lives]))
    if len(graph.users) <= (_MAX_LINEAR_USERS_IN_REPLAY if is_replay else _MAX_LINEAR_USERS):
        axes = [
            *decay,
            _build_axis(regularization=(3, 0.3, 1, 10, 30)),
            _build_axis(item_exponent=(0.25, 0.0, 0.5)),
            _build_axis(user_exponent=(0.25, 0.0, 0.5)),
            _build_axis(trust_weight=(0.5, 0, 1) if graph.n_trusts else (0,)),
        ]
        spaces.append(SearchSpace("Linear", "linear", axes))
    if not is_replay:
        trust_axis = _build_axis(use_trust=(False, True) if graph.n_trusts else (False,))
        spaces.append(SearchSpace("ALS", "als", [_build_als_axis(graph), trust_axis]))
    return spaces


def build_content_search_spaces() -> list[SearchSpace]:
    """Return the peers that can rank items with no training rating."""
    axes = [_build_axis(title_weight=(0.0, 0.25, 0.5, 1.0)), _build_axis(min_df=(1, 3, 10))]
    return [SearchSpace("TF-IDF", "tfidf", axes)]


def _build_axis(**values: Sequence[Any]) -> list[Parameters]:
    return [dict(zip(values, point, strict=True)) for point in product(*values.values())]


def _build_als_axis(graph: Graph) -> list[Parameters]:
    """Dense data needs few factors and low confidence weights; sparse data needs the opposite."""
    if graph.n_ratings >= _MAX_SPARSE_DENSITY * len(graph.users) * len(graph.items):
        return _build_axis(
            factors=(8, 16, 32, 64), regularization=(3, 10, 30, 100), alpha=(1, 3, 10)
        )
    return [
        {"factors": 256, "regularization": regularization, "alpha": alpha}
        for regularization, alpha in ((100, 30), (300, 60), (1000, 200), (3000, 800))
    ]


def _export_catalog(graph: Graph) -> Mapping[str, np.ndarray]:
    """Return each item's title, and a (2, memberships) array of item and category indices."""
    catalog = graph.catalog
    memberships = [
        (item, category)
        for category, name in enumerate(sorted(catalog.members))
        for item in sorted(graph.items.find_all(catalog.members[name]).tolist())
    ]
    titles = [catalog.titles.get(item_id, "") for item_id in graph.items.ids]
    return {"titles": np.array(titles), "item_categories": np.array(memberships).T}
