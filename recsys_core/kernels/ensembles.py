"""Combine the blocks of scores of an ensemble's members: a booster's sum, and Blend's quadratic."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from recsys_core.arrays import Doubles, Floats
from recsys_core.kernels.options import CACHE

CHUNK = 1024  # scores of each member that stay in the L1 cache together


@njit(cache=CACHE, nogil=True, fastmath={"contract"})
def add_weighted(
    total: Doubles,
    weight_sum: Doubles,
    scores: Floats,
    table: Doubles,
    rows: NDArray,
    columns: NDArray,
) -> None:
    """Add scores[r, c] times the weight table[rows[r], columns[c]] to `total`.

    If `weight_sum` has rows, the weight is added to it.
    """
    weight, last = np.empty(len(columns)), -1
    for r in range(len(rows)):
        if rows[r] != last:
            last, levels = rows[r], table[rows[r]]
            for c in range(len(columns)):
                weight[c] = levels[columns[c]]
        sums, own = total[r], scores[r]
        for c in range(len(columns)):
            sums[c] += weight[c] * own[c]
        if len(weight_sum):
            weight_sum[r] += weight


@njit(cache=CACHE, nogil=True, fastmath={"contract"})
def add_quadratic(
    z: Floats, rows: NDArray, by_row: Floats, by_column: Floats, pairs: Floats, out: Floats
) -> None:
    """Add Σ_a z_a (by_row[r, a] + by_column[a, c] + Σ_(b >= a) pairs[a, b] z_b) to out[r, c].

    z_a stands for z[a, r, c], and r runs over `rows`.
    """
    inner = np.empty(CHUNK, np.float32)
    for first in range(0, out.shape[1], CHUNK):
        for r in rows:
            sums = out[r, first : first + CHUNK]
            for a in range(len(z)):
                slope, slopes = by_row[r, a], by_column[a, first : first + CHUNK]
                for c in range(len(sums)):
                    inner[c] = slope + slopes[c]
                for b in range(a, len(z)):
                    score, weight = z[b, r, first : first + CHUNK], pairs[a, b]
                    for c in range(len(sums)):
                        inner[c] += weight * score[c]
                score = z[a, r, first : first + CHUNK]
                for c in range(len(sums)):
                    sums[c] += inner[c] * score[c]
