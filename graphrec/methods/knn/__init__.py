"""User-based and item-based nearest-neighbor methods."""
