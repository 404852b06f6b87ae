"""User, item, temporal and embedding features, and Sybil weights."""
