"""Persistence: the Neo4j store, the local server, snapshots and saved models."""
