"""Files, live Cypher and batch give one answer."""

import numpy as np
import pandas as pd
import pytest

import graphrec
from graphrec import Graph, Recommender
from graphrec.api.subgraphs import fetch_user_subgraph
from graphrec.methods.registry import RANKERS
from tests.storage.neo4j.helpers import RecordingProgress, make_frames, make_random_frames

VARIANTS = [
    {"rank": "evidence", "similar": 3},
    {"unweighted": True, "trusted": 3, "depth": 3},
    {"walk": "sampled", "seed": 7},
]


def option_sets(method):
    allowed = RANKERS[method].options
    fitting = [{k: v for k, v in options.items() if k in allowed} for options in VARIANTS]
    return [{}, *filter(None, fitting)]


def assert_one_answer(files, users, method, **options):
    with graphrec.connect() as live, graphrec.connect() as whole:
        batch = whole.batch(n=10, method=method, users=users, **options)
        for user in users:
            expected = files.recommend(user, 10, method, **options)
            assert live.recommend(user, 10, method, **options) == expected, (user, method, options)
            rows = batch[batch["user"] == user]
            assert rows["item"].tolist() == [found.item for found in expected.items]
            assert rows["score"].tolist() == [found.score for found in expected.items]


@pytest.mark.parametrize("seed", [0, 1])
def test_every_method_agrees_on_a_generated_graph(database, seed):
    data = make_random_frames(seed, n_ratings=150 + 200 * seed)
    database.load(**{name: rows.sample(frac=1, random_state=seed) for name, rows in data.items()})
    files = Recommender(Graph.from_frames(**data))
    users = [*files.graph.users.ids[seed::9], "u38"]
    for method in RANKERS:
        for options in option_sets(method):
            assert_one_answer(files, users, method, **options)


@pytest.mark.data
def test_every_method_agrees_on_filmtrust(database, data_dir):
    paths = data_dir / "filmtrust" / "ratings.txt", data_dir / "filmtrust" / "trust.txt"
    database.load(*paths)
    files = graphrec.from_files(*paths)
    # Fitting is repeatable, and is tested with the method. One fit here serves both sides.
    files.models = database.models
    graph = files.graph
    trusting = np.flatnonzero(graph.trusts.get_row_lengths())[::90].astype(np.int32)
    for method in RANKERS:
        assert_one_answer(files, ["1", *graph.users.take(trusting)], method)


def test_filters_explanations_and_neighbours_agree_with_no_whole_fetch(database):
    items = pd.DataFrame(
        [(f"i{n}", f"Title {n}", "odd" if n % 2 else "even") for n in range(30)],
        columns=["item", "title", "categories"],
    )
    data = make_random_frames(2) | {"items": items}
    database.load(**data)
    files = Recommender(Graph.from_frames(**data))
    database.progress = watcher = RecordingProgress()

    for user in ("u1", "u2", "u39"):
        asked = {"method": "trust-cf-rw", "category": "odd", "exclude": ["i1"]}
        found = files.recommend(user, **asked)
        assert database.recommend(user, **asked) == found
        about = user, found.items[0].item, "trust-cf-rw"
        assert database.explain(*about) == files.explain(*about)
        for by in ("trust", "similarity", "walk"):
            assert database.neighbors(user, by) == files.neighbors(user, by)
    assert watcher.tasks == []


def test_a_subgraph_holds_only_the_neighbours_that_are_used(database):
    chain = [(f"u{n}", f"u{n + 1}", 1) for n in range(5)]
    database.load(**make_frames([(f"u{n}", f"i{n}", 3) for n in range(6)], chain))
    method = RANKERS["trust-bfs"]
    near = fetch_user_subgraph(
        database.store, "u0", method, method.resolve_settings({"trusted": 2})
    )
    assert (near.users.ids, near.items.ids) == (["u0", "u1", "u2"], ["i0", "i1", "i2"])


def test_heavy_users_and_items_are_fetched_in_bounded_queries(database, monkeypatch):
    monkeypatch.setattr("graphrec.storage.neo4j.subgraph.MAX_QUERY_ROWS", 200)
    ratings = [("reader", f"i{n}", n % 5 + 1) for n in range(500)]
    ratings += [(f"u{n}", "i0", n % 3 + 1) for n in range(700)]
    ratings += [(f"u{n}", f"i{n + 1}", n % 4 + 1) for n in range(700)]
    links = [("fan", f"u{n}", 1) for n in range(500)] + [("u1", "reader", 1), ("u2", "fan", 1)]
    data = make_frames(ratings, links)
    database.load(**data)
    files = Recommender(Graph.from_frames(**data))
    for method in ("trust-cf", "trust-cf-rw", "trustwalker-list"):
        assert_one_answer(files, ["reader", "fan", "u1", "u2"], method)


@pytest.mark.parametrize("tie_length", [6, 150])
def test_ties_at_the_cut_go_by_id_whatever_the_order_of_nodes(database, cypher, tie_length):
    tied_ids = [f"t{n:03}" for n in range(tie_length)]
    cypher("UNWIND $ids AS id CREATE (:Item {id: id})", ids=tied_ids[::-1])
    ratings = [(user, item, v) for user in ("ana", "bo") for item, v in (("x", 5), ("y", 1))]
    ratings += [("bo", "top", 5), ("bo", "low", 2), *(("bo", id_, 4) for id_ in tied_ids)]
    data = make_frames(ratings, [("ana", "bo", 1)])
    database.load(**data)
    files = Recommender(Graph.from_frames(**data))
    method = RANKERS["cf-user"]
    with graphrec.connect() as live:
        subgraph = fetch_user_subgraph(live.store, "ana", method, method.resolve_settings({}), 3)
        assert subgraph.items.ids == [*tied_ids, "top", "x", "y"]
        for name in ("cf-user", "trust-bfs"):
            first_page = files.recommend("ana", 1, name)
            for options in ({}, {"exclude": ["top", "t000"]}, {"cursor": first_page.next_cursor}):
                for n in (1, 3):
                    expected = files.recommend("ana", n, name, **options)
                    assert live.recommend("ana", n, name, **options) == expected
        assert live.replica.graph is None


@pytest.mark.parametrize("method", ["auto", "cf-user", "trust-bfs"])
def test_an_unknown_user_is_refused(database, method):
    database.rate("007", "x", 5)
    with pytest.raises(graphrec.NotFoundError, match="no user '7'"):
        database.recommend("7", method=method)
