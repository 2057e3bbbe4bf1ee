"""The array types that the package's parts pass to each other."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]  # parameters, scores and weights
Doubles = NDArray[np.float64]  # metrics, and sums over many rows
Codes = NDArray[np.int32]  # positions in a table of user, item or time ids
State = dict[str, NDArray]  # a model's arrays by name, as they are saved
