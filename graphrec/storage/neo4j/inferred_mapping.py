"""The result of `infer-mapping`, and its form as a commented mapping file."""

from dataclasses import dataclass
from typing import Any

lazy import pandas as pd

from graphrec.storage.neo4j.mapping import GraphMapping, quote_toml_string

MAX_LISTED_ALTERNATIVES = 8


@dataclass(frozen=True)
class InferredMapping:
    """A mapping, with what a person needs in order to check it.

    Attributes:
        counts: The number of users, items, rating relationships and trust relationships.
        alternatives: By key, such as `rating.type`, the other plausible values as display text.
        notes: Missing indexes, and nodes with missing or duplicate ids.
    """

    mapping: GraphMapping
    counts: dict[str, int]
    alternatives: dict[str, list[str]]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "mapping": self.mapping.to_dict(),
            "counts": self.counts,
            "alternatives": self.alternatives,
            "notes": self.notes,
        }

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (f"{name}.{key}", value if isinstance(value, str) else format_toml_value(value))
            for name, table in self.mapping.to_dict().items()
            for key, value in table.items()
        ]
        return pd.DataFrame(rows, columns=["key", "value"])

    def to_toml(self) -> str:
        """Return a mapping file, with the counts, alternatives and notes as comments."""
        summary = (
            "{users:,} users, {items:,} items, {ratings:,} ratings and {trusts:,} trust links."
        )
        lines = [_format_comment(text) for text in (summary.format_map(self.counts), *self.notes)]
        for name, table in self.mapping.to_dict().items():
            lines += ["", f"[{name}]"]
            unset_keys = [
                path.partition(".")[2] for path in self.alternatives if path.startswith(f"{name}.")
            ]
            for key in dict.fromkeys([*table, *unset_keys]):
                if key in table:
                    lines.append(f"{key} = {format_toml_value(table[key])}")
                choices = self.alternatives.get(f"{name}.{key}", [])
                prefix = "  or " if key in table else f"{key} could be "
                lines += [_format_comment(prefix + c) for c in choices[:MAX_LISTED_ALTERNATIVES]]
                if (omitted_count := len(choices) - MAX_LISTED_ALTERNATIVES) > 0:
                    lines.append(f"#   and {omitted_count:,} more, which --format json lists")
        return "\n".join(lines) + "\n"


def format_toml_value(value: str | dict[str, str]) -> str:
    """Return `value` as a TOML string or inline table."""
    if isinstance(value, str):
        return quote_toml_string(value)
    return "{ " + ", ".join(f"{k} = {quote_toml_string(v)}" for k, v in value.items()) + " }"


def _format_comment(text: str) -> str:
    """Return `text` as one comment line, even if a name in it has a line break."""
    return "# " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
