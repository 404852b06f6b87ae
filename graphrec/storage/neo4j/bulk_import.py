"""Loading and resetting through Neo4j's offline importer, which replaces the whole store.

It is much faster than Cypher, and is used only where the store holds nothing that could be lost.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.csv as arrow_csv

from graphrec.storage.neo4j.connection import Connection
from graphrec.storage.neo4j.planner import LoadJob, LoadPlan
from graphrec.storage.neo4j.schema import MANAGED_KEYS, DatabaseState
from graphrec.storage.neo4j.tombstones import fetch_tombstones

# Takes a function that writes the CSV files, and a predicate for whether the store may still be
# replaced. Returns whether it replaced the store.
type Importer = Callable[[Callable[[Path], list[str]], Callable[[], bool]], bool]
# The columns of each CSV file, by the importer option that names it.
type ImportTables = dict[str, dict[str, Any]]

# The import and the restart take as long as Cypher needs for about this many rows.
MIN_IMPORT_ROWS = 500_000
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f]")
ARRAY_DELIMITER = "\x1f"
_PRIVATE_COLUMN = "graphrecPrivate:boolean"


def import_plan(
    connection: Connection, importer: Importer, state: DatabaseState, plan: LoadPlan
) -> bool:
    """Import `plan` if it is large and the database is empty at `state`. Return whether it was."""
    texts = plan.users.ids, plan.items.ids, plan.job.sources
    if (
        not plan.is_database_empty
        or sum(plan.input_counts.values()) < MIN_IMPORT_ROWS
        or any(CONTROL_CHARACTERS.search("".join(text)) for text in texts)
        or not connection.read_record("load/is_empty", key=plan.job.key)["isEmpty"]
    ):
        return False
    node_count = len(plan.users) + len(plan.items)
    tables = _build_graph_tables(plan)
    tables |= _build_record_tables(state, plan.job, fetch_tombstones(connection), node_count)
    return _swap_store(connection, importer, state, tables)


def import_empty_graph(
    connection: Connection, importer: Importer, state: DatabaseState, job: LoadJob
) -> bool:
    """Empty the store if it is large and holds no foreign data. Return whether it was emptied.

    The caller must have checked for foreign relationship properties at `state`.
    """
    counts = connection.read_record("schema/counts").data()
    if sum(counts.values()) < MIN_IMPORT_ROWS:
        return False
    record = connection.read_record("delete/is_all_managed", managedKeys=MANAGED_KEYS)
    if not record["areNodesManaged"] or record["edgeCount"] != counts["ratings"] + counts["trusts"]:
        return False
    return _swap_store(connection, importer, state, _build_record_tables(state, job, {}, 0))


def _swap_store(
    connection: Connection, importer: Importer, state: DatabaseState, tables: ImportTables
) -> bool:
    def can_swap() -> bool:
        clients, _ = connection.read("load/other_clients", {"client": connection.client_name})
        indexes, _ = connection.read("load/foreign_indexes", {})
        _, version = connection.read("schema/state", {})
        return not clients and not indexes and version == state.version

    return importer(partial(_write_import_files, tables), can_swap)


def _build_graph_tables(plan: LoadPlan) -> ImportTables:
    users = np.flatnonzero(plan.is_new_user).astype(np.int32)
    first_item, ratings, trusts = len(plan.users), plan.ratings, plan.trusts
    tables: ImportTables = {
        "--nodes=User": {":ID": users, "id": plan.users.take(users)},
        "--nodes=Item": {":ID": first_item + np.arange(len(plan.items)), "id": plan.items.ids},
        "--relationships=RATED": {
            ":START_ID": ratings.sources,
            ":END_ID": first_item + ratings.targets,
            "rating:double": ratings.fill_values(),
            "at:double": pa.array(ratings.times, from_pandas=True),
        },
        "--relationships=TRUSTS": {
            ":START_ID": trusts.sources,
            ":END_ID": trusts.targets,
            "weight:double": trusts.fill_values(),
        },
    }
    # The flags are imported with the ratings, which would otherwise be public for a while.
    if (is_private := ratings.private_flags == 1).any():
        tables["--relationships=RATED"][_PRIVATE_COLUMN] = pa.array(is_private, mask=~is_private)
    if plan.profiles:
        profiles = (plan.profiles.get(id_, {}) for id_ in tables["--nodes=User"]["id"])
        flags = [profile.get("graphrecPrivate") for profile in profiles]
        tables["--nodes=User"][_PRIVATE_COLUMN] = pa.array(flags, pa.bool_())
    return tables


def _build_record_tables(
    state: DatabaseState, job: LoadJob, tombstones: dict[str, float], first_node: int
) -> ImportTables:
    """Return graphrec's own records, with node numbers from `first_node`."""
    return {
        # The importer creates no constraints. Version 0 makes the next write run every migration.
        "--nodes=Graphrec": {
            ":ID": [first_node],
            "key": ["schema"],
            "version:long": [0],
            "salt": [state.salt],
            "ratingScale:double[]": [_join_array(state.rating_scale or ())],
            "isScaleExplicit:boolean": [state.is_scale_explicit],
            "hasCommunityData:boolean": [state.has_community_data],
        },
        "--nodes=Graphrec:GraphrecUnfinished": {
            ":ID": [first_node + 1],
            "key": [job.key],
            "began:double": [job.start_time],
            "sources:string[]": [_join_array(job.sources)],
            "tables:string[]": [_join_array(job.tables)],
        },
        "--nodes=Graphrec:GraphrecForgotten": {
            ":ID": first_node + 2 + np.arange(len(tombstones)),
            "key": list(tombstones),
            "forgottenAt:double": list(tombstones.values()),
        },
    }


def _join_array(values: Any) -> str | None:
    return ARRAY_DELIMITER.join(map(str, values)) or None


def _write_import_files(tables: ImportTables, directory: Path) -> list[str]:
    """Write `tables` as CSV files in `directory`, and return the importer's options."""
    options = ["--id-type=actual", f"--array-delimiter=U+{ord(ARRAY_DELIMITER):04X}"]
    for index, (option, columns) in enumerate(tables.items()):
        if len(table := pa.table(columns)):
            arrow_csv.write_csv(table, directory / f"{index}.csv")
            options.append(f"{option}={index}.csv")
    return options
