"""The one summary of a metric by subgroup, behind `evaluate`, the audit and the book's tables.

Users, or items, are dealt at random into 20 folds. A metric is kept as its sum and count in each
group and fold. Those give each group's mean, its 95% interval and a paired test against another
method, and they are small enough for a record.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from recsys_core.arrays import Doubles
from recsys_core.evaluation.significance import Folded
from recsys_core.evaluation.subgroups import FIFTHS

FOLDS = 20


def random_folds(count: int) -> NDArray[np.int64]:
    """A fold for each of `count` users or items, the same on every call."""
    return np.random.default_rng(1).permutation(count) % FOLDS


def group_sums(
    values: NDArray, group: NDArray, groups: int = len(FIFTHS), fold: NDArray | None = None
) -> Doubles:
    """The sums and then the counts of the values that are not NaN, as 2 x groups x folds.

    Each value is a unit of its own, unless `fold` is given to keep one user's values together.
    """
    cell = group * FOLDS + (random_folds(len(values)) if fold is None else fold)
    parts = np.nan_to_num(values), ~np.isnan(values)
    sums = [np.bincount(cell, part, groups * FOLDS) for part in parts]
    return np.array(sums, float).reshape(2, groups, FOLDS)


def group_mean(seeds: Sequence[ArrayLike], group: int | None = None, power: float = 1) -> Folded:
    """The mean of one group, or of all, from `group_sums` of each seed. RMSE has the power 0.5."""
    sums, counts = np.array(seeds, float).swapaxes(0, 1)
    chosen = slice(None) if group is None else [group]
    return Folded(sums[:, chosen].sum(axis=1), counts[0, chosen].sum(axis=0), power)


def group_values(sums: ArrayLike) -> Doubles:
    """Just each group's mean, from `group_sums`; 0 for an empty group."""
    totals, counts = np.asarray(sums).sum(axis=2)
    return totals / counts.clip(1)


def group_table(sums: ArrayLike, labels: Sequence[str] = FIFTHS, power: float = 1) -> pd.DataFrame:
    """Each group's `value`, 95% `margin` and `count`. An empty group has NaN for the first two."""
    lines = []
    for group, label in enumerate(labels):
        mean = group_mean([sums], group, power)
        count = int(mean.counts.sum())
        value, margin = (mean.value, mean.margin) if count else (np.nan, np.nan)
        lines.append((label, value, margin, count))
    return pd.DataFrame(lines, columns=["group", "value", "margin", "count"])
