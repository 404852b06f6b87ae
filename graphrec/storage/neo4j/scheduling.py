"""Splitting edges between two concurrent writers whose transactions do not wait for each other.

A schedule is a list of rounds that run in sequence. A round is a list of partitions that run
concurrently, and a partition is an ascending array of row indices.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np

from graphrec.runtime.dtypes import IndexArray, Int64Array
from graphrec.runtime.parallel import split_into_slices

type Schedule = list[list[Int64Array]]


def schedule_ratings(users: IndexArray) -> Schedule:
    """Return one round of two partitions that share none of the sorted `users`.

    They share items, which Neo4j locks only while it commits.
    """
    boundary = users.searchsorted(users[len(users) // 2])
    return [np.split(np.arange(len(users)), [boundary])]


def schedule_links(sources: IndexArray, targets: IndexArray) -> Schedule:
    """Return three rounds, in each of which the two partitions share no user at either end.

    A transaction locks its sources first and its targets on commit, so overlapping ones would
    deadlock. Users form four groups, which are paired as in a round-robin tournament.
    """
    source_groups = sources % 4
    opponents = np.maximum(source_groups ^ targets % 4, 1)
    schedule = []
    for opponent in (1, 2, 3):
        is_in_round = opponents == opponent
        is_first = (source_groups == 0) | (source_groups == opponent)
        schedule.append([np.flatnonzero(is_in_round & side) for side in (is_first, ~is_first)])
    return schedule


def run_schedule(
    schedule: Schedule, batch_size: int, write_batch: Callable[[Int64Array], None]
) -> None:
    """Call `write_batch` on each batch. After an error, no further batch starts."""
    is_cancelled = threading.Event()

    def write_partition(rows: Int64Array) -> None:
        for batch in split_into_slices(len(rows), batch_size):
            if not is_cancelled.is_set():
                write_batch(rows[batch])

    with ThreadPoolExecutor(2, "graphrec-load") as executor:
        try:
            for partitions in schedule:
                for future in as_completed(
                    [executor.submit(write_partition, p) for p in partitions]
                ):
                    future.result()
        finally:
            is_cancelled.set()
