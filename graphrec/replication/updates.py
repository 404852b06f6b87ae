"""The messages by which a replica's graph is reproduced, in its own process or in a worker."""

from collections.abc import Sequence
from typing import BinaryIO, NamedTuple, Protocol

from graphrec.graph import Graph
from graphrec.graph.editor import edit_graph
from graphrec.graph.mutations import Operation


class GraphUpdate(NamedTuple):
    """The `operations` that lead to a graph with these sequence numbers."""

    operations: list[Operation]
    sequence: int
    deletion_sequence: int

    def apply_to(self, graph: Graph) -> Graph:
        with edit_graph(graph) as editor:
            for operation in self.operations:
                editor.apply(operation)
            return editor.build(sequence=self.sequence, deletion_sequence=self.deletion_sequence)


class GraphBase(NamedTuple):
    """A compact graph, and an open snapshot of it for `map_snapshot` if one could be written."""

    graph: Graph
    snapshot_file: BinaryIO | None


class ReplicaListener(Protocol):
    """Called in order under the replica's lock, before a write is acknowledged. Must not block."""

    def on_reset(self, base: GraphBase, updates: Sequence[GraphUpdate]) -> None:
        """The graph is now `base` followed by `updates`. Duplicate the file to keep it open."""

    def on_update(self, update: GraphUpdate) -> None:
        """The graph has advanced by `update`."""
