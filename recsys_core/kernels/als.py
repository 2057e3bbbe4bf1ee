"""One half-step of ALS, by preconditioned conjugate gradients on each row."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Floats
from recsys_core.kernels.options import NO_ALLOCATION
from recsys_core.kernels.simd import WIDTH, ZERO, load, padded, store, table, unrolled, unrolled_dot
from recsys_core.kernels.threads import both_halves, one_blas_thread

STEPS = 2  # of conjugate gradients, from the previous solution
FOLD_IN_ROUNDS = 3  # of those steps
# Rows of the workspace. Each row x solves A x = b, with A = DIAGONAL + alpha Σ y yᵀ over its
# positives. PRODUCT holds A DIRECTION, and later the preconditioned residual.
DIAGONAL, INVERSE, RESIDUAL, DIRECTION, PRODUCT = range(5)
TINY = np.float32(1e-20)


@njit(**NO_ALLOCATION)
def _solve(
    unroll: tuple[int, ...],
    x: Floats,
    y: Floats,
    starts: Codes,
    seen: Codes,
    alpha: float,
    w: Floats,
) -> None:
    width = WIDTH * len(unroll)
    for row in range(len(x)):
        energy = ZERO  # RESIDUAL . INVERSE RESIDUAL
        for k in range(0, width, WIDTH):
            store(w, DIRECTION, k, load(x, row, k))
        for turn in range(STEPS + 1):  # the first finds the residual
            for k in range(0, width, WIDTH):
                store(w, PRODUCT, k, load(w, DIRECTION, k) * load(w, DIAGONAL, k))
            for n in range(starts[row], starts[row + 1]):
                score = unrolled_dot(unroll, w, DIRECTION, y, seen[n])
                scale = alpha * score - (1 + alpha) * (turn == 0)
                for k in range(0, width, WIDTH):
                    store(w, PRODUCT, k, load(w, PRODUCT, k) + load(y, seen[n], k) * scale)
            step = ZERO
            if turn:
                step = energy / (unrolled_dot(unroll, w, DIRECTION, w, PRODUCT) + TINY)
            for k in range(0, width, WIDTH):
                store(x, row, k, load(x, row, k) + load(w, DIRECTION, k) * step)
                if turn:
                    store(w, RESIDUAL, k, load(w, RESIDUAL, k) - load(w, PRODUCT, k) * step)
                else:
                    store(w, RESIDUAL, k, load(w, PRODUCT, k) * -1)
                store(w, PRODUCT, k, load(w, RESIDUAL, k) * load(w, INVERSE, k))
            before, energy = energy, unrolled_dot(unroll, w, RESIDUAL, w, PRODUCT)
            momentum = energy / (before + TINY) if turn else ZERO
            for k in range(0, width, WIDTH):
                store(w, DIRECTION, k, load(w, PRODUCT, k) + load(w, DIRECTION, k) * momentum)


def improve(
    x: Floats, y: Floats, positives: csr_array, alpha: float, reg: float, rounds: int = 1
) -> Floats:
    """Move `x` towards its least squares given `y`, where a positive has the weight 1 + alpha.

    Both are first rotated, which changes no score, so that y's Gram matrix is diagonal.
    Returns that rotation.
    """
    halves, grams = np.array_split(y, 2), np.empty((2, y.shape[1], y.shape[1]), np.float32)
    cuts = [0, np.searchsorted(positives.indptr, positives.nnz // 2), len(x)]

    def rotate(half: int) -> None:
        for part in (halves[half], x[cuts[half] : cuts[half + 1]]):
            part[:] = part @ rotation

    def solve(half: int) -> None:
        low, high, work = cuts[half], cuts[half + 1], table(5, y.shape[1])
        work[DIAGONAL] = values.clip(0) + reg
        work[INVERSE] = 1 / work[DIAGONAL]
        unroll, starts = unrolled(y), positives.indptr[low:]
        for _ in range(rounds):
            _solve(unroll, x[low:high], y, starts, positives.indices, np.float32(alpha), work)

    with one_blas_thread():
        both_halves(lambda half: np.matmul(halves[half].T, halves[half], out=grams[half]), y.size)
        values, rotation = np.linalg.eigh(grams.sum(axis=0))
        both_halves(rotate, y.size)
        both_halves(solve, positives.nnz)
    return rotation


def fold_in(y: Floats, positives: csr_array, alpha: float, reg: float) -> Floats:
    """The least squares of these rows, from nothing, given vectors `y` that stay as they are."""
    x = table(positives.shape[0], y.shape[1])
    rotation = improve(x, padded(y), positives, alpha, reg, FOLD_IN_ROUNDS)
    return x @ rotation[: y.shape[1]].T
