"""A mapping from graphrec's schema to the labels, types and properties of an existing graph."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, asdict, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Literal
lazy import difflib
lazy import tomllib

from graphrec.errors import InputError

MAPPING_VARIABLE = "GRAPHREC_MAPPING"
MAX_FILE_BYTES = 1 << 20
READ_ONLY_MESSAGE = (
    "Nothing was changed: a mapped graph belongs to another application, so graphrec only reads "
    "it. Write to it with Cypher, or run without --mapping and GRAPHREC_MAPPING to use "
    "graphrec's own graph."
)

type Direction = Literal["outgoing", "incoming", "both"]
_ALLOWED_VALUES = {"direction": ("outgoing", "incoming", "both"), "repeats": ("latest", "sum")}


@dataclass(frozen=True)
class UserMapping:
    label: str
    id: str


@dataclass(frozen=True)
class CategoryMapping:
    """Categories as nodes with `label` and the property `name`, linked to an item by `type`."""

    type: str
    label: str
    name: str
    direction: Direction = "outgoing"


@dataclass(frozen=True)
class ItemMapping:
    """`categories` names a property, or describes linked nodes."""

    label: str
    id: str
    title: str | None = None
    categories: str | CategoryMapping | None = None


@dataclass(frozen=True)
class RatingMapping:
    """`direction` is as seen from the user. With no `value` property, each rating is 1."""

    type: str
    value: str | None = None
    time: str | None = None
    direction: Direction = "outgoing"
    repeats: Literal["latest", "sum"] = "latest"


@dataclass(frozen=True)
class TrustMapping:
    """`direction` is as seen from the truster. `time` selects among repeated links."""

    type: str
    weight: str | None = None
    time: str | None = None
    direction: Direction = "outgoing"


@dataclass(frozen=True)
class GraphMapping:
    """The tables of a mapping file. Elsewhere, None stands for graphrec's own schema."""

    user: UserMapping
    item: ItemMapping
    rating: RatingMapping
    trust: TrustMapping | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the tables as `parse_mapping` accepts them, without the keys that are unset."""
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None})

    def sums_repeats(self, kind: str) -> bool:
        """Return whether repeated relationships of `kind`, RATED or TRUSTS, are added up."""
        return kind == "RATED" and self.rating.repeats == "sum"

    def needs_precedence(self, kind: str) -> bool:
        """Return whether values alone cannot resolve repeats of `kind`, RATED or TRUSTS."""
        if kind == "RATED":
            return self.rating.repeats == "latest" and bool(self.rating.value and self.rating.time)
        trust = self.trust
        return bool(trust and trust.weight and (trust.time or trust.direction == "both"))


type MappingSource = str | PathLike[str] | Mapping[str, Any]
_TABLE_TYPES = {
    "user": UserMapping,
    "item": ItemMapping,
    "rating": RatingMapping,
    "trust": TrustMapping,
    "item.categories": CategoryMapping,
}


def load_mapping(source: MappingSource) -> GraphMapping:
    """Return the mapping in the TOML file `source`, or in a dictionary of the same tables."""
    if isinstance(source, Mapping):
        return parse_mapping(source)
    try:
        with Path(source).open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES:,} bytes")
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"Cannot read the mapping {source} as TOML in UTF-8: {cause}. "
            "`graphrec infer-mapping` prints a valid one."
        ) from error
    return parse_mapping(tables, f"The mapping {source}")


def parse_mapping(tables: Mapping[str, Any], subject: str = "The mapping") -> GraphMapping:
    """Validate `tables`. An `InputError` begins with `subject`, and names the key at fault."""
    rating = tables.get("rating")
    # `weight` is the usual name for the value of implicit feedback.
    if isinstance(rating, Mapping) and "weight" in rating:
        if "value" in rating:
            raise InputError(f"{subject} has both rating.value and rating.weight. Remove one.")
        rating = {"value" if key == "weight" else key: name for key, name in rating.items()}
        tables = {**tables, "rating": rating}
    return _parse_table(GraphMapping, tables, "", subject)


def quote_toml_string(text: str) -> str:
    """Return `text` as a single-line TOML string."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence with the one of `known_names` that is closest to `name`, or ""."""
    by_lowercase = {known.lower(): known for known in known_names}
    matches = difflib.get_close_matches(name.lower(), by_lowercase, 1)
    return f" Did you mean {quote_toml_string(by_lowercase[matches[0]])}?" if matches else ""


def _parse_table[T](table_type: type[T], table: Mapping[str, Any], prefix: str, subject: str) -> T:
    defaults = {field.name: field.default for field in fields(table_type)}  # type: ignore[arg-type]
    for key in table:
        if key not in defaults:
            raise InputError(
                f"{subject} has the unknown key {prefix}{key}.{suggest_name(str(key), defaults)} "
                f"The keys there are {', '.join(defaults)}."
            )
    for key, default in defaults.items():
        if default is MISSING and key not in table:
            name = f"the key {prefix}{key}" if prefix else f"the table [{key}]"
            raise InputError(
                f"{subject} lacks {name}. Add it, or start from `graphrec infer-mapping`."
            )
    return table_type(**{key: _parse_value(prefix + key, v, subject) for key, v in table.items()})


def _parse_value(path: str, value: Any, subject: str) -> Any:
    if path in _TABLE_TYPES and isinstance(value, Mapping):
        return _parse_table(_TABLE_TYPES[path], value, f"{path}.", subject)
    allowed_values = _ALLOWED_VALUES.get(path.rpartition(".")[2])
    if "." not in path:
        expected = f"a table, written [{path}]"
    elif allowed_values and value not in allowed_values:
        expected = f"one of {', '.join(map(quote_toml_string, allowed_values))}"
    elif not isinstance(value, str) or not value or "\0" in value:
        expected = "a name in quotes"
    else:
        return value
    raise InputError(f"{subject} has {path} = {value!r:.80}. It must be {expected}.")
