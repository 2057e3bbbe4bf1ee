"""Ratings as a few ordered levels."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys_core.arrays import Floats

LEVELS = 24  # more distinct ratings than this are grouped by quantile


def level_tops(rating: Floats) -> Floats:
    """The greatest rating of each level."""
    tops = np.sort(pd.unique(rating))
    if len(tops) > LEVELS:
        tops = np.unique(np.quantile(rating, np.linspace(0, 1, LEVELS), method="lower"))
    return tops


def level_of(rating: Floats, tops: Floats) -> NDArray[np.uint8]:
    """Each rating's level. One above every top is in the last."""
    return np.searchsorted(tops[:-1], rating).astype(np.uint8)
