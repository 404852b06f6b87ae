"""A user's two-hop trust network, truncated to a size that the explorer can draw legibly."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphrec.graph import Graph
from graphrec.service.browsing import sort_links

MAX_TRUSTEES = 12
MAX_TRUSTERS = 8
MAX_FIRST_HOP_USERS = 16
MAX_SECOND_HOP_USERS = 24
MAX_SECOND_HOP_USERS_PER_TRUSTEE = 7

Direction = Literal["out", "in", "both"]


@dataclass(frozen=True)
class NetworkMember:
    """`via` is one link nearer the user. Trust runs `out` from them, `in` to them, or `both`."""

    user: str
    via: str
    direction: Direction


@dataclass(frozen=True)
class EgoNetwork:
    """The user's strongest links, and the strongest of those whom they trust.

    Of the members and the users in `include`, `trusted` lists those whom the user trusts, and
    `followers` those who trust the user.
    """

    user: str
    members: list[NetworkMember]
    trusted: list[str]
    followers: list[str]


def build_ego_network(graph: Graph, user_id: str, include: Collection[str] = ()) -> EgoNetwork:
    """Return the network of `user_id`, without the users whom they block."""
    user_index = graph.get_user_index(user_id)
    blocked = graph.users.find_all(list(graph.community.get_blocked(user_id)))
    trustees, _ = sort_links(graph, graph.trusts, user_index)
    trusters, _ = sort_links(graph, graph.trusters, user_index)
    # A user who is trusted directly is never shown as a follower or at the second hop.
    visited = np.concatenate(([user_index], trustees, blocked))
    top_trustees = trustees[:MAX_TRUSTEES].tolist()
    truster_limit = min(MAX_FIRST_HOP_USERS - len(top_trustees), MAX_TRUSTERS)
    top_trusters = trusters[~np.isin(trusters, visited)][:truster_limit]
    edges = [(member, user_index) for member in (*top_trustees, *top_trusters.tolist())]
    visited = np.concatenate((visited, top_trusters))
    for trustee in top_trustees:
        candidates, _ = sort_links(graph, graph.trusts, trustee)
        limit = min(MAX_SECOND_HOP_USERS // len(top_trustees), MAX_SECOND_HOP_USERS_PER_TRUSTEE)
        second_hop = candidates[~np.isin(candidates, visited)][:limit]
        edges += [(member, trustee) for member in second_hop.tolist()]
        visited = np.concatenate((visited, second_hop))
    members = [_build_member(graph, member, parent) for member, parent in edges]
    drawn = graph.users.find_all([*(member.user for member in members), *include])
    trusted, followers = (
        graph.users.take(linked[np.isin(linked, drawn)]) for linked in (trustees, trusters)
    )
    return EgoNetwork(user_id, members, trusted, followers)


def _build_member(graph: Graph, member: int, parent: int) -> NetworkMember:
    has_outgoing = graph.trusts.find(parent, member)[1]
    has_incoming = graph.trusts.find(member, parent)[1]
    direction: Direction = "in" if not has_outgoing else "both" if has_incoming else "out"
    return NetworkMember(graph.users[member], graph.users[parent], direction)
