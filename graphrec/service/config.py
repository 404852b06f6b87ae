"""The settings that every worker receives."""

import hmac
import ipaddress
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class AccessPolicy:
    """`allowed_hosts` are the host names, besides localhost, that clients may use."""

    token: str | None = None
    allowed_hosts: Collection[str] = ()
    allows_any_address: bool = False

    def is_allowed_host(self, host: str) -> bool:
        """Check the Host header. Rejecting unlisted names prevents DNS rebinding."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name == "localhost" or name in self.allowed_hosts:
                return True
            return ipaddress.ip_address(name).is_loopback or self.allows_any_address
        except ValueError:
            return False

    def is_allowed_origin(self, origin: str, host: str) -> bool:
        """Check that `origin` equals `host`, port included, or is a proxy's allowed host name."""
        authority = origin.lower().partition("://")[2]
        return authority == host.lower() or authority in self.allowed_hosts

    def is_authorized(self, authorization: bytes) -> bool:
        scheme, _, credentials = authorization.partition(b" ")
        return self.token is None or (
            scheme.lower() == b"bearer"
            and hmac.compare_digest(credentials.strip(), self.token.encode())
        )


@dataclass(frozen=True)
class HttpConfig:
    """`timeout_seconds` bounds each request, and so also the wait for them at shutdown."""

    access_policy: AccessPolicy
    timeout_seconds: float
