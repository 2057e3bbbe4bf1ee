"""Estimate a fitted model's ideal loss, its mean error over every cell, from a biased log."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit
from torch import Tensor

from recsys_core.arrays import Codes
from recsys_core.causal.losses import Error, ips_loss, squared_error
from recsys_core.causal.propensity import learn_propensities
from recsys_core.causal.weights import effective_sample_size, ips_weights
from recsys_core.data.cells import Cells, Coding, Selection, refuse_seen
from recsys_core.data.clock import ANY_TIME
from recsys_core.data.positives import coded
from recsys_core.data.reading import LogSource, read_held_out, read_log
from recsys_core.data.splits import hold_out as hold_out  # the manual imports it from here
from recsys_core.errors import InputError

IMPUTED_CELLS = 200_000  # DR scores every cell up to this many, and a uniform draw beyond


class CodedModel(Protocol):
    """What these tools need of a model. Everything that `recsys_core.fit` returns has it."""

    @property
    def coding(self) -> Coding: ...

    def score(self, cells: Cells) -> NDArray: ...


def _double(values: NDArray) -> Tensor:
    return torch.from_numpy(np.array(values, np.float64))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rated rows that no model was trained or tuned on, with the chance of each.

    Estimates are about the users who have a row here, over all items and time ids of `coding`.
    Without `time_weight`, each item counts at the times that its user would choose for it.
    `dropped` counts the rows that `of` left out. With a `share`, the item propensities are each
    pair's chance of entering a log, of which these rows are that share.
    """

    coding: Coding
    cells: Cells
    selection: Selection
    time_weight: bool = True
    dropped: int = 0
    share: float | None = None

    def __post_init__(self) -> None:
        _check_rows(self.cells)
        if not _placed(self.cells).all():
            raise InputError("every held-out row needs a known user, item and time id")
        for chance in (self.selection.item, self.selection.time):
            if len(chance) != len(self.cells) or not ((chance > 0) & (chance <= 1)).all():
                raise InputError("give one propensity for each row, above 0 and at most 1")

    @classmethod
    def of(
        cls,
        model: CodedModel,
        train: LogSource,
        held_out: LogSource,
        *,
        time_weight: bool = True,
        propensity: ArrayLike | None = None,
    ) -> Self:
        """Code `held_out` as `model` does, and learn its propensities from `train`.

        If the held-out rows have a column of logged propensities, those are used instead. Or give
        each row's `propensity`: the chance that a row of its user has its item and, under
        `time_weight`, its time id. Rows that the model cannot place are dropped, and so are pairs
        that `train` has too.
        """
        coding = model.coding
        log = read_log(train, zone=coding.clock.zone)
        given = coding.cells(read_held_out(held_out, log.meaning, zone=coding.clock.zone))
        seen = coding.cells(log.rated())
        if not len(seen := seen.take(_placed(seen))):
            raise InputError("the training log has none of the model's users and items")
        shared = given.among(coded(log, coding))
        if shared.sum() > _placed(given).sum() / 2:
            raise InputError("most held-out rows are in the training log; divide it with hold_out")
        kept = _placed(given) & ~shared
        kept &= ~np.isnan(given.rating) if len(given.rating) else True
        _check_rows(cells := given.take(kept))
        share = None
        if propensity is None and len(cells.propensity):
            selection = Selection(cells.propensity, np.ones_like(cells.propensity))
            share, time_weight = len(cells) / (len(cells) + len(seen)), False
        elif propensity is None:
            selection = learn_propensities(seen, cells)[1]
        elif np.shape(propensity) == (len(given),):
            chance = np.asarray(propensity, np.float32)[kept]
            selection = Selection(chance, np.ones_like(chance))
        else:
            raise InputError(f"give one propensity for each of the {len(given):,} held-out rows")
        rows = cls(coding, cells, selection, time_weight, len(given) - len(cells), share)
        if (effective := effective_sample_size(rows.weight.numpy())) < min(100, len(cells) / 20):
            timed = time_weight and coding.clock.size > 1
            warnings.warn(
                f"the weights leave {effective:.0f} effective rows of {len(cells):,}, too few for "
                f"a reliable interval{'; try time_weight=False' if timed else ''}",
                stacklevel=2,
            )
        return rows

    @property
    def shape(self) -> tuple[int, int, int]:
        """The users, items and time ids that the weights spread the rows over."""
        return len(self.users), self.cells.shape[1], self.cells.shape[2] if self.time_weight else 1

    @cached_property
    def users(self) -> Codes:
        return np.unique(self.cells.user)

    @cached_property
    def pair(self) -> Tensor:
        """Each row's (user, item) pair, numbered from 0."""
        return torch.from_numpy(self.cells.pair_numbers())

    @cached_property
    def rating(self) -> Tensor:
        return _double(self.cells.rating)

    @cached_property
    def propensities(self) -> tuple[Tensor, Tensor]:
        item, time = _double(self.selection.item), _double(self.selection.time)
        return item, time if self.time_weight else torch.ones_like(time)

    @cached_property
    def weight(self) -> Tensor:
        """CDTR's weights, uncapped. A mean far from 1 is a sign of wrong propensities."""
        user_rows = _double(np.bincount(self.cells.user)[self.cells.user])
        if self.share:
            user_rows = torch.full_like(user_rows, self.share)
        return ips_weights(*self.propensities, user_rows, self.shape)

    def score(self, model: CodedModel, cells: Cells | None = None) -> Tensor:
        """The model's predictions for these rows, or for other cells of the same coding."""
        ours, theirs = self.coding, model.coding
        same_ids = ours.user_ids.equals(theirs.user_ids) and ours.item_ids.equals(theirs.item_ids)
        if not same_ids or ours.clock != theirs.clock:
            raise InputError("fit every model on the same training log, with the same time ids")
        refuse_seen(model, self.cells)
        cells = self.cells if cells is None else cells
        prediction = _double(model.score(cells))
        if prediction.shape != (len(cells),):
            raise InputError("the model's score must return one prediction for each cell")
        if not prediction.isfinite().all():
            raise InputError("the model's predictions are not all finite")
        return prediction

    def uniform_cells(self, seed: int = 0) -> Cells:
        """All cells of these users, or a uniform draw where they exceed `IMPUTED_CELLS`."""
        shape = self.shape
        if shape[0] * shape[1] * shape[2] < IMPUTED_CELLS:
            user, item, time = np.indices(shape, np.int32).reshape(3, -1)
        else:
            rng = np.random.default_rng(seed)
            user, item, time = (rng.integers(0, n, IMPUTED_CELLS, np.int32) for n in shape)
        return Cells(self.users[user], item, time, self.cells.shape)

    def imputed_error(
        self, model: CodedModel, imputer: CodedModel, cells: Cells, error: Error
    ) -> Tensor:
        """Without time weights, DR is unbiased only if this ignores time, so it takes id 0."""
        time = cells.time if self.time_weight else np.zeros_like(cells.time)
        cells = Cells(cells.user, cells.item, time, cells.shape)  # no day, as in a uniform draw
        return error(self.score(model, cells), self.score(imputer, cells))

    def margin(
        self, term: Tensor, weight: Tensor, normalised: bool, level: float, variance: float = 0.0
    ) -> float:
        """How far an interval reaches above the weighted mean of `term`. For below, pass -term.

        Users are the independent units, so one user's rows may depend on each other in any way.
        Large weights skew the estimate, so the reach on the long side gains the first term of the
        Cornish-Fisher expansion. `variance` is any further, independent variance.
        """
        if not 0 < level < 1:
            raise InputError(f"the level must lie between 0 and 1, such as 0.95, not {level}")
        if normalised:
            weight = weight / weight.mean()
            term = term - (weight * term).mean()
        users = len(self.users)
        share = np.bincount(self.cells.user, (weight * term).numpy())[self.users] / len(term)
        spread = np.sqrt(users * share.var(ddof=1) + variance)
        skew = (((share - share.mean()) / spread) ** 3).sum() if spread else 0.0
        quantile = stdtrit(users - 1, (1 + level) / 2)
        return float(spread * (quantile + max(skew, 0) * (2 * quantile**2 + 1) / 6))


def _placed(cells: Cells) -> NDArray[np.bool_]:
    """Whether each cell has a known user, item and time id."""
    return cells.known & (cells.time != ANY_TIME)


def _check_rows(cells: Cells) -> None:
    if len(np.unique(cells.user)) < 2:
        raise InputError("an interval needs held-out rows from at least two of the model's users")
    if len(cells.rating) != len(cells) or not np.isfinite(cells.rating).all():
        raise InputError("every held-out row needs a rating")


def ideal_loss(
    model: CodedModel,
    rows: HeldOut,
    imputer: CodedModel | None = None,
    *,
    level: float = 0.95,
    error: Error = squared_error,
    seed: int = 0,
) -> pd.DataFrame:
    """Each estimator's `estimate`, interval (`low`, `high`), `effective_rows` and `mean_weight`.

    The index is naive, IPS and SNIPS (IPS with weights rescaled to mean 1). Given an `imputer`,
    a second model whose scores stand in for the unseen ratings, DR and SNDR follow.
    """
    prediction, rating = rows.score(model), rows.rating
    unit = rows.weight / rows.weight.mean()
    table = {}

    def report(name: str, value: Tensor, term: Tensor, weight: Tensor, variance: float = 0) -> None:
        normalised = name not in ("IPS", "DR")
        below, above = (rows.margin(t, weight, normalised, level, variance) for t in (-term, term))
        ends = float(value) - below, float(value) + above
        table[name] = (
            float(value),
            *ends,
            effective_sample_size(weight.numpy()),
            float(weight.mean()),
        )

    term = error(prediction, rating)
    for name, weight in {"naive": torch.ones_like(unit), "IPS": rows.weight, "SNIPS": unit}.items():
        report(name, ips_loss(prediction, rating, weight, error), term, weight)
    if imputer is not None:
        everywhere = rows.imputed_error(model, imputer, rows.uniform_cells(seed), error)
        drawn = len(everywhere) == IMPUTED_CELLS
        variance = float(everywhere.var()) / IMPUTED_CELLS if drawn else 0.0
        gap = term - rows.imputed_error(model, imputer, rows.cells, error)
        for name, weight in {"DR": rows.weight, "SNDR": unit}.items():
            report(name, everywhere.mean() + (weight * gap).mean(), gap, weight, variance)
    columns = ["estimate", "low", "high", "effective_rows", "mean_weight"]
    return pd.DataFrame(list(table.values()), pd.Index(list(table), name="estimator"), columns)
