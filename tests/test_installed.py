"""The built wheel, installed outside the checkout, and the README's commands run against it."""

import re
import shlex
import zipfile

import pytest

from tests.subprocesses import PROJECT_ROOT, UV, create_environment, run_checked, run_program

pytestmark = pytest.mark.install

UV_RUN_PREFIX = "python3 -m pip install -q uv && python3 -m uv run "


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("dist")
    run_checked(UV, "build", "--out-dir", output_directory, PROJECT_ROOT)
    return next(output_directory.glob("*.whl"))


@pytest.fixture(scope="module")
def scripts(tmp_path_factory, wheel):
    """The scripts directory of an environment that has the wheel and no extras."""
    return create_environment(tmp_path_factory.mktemp("environment"), wheel)


def test_wheel_contains_the_data_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive_names = set(archive.namelist())
    for directory, prefix in (
        ("cypher", "graphrec/"),
        ("graphrec/service/static", ""),
        ("graphrec/storage/local_server/pins", ""),
    ):
        files = [path for path in (PROJECT_ROOT / directory).rglob("*") if path.is_file()]
        assert {
            prefix + path.relative_to(PROJECT_ROOT).as_posix() for path in files
        } <= archive_names
    assert "graphrec/py.typed" in archive_names


def test_a_missing_extra_names_the_command_that_installs_it(scripts, tmp_path):
    result = run_program(scripts / "graphrec", "serve", cwd=tmp_path)
    assert result.returncode == 1
    assert 'pip install ".[serve]"' in result.stderr


def test_the_readme_works_as_written(scripts, tmp_path):
    blocks = re.findall(r"```(\w*)\n(.*?)```", (PROJECT_ROOT / "README.md").read_text(), re.DOTALL)
    outputs = []
    try:
        for language, text in blocks:
            if language == "python":
                outputs.append(run_checked(scripts / "python", "-c", text, cwd=tmp_path))
            elif language == "sh" and "pytest" not in text:
                for line in text.replace(UV_RUN_PREFIX, "").splitlines():
                    program, *arguments = shlex.split(line)
                    outputs.append(run_checked(scripts / program, *arguments, cwd=tmp_path))
            elif not language:
                expected_parts = re.split(r"\n+|  +", text.strip())
                assert [part for part in expected_parts if part not in outputs[-1]] == []
    finally:
        run_checked(scripts / "graphrec", "db", "stop")
    assert (tmp_path / "lists.csv").read_text().startswith("user,rank,item,score\n")
    assert "Accuracy of the top 10" in "".join(outputs)
