"""The directories that hold graphrec's own files."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path


def get_home_directory() -> Path:
    """Return GRAPHREC_HOME, or by default the user's data directory."""
    configured = os.environ.get("GRAPHREC_HOME")
    if configured:
        return Path(configured).expanduser().resolve()
    return user_data_path("graphrec", appauthor=False)


def get_cache_directory() -> Path:
    """Return the directory of downloads and compiled kernels, which every home shares."""
    return user_cache_path("graphrec", appauthor=False)
