import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphrec
from graphrec import Graph
from tests.graphs import build_graph
from tests.storage.neo4j.helpers import (
    RecordingProgress,
    fetch_contents,
    fetch_links,
    fetch_ratings,
    get_contents,
    make_frames,
    make_random_frames,
)

WRITER_COUNT = 8
USERS, ITEMS = [f"u{n}" for n in range(4)], [f"i{n}" for n in range(4)]
RATINGS = [(user, item, 3.0, 1.0) for user in USERS for item in ITEMS]
LINKS = [(user, other) for user in USERS for other in USERS if user != other]


def run_writer(writer):
    """Write the shared ratings and links in random order, and a few that are unique to `writer`."""
    with graphrec.connect() as database:
        steps = [(database.rate, *rating) for rating in RATINGS]
        steps += [(database.trust, *link) for link in LINKS]
        steps += [(database.rate, user, f"own{writer}", writer, 1.0) for user in USERS]
        random.Random(writer).shuffle(steps)
        for number, (step, *arguments) in enumerate(steps):
            step(*arguments)
            if number % 8 == 0:
                database.trust(f"temporary{writer}", "u0")
                database.rate(f"temporary{writer}", "i0", 3)
                database.forget(f"temporary{writer}")


def test_eight_writers_lose_and_duplicate_nothing_and_readers_see_valid_graphs(database):
    database.trust("u0", "u1")
    with ThreadPoolExecutor(WRITER_COUNT) as pool:
        writers = [pool.submit(run_writer, writer) for writer in range(WRITER_COUNT)]
        while not all(writer.done() for writer in writers):
            database.recommend("u0", method="trust-cf-rw")
            lists = database.batch(method="trust-cf-rw")
            assert not lists.duplicated(["user", "item"]).any()
            for item, score in zip(lists["item"], lists["score"], strict=True):
                assert score == (int(item[3:]) if item.startswith("own") else 3)
        for writer in writers:
            writer.result()

    own = [(user, f"own{n}", n, 1.0) for user in USERS for n in range(WRITER_COUNT)]
    expected = build_graph(RATINGS + own, LINKS)
    assert fetch_contents(database) == get_contents(database.graph) == get_contents(expected)
    assert database.stats()["ratings"] == expected.n_ratings


def test_concurrent_loads_of_the_same_rows_create_no_duplicates(database, small_batches):
    def load_ratings(_):
        with graphrec.connect() as client:
            return client.load(**make_random_frames(3)).written["ratings"]["created"]

    with ThreadPoolExecutor(3) as pool:
        created = sum(pool.map(load_ratings, range(3)))

    expected = Graph.from_frames(**make_random_frames(3))
    assert fetch_contents(database) == get_contents(expected)
    assert created == expected.n_ratings


def run_once_during(task_name, action):
    """Return a progress reporter that calls `action` after the first batch of `task_name`."""
    pending = [action]
    return RecordingProgress(lambda task: task == task_name and pending and pending.pop()())


def test_a_load_recreates_a_target_that_another_client_deleted(database, cypher):
    def delete_target():
        cypher("MATCH (user:User {id: 'b'}) DELETE user")
        database.rate("newcomer", "x", 2, at=1)

    progress = run_once_during("Loading ratings and trust", delete_target)
    with graphrec.connect(progress=progress) as loader:
        loader.load(**make_frames([("a", "x", 1)], [("a", "b", 1)]))

    expected = make_frames([("a", "x", 1, None), ("newcomer", "x", 2, 1)], [("a", "b", 1)])
    assert fetch_contents(database) == get_contents(Graph.from_frames(**expected))


@pytest.mark.parametrize("task", ["Loading users and items", "Loading ratings and trust"])
def test_a_user_forgotten_during_a_load_stays_forgotten(database, task):
    progress = run_once_during(task, lambda: database.forget("b"))
    with graphrec.connect(progress=progress) as loader:
        links = [("a", "b", 1), ("b", "a", 1), ("a", "c", 1)]
        loader.load(**make_frames([("a", "x", 1), ("b", "x", 1)], links))

    assert fetch_contents(database) == get_contents(
        Graph.from_frames(**make_frames([("a", "x", 1)], links[2:]))
    )


@pytest.mark.parametrize("task", ["Fetching the graph", "Loading users and items"])
def test_a_replace_keeps_the_writes_made_after_it_began(database, task):
    def write_concurrently():
        database.rate("new", "z", 3, at=1)
        database.rate("a", "absent", 4, at=1)
        database.rate("a", "x", 5, at=1)
        database.trust("a", "absent", 0.5)

    old_ratings = [("a", "x", 1), ("a", "absent", 1), ("a", "stale", 1)]
    database.load(**make_frames(old_ratings, [("a", "absent", 1), ("a", "stale", 1)]))
    with graphrec.connect(progress=run_once_during(task, write_concurrently)) as loader:
        loader.load(**make_frames([("a", "x", 2)], [("a", "b", 1)]), replace=True)

    assert fetch_ratings(database) == {
        ("new", "z"): (3, 1),
        ("a", "absent"): (4, 1),
        ("a", "x"): (5, 1),
    }
    assert fetch_links(database) == {("a", "absent"): 0.5, ("a", "b"): 1}
    assert database.graph.users.ids == ["a", "absent", "b", "new"]
