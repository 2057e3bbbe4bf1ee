"""The folds and fifths by which a rating model's test errors are recorded."""

import numpy as np
from numpy.typing import NDArray

from recsys_core.data.cells import UNKNOWN, Cells
from recsys_core.evaluation.summary import FOLDS


def user_folds(cells: Cells) -> NDArray[np.int64]:
    """A fold for each row, the same for all rows of a known user."""
    return np.where(cells.user == UNKNOWN, np.arange(len(cells)), cells.user) % FOLDS


def frequency_fifths(train: Cells, test: Cells) -> NDArray[np.int64]:
    """Equal fifths of the test rows, from the most frequent (item, time id) in training (0) down.

    Ties go by the item's whole count, and then by a fixed random order.
    """
    counts = np.pad(train.item_time_counts(), ((0, 1), (0, 0)))  # the last row is UNKNOWN's
    luck = np.random.default_rng(0).random(len(test))
    order = np.lexsort((luck, -counts.sum(axis=1)[test.item], -counts[test.item, test.time]))
    fifth = np.empty(len(test), np.int64)
    fifth[order] = np.arange(len(test)) * 5 // len(test)
    return fifth
