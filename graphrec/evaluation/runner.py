"""Running one query function for several algorithm variants, locally or on a cluster."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from graphrec.evaluation.external_models import ExternalModel
from graphrec.evaluation.splits import Split, remove_pairs
from graphrec.evaluation.variants import AlgorithmVariant
from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.bulk_prediction import get_chunk_size
from graphrec.runtime.cluster import run_jobs, validate_cluster
from graphrec.runtime.dtypes import BoolArray, IndexArray, Int64Array
from graphrec.runtime.parallel import split_into_slices
from graphrec.runtime.progress import SILENT, Progress

_CASES_PER_JOB = 500
_MAX_HELD_OUT_SHARE_PER_FIT = 0.2

# By round. The key None stands for the training graph itself.
type _Models = Mapping[int | None, Model]


class CaseBatch(NamedTuple):
    """The cases of one job.

    With `must_hold_out`, the scorer's graph contains each user's rating of their entry of `items`.
    `allowed`, if set, is the mask of the items that may be ranked.
    """

    users: IndexArray
    items: IndexArray | None
    must_hold_out: bool
    allowed: BoolArray | None = None


class _Job(NamedTuple):
    variant_index: int
    round_id: int | None
    users: IndexArray
    items: IndexArray | None


class Runner:
    """Fits models and distributes queries. A round is a group of cases that share one graph.

    In a replay, a round is a day. Under leave-one-out, only learned methods run in rounds, because
    a model cannot hold out a rating: round r removes each user's r-th test pair from the graph, and
    the rounds share a few models, each fitted without the pairs of all its rounds.
    """

    def __init__(self, cluster: str | None = None, progress: Progress = SILENT) -> None:
        validate_cluster(cluster)
        self.cluster, self.progress = cluster, progress
        self._models: WeakKeyDictionary[Graph, dict[tuple[str, bool], Model]] = WeakKeyDictionary()

    def run_queries[Result](
        self,
        split: Split,
        variants: Sequence[AlgorithmVariant],
        query: Callable[[Any, CaseBatch], Result],
        users: IndexArray,
        items: IndexArray | None,
        description: str,
    ) -> Iterator[tuple[AlgorithmVariant, Int64Array, Result]]:
        """Yield (variant, positions in `users`, result of `query`) per batch, in variant order."""
        for external, group in groupby(variants, key=lambda variant: variant.external):
            if external is None:
                yield from self._run_built_in(split, list(group), query, users, items, description)
                continue
            for variant in group:
                with self.progress.task(f"{description} {variant.label}", len(users)) as advance:
                    for positions, cases in _bind_batches(split, variant, external, users, items):
                        yield variant, positions, query(external, cases)
                        advance(len(positions))

    def _run_built_in[Result](
        self,
        split: Split,
        variants: Sequence[AlgorithmVariant],
        query: Callable[[Any, CaseBatch], Result],
        users: IndexArray,
        items: IndexArray | None,
        description: str,
    ) -> Iterator[tuple[AlgorithmVariant, Int64Array, Result]]:
        models = [self._fit_round_models(split, variant) for variant in variants]
        batches = [
            (variant_index, round_id, positions)
            for variant_index, variant in enumerate(variants)
            for round_id, positions in _batch_cases(
                len(users), _assign_rounds(split, variant), _get_batch_size(variant, len(users))
            )
        ]
        jobs = (
            _Job(index, round_id, users[positions], None if items is None else items[positions])
            for index, round_id, positions in batches
        )
        context = _WorkerContext(split, variants, models, query)
        with self.progress.task(description, len(users) * len(variants)) as advance:
            results = run_jobs(_WorkerContext.run_job, context, jobs, self.cluster)
            for result, (variant_index, _, positions) in zip(results, batches, strict=True):
                yield variants[variant_index], positions, result
                advance(len(positions))

    def _fit_round_models(self, split: Split, variant: AlgorithmVariant) -> _Models:
        models: dict[int | None, Model] = {}
        if variant.method.learns:
            for graph, round_ids in _plan_fits(split, _assign_rounds(split, variant)):
                models |= dict.fromkeys(round_ids, self._fit_model(graph, variant))
        return models

    def _fit_model(self, graph: Graph, variant: AlgorithmVariant) -> Model:
        models = self._models.setdefault(graph, {})
        key = variant.method.location, variant.uses_trust and graph.n_trusts > 0
        if key not in models:
            models[key] = variant.method.scorer.fit_model(variant.ablate(graph), self.progress)
        return models[key]


class _WorkerContext:
    """The state shared by all jobs. Scorers are built on the worker, so the graph is sent once."""

    def __init__(
        self,
        split: Split,
        variants: Sequence[AlgorithmVariant],
        models: Sequence[_Models],
        query: Callable[[Any, CaseBatch], Any],
    ) -> None:
        self._split, self._variants, self._models, self._query = split, variants, models, query
        self._cached_scorer: tuple[tuple[int, int | None], Any] | None = None

    def __getstate__(self) -> Mapping[str, Any]:
        return {**vars(self), "_cached_scorer": None}

    def run_job(self, job: _Job) -> Any:
        cached, key = self._cached_scorer, (job.variant_index, job.round_id)
        if cached is None or cached[0] != key:
            cached = self._cached_scorer = key, self._build_scorer(*key)
        scorer, split = cached[1], self._split
        must_hold_out = split.is_leave_one_out and job.round_id is None
        allowed = _get_candidate_mask(split, scorer.graph, job.round_id)
        return self._query(scorer, CaseBatch(job.users, job.items, must_hold_out, allowed))

    def _build_scorer(self, variant_index: int, round_id: int | None) -> Any:
        split, variant = self._split, self._variants[variant_index]
        graph = _build_round_graph(split, round_id, _assign_rounds(split, variant))
        model = self._models[variant_index].get(round_id)
        if split.timeline is not None and (cached := self._cached_scorer):
            (cached_index, _), scorer = cached
            # The next day of a replay reuses what the scorer has derived from the model.
            if cached_index == variant_index and model is not None and scorer.model is model:
                return scorer.advance(variant.ablate(graph))
        keywords = {"producers": split.producers} if variant.accepts_producers else {}
        return variant.method.scorer(variant.ablate(graph), variant.settings, model, **keywords)


def _bind_batches(
    split: Split,
    variant: AlgorithmVariant,
    external: ExternalModel,
    users: IndexArray,
    items: IndexArray | None,
) -> Iterator[tuple[Int64Array, CaseBatch]]:
    """Yield (positions in `users`, cases), with `external` fitted and bound for those cases.

    It may be neither thread-safe nor picklable, so it runs here, one fit after another.
    """
    rounds = _assign_rounds(split, variant)
    batches = list(_batch_cases(len(users), rounds, _CASES_PER_JOB))
    for fit_graph, round_ids in _plan_fits(split, rounds):
        external.fit(variant.ablate(fit_graph))
        for round_id in round_ids:
            graph = external.graph = variant.ablate(_build_round_graph(split, round_id, rounds))
            if split.timeline is not None and graph.n_ratings > fit_graph.n_ratings:
                external.update(graph)
            allowed = _get_candidate_mask(split, graph, round_id)
            for positions in (batch for batch_round, batch in batches if batch_round == round_id):
                batch_items = None if items is None else items[positions]
                yield positions, CaseBatch(users[positions], batch_items, False, allowed)


def _plan_fits(split: Split, rounds: Int64Array | None) -> Iterator[tuple[Graph, list[int | None]]]:
    """Yield each graph to fit a model on, with the ascending rounds that the model serves."""
    if rounds is None:
        yield split.train, [None]
        return
    if split.timeline is not None:
        fit_days = split.timeline.schedule_fits()
        fit_ids = fit_days[fit_days.searchsorted(rounds, side="right") - 1]
    else:
        held_out_share = len(rounds) / split.train.n_ratings
        fit_ids = rounds % math.ceil(held_out_share / _MAX_HELD_OUT_SHARE_PER_FIT)
    for fit_id in np.unique(fit_ids).tolist():
        graph = _build_round_graph(split, fit_id, fit_ids)
        yield graph, np.unique(rounds[fit_ids == fit_id]).tolist()


def _get_candidate_mask(split: Split, graph: Graph, round_id: int | None) -> BoolArray | None:
    if split.timeline is None or round_id is None:
        return None
    return split.timeline.get_candidate_mask(graph, round_id)


def _assign_rounds(split: Split, variant: AlgorithmVariant) -> Int64Array | None:
    """Return the round of each test pair, or None if every case uses the training graph."""
    if split.timeline is not None:
        return split.test_days
    if not (split.is_leave_one_out and variant.method.learns):
        return None
    users = split.test.users
    return np.arange(len(users)) - users.searchsorted(users)


def _build_round_graph(split: Split, round_id: int | None, rounds: Int64Array | None) -> Graph:
    """Return the snapshot before the day `round_id`, or `train` less the pairs of that round."""
    if round_id is None or rounds is None:
        return split.train
    if split.timeline is not None:
        return split.timeline.get_snapshot(round_id)
    return remove_pairs(split.train, split.test.take(rounds == round_id))


def _get_batch_size(variant: AlgorithmVariant, case_count: int) -> int:
    if variant.task == "predict":
        return get_chunk_size(variant.method.scorer, case_count)
    return _CASES_PER_JOB


def _batch_cases(
    case_count: int, rounds: Int64Array | None, batch_size: int
) -> Iterator[tuple[int | None, Int64Array]]:
    """Yield (round, case positions) in batches that never span two rounds."""
    groups: list[tuple[int | None, Int64Array]] = [(None, np.arange(case_count))]
    if rounds is not None:
        round_ids, sizes = np.unique(rounds, return_counts=True)
        members = np.split(rounds.argsort(kind="stable"), sizes.cumsum()[:-1])
        groups = list(zip(round_ids.tolist(), members, strict=True))
    for round_id, positions in groups:
        for batch in split_into_slices(len(positions), batch_size):
            yield round_id, positions[batch]
