"""Correct a model's chances for selection, from a randomised sample.

If a row at level k enters the log at the rate s_k, a model of the log learns q_k ∝ s_k p_k, where
p_k is the chance for an item drawn at random. So p_k ∝ q_k / s_k. The sample estimates

    -log s_k = a_k + v_k (b_0 + b · x),

where v_k is the level's rating, and the clues x say how strongly this pair's selection follows it.
Arrays of chances have a row for each level, and a column for each cell.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from recsys_core.arrays import Doubles, Floats

STEPS = 12  # of Newton's method
# The sample weighs normal priors with each combination of these spreads, for b_0, b and a.
SPREADS = ((0.5,), (0.02, 0.1), (0.1, 0.5))
NO_SELECTION = 0.25  # the prior chance that every coefficient is 0


def _expansion(
    log_chance: Doubles, terms: Doubles, level: NDArray, values: Floats
) -> tuple[Doubles, Doubles]:
    """The slope and the curvature of the sample's log likelihood in (b_0, b, a)."""
    chance = softmax(log_chance, axis=0)
    gap, expected = values[:, None] - values @ chance, chance.sum(axis=1)
    counts, across = np.bincount(level, minlength=len(values)), terms @ (chance * gap).T
    slope = np.r_[terms @ gap[level, np.arange(len(level))], counts - expected]
    within = terms * (chance * gap**2).sum(axis=0) @ terms.T
    return slope, np.block([[within, across], [across.T, np.diag(expected) - chance @ chance.T]])


def _posterior_mean(slope: Doubles, curvature: Doubles, group: NDArray) -> Doubles:
    """Under a quadratic log likelihood with this slope at 0, and priors of unknown spread."""
    priors = [np.array(spreads)[group] for spreads in product(*SPREADS)]
    means, evidence = [0 * slope], [np.log(len(priors) * NO_SELECTION / (1 - NO_SELECTION))]
    for spread in priors:
        precision = curvature + np.diag(spread**-2.0)
        means.append(np.linalg.solve(precision, slope))
        volume = np.linalg.slogdet(precision)[1] / 2 + np.log(spread).sum()
        evidence.append(means[-1] @ slope / 2 - volume)
    return softmax(evidence) @ np.array(means)


@dataclass(frozen=True, eq=False)
class Correction:
    """`rates` is a, and `slopes` is b_0 and then b, for clues in their own units."""

    values: Floats
    rates: Floats
    slopes: Floats

    @classmethod
    def of(cls, log_chance: Floats, clues: Floats, level: NDArray, values: Floats) -> Self:
        """The posterior mean, which shrinks whatever the sample does not support."""
        centre, spread = clues.mean(axis=1), clues.std(axis=1) + 1e-3
        terms = np.vstack([np.ones(len(level)), (clues - centre[:, None]) / spread[:, None]])
        group = np.r_[0, np.full(len(clues), 1), np.full(len(values), 2)]
        found = np.zeros(len(group))
        for _ in range(STEPS):
            slopes, rates = np.split(found, [len(terms)])
            moved = log_chance + rates[:, None] + np.outer(values, slopes @ terms)
            slope, curvature = _expansion(moved, terms, level, values)
            step = _posterior_mean(slope + curvature @ found, curvature, group) - found
            found += step / max(1, np.abs(step).max())
        slopes, rates = np.split(found, [len(terms)])
        slopes[1:] /= spread
        slopes[0] -= slopes[1:] @ centre
        return cls(values, rates.astype(np.float32), slopes.astype(np.float32))

    def chances(self, log_chance: Floats, clues: Floats) -> Floats:
        tilt = np.outer(self.values, self.slopes[0] + self.slopes[1:] @ clues)
        return softmax(log_chance + self.rates[:, None] + tilt, axis=0)
