"""The command line, run in this process."""

from typer.testing import CliRunner

from graphrec.cli import app


def run_command(*arguments, exit_code=0, answer=None):
    """Run the CLI with `answer` on stdin, assert `exit_code`, and return the result."""
    result = CliRunner().invoke(
        app, list(map(str, arguments)), input=answer, catch_exceptions=False
    )
    assert result.exit_code == exit_code, result.output
    return result
