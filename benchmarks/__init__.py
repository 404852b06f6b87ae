"""Time, memory and accuracy of graphrec beside its peers. Run with `python -m benchmarks`."""
