"""The training loop with early stopping, for rating models, rankers and propensities."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from recsys_core.arrays import State
from recsys_core.errors import Diverged


class Learner(Protocol):
    """A model in training."""

    def epoch(self) -> None:
        """One pass over the training data."""

    def state(self) -> State:
        """A copy of every array that prediction needs."""


@dataclass(frozen=True, eq=False)
class Learned:
    """A trained model's arrays, and how its training went."""

    state: State
    epoch: int = 0
    """The epoch that `state` comes from; 0 for a model without epochs."""
    stop: str = "fixed"
    """`converged`, `budget` (still improving at the last epoch) or `fixed` (no early stopping)."""
    curve: list[float] = field(default_factory=list)
    """The validation error at each check."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Anything else that training measured."""

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.state.values())


@dataclass(frozen=True)
class Validation:
    """How a learner is checked, and what counts as progress."""

    error: Callable[[], float]
    """The learner's present error: lower is better, and NaN means that it has diverged."""
    every: int = 1
    """Epochs between checks. The last epoch is always checked."""
    from_start: bool = False
    """Whether the untrained model is checked too, as epoch 0."""
    min_gain: float = 0
    """Progress is a fall in the error of more than this, plus `min_share` of the error."""
    min_share: float = 0
    cumulative: bool = True
    """Whether small gains add up to progress. Otherwise one check must make all of it."""


def is_finite(state: State) -> bool:
    return all(np.isfinite(part).all() for part in state.values())


def _diverged(epoch: int) -> Diverged:
    return Diverged(f"training diverged by epoch {epoch}; lower learning_rate")


def learn(
    learner: Learner,
    epochs: int,
    patience: int | None = None,
    validation: Validation | None = None,
    on_epoch: Callable[[], object] = lambda: None,
) -> Learned:
    """Train until `patience` checks in a row show no progress, and keep the best epoch.

    The latest among equals is the best. With `patience=None`, train for exactly `epochs`.
    """
    curve: list[float] = []
    best: Learned | None = None
    reference, waited = math.inf, 0  # the error that progress is measured from, and checks since
    for epoch in range(0 if validation and validation.from_start else 1, epochs + 1):
        if epoch:
            learner.epoch()
            on_epoch()
        if validation is None or (epoch % validation.every and epoch < epochs):
            continue
        curve.append(error := validation.error())
        if not math.isfinite(error):
            raise _diverged(epoch)
        if patience is None:
            continue

        needed = validation.min_gain + validation.min_share * abs(reference)
        progress = best is None or error < reference - needed
        if progress or not validation.cumulative:
            reference = min(reference, error)
        if error == min(curve):
            best = Learned(learner.state(), epoch)
        waited = 0 if progress else waited + 1
        if waited == patience:
            break

    stop = "converged" if waited == patience else "budget"
    if best is None:
        best, stop = Learned(learner.state(), epochs), "fixed"
    if not is_finite(best.state):
        raise _diverged(best.epoch)
    return Learned(best.state, best.epoch, stop, curve)
