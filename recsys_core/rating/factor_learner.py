"""Train and score the factor models of `rating.definitions` on the compiled kernel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.causal.terms import Terms
from recsys_core.data.cells import Cells
from recsys_core.kernels import rating_sgd as kernel
from recsys_core.kernels.schedule import PER_WEIGHT, schedule, step_table
from recsys_core.kernels.simd import table
from recsys_core.kernels.svdpp import Implicit, refit

INITIAL_SPREAD = 0.02  # the standard deviation of p and q at the start
ROW_CURVATURE = 0.05  # of one rating's error in one of a user's factors, typically
DRIFT_POWER = 0.4  # Koren's exponent on the distance from a user's mean time


@dataclass(frozen=True)
class Structure:
    """The parts that a factor model has, and the penalty on each."""

    bias_prior: float
    dim: int = 0
    reg: float = 0
    prior: float = 0
    implicit_prior: float | None = None  # y_j, as in SVD++
    time_priors: tuple[float, float] | None = None  # TimeSVD++'s time biases and time factors
    time_bias: bool = False  # b_t, as in TMF
    chain_prior: float | None = None  # T_t, as in BPTF


class FactorScorer:
    def __init__(self, state: State) -> None:
        self.mean = np.float32(state["mean"][0])
        tables = {name: state[name] for name in kernel.TABLES}
        self.factors = kernel.Factors.of(int(state["times"][0]), **tables)

    def score(self, cells: Cells) -> Floats:
        return self.mean + kernel.predict(self.factors, cells.user, cells.item, cells.time)

    def state(self) -> State:
        tables = {name: getattr(self.factors, name).copy() for name in kernel.TABLES}
        return tables | {"mean": np.array([self.mean]), "times": np.array([self.factors.times])}


def deviation(train: Cells, cyclic: bool) -> Floats:
    """sign(t - mean) |t - mean| ** 0.4 for each user and time id. Weekdays do not drift."""
    users, _, times = train.shape
    rows = np.maximum(np.bincount(train.user, minlength=users), 1)
    gap = np.arange(times) - (np.bincount(train.user, train.time, users) / rows)[:, None]
    return (np.sign(gap) * np.abs(gap) ** DRIFT_POWER * (not cyclic)).astype(np.float32).ravel()


class FactorLearner(FactorScorer):
    refresh = 4

    def __init__(
        self, parts: Structure, rate: float, decay: float, train: Cells, cyclic: bool, seed: int
    ) -> None:
        self.parts, self.rate, self.decay, self.rows = parts, rate, decay, len(train)
        self.rng = np.random.default_rng(seed)
        self.mean, self.started = np.float32(0), False
        users, items, times = train.shape
        drifts, chained = parts.time_priors is not None, parts.chain_prior is not None
        times = times if drifts or chained or parts.time_bias else 1

        def vectors(rows: int) -> Floats:
            return table(rows, parts.dim)

        def numbers(rows: int) -> Floats:
            return np.zeros(rows, np.float32)

        # A part that the model lacks gets a table with no rows.
        self.factors = kernel.Factors.of(
            times=times,
            user=vectors(users),
            item=vectors(items),
            user_bias=numbers(users),
            item_bias=numbers(items),
            time_bias=numbers(times * parts.time_bias),
            time=vectors(times * chained),
            deviation=deviation(train, cyclic) if drifts else numbers(0),
            drift=vectors(users * drifts),
            drift_bias=numbers(users * drifts),
            user_time=vectors(users * times * drifts),
            user_time_bias=numbers(users * times * drifts),
            item_time_bias=numbers(items * times * drifts),
        )
        for part in (self.factors.user, self.factors.item):
            noise = self.rng.standard_normal((len(part), parts.dim), np.float32)
            part[:, : parts.dim] = INITIAL_SPREAD * noise
        self.factors.time[:] = 1
        # For SVD++, the table `user` holds p_u + z_u, and `anchor` holds z_u.
        self.anchor = vectors(users * (parts.implicit_prior is not None))
        if len(self.anchor):
            rated = csr_array((np.ones(len(train), bool), (train.item, train.user)), (items, users))
            counts = np.maximum(np.bincount(rated.indices, minlength=users), 1)
            self.implicit = Implicit(
                starts=rated.indptr.astype(np.uint64),
                raters=rated.indices.astype(np.uint32),
                norm=(counts**-0.5).astype(np.float32),
                y=vectors(items),
                z=self.anchor,
            )

    def _seed(self) -> int:
        return int(self.rng.integers(2**62))

    def load(self, terms: Terms) -> None:
        cells, parts, times = terms.cells, self.parts, self.factors.times
        users, items, _ = cells.shape
        total = terms.a.sum(dtype=np.float64)
        if not self.started:  # μ is the best constant under the first terms, and then stays
            self.mean, self.started = np.float32(terms.b.sum(dtype=np.float64) / total), True
            for codes, part in ((cells.user, self.factors.user), (cells.item, self.factors.item)):
                part[np.bincount(codes, minlength=len(part)) == 0] = 0  # nothing will train these
        # With Σa equal to the number of rows, a penalty means the same under every estimator.
        scale = np.float32(self.rows / total)
        a, weight = scale * terms.a, scale * terms.weight
        b = scale * terms.b - a * self.mean
        time = cells.time if times > 1 else np.zeros_like(cells.time)
        self.plan = schedule(
            cells.user, cells.item, time, a, b, weight, (users, items, times), self._seed()
        )
        user_time = item_time = np.zeros((0, 4), np.float32)
        if parts.time_priors:
            user_time = step_table(cells.user, time, weight, users, times)
            item_time = step_table(cells.item, time, weight, items, times)
        time_bias_prior, time_prior = np.array(parts.time_priors or (0, 0), np.float32)
        self.steps = kernel.Steps(
            rate=np.float32(self.rate),
            reg=np.float32(parts.reg * total / terms.weight.sum(dtype=np.float64)),
            prior=np.float32(parts.prior),
            bias_prior=np.float32(parts.bias_prior),
            time_bias_prior=time_bias_prior,
            time_prior=time_prior,
            anchor=self.anchor,
            user=step_table(cells.user, time, weight, users, 1),
            item=step_table(cells.item, time, weight, items, 1),
            user_time=user_time,
            item_time=item_time,
        )

    def epoch(self) -> None:
        steps = self.steps._replace(rate=np.float32(self.rate))
        shared = kernel.epoch(self.factors, steps, self.plan, self._seed())
        self._move_time(*np.split(shared.astype(np.float64), 2))
        if self.parts.implicit_prior is not None:
            self._refit_implicit(self.parts.implicit_prior)
        self.rate *= self.decay

    def _move_time(self, slope: NDArray, curvature: NDArray) -> None:
        """Half a Newton step on b_t and on T_t. The chain's first link ties T_0 to ones."""
        m, width = self.factors, self.factors.user.shape[1]
        if self.parts.time_bias:
            prior = self.parts.bias_prior
            gradient = slope[:, width] + prior * m.time_bias
            m.time_bias[:] -= 0.5 * gradient / (curvature[:, width] + prior + 1e-9)
        if self.parts.chain_prior is not None:
            links = np.eye(m.times) - np.eye(m.times, k=-1)
            chain = self.parts.chain_prior * self.rows * links.T @ links
            gradient = slope[:, :width] + chain @ (m.time - 1)
            hessian = chain + curvature.T[:width, :, None] * np.eye(m.times)
            m.time[:] -= 0.5 * np.linalg.solve(hessian, gradient.T[:, :, None])[:, :, 0].T

    def _refit_implicit(self, prior: float) -> None:
        """Refit y. A user follows z_u as far as their penalty outweighs their ratings."""
        per_weight = self.steps.user[:, PER_WEIGHT]
        penalty = np.zeros_like(per_weight)
        strength = self.steps.reg + per_weight * self.steps.prior
        np.divide(strength, per_weight, penalty, where=per_weight > 0)
        follow = np.where(per_weight > 0, strength / (strength + ROW_CURVATURE), 1)
        refit(self.implicit, self.factors.user, penalty, prior, follow.astype(np.float32))
