"""The Neo4j releases that graphrec can launch."""

from dataclasses import dataclass
from pathlib import Path

JAVA_VERSION = 25
BROWSER_VERSION = "5.24.0"


@dataclass(frozen=True)
class Release:
    version: str
    main_class: str
    settings: frozendict[str, str]
    """The settings whose names differ between releases. Neo4j rejects an unknown name."""

    @property
    def pin_file(self) -> Path:
        """The file that lists the SHA-256, size and repository path of each jar."""
        return Path(__file__).with_name("pins") / f"{self.version}.txt"


CURRENT_RELEASE = Release(
    version="2026.10.2",
    main_class="org.neo4j.server.Neo4jCommunity",
    settings=frozendict(
        {
            # By default the server broadcasts its presence on the LAN and can report to Aura.
            "server.fleet_discovery.enabled": "false",
            "dbms.fleet_manager.enabled": "false",
            # There is no reverse proxy, so no client may override the advertised host.
            "server.http.x_forward.enabled": "false",
            # An upgraded store keeps Cypher 5, and a new store should behave the same.
            "db.query.default_language": "CYPHER_5",
            "internal.dbms.bolt.netty_server_shutdown_quiet_period_duration": "0s",
        }
    ),
)

# The server of graphrec 0.1. It is launched only to recover a store before the upgrade.
LEGACY_RELEASE = Release(
    version="5.26.30",
    main_class="org.neo4j.server.CommunityEntryPoint",
    settings=frozendict({"internal.dbms.bolt.netty_server_shutdown_quiet_period": "0"}),
)
