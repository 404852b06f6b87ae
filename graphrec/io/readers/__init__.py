"""One reader per source format, each of which returns a `RawTable`."""
