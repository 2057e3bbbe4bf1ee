"""Gibbs steps for a Gaussian factor model. Each keeps `error`, the rows' residuals, up to date.

`weight` is a row's noise precision. Random numbers come from the caller, and no step rejects one,
so a CPU that rounds differently follows the same chain.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from recsys_core.arrays import Codes, Doubles, Floats
from recsys_core.kernels.options import FAST_MATH

# Look-up tables of STEPS intervals. The first spans REACH standard deviations each way.
STEPS, REACH = 8192, 6.0
NORMAL_CDF = ndtr(np.linspace(-REACH, REACH, STEPS + 1))
NORMAL_QUANTILE = ndtri(np.linspace(0, 1, STEPS + 1).clip(1e-5, 1 - 1e-5))


class Side(NamedTuple):
    """The rows of user (or item) n are rows[starts[n] : starts[n + 1]], with these `others`."""

    starts: Codes
    rows: Codes
    others: Codes


@njit(**FAST_MATH)
def draw_vectors(
    side: Side,
    own: Floats,
    other: Floats,
    prior: Floats,
    precision: Floats,
    noise: Floats,
    own_root: Floats,
    other_root: Floats,
    error: Floats,
    evidence: Doubles,
) -> None:
    """Draw each coordinate of `own` in turn. Column 0 is a bias.

    A rating's noise precision is (own_root x other_root)². `noise` holds standard normal draws,
    and is overwritten with the conditional means. For each column, `evidence` gains the two sums
    of MacKay's update: the number of well-determined values, and their squared distance from
    `prior`.
    """
    width, most = own.shape[1], np.diff(side.starts).max()
    flat, scaled = np.empty(width * (most | 1), np.float32), np.empty(most, np.float32)
    for n in range(len(own)):
        first = side.starts[n]
        count = side.starts[n + 1] - first
        design = flat[: width * (count | 1)].reshape(width, count | 1)  # odd: no cache aliasing
        rows, others = side.rows[first : first + count], side.others[first : first + count]
        for j in range(count):  # a short loop, so that many cache misses overlap
            scaled[j] = error[np.uint32(rows[j])]
        for j in range(count):
            partner = np.uint32(others[j])
            design[0, j] = root = own_root[n] * other_root[partner]
            scaled[j] *= root
            for k in range(1, width):
                design[k, j] = other[partner, k] * root
        for k in range(width):
            curvature = slope = np.float32(0)
            for j in range(count):
                curvature += design[k, j] * design[k, j]
                slope += design[k, j] * scaled[j]
            variance = np.float32(1) / (curvature + precision[k])
            mean = (slope + curvature * own[n, k] + precision[k] * prior[n, k]) * variance
            change = mean + noise[n, k] * np.sqrt(variance) - own[n, k]
            for j in range(count):
                scaled[j] -= change * design[k, j]
            own[n, k] += change
            noise[n, k] = mean
            evidence[0, k] += curvature * variance
            evidence[1, k] += (mean - prior[n, k]) ** 2
        for j in range(count):
            error[np.uint32(rows[j])] = scaled[j] / design[0, j]


@njit(**FAST_MATH)
def group_means(code: Codes, size: int, values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The weighted mean of the values under each code, and their total weight."""
    sums, totals = np.zeros(size), np.zeros(size)
    for n in range(len(code)):
        sums[code[n]] += weight[n] * values[n]
        totals[code[n]] += weight[n]
    return (sums / totals).astype(np.float32), totals.astype(np.float32)


@njit(**FAST_MATH)
def shift(code: Codes, change: Floats, error: Floats) -> None:
    """Update the residuals after each group's effect has moved by `change`."""
    for n in range(len(code)):
        error[n] -= change[code[n]]


@njit(inline="always")
def _look_up(table: Doubles, share: float) -> float:
    """Interpolate at a share, from 0 to 1, of the way along the table."""
    place = min(max(share, 0.0), 1 - 1e-9) * STEPS
    at = np.uint32(place)
    return table[at] + (table[at + 1] - table[at]) * (place - at)


@njit(inline="always")
def _normal_cdf(x: float) -> float:
    return _look_up(NORMAL_CDF, x * (0.5 / REACH) + 0.5)


@njit(**FAST_MATH)
def draw_latent(
    level: NDArray[np.uint8],
    cuts: NDArray,
    uniform: Floats,
    z: Floats,
    error: Floats,
    weight: Floats,
) -> None:
    """Draw each row's latent rating `z` between the two cuts around its level."""
    for n in range(len(z)):
        mean, root = z[n] - error[n], np.sqrt(weight[n])
        low, high = (cuts[level[n]] - mean) * root, (cuts[level[n] + 1] - mean) * root
        below = _normal_cdf(low)
        drawn = _look_up(NORMAL_QUANTILE, below + (_normal_cdf(high) - below) * uniform[n])
        error[n] = min(max(drawn, low), high) / root
        z[n] = mean + error[n]


@njit(**FAST_MATH)
def expected_level(mean: Floats, variance: Floats, cuts: NDArray, values: NDArray) -> Floats:
    """The expected rating, where a normal latent between cuts k - 1 and k gives values[k]."""
    out = np.empty_like(mean)
    for n in range(len(mean)):
        total, root = values[0], 1 / np.sqrt(variance[n])
        for k in range(len(cuts)):
            total += (values[k + 1] - values[k]) * _normal_cdf((mean[n] - cuts[k]) * root)
        out[n] = total
    return out
