"""A log as rankers see it: each coded pair, whether it is a positive, and when it came."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Doubles
from recsys_core.data.cells import UNKNOWN, Coding
from recsys_core.data.log import Log
from recsys_core.data.positives import is_positive, matrix
from recsys_core.data.splits import has_order


@dataclass(frozen=True, eq=False)
class History:
    """Distinct pairs, in order of user and then item. `time` is NaN where a row has none."""

    user: Codes
    item: Codes
    liked: NDArray[np.bool_]
    time: Doubles
    shape: tuple[int, int]

    @classmethod
    def of(cls, log: Log, coding: Coding, threshold: float | None) -> Self:
        """The rows whose ids the coding knows."""
        cells = coding.cells(log)
        time = np.full(len(log), np.nan) if log.timestamp is None else log.timestamp
        rows = cls(cells.user, cells.item, is_positive(log, threshold), time, coding.shape[:2])
        return rows.take(cells.known)._in_order()

    def _in_order(self) -> Self:
        """Of a repeated pair, the last listed is kept."""
        pairs = self.user.astype(np.int64) * self.shape[1] + self.item
        return self.take(len(self) - 1 - np.unique(pairs[::-1], return_index=True)[1])

    @classmethod
    def of_pairs(cls, seen: csr_array, positives: csr_array, time: Doubles | None = None) -> Self:
        user, item = seen.nonzero()
        time = np.full(len(user), np.nan) if time is None else time
        return cls(user, item, (seen + positives).data > 1, time, seen.shape)

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: NDArray) -> Self:
        parts = self.user[rows], self.item[rows], self.liked[rows], self.time[rows]
        return type(self)(*parts, self.shape)

    def of_users(self, users: NDArray) -> Self:
        """These users' rows, each under its user's place in `users`. An UNKNOWN one has none."""
        starts = self.seen.indptr[users]
        sizes = np.where(users == UNKNOWN, 0, self.seen.indptr[users + 1] - starts)
        rows = self.take(np.arange(sizes.sum()) + np.repeat(starts + sizes - sizes.cumsum(), sizes))
        user = np.repeat(np.arange(len(users), dtype=np.int32), sizes)
        return replace(rows, user=user, shape=(len(users), self.shape[1]))

    def followed_by(self, newer: History) -> Self:
        """With rows that replace any of the same pair. Those without a time count as the latest."""
        time = np.r_[self.time, np.nan_to_num(newer.time, nan=np.inf)]
        user, item = np.r_[self.user, newer.user], np.r_[self.item, newer.item]
        return type(self)(user, item, np.r_[self.liked, newer.liked], time, self.shape)._in_order()

    @cached_property
    def seen(self) -> csr_array:
        return matrix(self.user, self.item, self.shape)

    @cached_property
    def positives(self) -> csr_array:
        return self.seen if self.liked.all() else self.take(self.liked).seen

    @cached_property
    def timed(self) -> bool:
        """Whether the rows have two different times."""
        return has_order(self.time)
