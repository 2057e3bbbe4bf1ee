"""Sparse item-to-item models: each item's nearest items, and its regression on them."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Floats
from recsys_core.kernels.options import FAST_MATH
from recsys_core.kernels.threads import both_halves

PASSES = 2  # of coordinate descent
RIDGE, RIDGE_PER_ROW = 50, 2  # a neighbour's penalty grows with its number of users
DROPPED_BITS, BUCKETS = 19, 4096  # the other 12 bits of a positive float32 keep its order


class SparseRows(NamedTuple):
    """A sparse matrix's rows, without its values."""

    starts: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, pairs: csr_array) -> "SparseRows":
        return cls(pairs.indptr.astype(np.uint64), pairs.indices.astype(np.uint32))


@njit(**FAST_MATH)
def _nearest(
    half: int,
    users: SparseRows,
    items: SparseRows,
    weight: Floats,
    norm: Floats,
    near: Codes,
    cosine: Floats,
) -> None:
    """Fill `near` and `cosine` for every second item. `norm` is 1 / sqrt(its number of users)."""
    shared, touched = np.zeros(len(near), np.float32), np.empty(len(near) + 1, np.uint32)
    for i in range(half, len(near), 2):
        count = np.uint64(0)  # of the items in `touched`, which share a user with i
        for n in range(items.starts[i], items.starts[i + 1]):
            u = items.members[n]
            for m in range(users.starts[u], users.starts[u + 1]):
                j = touched[count] = users.members[m]
                count += np.uint64(shared[j] == 0)
                shared[j] += weight[u]
        shared[i] = 0
        values = np.empty(count, np.float32)
        for n in range(count):
            values[n], shared[touched[n]] = shared[touched[n]] * norm[touched[n]], 0
        # A histogram of the leading bits gives a floor, and only the values above it are sorted.
        leading, above = values.view(np.uint32) >> DROPPED_BITS, np.zeros(BUCKETS, np.int32)
        for bits in leading:
            above[bits] += 1
        floor, kept = BUCKETS, 0
        while floor > 1 and kept < near.shape[1]:
            floor -= 1
            kept += above[floor]
        best = np.flatnonzero(leading >= floor)
        for place, n in enumerate(best[np.argsort(-values[best])][: near.shape[1]]):
            near[i, place], cosine[i, place] = touched[n], values[n] * norm[i]


@njit(**FAST_MATH)
def _regress(
    half: int,
    items: SparseRows,
    weight: Floats,
    item_weight: Floats,
    penalty: Floats,
    near: Codes,
    out: Floats,
) -> None:
    """Coordinate descent on each item's weighted, non-negative ridge regression."""
    error = np.zeros(len(weight), np.float32)  # each user's residual times their weight
    for i in range(half, len(near), 2):
        for n in range(items.starts[i], items.starts[i + 1]):
            error[items.members[n]] = weight[items.members[n]]
        for turn in range(PASSES):
            for k, j in enumerate(near[i]):
                if j == i or (turn and not out[i, k]):
                    continue
                slope = item_weight[j] * out[i, k]
                for n in range(items.starts[j], items.starts[j + 1]):
                    slope += error[items.members[n]]
                # The first pass drops a neighbour at 0. Later ones keep it just above, so that the
                # residuals which it has touched are cleared below.
                least = np.float32(1e-9 * turn)
                change = max(slope / (item_weight[j] + penalty[j]), least) - out[i, k]
                out[i, k] += change
                for n in range(items.starts[j], items.starts[j + 1] if change else items.starts[j]):
                    error[items.members[n]] -= change * weight[items.members[n]]
        for k in range(-1, near.shape[1]):  # clear the residuals that this item touched
            if k < 0 or out[i, k]:
                j = i if k < 0 else near[i, k]
                for n in range(items.starts[j], items.starts[j + 1]):
                    error[items.members[n]] = 0


def item_neighbours(train: csr_array, count: int) -> tuple[Codes, Floats, Floats]:
    """Each item's `count` nearest items, its cosine with them, and its regression on them.

    A user with n items has a weight proportional to 1 / sqrt(n). Spare places hold the item itself.
    """
    by_item, sizes = train.T.tocsr(), np.diff(train.indptr).clip(1)
    users, items = SparseRows.of(train), SparseRows.of(by_item)
    weight = (sizes**-0.5 * sizes.sum() / np.sqrt(sizes).sum()).astype(np.float32)
    counts, item_weight = np.diff(by_item.indptr).clip(1).astype(np.float32), by_item @ weight
    near = np.repeat(np.arange(len(counts), dtype=np.int32)[:, None], min(count, len(counts)), 1)
    cosine, slopes = np.zeros((2, *near.shape), np.float32)

    def work(half: int) -> None:
        _nearest(half, users, items, weight, counts**-0.5, near, cosine)
        _regress(half, items, weight, item_weight, RIDGE + RIDGE_PER_ROW * counts, near, slopes)

    both_halves(work, train.nnz)
    return near, cosine, slopes


@njit(**FAST_MATH)
def votes(
    history: SparseRows, users: Codes, links: SparseRows, values: Floats, out: Floats
) -> None:
    """Score each user's unseen items by the summed links from their own.

    Each row of `out` is scaled to length 1 and then square-rooted, to suit a blend.
    """
    for row, u in enumerate(users):
        sums = out[row]
        sums[:] = 0
        own = history.members[history.starts[u] : history.starts[u + 1]]
        for j in own:
            for n in range(links.starts[j], links.starts[j + 1]):
                sums[links.members[n]] += values[n]
        for j in own:
            sums[j] = 0
        square = np.float32(1e-20)
        for i in range(len(sums)):
            square += sums[i] * sums[i]
        scale = np.float32(1) / np.sqrt(square)
        for i in range(len(sums)):
            sums[i] = np.sqrt(sums[i] * scale)
