"""NDCG for each user and MDG for each item. Relevance is binary."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Doubles

K = 20


def pair_gains(top: Codes, row: NDArray, item: NDArray) -> Doubles:
    """What each item gains in its row of `top`: 1 / log2(r + 1) at rank r, or else 0."""
    return (top[row] == item[:, None]) @ _discount(top.shape[1])


def _discount(k: int) -> Doubles:
    return 1 / np.log2(np.arange(k) + 2)


def gains(top: Codes, users: NDArray, truth: csr_array) -> tuple[Doubles, Doubles]:
    """NDCG@k of each of `users`, whose lists are the rows of `top`, and MDG@k of every item.

    NDCG divides a user's gains by those of a perfect list of min(k, their test items). MDG is an
    item's mean gain over its test users. Each is NaN for a user or an item with no test pair.
    """
    wanted, count = truth[users], truth.shape[1]
    row, item = wanted.nonzero()
    gain, discount = pair_gains(top, row, item), _discount(top.shape[1])
    perfect = np.r_[np.nan, discount.cumsum()][np.diff(wanted.indptr).clip(max=top.shape[1])]
    audience = np.bincount(item, minlength=count)
    return (
        np.bincount(row, gain, len(users)) / perfect,
        np.bincount(item, gain, count) / np.where(audience, audience, np.nan),
    )
