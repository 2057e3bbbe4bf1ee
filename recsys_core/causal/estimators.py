"""The estimators of a rating model's loss. Each class has its settings, weights and objective.

Below, e = (f - r)² is a row's error and ê = (f - imputed)² its imputed error. A training row never
has an unknown id, so that rule is the model's. Methods import torch's modules only when they are
called, so a plain fit, or opening a saved model, does not wait for it.
"""

from __future__ import annotations  # so that signatures can be read without torch

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from recsys_core.arrays import Floats
from recsys_core.causal import losses
from recsys_core.causal.propensity import WHOLE, Propensities
from recsys_core.causal.terms import Fixed, Objective, Run, Terms
from recsys_core.causal.weights import capped, ips_weights
from recsys_core.data.cells import Selection
from recsys_core.settings import Settings, Space, choice, number

if TYPE_CHECKING:
    from torch import Tensor

    from recsys_core.causal.objectives import Batch, Imputer

CAPS: Space = {"cap": (2.0, 4.0, 10.0, 100.0, None)}
GAMMAS = (1.1, 1.3, 1.5, 1.8, 2.0)  # the paper's range


@dataclass(frozen=True, kw_only=True)
class Estimator(Settings):
    """Subclass this, and give `weights` or a `loss`. `space` holds what tuning may try."""

    weighted: ClassVar[bool] = True  # if so, `fit` weights the validation rows too

    def weights(self, propensities: Propensities) -> Floats:
        """A weight for each training row, up to a constant: by default, its inverse propensity."""
        return capped(propensities.inverse(), None)

    def loss(self, batch: Batch) -> Tensor:
        """What the model minimises: by default, the mean of w e."""
        return losses.ips_loss(batch.prediction, batch.rating, batch.weight)

    def objective(self, run: Run) -> Objective:
        """How one fit descends `loss`."""
        from recsys_core.causal.objectives import Expanded

        return Expanded(run, self.loss)


@dataclass(frozen=True, kw_only=True)
class Naive(Estimator):
    """The mean of e: every observed row counts the same."""

    weighted: ClassVar[bool] = False

    def weights(self, propensities: Propensities) -> Floats:
        return np.ones(len(propensities.train), np.float32)

    def objective(self, run: Run) -> Objective:
        return Fixed(Terms.regression(run.train, run.train.rating))  # the same terms, without torch


@dataclass(frozen=True, kw_only=True)
class Capped(Estimator):
    """An estimator whose inverse propensities may be cut, to lower their variance."""

    space: ClassVar[Space] = CAPS
    cap: float | None = number(10.0, 1, none=True)
    """The largest weight, as a multiple of the mean weight. 1 makes them equal. None: no cut."""

    def weights(self, propensities: Propensities) -> Floats:
        return capped(propensities.inverse(), self.cap)


@dataclass(frozen=True, kw_only=True)
class Dancer(Capped):
    """The mean of e / p, where p is the probability that the row's cell is observed at all.

    Source: Huang, Oosterhuis and de Rijke, WSDM 2022.
    """

    def weights(self, propensities: Propensities) -> Floats:
        return capped(1 / propensities.observed.astype(float), self.cap)

    def loss(self, batch: Batch) -> Tensor:
        return losses.dancer_loss(batch.prediction, batch.rating, 1 / batch.weight)


@dataclass(frozen=True, kw_only=True)
class IPS(Capped):
    """The mean of w e, with w = 1 / (n_u |I| |T| p(i | u) p(t | u, i)) for a user of n_u rows.

    Source: CDTR. Its released code corresponds to floor=0.25 and per_user=False.
    """

    propensity: str = choice("learned", "true", *WHOLE)
    """Where the propensities come from. `fit` takes logged ones first, and then a sample's."""
    item_weight: bool = choice(True, False)
    """Whether to divide by p(i | u). The paper's Table 2 leaves it out."""
    time_weight: bool = choice(True, False)
    """Whether to divide by p(t | u, i). The paper's Table 2 leaves it out."""
    per_user: bool = choice(True, False)
    """Whether to divide by n_u, so that every user counts the same."""
    floor: float = number(0.0, 0, 1)
    """A smaller propensity is raised to this."""

    def selection(self, propensities: Propensities) -> Selection:
        """The training rows' propensities. One that is left out is 1, which no Γ can move."""
        chance = propensities.selection(self.propensity)[0]
        return Selection(
            np.maximum(chance.item, np.float32(self.floor if self.item_weight else 1)),
            np.maximum(chance.time, np.float32(self.floor if self.time_weight else 1)),
        )

    def weights(self, propensities: Propensities) -> Floats:
        chance, train = self.selection(propensities), propensities.train
        per_user = self.per_user and self.propensity not in WHOLE  # a whole chance includes n_u
        rows = np.bincount(train.user)[train.user] if per_user else np.ones(len(train))
        raw = ips_weights(chance.item.astype(float), chance.time, rows, train.shape)
        return capped(raw, self.cap)

    def make_adversary(self, run: Run) -> losses.Adversary | None:
        """What moves the weights during training. Without a Γ, nothing does."""
        return None


@dataclass(frozen=True, kw_only=True)
class Tempered(IPS):
    """IPS with every weight raised to a power below 1, which trades bias for variance.

    Source: this book's addition; it is not in CDTR.
    """

    space: ClassVar[Space] = {"power": (0.05, 0.1, 0.25, 0.5, 1.0)}
    cap: float | None = number(None, 1, none=True)
    power: float = number(0.1, 0, 1)
    """The power on each weight. 0 is no weighting, and 1 is IPS."""

    def weights(self, propensities: Propensities) -> Floats:
        return capped(super().weights(propensities).astype(float) ** self.power, None)


@dataclass(frozen=True, kw_only=True)
class IPSUM(IPS):
    """IPS at the worst weights that a hidden confounder of strength Γ allows.

    An adversary raises the loss by moving each 1 / p within [1 + (1/p - 1) / Γ, 1 + (1/p - 1) Γ],
    in turns with the model. Source: CDTR.
    """

    space: ClassVar[Space] = {"gamma_item": GAMMAS, "gamma_time": GAMMAS} | CAPS
    gamma_item: float = number(1.3, 1)
    """Γ for p(i | u): the factor by which its odds may be wrong."""
    gamma_time: float = number(1.3, 1)
    """Γ for p(t | u, i)."""
    adversary: str = choice("mlp", "exact")
    """The paper's MLPs, which climb towards the worst weights; or those weights in closed form."""

    def row_losses(self, batch: Batch) -> Tensor:
        """What each weight multiplies in `loss`, and so what the adversary sees."""
        return losses.squared_error(batch.prediction, batch.rating)

    def make_adversary(self, run: Run) -> losses.Adversary:
        from recsys_core.causal.adversary import Box, MLPAdversary

        chance = self.selection(run.propensities).take(run.rows)
        box = Box.of(run.weight, chance, self.gamma_item, self.gamma_time)
        if self.adversary == "exact":
            return box.with_pairs(run.train).worst
        return MLPAdversary(box, run.train, run.seed())

    def objective(self, run: Run) -> Objective:
        from recsys_core.causal.objectives import Expanded

        return Expanded(run, self.loss, (self.make_adversary(run), self.row_losses))


@dataclass(frozen=True, kw_only=True)
class DR(IPS):
    """The mean of ê over all cells, plus the mean of w (e - ê) over the observed rows.

    The imputer is a second copy of the model, fitted by IPS. A uniform draw stands for all cells.
    Source: CDTR, after Wang, Zhang, Sun and Qi, ICML 2019.
    """

    space: ClassVar[Space] = CAPS | {"from_imputer": (True, False)}
    regression: ClassVar[type[IPS]] = IPS  # the estimator that fits the imputer to the ratings
    from_imputer: bool = choice(True, False)
    """Whether the model starts as the imputer's IPS fit, or at random.

    The correction is linear in the predictions, so it rewards a move without limit, and only the
    drawn cells resist. From a random start, a flexible model overfits wherever they are too few.
    """
    cross_fit: bool = choice(False, True)
    """Whether each half of the rows is imputed by a copy that trained on the other half."""
    imputation: str = choice("regression", "printed")
    """Fit the imputer to the ratings first; or, as printed, on w (e - ê)² in alternation."""
    correction: str = choice("signed", "squared")
    """The printed w (e - ê), or the released code's w (e - ê)²."""

    def row_losses(self, batch: Batch) -> Tensor:
        gap = losses.imputation_gap(batch.prediction, batch.rating, batch.imputed)
        return gap**2 if self.correction == "squared" else gap

    def loss(self, batch: Batch) -> Tensor:
        rows = batch.prediction, batch.rating, batch.imputed, batch.weight
        cells = batch.cell_prediction, batch.cell_imputed
        if self.correction == "squared":
            return losses.imputation_loss(*rows) + losses.naive_loss(*cells)
        return losses.dr_loss(*rows, *cells)

    def objective(self, run: Run) -> Objective:
        from recsys_core.causal.imputers import PrintedImputer, RegressionImputer
        from recsys_core.causal.objectives import DoublyRobust

        regression = self.narrowed(self.regression).objective
        best, start = run.fit_copy(regression(run)) if self.from_imputer else (None, None)
        imputer: Imputer
        if self.imputation == "printed":
            imputer = PrintedImputer(run, self.cross_fit, regression, self.make_adversary)
        else:
            imputer = RegressionImputer(run, self.cross_fit, regression, best)
        adversary = self.make_adversary(run)
        return DoublyRobust(run, self.loss, self.row_losses, adversary, imputer, start)


@dataclass(frozen=True, kw_only=True)
class DRUM(DR, IPSUM):
    """DR at IPS-UM's worst weights. The imputer has an adversary of its own. Source: CDTR."""

    space: ClassVar[Space] = IPSUM.space | DR.space
    regression: ClassVar[type[IPS]] = IPSUM


@dataclass(frozen=True, kw_only=True)
class RDDR(Capped):
    """DR at the worst weights, with item propensities only and an imputer of the residuals.

    The adversary has one free weight for each item and label, where a label says whether the
    rating is above the mean. Source: Ding, Wu, Feng, Wang, He, Liao and Zhang, KDD 2022.
    """

    space: ClassVar[Space] = {"gamma_item": GAMMAS} | CAPS
    propensity: str = choice("learned", "true", *WHOLE)
    """Where the propensities come from. `fit` takes logged ones first, and then a sample's."""
    gamma_item: float = number(1.3, 1)
    """Γ for p(i | u): the factor by which its odds may be wrong."""

    @property
    def plain(self) -> DR:
        """The estimator whose weights and loss this one starts from."""
        return DR(cap=self.cap, propensity=self.propensity, time_weight=False)

    def weights(self, propensities: Propensities) -> Floats:
        return self.plain.weights(propensities)

    def loss(self, batch: Batch) -> Tensor:
        return self.plain.loss(batch)

    def make_adversary(self, run: Run) -> losses.Adversary:
        from recsys_core.causal.adversary import Box, TableAdversary

        box = Box.of(run.weight, self.plain.selection(run.propensities), self.gamma_item, 1)
        label = run.train.rating > run.train.rating.mean()
        return TableAdversary(box, 2 * run.train.item.astype(np.int64) + label)

    def objective(self, run: Run) -> Objective:
        from recsys_core.causal.imputers import ResidualImputer
        from recsys_core.causal.objectives import DoublyRobust

        imputer = ResidualImputer(run, self.make_adversary(run))
        return DoublyRobust(
            run, self.loss, self.plain.row_losses, self.make_adversary(run), imputer
        )


ESTIMATORS: dict[str, type[Estimator]] = {
    "naive": Naive,
    "dancer": Dancer,
    "ips": IPS,
    "tempered": Tempered,
    "ips-um": IPSUM,
    "dr": DR,
    "dr-um": DRUM,
    "rd-dr": RDDR,
}
