"""What the training loop needs from a model."""

from collections.abc import Callable
from dataclasses import dataclass

from recsys_core.arrays import State
from recsys_core.causal.terms import RatingLearner, Scorer
from recsys_core.data.cells import Cells
from recsys_core.rating.predictor import Scale
from recsys_core.settings import Settings, choice, number


@dataclass(frozen=True, kw_only=True)
class Model(Settings):
    """A rating model's settings. Models see ratings standardised to mean 0 and spread 1."""

    epochs: int = number(200, 1)
    """The most epochs to train for."""
    patience: int | None = number(4, 1, none=True)
    """Stop after this many epochs without progress on validation. None: run exactly `epochs`."""

    def companion(self) -> Model | None:
        """A model to train first, on the same objective, whose state `learner` then receives."""
        return None

    def learner(
        self, train: Cells, cyclic: bool, seed: int, companion: State | None
    ) -> RatingLearner:
        """The untrained model. `cyclic` says that the time ids are weekdays."""
        raise NotImplementedError

    def scorer(self, state: State, shape: tuple[int, int, int]) -> Scorer:
        """The trained model, from its arrays and the numbers of users, items and time ids."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Sampled(Model):
    """A model drawn from its posterior for exactly `epochs`, so it has no loss to weight."""

    patience: int | None = choice(None)
    """Always None: sampling does not stop early."""

    def sample(
        self,
        train: Cells,
        scale: Scale,
        seed: int,
        on_epoch: Callable[[], object],
        randomised: Cells | None = None,
    ) -> State:
        """The posterior's arrays. The rows are in the user's units, which `scale` standardises."""
        raise NotImplementedError
