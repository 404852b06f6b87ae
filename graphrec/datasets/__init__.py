"""Generated data sets: the demo community and synthetic graphs of any size."""
