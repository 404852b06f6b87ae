import math

from graphrec.graph import Graph
from graphrec.io import ReadOptions, read_dataset


def list_rows(frame):
    """Return sorted tuples, with None for a missing cell."""
    return sorted(
        tuple(None if isinstance(cell, float) and math.isnan(cell) else cell for cell in row)
        for row in frame.itertuples(index=False)
    )


def dump_graph(graph):
    """Return all of `graph` as plain values."""
    return [list(graph.users), *map(list_rows, graph.to_frames())]


class ReadResult:
    """The result of reading files with the specified text or bytes."""

    def __init__(self, directory, ratings=None, trust=None, items=None, **options):
        texts = {"ratings": ratings, "trust": trust, "items": items}
        paths = [
            None if text is None else write_file(directory / name, text)
            for name, text in texts.items()
        ]
        dataset = read_dataset(*paths, ReadOptions(**options))
        self.dataset = dataset
        self.graph, self.report = Graph.from_dataset(dataset), dataset.report
        self.notes = "\n".join(dataset.report.notes)
        self.users, self.timed_ratings, self.trust, self.items = dump_graph(self.graph)
        self.ratings = [row[:3] for row in self.timed_ratings]
        self.times = [row[3] for row in self.timed_ratings]


def write_file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
