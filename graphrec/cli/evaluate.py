"""The commands evaluate, export-split and reproduce."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from graphrec.cli.option_groups import OptionGroup, with_options
from graphrec.cli.options import (
    FILE_FLAGS,
    METHOD_FLAGS,
    SOURCE_FLAGS,
    ClusterOption,
    FormatOption,
    select_method_flags,
)
from graphrec.cli.output import OutputFormat, print_note, print_result, print_table, print_text
from graphrec.cli.progress import TerminalProgress
from graphrec.cli.sources import get_source_arguments, open_recommender
from graphrec.errors import InputError
from graphrec.evaluation.config import (
    ATTACKS,
    REPLAY_TEST_SHARE,
    SPLIT_FILE_NAMES,
    EvaluationConfig,
    Paper,
    SplitProtocol,
    Task,
)
from graphrec.methods.registry import PREDICTORS, RANKERS
from graphrec.runtime.options import declare_option, list_options
lazy from graphrec.api import evaluating
lazy from graphrec.api.recommender import from_files
lazy from graphrec.evaluation.reporting.formatting import DIFFERENCE_LEGEND, LEGEND, format_setup
lazy from graphrec.evaluation.results import Evaluation

app = typer.Typer()


@dataclass(frozen=True)
class RunOptions:
    """The options that `evaluate` and `reproduce` share."""

    sample: int | None = declare_option(
        None, "Test only this many users, or pairs under leave-one-out."
    )
    seed: int = declare_option(EvaluationConfig.seed, "The seed of every random choice.")
    report: Path | None = declare_option(None, "Write an HTML report with plots.", metavar="FILE")
    plots: Path | None = declare_option(None, "Write each plot as an SVG file.", metavar="DIR")


@dataclass(frozen=True)
class SplitOptions:
    """With `sample` and `seed`, the options that determine the split."""

    task: Task | None = declare_option(
        None, "Test lists or ratings.", default_text="the methods' task, or else recommend"
    )
    protocol: SplitProtocol | None = declare_option(
        None, "How to split the ratings.", default_text="one-per-user"
    )
    test: Path | None = declare_option(None, "Your own test ratings.", metavar="FILE")
    test_share: float | None = declare_option(
        None,
        "The test fraction of the protocols random, time, replay and profiles.",
        default_text=f"{EvaluationConfig.test_share}; replay: {REPLAY_TEST_SHARE}",
    )
    liked: float | None = declare_option(None, "The lowest rating that is a hit.", metavar="RATING")
    folds: int | None = declare_option(None, "Cross-validate on this many splits.", metavar="K")


@dataclass(frozen=True)
class AttackOptions:
    """The options of a simulated shilling attack."""

    attack: tuple[str, ...] = declare_option(
        (), f"Inject attack profiles: {', '.join(ATTACKS)} or all.", metavar="KIND"
    )
    attack_size: float = declare_option(
        EvaluationConfig.attack_size, "The number of profiles, as a fraction of the users."
    )
    attack_links: int = declare_option(
        EvaluationConfig.attack_links, "The number of real users who each trust one profile."
    )
    fillers: int = declare_option(EvaluationConfig.fillers, "The filler items per profile.")
    push: tuple[str, ...] = declare_option(
        (), "A target item of the attack.", metavar="ITEM", default_text="5 rarely rated items"
    )


_METHOD_NAMES = list({**RANKERS, **PREDICTORS})
_RUN_FLAGS = OptionGroup("run", list_options(RunOptions))
_SAMPLE_FLAGS = OptionGroup(
    "sample", (option for option in list_options(RunOptions) if option.name in ("sample", "seed"))
)
_SPLIT_FLAGS = OptionGroup("split", list_options(SplitOptions))
_ATTACK_FLAGS = OptionGroup("attack", list_options(AttackOptions))
_PAPER_FLAGS = select_method_flags("rank", "walk", "epsilon", "trust_level")


# `_RUN_FLAGS` precedes `METHOD_FLAGS`, so that --seed is the seed of the whole run.
@app.command(cls=with_options(_SPLIT_FLAGS, _RUN_FLAGS, METHOD_FLAGS, _ATTACK_FLAGS, *SOURCE_FLAGS))
def evaluate(
    context: typer.Context,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "--methods",
            "-m",
            metavar="NAME",
            help=f"Any of: {', '.join(_METHOD_NAMES)}. May be repeated, and may have its own "
            "options, as in cf-user:rank=evidence,similar=30.  [default: auto,trust-cf-rw,cf-user]",
            autocompletion=lambda: _METHOD_NAMES,
        ),
    ] = None,
    lists: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE",
            help="Your own model's lists for the split of export-split, as user, item, and rank "
            "or score. May be repeated.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="METHOD", help="Test every method's difference from this one."),
    ] = None,
    cutoffs: Annotated[
        list[int] | None,
        typer.Option("-n", metavar="N", help="A list length. May be repeated.  [default: 10]"),
    ] = None,
    per_user: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each user's metrics by method.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OPTION=A,B,...", help="Select the best on validation data. May be repeated."
        ),
    ] = None,
    cluster: ClusterOption = None,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Compare methods on held-out ratings."""
    evaluation = evaluating.evaluate(
        partial(open_recommender, context),
        methods or (),
        n=cutoffs or EvaluationConfig.cutoffs,
        lists=lists or (),
        baseline=baseline,
        per_user=per_user,
        sweep=sweep or (),
        cluster=cluster,
        **_read_split_options(context),
        **_RUN_FLAGS.get_values(context),
        **METHOD_FLAGS.get_values(context),
        **_ATTACK_FLAGS.get_values(context),
    )
    _print_evaluation(context, evaluation, output_format)
    if per_user is not None:
        print_note(f"Wrote {per_user}")


@app.command(cls=with_options(_SPLIT_FLAGS, _SAMPLE_FLAGS, *SOURCE_FLAGS))
def export_split(
    context: typer.Context,
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="Gets train.csv, test.csv and trust.csv.")
    ],
) -> None:
    """Write the split that evaluate uses with the same options, to fit your own model on."""
    output_paths = {(directory / name).resolve() for name in SPLIT_FILE_NAMES}
    for path in (
        *FILE_FLAGS.get_values(context).values(),
        _SPLIT_FLAGS.get_values(context).get("test"),
    ):
        if path is not None and Path(path).resolve() in output_paths:
            raise InputError(f"The split would overwrite its input {path}. Name another directory.")
    paths = evaluating.export_split(
        partial(open_recommender, context),
        directory,
        **_read_split_options(context),
        **_SAMPLE_FLAGS.get_values(context),
    )
    for path in paths:
        print_note(f"Wrote {path}")


@app.command(cls=with_options(_PAPER_FLAGS, _RUN_FLAGS, *SOURCE_FLAGS))
def reproduce(
    context: typer.Context,
    paper: Annotated[
        Paper,
        typer.Argument(
            metavar="PAPER",
            help="jamali-ester (takes --rank and --walk), published on Epinions and here sampled "
            "to 5,000 pairs by default; or odonovan-smyth (takes --epsilon and --trust-level), "
            "published on MovieLens 100K.",
        ),
    ],
    cluster: ClusterOption = None,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Run a paper's experiments, and compare the results with the published ones."""
    evaluation = evaluating.reproduce(
        partial(open_recommender, context),
        paper,
        cluster=cluster,
        **_PAPER_FLAGS.get_values(context),
        **_RUN_FLAGS.get_values(context),
    )
    _print_evaluation(context, evaluation, output_format)


def _read_split_options(context: typer.Context) -> dict[str, Any]:
    """Return the values of `_SPLIT_FLAGS`, with --test read under the options of --ratings."""
    options = _SPLIT_FLAGS.get_values(context)
    if "test" in options:
        file_arguments = {
            name: value
            for name, value in get_source_arguments(context).items()
            if name != "source" and not name.endswith("_query")
        } | {"ratings": options["test"]}
        options["test"] = from_files(progress=TerminalProgress(), **file_arguments).graph
    return options


def _print_evaluation(
    context: typer.Context, evaluation: Evaluation, output_format: OutputFormat
) -> None:
    print_result(evaluation, output_format, _print_sections)
    if output_format == OutputFormat.CSV and evaluation.verdict:
        print_note(evaluation.verdict)
    for note in evaluation.notes:
        print_note(note)
    run_options = RunOptions(**_RUN_FLAGS.get_values(context))
    for path in filter(None, (run_options.report, run_options.plots)):
        print_note(f"Wrote {path}")


def _print_sections(evaluation: Evaluation) -> None:
    setup = format_setup(evaluation.setup)
    print_text(", ".join(f"{name} {value}" for name, value in setup.items()))
    for section in evaluation.sections:
        print_text(f"\n{section.title}")
        print_table(section.headers, section.cells)
    print_text(f"\n{LEGEND}")
    if evaluation.differences:
        print_text(DIFFERENCE_LEGEND)
    if evaluation.verdict:
        print_text(f"\n{evaluation.verdict}")
