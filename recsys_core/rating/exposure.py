"""What a log says before any rating is read: who rated what, and on which days."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys_core.arrays import Doubles, Floats
from recsys_core.data.cells import Cells
from recsys_core.data.positives import matrix
from recsys_core.kernels.svd import embeddings

Keys = NDArray[np.int64]
SPANS = (1, 16, 128, 1024)  # in days: each user has an effect for every period of each length
SEASON = 64  # days that share one effect for all users
NO_DAY = -1
DAYS = 2**22  # more than any log spans, so user * DAYS + day is a unique key


def embedded(train: Cells, rank: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Unit vectors for users and items, from who rated what. A small log gets a lower rank."""
    pairs = matrix(train.user, train.item, train.shape[:2])
    return embeddings(pairs, max(1, min(rank, min(train.shape[:2]) // 8)), 0.25, rng)


def features(train: Cells, rank: int, rng: np.random.Generator) -> list[Floats]:
    """For users and then items: counts, their partners' counts, their mean time, an embedding."""
    codes, (users, items, _) = (train.user, train.item), train.shape
    counts = [np.bincount(code, minlength=n) for code, n in zip(codes, (users, items), strict=True)]
    vectors, found = embedded(train, rank, rng), []
    for side, code in enumerate(codes):
        count, partner = counts[side].clip(1), counts[1 - side][codes[1 - side]]
        means = [np.bincount(code, v, len(count)) / count for v in (np.log(partner), train.time)]
        plain = np.column_stack([np.log(count), np.log(count) ** 2, *means])
        plain = 0.2 * (plain - plain.mean(axis=0)) / (plain.std(axis=0) + 1e-3)
        centred = vectors[side] - vectors[side].mean(axis=0)
        found.append(np.hstack([plain, centred]).astype(np.float32))
    return found


@dataclass(frozen=True, eq=False)
class Calendar:
    """The training days: the first and last, each user's first, and the rows of each user's day."""

    span: Doubles
    first: Keys
    visits: Keys
    rows: Keys

    @classmethod
    def of(cls, train: Cells) -> Self:
        dated = train.take(~np.isnan(train.days))
        span = np.array([dated.days.min(), dated.days.max()] if len(dated) else [0, -1], float)
        day = (dated.days - span[0]).astype(np.int64)
        visits, rows = np.unique(dated.user * np.int64(DAYS) + day, return_counts=True)
        first = np.full(train.shape[0] + 1, DAYS)  # the last is an unknown user's
        np.minimum.at(first, visits // DAYS, visits % DAYS)
        return cls(span, first, visits, rows)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.visits)

    def day(self, cells: Cells) -> Keys:
        """Days since the first. One outside the training span counts as missing."""
        days = cells.days
        inside = (days >= self.span[0]) & (days <= self.span[1])
        return np.where(inside, days - self.span[0], NO_DAY).astype(np.int64)

    def keys(self, cells: Cells, training: bool = False) -> list[Keys]:
        """For each kind of time effect, a number that is equal for cells which share one."""
        user, time, day = cells.user.astype(np.int64), cells.time.astype(np.int64), self.day(cells)
        timed = [time, user * DAYS + time] if cells.shape[2] > 1 else []
        if not len(self.visits):
            return timed
        # The user's other rows on this day, and their days since the first. `frexp` bins by log 2.
        others = np.r_[self.rows, training][self._index.get_indexer(user * DAYS + day)] - training
        tenure = (day - self.first[user]).clip(0)
        dated = [day % 7, day // SEASON, *(np.frexp(count)[1] for count in (others, tenure))]
        dated += [user * DAYS + day // span for span in SPANS]
        return timed + [np.where(day == NO_DAY, NO_DAY, key) for key in dated]
