"""Classifying the driver's errors, and translating them to messages that state the cause."""

import re
import socket
import ssl
from collections.abc import Iterator
from urllib.parse import urlsplit

from neo4j import exceptions

from graphrec.errors import DatabaseError, GraphrecError, UnavailableError
from graphrec.storage.neo4j.config import ConnectionConfig

# The error codes for losing a race with a concurrent transaction.
CONFLICT_CODES = (
    "DeadlockDetected",
    "Outdated",
    "ConstraintsChanged",
    "EntityNotFound",
    "EquivalentSchemaRuleAlreadyExists",
)
# Constraint violations that mean a concurrent transaction changed a node after it was read.
CONFLICT_MESSAGES = re.compile(
    "still has relationships|exists with label `(User|Item)` and property `id`"
)
SHUTDOWN_CODES = ("DatabaseUnavailable", "Terminated", "LockClientStopped")
READ_ONLY_CODES = ("ForbiddenOnReadOnlyDatabase", "WriteOnReadOnlyAccessDatabase")
# Neo4j classifies these as transient, but the same query exceeds the same limit again.
RESOURCE_LIMIT_CODES = (
    "OutOfMemoryError",
    "StackOverFlowError",
    "TransactionMemoryLimit",
    "TransactionOutOfMemoryError",
)
CONNECTION_ERRORS = (exceptions.ServiceUnavailable, exceptions.SessionExpired, OSError)


def unwrap_error(error: Exception) -> Exception:
    """Return the server's error if `error` only wraps it, as for a refused write over bolt://."""
    is_wrapper = isinstance(error, exceptions.WriteServiceUnavailable)
    cause = error.__context__
    return cause if is_wrapper and isinstance(cause, exceptions.Neo4jError) else error


def get_error_code(error: Exception) -> str:
    """Return the last part of the Neo4j status code of `error`, or "" for a client-side error."""
    return error.code.rpartition(".")[2] if isinstance(error, exceptions.Neo4jError) else ""


def is_conflict(error: Exception) -> bool:
    if get_error_code(error) == "ConstraintValidationFailed":
        return CONFLICT_MESSAGES.search(str(error)) is not None
    return get_error_code(error) in CONFLICT_CODES


def is_transient(error: Exception, config: ConnectionConfig) -> bool:
    """Return whether a retry may succeed, as after a leader election.

    The driver raises `SessionExpired` if a routed member is lost, and `ServiceUnavailable` if no
    server is reachable. The latter is not retried, so that a stopped server is reported at once.
    """
    if not isinstance(error, exceptions.Neo4jError):
        return isinstance(error, exceptions.SessionExpired)
    code = get_error_code(error)
    if code in READ_ONLY_CODES and not config.is_routed:
        return False
    return error.is_retryable() and code not in RESOURCE_LIMIT_CODES


def translate_error(error: Exception, config: ConnectionConfig) -> GraphrecError:
    """Return the error to raise for the driver's `error` on a connection with `config`."""
    server, code = f"Neo4j at {config.uri}", get_error_code(error)
    if isinstance(error, exceptions.AuthError) or code == "AuthenticationRateLimit":
        return UnavailableError(
            f"{server} refused the password for user {config.username!r}. "
            "Check NEO4J_USERNAME and NEO4J_PASSWORD."
        )
    if code == "DatabaseNotFound":
        return UnavailableError(
            f"{server} has no database {config.database!r}. Check NEO4J_DATABASE."
        )
    if code == "NotALeader":
        remedy = (
            "Check that the cluster has a quorum."
            if config.is_routed
            else "Use a neo4j:// URI, which routes writes to the leader."
        )
        return UnavailableError(f"{server} refused the write: it is not the leader. {remedy}")
    if isinstance(error, exceptions.Neo4jError) and code not in SHUTDOWN_CODES:
        if is_transient(error, config):
            return UnavailableError(
                f"{server} still fails after retries: {error.message} ({error.code}). "
                "Repeat the command later."
            )
        return DatabaseError(f"{server} refused the query: {error.message} ({error.code})")
    return UnavailableError(f"Cannot reach {server}: {_describe_connection_error(error, config)}")


def _describe_connection_error(error: Exception, config: ConnectionConfig) -> str:
    causes, uri = list(_walk_causes(error)), urlsplit(config.uri)
    scheme, _, tls_suffix = uri.scheme.partition("+")
    messages = " ".join(map(str, causes))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"its TLS certificate was rejected ({cause.verify_message.rstrip('.')}). Set "
                f"SSL_CERT_FILE to the certificate of its authority, or use {scheme}+ssc://, "
                "which encrypts without verification."
            )
    if any(isinstance(cause, socket.gaierror) for cause in causes):
        return f"the host name {uri.hostname!r} does not resolve. Check NEO4J_URI."
    if isinstance(error, exceptions.SessionExpired):
        return (
            "no server in its routing table accepts the query. Check the cluster's members and "
            "their advertised addresses, or connect to one server with a bolt:// URI."
        )
    if "looks like HTTP" in messages:
        return "that port serves HTTP. Put the Bolt port, usually 7687, in NEO4J_URI."
    if re.search("time(d )?out|deadline", messages, re.IGNORECASE):
        return (
            "the connection timed out. The server is overloaded or suspended, or a firewall "
            "drops its packets."
        )
    if tls_suffix and "encrypted connection" in messages:
        return f"the TLS handshake failed. If the server does not use TLS, use {scheme}://."
    remedy = (
        "with `graphrec --demo db start`"
        if config.is_demo
        else "or check NEO4J_URI; with NEO4J_URI unset, `graphrec db start` starts a local server"
    )
    if not tls_suffix and "handshake" in messages:
        return (
            f"it closed the connection during the handshake. If it requires TLS, use "
            f"{scheme}+s://. If it is not running, start it {remedy}."
        )
    return f"it is not running, or does not respond there. Start it {remedy}."


def _walk_causes(error: BaseException) -> Iterator[BaseException]:
    """Yield `error` and its causes. A routing failure has a group with one error per router."""
    yield error
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in filter(None, (*members, error.__cause__)):
        yield from _walk_causes(cause)
