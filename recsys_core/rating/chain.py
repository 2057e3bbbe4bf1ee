"""One Gibbs chain of the Bayesian model, with the running means that outlive it.

Vectors, effects, latent ratings and users' noise are drawn. Prior variances and the regression on
exposure follow MacKay's evidence updates, which settle in a few sweeps where draws take hundreds.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from recsys_core.arrays import Codes, Floats, State
from recsys_core.data.cells import Cells
from recsys_core.kernels import gibbs
from recsys_core.kernels.dots import dots
from recsys_core.kernels.simd import padded
from recsys_core.rating.exposure import Calendar, Keys

WARM_UP = 3  # sweeps before the vectors' prior variances start to adapt
NOISE_ROWS = 30  # a user's noise is pooled with everyone's, as if by this many rows
CUT_ROWS = 20_000  # rows sampled in each sweep, to update the cuts between levels


def with_biases(user: Floats, item: Floats) -> tuple[Floats, Floats]:
    """[1, b_u, p_u] and [b_i, 1, q_i], whose dot product is f without its time effects."""
    return padded(np.insert(user, 0, 1, 1)), padded(np.insert(item, 1, 1, 1))


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's place among the distinct `keys`."""

    code: Codes
    keys: Keys

    @classmethod
    def of(cls, keys: Keys) -> Self:
        code, distinct = pd.factorize(keys)
        return cls(code.astype(np.int32), distinct)


@dataclass(frozen=True, eq=False)
class Design:
    """The training rows, sorted by user, as chains need them. A visit is one user at one time."""

    rows: Cells
    sides: list[gibbs.Side]
    features: list[Floats]
    visit: Grouping
    timed: list[Grouping]  # of the visits
    item_time: Grouping | None

    @classmethod
    def of(cls, rows: Cells, features: list[Floats], calendar: Calendar | None) -> Self:
        (users, items, times), order = rows.shape, np.arange(len(rows), dtype=np.int32)
        starts = np.r_[0, np.bincount(rows.user, minlength=users).cumsum()].astype(np.int32)
        by_item = csr_array((order, rows.item, starts), (users, items)).tocsc()
        sides = [
            gibbs.Side(starts, order, rows.item),
            gibbs.Side(by_item.indptr, by_item.data, by_item.indices),
        ]
        day = calendar.day(rows) + 1 if calendar else 0
        visit = Grouping.of((day * times + rows.time).astype(np.int64) * users + rows.user)
        heads = np.empty(len(visit.keys), np.int64)
        heads[visit.code] = np.arange(len(rows))
        timed = calendar.keys(rows.take(heads), training=True) if calendar else []
        cell = rows.item.astype(np.int64) * times + rows.time
        item_time = Grouping.of(cell) if calendar and times > 1 else None
        return cls(rows, sides, features, visit, list(map(Grouping.of, timed)), item_time)


class _Effects:
    """A random effect for each group, under a normal prior of mean 0 and learned precision."""

    def __init__(self, groups: Grouping) -> None:
        self.code, self.precision = groups.code, 30.0
        self.value, self.mean, self.variance = np.zeros((3, len(groups.keys)), np.float32)

    def draw(self, error: Floats, weight: Floats, rng: np.random.Generator) -> None:
        residual, group_weight = gibbs.group_means(self.code, len(self.value), error, weight)
        self.variance = 1 / (group_weight + self.precision)
        share = group_weight * self.variance
        self.mean = share * (residual + self.value)
        drawn = self.mean + np.sqrt(self.variance) * rng.standard_normal(len(residual), np.float32)
        gibbs.shift(self.code, drawn - self.value, error)
        self.value = drawn
        self.precision = float((share.sum() + 0.1) / (self.mean @ self.mean + 0.001))


class _Vectors:
    """A bias and factors for each user or item, around a ridge regression on its features."""

    def __init__(self, side: gibbs.Side, features: Floats, dim: int, rng: np.random.Generator):
        self.side, self.rng = side, rng
        spreads, rotation = np.linalg.eigh((features.T @ features).astype(float))
        self.features = features @ rotation.astype(np.float32)
        self.spreads = spreads.clip(0).astype(np.float32)[:, None]
        self.value = 0.1 * rng.standard_normal((len(features), 1 + dim), np.float32)
        self.precision, self.ridge = np.full((2, 1 + dim), 10, np.float32)
        # `root` is this side's factor in the square root of a rating's noise precision.
        self.root, counts = np.ones(len(features), np.float32), np.diff(side.starts)
        self.sparsest = np.flatnonzero(counts <= np.quantile(counts, 0.1))

    def draw(self, other: _Vectors, error: Floats, adapt: bool) -> None:
        centre = self.value.mean(axis=0)
        gain = self.precision / (self.precision * self.spreads + self.ridge)
        slopes = gain * (self.features.T @ self.value)
        self.prior = self.features @ slopes + centre
        self.mean = self.rng.standard_normal(self.value.shape, np.float32)
        evidence = np.zeros((2, len(centre)))
        tables = self.value, other.value, self.prior, self.precision, self.mean
        gibbs.draw_vectors(self.side, *tables, self.root, other.root, error, evidence)
        if adapt:
            self.precision[:] = (evidence[0] + 1) / (evidence[1] + 0.02)
            self.ridge[:] = ((gain * self.spreads).sum(0) + 1) / ((slopes**2).sum(0) + 0.02)


class Chain:
    """With `level`, ratings are ordered classes of a latent normal; without, they are normal."""

    def __init__(
        self,
        design: Design,
        level: NDArray[np.uint8] | None,
        dim: int,
        user_noise: bool,
        rng: np.random.Generator,
    ) -> None:
        self.design, self.level, self.user_noise, self.rng = design, level, user_noise, rng
        rows = design.rows
        self.z, self.cuts = rows.rating.copy(), np.zeros(2)
        if level is not None:
            self.shares = np.r_[0, np.bincount(level).cumsum()] / len(level)
            self.cuts = ndtri(self.shares).clip(-30, 30)
            self.z = ndtri((self.shares[:-1] + self.shares[1:]) / 2).astype(np.float32)[level]
        self.user, self.item = (
            _Vectors(side, features, dim, rng)
            for side, features in zip(design.sides, design.features, strict=True)
        )
        self.user.value[:] = self.item.value[:, 0] = 0  # so every prediction starts at 0
        self.error, self.counts = self.z.copy(), np.diff(design.sides[0].starts)
        self.noise = np.full(rows.shape[0] + 1, 0.75, np.float32)  # the last is an unknown user's
        self.timed = list(map(_Effects, design.timed))
        self.item_time = [_Effects(design.item_time)] if design.item_time else []
        self.sweeps, self.kept = 0, 0
        self.sums: State = {}

    def resume(self, other: Chain) -> None:
        """Start where a chain on nearly the same rows ended. Only the time effects start again."""
        for own, ended in ((self.user, other.user), (self.item, other.item)):
            own.value, own.precision, own.ridge = ended.value, ended.precision, ended.ridge
        for effects, before in zip(self._effects(), other._effects(), strict=True):
            effects.precision = before.precision
        self.noise, self.cuts, self.sweeps = other.noise, other.cuts, other.sweeps
        rows = self.design.rows
        self.error -= dots(*with_biases(self.user.value, self.item.value), rows.user, rows.item)

    def sweep(self, keep: bool) -> None:
        weight, visit = np.repeat(np.reciprocal(self.noise[:-1]), self.counts), self.design.visit
        if self.level is not None:
            self._move_cuts(weight)
            uniform = self.rng.random(len(weight), np.float32)
            gibbs.draw_latent(self.level, self.cuts, uniform, self.z, self.error, weight)
        self.user.root = self.noise[:-1] ** -0.5
        self.user.draw(self.item, self.error, self.sweeps >= WARM_UP)
        self.item.draw(self.user, self.error, self.sweeps >= WARM_UP)
        # All rows of a visit share its time effects, so those are drawn on the visits' means.
        before, group_weight = gibbs.group_means(visit.code, len(visit.keys), self.error, weight)
        after = before.copy()
        for effects in self.timed:
            effects.draw(after, group_weight, self.rng)
        gibbs.shift(visit.code, before - after, self.error)
        for effects in self.item_time:
            effects.draw(self.error, weight, self.rng)
        self._draw_noise()
        self.sweeps += 1
        if keep:
            self.kept += 1
            for name, part in self._sample().items():
                self.sums[name] = self.sums.get(name, 0) + part

    def _move_cuts(self, weight: Floats) -> None:
        """A Newton step towards the cuts at which each level has its observed share."""
        stride = -(-len(weight) // CUT_ROWS)
        some = slice(self.sweeps % stride, None, stride)
        root = np.sqrt(weight[some])
        distance = (self.cuts[1:-1, None] - (self.z[some] - self.error[some])) * root
        density = (np.exp(-(distance**2) / 2) * root).mean(axis=1) / np.sqrt(2 * np.pi)
        shortfall = self.shares[1:-1] - ndtr(distance).mean(axis=1)
        self.cuts[1:-1] = np.sort(self.cuts[1:-1] + (shortfall / (density + 1e-9)).clip(-0.2, 0.2))

    def _draw_noise(self) -> None:
        """Update the common noise variance, and draw each user's as a multiple of it."""
        starts = self.design.sides[0].starts
        squares = np.add.reduceat(self.error**2, starts[:-1].clip(max=starts[-1] - 1))
        squares *= self.counts > 0
        relative = np.ones(len(self.noise))
        if self.user_noise:
            drawn = self.rng.chisquare(NOISE_ROWS + self.counts)
            relative[:-1] = (NOISE_ROWS + squares / self.noise[-1]) / drawn
        self.noise[:] = relative * ((squares / relative[:-1]).sum() + 0.1) / (starts[-1] + 1)

    def _sample(self) -> State:
        """What is averaged over sweeps. Each table gains a last row, for an unknown id."""
        found: State = {"cuts": self.cuts[1:-1], "noise": self.noise}
        for name, part in (("user", self.user), ("item", self.item)):
            found[name] = np.vstack([part.mean, part.prior[part.sparsest].mean(axis=0)])
            if self.level is not None:
                found |= {f"{name}_draw": part.value, f"{name}_square": part.value**2}
        return found | {f"effect{k}": part.mean for k, part in enumerate(self._effects())}

    def _effects(self) -> list[_Effects]:
        return self.timed + self.item_time

    def posterior(self) -> State:
        """Means, and for an ordinal chain the variance that each part adds to a latent rating."""
        means = {name: total / self.kept for name, total in self.sums.items()}
        found = {"user": means["user"], "item": means["item"]}
        for k, part in enumerate(self._effects()):
            mean = means[f"effect{k}"]
            found[f"effect{k}"] = np.append(mean, mean[part.code].mean())
        if self.level is None:
            return found
        for k, part in enumerate(self._effects()):
            found[f"variance{k}"] = np.append(part.variance, np.float32(1 / part.precision))
        for name, own, other in (("user", self.user, "item"), ("item", self.item, "user")):
            variance = (means[f"{name}_square"] - means[f"{name}_draw"] ** 2).clip(0)
            partners = np.bincount(own.side.others, minlength=len(means[other]) - 1)
            square = (means[f"{other}_square"] + means[f"{other}_draw"] ** 2) / 2
            partner_square = np.r_[1, np.average(square, axis=0, weights=partners)[1:]]
            found[f"{name}_variance"] = np.vstack([variance, 1 / own.precision]) @ partner_square
        found["user_variance"] += means["noise"]
        return {name: part.astype(np.float32) for name, part in found.items()} | {
            "cuts": means["cuts"]
        }
