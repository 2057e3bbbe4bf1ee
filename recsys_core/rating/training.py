"""Train any rating model under any estimator."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Floats, State
from recsys_core.causal.estimators import Estimator
from recsys_core.causal.propensity import Propensities
from recsys_core.causal.terms import ALL_ROWS, Objective, RatingLearner, Run, Scorer, Terms
from recsys_core.causal.weights import capped, effective_sample_size
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError
from recsys_core.evaluation.metrics import rmse
from recsys_core.learning import Learned, Validation, learn
from recsys_core.rating.base import Model, Sampled
from recsys_core.rating.predictor import Predictor, Scale

MIN_GAIN = 2e-4  # in RMSE, as a share of the ratings' standard deviation, to count as progress
RUNAWAY = 100  # a prediction this many rating ranges from the mean is divergence
VALIDATION_CAP = 50  # on the weights of validation rows, as a multiple of their mean
PROBE_ROWS = 2000  # training rows that are checked for divergence when there is no validation


def validation_weights(propensities: Propensities, select: str) -> NDArray | None:
    """Weights for the validation rows: none for `rmse`, else those of self-normalised IPS.

    `snips` takes learned propensities, and `snips-logged` or the like names another source.
    """
    if select == "rmse":
        return None
    name, _, source = select.partition("-")
    if name != "snips":
        raise InputError(f"select must be 'rmse' or 'snips', not {select!r}")
    weight = propensities.inverse(source or "learned", held_out=True)
    return capped(weight, VALIDATION_CAP) if weight.any() else None


def _row_weights(estimator: Estimator, data: Propensities) -> Floats:
    """The estimator's weights, checked, with mean 1."""
    weight, name = np.asarray(estimator.weights(data), float), type(estimator).__name__
    if weight.shape != (len(data.train),) or not (weight.min() >= 0 < weight.sum() < np.inf):
        raise InputError(f"{name}.weights must give each training row a finite weight, 0 or more")
    return capped(weight, None) if abs(weight.mean() - 1) > 1e-4 else weight.astype(np.float32)


@dataclass(eq=False)
class _OnObjective:
    """A learner that asks its objective for new terms every `refresh` epochs."""

    learner: RatingLearner
    objective: Objective
    epochs: int = 0
    loaded: Terms | None = None

    def epoch(self) -> None:
        if self.epochs % self.learner.refresh == 0:
            terms = self.objective.terms(self.learner)
            if terms is not self.loaded:
                self.learner.load(terms)
                self.loaded = terms
        self.learner.epoch()
        self.epochs += 1

    def state(self) -> State:
        return self.learner.state()


@dataclass(frozen=True, eq=False)
class _Task:
    """What the model shares with its companion and its imputers."""

    train: Cells  # standardised
    valid: Cells  # in the user's units
    valid_weight: NDArray | None
    scale: Scale
    cyclic: bool
    rng: np.random.Generator
    on_epoch: Callable[[], object]
    schedule: Iterator[int]  # the epochs for each fit in turn, if an earlier run found them
    epochs: list[int] = field(default_factory=list)  # those that each fit has kept

    def error(self, model: Scorer) -> float:
        """The validation RMSE, or NaN if the predictions have run away."""
        score, scale = model.score(self.valid), self.scale
        if not np.abs(score).max() <= RUNAWAY * max(1, (scale.high - scale.low) / scale.spread):
            return math.nan
        return rmse(scale.rating(score), self.valid.rating, self.valid_weight)

    def start(self, model: Model, objective: Objective) -> RatingLearner:
        if objective.start is not None:
            return objective.start
        companion = model.companion()
        state = None if companion is None else self.learn(companion, objective)[0].state
        return model.learner(self.train, self.cyclic, int(self.rng.integers(2**31)), state)

    def learn(self, model: Model, objective: Objective) -> tuple[Learned, RatingLearner]:
        learner = self.start(model, objective)
        validation = Validation(partial(self.error, learner), min_gain=MIN_GAIN * self.scale.spread)
        descent = _OnObjective(learner, objective)
        if planned := next(self.schedule, None):
            model = replace(model, epochs=planned, patience=None)
        learned = learn(descent, model.epochs, model.patience, validation, self.on_epoch)
        self.epochs.append(learned.epoch)
        return learned, learner

    def fit(self, model: Model, objective: Objective) -> tuple[Scorer, RatingLearner]:
        learned, learner = self.learn(model, objective)
        return model.scorer(learned.state, self.train.shape), learner


def train(
    model: Model,
    estimator: Estimator,
    data: Propensities,
    *,
    cyclic: bool = False,
    select: str = "rmse",
    seed: int = 0,
    on_epoch: Callable[[], object] = lambda: None,
    schedule: tuple[int, ...] = (),
) -> Predictor:
    """Fit on `data.train`, and stop on `data.held_out`, or by an earlier fit's `schedule`.

    `cyclic` says that the time ids are weekdays.
    """
    scale, rng = Scale.of(data.train.rating), np.random.default_rng(seed)
    if data.randomised is not None:
        scale = scale.covering(data.randomised.rating)
    rows = scale.standardise(data.train)
    if len(data.held_out):
        valid, valid_weight = data.held_out, validation_weights(data, select)
    elif model.patience is None or schedule:
        valid, valid_weight = data.train.take(slice(PROBE_ROWS)), None
    else:
        raise InputError("early stopping needs validation rows; or set patience=None and epochs")
    task = _Task(rows, valid, valid_weight, scale, cyclic, rng, on_epoch, iter(schedule))

    if isinstance(model, Sampled):
        state = model.sample(data.train, scale, seed, on_epoch, data.randomised)
        scorer = model.scorer(state, rows.shape)
        curve = [task.error(scorer)] * model.epochs
        return Predictor(Learned(state, model.epochs, curve=curve), scorer, scale)

    weight = _row_weights(estimator, data)
    copies = partial(task.start, model), partial(task.fit, model)
    objective = estimator.objective(Run(rows, weight, data, rng, *copies, ALL_ROWS))
    learned, _ = task.learn(model, objective)
    if estimator.weighted:
        learned = replace(learned, notes={"ess": effective_sample_size(weight) / len(rows)})
    return Predictor(learned, model.scorer(learned.state, rows.shape), scale, tuple(task.epochs))
