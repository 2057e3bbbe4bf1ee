"""The weight updates of CFBoost (Algorithm 1) and CFAdaBoost (Algorithm 2), as printed.

`weight` and `loss` are arrays of one shape with an entry per pair, and the weights sum to 1.
Both rules multiply a weight by exp(α L). Writing that as base ** L keeps them exact on
fractions and symbols.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Doubles
from recsys_core.errors import InputError


class Update(NamedTuple):
    """The next round's weights, exp(α) for the round or for each pair, and the normaliser Z."""

    weight: NDArray
    base: Any
    normaliser: Any

    @property
    def alpha(self) -> Doubles:
        """The member's weight in the final score."""
        return np.log(np.asarray(self.base, np.float64))


def reweight(weight: NDArray, loss: NDArray, base: Any) -> Update:
    """Multiply by base ** loss and renormalise. A base above 1 favours the hard pairs."""
    moved = weight * np.power(base, loss)  # `**` would turn a fraction into a float
    normaliser = moved.sum()
    return Update(moved / normaliser, base, normaliser)


def cfadaboost_base(error: Any) -> Any:
    """exp(α) for the round's α = ln(1 - ε), where ε is the weighted mean loss."""
    if error >= 1:
        raise InputError("CFAdaBoost's ln(1 - ε) needs a weighted mean loss ε below 1")
    return 1 - error


def cfboost_base(loss: NDArray, b: Any) -> NDArray:
    """exp(α) for each pair's α = -ln(L + b)."""
    if b <= 0:
        raise InputError(f"CFBoost's offset b must be positive, not {b}")
    return 1 / (loss + b)


def cfadaboost_update(weight: NDArray, loss: NDArray) -> Update:
    return reweight(weight, loss, cfadaboost_base((weight * loss).sum()))


def cfboost_update(weight: NDArray, loss: NDArray, b: Any = 2) -> Update:
    return reweight(weight, loss, cfboost_base(loss, b))
