"""From an estimator's torch loss to the `Terms` that a model descends, by autograd."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor, from_numpy

from recsys_core.arrays import Floats
from recsys_core.causal.losses import Adversary
from recsys_core.causal.terms import Objective, RatingLearner, Run, Scorer, Terms
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError
from recsys_core.kernels.torch_threads import one_thread

EMPTY = torch.empty(0)


@dataclass(frozen=True, eq=False)
class Batch:
    """What a loss sees. The last three are empty unless the estimator has an imputer."""

    prediction: Tensor
    rating: Tensor
    weight: Tensor
    imputed: Tensor = EMPTY
    cell_prediction: Tensor = EMPTY
    """The model's predictions for a uniform draw of all cells."""
    cell_imputed: Tensor = EMPTY

    @classmethod
    def of(cls, run: Run, prediction: Floats, **others: Floats) -> Self:
        arrays = {"prediction": prediction, "rating": run.train.rating, "weight": run.weight}
        return cls(**{name: from_numpy(part) for name, part in (arrays | others).items()})

    def at(self, predictions: Tensor) -> Self:
        """This batch with other predictions: those of its rows, and then those of its cells."""
        rows, cells = predictions.split([len(self.prediction), len(self.cell_prediction)])
        return replace(self, prediction=rows, cell_prediction=cells)

    def at_worst(self, adversary: Adversary | None, row_losses: Loss) -> Self:
        """This batch with the weights that the adversary, if there is one, gives these losses."""
        if adversary is None:
            return self
        with one_thread():
            return replace(self, weight=adversary(row_losses(self)))


Loss = Callable[[Batch], Tensor]


def differentiate(loss: Loss, batch: Batch) -> tuple[Floats, Floats]:
    """The a and b of `Terms` for rows x loss / 2: one of each for every row, and then every cell.

    They are exact if the loss is quadratic in the predictions. Otherwise they match its slope at
    the batch's predictions, and the absolute value of its curvature.
    """
    with one_thread():
        f = torch.cat([batch.prediction, batch.cell_prediction]).requires_grad_()
        total = loss(batch.at(f)) * (len(batch.rating) / 2)
        if not (isinstance(total, Tensor) and total.numel() == 1 and total.requires_grad):
            raise InputError("a loss must return one torch number that depends on the predictions")
        (slope,) = torch.autograd.grad(total, f, create_graph=True)
        curvature = torch.zeros_like(f)
        if slope.requires_grad:
            (curvature,) = torch.autograd.grad(slope.sum(), f, materialize_grads=True)
    a = np.abs(curvature.numpy())
    return a, a * f.detach().numpy() - slope.detach().numpy()


def is_quadratic(loss: Loss, batch: Batch) -> bool:
    """Whether the loss has the same terms at two unrelated sets of predictions, and curves."""
    size = len(batch.prediction) + len(batch.cell_prediction)
    probes = 2 * np.random.default_rng(0).standard_normal((2, size), np.float32)
    first, second = (np.array(differentiate(loss, batch.at(from_numpy(f)))) for f in probes)
    return first[0].any() and np.abs(first - second).sum() <= 1e-4 * np.abs(first).sum()


class Expanded(Objective):
    """Any loss on the training rows, as a quadratic around the model's predictions.

    With `worst`, an adversary and what it sees, the weights move first: a min-max loss.
    """

    def __init__(self, run: Run, loss: Loss, worst: tuple[Adversary, Loss] | None = None) -> None:
        self.run, self.loss, self.worst, self.fixed = run, loss, worst, None
        batch = Batch.of(run, np.zeros_like(run.weight))
        self.quadratic = is_quadratic(loss, batch)
        if self.quadratic and not worst:
            self.fixed = Terms(run.train, *differentiate(loss, batch), run.weight)

    def terms(self, model: Scorer) -> Terms:
        if self.fixed:
            return self.fixed
        batch = Batch.of(self.run, prediction := model.score(self.run.train))
        batch = batch.at_worst(*self.worst) if self.worst else batch
        (a, b), weight = differentiate(self.loss, batch), batch.weight.numpy()
        if not self.quadratic:  # where the loss is flat, step no further than squared error would
            added = np.maximum(weight - a, 0)
            a, b = a + added, b + added * prediction
        return Terms(self.run.train, a, b, weight)


class Imputer(Protocol):
    """Guesses the rating of every cell."""

    alternates: bool  # whether it goes on learning from the model's predictions

    def step(self, prediction: Floats) -> Floats:
        """Take its turn, given the model's predictions for the training rows; impute those rows."""

    def impute(self, model: Scorer, cells: Cells) -> Floats:
        """Its ratings for any other cells."""


@dataclass(frozen=True, eq=False)
class DoublyRobust(Objective):
    """A loss on the training rows, and on a fresh uniform draw of cells with imputed ratings."""

    run: Run
    loss: Loss
    row_losses: Loss
    adversary: Adversary | None
    imputer: Imputer
    start: RatingLearner | None = None

    def __post_init__(self) -> None:
        zero = np.zeros_like(self.run.weight)
        batch = Batch.of(self.run, zero, imputed=zero, cell_prediction=zero, cell_imputed=zero)
        if not is_quadratic(self.loss, batch):
            raise InputError("a loss with an imputer must be quadratic in the predictions")

    def terms(self, model: Scorer) -> Terms:
        train = self.run.train
        if self.adversary is None and not self.imputer.alternates:
            prediction = np.zeros_like(train.rating)  # any predictions give the same terms
        else:
            prediction = model.score(train)
        imputed = self.imputer.step(prediction)
        cells = uniform_cells(train, self.run.rng)
        target = self.imputer.impute(model, cells)

        # The cells' loss is quadratic, so their targets can stand in for the model's predictions.
        batch = Batch.of(
            self.run, prediction, imputed=imputed, cell_prediction=target, cell_imputed=target
        )
        batch = batch.at_worst(self.adversary, self.row_losses)
        a, b = differentiate(self.loss, batch)
        weight = np.maximum(np.pad(batch.weight.numpy(), (0, len(cells))), a)
        return Terms(train.joined(cells), a, b, weight)


def uniform_cells(train: Cells, rng: np.random.Generator) -> Cells:
    """About as many uniform cells as there are rows: as many for each user, spread over time."""
    users, items, times = train.shape
    each = -(-len(train) // users)
    time = (np.arange(each) * times + rng.integers(times, size=(users, 1))) // each
    user = np.repeat(np.arange(users, dtype=np.int32), each)
    item = rng.integers(items, size=len(user), dtype=np.int32)
    return Cells(user, item, time.astype(np.int32).ravel(), train.shape)
