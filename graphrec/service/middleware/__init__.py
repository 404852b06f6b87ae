"""ASGI middleware for metrics, access control, admission and dispatch."""
