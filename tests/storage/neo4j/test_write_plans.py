"""A write query is planned once, possibly on an empty database, so its plan must suit any size."""

import pytest
from neo4j import GraphDatabase

from graphrec.storage.neo4j.mutation_writer import QUERY_NAMES, build_commit_query


def list_scans(plan):
    """Return the details of each operator in `plan` that reads all of a label, type or index."""
    scans = [plan["args"].get("Details", "")] if "Scan" in plan["operatorType"] else []
    return scans + [scan for child in plan.get("children", ()) for scan in list_scans(child)]


@pytest.mark.parametrize("query_name", QUERY_NAMES.values())
def test_a_plan_for_a_tiny_database_scans_no_data(database, empty_neo4j, query_name):
    database.rate("ana", "x", 5)
    query = build_commit_query(query_name).replace("replan=skip", "replan=force")
    auth = empty_neo4j.username, empty_neo4j.password
    with GraphDatabase.driver(empty_neo4j.uri, auth=auth) as driver:
        plan = driver.execute_query(f"EXPLAIN\n{query}").summary.plan
    assert [scan for scan in list_scans(plan) if "GraphrecUnfinished" not in scan] == []
