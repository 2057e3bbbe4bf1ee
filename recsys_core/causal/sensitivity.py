"""How far an estimate of the ideal loss can move if the propensities are wrong by a factor Γ."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from torch import Tensor

from recsys_core.causal.adversary import Box
from recsys_core.causal.ideal import CodedModel, HeldOut
from recsys_core.causal.losses import Error, squared_error
from recsys_core.errors import InputError

GAMMAS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0)
LARGEST_GAMMA = 100.0


class _RowErrors:
    """One term per held-out row: a model's error, less a second model's if there is one."""

    def __init__(
        self, rows: HeldOut, model: CodedModel, versus: CodedModel | None, error: Error
    ) -> None:
        self.rows = rows
        self.term = error(rows.score(model), rows.rating)
        if versus is not None:
            self.term = self.term - error(rows.score(versus), rows.rating)

    def extreme(
        self, sign: int, gamma: float, normalised: bool, level: float
    ) -> tuple[float, float]:
        """The greatest (sign 1) or least (sign -1) estimate in the box, and that with a margin."""
        if not 1 <= gamma < np.inf:
            raise InputError(f"Γ must be a finite number of at least 1, not {gamma}")
        box = Box(self.rows.weight, *self.rows.propensities, gamma, gamma, self.rows.pair)
        term = sign * self.term
        weight = worst_normalised(box, term) if normalised else box.worst(term)
        value = float((weight * term).mean())
        return sign * value, sign * (value + self.rows.margin(term, weight, normalised, level))


def worst_normalised(box: Box, term: Tensor) -> Tensor:
    """The weights of the box, rescaled to mean 1, under which the mean of `term` is greatest.

    Some weights beat a mean m exactly when they give term - m a positive sum, and `Box.worst`
    maximises that sum. Each pass moves to a better corner, so the loop ends, at the maximum.
    """
    best = box.weight / box.weight.mean()
    while True:
        mean = (best * term).mean()
        weight = box.worst(term - mean)
        weight = weight / weight.mean()
        if not (weight * term).mean() > mean:
            return best
        best = weight


def loss_range(
    model: CodedModel,
    rows: HeldOut,
    gammas: Iterable[float] = GAMMAS,
    *,
    versus: CodedModel | None = None,
    normalised: bool = True,
    level: float = 0.95,
    error: Error = squared_error,
) -> pd.DataFrame:
    """For each Γ, the `least` and `most` that SNIPS can be; `low` and `high` add sampling error.

    Γ bounds the error in the odds of the item propensity, and again of the time propensity. With
    `versus`, the range is that of the model's loss less the other's. With `normalised=False` it
    is the range of plain IPS, whose upper end is CDTR's IPS-UM.
    """
    errors = _RowErrors(rows, model, versus, error)
    index = pd.Index(sorted(gammas), dtype=float, name="gamma")
    table = []
    for gamma in index:
        least, low = errors.extreme(-1, gamma, normalised, level)
        most, high = errors.extreme(1, gamma, normalised, level)
        table.append((low, least, most, high))
    frame = pd.DataFrame(table, index, ["low", "least", "most", "high"])
    # A margin can shrink as Γ grows, but a larger box holds every smaller one.
    return frame.assign(low=frame["low"].cummin(), high=frame["high"].cummax())


@dataclass(frozen=True)
class Comparison:
    """The first model's SNIPS loss less the second's, the winner, and the Γ that undoes the win.

    If sampling error alone hides the winner, `better` is None and `gamma` is 1. If the win
    survives `LARGEST_GAMMA`, `gamma` is infinite.
    """

    difference: float
    better: Literal["first", "second"] | None
    gamma: float


def compare(
    first: CodedModel,
    second: CodedModel,
    rows: HeldOut,
    *,
    level: float = 0.95,
    error: Error = squared_error,
) -> Comparison:
    """Find the Γ at which the interval for the difference of two models' losses reaches 0."""
    errors = _RowErrors(rows, first, second, error)
    difference = errors.extreme(1, 1.0, True, level)[0]
    sign = 1 if difference < 0 else -1  # towards 0

    def overshoot(gamma: float) -> float:
        return sign * errors.extreme(sign, gamma, True, level)[1]

    if overshoot(1.0) >= 0:
        return Comparison(difference, None, 1.0)
    better: Literal["first", "second"] = "first" if difference < 0 else "second"
    grid = np.geomspace(1, LARGEST_GAMMA, 21).tolist()
    for decided, gamma in zip(grid, grid[1:], strict=False):
        if overshoot(gamma) >= 0:
            return Comparison(difference, better, brentq(overshoot, decided, gamma, xtol=1e-6))
    return Comparison(difference, better, np.inf)
