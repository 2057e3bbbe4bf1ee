"""Paired t-tests and intervals from sums over folds of users or items."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from recsys_core.arrays import Doubles

LEVEL = 0.05


@dataclass(frozen=True)
class Folded:
    """A metric (Σ sums / Σ counts) ** power. `sums` has a row for each seed, a column a fold."""

    sums: Doubles
    counts: Doubles
    power: float = 1

    @property
    def by_seed(self) -> Doubles:
        return (self.sums.sum(axis=1) / self.counts.sum()) ** self.power

    @property
    def value(self) -> float:
        return float(self.by_seed.mean())

    @property
    def spread(self) -> float:
        """The standard deviation over seeds; NaN for one seed."""
        return float(self.by_seed.std(ddof=1)) if len(self.sums) > 1 else np.nan

    @property
    def margin(self) -> float:
        """The half-width of a 95% interval."""
        return paired_change(self).margin

    def without_each_fold(self) -> Doubles:
        """The jackknife: the metric with each fold left out in turn."""
        rest = self.sums.sum(axis=1, keepdims=True) - self.sums
        means = rest[:, self.counts > 0] / (self.counts.sum() - self.counts[self.counts > 0])
        return (means**self.power).mean(axis=0)


@dataclass(frozen=True)
class Change:
    """A difference, the half-width of its 95% interval, and its two-sided p-value."""

    value: float
    margin: float
    p: float

    @property
    def sign(self) -> int:
        """-1 or 1 for a significant fall or rise, else 0."""
        return int(np.sign(self.value)) if self.p < LEVEL else 0


def paired_change(new: Folded, old: Folded | None = None) -> Change:
    """`new` less `old` on the same rows, or `new` alone.

    This is a paired t-test on the folds' jackknife pseudo-values, which for a plain mean over equal
    folds are the folds' own means. The variance over seeds is added to theirs.
    """
    parts = [(new, 1)] if old is None else [(new, 1), (old, -1)]
    value = sum(sign * part.value for part, sign in parts)
    folds = int(np.count_nonzero(new.counts))
    if folds < 2:
        return Change(value, np.inf, 1.0)
    left_out = np.sum([sign * part.without_each_fold() for part, sign in parts], axis=0)
    seeds = np.nansum([part.spread**2 / len(part.sums) for part, _ in parts])
    error = float(np.sqrt((folds - 1) * left_out.var() + seeds))
    p = 2 * stdtr(folds - 1, -abs(value) / error) if error else float(value == 0)
    return Change(value, float(stdtrit(folds - 1, 1 - LEVEL / 2)) * error, float(p))
