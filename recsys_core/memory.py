"""Refuse a job that cannot fit in memory, before it starts."""

import psutil

from recsys_core.errors import InputError


def require(size: float, job: str, remedy: str) -> None:
    """Raise unless about `size` bytes are free. `job` and `remedy` word the message."""
    if size > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            f"{remedy}"
        )
