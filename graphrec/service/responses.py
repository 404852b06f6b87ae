"""The responses that have no class in the Python API."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from graphrec.api.related import SimilarItemList

# A write's response holds its sequence, and a request may pass one to demand that write.
SEQUENCE_HEADER = "Graphrec-Sequence"


class WriteResponse(NamedTuple):
    """The write is committed to Neo4j. `changed` is false if it left the graph as it was."""

    changed: bool


class Health(NamedTuple):
    """Reads continue while degraded. If a token is set, `detail` requires it."""

    status: Literal["ok", "degraded"]
    neo4j: Literal["up", "down", "none"]
    detail: str | None


@dataclass(frozen=True)
class SimilarItemsResponse(SimilarItemList):
    """`notes` says why a list is short. An event that the list led to may carry `request_id`."""

    request_id: str
