"""Static checks of docker/, which need no Docker engine."""

from pathlib import Path

import yaml

from graphrec.storage.local_server.releases import CURRENT_RELEASE
from graphrec.storage.local_server.settings import Ports, build_config

DOCKER = Path(__file__).parents[3] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def test_ports_are_on_loopback_and_no_secret_has_a_default():
    ports = [port for service in SERVICES.values() for port in service["ports"]]
    assert [port.split(":")[0] for port in ports] == ["127.0.0.1"] * 3
    assert SERVICES["neo4j"]["environment"]["NEO4J_AUTH"].startswith("neo4j/${NEO4J_PASSWORD:?")
    for name in ("NEO4J_PASSWORD", "GRAPHREC_TOKEN"):
        assert SERVICES["graphrec"]["environment"][name].startswith(f"${{{name}:?")


def test_container_version_and_settings_match_the_local_server():
    assert SERVICES["neo4j"]["image"] == f"neo4j:{CURRENT_RELEASE.version}-community"
    settings = {
        name.removeprefix("NEO4J_").replace("_", ".").replace("..", "_") + f"={value}"
        for name, value in SERVICES["neo4j"]["environment"].items()
        if name != "NEO4J_AUTH"
    }
    for feature in ("dbms.usage_report", "dbms.fleet_manager", "server.fleet_discovery"):
        assert f"{feature}.enabled=false" in settings
    assert settings <= set(build_config(CURRENT_RELEASE, Ports(7687, 7474), 1 << 30).splitlines())


def test_image_uses_the_project_python_and_keeps_its_caches_in_the_volume():
    dockerfile = (DOCKER / "Dockerfile").read_text()
    python_version = (DOCKER.parent / ".python-version").read_text().strip()
    assert f"FROM python:{python_version}-slim" in dockerfile
    [volume] = SERVICES["graphrec"]["volumes"]
    mount_point = volume.partition(":")[2]
    for name in ("GRAPHREC_HOME", "NUMBA_CACHE_DIR"):
        assert f"{name}={mount_point}" in dockerfile
