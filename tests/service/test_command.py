import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from graphrec.service import Server
from tests.commands import run_command
from tests.service.processes import is_listening, run_serve_command
from tests.service.running import drop_request_id, make_sample_frames, open_request, wait_until


@pytest.fixture
def file_arguments(tmp_path):
    arguments = []
    for name, frame in zip(("ratings", "trust", "items"), make_sample_frames(), strict=True):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        arguments += [f"--{name}", tmp_path / f"{name}.csv"]
    return arguments


def test_workers_serve_files_as_the_cli_does_and_ctrl_c_exits_cleanly(
    file_arguments, tmp_path, monkeypatch
):
    cli_output = run_command("recommend", "ana", "--format", "json", *file_arguments).stdout
    monkeypatch.setenv("GRAPHREC_TOKEN", "secret")
    with run_serve_command(tmp_path, "--workers", 2, *file_arguments) as service:
        path, headers = "/users/ana/recommendations", {"Authorization": "Bearer secret"}
        for client in service.clients:
            assert client.get(path).status_code == 401
            assert drop_request_id(client.get(path, headers=headers).json()) == drop_request_id(
                json.loads(cli_output)
            )
            assert client.delete("/users/ana", headers=headers).status_code == 403
        os.killpg(service.process.pid, signal.SIGINT)
        assert service.process.wait(30) == 0
        assert service.read_log().splitlines()[-1].startswith("Serving at")


def test_sigterm_finishes_the_requests_in_progress(file_arguments, tmp_path):
    run_command("recommend", "ana", *file_arguments)
    with (
        run_serve_command(tmp_path, "--workers", 1, *file_arguments) as service,
        open_request(service.url, "POST /recommendations", b'{"n"', len(b'{"n": 2}')) as connection,
    ):
        # The worker accepts and reads connections in order.
        service.clients[0].get("/stats")
        service.process.terminate()
        wait_until(lambda: not is_listening(service.url))
        connection.send(b": 2}")
        assert len(json.load(connection.getresponse())["items"]) == 2
        assert service.process.wait(30) == 0


@pytest.mark.parametrize("token", [None, "", " "])
@pytest.mark.parametrize("arguments", [("--host", "0.0.0.0"), ("--allow-host", "rec.example")])
def test_public_address_requires_a_token(arguments, token, monkeypatch, tmp_path):
    if token is not None:
        monkeypatch.setenv("GRAPHREC_TOKEN", token)
    assert "Set GRAPHREC_TOKEN" in run_command("serve", *arguments, exit_code=1).stderr
    assert not (tmp_path / "home").exists()


def test_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        port = occupied_socket.getsockname()[1]
        stderr = run_command("serve", "--port", port, exit_code=1).stderr
    assert f"Cannot listen on 127.0.0.1 port {port}" in stderr


def test_port_of_a_service_that_is_warming_up_is_refused(file_arguments, tmp_path):
    with Server(port=0) as server:
        port = server.url.rpartition(":")[2]
        result = run_command("serve", "--port", port, *file_arguments, exit_code=1)
    assert "Cannot listen" in result.stderr
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("flag", "value", "expected_message"),
    [
        ("--workers", 257, "limit is 256"),
        ("--timeout", 0, "above 0"),
        ("--refit-delay", "nan", "finite"),
    ],
)
def test_invalid_setting_is_refused(flag, value, expected_message):
    assert expected_message in run_command("serve", "--port", 0, flag, value, exit_code=1).stderr


def test_missing_extra_error_names_the_install_command():
    script = "import sys; sys.modules['uvicorn'] = None; import graphrec.__main__"
    process = subprocess.run(
        [sys.executable, "-c", script, "serve"], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.startswith("Error: ")
    assert 'pip install ".[serve]"' in process.stderr
