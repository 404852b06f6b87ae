"""Compiled breadth-first search."""

import numpy as np

from graphrec.graph.csr import CSRMatrix
from graphrec.graph.csr_kernels import get_row_bounds, get_row_count
from graphrec.runtime.dtypes import IndexArray
from graphrec.runtime.jit import kernel


@kernel
def find_bfs_predecessors(trusts: CSRMatrix, source: int, targets: IndexArray) -> IndexArray:
    """Return each user's predecessor on a shortest path from `source`, with shape (n_users,).

    `source` is its own predecessor, and an unvisited user has -1. The search stops as soon as
    every user in `targets` is visited.
    """
    predecessors = np.full(get_row_count(trusts), -1, np.int32)
    queue = np.empty(len(predecessors), np.int32)
    predecessors[source] = queue[0] = source
    head, tail, next_target = 0, 1, 0
    while head < tail:
        while next_target < len(targets) and predecessors[targets[next_target]] >= 0:
            next_target += 1
        if next_target == len(targets):
            break
        user = queue[head]
        for offset in range(*get_row_bounds(trusts, user)):
            trustee = trusts.indices[offset]
            if predecessors[trustee] < 0:
                predecessors[trustee], queue[tail] = user, trustee
                tail += 1
        head += 1
    return predecessors
