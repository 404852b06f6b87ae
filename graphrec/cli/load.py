"""The load command."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from graphrec.cli.option_groups import with_options
from graphrec.cli.options import SOURCE_FLAGS, FormatOption, YesOption
from graphrec.cli.output import (
    OutputFormat,
    format_counts,
    print_json,
    print_note,
    print_result,
    print_table,
    print_text,
    require_confirmation,
)
from graphrec.cli.progress import TerminalProgress
from graphrec.cli.sources import get_source_arguments, is_demo, open_database
from graphrec.errors import InputError
lazy from graphrec.api.loading import LoadReport, ParsedDataset, preview_files
lazy from graphrec.io import Preview
lazy from graphrec.io.report import ReadReport

app = typer.Typer()

_COUNTER_LABELS = {
    "repeats": "repeats merged",
    "self_links": "self-links skipped",
    "non_positive": "links of zero or less skipped",
    "bad": "bad rows skipped",
    "mirrored": "links added in reverse",
}


@app.command(cls=with_options(*SOURCE_FLAGS))
def load(
    context: typer.Context,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also delete what is absent from the input.")
    ] = False,
    restore_forgotten: Annotated[
        bool,
        typer.Option(
            "--restore-forgotten", help="Also load the rows of users that were forgotten."
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the files would be read; write nothing.")
    ] = False,
    assume_yes: YesOption = False,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Load ratings, trust, items and events into Neo4j. Safe to interrupt and to repeat."""
    source_arguments = get_source_arguments(context)
    if dry_run:
        _print_dry_run(source_arguments, output_format)
        return
    if is_demo(context):
        raise InputError(
            "`graphrec demo` resets the demo's database. Load your data without --demo."
        )

    def confirm_deletion(counts: Mapping[str, int]) -> None:
        names = [name for name in ("events", "dismissals", "blocks") if name in counts]
        relations = "".join(f"{counts[name]:,} {name}, " for name in names)
        prompt = f"Delete {relations}{format_counts(counts)} that are absent from the input?"
        require_confirmation(prompt, assume_yes)

    parsed = ParsedDataset.read(progress=TerminalProgress(), **source_arguments)
    report = open_database(context).load_dataset(
        parsed,
        replace=replace,
        restore_forgotten=restore_forgotten,
        confirm_deletion=confirm_deletion,
    )
    print_result(report, output_format, _print_load_report)


def _print_dry_run(source_arguments: dict[str, Any], output_format: OutputFormat) -> None:
    previews = preview_files(**source_arguments)
    # The previews come first, so that they are visible even if a row then fails validation.
    if output_format == OutputFormat.TABLE:
        for preview in previews:
            _print_preview(preview)
    report = ParsedDataset.read(progress=TerminalProgress(), **source_arguments).dataset.report
    if output_format == OutputFormat.TABLE:
        _print_read_report(report)
    else:
        print_json({"files": [preview.to_dict() for preview in previews], "read": report.to_dict()})
    print_note("Nothing was written.")


def _print_preview(preview: Preview) -> None:
    separator = "" if preview.separator is None else f", separated by {preview.separator!r}"
    header = "" if preview.header_line is None else f", header on line {preview.header_line}"
    print_text(f"{preview.kind}: {preview.source} ({preview.format}{separator}{header})")
    column_mapping = ", ".join(f"{role} = {name}" for role, name in preview.columns.items())
    print_text(f"columns: {column_mapping}")
    if preview.ignored:
        print_text(f"ignored: {', '.join(preview.ignored)}")
    print_table(list(preview.columns), [list(row.values()) for row in preview.rows])
    print_text("")


def _print_read_report(report: ReadReport) -> None:
    for table_name, table_counts in report.get_table_counts().items():
        counts = vars(table_counts)
        if counts["read"]:
            details = [
                f"{counts[key]:,} {label}" for key, label in _COUNTER_LABELS.items() if counts[key]
            ]
            print_text(", ".join([f"{table_name}: {counts['read']:,} rows read", *details]))


def _print_load_report(report: LoadReport) -> None:
    _print_read_report(report.read)
    print_text("")
    totals = report.to_dict()
    outcomes = list(dict.fromkeys(key for counts in report.written.values() for key in counts))
    rows = [
        (name, totals[name], *(counts.get(outcome, 0) for outcome in outcomes))
        for name, counts in report.written.items()
    ]
    print_table(["", "loaded", *outcomes], rows)
