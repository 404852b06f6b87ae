"""The demo: a small synthetic community of readers in a separate Neo4j server."""

from concurrent.futures import ThreadPoolExecutor

from graphrec.api.database import Database, connect
from graphrec.api.recommender import Recommender
from graphrec.datasets.demo import NEWCOMER, build_demo_frames
from graphrec.graph import Graph
from graphrec.runtime.progress import SILENT, Progress


def demo(*, progress: Progress = SILENT) -> Database:
    """Reset the demo's database to its initial data and return it. NEO4J_URI is ignored."""
    frames = build_demo_frames()
    # On the first run, the ranker compiles while Neo4j downloads and starts.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(Recommender(Graph.from_frames(*frames)).recommend, NEWCOMER)
        database = connect(demo=True, progress=progress)
    # Suppress the load's progress, whose deletion step could be mistaken for data loss.
    database.progress = SILENT
    try:
        with progress.task("Loading the demo's community"):
            database.load(*frames, replace=True)
    except BaseException:
        database.close()
        raise
    database.progress = progress
    return database
