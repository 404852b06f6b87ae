"""Batch recommendation, as a stream of Arrow tables."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from graphrec.api.views import UserView
from graphrec.graph import Graph
from graphrec.graph.personalization import needs_personal_graph
from graphrec.methods.base import RankedLists, Ranker
from graphrec.runtime.cluster import run_jobs
from graphrec.runtime.dtypes import BoolArray, IndexArray
from graphrec.runtime.parallel import split_into_slices
from graphrec.runtime.progress import Progress

_ID_TYPE = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema({"user": _ID_TYPE, "rank": pa.int32(), "item": _ID_TYPE, "score": pa.float64()})
ROWS_PER_JOB = 50_000
MAX_USERS_PER_JOB = 1_000


def generate_ranked_lists(
    bind_ranker: Callable[[str | None], Ranker],
    users: IndexArray,
    n: int,
    filter_mask: BoolArray | None,
    cluster: str | None,
    progress: Progress,
) -> Iterator[tuple[IndexArray, RankedLists]]:
    """Yield consecutive parts of `users`, each with their top `n` items in `filter_mask`.

    `bind_ranker` returns the ranker for a user id, or the shared one for None. Users with blocks,
    dismissals or private ratings are ranked one at a time, in this process.
    """
    ranker = bind_ranker(None)
    graph = ranker.graph
    allowed = UserView(graph, None).restrict_mask(filter_mask)
    is_personal = np.zeros(len(graph.users), np.bool_)
    if not graph.community.is_empty:
        is_personal[users] = [
            needs_personal_graph(graph, user_id) or user_id in graph.community.dismissals.by_source
            for user_id in graph.users.take(users)
        ]

    def rank_personally(user: int) -> RankedLists:
        user_id = graph.users[user]
        mask = UserView(graph, user_id).restrict_mask(filter_mask)
        return bind_ranker(user_id).rank(np.array([user]), n, mask)

    users_per_job = min(MAX_USERS_PER_JOB, max(1, ROWS_PER_JOB // n))
    jobs = [users[part] for part in split_into_slices(len(users), users_per_job)]
    short_list_count = 0
    with progress.task("Recommending", len(users)) as advance:
        shared_jobs = [job[~is_personal[job]] for job in jobs]
        results = run_jobs(_rank_users, (ranker, n, allowed), shared_jobs, cluster)
        for shared_lists, job in zip(results, jobs, strict=True):
            personal_lists = list(map(rank_personally, job[is_personal[job]].tolist()))
            lists = _merge_lists(shared_lists, personal_lists, is_personal[job])
            short_list_count += int((np.diff(lists.indptr) < n).sum())
            yield job, lists
            advance(len(job))
    if short_list_count:
        progress.note(
            f"{short_list_count:,} of {len(users):,} users got fewer than {n:,} items, because "
            "the method found no more for them. `recommend` gives the cause for one user."
        )


def convert_to_tables(
    graph: Graph, parts: Iterable[tuple[IndexArray, RankedLists]]
) -> Iterator[pa.Table]:
    """Yield a table in SCHEMA for each of `parts`, which hold indices into `graph`."""
    user_ids, item_ids = (pa.array(ids.ids, pa.string()) for ids in (graph.users, graph.items))
    for users, lists in parts:
        lengths = np.diff(lists.indptr)
        ranks = np.arange(1, len(lists.items) + 1) - np.repeat(lists.indptr[:-1], lengths)
        columns = [
            pa.DictionaryArray.from_arrays(np.repeat(users, lengths), user_ids, safe=False),
            ranks.astype(np.int32),
            pa.DictionaryArray.from_arrays(lists.items, item_ids, safe=False),
            lists.scores,
        ]
        yield pa.table(columns, schema=SCHEMA)


def concatenate_to_frame(tables: Iterable[pa.Table]) -> pd.DataFrame:
    """Concatenate `tables` to one DataFrame, with the ids decoded to text."""
    decoded_schema = pa.schema(
        [field.with_type(pa.string()) if field.type == _ID_TYPE else field for field in SCHEMA]
    )
    combined = pa.concat_tables(
        [decoded_schema.empty_table(), *(table.cast(decoded_schema) for table in tables)]
    )
    return pd.DataFrame(combined.to_pandas())


def _merge_lists(
    shared: RankedLists, personal: list[RankedLists], is_personal: BoolArray
) -> RankedLists:
    """Interleave the lists in `shared` with the single lists in `personal`, by `is_personal`."""
    if not personal:
        return shared
    rows = ((shared.items[a:b], shared.scores[a:b]) for a, b in pairwise(shared.indptr))
    personal_rows = ((ranked.items, ranked.scores) for ranked in personal)
    items, scores = zip(
        *(next(personal_rows if flag else rows) for flag in is_personal), strict=True
    )
    indptr = np.cumsum([0, *map(len, items)], dtype=np.int64)
    return RankedLists(indptr, np.concatenate(items), np.concatenate(scores))


def _rank_users(shared: tuple[Ranker, int, BoolArray | None], users: IndexArray) -> RankedLists:
    ranker, n, allowed = shared
    return ranker.rank(users, n, allowed)
