"""Building the results of `explain` and `neighbors`."""

import numpy as np

from graphrec.api.reasons import explain_items
from graphrec.api.results import Contributor, Explanation, Neighbor
from graphrec.api.views import UserView
from graphrec.graph import Graph
from graphrec.graph.traversal import find_bfs_predecessors
from graphrec.methods.base import Ranker
from graphrec.methods.explanations import RelationType, ScoreAttribution, summarize_attribution
from graphrec.methods.knn.user_knn import Neighborhood
from graphrec.retrieval.neighbors import NO_TRUST
from graphrec.runtime.dtypes import IndexArray

MAX_CO_RATED_ITEMS = 5
# The public values of `Contributor.tie`.
TIE_NAMES = {
    RelationType.TRUSTED: "trusted",
    RelationType.TRUSTS_USER: "trusts_user",
    RelationType.TRUSTED_INDIRECTLY: "trusted_indirectly",
    RelationType.SIMILAR: "similar",
    RelationType.SAME_CIRCLE: "same_circle",
    RelationType.CO_RATED: "co_rated",
}


def build_explanation(
    ranker: Ranker, view: UserView, method_name: str, item_id: str, max_contributors: int
) -> Explanation:
    """Explain the score of `item_id` for the user of `view`, listing up to `max_contributors`."""
    graph, user_id = view.graph, view.user_id or ""
    user, item = ranker.graph.get_user_index(user_id), ranker.graph.get_item_index(item_id)
    obstacle = _find_obstacle(graph, ranker.graph, user, item)
    score = None if obstacle else ranker.score(user, item)
    people: list[Contributor] = []
    n_people = 0
    if score is not None:
        items = np.array([item], np.int32)
        attribution, (reason,) = explain_items(ranker, graph, user, items)
        summary = summarize_attribution(graph, user, items, attribution)
        named_entry = int(summary.named_entries[0]) if ranker.names_contributors else -1
        people = _list_contributors(
            graph, user, attribution, summary.relations, named_entry, max_contributors
        )
        n_people = len(attribution.users)
    else:
        cause = obstacle or "this method finds nothing that leads from the user to it"
        reason = f"not recommended: {cause}"
    title = graph.catalog.titles.get(item_id)
    return Explanation(user_id, item_id, title, method_name, score, reason, n_people, people)


def list_neighbors(ranker: Neighborhood, user: int) -> list[Neighbor]:
    """Return the trust neighbors of `user` if `ranker` has any, or else the similar users."""
    graph = ranker.graph
    similar, trusted = ranker.get_neighborhoods(user)
    if ranker.trust_strategy != NO_TRUST:
        users, weights = trusted
        depths: list[int | None] = [
            len(path) - 1 for path in _find_shortest_paths(graph, user, users)
        ]
    else:
        users, weights = similar
        depths = [None] * len(users)
    neighbors = map(
        Neighbor, graph.users.take(users), weights.round(9).tolist(), depths, strict=True
    )
    return sorted(neighbors, key=lambda neighbor: -neighbor.weight)


def _find_obstacle(rating_graph: Graph, scored_graph: Graph, user: int, item: int) -> str | None:
    """Return why `item` cannot be listed for `user` whatever its score, if it cannot."""
    user_id, item_id = scored_graph.users[user], scored_graph.items[item]
    if rating_graph.ratings.find(user, item)[1]:
        return "the user has already rated it"
    if item_id in scored_graph.catalog.unavailable:
        return "it is unavailable"
    if item_id in scored_graph.community.get_dismissed(user_id):
        return "the user has dismissed it"
    if scored_graph.ratings.find(user, item)[1]:
        return "the user already has an event on it"
    return None


def _list_contributors(
    graph: Graph,
    user: int,
    attribution: ScoreAttribution,
    verified_relations: IndexArray,
    named_entry: int,
    max_contributors: int,
) -> list[Contributor]:
    """Return the top contributors by share, always including `named_entry` unless it is -1."""
    total = np.abs(attribution.contributions).sum()
    shares = (attribution.contributions / (total or 1.0)).round(9)
    order = np.lexsort((graph.users.order.get_keys(attribution.users), -shares))[:max_contributors]
    if named_entry >= 0 and named_entry not in order:
        order[-1] = named_entry
    users, relations = attribution.users[order], verified_relations[order]
    reachable_users = users[
        (relations == RelationType.TRUSTED) | (relations == RelationType.TRUSTED_INDIRECTLY)
    ]
    paths = dict(
        zip(
            reachable_users.tolist(),
            _find_shortest_paths(graph, user, reachable_users),
            strict=True,
        )
    )
    contributors = []
    for entry, contributor, relation in zip(
        order, users.tolist(), map(RelationType, relations.tolist()), strict=True
    ):
        path = paths.get(contributor) or _find_undirected_path(graph, user, contributor, relation)
        co_rated = _find_co_rated_items(graph, user, contributor)
        contributors.append(
            Contributor(
                graph.users[contributor],
                float(attribution.ratings[entry]),
                float(shares[entry]),
                TIE_NAMES[relation],
                [graph.users[step] for step in path],
                graph.items.take(co_rated[:MAX_CO_RATED_ITEMS]),
                len(co_rated),
            )
        )
    return contributors


def _find_shortest_paths(graph: Graph, user: int, targets: IndexArray) -> list[list[int]]:
    """Return a shortest trust path from `user` to each of `targets`, which must be reachable."""
    predecessors = find_bfs_predecessors(graph.adjacency.trusts, user, targets)
    paths = []
    for target in targets.tolist():
        path = [target]
        while path[-1] != user:
            path.append(int(predecessors[path[-1]]))
        paths.append(path[::-1])
    return paths


def _find_undirected_path(
    graph: Graph, user: int, contributor: int, relation: RelationType
) -> list[int]:
    """Return a path to `contributor` whose links may point either way, or [] if there is none."""
    if relation == RelationType.TRUSTS_USER:
        return [user, contributor]
    if relation == RelationType.SAME_CIRCLE:
        for user_links in (graph.trusts, graph.trusters):
            for contributor_links in (graph.trusts, graph.trusters):
                common = np.intersect1d(
                    user_links.get_row_indices(user), contributor_links.get_row_indices(contributor)
                )
                if len(common):
                    return [user, min(common.tolist(), key=graph.users.order.get_key), contributor]
    return []


def _find_co_rated_items(graph: Graph, user: int, contributor: int) -> IndexArray:
    """Return the items that both users rated, by ascending rating difference."""
    ratings = graph.ratings
    items, user_entries, other_entries = np.intersect1d(
        ratings.get_row_indices(user),
        ratings.get_row_indices(contributor),
        assume_unique=True,
        return_indices=True,
    )
    differences = (
        ratings.values[ratings.get_row_slice(user)][user_entries]
        - ratings.values[ratings.get_row_slice(contributor)][other_entries]
    )
    return np.asarray(items[np.lexsort((user_entries, np.abs(differences).round(9)))], np.int32)
