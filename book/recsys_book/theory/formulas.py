"""Closed forms from CDTR's theorems, and their corrections.

Arrays have axes (user, item, time), and may hold floats, fractions or SymPy expressions. So one
function is checked both exactly and by Monte Carlo.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Propensities(NamedTuple):
    """p(item | user) and p(time | user, item) for a whole world."""

    item: NDArray
    time: NDArray

    @property
    def joint(self) -> NDArray:
        return self.item[..., None] * self.time

    def flattened(self, error: float) -> Propensities:
        """Wrong propensities: these at an `error` of 0, uniform ones at 1."""
        powers = (chance ** (1 - error) for chance in self)
        return Propensities(*(power / power.sum(axis=-1, keepdims=True) for power in powers))


def dr_bias(gap: NDArray, true: Propensities, assumed: Propensities) -> Any:
    """Theorem 2 with its sign: E[L_DR] - L_ideal, where `gap` is Δ."""
    return (gap * (true.joint / assumed.joint - 1)).mean()


def dr_variance(
    gap: NDArray, true: Propensities, draws: int, times_each: int = 1, printed: bool = False
) -> Any:
    """Var(L_DR) under true propensities, for `draws` items a user and `times_each` times an item.

    The `printed` formula of Theorem 3 treats the rows of one item as independent.
    """
    users, items, times = gap.shape
    term = gap / (items * times * true.joint)
    given_item = (true.time * term).sum(axis=2)
    item_square = (true.item * given_item**2).sum(axis=1)
    between = item_square - (true.item * given_item).sum(axis=1) ** 2
    within = (true.joint * term**2).sum(axis=(1, 2)) - item_square
    each_user = (between / times_each if printed else between) + within / times_each
    return each_user.sum() / (draws * users**2)


def approximate_inclusion(item: NDArray, draws: int) -> NDArray[np.float64]:
    """Each item's chance to be among `draws` distinct items, drawn one by one.

    Such a draw keeps the items whose exponential clocks ring first. Replacing the random
    stopping time by the τ at which `draws` have rung on average gives 1 - exp(-τ p).
    """
    if draws >= item.shape[-1]:
        return np.ones(item.shape)
    stop = np.zeros((*item.shape[:-1], 1))
    for _ in range(60):  # Newton's method rises monotonically to the root of a concave function
        waiting = np.exp(-stop * item)
        missing = draws - (1 - waiting).sum(axis=-1, keepdims=True)
        stop += missing / (item * waiting).sum(axis=-1, keepdims=True)
    return -np.expm1(-stop * item)


def order_factor(chance: NDArray) -> NDArray:
    """Factors on the IPS weights that undo drawing without replacement, given the draw order.

    The last axis holds one user's item propensities as drawn. Draw k estimates the items still
    unseen, and counts as known in the estimate from each later draw.
    """
    later = np.arange(chance.shape[-1])[::-1]
    return 1 - (chance.cumsum(axis=-1) - chance) + later * chance


def interval(propensity: Any, gamma: Any) -> tuple[Any, Any]:
    """The least and greatest true propensity that a confounder of strength Γ allows."""
    odds = 1 / propensity - 1
    return 1 / (1 + odds * gamma), 1 / (1 + odds / gamma)


def logit_constant(least: Any, most: Any) -> Any:
    """Lemma B.2's η: a bound on the slope of the logit between two propensities."""
    return 1 / least + 1 / (1 - most)


def sharp_logit_constant(least: Any, most: Any) -> Any:
    """The smallest constant for which Lemma B.2 holds."""
    return 1 / min(least * (1 - least), most * (1 - most))


def theorem_4_constant(kappa: Any, least: Any, most: Any) -> Any:
    """The proof's C₂ without its positive Hoeffding term, so a lower bound on `Const`."""
    ratio = (most / least) ** 2
    return 4 * kappa * ratio + kappa * (ratio - 1)


def theorem_4_penalties(kappa: Any, least: Any, most: Any, cells: int) -> tuple[Any, Any]:
    """λ as Theorem 4 states it, and as the last step of its proof needs it."""
    stated = kappa * most**2 * (1 - least) / (1 - least + most)
    return stated, kappa * most / (cells * least**2 * logit_constant(least, most))
