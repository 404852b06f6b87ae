"""The immutable graph that every method reads, and its mutations."""

from graphrec.graph.catalog import Catalog
from graphrec.graph.community import Community
from graphrec.graph.graph import Edges, Graph
lazy from graphrec.graph.export import export_graph

__all__ = ["Catalog", "Community", "Edges", "Graph", "export_graph"]
