"""Adding reasons to the lists of `batch`, so that they can be stored in Neo4j."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from graphrec.api.reasons import explain_items
from graphrec.api.views import UserView
from graphrec.graph import Graph
from graphrec.methods.base import RankedLists, Ranker
from graphrec.methods.explanations import summarize_attribution
from graphrec.runtime.dtypes import IndexArray
from graphrec.storage.neo4j.write_back import StoredList


def explain_lists(
    bind_ranker: Callable[[str], Ranker],
    get_view: Callable[[Ranker, str], UserView],
    graph: Graph,
    users: IndexArray,
    lists: RankedLists,
) -> Iterator[StoredList]:
    """Yield the list of each of `users` in `graph`, with the reasons that `recommend` gives.

    `bind_ranker` returns the ranker for a user id, and `get_view` what that user may see.
    """
    for user, (start, end) in zip(users.tolist(), pairwise(lists.indptr), strict=True):
        user_id, items = graph.users[user], lists.items[start:end]
        if not len(items):
            yield StoredList(user_id, [], [], [], [])
            continue
        ranker = bind_ranker(user_id)
        rating_graph = get_view(ranker, user_id).graph
        attribution, reasons = explain_items(ranker, rating_graph, user, items)
        entries = summarize_attribution(rating_graph, user, items, attribution).named_entries
        named_users = [
            graph.users[attribution.users.item(entry)]
            if entry >= 0 and ranker.names_contributors
            else None
            for entry in entries.tolist()
        ]
        scores = lists.scores[start:end].tolist()
        yield StoredList(user_id, graph.items.take(items), scores, reasons, named_users)
