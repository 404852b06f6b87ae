"""Algorithm variants: the methods to compare, their options, ablations and baselines."""

import inspect
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, get_args

from graphrec.errors import InputError, LimitError
from graphrec.evaluation.config import Task, validate_choice
from graphrec.evaluation.external_models import ExternalModel
from graphrec.graph import Graph
from graphrec.methods.registry import PREDICTORS, RANKERS, Method, get_method
from graphrec.methods.settings import MethodSettings

Sweep = Mapping[str, Sequence[Any]]

_ITEM_MEAN: Method[Any] = Method(
    "popular", "baselines.item_mean:ItemMean", "The item's mean", "baseline"
)
METHODS: Mapping[Task, Mapping[str, Method[Any]]] = {
    "recommend": RANKERS,
    "predict": {**PREDICTORS, "popular": _ITEM_MEAN},
}
_DEFAULT_METHODS: Mapping[Task, tuple[str, ...]] = {
    "recommend": ("auto", "trust-cf-rw", "cf-user"),
    "predict": ("auto", "citem"),
}
_OPTION_ALIASES = {"k1": "similar", "k2": "trusted"}
_TRUST_OPTIONS = ("trusted", "depth", "walk", "seed")
_MAX_COMBINATIONS = 1_000


@dataclass(frozen=True)
class AlgorithmVariant:
    """A method with option `overrides`. Unless `uses_trust`, it sees no trust links.

    For a model from outside graphrec, `external` computes and `method` only describes it.
    """

    task: Task
    method: Method[Any]
    overrides: tuple[tuple[str, Any], ...] = ()
    uses_trust: bool = True
    seed: int = field(default=0, compare=False)
    external: ExternalModel | None = field(default=None, compare=False)

    def with_options(self, options: Mapping[str, Any]) -> AlgorithmVariant:
        merged = {**dict(self.overrides), **options}
        self.method.resolve_settings(merged)
        return replace(self, overrides=tuple(sorted(merged.items())))

    @property
    def settings(self) -> MethodSettings:
        return MethodSettings(**{"seed": self.seed, **dict(self.overrides)})

    @property
    def name(self) -> str:
        return self.method.name + ("" if self.uses_trust else " (no trust)")

    @property
    def options(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.overrides)

    @property
    def label(self) -> str:
        return f"{self.name} {self.options}".strip()

    @property
    def is_baseline(self) -> bool:
        return self.method.citation == "baseline"

    @property
    def accepts_producers(self) -> bool:
        """Whether the scorer can be restricted to the ratings of `Split.producers`."""
        return not self.external and "producers" in inspect.signature(self.method.scorer).parameters

    @property
    def ablation(self) -> AlgorithmVariant:
        """The same method without trust, or this variant if it uses none."""
        if "trust_level" in self.method.options:
            return AlgorithmVariant("predict", PREDICTORS["resnick"])
        if not self.method.follows_links:
            return self
        remaining = tuple(option for option in self.overrides if option[0] not in _TRUST_OPTIONS)
        return replace(self, overrides=remaining, uses_trust=False)

    def ablate(self, graph: Graph) -> Graph:
        """Return `graph` as this variant sees it."""
        return graph if self.uses_trust else graph.drop_trust()

    def accepts_option(self, option: str) -> bool:
        return option in self.method.options and (self.uses_trust or option not in _TRUST_OPTIONS)

    def expand_sweep(self, sweep: Sweep) -> list[AlgorithmVariant]:
        """Return a variant per combination of the `sweep` options that are accepted and not set."""
        names = [
            name for name in sweep if self.accepts_option(name) and name not in dict(self.overrides)
        ]
        if (count := math.prod(len(sweep[name]) for name in names)) > _MAX_COMBINATIONS:
            raise LimitError(
                f"The sweep has {count:,} combinations for {self.name}; "
                f"the limit is {_MAX_COMBINATIONS:,}."
            )
        combinations = itertools.product(*(sweep[name] for name in names))
        variants = (
            self.with_options(dict(zip(names, values, strict=True))) for values in combinations
        )
        return list(dict.fromkeys(variants))


class VariantSet(NamedTuple):
    """The variants of one task, and the one among them that the others are tested against."""

    variants: list[AlgorithmVariant]
    baseline: AlgorithmVariant | None


def get_baselines(task: Task, is_timed: bool = False) -> list[AlgorithmVariant]:
    """Return the baselines of `task`, `popular` first. `is_timed` adds `trending` for lists."""
    names = ("popular", "trending") if is_timed and task == "recommend" else ("popular",)
    return [AlgorithmVariant(task, METHODS[task][name]) for name in names]


def build_variants(
    specs: Sequence[str],
    external_models: Sequence[ExternalModel],
    baseline: str | None,
    task: Task | None,
    options: Mapping[str, Any],
    sweep: Sweep,
    seed: int,
    is_timed: bool,
) -> dict[Task, VariantSet]:
    """Return, by task, `external_models` and `specs` with their ablations, and the baselines.

    A spec is a name, or `name:option=value,...`. `options` apply to each method that accepts them.
    `baseline` is the label of a variant, or a spec, which is added if it is not among them.
    """
    if task is not None:
        validate_choice(task, get_args(Task), "task")
    _validate_external_models(external_models, task)
    parsed_specs = list(map(_parse_spec, specs))
    if not specs and not external_models:
        parsed_specs = _list_default_specs(task or "recommend", "rank" in (*options, *sweep))
    tasks = [task] if task else _infer_tasks([name for name, _ in parsed_specs], external_models)

    def build_variant(task: Task, name: str, own_options: dict[str, Any]) -> AlgorithmVariant:
        method = get_method(METHODS[task], name)
        shared_options = {key: value for key, value in options.items() if key in method.options}
        return AlgorithmVariant(task, method, seed=seed).with_options(shared_options | own_options)

    def select_baseline(task: Task, variants: list[AlgorithmVariant]) -> AlgorithmVariant | None:
        if baseline is None:
            return None
        by_label = [variant for variant in variants if variant.label == baseline]
        by_name = [variant for variant in variants if variant.name == baseline]
        if by_label or len(by_name) == 1:
            return (by_label or by_name)[0]
        name, own_options = _parse_spec(baseline)
        return build_variant(task, name, own_options) if name in METHODS[task] else None

    variants_by_task: dict[Task, VariantSet] = {}
    for current_task in tasks:
        requested = [
            _build_external_variant(current_task, model)
            for model in external_models
            if current_task in model.tasks
        ] + [
            build_variant(current_task, name, own_options)
            for name, own_options in parsed_specs
            if name in METHODS[current_task] or len(tasks) == 1
        ]
        variants = [member for variant in requested for member in (variant, variant.ablation)]
        variants = list(dict.fromkeys(variants + get_baselines(current_task, is_timed)))
        selected = select_baseline(current_task, variants)
        if selected is not None and selected not in variants:
            variants.append(selected)
        variants_by_task[current_task] = VariantSet(variants, selected)
    all_variants = [variant for variants, _ in variants_by_task.values() for variant in variants]
    if baseline is not None and not any(selected for _, selected in variants_by_task.values()):
        labels = ", ".join(dict.fromkeys(repr(variant.label) for variant in all_variants))
        raise InputError(
            f"The baseline {baseline!r} is no method for the task {' or '.join(tasks)}, nor one of "
            f"the rows: {labels}."
        )
    for option in (*options, *sweep):
        if option in options and option in sweep:
            raise InputError(f"The option {option!r} is both set and swept. Choose one.")
        if not any(variant.accepts_option(option) for variant in all_variants):
            names = ", ".join(dict.fromkeys(variant.method.name for variant in all_variants))
            raise InputError(f"None of the methods ({names}) has an option {option!r}.")
    for variant in all_variants:
        variant.expand_sweep(sweep)
    return variants_by_task


def validate_sweep(sweep: Sweep | Sequence[str] | str) -> Sweep:
    """Return `sweep` as a mapping from option to values. Text has the form `similar=10,30,70`."""
    if not isinstance(sweep, Mapping):
        parts = (text.partition("=") for text in ([sweep] if isinstance(sweep, str) else sweep))
        sweep = {
            name: [_parse_value(v) for v in values.split(",") if v] for name, _, values in parts
        }
    grid = {
        _normalize_option_name(name): list(values) if isinstance(values, Iterable) else [values]
        for name, values in sweep.items()
    }
    for name, values in grid.items():
        if len(set(map(str, values))) < 2:
            raise InputError(
                f"The sweep of {name!r} needs two or more values, as in similar=10,30,70."
            )
    return grid


def _list_default_specs(task: Task, has_rank_option: bool) -> list[tuple[str, dict[str, Any]]]:
    """Return the default methods, each in both orders if it has two and none is chosen."""
    specs: list[tuple[str, dict[str, Any]]] = []
    for name in _DEFAULT_METHODS[task]:
        specs.append((name, {}))
        if "rank" in METHODS[task][name].options and not has_rank_option:
            specs.append((name, {"rank": "evidence"}))
    return specs


def _validate_external_models(models: Sequence[ExternalModel], task: Task | None) -> None:
    taken_names = {name for methods in METHODS.values() for name in methods}
    for model in models:
        if not isinstance(model.name, str) or not model.name.strip() or model.name in taken_names:
            raise InputError(
                f"The model name {model.name!r} is not text, is empty, or is that of another "
                "method. Choose another."
            )
        taken_names.add(model.name)
        if task is not None and task not in model.tasks:
            raise InputError(f"The model {model.name!r} has no {task} method, for the task {task}.")


def _build_external_variant(task: Task, model: ExternalModel) -> AlgorithmVariant:
    method: Method[Any] = Method(
        model.name, "", "", "external", follows_links=model.uses_trust, learns=True
    )
    return AlgorithmVariant(task, method, external=model)


def _infer_tasks(names: Sequence[str], external_models: Sequence[ExternalModel]) -> list[Task]:
    for name in names:
        get_method({**METHODS["recommend"], **METHODS["predict"]}, name)
    served_tasks = [[task for task in METHODS if name in METHODS[task]] for name in names]
    served_tasks += [list(model.tasks) for model in external_models]
    # A method that exists for every task implies none.
    return [task for task in METHODS if [task] in served_tasks] or ["recommend"]


def _parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    name, _, options_text = spec.partition(":")
    pairs = (text.partition("=") for text in options_text.split(",") if text)
    return name.strip(), {
        _normalize_option_name(key): _parse_value(value or "true") for key, _, value in pairs
    }


def _normalize_option_name(name: str) -> str:
    name = name.strip().replace("-", "_")
    return _OPTION_ALIASES.get(name, name)


def _parse_value(text: str) -> Any:
    """Parse `text` as a number or a boolean, or else return it stripped."""
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return {"true": True, "false": False}.get(text.strip().lower(), text.strip())
