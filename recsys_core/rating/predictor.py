"""A trained rating model that takes coded cells, and answers in the user's rating units."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Floats
from recsys_core.causal.terms import Scorer
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError
from recsys_core.learning import Learned


@dataclass(frozen=True)
class Scale:
    """Converts between ratings and the standardised values that models see."""

    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, rating: Floats) -> Scale:
        mean, spread = float(rating.mean(dtype=float)), float(rating.std(dtype=float))
        return cls(mean, spread or 1.0, float(rating.min()), float(rating.max()))

    def covering(self, rating: Floats) -> Scale:
        """With its range widened to hold these ratings too."""
        ends = [self.low, self.high, *rating.tolist()]
        return replace(self, low=min(ends), high=max(ends))

    def standardise(self, cells: Cells) -> Cells:
        return replace(cells, rating=(cells.rating - self.mean) / np.float32(self.spread))

    def rating(self, score: Floats) -> Floats:
        """Back in the user's units, and within the range seen in training."""
        return np.clip(score * self.spread + self.mean, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Predictor:
    learned: Learned
    scorer: Scorer
    scale: Scale
    schedule: tuple[int, ...] = ()
    """The epoch that each fit kept: those of any companion and imputer, and then the model's."""

    @property
    def validation_error(self) -> float:
        """At the epoch that was kept."""
        return self.learned.curve[self.learned.epoch - 1]

    def predict(self, cells: Cells) -> Floats:
        return self.scale.rating(self.scorer.score(cells))

    def interval(self, cells: Cells, level: float) -> tuple[Floats, Floats, NDArray]:
        """The ends of a central interval for each rating, and the chance that it holds."""
        if not hasattr(self.scorer, "interval"):
            raise InputError("only bayes gives intervals")
        if not 0 < level < 1:
            raise InputError(f"the level must lie between 0 and 1, such as 0.95, not {level}")
        return self.scorer.interval(cells, level)
