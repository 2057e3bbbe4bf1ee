"""The papers' ways to filter, divide and skew a log."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.data.cells import Coding
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.positives import coded, divided
from recsys_core.data.splits import share_of_each_user
from recsys_core.errors import InputError


def item_time_frequency(log: Log, clock: Clock) -> NDArray[np.int64]:
    """For each row, the number of rows with its item and time id."""
    cell = log.item.astype(np.int64) * (clock.size + 1) + clock.ids(log) + 1
    return np.bincount(cell)[cell]


def _draw(weight: NDArray, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Positions drawn one by one without replacement, in proportion to `weight`."""
    return np.argsort(rng.exponential(size=len(weight)) / weight)[:size]


def described_split(log: Log, clock: Clock, seed: int = 0) -> tuple[Log, Log, Log]:
    """Training, validation and test logs as in section 5.1 of the CDTR paper.

    Half of each user's rows train. Half of the rest are drawn in proportion to one over their
    (item, time id) count, and divided evenly. Repeated pairs are merged first.
    """
    log = log.without_repeats()
    rng = np.random.default_rng(seed)
    train = share_of_each_user(log.user, 0.5, rng)
    rest = np.flatnonzero(~train)
    weight = 1 / item_time_frequency(log, clock)[rest]
    drawn = rng.permutation(rest[_draw(weight, len(rest) // 2, rng)])
    valid, test = (np.sort(half) for half in np.array_split(drawn, 2))
    return log.take(train), log.take(valid), log.take(test)


def skewed(train: Log, clock: Clock, rho: float, size: int | None = None, seed: int = 0) -> Log:
    """Keep each row with probability (O / max O) ** rho, as in the paper's Table 3.

    With `size`, draw exactly that many rows in the same proportions instead.
    """
    rng = np.random.default_rng(seed)
    frequency = item_time_frequency(train, clock)
    chance = (frequency / frequency.max()) ** rho
    if size is None:
        return train.take(rng.random(len(train)) < chance)
    return train.take(np.sort(_draw(chance, size, rng)))


def core(log: Log, per_user: int, per_item: int) -> Log:
    """Drop users and items with too few rows, until none is left to drop."""
    while True:
        users, items = np.bincount(log.user)[log.user], np.bincount(log.item)[log.item]
        if (kept := (users >= per_user) & (items >= per_item)).all():
            return log
        log = log.take(kept)


@dataclass(frozen=True, eq=False)
class RankingSplit:
    """`block` holds the positives of a fully observed block of users and items, if there is one."""

    train: csr_array
    valid: csr_array
    test: csr_array
    block: csr_array | None = None
    block_items: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, log: Log, block: Log | None = None) -> Self:
        """70, 10 and 20 percent of the pairs, at random."""
        coding = Coding.of(log, Clock())
        train, valid, test = divided(coded(log, coding), (0.7, 0.1, 0.2))
        if not valid.nnz:
            raise InputError("a log needs at least 10 positives to be split")
        if block is None:
            return cls(train, valid, test)
        return cls(train, valid, test, coded(block, coding), coding.item_ids.isin(block.item_ids))
