"""One module per feature. Each defines `DATASETS` and `run_benchmarks(dataset)`, which yields
`Measurement`s."""
