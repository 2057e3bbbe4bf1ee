"""Divide each user's rows at random."""

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Codes


def share_of_each_user(user: Codes, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """A mask of `share` of each user's rows, rounded up, so that no user is left out."""
    order = np.argsort(user + rng.random(len(user)))
    counts = np.bincount(user)
    place = np.empty(len(user), np.int64)
    place[order] = np.arange(len(user)) - np.repeat(counts.cumsum() - counts, counts)
    return place < (share * counts)[user] - 1e-9
