"""Learned models: fitted on first use, and refitted after a deletion or enough change."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from graphrec.graph import Graph
from graphrec.graph.deltas import History
from graphrec.graph.hashing import hash_graph
from graphrec.methods.base import Model
from graphrec.methods.events import fit_method
from graphrec.methods.refit import GraphSummary, is_refit_due, summarize_graph
from graphrec.methods.registry import Method
from graphrec.runtime.paths import get_home_directory
from graphrec.runtime.progress import SILENT, Progress
from graphrec.storage.model_store import ModelStore

type FitFunction = Callable[[Method[Any], Graph, Progress], Model]

_HEADER_FORMAT = 2
# Precedes the deletion sequence of every graph, so a model with it is always stale.
_INVALIDATED = -1


@dataclass(frozen=True)
class FittedModel:
    """A model, with the summary and the `deletion_sequence` of its training graph."""

    model: Model
    summary: GraphSummary
    deletion_sequence: int


def fit_in_process(method: Method[Any], graph: Graph, progress: Progress) -> Model:
    """Return a model of `method`, fitted to `graph` in this process."""
    return fit_method(method, graph.compact(), progress)


class ModelCache:
    """The models of one data set: in memory and, if `directory` is given, on disk. Thread-safe."""

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory
        self._store = None if directory is None else ModelStore(directory)
        self._models: dict[str, FittedModel] = {}
        self._file_versions: dict[str, object] = {}
        self._invalidation_count = 0
        self._fit_locks: dict[str, threading.Lock] = {}
        # For each chain of graph versions: the number of changes read, and the time range so far.
        self._time_ranges = WeakKeyDictionary[History, tuple[int, list[float]]]()

    @classmethod
    def for_content(cls, graph: Graph) -> ModelCache:
        """Return the cache for data read from files, which only its content identifies."""
        return cls(get_home_directory() / "models" / hash_graph(graph)[:32])

    def get(self, method: Method[Any], graph: Graph, progress: Progress = SILENT) -> Model:
        """Return a model of `method` that is fresh for `graph`, fitting one if necessary."""
        fitted = self._models.get(method.location) or self._load(method)
        if fitted and self._is_fresh(fitted, graph):
            return fitted.model
        return self.fit(method, graph, progress, reuse_fresh=True)

    def fit(
        self,
        method: Method[Any],
        graph: Graph,
        progress: Progress = SILENT,
        reuse_fresh: bool = False,
        fit_function: FitFunction = fit_in_process,
    ) -> Model:
        """Fit and save a model. With `reuse_fresh`, prefer one that a concurrent caller fitted."""
        name = _get_file_name(method)
        with self._fit_locks.setdefault(method.location, threading.Lock()), ExitStack() as stack:
            if self._store:
                stack.enter_context(self._store.lock(name))
                stack.enter_context(self._store.guard_fit(name))
            fitted = self.reload(method) if reuse_fresh else None
            if fitted and self._is_fresh(fitted, graph):
                return fitted.model
            invalidation_count = self._invalidation_count
            model = fit_function(method, graph, progress)
            is_valid = invalidation_count == self._invalidation_count
            fitted = FittedModel(
                model, self._summarize(graph), graph.deletion_sequence if is_valid else _INVALIDATED
            )
            self._models[method.location] = fitted
            self._save(method, fitted)
            return model

    def reload(self, method: Method[Any]) -> FittedModel | None:
        """Return the model of `method`, fresh or not, after any change to its file.

        If another process deleted the file, the model in memory is invalidated.
        """
        location = method.location
        version = self._store and self._store.get_version(_get_file_name(method))
        has_changed = version != self._file_versions.get(location)
        if has_changed and not self._load(method) and location in self._models:
            self._invalidate(location)
        return self._models.get(location)

    def has_drifted(self, fitted: FittedModel, graph: Graph) -> bool:
        """Return whether `graph` has grown, shrunk or aged enough since `fitted` for a refit."""
        return is_refit_due(fitted.summary, self._summarize(graph))

    def clear(self) -> None:
        """Delete the saved models, and drop those in memory."""
        self.invalidate()
        self._models.clear()

    def invalidate(self) -> list[Path]:
        """Delete the saved models and make a refit due. Return the files that remain."""
        self._invalidation_count += 1
        for location in list(self._models):
            self._invalidate(location)
        return self._store.delete_all() if self._store else []

    def _invalidate(self, location: str) -> None:
        if fitted := self._models.get(location):
            self._models[location] = replace(fitted, deletion_sequence=_INVALIDATED)

    def _is_fresh(self, fitted: FittedModel, graph: Graph) -> bool:
        has_deleted_data = fitted.deletion_sequence < graph.deletion_sequence
        return not has_deleted_data and not self.has_drifted(fitted, graph)

    def _summarize(self, graph: Graph) -> GraphSummary:
        """Summarize `graph`, reading all its rating times only once per chain of versions."""
        deltas = graph.deltas
        if (time_range := self._time_ranges.get(deltas.history)) is None:
            times = [time for time in summarize_graph(graph)[4:6] if time is not None]
            time_range = deltas.change_count, times
        read_count, times = time_range
        changes = deltas.history.changes[read_count : deltas.change_count]
        times = times + [change.new_time for change in changes if not isnan(change.new_time)]
        times = [min(times), max(times)] if times else []
        self._time_ranges[deltas.history] = read_count + len(changes), times
        return GraphSummary(
            graph.users.id_count,
            graph.n_ratings,
            graph.n_trusts,
            len(graph.catalog.categories),
            min(times, default=None),
            max(times, default=None),
            graph.community.events.pair_count,
        )

    def _load(self, method: Method[Any]) -> FittedModel | None:
        if self._store is None:
            return None
        name = _get_file_name(method)
        self._file_versions[method.location] = self._store.get_version(name)
        saved = self._store.load(name)
        if not saved or saved[0].get("format") != _get_format(method):
            return None
        header, weights = saved
        fitted = self._models[method.location] = FittedModel(
            Model(weights, header["validation"]),
            GraphSummary(*header["summary"]),
            header["deletion_sequence"],
        )
        return fitted

    def _save(self, method: Method[Any], fitted: FittedModel) -> None:
        if self._store is None:
            return
        name = _get_file_name(method)
        header = {
            "format": _get_format(method),
            "summary": fitted.summary,
            "deletion_sequence": fitted.deletion_sequence,
            "validation": dict(fitted.model.validation),
        }
        self._store.save(name, header, fitted.model.weights)
        self._file_versions[method.location] = self._store.get_version(name)


def _get_file_name(method: Method[Any]) -> str:
    return method.location.partition(":")[0]


def _get_format(method: Method[Any]) -> list[object]:
    return [_HEADER_FORMAT, method.location, method.scorer.model_format]
