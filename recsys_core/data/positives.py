"""Implicit feedback: who chose what, as sparse users x items matrices."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.data.cells import Coding
from recsys_core.data.log import Log
from recsys_core.errors import InputError

LIKED = 0.6  # by default, a rating this far up the scale is a positive: 4 and 5 of 1 to 5


def matrix(user: NDArray, item: NDArray, shape: tuple[int, int]) -> csr_array:
    """Ones at the given pairs, each once, with every row's items in order."""
    pairs = (user.astype(np.int32), item.astype(np.int32))
    found = csr_array((np.ones(len(user), np.float32), pairs), shape)
    found.data[:] = 1
    return found


def coded(log: Log, coding: Coding) -> csr_array:
    """The pairs of a log whose user and item the coding knows."""
    cells = coding.cells(log)
    return matrix(cells.user[cells.known], cells.item[cells.known], coding.shape[:2])


def divided(positives: csr_array, shares: tuple[float, ...], seed: int = 0) -> list[csr_array]:
    """A random split of the pairs."""
    user, item = positives.nonzero()
    order = np.random.default_rng(seed).permutation(len(user))
    parts = np.split(order, np.rint(np.cumsum(shares)[:-1] * len(user)).astype(int))
    return [matrix(user[part], item[part], positives.shape) for part in parts]


def default_threshold(log: Log) -> float | None:
    if log.rating is None:
        return None
    return float(log.rating.min() + LIKED * np.ptp(log.rating))


def chosen_threshold(log: Log, threshold: float | None) -> float | None:
    """The threshold that a user gave, or else the default."""
    if threshold is not None and log.rating is None:
        raise InputError("a threshold needs a rating column, and this log has none")
    return default_threshold(log) if threshold is None else threshold


def liked(log: Log, threshold: float | None = None) -> Log:
    """The rows that count as positives: all of them, or those rated at least `threshold`."""
    if log.rating is None:
        return log
    threshold = default_threshold(log) if threshold is None else threshold
    kept = log.take(np.greater_equal(log.rating, np.array(threshold)))
    if not len(kept):
        raise InputError(f"no rating reaches the threshold {threshold:g}")
    return kept
