"""Stored records that another client wrote in a form that graphrec cannot read."""

from typing import NamedTuple


class MalformedRecord(NamedTuple):
    """A node or relationship that was skipped, wholly or in one property.

    `kind` is its label or type. `ids` holds a node's id, or a relationship's source and target.
    `is_mapped` means that it is in a mapped graph, where graphrec cannot repair it.
    """

    kind: str
    ids: tuple[str, ...]
    problem: str
    is_mapped: bool = False

    def get_user_ids(self) -> tuple[str, ...]:
        return {"RATED": self.ids[:1], "TRUSTS": self.ids, "User": self.ids}.get(self.kind, ())

    def describe(self) -> str:
        """Return a sentence that identifies the record and states the remedy."""
        if len(self.ids) < 2:
            name = "".join(f" {node_id!r}" for node_id in self.ids)
            return f"The {self.kind}{name} in Neo4j {self.problem}."
        command = "rate" if self.kind == "RATED" else "trust"
        remedy = f"Rewrite it with `graphrec {command}`, or delete it with `graphrec un{command}`."
        return (
            f"The {self.kind} relationship from {self.ids[0]!r} to {self.ids[1]!r} in Neo4j "
            f"{self.problem}. {'Correct it with Cypher.' if self.is_mapped else remedy}"
        )


def summarize_malformed(records: tuple[MalformedRecord, ...]) -> str:
    """Return a note that counts `records` and names no user, so that any caller may see it."""
    noun = "record" if len(records) == 1 else "records"
    return f"Skipped {len(records):,} malformed {noun} in Neo4j; `graphrec stats` has the details."
