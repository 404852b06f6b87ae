"""Requests generated from the OpenAPI schema, valid and not, against a service on Neo4j."""

import subprocess
import sys
from pathlib import Path

# Most generated ids are real, so that requests get past "no such user".
CONFIGURATION = """
[dictionaries]
users = { values = ["ana", "ben", "dee"] }
items = { values = ["dune", "kim", "ulysses"] }

[parameters]
"path.user" = { dictionary = "users", probability = 0.7 }
"path.item" = { dictionary = "items", probability = 0.7 }
"header.Graphrec-Sequence" = "0"

[[operations]]
include-operation-id = "forget"
parameters = { "path.user" = "eve" }

[[operations]]
include-operation-id = "delete_item"
parameters = { "path.item" = "walden" }
"""
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_fault(database_client, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    schemathesis = Path(sys.executable).with_name("schemathesis")
    arguments = [
        schemathesis,
        "run",
        str(database_client.base_url.join("openapi.json")),
        "--checks",
        CHECKS,
    ]
    arguments += ["--phases", "examples,fuzzing", "--max-examples", "12", "--seed", "0"]
    process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout
    assert 'status="500"' not in database_client.get("/metrics").text
