import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
import typer
from typer.testing import CliRunner

from graphrec.cli.option_groups import OptionGroup, with_options
from graphrec.runtime.options import declare_option, list_options


@dataclass(frozen=True)
class SampleOptions:
    user: str | None = declare_option(None, "A user.")
    mode: Literal["fast", "exact"] = declare_option("fast", "A mode.")
    depth: int = declare_option(2, "A depth.")
    tag_name: tuple[str, ...] = declare_option((), "A tag.")
    strict: bool = declare_option(False, "Be strict.")
    cache: bool = declare_option(True, "Use the cache.")
    undeclared: int = 0


@pytest.fixture
def invoke():
    """Return a function that runs a sample command, and returns (result, received values)."""
    group, app, calls = OptionGroup("sample", list_options(SampleOptions)), typer.Typer(), []

    @app.command(cls=with_options(group))
    def run_sample(
        context: typer.Context, user: str, mode: Annotated[str, typer.Option()] = "default"
    ):
        calls.append((user, mode, group.get_values(context)))

    def invoke_command(arguments):
        result = CliRunner().invoke(app, arguments.split())
        return result, calls.pop() if calls else None

    return invoke_command


def test_only_passed_flags_have_values(invoke):
    _, (_, _, values) = invoke("ana --depth 0 --tag-name a --tag-name b --strict --no-cache")
    assert values == {"depth": 0, "tag_name": ("a", "b"), "strict": True, "cache": False}
    assert invoke("ana")[1] == ("ana", "default", {})


def test_group_flags_do_not_collide_with_command_parameters(invoke):
    assert invoke("ana --user ben --mode other")[1] == ("ana", "other", {"user": "ben"})


@pytest.mark.parametrize("arguments", ["ana --depth two", "ana --undeclared 1"])
def test_invalid_flags_are_usage_errors(invoke, arguments):
    result, call = invoke(arguments)
    assert (result.exit_code, call) == (2, None)


def test_driver_import_skips_pandas_and_leaves_it_importable():
    script = (
        "import sys; from graphrec.cli import sources; sources._import_driver_without_dataframes();"
        "print('neo4j' in sys.modules, 'pandas' in sys.modules); import pandas"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"
