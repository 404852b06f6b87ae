"""Run by graphrec 0.1 as `python legacy_homes.py DIRECTORY`, to write homes in several states.

For each state it writes the home `<state>/`, and the expected graph `<state>.json`.
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pandas as pd
import psutil

import graphrec

IDS = ["007", "7", "1e5", "NA", 'a,"b"', "=1+1", "'=2", "-3", "back\\", "山田", "🙂"]


def serialize_graph(recommender):
    """Return every node and edge with its attributes, using only the API of both versions."""
    graph = recommender.to_networkx()
    elements = [*graph.nodes(data=True), *graph.edges(data=True)]
    return sorted(json.dumps(element, sort_keys=True) for element in elements)


def make_frames():
    pairs = list(enumerate(pairwise(IDS)))
    ratings = [(a, b, 1 + n / 3, 1e9 + n / 4 if n % 3 else None) for n, (a, b) in pairs]
    trust = [(a, b, 0.1 + n) for n, (a, b) in pairs]
    items = [("7", '=SUM(A1), "x"', "drama|sci-fi"), ("unrated", "Title", None)]
    return (
        pd.DataFrame(ratings, columns=["user", "item", "rating", "time"]),
        pd.DataFrame(trust, columns=["truster", "trustee", "weight"]),
        pd.DataFrame(items, columns=["item", "title", "categories"]),
    )


def write_homes(output_directory):
    home = output_directory / "running"
    os.environ["GRAPHREC_HOME"] = str(home)

    def save_expected(state, recommender):
        (output_directory / f"{state}.json").write_text(json.dumps(serialize_graph(recommender)))

    with graphrec.connect() as database:
        database.load(*make_frames())
        database.rate("isolated", "7", 1)
        database.unrate("isolated", "7")
        database.export(output_directory / "export")
        save_expected("stopped", database)
    graphrec.stop_server()
    shutil.copytree(home, output_directory / "stopped")

    with graphrec.connect() as database:
        # No checkpoint follows, so this write is only in the transaction log.
        database.rate("last", "write", 5)
        save_expected("killed", database)
    server = psutil.Process(graphrec.server_status()["pid"])
    server.kill()
    server.wait(30)
    shutil.copytree(home, output_directory / "killed")

    ratings, trust, _ = (frame.head(3) for frame in make_frames())
    save_expected("swapping", graphrec.Recommender(graphrec.Graph.from_frames(ratings, trust)))
    with (
        graphrec.connect() as database,
        mock.patch("graphrec.store.bulk.IMPORT_PAYS_FROM", 0),
        mock.patch("graphrec.localdb.folder.ServerFolder.take_imported", side_effect=SystemExit),
        suppress(SystemExit),
    ):
        database.load(ratings, trust, replace=True)
    home.rename(output_directory / "swapping")

    with graphrec.demo() as database:
        database.rate("nadia", "a-new-book", 4)
        database.recommend("nadia")
        save_expected("running", database)


if __name__ == "__main__":
    write_homes(Path(sys.argv[1]))
