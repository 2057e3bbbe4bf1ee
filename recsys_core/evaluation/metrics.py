"""Rating errors."""

import numpy as np
from numpy.typing import ArrayLike


def rmse(prediction: ArrayLike, rating: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Root mean squared error; with inverse-propensity weights, its self-normalised estimate."""
    error = np.subtract(prediction, rating, dtype=np.float64)
    return float(np.sqrt(np.average(error * error, weights=weight)))  # type: ignore[arg-type]


def mae(prediction: ArrayLike, rating: ArrayLike) -> float:
    """Mean absolute error."""
    return float(np.abs(np.subtract(prediction, rating, dtype=np.float64)).mean())
