"""Inferring a mapping from the names and the statistics of an existing graph."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache, partial

from graphrec.errors import InputError
from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.inferred_mapping import InferredMapping, format_toml_value
from graphrec.storage.neo4j.inspection import find_id_indexes, find_index
from graphrec.storage.neo4j.mapping import (
    CategoryMapping,
    Direction,
    GraphMapping,
    ItemMapping,
    RatingMapping,
    TrustMapping,
    UserMapping,
    quote_toml_string,
)
from graphrec.storage.neo4j.sampling import (
    Pattern,
    PropertyStatistics,
    build_probe,
    sample_patterns,
    sample_properties,
)

# Each pattern is matched against the words of a name, in lower case.
_USER_LABEL = "user|person|people|customer|member|account|reader|profile|viewer|player|client"
_CATEGORY_NAME = "genres?|category|categories|tags?|topics?"
_RATING_TYPE = r"rat(e|ed|es|ing)|review\w*|scored"
_FEEDBACK_TYPE = (
    r"like\w*|lov\w+|favou?rite\w*|bought|buys?|purchas\w+|order\w*|watch\w*|view\w*|listen\w*|"
    r"play\w*|reads?|visit\w*|click\w*|bookmark\w*|starred|saved"
)
_TRUST_TYPE = r"trust\w*|follow\w*|subscrib\w+"
_SYMMETRIC_TYPE = r"friend\w*|knows|connect\w*"
_NEGATIVE_TYPE = r"block\w*|mute\w*|distrust\w*|dislike\w*|report\w*|ignore\w*|hid\w*"
_ID_KEY = r"\w*id|key|username|login|handle|slug|sku|isbn|asin"
_TITLE_KEYS = ("title", "name", "label")
_VALUE_KEY = r"rating|stars?|score|rate|grade|value|weight|plays|count"
_WEIGHT_KEY = "weight|strength|trust|score|value"
_TIME_KEY = "at|on|time|timestamp|ts|date|datetime|since|created|updated|when"
_TEMPORAL_TYPES = {"DATE", "LOCAL DATETIME", "ZONED DATETIME"}
# A property is a plausible id if it distinguishes this fraction of the nodes that have it.
MIN_DISTINCT_FRACTION = 0.5


def infer_mapping(connection: Connection) -> InferredMapping:
    """Return the most plausible mapping of the graph at `connection`. It only reads."""
    return _MappingInference(connection).infer()


def _has_word(name: str, pattern: str) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return any(re.fullmatch(pattern, word.lower()) for word in words)


def _infer_direction(pattern: Pattern) -> Direction:
    """Return the direction of `pattern` as seen from the user who acts."""
    source_is_user, target_is_user = (_has_word(n, _USER_LABEL) for n in pattern[:3:2])
    if source_is_user != target_is_user:
        return "outgoing" if source_is_user else "incoming"
    return "incoming" if _has_word(pattern.type, "by") else "outgoing"


def _get_endpoints(pattern: Pattern) -> tuple[str, str]:
    """Return the user's label and the item's, if `pattern` is read as ratings."""
    labels = pattern.source, pattern.target
    return labels if _infer_direction(pattern) == "outgoing" else labels[::-1]


def _describe_pattern(pattern: Pattern) -> str:
    source, type_name, target = map(quote_toml_string, pattern[:3])
    count = f"{'' if pattern.is_exact else 'about '}{pattern.match_count:,}"
    return f"{type_name}: {count} from {source} to {target}"


class _MappingInference:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._patterns = connection, sample_patterns(connection)
        self._get_properties = cache(partial(sample_properties, connection))
        self._alternatives: dict[str, list[str]] = {}
        self._notes: list[str] = []

    def infer(self) -> InferredMapping:
        candidates = [
            pattern
            for pattern in sorted(self._patterns, key=self._score_rating_pattern, reverse=True)
            if all(map(self._has_id_candidate, (pattern.source, pattern.target)))
        ]
        if not candidates:
            raise InputError(
                "No relationship in this database joins labelled nodes that have a property to use "
                "as an id, so there is nothing to map. Check NEO4J_URI and NEO4J_DATABASE."
            )
        ratings, *others = candidates
        user_label, item_label = _get_endpoints(ratings)
        user = UserMapping(user_label, self._select_id("user.id", user_label))
        item = self._infer_item(item_label)
        rating = RatingMapping(
            ratings.type,
            self._select_number("rating.value", ratings, _VALUE_KEY),
            self._select_time("rating.time", ratings),
            _infer_direction(ratings),
        )
        trust = self._infer_trust(user_label, ratings)
        selected_types = trust and trust.type, getattr(item.categories, "type", None)
        self._alternatives["rating.type"] = [
            _describe_pattern(pattern) for pattern in others if pattern.type not in selected_types
        ]
        mapping = GraphMapping(user, item, rating, trust)
        counts = self._connection.read_mapped("schema/counts", {}, mapping)[0].data()
        counts["users"] = self._count_ids(user.label, user.id)
        counts["items"] = self._count_ids(item.label, item.id)
        self._notes += find_id_indexes(self._connection, mapping).describe_missing()
        alternatives = {key: choices for key, choices in self._alternatives.items() if choices}
        return InferredMapping(mapping, counts, alternatives, list(dict.fromkeys(self._notes)))

    def _score_rating_pattern(self, pattern: Pattern) -> tuple[int, ...]:
        user_label, item_label = _get_endpoints(pattern)
        return (
            not _has_word(pattern.type, _NEGATIVE_TYPE),
            _has_word(pattern.type, f"{_RATING_TYPE}|{_FEEDBACK_TYPE}"),
            not _has_word(pattern.type, f"{_TRUST_TYPE}|{_SYMMETRIC_TYPE}")
            and not _has_word(item_label, _CATEGORY_NAME),
            _has_word(pattern.type, _RATING_TYPE),
            _has_word(user_label, _USER_LABEL),
            user_label != item_label,
            pattern.match_count,
        )

    def _list_id_candidates(self, label: str) -> list[PropertyStatistics]:
        return [entry for entry in self._get_properties(label) if entry.distinct_fraction]

    def _has_id_candidate(self, label: str) -> bool:
        return bool(self._list_id_candidates(label))

    def _select_id(self, path: str, label: str) -> str:
        def is_plausible(entry: PropertyStatistics) -> bool:
            return entry.distinct_fraction > MIN_DISTINCT_FRACTION * entry.coverage

        def score(entry: PropertyStatistics) -> tuple[float, ...]:
            is_indexed, is_unique = find_index(self._connection, label, entry.key)
            return (
                is_plausible(entry) and entry.coverage >= MIN_DISTINCT_FRACTION,
                is_unique,
                _has_word(entry.key, _ID_KEY),
                round(entry.distinct_fraction, 2),
                entry.key.lower() in ("id", f"{label.lower()}id", f"{label.lower()}_id"),
                is_indexed,
                entry.key.lower() in _TITLE_KEYS,
            )

        selected, *others = sorted(self._list_id_candidates(label), key=score, reverse=True)
        self._alternatives[path] = [
            f"{quote_toml_string(entry.key)}: distinct on {entry.distinct_fraction:.0%} of nodes"
            for entry in filter(is_plausible, others)
        ]
        return selected.key

    def _infer_item(self, label: str) -> ItemMapping:
        item_id, properties = self._select_id("item.id", label), self._get_properties(label)
        title = self._select_key("item.title", self._list_name_keys(label), ())
        choices: list[str | CategoryMapping] = [
            entry.key for entry in properties if _has_word(entry.key, _CATEGORY_NAME)
        ]
        for pattern in self._patterns:
            is_outgoing = pattern.source == label
            other_label = pattern.target if is_outgoing else pattern.source
            if (
                label in pattern[:3:2]
                and other_label != label
                and _has_word(other_label, _CATEGORY_NAME)
            ):
                direction: Direction = "outgoing" if is_outgoing else "incoming"
                keys = self._list_name_keys(other_label) or [
                    entry.key for entry in self._list_id_candidates(other_label)
                ]
                choices += [
                    CategoryMapping(pattern.type, other_label, k, direction) for k in keys[:1]
                ]
        self._alternatives["item.categories"] = [
            format_toml_value(choice if isinstance(choice, str) else asdict(choice))
            for choice in choices[1:]
        ]
        return ItemMapping(label, item_id, title, choices[0] if choices else None)

    def _list_name_keys(self, label: str) -> list[str]:
        """Return the text properties of `label` that may be a display name, best first."""
        keys = [entry.key for entry in self._get_properties(label) if "STRING" in entry.types]
        keys.sort(key=len)
        return list(dict.fromkeys(k for word in _TITLE_KEYS for k in keys if _has_word(k, word)))

    def _infer_trust(self, user_label: str, ratings: Pattern) -> TrustMapping | None:
        candidates = [
            pattern
            for pattern in self._patterns
            if pattern.source == pattern.target == user_label
            and pattern != ratings
            and not _has_word(pattern.type, _NEGATIVE_TYPE)
        ]
        if not candidates:
            self._notes.append("No relationship between users looks like trust, so none is mapped.")
            return None
        candidates.sort(
            key=lambda p: (
                not _has_word(p.type, _TRUST_TYPE),
                not _has_word(p.type, _SYMMETRIC_TYPE),
            )
        )
        links, *others = candidates
        self._alternatives["trust.type"] = list(map(_describe_pattern, others))
        direction = _infer_direction(links)
        if _has_word(links.type, _SYMMETRIC_TYPE):
            direction = "both"
            self._alternatives["trust.direction"] = ['"outgoing", if a link is not mutual']
        elif not _has_word(links.type, _TRUST_TYPE):
            self._alternatives["trust.direction"] = ['"both", if a link is mutual']
        weight = self._select_number("trust.weight", links, _WEIGHT_KEY)
        # A time only selects among the weights of repeated links.
        time = weight and self._select_time("trust.time", links)
        return TrustMapping(links.type, weight, time, direction)

    def _select_number(self, path: str, pattern: Pattern, key_pattern: str) -> str | None:
        """Return the numeric property whose name fits best. Any other is only an alternative."""
        keys = [
            entry.key
            for entry in self._get_properties(pattern)
            if entry.is_numeric and not _has_word(entry.key, f"{_TIME_KEY}|id")
        ]
        named_keys = [k for word in key_pattern.split("|") for k in keys if _has_word(k, word)]
        return self._select_key(path, named_keys, keys)

    def _select_time(self, path: str, pattern: Pattern) -> str | None:
        properties = self._get_properties(pattern)
        keys = [entry.key for entry in properties if entry.types & _TEMPORAL_TYPES]
        keys += [
            entry.key
            for entry in properties
            if _has_word(entry.key, _TIME_KEY) and (entry.is_numeric or "STRING" in entry.types)
        ]
        return self._select_key(path, keys, ())

    def _select_key(self, path: str, keys: list[str], unlikely_keys: Iterable[str]) -> str | None:
        """Return the first of `keys`, and record the rest and `unlikely_keys` as alternatives."""
        selected = keys[0] if keys else None
        others = (key for key in dict.fromkeys([*keys, *unlikely_keys]) if key != selected)
        self._alternatives[path] = list(map(quote_toml_string, others))
        return selected

    def _count_ids(self, label: str, key: str) -> int:
        """Return the number of distinct ids, and note the nodes with none or with another's."""
        probe = build_probe(label, key=key)
        ((nodes, with_id, ids),) = self._connection.read_mapped("mapping/count_ids", {}, probe)
        label, key = quote_toml_string(label), quote_toml_string(key)
        if with_id < nodes:
            self._notes.append(
                f"{nodes - with_id:,} {label} nodes have no valid {key}, and are skipped."
            )
        if ids < with_id:
            self._notes.append(
                f"{with_id - ids:,} {label} nodes repeat another's {key}, and are merged with it."
            )
        return int(ids)
