"""The dot products of chosen pairs of rows, without gathering either side."""

import numpy as np
from numba import njit

from recsys_core.arrays import Codes, Floats
from recsys_core.kernels.options import NO_ALLOCATION
from recsys_core.kernels.simd import dot
from recsys_core.kernels.threads import both_halves


@njit(**NO_ALLOCATION)
def _dots(left: Floats, right: Floats, rows: Codes, columns: Codes, out: Floats) -> None:
    for n in range(len(rows)):
        out[n] = dot(left, rows[n], right, columns[n])


def dots(left: Floats, right: Floats, rows: Codes, columns: Codes) -> Floats:
    """left[rows[n]] . right[columns[n]] for each n. Both tables come from `simd.table`."""
    out = np.empty(len(rows), np.float32)

    def work(half: int) -> None:
        part = slice(half * len(rows) // 2, (half + 1) * len(rows) // 2)
        _dots(left, right, rows[part], columns[part], out[part])

    both_halves(work, len(rows))
    return out
