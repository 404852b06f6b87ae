"""Keeping one method's model fresh in the background, for a process that answers from memory."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.methods.registry import Method
from graphrec.replication.model_cache import FitFunction, ModelCache
from graphrec.runtime.progress import SILENT, Progress

POLL_SECONDS = 0.5
RETRY_SECONDS = 60.0

_logger = logging.getLogger("graphrec.replication")


class ModelRefitter:
    """Calls `publish` with each new model of `method`. The previous one serves until then.

    Drift starts a refit at once. A deletion starts one after `deletion_delay_seconds`, so that
    all the deletions in that time share it. `get_state` returns the current cache and graph.
    """

    def __init__(
        self,
        method: Method[Any],
        get_state: Callable[[], tuple[ModelCache, Graph]],
        fit_function: FitFunction,
        publish: Callable[[str, Model], None],
        deletion_delay_seconds: float,
    ) -> None:
        self._method, self._get_state = method, get_state
        self._fit_function, self._publish = fit_function, publish
        self._deletion_delay_seconds = deletion_delay_seconds
        self._model: Model | None = None
        self._refit_time: float | None = None
        self._stopped = threading.Event()
        # Why the last refit failed, or None if it succeeded.
        self.error: str | None = None

    def start(self, progress: Progress = SILENT) -> None:
        """Publish the saved model, even if it is stale, or else fit one. Then start polling."""
        cache, graph = self._get_state()
        if fitted := cache.reload(self._method):
            self._set_model(fitted.model)
        else:
            self._fit(cache, graph, progress)
        threading.Thread(target=self._poll, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def refit_if_due(self, now: float) -> None:
        """Refit, or publish a model that another process saved. `now` is a monotonic time."""
        cache, graph = self._get_state()
        fitted = cache.reload(self._method)
        if fitted is None or cache.has_drifted(fitted, graph):
            self._fit(cache, graph)
        elif fitted.deletion_sequence == graph.deletion_sequence:
            self._refit_time = None
            self._set_model(fitted.model)
        elif self._refit_time is None:
            self._refit_time = now + self._deletion_delay_seconds
        elif now >= self._refit_time:
            if fitted.deletion_sequence > graph.deletion_sequence:  # A backup was restored.
                cache.invalidate()
            self._fit(cache, graph)

    def _fit(self, cache: ModelCache, graph: Graph, progress: Progress = SILENT) -> None:
        self._set_model(
            cache.fit(
                self._method, graph, progress, reuse_fresh=True, fit_function=self._fit_function
            )
        )
        self._refit_time = None

    def _set_model(self, model: Model) -> None:
        if model is not self._model:
            self._model = model
            self._publish(self._method.location, model)

    def _poll(self) -> None:
        while not self._stopped.wait(RETRY_SECONDS if self.error else POLL_SECONDS):
            try:
                self.refit_if_due(time.monotonic())
                self.error = None
            except Exception as error:  # Whatever the cause, the next attempt may succeed.
                self.error = f"A refit failed, so the previous model is in use. {error}"
                if not self._stopped.is_set():
                    _logger.exception(self.error)
