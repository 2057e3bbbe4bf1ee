"""Bayesian timeSVD++ flipped (Rendle, Zhang and Koren 2019), sampled by the myFM library.

It is a factorisation machine on a row's user, item and day, the items that its user rated, and the
users who rated its item.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, csr_matrix, diags_array, eye_array, hstack

from recsys_core.arrays import Doubles
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError

BURN_IN = 5  # sweeps


def _features(rated: csr_array) -> csr_matrix:
    """Each id's own column, then its history at length 1. A last, empty row is an unknown id's."""
    rated = rated.sign()
    own, history = eye_array(rated.shape[0]), diags_array(rated.sum(1).clip(1) ** -0.5) @ rated
    features = csr_matrix(hstack([own, history]))
    features.resize(rated.shape[0] + 1, features.shape[1])
    return features


def predictions(
    train: Cells, asked: list[Cells], rank: int, sweeps: int, seed: int
) -> list[Doubles]:
    """The posterior mean of each asked cell, within the range of the ratings."""
    try:
        import myfm
    except ImportError as error:
        raise InputError(f"{error}; run pip install myfm") from error

    users, items, _ = train.shape
    rated = csr_array((np.ones(len(train)), (train.user, train.item)), (users, items))
    sides = _features(rated), _features(rated.T.tocsr())
    days = pd.Index(np.unique(np.floor(train.days)))

    def design(cells: Cells) -> tuple[csr_matrix, list[Any]]:
        day = days.get_indexer(np.floor(cells.days))
        one_hot = (day >= 0).astype(float), (np.arange(len(cells)), day.clip(0))
        blocks = [
            myfm.RelationBlock((codes % side.shape[0]).tolist(), side)
            for codes, side in zip((cells.user, cells.item), sides, strict=True)
        ]
        return csr_matrix(one_hot, (len(cells), len(days))), blocks

    totals, wanted = [np.zeros(len(cells)) for cells in asked], list(map(design, asked))

    def add(sweep: int, sample: Any, *_: Any) -> tuple[bool, None]:
        if sweep >= BURN_IN:
            for total, rows in zip(totals, wanted, strict=True):
                total += sample.predict_score(*rows)
        return False, None

    day_columns, blocks = design(train)
    myfm.MyFMRegressor(rank, random_seed=seed).fit(
        day_columns,
        train.rating.astype(float),
        blocks,
        n_iter=sweeps,
        n_kept_samples=1,
        group_shapes=[len(days), users, items, items, users],
        callback=add,
    )
    low, high = train.rating.min(), train.rating.max()
    return [(total / (sweeps - BURN_IN)).clip(low, high) for total in totals]
