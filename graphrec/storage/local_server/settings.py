"""The local server's configuration: ports, memory limits, JVM options and neo4j.conf."""

import socket
from contextlib import ExitStack
from dataclasses import dataclass

from graphrec.storage.local_server.releases import Release
from graphrec.storage.neo4j.browser import build_style_command

LOOPBACK = "127.0.0.1"
_MIB = 1 << 20


@dataclass(frozen=True)
class Ports:
    bolt: int = 0
    http: int = 0

    @property
    def bolt_uri(self) -> str:
        return f"bolt://{LOOPBACK}:{self.bolt}"

    @property
    def browser_url(self) -> str:
        return f"http://{LOOPBACK}:{self.http}/browser/"


def find_free_ports(preferred: Ports) -> Ports:
    """Return the `preferred` ports, with any free port instead of one that is 0 or in use."""
    with ExitStack() as listeners:

        def bind_port(port: int) -> int:
            try:
                listener = socket.create_server((LOOPBACK, port))
            except OSError:
                listener = socket.create_server((LOOPBACK, 0))
            return int(listeners.enter_context(listener).getsockname()[1])

        return Ports(bind_port(preferred.bolt), bind_port(preferred.http))


def compute_heap_mib(memory_bytes: int) -> int:
    # Above 31 GiB the JVM cannot use compressed references.
    return min(max(memory_bytes // 4 // _MIB, 512), 31 * 1024)


def compute_page_cache_mib(memory_bytes: int) -> int:
    return min(max(memory_bytes // 6 // _MIB, 128), 32 * 1024)


def build_jvm_options(memory_bytes: int) -> list[str]:
    """Return the JVM options for a machine with `memory_bytes` of memory."""
    heap_mib = compute_heap_mib(memory_bytes)
    return [
        "-Xms256m",
        f"-Xmx{heap_mib}m",
        "-XX:+UseParallelGC",
        # ParallelGC fills the young generation before it collects, however small the graph.
        f"-XX:MaxNewSize={min(heap_mib // 3, 768)}m",
        # A server is unusable after an OutOfMemoryError, and the next command restarts it.
        "-XX:+ExitOnOutOfMemoryError",
        "-XX:+UnlockExperimentalVMOptions",
        "-XX:+TrustFinalNonStaticFields",
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        "--add-opens=java.base/java.io=ALL-UNNAMED",
        "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
        "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED",
        "--enable-native-access=ALL-UNNAMED",
        "--sun-misc-unsafe-memory-access=allow",
        "-Dio.netty.tryReflectionSetAccessible=true",
        "-Djava.awt.headless=true",
        "-Dlog4j2.disable.jmx=true",
    ]


def build_config(release: Release, ports: Ports, memory_bytes: int) -> str:
    """Return the text of neo4j.conf for `release`, listening on `ports`."""
    bolt_origins = f"ws://{LOOPBACK}:{ports.bolt} ws://localhost:{ports.bolt}"
    settings = {
        "server.default_listen_address": LOOPBACK,
        "server.default_advertised_address": LOOPBACK,
        "server.bolt.listen_address": f":{ports.bolt}",
        "server.bolt.advertised_address": f":{ports.bolt}",
        "server.http.enabled": "true",
        "server.http.listen_address": f":{ports.http}",
        "server.http.advertised_address": f":{ports.http}",
        "server.memory.pagecache.size": f"{compute_page_cache_mib(memory_bytes)}m",
        "dbms.security.auth_enabled": "true",
        "dbms.usage_report.enabled": "false",
        "client.allow_telemetry": "false",
        # Browser's page contacts external hosts even with telemetry disabled.
        "dbms.security.http_static_content_security_policy_header": (
            "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
            f"connect-src 'self' {bolt_origins}; frame-ancestors 'none'"
        ),
        "browser.post_connect_cmd": build_style_command(),
        # LOAD CSV could otherwise read any file in the server's directory.
        "dbms.security.allow_csv_import_from_file_urls": "false",
        # The transaction log contains deleted data, so retain only what recovery needs.
        "db.tx_log.preallocate": "false",
        "db.tx_log.rotation.retention_policy": "keep_none",
        "db.tx_log.rotation.size": "32m",
        "db.checkpoint.interval.time": "1m",
        **release.settings,
    }
    lines = ["# graphrec rewrites this file at every start."]
    lines += [f"{name}={value}" for name, value in settings.items()]
    return "\n".join(lines) + "\n"
