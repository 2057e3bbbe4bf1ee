"""NDCG for each user, MDG for each item, and the other figures of lists. Relevance is binary."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Doubles

K = 20


def pair_gains(top: Codes, row: NDArray, item: NDArray) -> Doubles:
    """What each item gains in its row of `top`: 1 / log2(r + 1) at rank r, or else 0."""
    return (top[row] == item[:, None]) @ discount(top.shape[1])


def discount(k: int) -> Doubles:
    return 1 / np.log2(np.arange(k) + 2)


def gains(top: Codes, users: NDArray, truth: csr_array) -> tuple[Doubles, Doubles]:
    """NDCG@k of each of `users`, whose lists are the rows of `top`, and MDG@k of every item.

    NDCG divides a user's gains by those of a perfect list of min(k, their test items). MDG is an
    item's mean gain over its test users. Each is NaN for a user or an item with no test pair.
    """
    wanted, count = truth[users], truth.shape[1]
    row, item = wanted.nonzero()
    gain = pair_gains(top, row, item)
    perfect = np.r_[np.nan, discount(top.shape[1]).cumsum()][
        np.diff(wanted.indptr).clip(max=top.shape[1])
    ]
    audience = np.bincount(item, minlength=count)
    return (
        np.bincount(row, gain, len(users)) / perfect,
        np.bincount(item, gain, count) / np.where(audience, audience, np.nan),
    )


def figures(top: Codes, users: NDArray, truth: csr_array) -> dict[str, float]:
    """Means over `users`, or for MDG over items; and how evenly their lists show the catalogue."""
    ndcg, mdg = gains(top, users, truth)
    wanted, items = truth[users], truth.shape[1]
    row, item = wanted.nonzero()
    hits = np.bincount(row, pair_gains(top, row, item) > 0, len(users))
    shown = np.sort(np.bincount(top[top >= 0], minlength=items))
    return {
        "NDCG": ndcg.mean(),
        "MDG": np.nanmean(mdg),
        "Recall": (hits / np.diff(wanted.indptr)).mean(),
        "Precision": hits.mean() / top.shape[1],
        "Coverage": (shown > 0).mean(),
        "Gini": shown @ (2 * np.arange(items) + 1 - items) / (items * max(1, shown.sum())),
    }
