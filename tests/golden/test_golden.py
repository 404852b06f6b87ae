"""User-visible output on fixed data, compared with the files in `expected/`.

After a deliberate change, run with GRAPHREC_UPDATE_GOLDEN=1 and review the diff.
"""

import json
import os
import re
from pathlib import Path

import pytest
import typer

import graphrec
from graphrec.cli import app
from graphrec.methods.registry import PREDICTORS, RANKERS
from tests.commands import run_command
from tests.service.running import run_service

DATA_DIRECTORY = Path(__file__).with_name("data")
EXPECTED_DIRECTORY = Path(__file__).with_name("expected")
DATA_FILES = {name: DATA_DIRECTORY / f"{name}.csv" for name in ("ratings", "trust", "items")}
FILE_ARGUMENTS = [word for name, path in DATA_FILES.items() for word in (f"--{name}", path)]
USER_IDS = [f"u{number}" for number in range(0, 60, 6)]
COMMANDS = {
    "stats": "stats",
    "recommend": "recommend u6 -n 5 --method trust-cf-rw --category genre-1",
    "explain": "explain u6 i3 --method trust-cf-rw --people 5",
    "neighbors": "neighbors u6 --by walk --trusted 5",
    "predict": "predict u6 i14 --method resnick",
    "reputation": "reputation u6 -n 3",
    "evaluate": "evaluate --method trust-cf-rw -n 5",
}


def assert_matches_golden(file_name, actual_text):
    path = EXPECTED_DIRECTORY / file_name
    if os.environ.get("GRAPHREC_UPDATE_GOLDEN"):
        path.write_text(actual_text, encoding="utf-8")
    assert actual_text == path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def recommender():
    import pandas as pd

    return graphrec.Recommender(graphrec.Graph.from_frames(*map(pd.read_csv, DATA_FILES.values())))


@pytest.mark.parametrize("method", RANKERS)
def test_ranked_lists(recommender, method):
    # `auto` computes in float32 with reordered sums, so its last digits depend on the CPU.
    precision = 1 if method == "auto" else 6
    lines = [
        f"{user_id} {entry.rank} {entry.item} {entry.score:.{precision}f}\n"
        for user_id in USER_IDS
        for entry in recommender.recommend(user_id, 5, method)
    ]
    assert_matches_golden(f"lists-{method}.txt", "".join(lines))


@pytest.mark.parametrize("method", PREDICTORS)
def test_predictions(recommender, method):
    predictions = [
        recommender.predict(user_id, item_id, method)
        for user_id in USER_IDS
        for item_id in ("i14", "i40")
    ]
    lines = [
        f"{p.user} {p.item} {p.prediction and round(p.prediction, 4)} {p.basis}\n"
        for p in predictions
    ]
    assert_matches_golden(f"predictions-{method}.txt", "".join(lines))


@pytest.mark.parametrize("output_format", ["table", "json", "csv"])
@pytest.mark.parametrize("command", COMMANDS)
def test_command_output(command, output_format):
    arguments = [*COMMANDS[command].split(), "--format", output_format, *FILE_ARGUMENTS]
    stdout = run_command(*arguments).stdout
    stdout = re.sub(r'(?<="request_id": ")\w+', "RANDOM", stdout)
    assert_matches_golden(f"cli-{command}-{output_format}.txt", stdout)


def list_parameters(command, prefix):
    """Yield one line per parameter of `command` and its subcommands."""
    for parameter in command.params:
        repeatable = " (repeatable)" if parameter.multiple else ""
        yield f"{prefix} {'/'.join(parameter.opts + parameter.secondary_opts)}{repeatable}\n"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield f"{prefix} {name}\n"
        yield from list_parameters(subcommand, f"{prefix} {name}")


def test_commands_and_flags():
    lines = sorted(list_parameters(typer.main.get_command(app), "graphrec"))
    assert_matches_golden("cli-flags.txt", "".join(lines))


def test_openapi_document(recommender):
    with run_service(recommender) as client:
        document = client.get("/openapi.json").json()
    del document["info"]["version"]
    assert_matches_golden("openapi.json", json.dumps(document, indent=1, sort_keys=True) + "\n")
