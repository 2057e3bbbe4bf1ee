"""What a log's values and times mean. These are all the rules, and book/reading.md states them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Doubles

LIKED = 0.6  # a rating this far up its scale is a positive: 4 and 5 of 1 to 5
ENOUGH = 30  # rows; fewer show no shape
STRAY_SHARE = 0.05  # at most this share of the rows, at either end, can be strays
MARK_SHARE = 0.1  # of the rows, from which a 0 may mean "not rated"
WEEK = 7 * 86_400


@dataclass(frozen=True)
class Meaning:
    """What the values are, and the least that is a positive. None: every row is one."""

    kind: Literal["ratings", "clicks", "counts", "none"] = "none"
    threshold: float | None = None

    @classmethod
    def of(cls, values: Doubles | None, scale: tuple[float, float] | None = None) -> Meaning:
        """The meaning of values in which NaN is "seen, not rated". A `scale` makes them ratings."""
        if values is None or not len(values := values[~np.isnan(values)]):
            return cls()
        low, high = float(values.min()), float(values.max())
        if scale is None:
            if low == high:
                return cls()
            if ((values == 0) | (values == 1)).all():
                return cls("clicks", 1.0)
            if high > 10 and bottom_heavy(values):
                return cls("counts", float(values[values > 0].min()) if low == 0 else None)
        if (far := stray_ratings(values)).any() or scale is None:
            scale = min(float(values[~far].min()), 1), float(values[~far].max())  # 1s may be absent
        low, high = scale
        return cls("ratings", low + LIKED * (high - low))

    @property
    def predictable(self) -> bool:
        """Whether the values are outcomes, which a rating model should predict."""
        return self.kind in ("ratings", "clicks")

    def __str__(self) -> str:
        what = {"none": "no ratings"}.get(self.kind, self.kind)
        rule = "every row" if self.threshold is None else f"{self.threshold:g} or more"
        return f"{what}, so {rule} is a positive"


def strays(values: Doubles, least_gap: float) -> NDArray[np.bool_]:
    """The few values that a gap parts from the rest: over `least_gap`, and half the rest's span."""
    ordered = np.sort(values[~np.isnan(values)])
    if not (few := int(STRAY_SHARE * len(ordered))):
        return np.zeros(len(values), bool)
    gaps = np.diff(ordered)
    wide = np.flatnonzero((gaps > least_gap) & (gaps >= (ordered[-1 - few] - ordered[few]) / 2))
    first = wide[wide < few].max(initial=-1) + 1
    last = wide[wide >= len(gaps) - few].min(initial=len(gaps))
    return (values < ordered[first]) | (values > ordered[last])


def stray_times(seconds: Doubles) -> NDArray[np.bool_]:
    return strays(seconds, WEEK)


def bottom_heavy(values: Doubles) -> bool:
    """Whether they have the shape of counts: none negative, and half in the range's lowest quarter.

    Zeros and strays are left out, since they do not show that shape.
    """
    if len(values) < ENOUGH or values.min() < 0 or not len(values := values[values > 0]):
        return False
    values = values[~strays(values, 1)]
    low, middle = min(values.min(), 1), np.median(values)
    return bool(middle == low or middle < low + (values.max() - low) / 4)


def stray_ratings(values: Doubles) -> NDArray[np.bool_]:
    """Ratings far off the scale of the others. Any from 0 to 5 is on a scale."""
    return strays(values, 1) & ((values < 0) | (values > 5))


def unrated_mark(values: Doubles) -> float | None:
    """A value that may mean "seen, not rated", such as -1 or 0 below a scale, or 99 above one."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 4 or counts.sum() < ENOUGH:
        return None
    rest = values[values > levels[0]]
    if levels[1] > 0 and levels[-1] >= 5 and not bottom_heavy(rest):
        common = counts[0] >= max(MARK_SHARE * counts.sum(), 2 * counts[1])
        if (levels[0] < 0 and counts[0] > 1) or (levels[0] == 0 and common):
            return float(levels[0])
    if levels[-1] > 2 * levels[-2] - levels[0] and counts[-1] > STRAY_SHARE * counts.sum():
        return float(levels[-1])
    return None
