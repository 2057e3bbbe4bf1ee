"""Rating errors, overall and in folds that allow paired tests."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

FOLDS = 20


def rmse(prediction: ArrayLike, rating: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Root mean squared error; with inverse-propensity weights, its self-normalised estimate."""
    error = np.subtract(prediction, rating, dtype=np.float64)
    return float(np.sqrt(np.average(error * error, weights=weight)))  # type: ignore[arg-type]


def mae(prediction: ArrayLike, rating: ArrayLike) -> float:
    """Mean absolute error."""
    return float(np.abs(np.subtract(prediction, rating, dtype=np.float64)).mean())


def fold_sums(
    values: NDArray, fold: NDArray, group: NDArray | None = None, groups: int = 5
) -> NDArray[np.float64]:
    """Sums of `values` in each of 20 folds; with `group`, one row of sums for each group."""
    if group is None:
        return np.bincount(fold, values, FOLDS).astype(np.float64)
    return (
        np.bincount(group * FOLDS + fold, values, groups * FOLDS)
        .reshape(-1, FOLDS)
        .astype(np.float64)
    )
