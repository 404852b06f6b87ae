"""A worker's copy of the supervisor's graph and models."""

import asyncio
import itertools
import os
import socket
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any

from graphrec.errors import GraphrecError
from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.replication.updates import GraphUpdate
from graphrec.service.backend import Backend
from graphrec.service.coordinator import Coordinator
from graphrec.service.live_recommender import LiveRecommender
from graphrec.service.workers.channel import Channel, SharedMemory, encode_message
from graphrec.service.workers.shared_models import ModelLayout, map_model
from graphrec.storage.snapshots import map_snapshot


class WorkerBackend(Backend):
    """Handles the supervisor's messages. `file_socket` carries the files that they refer to.

    A new snapshot or model needs new derived state, which takes a pass over the graph. A thread
    builds it for a successor, while the present recommender goes on answering and taking writes.
    """

    def __init__(
        self, is_read_only: bool, shared: SharedMemory, index: int, file_socket: socket.socket
    ) -> None:
        super().__init__(is_read_only)
        self._published_count, self._applied_count = shared.published_count, 0
        self._generations, self._index = shared.generations, index
        self._successor: LiveRecommender | None = None
        self._model_by_location: dict[str, Model] = {}
        self._warm_up_executor = ThreadPoolExecutor(1, "graphrec-warm-up")
        self._file_socket = file_socket
        self._state_changed = asyncio.Event()
        self._call_ids = itertools.count()
        self._calls: dict[int, asyncio.Future[Any]] = {}
        self.is_initialized = asyncio.Event()
        self.channel = Channel(
            {
                "reset": self._reset_graph,
                "update": self._update_graph,
                "model": self._receive_model,
                "reply": self._complete_call,
                "initialized": self.is_initialized.set,
            }
        )

    async def call[*Arguments, Result](
        self, method: Callable[[Coordinator, *Arguments], Awaitable[Result]], *arguments: *Arguments
    ) -> Result:
        call_id = next(self._call_ids)
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._calls[call_id] = future
        self.channel.send(encode_message("call", call_id, method.__name__, arguments))
        return await future

    async def catch_up(self) -> None:
        # Once any worker answers from a generation, no other may answer from an earlier one.
        published_count = self._published_count[0]
        while self._applied_count < published_count or (
            self._successor and self.generation < max(self._generations)
        ):
            self._state_changed.clear()
            await self._state_changed.wait()

    def _reset_graph(
        self, count: int, generation: int, graph: Graph | None, updates: list[GraphUpdate]
    ) -> None:
        """Start from `graph`, or from the next file if it is None, and apply `updates`."""
        if graph is None:
            with self._receive_file() as file_descriptor:
                graph, _ = map_snapshot(file_descriptor)
        graph = reduce(lambda graph, update: update.apply_to(graph), updates, graph)
        self._replace_recommender(graph, generation)
        self._applied_count = count
        self._state_changed.set()

    def _update_graph(self, count: int, update: GraphUpdate) -> None:
        previous = self.graph
        self.recommender.latest_graph = update.apply_to(previous)
        if successor := self._successor:
            graph = successor.latest_graph
            successor.latest_graph = self.graph if graph is previous else update.apply_to(graph)
        self._applied_count = count
        self._state_changed.set()

    def _receive_model(self, generation: int, location: str, model: Any) -> None:
        if isinstance(model, ModelLayout):
            with self._receive_file() as file_descriptor:
                model = map_model(file_descriptor, model)
        is_replacement = location in self._model_by_location
        self._model_by_location[location] = model
        latest = self._successor or self.recommender
        if is_replacement or not self.is_initialized.is_set():
            self._replace_recommender(latest.latest_graph, generation)
        else:
            latest.model_by_location[location] = model
            self.recommender.model_by_location[location] = model

    def _replace_recommender(self, graph: Graph, generation: int) -> None:
        """Switch to `graph` and the latest models: once warm, or at once if it has new writes."""
        self._successor = successor = LiveRecommender(graph, dict(self._model_by_location))
        if self.is_initialized.is_set() and graph.sequence == self.graph.sequence:
            warm_up = asyncio.wrap_future(self._warm_up_executor.submit(_warm_up, successor))
            warm_up.add_done_callback(lambda _: self._install_successor(successor, generation))
        else:
            self._install_successor(successor, generation)

    def _install_successor(self, successor: LiveRecommender, generation: int) -> None:
        if successor is self._successor:
            self.recommender, self._successor = successor, None
            self.generation = self._generations[self._index] = max(self.generation, generation)
            self._state_changed.set()

    def _complete_call(self, call_id: int, result: object) -> None:
        future = self._calls.pop(call_id)
        if future.cancelled():
            return
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)

    @contextmanager
    def _receive_file(self) -> Iterator[int]:
        _, (file_descriptor,), _, _ = socket.recv_fds(self._file_socket, 1, 1)
        try:
            yield file_descriptor
        finally:
            os.close(file_descriptor)


def _warm_up(recommender: LiveRecommender) -> None:
    with suppress(GraphrecError):  # A concurrent write may delete the user that it ranks for.
        recommender.warm_up()
