"""The commands predict and reputation."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

from graphrec.cli.option_groups import with_options
from graphrec.cli.options import (
    PREDICTOR_FLAGS,
    SOURCE_FLAGS,
    FormatOption,
    PredictorOption,
    select_method_flags,
)
from graphrec.cli.output import (
    OutputFormat,
    print_csv,
    print_json,
    print_note,
    print_result,
    print_table,
    print_text,
)
from graphrec.cli.progress import TerminalProgress
from graphrec.cli.sources import (
    get_read_options,
    has_external_source,
    open_database,
    open_recommender,
)
from graphrec.errors import InputError
from graphrec.methods.registry import PREDICTORS
from graphrec.runtime import limits
lazy from graphrec.api.predictions import Prediction
lazy from graphrec.api.reputation import Reputation
lazy from graphrec.io import read_pairs

app = typer.Typer()

OptionalUserArgument = Annotated[str | None, typer.Argument(metavar="[USER]", help="A user's id.")]
_REPUTATION_FLAGS = select_method_flags("epsilon")


@app.command(cls=with_options(PREDICTOR_FLAGS, *SOURCE_FLAGS))
def predict(
    context: typer.Context,
    user: OptionalUserArgument = None,
    item: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="An item's id.")] = None,
    method: PredictorOption = "auto",
    pairs_path: Annotated[
        Path | None,
        typer.Option("--pairs", metavar="FILE", help="Predict each user,item in this file."),
    ] = None,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="A .csv or .parquet file for --pairs."),
    ] = None,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Predict a user's rating of an item, or of many pairs."""
    options = PREDICTOR_FLAGS.get_values(context)
    PREDICTORS[method].resolve_settings(options)  # Rejects invalid options before any data is read.
    if pairs_path is None and output_path is None and user is not None and item is not None:
        prediction = open_recommender(context).predict(user, item, method, **options)
        print_result(prediction, output_format, _print_prediction)
    elif pairs_path is not None and user is None:
        pairs = _read_pairs(context, pairs_path)
        frame = open_recommender(context).predict_pairs(pairs, method, out=output_path, **options)
        if output_path is not None:
            print_note(f"Wrote {output_path}")
        elif output_format == OutputFormat.JSON:
            rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
            print_json({"method": method, "predictions": rows})
        else:
            print_csv(frame)
    else:
        raise InputError("Give either USER ITEM, or --pairs FILE with an optional --out FILE.")


def _read_pairs(context: typer.Context, path: Path) -> pd.DataFrame:
    options = get_read_options(context)
    if not has_external_source(context):
        options = options.for_pairs()
    return read_pairs(path, options, TerminalProgress())


def _print_prediction(result: Prediction) -> None:
    label = f"{result.item} for {result.user} ({result.method})"
    if result.prediction is None:
        print_text(f"{label}: no prediction, because {result.basis}.")
        return
    variance = "" if result.variance is None else f", variance {result.variance:.3f}"
    print_text(f"{label}: {result.prediction:.3f}{variance}\nBasis: {result.basis}.")


@app.command("reputation", cls=with_options(_REPUTATION_FLAGS, *SOURCE_FLAGS))
def compute_reputation(
    context: typer.Context,
    user: OptionalUserArgument = None,
    max_rows: Annotated[
        int, typer.Option("-n", help="The number of table rows; JSON and CSV have all rows.")
    ] = 20,
    write: Annotated[
        bool, typer.Option("--write", help="Also store every user's reputation in Neo4j.")
    ] = False,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Show how often a user's ratings proved right, overall and by item."""
    limits.validate_count(max_rows, "n", limits.MAX_N)
    options = _REPUTATION_FLAGS.get_values(context)
    if write and has_external_source(context):
        raise InputError("--write needs the database. Load the files, then leave them out.")
    if write:
        database = open_database(context)
        reputation = database.reputation(user, **options)
        database.write_reputation(**options)
        print_note("Wrote the property `reputation` on every User and RATED.")
    else:
        reputation = open_recommender(context).reputation(user, **options)
    print_result(reputation, output_format, partial(_print_reputation, max_rows=max_rows))


def _print_reputation(reputation: Reputation, max_rows: int) -> None:
    criterion = f"within {reputation.epsilon:g} of what other raters gave"
    if reputation.items is None:
        row_count = len(reputation.users)
        print_text(f"Predictions from each user's ratings that came {criterion}:\n")
        print_table(("user", "ratings", "made", "correct", "trust"), reputation.users[:max_rows])
    else:
        row_count = len(reputation.items)
        (profile,) = reputation.users
        print_text(
            f"{profile.user}: trust {profile.trust:.3f}. {profile.correct:,} of {profile.made:,} "
            f"predictions from their ratings came {criterion}.\n"
        )
        headers = ("item", "title", "rating", "made", "correct", "trust")
        print_table(headers, reputation.items[:max_rows])
    if row_count > max_rows:
        print_text(f"... and {row_count - max_rows:,} more; -n or --format csv shows them.")
