"""Domain-independent support: JIT, parallelism, progress, paths, limits and atomic writes."""
