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
FAINT = 0.02  # of the length of all votes: weaker ones are not passed on
DROPPED_BITS, BUCKETS = 19, 4096  # the other 12 bits of a positive float32 keep its order


class SparseRows(NamedTuple):
    """A sparse matrix's rows, without its values."""

    starts: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, pairs: csr_array) -> SparseRows:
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


def _no_neighbours(items: int, count: int) -> tuple[Codes, Floats]:
    """Spare places hold the item itself, with the value 0."""
    near = np.repeat(np.arange(items, dtype=np.int32)[:, None], min(count, items), 1)
    return near, np.zeros(near.shape, np.float32)


def item_neighbours(train: csr_array, count: int) -> tuple[Codes, Floats, Floats]:
    """Each item's `count` nearest items, its cosine with them, and its regression on them.

    A user with n items has a weight proportional to 1 / sqrt(n).
    """
    by_item, sizes = train.T.tocsr(), np.diff(train.indptr).clip(1)
    users, items = SparseRows.of(train), SparseRows.of(by_item)
    weight = (sizes**-0.5 * sizes.sum() / np.sqrt(sizes).sum()).astype(np.float32)
    counts, item_weight = np.diff(by_item.indptr).clip(1).astype(np.float32), by_item @ weight
    near, cosine = _no_neighbours(len(counts), count)
    slopes = np.zeros_like(cosine)

    def work(half: int) -> None:
        _nearest(half, users, items, weight, counts**-0.5, near, cosine)
        _regress(half, items, weight, item_weight, RIDGE + RIDGE_PER_ROW * counts, near, slopes)

    both_halves(work, train.nnz)
    return near, cosine, slopes


def context_neighbours(rows: csr_array, contexts: csr_array, count: int) -> tuple[Codes, Floats]:
    """The items most often in the contexts of each item's rows, over the root of both counts.

    `rows` is items x rows, and `contexts` is rows x items.
    """
    norm = np.diff(rows.indptr).clip(1).astype(np.float32) ** -0.5
    near, values = _no_neighbours(len(norm), count)
    parts = SparseRows.of(contexts), SparseRows.of(rows), np.ones(rows.shape[1], np.float32)
    both_halves(lambda half: _nearest(half, *parts, norm, near, values), contexts.nnz)
    return near, values


class Links(NamedTuple):
    """For each item, the items that it votes for, and with what weight."""

    targets: SparseRows
    values: Floats


@njit(**FAST_MATH, inline="always")
def _add_votes(sums: Floats, links: Links, voter: int, weight: float) -> None:
    for n in range(links.targets.starts[voter], links.targets.starts[voter + 1]):
        sums[links.targets.members[n]] += weight * links.values[n]


@njit(**FAST_MATH)
def votes(
    voters: Links, seen: SparseRows, users: Codes, links: Links, hop: bool, own: float, out: Floats
) -> None:
    """Score every item by the summed links from each user's `voters`.

    With `hop`, the unseen items that get votes pass them on along the same links. To suit a blend,
    the unseen items' scores are scaled to length 1 and square-rooted. Seen ones get at most `own`.
    """
    first = np.empty(out.shape[1], np.float32)
    for row, u in enumerate(users):
        sums, had = out[row], seen.members[seen.starts[u] : seen.starts[u + 1]]
        sums[:] = 0
        for n in range(voters.targets.starts[u], voters.targets.starts[u + 1]):
            _add_votes(sums, links, voters.targets.members[n], voters.values[n])
        if hop:
            sums[had] = 0
            total = np.float32(0)
            for i in range(len(sums)):
                first[i], sums[i] = sums[i], 0
                total += first[i] * first[i]
            floor = FAINT * np.sqrt(total)
            for i in range(len(sums)):
                if first[i] > floor:
                    _add_votes(sums, links, i, first[i])
        kept, square = sums[had], np.float32(1e-20)
        sums[had] = 0
        for i in range(len(sums)):
            square += sums[i] * sums[i]
        scale = np.float32(1) / np.sqrt(square)
        for i in range(len(sums)):
            sums[i] = np.sqrt(sums[i] * scale)
        sums[had] = np.minimum(np.sqrt(kept * scale), own)
