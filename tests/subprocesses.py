"""Running programs, and installing a package into a new virtual environment."""

import os
import subprocess
import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[1]
UV = os.environ.get("UV", "uv")


def run_program(*arguments, **options):
    return subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)


def run_checked(*arguments, **options):
    """Return the program's stdout. A non-zero exit code fails the test, and shows stderr."""
    result = run_program(*arguments, **options)
    assert result.returncode == 0, f"{arguments}:\n{result.stderr}"
    return result.stdout


def create_environment(directory, package):
    """Install `package` in a new environment in `directory`, and return its scripts directory."""
    run_checked(UV, "venv", "--python", sys.executable, directory, cwd=directory.parent)
    run_checked(UV, "pip", "install", "--python", directory, package, cwd=directory)
    return directory / ("Scripts" if os.name == "nt" else "bin")
