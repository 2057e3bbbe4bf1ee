"""Where downloads and learned propensities are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """`RECSYS_CACHE`, or the platform's cache folder."""
    import pooch

    return Path(os.environ.get("RECSYS_CACHE") or pooch.os_cache("recsys_core"))
