"""What a history's times say: how items are trending, and the order of each user's rows.

Time is counted in rows. A row's age is the share of the log that came after it, so one half-life
suits a log of a week and a log of twenty years.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Doubles, Floats
from recsys_core.data.history import History
from recsys_core.data.splits import latest
from recsys_core.kernels.item_knn import context_neighbours

TUNING_SHARE = 0.1  # the latest rows, which stand for the future while a ranker is tuned
HALF_LIVES = (0.002, 0.01, 0.05)  # of an item's three trends
BEFORE, AFTER = 8, 3  # rows of the same user that are a row's context
DAY = 86_400


def clock(history: History) -> Doubles:
    """The times at which each thousandth of the rows had come."""
    return np.nanquantile(history.time, np.linspace(0, 1, 1001))


def ages(time: Doubles, ticks: Doubles) -> Doubles:
    """From 0 for the latest time on a `clock` to 1 for the earliest, or for no time."""
    return np.nan_to_num(np.interp(time, ticks, np.linspace(1, 0, len(ticks))), nan=1)


def until(history: History, time: float) -> History:
    return history.take(~(history.time > time))


def past_and_future(history: History) -> tuple[History, History]:
    later = latest(history.time, TUNING_SHARE)
    return history.take(~later), history.take(later)


def recent_counts(history: History, half_life: float) -> Floats:
    """Each item's positives, each halved for every `half_life` of its age."""
    weight = history.liked * 0.5 ** (ages(history.time, clock(history)) / half_life)
    return np.bincount(history.item, weight, history.shape[1]).astype(np.float32)


def _extreme(pick: np.ufunc, owner: Codes, age: Doubles, count: int) -> Doubles:
    """Each owner's least or greatest age; 0 for one without rows."""
    found = np.full(count, np.nan)
    pick.at(found, owner, age)
    return np.nan_to_num(found)


def item_timing(history: History) -> list[Doubles]:
    """Logarithms of each item's three trends, and of its age.

    A user's n rows of one day count for 1 / sqrt(n) each, so that one long sitting sets no trend.
    """
    age, items = ages(history.time, clock(history)), history.shape[1]
    visit = np.nan_to_num(history.time // DAY) * history.shape[0] + history.user
    _, place, sizes = np.unique(visit, return_inverse=True, return_counts=True)
    weight = sizes[place] ** -0.5
    counts = [np.bincount(history.item, weight * 0.5 ** (age / h), items) for h in HALF_LIVES]
    trends = [np.log(count / count.mean() + 0.3) for count in counts]
    return [*trends, np.log(_extreme(np.fmax, history.item, age, items) + 0.01)]


def user_timing(history: History, ticks: Doubles) -> list[Doubles]:
    """Logarithms of how long each user has been away, and of how long they stayed."""
    age, users = ages(history.time, ticks), history.shape[0]
    last, first = (_extreme(pick, history.user, age, users) for pick in (np.fmin, np.fmax))
    return [np.log(last + 0.003), np.log(first - last + 0.003)]


def sequences(history: History) -> tuple[Codes, Codes, NDArray]:
    """Users and items, each user's in order of time, and how many of theirs follow each row."""
    order = np.lexsort((np.fmax(history.time, -np.inf), history.user))
    later = history.seen.indptr[history.user + 1] - 1 - np.arange(len(history))
    return history.user, history.item[order], later


def followers(history: History, count: int) -> tuple[Codes, Floats]:
    """For each item, those that most often come shortly before it, or just after."""
    (user, item, later), rows = sequences(history), np.arange(len(history))
    steps = np.r_[-BEFORE:0, 1 : AFTER + 1]
    earlier = rows - history.seen.indptr[user]
    inside = (steps >= -earlier[:, None]) & (steps <= later[:, None])
    around = np.stack([np.roll(item, -step) for step in steps], axis=1)[inside]
    shape, starts = (len(rows), history.shape[1]), np.r_[0, inside.sum(axis=1).cumsum()]
    contexts = csr_array((np.ones(len(around), bool), around, starts), shape)
    own = csr_array((np.ones(len(rows), bool), (item, rows)), shape[::-1])
    return context_neighbours(own, contexts, count)
