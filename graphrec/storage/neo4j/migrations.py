"""Schema migrations, which run in order before the first write to an older database.

A step must be idempotent and safe to run concurrently. The version is raised only after the step
has committed, so a killed migration is repeated. Reads never migrate.
"""

import secrets
from collections.abc import Callable

import numpy as np

from graphrec.graph.rating_scale import RatingScale, infer_rating_scale
from graphrec.storage.neo4j.connection import Connection

MAX_HISTOGRAM_VALUES = 1_000


def create_constraints(connection: Connection) -> None:
    """Create the uniqueness constraints of schema 1."""
    for query_name in ("schema/unique_users", "schema/unique_items", "schema/unique_keys"):
        connection.write(query_name, {})


def add_salt_and_scale(connection: Connection) -> None:
    """Add the tombstone salt, the rating scale and the change log's tokens of schema 2."""
    state = connection.read_record("schema/state")
    # The ratings of an unfinished load are a biased sample. Its repeat infers the scale.
    scale = None if state["unfinished"] else _infer_stored_scale(connection)
    parameters = {"salt": secrets.token_hex(16), "ratingScale": scale and list(scale)}
    connection.write("schema/migrate_to_2", parameters)
    connection.write("schema/create_tokens", {})


MIGRATIONS: dict[int, Callable[[Connection], None]] = {
    1: create_constraints,
    2: add_salt_and_scale,
}
SCHEMA_VERSION = max(MIGRATIONS)


def migrate_schema(connection: Connection, stored_version: int) -> None:
    """Apply every migration after `stored_version`."""
    for version in range(stored_version + 1, SCHEMA_VERSION + 1):
        MIGRATIONS[version](connection)
        connection.write("schema/set_version", {"version": version})


def _infer_stored_scale(connection: Connection) -> RatingScale | None:
    """Return the scale of the stored ratings, unless any of them is outside it."""
    records, _ = connection.read("schema/rating_histogram", {"maxValues": MAX_HISTOGRAM_VALUES})
    if len(records) == MAX_HISTOGRAM_VALUES:
        return None
    ratings = np.array([record["rating"] for record in records])
    counts = np.array([record["ratingCount"] for record in records], np.int64)
    if not np.isfinite(ratings).all():
        return None
    scale = infer_rating_scale(ratings, counts)
    return None if scale is None or scale.find_outliers(ratings).any() else scale
