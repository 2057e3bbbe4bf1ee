"""Divide a log: each user's rows at random, or all of them at one time."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Codes, Doubles
from recsys_core.data.log import Log
from recsys_core.data.reading import LogSource, read_log
from recsys_core.errors import InputError


def share_of_each_user(user: Codes, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """A mask of `share` of each user's rows, rounded up, so that no user is left out."""
    order = np.argsort(user + rng.random(len(user)))
    counts = np.bincount(user)
    place = np.empty(len(user), np.int64)
    place[order] = np.arange(len(user)) - np.repeat(counts.cumsum() - counts, counts)
    return place < (share * counts)[user] - 1e-9


def has_order(time: Doubles | None) -> bool:
    """Whether there are two different times."""
    return time is not None and len(time) > 1 and np.fmin.reduce(time) < np.fmax.reduce(time)


def latest(time: Doubles, share: float) -> NDArray[np.bool_]:
    """A mask of the rows after one time, as near to `share` of them as equal times allow."""
    times, counts = np.unique(time[~np.isnan(time)], return_counts=True)
    later = counts.sum() - counts.cumsum()[:-1]
    return time > times[np.abs(later - share * len(time)).argmin()]


def is_future(test: Log, train: Log) -> bool:
    """Whether most of the test's rows come after nearly all of training's."""
    if train.timestamp is None or test.timestamp is None or not has_order(train.timestamp):
        return False
    return bool(np.mean(test.timestamp > np.nanquantile(train.timestamp, 0.95)) > 0.5)


def hold_out(
    source: LogSource, share: float = 0.2, seed: int = 0, by: Literal["random", "time"] = "random"
) -> tuple[Log, Log]:
    """A training log, and the rows that are held out from it.

    Args:
        share: of each user's rows, rounded down; or, by time, of the whole log.
        by: "time" holds out every row after one time. Rows without a time stay in training.
    """
    if not 0 < share < 1:
        raise InputError(f"the share to hold out must lie between 0 and 1, not {share}")
    if by not in ("random", "time"):
        raise InputError(f"by must be 'random' or 'time', not {by!r}")
    log = read_log(source)
    if by == "random":
        held = ~share_of_each_user(log.user, 1 - share, np.random.default_rng(seed))
    elif log.timestamp is not None and has_order(log.timestamp):
        held = latest(log.timestamp, share)
    else:
        raise InputError("a split by time needs a time column with two different times")
    return log.take(~held), log.take(held)
