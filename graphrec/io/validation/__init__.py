"""Parsing and validation of the columns of a `RawTable`. Invalid rows are rejected on it."""
