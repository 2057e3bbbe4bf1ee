"""Monte Carlo on the simulator, through the losses that train the models, in float64."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from recsys_book.datasets.simulator import World
from recsys_book.theory.formulas import Propensities, approximate_inclusion, order_factor
from recsys_core.causal import losses
from recsys_core.causal.adversary import Box
from recsys_core.causal.weights import ips_weights
from recsys_core.data.cells import Cells, Coding
from recsys_core.errors import InputError

TOLERANCE = 4  # standard errors; a true claim falls outside about once in 16,000 checks


def at(values: NDArray, cells: Cells) -> Tensor:
    """A (user, item) or (user, item, time) array at the given cells."""
    return torch.from_numpy(values[(cells.user, cells.item, cells.time)[: values.ndim]])


@dataclass(frozen=True, eq=False)
class TableModel:
    """A model that is a table of predictions, one for each cell."""

    coding: Coding
    prediction: NDArray[np.float64]

    def score(self, cells: Cells) -> NDArray[np.float64]:
        return at(self.prediction, cells).numpy()


def fit_offsets(cells: Cells, weight: NDArray | None = None, shrink: float = 5.0) -> NDArray:
    """A table of mean + item offset + user offset, each a shrunken weighted average."""
    weight = np.ones(len(cells)) if weight is None else weight / weight.mean()
    mean = (weight * cells.rating).mean()
    residual, offsets = cells.rating.astype(np.float64) - mean, []
    for ids, size in ((cells.item, cells.shape[1]), (cells.user, cells.shape[0])):
        total = np.bincount(ids, weight, size)
        offsets.append(np.bincount(ids, weight * residual, size) / (total + shrink))
        residual = residual - offsets[-1][ids]
    return mean + offsets[0][None, :, None] + offsets[1][:, None, None] + np.zeros(cells.shape)


class Study(World):
    """A world with one fixed model, whose loss is estimated again on log after log."""

    item_propensity = lru_cache(4)(World.item_propensity)
    time_propensity = lru_cache(4)(World.time_propensity)

    @cached_property
    def true(self) -> Propensities:
        return Propensities(self.item_propensity(), self.time_propensity())

    @cached_property
    def nominal(self) -> Propensities:
        """The propensities of someone who cannot see the hidden confounder."""
        return Propensities(self.item_propensity(True), self.time_propensity(True))

    @cached_property
    def inclusion(self) -> Propensities:
        """What should replace the true propensities when draws are without replacement."""
        share = approximate_inclusion(self.true.item, self.per_user) / self.per_user
        return Propensities(share, self.true.time)

    @cached_property
    def pilot(self) -> Cells:
        """A log for fitting, independent of those from `logs`."""
        return self.sample(0, replacement=True)

    @cached_property
    def prediction(self) -> NDArray[np.float64]:
        return fit_offsets(self.pilot)

    def errors(self, prediction: NDArray, target: NDArray) -> NDArray[np.float64]:
        return losses.squared_error(torch.from_numpy(prediction), torch.from_numpy(target)).numpy()

    @cached_property
    def loss(self) -> NDArray[np.float64]:
        return self.errors(self.prediction, self.ratings)

    @property
    def ideal(self) -> float:
        return float(self.loss.mean())

    def imputed(self, error: float = 0.0, noise: float = 0.0) -> NDArray[np.float64]:
        """Imputed ratings of known quality: the truth, `error` of the way to the prediction."""
        scatter = np.random.default_rng([self.seed, 0, 3]).standard_normal(self.shape)
        return self.ratings + error * (self.prediction - self.ratings) + noise * scatter

    def scattered(self, share: float, draw: int) -> NDArray[np.float64]:
        """Imputed ratings whose loss at each cell is random, and averages `share` of the truth."""
        factor = np.random.default_rng([self.seed, draw, 5]).uniform(0, 2 * share, self.shape)
        return self.prediction + factor**0.5 * (self.ratings - self.prediction)

    def gap(self, imputed: NDArray) -> NDArray[np.float64]:
        return self.loss - self.errors(self.prediction, imputed)

    def logs(self, draws: int, replacement: bool = True) -> list[Cells]:
        if draws < 2:
            raise InputError("an error bar needs at least two draws")
        return [self.sample(seed, replacement) for seed in range(1, draws + 1)]

    def revisited(self, logs: list[Cells], times_each: int) -> list[Cells]:
        """The same items, each now seen at `times_each` independently drawn times."""
        rng = np.random.default_rng([self.seed, 0, 4])
        pairs = (np.repeat([log.user, log.item], times_each, axis=1) for log in logs)
        return [self._observe(user, item, rng) for user, item in pairs]

    def weight(self, log: Cells, assumed: Propensities) -> Tensor:
        user_rows = at(np.bincount(log.user).astype(np.float64), log)
        return ips_weights(at(assumed.item, log), at(assumed.time, log), user_rows, self.shape)

    def box(self, log: Cells, gamma: float) -> Box:
        """The box around the nominal propensities."""
        pair = torch.from_numpy(pd.factorize(log.user * self.items + log.item)[0])
        item, time = (at(chance, log) for chance in self.nominal)
        return Box(self.weight(log, self.nominal), item, time, gamma, gamma, pair)

    def _rows(self, log: Cells) -> tuple[Tensor, Tensor]:
        return at(self.prediction, log), at(self.ratings, log)

    def naive(self, log: Cells) -> float:
        return float(losses.naive_loss(*self._rows(log)))

    def ips(self, log: Cells, assumed: Propensities | None = None) -> float:
        return float(losses.ips_loss(*self._rows(log), self.weight(log, assumed or self.true)))

    def ordered_ips(self, log: Cells) -> float:
        """For a log drawn without replacement, which lists each user's rows as they were drawn."""
        factor = order_factor(at(self.true.item, log).numpy().reshape(self.users, -1))
        weight = self.weight(log, self.true) * torch.from_numpy(factor.ravel())
        return float(losses.ips_loss(*self._rows(log), weight))

    def dr(self, log: Cells, imputed: NDArray, assumed: Propensities | None = None) -> float:
        weight = self.weight(log, assumed or self.true)
        everywhere = torch.from_numpy(self.prediction), torch.from_numpy(imputed)
        return float(losses.dr_loss(*self._rows(log), at(imputed, log), weight, *everywhere))

    def ips_um(self, log: Cells, adversary: losses.Adversary) -> float:
        return float(losses.ips_um_loss(*self._rows(log), adversary))

    def dr_um(self, log: Cells, imputed: NDArray, adversary: losses.Adversary) -> float:
        everywhere = torch.from_numpy(self.prediction), torch.from_numpy(imputed)
        return float(losses.dr_um_loss(*self._rows(log), at(imputed, log), adversary, *everywhere))

    def refitted_ips(self, log: Cells) -> float:
        """IPS less the ideal loss, for a model fitted to the very log that scores it."""
        fitted = fit_offsets(log)
        value = losses.ips_loss(at(fitted, log), at(self.ratings, log), self.weight(log, self.true))
        return float(value) - float(self.errors(fitted, self.ratings).mean())

    def with_rows(self, per_user: int) -> Study:
        """The same world and model, with logs of another density."""
        other = replace(self, per_user=per_user)
        vars(other)["prediction"] = self.prediction
        return other


def over(logs: Sequence[Cells], estimator: Callable[..., float], *arguments: Any) -> NDArray:
    """The estimator's value on each log."""
    return np.array([estimator(log, *arguments) for log in logs])


def mean_and_error(values: ArrayLike) -> tuple[float, float]:
    """The mean of independent values and its standard error."""
    values = np.asarray(values, np.float64)
    return float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))


def squared_deviations(values: NDArray) -> NDArray:
    """Values whose mean is the unbiased estimate of the variance."""
    return (values - values.mean()) ** 2 * len(values) / (len(values) - 1)


def check(claims: Mapping[Any, tuple[ArrayLike, float]], name: str = "case") -> pd.DataFrame:
    """For each (values, claimed mean), whether the two agree within `TOLERANCE` errors."""
    table = []
    for case, (values, claimed) in claims.items():
        mean, error = mean_and_error(values)
        agrees = abs(mean - claimed) <= TOLERANCE * error + 1e-12
        table.append((case, float(claimed), mean, error, "agrees" if agrees else "differs"))
    return pd.DataFrame(table, columns=[name, "claimed", "measured", "standard error", "check"])
