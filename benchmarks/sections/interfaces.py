"""Each query and write on a local Neo4j, through Python, HTTP and the CLI, one call at a time.

A figure is the median over random users and items, after calls that fit and compile what is needed.
Python is a `Database`, which checks the change log at each call. "HTTP after a write" puts a new
rating before each request, as a live site does. The CLI is one whole process.
"""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import graphrec
from benchmarks.datasets import EPINIONS, FILMTRUST, LASTFM, TENFOLD, BenchmarkDataset
from benchmarks.measure import (
    GRAPHREC_EXECUTABLE,
    Measurement,
    is_row_selected,
    measure_latencies_ms,
    run_isolated,
    time_command,
)
from benchmarks.service import (
    Pairs,
    exchange_request,
    open_connection,
    run_server,
    sample_pairs,
    use_database,
)

DATASETS = (FILMTRUST, LASTFM, EPINIONS, TENFOLD)
_WARM_UP_COUNT, _CALL_COUNT, _AFTER_WRITE_COUNT = 4, 21, 5


class _Feature(NamedTuple):
    """`request` and `command` are templates over `user` and `item`, or "" if there is none."""

    name: str
    call: Callable[[graphrec.Database, str, str], object] | None
    request: str
    command: str = ""


def _define_list(method: str) -> _Feature:
    return _Feature(
        f"Top 10, {method}",
        lambda database, user, _: database.recommend(user, method=method),
        f"GET /users/{{user}}/recommendations?method={method}",
        f"recommend {{user}} --method {method}",
    )


def _define_prediction(method: str) -> _Feature:
    return _Feature(
        f"Prediction, {method}",
        lambda database, user, item: database.predict(user, item, method),
        f"GET /users/{{user}}/predictions/{{item}}?method={method}",
        f"predict {{user}} {{item}} --method {method}",
    )


_RATE = _Feature(
    "Rating",
    lambda database, user, item: database.rate(user, item, 3),
    'PUT /users/{user}/ratings/{item} {{"rating": 3}}',
    "rate {user} {item} 3",
)
_QUERIES = (
    *map(_define_list, ("auto", "trending", "trust-cf-rw", "cf-item")),
    _Feature(
        "Top 10 for a visitor",
        lambda database, user, item: database.recommend_visitor({item: 4}, [user]),
        'POST /recommendations {{"ratings": {{"{item}": 4}}, "trusts": ["{user}"]}}',
    ),
    _Feature(
        "Explanation",
        graphrec.Database.explain,
        "GET /users/{user}/explanations/{item}",
        "explain {user} {item}",
    ),
    *map(_define_prediction, ("auto", "resnick", "trustwalker")),
    _Feature(
        "Similar items",
        lambda database, _, item: database.recommend_similar(item),
        "GET /items/{item}/similar",
        "recommend-similar {item}",
    ),
    _Feature(
        "Users to trust",
        lambda database, user, _: database.recommend_users(user),
        "GET /users/{user}/suggestions",
        "recommend-users {user}",
    ),
    _Feature(
        "Neighbours",
        lambda database, user, _: database.neighbors(user, "walk"),
        "GET /users/{user}/neighbors?by=walk",
    ),
    _Feature(
        "Trusted ratings",
        graphrec.Database.get_trusted_ratings,
        "GET /users/{user}/items/{item}/trusted-ratings",
        "get-trusted-ratings {user} {item}",
    ),
    _Feature(
        "A user's export",
        lambda database, user, _: database.export_user(user),
        "GET /users/{user}/export",
    ),
    _Feature("Stats", lambda database, *_: database.stats(), "GET /stats", "stats"),
    _Feature("User search", None, "GET /users?q={user}"),
    _Feature("Item search", None, "GET /items?q={item}"),
    _Feature("Most trusted users", None, "GET /users"),
    _Feature("Network to draw", None, "GET /users/{user}/network"),
)
_WRITES = (
    _RATE,
    _Feature(
        "Item edit",
        lambda database, user, item: database.set_item(item, title=f"Title {user}"),
        'PUT /items/{item} {{"title": "Title {user}"}}',
    ),
)


def run_benchmarks(dataset: BenchmarkDataset) -> Iterator[Measurement]:
    with use_database(dataset):
        pairs, python_rows = run_isolated(_measure_python).value
        yield from python_rows
        for feature in _select_features():
            if feature.command:
                user, item = map(shlex.quote, pairs[0])
                arguments = shlex.split(feature.command.format(user=user, item=item))
                seconds, peak_mb = time_command(GRAPHREC_EXECUTABLE, *arguments)
                yield Measurement(feature.name, "CLI", seconds, "s", peak_mb)
        with run_server() as (url, _):
            yield from _measure_http(url, pairs)


def _select_features() -> list[_Feature]:
    return [feature for feature in (*_QUERIES, *_WRITES) if is_row_selected(feature.name)]


def _measure_python() -> tuple[Pairs, list[Measurement]]:
    """Time the Python calls, and return other pairs for the other interfaces."""
    count, rows = _WARM_UP_COUNT + _CALL_COUNT, []
    with graphrec.connect() as database:
        pairs = sample_pairs(database.graph, 2 * count + len(_QUERIES) * _AFTER_WRITE_COUNT)
        for feature in _select_features():
            if feature.call:
                call = partial(feature.call, database)
                latencies_ms = measure_latencies_ms(lambda p, f=call: f(*p), pairs[:count])
                median_ms = float(np.median(latencies_ms[_WARM_UP_COUNT:]))
                rows.append(Measurement(feature.name, "Python", median_ms, "ms"))
    return pairs[count:], rows


def _measure_http(url: str, pairs: Pairs) -> Iterator[Measurement]:
    count = _WARM_UP_COUNT + _CALL_COUNT
    unrated_pairs = iter(pairs[count:])
    with open_connection(url) as connection:

        def send_feature(feature: _Feature, pair: tuple[str, str]) -> None:
            exchange_request(connection, feature.request.format(user=pair[0], item=pair[1]))

        for feature in _select_features():
            send = partial(send_feature, feature)
            latencies_ms = measure_latencies_ms(send, pairs[:count])[_WARM_UP_COUNT:]
            yield Measurement(feature.name, "HTTP", float(np.median(latencies_ms)), "ms")
            if feature in _QUERIES:
                after_write_ms = []
                for pair in pairs[:_AFTER_WRITE_COUNT]:
                    send_feature(_RATE, next(unrated_pairs))
                    after_write_ms.extend(measure_latencies_ms(send, [pair]))
                median_ms = float(np.median(after_write_ms))
                yield Measurement(feature.name, "HTTP after a write", median_ms, "ms")
