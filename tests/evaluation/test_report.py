import json
import runpy
import sys
from xml.etree import ElementTree

import pytest

from graphrec import Recommender
from graphrec.api import evaluating
from graphrec.errors import MissingExtraError
from tests.commands import run_command
from tests.evaluation.helpers import get_result_row, write_graph_files
from tests.graphs import build_graph, generate_graph, generate_rows

MARKUP = "<script>document.title='run'</script>"
GRAPH = generate_graph(5, n_ratings=250)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ratings, links = generate_rows(5)
    graph = build_graph([*ratings, ("u1", MARKUP, 2), ("u2", MARKUP, 1)], links)
    sweep = {"rank": ["estimate", "evidence"]}
    Recommender(graph).evaluate("trust-cf", sweep=sweep, attack="random", push=MARKUP, report=path)
    return path


def test_report_is_self_contained_and_escapes_ids(report):
    html = report.read_text(encoding="utf-8")
    assert html.count(" src=") == html.count(' src="data:image/svg+xml') == 6
    assert "href" not in html
    assert "<script" not in html
    assert "&lt;script&gt;" in html


@pytest.mark.browser
def test_report_renders_in_browser(report, page):
    page.set_content(report.read_text(encoding="utf-8"))
    assert page.title() == "Evaluation · graphrec"
    assert page.get_by_text(MARKUP).is_visible()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.get_by_role("cell", name="popular").count() == 5


def test_missing_extra_is_named_before_any_work(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for module in ("report", "plots"):
        monkeypatch.delitem(sys.modules, f"graphrec.evaluation.reporting.{module}", raising=False)
    # A new copy of the module, whose lazy import is still unresolved.
    evaluate = runpy.run_path(evaluating.__file__)["evaluate"]
    with pytest.raises(MissingExtraError, match="'plot' extra"):
        evaluate(lambda: pytest.fail("The data was read."), report=tmp_path / "report.html")


def test_failed_run_preserves_existing_report(tmp_path):
    (tmp_path / "report.html").write_text("the last one")
    arguments = (
        "evaluate",
        "--ratings",
        tmp_path / "absent.csv",
        "--report",
        tmp_path / "report.html",
    )
    run_command(*arguments, exit_code=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the last one"]


@pytest.mark.parametrize(("paper", "figure_count"), [("jamali-ester", 7), ("odonovan-smyth", 2)])
def test_reproduce_writes_every_figure(paper, figure_count, tmp_path):
    arguments = (
        "reproduce",
        paper,
        *write_graph_files(GRAPH, tmp_path),
        "--plots",
        tmp_path / "plots",
    )
    assert "beside the paper's" in run_command(*arguments).stdout
    plot_paths = sorted((tmp_path / "plots").iterdir())
    assert [path.name for path in plot_paths] == [
        f"figure-{k + 1}.svg" for k in range(figure_count)
    ]
    assert ", paper" in "".join(ElementTree.parse(plot_paths[0]).getroot().itertext())


def test_reproduce_agrees_with_evaluate():
    recommender, options = Recommender(GRAPH), "similar=70 trusted=10"
    reproduced = recommender.reproduce("jamali-ester")
    evaluated = recommender.evaluate("trust-cf-rw:k1=70,k2=10", protocol="leave-one-out", n=100)
    for users in ("all", "cold"):
        rows = (
            get_result_row(result, "trust-cf-rw", "recall@100", users=users, options=options)
            for result in (reproduced, evaluated)
        )
        assert len(set(rows)) == 1


def test_reproduce_rejects_options_of_another_paper():
    result = run_command("reproduce", "jamali-ester", "--epsilon", 1, exit_code=1)
    assert "There is no jamali-ester option 'epsilon'" in result.stderr


@pytest.mark.data
def test_on_movielens_a_threshold_trades_coverage_for_error(data_dir):
    result = run_command(
        *("evaluate", "--ratings", data_dir / "movielens-100k" / "u.data", "--format", "json"),
        *("--protocol", "profiles", "--sample", 5000, "-m", "citem:threshold=0.7"),
    )
    rows = json.loads(result.stdout)["results"]
    result = {(row["method"], row["metric"]): row["value"] for row in rows if row["users"] == "all"}
    assert result["resnick", "mae"] == pytest.approx(0.726, abs=0.04)
    assert result["resnick", "coverage"] > 0.99
    assert result["citem", "coverage"] == pytest.approx(0.75, abs=0.05)
    assert result["citem", "mae"] < result["resnick", "mae"] < result["popular", "mae"]
