"""The address and credentials of a Neo4j server."""

import os
from dataclasses import dataclass, field

DEFAULT_USERNAME = "neo4j"


@dataclass(frozen=True)
class ConnectionConfig:
    uri: str
    username: str
    password: str = field(repr=False)
    database: str | None = None
    """None means the server's default database."""
    is_demo: bool = False

    @property
    def is_routed(self) -> bool:
        """Whether the driver distributes queries by the server's routing table."""
        return self.uri.lower().startswith("neo4j")

    @classmethod
    def from_environment(cls) -> ConnectionConfig | None:
        """Return the configuration in the NEO4J_* variables, or None if NEO4J_URI is unset."""
        uri = os.environ.get("NEO4J_URI", "").strip()
        if not uri:
            return None
        return cls(
            uri,
            os.environ.get("NEO4J_USERNAME") or DEFAULT_USERNAME,
            os.environ.get("NEO4J_PASSWORD", ""),
            os.environ.get("NEO4J_DATABASE") or None,
        )
