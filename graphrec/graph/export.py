"""Export of a whole graph as CSV files, and of one user's data as JSON."""

import json
import os
from pathlib import Path
from typing import Any

from graphrec.graph.graph import Graph
from graphrec.graph.interchange import build_community_tables
from graphrec.io.export import create_directory, export_tables
from graphrec.io.writers import open_output


def export_graph(graph: Graph, directory: str | os.PathLike[str]) -> list[Path]:
    """Write a CSV file for each table of `graph` to `directory`, and return their paths."""
    tables = dict(zip(("ratings", "trust", "items"), graph.to_arrow(), strict=True))
    return export_tables(tables | build_community_tables(graph.community), Path(directory))


def write_user_export(data: dict[str, Any], directory: str | os.PathLike[str]) -> Path:
    """Write one user's `data` to user.json in `directory`, and return that path."""
    create_directory(Path(directory))
    with open_output(path := Path(directory, "user.json")) as stream:
        stream.write(f"{json.dumps(data, indent=2, ensure_ascii=False)}\n".encode())
    return path
