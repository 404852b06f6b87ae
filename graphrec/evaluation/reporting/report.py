"""Export of an evaluation as a self-contained HTML report, or as one SVG file per chart."""

from base64 import b64encode
from pathlib import Path

from graphrec.errors import MissingExtraError
from graphrec.evaluation.reporting.formatting import DIFFERENCE_LEGEND, LEGEND, format_setup
from graphrec.evaluation.results import Chart, Evaluation
from graphrec.io.writers import open_output

try:
    from jinja2 import Environment, PackageLoader

    from graphrec.evaluation.reporting.plots import render_svg
except ModuleNotFoundError:
    raise MissingExtraError("A report or a plot", "plot") from None


def render_html(evaluation: Evaluation) -> str:
    templates = Environment(
        loader=PackageLoader("graphrec.evaluation.reporting", "."), autoescape=True
    )
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        setup=format_setup(evaluation.setup),
        legend=LEGEND,
        difference_legend=DIFFERENCE_LEGEND,
        image=_encode_data_url,
    )


def write_plots(evaluation: Evaluation, directory: Path) -> None:
    for section in evaluation.sections:
        for chart in section.charts:
            with open_output(directory / f"{chart.name}.svg") as stream:
                stream.write(render_svg(chart))


def _encode_data_url(chart: Chart) -> str:
    return f"data:image/svg+xml;base64,{b64encode(render_svg(chart)).decode()}"
