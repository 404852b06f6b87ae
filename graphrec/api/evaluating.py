"""`evaluate`, `export_split` and `reproduce`. None modifies the data or its saved models."""

import os
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa
lazy import pandas as pd

from graphrec.errors import InputError
from graphrec.evaluation import papers
from graphrec.evaluation.comparison import compare_methods
from graphrec.evaluation.config import (
    ATTACKS,
    FOLD_PLACEHOLDER,
    PROTOCOLS_WITH_TEST_SHARE,
    REPLAY_TEST_SHARE,
    TIMED_PROTOCOLS,
    EvaluationConfig,
    Paper,
    SplitProtocol,
    Task,
    validate_choice,
)
from graphrec.evaluation.external_models import ExternalModel, PythonModel
from graphrec.evaluation.list_files import ListsFile, ListsSource
from graphrec.evaluation.protocols import generate_splits
from graphrec.evaluation.results import Evaluation
from graphrec.evaluation.runner import Runner
from graphrec.evaluation.split_export import list_split_directories, write_splits
from graphrec.evaluation.variants import Sweep, build_variants, validate_sweep
from graphrec.graph import Graph
from graphrec.io import read_dataset
from graphrec.io.writers import open_output, write_table
from graphrec.methods.settings import MethodSettings
from graphrec.retrieval.filters import Ids, validate_ids
from graphrec.runtime.progress import Progress
lazy from graphrec.evaluation.reporting.report import render_html, write_plots

FilePath = str | PathLike[str]

_PAPER_OPTIONS = {"jamali-ester": ("rank", "walk"), "odonovan-smyth": ("epsilon", "trust_level")}
_DEFAULT_PAPER_SAMPLE = 5_000


class GraphSource(typing.Protocol):
    """The provider of the graph to evaluate on, such as a `Recommender`."""

    @property
    def graph(self) -> Graph: ...

    @property
    def progress(self) -> Progress: ...


def evaluate(
    source: Callable[[], GraphSource],
    methods: str | Sequence[str] = (),
    *,
    task: Task | None = None,
    protocol: SplitProtocol | None = None,
    test: FilePath | pd.DataFrame | Graph | None = None,
    n: int | Iterable[int] = EvaluationConfig.cutoffs,
    sample: int | None = None,
    test_share: float | None = None,
    liked: float | None = None,
    seed: int = 0,
    folds: int | None = None,
    lists: Mapping[str, ListsSource] | str | Sequence[str] = (),
    models: Mapping[str, Any] | None = None,
    baseline: str | None = None,
    per_user: FilePath | None = None,
    sweep: Sweep | Sequence[str] = (),
    attack: str | Sequence[str] = (),
    attack_size: float = EvaluationConfig.attack_size,
    attack_links: int = EvaluationConfig.attack_links,
    fillers: int = EvaluationConfig.fillers,
    push: Ids = (),
    report: FilePath | None = None,
    plots: FilePath | None = None,
    cluster: str | None = None,
    **options: Any,
) -> Evaluation:
    """Compare `methods` on held-out ratings. `source` is called after the options are validated.

    `lists` maps names to files or DataFrames of lists, and `models` maps names to Python objects.
    """
    attacks, specs, sweep_grid = _split_names(attack), _split_names(methods), validate_sweep(sweep)
    config = replace(
        _build_split_config(protocol, test, sample, test_share, liked, seed, folds, sweep_grid),
        cutoffs=tuple(dict.fromkeys(n)) if isinstance(n, Iterable) else (n,),
        attacks=ATTACKS if "all" in attacks else attacks,
        attack_size=attack_size,
        fillers=fillers,
        push=tuple(validate_ids(push, "item")),
        attack_links=attack_links,
    )
    if not isinstance(models, Mapping | None):
        raise InputError('models must map names to objects, as in models={"mine": MyModel()}.')
    external_models: list[ExternalModel] = [
        *_build_lists_files(lists, task or "recommend", config),
        *(PythonModel(name, model) for name, model in (models or {}).items()),
    ]
    if config.protocol == "profiles" and not specs and not external_models:
        task = task or "predict"
    variants_by_task = build_variants(
        specs,
        external_models,
        baseline,
        task,
        _drop_unset(options),
        sweep_grid,
        seed,
        config.protocol in TIMED_PROTOCOLS,
    )
    _validate_liked(liked, variants_by_task)

    def run_evaluation() -> Evaluation:
        if per_user is not None:
            _validate_output_path(Path(per_user))
        graph_source = source()
        test_graph = _read_test_graph(test, graph_source.progress)
        runner = Runner(cluster, graph_source.progress)
        evaluation = compare_methods(
            graph_source.graph, test_graph, variants_by_task, config, sweep_grid, runner
        )
        if per_user is not None:
            table = pa.Table.from_pandas(evaluation.to_user_frame(), preserve_index=False)
            write_table(per_user, [table], table.schema)
        return evaluation

    return _run_and_export(run_evaluation, report, plots)


def export_split(
    source: Callable[[], GraphSource],
    directory: FilePath,
    *,
    task: Task | None = None,
    protocol: SplitProtocol | None = None,
    test: FilePath | pd.DataFrame | Graph | None = None,
    sample: int | None = None,
    test_share: float | None = None,
    liked: float | None = None,
    seed: int = 0,
    folds: int | None = None,
) -> list[Path]:
    """Write the split that `evaluate` uses with the same options, and return the files' paths."""
    task = task or "recommend"
    validate_choice(task, get_args(Task), "task")
    config = _build_split_config(protocol, test, sample, test_share, liked, seed, folds, {})
    config.require_holdout_protocol("An exported split")
    _validate_liked(liked, [task])
    directories = list_split_directories(Path(directory), folds)
    graph_source = source()
    graph, test_graph = graph_source.graph, _read_test_graph(test, graph_source.progress)
    paths = write_splits(generate_splits(graph, test_graph, task, config), directories)
    if graph.community.has_private_data:
        graph_source.progress.note("The files include private ratings, as evaluate does.")
    return paths


def reproduce(
    source: Callable[[], GraphSource],
    paper: Paper,
    *,
    sample: int | None = None,
    seed: int = 0,
    report: FilePath | None = None,
    plots: FilePath | None = None,
    cluster: str | None = None,
    **options: Any,
) -> Evaluation:
    """Run the experiments of `paper` on the graph of `source`."""
    validate_choice(paper, get_args(Paper), "paper")
    options = _drop_unset(options)
    for option in options:
        validate_choice(option, _PAPER_OPTIONS[paper], f"{paper} option")
    MethodSettings(**options)
    if paper == "jamali-ester":
        experiment = papers.reproduce_jamali_ester
        config = EvaluationConfig(
            "leave-one-out", sample=_DEFAULT_PAPER_SAMPLE if sample is None else sample, seed=seed
        )
    else:
        experiment, config = (
            papers.reproduce_odonovan_smyth,
            EvaluationConfig("profiles", sample=sample, seed=seed),
        )

    def run_evaluation() -> Evaluation:
        graph_source = source()
        return experiment(
            graph_source.graph, config, options, Runner(cluster, graph_source.progress)
        )

    return _run_and_export(run_evaluation, report, plots)


def _build_split_config(
    protocol: SplitProtocol | None,
    test: object,
    sample: int | None,
    test_share: float | None,
    liked: float | None,
    seed: int,
    folds: int | None,
    sweep: Sweep,
) -> EvaluationConfig:
    """Validate the options that determine the split. A `sweep` may use `test_share` to tune."""
    protocol = protocol or ("one-per-user" if test is None else "given")
    if (protocol == "given") != (test is not None):
        raise InputError("Test ratings (--test) and the protocol given each need the other.")
    default_test_share = REPLAY_TEST_SHARE if protocol == "replay" else EvaluationConfig.test_share
    config = EvaluationConfig(
        protocol,
        sample=sample,
        test_share=default_test_share if test_share is None else test_share,
        liked=liked,
        seed=seed,
        folds=folds,
    )
    if test_share is None or config.uses_test_share or (sweep and protocol != "one-per-user"):
        return config
    if protocol in PROTOCOLS_WITH_TEST_SHARE:
        raise InputError(f"Under {protocol}, --folds {folds} sets the test share to 1/{folds}.")
    raise InputError(
        f"{protocol} has no test share. These have: {', '.join(PROTOCOLS_WITH_TEST_SHARE)}."
    )


def _build_lists_files(
    lists: Mapping[str, ListsSource] | str | Sequence[str], task: Task, config: EvaluationConfig
) -> list[ListsFile]:
    """Return a model per entry of `lists`, which is a mapping or holds texts NAME=FILE."""
    if isinstance(lists, Mapping):
        sources = list(lists.items())
    else:
        texts: Sequence[Any] = lists if isinstance(lists, list | tuple) else [lists]
        if not all(isinstance(text, str) and all(text.partition("=")) for text in texts):
            raise InputError("Give each file of lists a name, as in --lists mine=lists.csv.")
        sources = [text.partition("=")[::2] for text in texts]
    for name, source in sources:
        config.require_holdout_protocol("A file of lists")
        if config.attacks:
            raise InputError("An attack needs a model that it can refit, not a file of lists.")
        has_placeholder = isinstance(source, str | PathLike) and FOLD_PLACEHOLDER in str(source)
        if has_placeholder != bool(config.folds):
            raise InputError(
                f"--folds and {FOLD_PLACEHOLDER} in the path of the lists each need the other, "
                f"because every fold has its own file: --lists '{name}=fold-{FOLD_PLACEHOLDER}/"
                "lists.csv'."
            )
    return [ListsFile(name, source, task) for name, source in sources]


def _validate_liked(liked: float | None, tasks: Iterable[Task]) -> None:
    if liked is not None and "recommend" not in tasks:
        raise InputError("--liked is for lists. Predictors are tested on ratings of any value.")


def _validate_output_path(path: Path) -> None:
    """Refuse a `path` that cannot be written before the work, rather than after it."""
    if path.is_dir() or not (path.exists() or os.access(path.parent, os.W_OK)):
        raise InputError(f"Cannot write {path}. Name a file in a writable directory.")


def _run_and_export(
    run_evaluation: Callable[[], Evaluation], report: FilePath | None, plots: FilePath | None
) -> Evaluation:
    """Run and write `report` and `plots`. A missing extra or an invalid path fails first."""
    if report is None and plots is None:
        return run_evaluation()
    # Resolve the lazy import now: it raises if the plot extra is missing.
    render_report = render_html
    if plots is not None:
        Path(plots).mkdir(parents=True, exist_ok=True)
    with nullcontext() if report is None else open_output(Path(report)) as stream:
        evaluation = run_evaluation()
        if stream is not None:
            stream.write(render_report(evaluation).encode())
    if plots is not None:
        write_plots(evaluation, Path(plots))
    return evaluation


def _read_test_graph(
    test: FilePath | pd.DataFrame | Graph | None, progress: Progress
) -> Graph | None:
    if test is None or isinstance(test, Graph):
        return test
    dataset = read_dataset(test, progress=progress)
    for note in dataset.report.notes:
        progress.note(note)
    return Graph.from_dataset(dataset)


def _split_names(names: str | Sequence[str]) -> tuple[str, ...]:
    """Split `names` at commas, except in `name:option=value,...`, and drop duplicates."""
    texts = [names] if isinstance(names, str) else names
    parts = (part for text in texts for part in ([text] if ":" in text else text.split(",")))
    return tuple(dict.fromkeys(part.strip() for part in parts))


def _drop_unset(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
