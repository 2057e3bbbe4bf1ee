"""CFBoost's four axes and ours of time, from training data alone, and equal groups along them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from recsys_core.arrays import Doubles
from recsys_core.data.log import Log
from recsys_core.evaluation.lists import blocks

# Each axis, and the paper's name for its lowest fifth.
LOWEST = {
    "user_mainstream": "niche_users",
    "user_activeness": "inactive_users",
    "item_mainstream": "niche_items",
    "item_popularity": "unpopular_items",
}
AXES = tuple(LOWEST)
TIME = "time_activity"
MOST_PAIRS = 1e9  # of overlaps to count; a larger log is compared with a sample of itself
FIFTHS = ("L", "ML", "M", "MH", "H")


def side_of(axis: str) -> str:
    """What an axis groups: `user`, `item` or `time`."""
    return axis.partition("_")[0]


def jaccard(rows: csr_array, others: csr_array | None = None) -> Iterator[csr_array]:
    """Each row's Jaccard similarity to every other row, in blocks.

    To compare with a sample only, pass `others`: the same matrix, with the other rows emptied.
    """
    sizes, columns = np.diff(rows.indptr), (rows if others is None else others).T.tocsr()
    mean_overlaps = max(1, min(len(sizes), int(np.mean(rows @ np.diff(columns.indptr)))))
    for block in blocks(np.arange(len(sizes)), mean_overlaps):
        shared = rows[block] @ columns
        own = np.repeat(block, np.diff(shared.indptr))
        shared.data /= sizes[own] + sizes[shared.indices] - shared.data
        shared.data[own == shared.indices] = 0
        yield shared


def mainstreamness(rows: csr_array) -> Doubles:
    """Each row's mean Jaccard similarity to the others."""
    share = MOST_PAIRS / max(1, int((np.bincount(rows.indices) ** 2).sum()))
    chosen = np.random.default_rng(0).random(rows.shape[0]) < share
    others = diags_array(chosen, dtype=np.float32) @ rows
    others.eliminate_zeros()
    sums = [block.astype(np.float64).sum(axis=1) for block in jaccard(rows, others)]
    return np.concatenate(sums) / (chosen.sum() - chosen).clip(1)


def axes(train: csr_array) -> dict[str, Doubles]:
    sides = (train, train.T.tocsr())
    values = [v for rows in sides for v in (mainstreamness(rows), np.diff(rows.indptr) * 1.0)]
    return dict(zip(AXES, values, strict=True))


def concentration(counts: NDArray) -> Doubles:
    """The share of all rows that the most popular 0, 1, ..., 100 percent of the items hold."""
    held = np.r_[0, np.sort(counts[counts > 0])[::-1].cumsum()]
    return np.interp(np.linspace(0, len(held) - 1, 101), range(len(held)), held) / held[-1]


def periods(train: Log, rows: Log, count: int) -> NDArray[np.int64] | None:
    """Each row's place among `count` equal periods of the training span; `count` without a time."""
    if train.timestamp is None or rows.timestamp is None or np.isnan(train.timestamp).all():
        return None
    first, last = np.nanmin(train.timestamp), np.nanmax(train.timestamp)
    if first == last:
        return None
    place = ((rows.timestamp - first) / (last - first) * count).clip(0, count - 1)
    return np.nan_to_num(place, nan=count).astype(np.int64)


def busyness(train: Log, rows: Log) -> Doubles | None:
    """For each row, the training rows in its hundredth of the span. None if the logs lack times."""
    own, known = periods(train, rows, 100), periods(train, train, 100)
    if own is None or known is None:
        return None
    return np.bincount(known, minlength=101)[own].astype(float)


def equal_groups(values: NDArray, count: int = 5) -> NDArray[np.int64]:
    """Groups from the lowest values (0) up, equal in size to within one.

    Ties are broken by a fixed random order, so that ids and file order favour no one.
    """
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    group = np.empty(len(values), np.int64)
    group[order] = np.arange(len(values)) * count // len(values)
    return group
