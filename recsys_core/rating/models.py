"""The settings of the factor models. `rating.definitions` has each one's formulas."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from recsys_core.arrays import Floats, State
from recsys_core.causal.terms import RatingLearner, Scorer, Terms
from recsys_core.data.cells import Cells
from recsys_core.rating.base import Model
from recsys_core.rating.factor_learner import FactorLearner, FactorScorer, Structure
from recsys_core.settings import Space, number

PRIORS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
RATES = (0.0125, 0.025, 0.05, 0.1, 0.2)


def _searched_third(name: str, values: tuple[float, ...], space: Space) -> Space:
    """Add a setting in third place, so that a short search reaches it."""
    return dict([*space.items()][:2]) | {name: values} | space


class _Constant:
    refresh = 1

    def __init__(self, mean: float = 0) -> None:
        self.mean = mean

    def load(self, terms: Terms) -> None:
        self.mean = float(terms.b.sum(dtype=np.float64) / terms.a.sum(dtype=np.float64))

    def epoch(self) -> None:
        """`load` has already found the minimum."""

    def score(self, cells: Cells) -> Floats:
        return np.full(len(cells), self.mean, np.float32)

    def state(self) -> State:
        return {"mean": np.array([self.mean])}


@dataclass(frozen=True, kw_only=True)
class Mean(Model):
    """The constant that minimises the estimator's loss, for known and unknown ids alike."""

    def learner(
        self, train: Cells, cyclic: bool, seed: int, companion: State | None
    ) -> RatingLearner:
        return _Constant()

    def scorer(self, state: State, shape: tuple[int, int, int]) -> Scorer:
        return _Constant(float(state["mean"][0]))


@dataclass(frozen=True, kw_only=True)
class Bias(Model):
    """A bias for each user and item; see `definitions.Bias`."""

    space: ClassVar[Space] = {
        "bias_prior": PRIORS,
        "learning_rate": RATES,
        "decay": (0.88, 0.94, 0.97),
    }
    learning_rate: float = number(0.05, 1e-9)
    """SGD's step in the first epoch."""
    decay: float = number(0.94, 0.01, 1)
    """The learning rate is multiplied by this after every epoch."""
    bias_prior: float = number(3.0, 0)
    """Each bias shrinks as if it had this many more rows, all at zero."""

    def structure(self) -> Structure:
        return Structure(self.bias_prior)

    def learner(
        self, train: Cells, cyclic: bool, seed: int, companion: State | None
    ) -> RatingLearner:
        return FactorLearner(self.structure(), self.learning_rate, self.decay, train, cyclic, seed)

    def scorer(self, state: State, shape: tuple[int, int, int]) -> Scorer:
        return FactorScorer(state)


@dataclass(frozen=True, kw_only=True)
class MF(Bias):
    """Matrix factorisation; see `definitions.MF`."""

    space: ClassVar[Space] = {
        "learning_rate": RATES,
        "prior": PRIORS,
        "bias_prior": PRIORS,
        "reg": (0.005, 0.015, 0.035, 0.06, 0.12),
        "dim": (32, 64, 128),
    }
    dim: int = number(32, 1, 1024)
    """The length of each user's and item's vector."""
    reg: float = number(0.035, 0)
    """The L2 penalty on a vector, for each of its rows."""
    prior: float = number(5.0, 0)
    """A further L2 penalty on a vector, whatever its number of rows."""

    def structure(self) -> Structure:
        return Structure(self.bias_prior, self.dim, self.reg, self.prior)


@dataclass(frozen=True, kw_only=True)
class TMF(MF):
    """MF with a bias for each time id; see `definitions.TMF`."""

    def structure(self) -> Structure:
        return replace(super().structure(), time_bias=True)


@dataclass(frozen=True, kw_only=True)
class SVDpp(MF):
    """MF with implicit feedback; see `definitions.SVDpp`."""

    space: ClassVar[Space] = MF.space | {"implicit_prior": PRIORS}
    prior: float = number(10.0, 0)
    implicit_prior: float = number(30.0, 1e-6)
    """The L2 penalty on each item's implicit vector y_j."""

    def structure(self) -> Structure:
        return replace(super().structure(), implicit_prior=self.implicit_prior)


@dataclass(frozen=True, kw_only=True)
class TimeSVDpp(SVDpp):
    """SVD++ with users and items that change in time; see `definitions.TimeSVDpp`."""

    space: ClassVar[Space] = _searched_third("time_bias_prior", PRIORS, SVDpp.space) | {
        "time_prior": PRIORS
    }
    copies: ClassVar[int] = 20

    time_bias_prior: float = number(30.0, 0)
    """As `bias_prior`, for the biases that depend on time: a_u, b_ut and b_it."""
    time_prior: float = number(100.0, 0)
    """As `bias_prior`, for the vectors that depend on time: g_u and p_ut. They pay `reg` too."""

    def structure(self) -> Structure:
        return replace(super().structure(), time_priors=(self.time_bias_prior, self.time_prior))


@dataclass(frozen=True, kw_only=True)
class BPTF(MF):
    """A factorisation of the users x items x times tensor; see `definitions.BPTF`."""

    space: ClassVar[Space] = _searched_third("chain_prior", (0.001, 0.01, 0.1, 1.0, 10.0), MF.space)
    chain_prior: float = number(0.1, 1e-9)
    """The L2 penalty on the change between neighbouring time vectors, for each training row."""

    def structure(self) -> Structure:
        return replace(super().structure(), chain_prior=self.chain_prior)
