"""Serving from several processes, which share one listening socket and one snapshot."""
