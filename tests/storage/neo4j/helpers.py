"""Small data sets, and graphs in a form that compares with ==."""

from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pandas as pd

from graphrec.runtime.progress import Progress
from tests.graphs import generate_rows

ODD_IDS = [
    "007",
    "7",
    "1e5",
    "NA",
    "null",
    'a,"b"',
    "=1+1",
    " x ",
    "back\\",
    "山田",
    "🙂",
    "\uffff",
]


def make_frames(ratings, trust=()):
    return {
        "ratings": pd.DataFrame(
            ratings, columns=["user", "item", "rating", "time"][: len(ratings[0])]
        ),
        "trust": pd.DataFrame(trust, columns=["truster", "trustee", "weight"]) if trust else None,
    }


def make_random_frames(seed, **sizes):
    return make_frames(*generate_rows(seed, **sizes))


def make_unusual_frames():
    """Return frames with edge-case ids, times, weights, a catalog and a user with no rating."""
    pairs = list(pairwise(ODD_IDS))
    ratings = [(a, b, n / 3 - 1, 1e9 + n / 4 if n % 3 else None) for n, (a, b) in enumerate(pairs)]
    items = pd.DataFrame(
        [("7", '=SUM(A1), "x"', "drama|sci-fi"), ("NA", None, "drama"), ("unrated", "Titel", None)],
        columns=["item", "title", "categories"],
    )
    return make_frames(ratings, [(a, b, 0.1 + n) for n, (a, b) in enumerate(pairs)]) | {
        "items": items
    }


def get_contents(graph):
    has_times = graph.times is not None and not np.isnan(graph.times).all()
    return {
        "users": graph.users.ids,
        "items": graph.items.ids,
        "rows": [[array.tolist() for array in matrix[:3]] for matrix in graph.adjacency],
        "times": list(map(repr, graph.times.tolist())) if has_times else None,
        "titles": dict(graph.catalog.titles),
        "categories": dict(graph.catalog.categories),
        "descriptions": dict(graph.catalog.descriptions),
        "added_at": dict(graph.catalog.added_at),
        "unavailable": sorted(graph.catalog.unavailable),
        **graph.community.to_rows(),
    }


def fetch_contents(database):
    """Return the contents of the graph in Neo4j, bypassing the replica and the snapshot."""
    return get_contents(database.store.fetch_graph())


def fetch_ratings(database):
    """Return {(user, item): (rating, time or None)} from Neo4j."""
    ratings = database.store.fetch_graph().to_frames()[0]
    return {
        (user, item): (rating, None if np.isnan(at) else at)
        for user, item, rating, at in ratings.itertuples(index=False)
    }


def fetch_links(database):
    """Return {(truster, trustee): weight} from Neo4j."""
    links = database.store.fetch_graph().to_frames()[1].itertuples(index=False)
    return {(source, target): weight for source, target, weight in links if weight > 0}


def make_trust_frame(*rows):
    return pd.DataFrame(rows, columns=["truster", "trustee", "weight"][: len(rows[0])])


class RecordingProgress(Progress):
    """Records notes and task descriptions, and calls `on_advance` with the description."""

    def __init__(self, on_advance=lambda task: None):
        self.notes, self.tasks, self._on_advance = [], [], on_advance

    @contextmanager
    def task(self, description, total=None):
        self.tasks.append(description)
        yield lambda amount: self._on_advance(description)

    def note(self, message):
        self.notes.append(message)
