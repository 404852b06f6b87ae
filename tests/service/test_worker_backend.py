"""A worker's handling of the supervisor's messages, and the fairness of its event loop."""

import asyncio
import sys
import threading
from ctypes import c_char, c_int64

import pytest

from graphrec.graph import Edges, Graph
from graphrec.replication.updates import GraphUpdate
from graphrec.service.deadlines import RequestContext, current_request
from graphrec.service.live_recommender import LiveRecommender
from graphrec.service.query_pools import InlinePool
from graphrec.service.workers.backend import WorkerBackend
from graphrec.service.workers.channel import SharedMemory, encode_message
from tests.subprocesses import run_checked


@pytest.fixture
def shared():
    return SharedMemory((c_int64 * 1)(), (c_int64 * 2)(), (c_int64 * 2)(), (c_char * 1)())


@pytest.fixture
def warm_up_gate(monkeypatch):
    gate = threading.Event()
    monkeypatch.setattr(LiveRecommender, "warm_up", lambda _: gate.wait(10))
    yield gate
    gate.set()


def build_graph(*users):
    return Graph.from_edges(Edges(list(users), ["dune"] * len(users), [4.0] * len(users)), Edges())


def send_message(backend, *message):
    backend.channel.data_received(encode_message(*message))


def start_backend(shared):
    backend = WorkerBackend(False, shared, 0, None)
    send_message(backend, "reset", 1, 1, build_graph("ana"), [])
    send_message(backend, "model", 1, "ranker", "first model")
    send_message(backend, "initialized")
    return backend


def test_a_worker_answers_and_takes_writes_while_its_successor_warms_up(shared, warm_up_gate):
    async def run_scenario():
        backend = start_backend(shared)
        send_message(backend, "reset", 2, 2, build_graph("ana", "refetched"), [])
        send_message(backend, "model", 3, "ranker", "second model")
        send_message(backend, "update", 3, GraphUpdate([("add_user", "bo")], 1, 0))
        await backend.catch_up()
        assert list(backend.graph.users) == ["ana", "bo"]
        assert backend.recommender.model_by_location == {"ranker": "first model"}

        shared.generations[1] = 3
        request = asyncio.create_task(backend.catch_up())
        await asyncio.sleep(0.01)
        assert not request.done()
        warm_up_gate.set()
        await request
        assert list(backend.graph.users) == ["ana", "bo", "refetched"]
        assert backend.recommender.model_by_location == {"ranker": "second model"}
        assert shared.generations[0] == 3

    asyncio.run(run_scenario())


def test_a_reset_that_holds_new_writes_takes_effect_at_once(shared, warm_up_gate):
    async def run_scenario():
        backend = start_backend(shared)
        update = GraphUpdate([("add_user", "bo")], 1, 0)
        send_message(backend, "reset", 2, 2, build_graph("ana"), [update])
        assert list(backend.graph.users) == ["ana", "bo"]

    asyncio.run(run_scenario())


def test_other_callbacks_run_between_inline_queries():
    async def run_scenario():
        loop, pool, calls = asyncio.get_running_loop(), InlinePool(), []
        current_request.set(RequestContext(None, loop.time(), 30.0))

        def run_query():
            calls.append("query")
            loop.call_soon(calls.append, "callback")

        await asyncio.gather(*(pool.run(run_query) for _ in range(3)))
        return calls

    assert asyncio.run(run_scenario()) == ["query", "callback"] * 3


def test_the_template_has_imported_the_text_vectorizer():
    code = "import sys, graphrec.service.workers.template; print('sklearn' in sys.modules)"
    assert run_checked(sys.executable, "-c", code).strip() == "True"
