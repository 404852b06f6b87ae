"""Declaring an option once, as a dataclass field that Python, the CLI and HTTP all read."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints


def declare_option[T](
    default: T, description: str, *, metavar: str | None = None, default_text: str | None = None
) -> T:
    """Return a dataclass field with its help text in `metadata`.

    The field's name gives the flag (`trust_level` is `--trust-level`), and its annotation the
    type. `default_text` describes a default that is computed from the data.
    """
    metadata = {"description": description, "metavar": metavar, "default_text": default_text}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class OptionSpec:
    """One declared option. For a repeatable option, `value_type` is the type of one element."""

    name: str
    value_type: Any
    is_repeatable: bool
    default: Any
    description: str
    metavar: str | None = None
    default_text: str | None = None


def list_options(options_class: Any) -> list[OptionSpec]:
    """Return the fields of the dataclass `options_class` that `declare_option` created."""
    annotations = get_type_hints(options_class)
    specs = []
    for option in fields(options_class):
        if "description" not in option.metadata:
            continue
        annotation = annotations[option.name]
        if isinstance(annotation, TypeAliasType):
            annotation = annotation.__value__
        is_repeatable = get_origin(annotation) is tuple
        value_type = get_args(annotation)[0] if is_repeatable else annotation
        specs.append(
            OptionSpec(option.name, value_type, is_repeatable, option.default, **option.metadata)
        )
    return specs
