"""CFBoost and CFAdaBoost at scale. `dense_boosting` defines them, and is the one to read first.

No users x items array is built: every function of the pair error L is a table over a `Grid`.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax

from recsys_core.arrays import Doubles, Floats, State
from recsys_core.errors import Diverged, InputError
from recsys_core.evaluation.lists import Scores
from recsys_core.kernels.ensembles import add_weighted
from recsys_core.kernels.simd import table
from recsys_core.learning import Learned
from recsys_core.ranking.base import Feedback, popularity
from recsys_core.ranking.boost_rules import cfadaboost_base, cfboost_base
from recsys_core.ranking.dense_boosting import CLIP
from recsys_core.ranking.factor_rankers import LogisticMF, SGDLearner
from recsys_core.ranking.pair_errors import Grid, Weights, mean_errors
from recsys_core.settings import choice, number

MAX_BYTES = 8e9  # of all members' vectors
MAX_EXPONENT = 700  # exp(-700) is near the least double, so a softmax never divides 0 by 0
TINY = 1e-30
FOLLOWED = (0.05, 0.35, 0.65, 0.95)  # quantiles of counts, whose users' and items' errors are noted
Table = Doubles  # over a grid


def _single(score: Doubles) -> Floats:
    """Scores in single precision and in the same order: those below TINY shrink only as a log."""
    tiny = (np.abs(score) < TINY) & (score != 0)
    score[tiny] = np.sign(score[tiny]) * TINY / (1 + np.log(TINY / np.abs(score[tiny])))
    return score.astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class Booster(LogisticMF):
    """A sum of weighted MFs, which are its members."""

    reading: str = choice("released", "printed", "intended")
    """Follow the authors' code, the paper's formulas, or our reading of the paper's aim."""
    reg: float = number(0.004, 0)
    epochs: int = number(32, 1)
    """The epochs of each member."""
    patience: int | None = choice(None)
    """Always None: members do not stop early."""
    rounds: int = number(40, 1, 1000)
    """The number of members, the paper's T."""
    samplings: int = number(5, 1, 100)
    """How many draws of negatives measure a member's errors, the paper's J."""
    temperature: float = number(0.001, 1e-9)
    """Of the softmax that weights the members; lower is sharper. The printed reading has none."""
    eta: float = number(0.01, 0, 1)
    """How fast the intended reading moves the sample weights."""
    reweight: bool = choice(True, False)
    """Whether the sample weights move at all. False is an ablation."""
    combine: str = choice("rule", "average")
    """Combine the members by the reading's rule or, as an ablation, by their plain mean."""
    correction: float = number(0.0, 0)
    """An ablation: subtract this multiple of an item's log popularity from its score."""

    def exponent(self, grid: Grid, epsilon: float, pairs: int) -> Table:
        """α L, as released or as printed."""
        raise NotImplementedError

    def member_weights(self, grids: list[Grid], epsilons: NDArray) -> list[Table]:
        """Each round's weight in the final score, as a number or as a table over its grid."""
        raise NotImplementedError

    def trained_as(self) -> Booster:
        """A booster with the same members, so that two which only score differently share a fit."""
        plain = replace(self, combine="rule", correction=0.0)
        if not self.reweight:
            mf = vars(self.narrowed(LogisticMF))
            return CFBoost(**mf, rounds=self.rounds, samplings=self.samplings, reweight=False)
        return plain if self.reading == "released" else replace(plain, temperature=1.0)

    def update(self, grid: Grid, epsilon: float, pairs: int) -> Table:
        """The log of the factor on each sample weight."""
        if self.reading != "intended":
            return self.exponent(grid, epsilon, pairs)
        centred = grid.loss - np.average(grid.loss, weights=grid.share)
        spread = np.sqrt(np.average(centred**2, weights=grid.share)) + 1e-12
        return self.eta * np.clip(centred / spread, -CLIP, CLIP)

    def _member(self, data: Feedback, weights: Weights, seed: int) -> State:
        if weights.uniform:  # a plain MF is faster, and other boosters may share it
            return data.fitted(self.narrowed(LogisticMF), seed).state
        loss = self.loss(data.train, seed)
        loss = loss._replace(user_weight=weights.user, item_weight=weights.item)
        learner = SGDLearner(self, loss, data.train, seed)
        for _ in range(self.epochs):
            learner.epoch()
            data.on_epoch()
        return learner.state()

    def held_bytes(self, users: int, items: int) -> float:
        return 4 * self.dim * (self.rounds + 2 * self.copies) * (users + items)

    def fit(self, data: Feedback, seed: int) -> Learned:
        if (same := self.trained_as()) != self:
            return data.fitted(same, seed)
        train, rng = data.train, np.random.default_rng(seed)
        if (size := 4 * self.rounds * self.dim * sum(train.shape)) > MAX_BYTES:
            raise InputError(f"the members would take {size / 1e9:.0f} GB; lower rounds or dim")
        width = table(0, self.dim).shape[1]
        state = {
            name: np.empty((self.rounds, rows, width), np.float32)
            for name, rows in zip(("user", "item"), train.shape, strict=True)
        }
        weights, history = Weights(train.shape, rng), []
        for turn in range(self.rounds):
            rng = np.random.default_rng([seed, turn])  # so every reading draws the same numbers
            member = self._member(data, weights, int(rng.integers(2**62)))
            state["user"][turn], state["item"][turn] = member["user"], member["item"]
            user, item = mean_errors(member, train, self.negatives, self.samplings, rng)
            epsilon, moved = weights.summary(user, item)
            if not np.isfinite(epsilon):
                raise Diverged(f"boosting diverged in round {turn + 1}; lower eta")
            history.append((user, item, epsilon, moved))
            if self.reweight:
                grid = Grid.of(user, item)
                weights.multiply(grid, self.update(grid, epsilon, len(user) * len(item)))
        user, item, epsilons, distances = map(np.array, zip(*history, strict=True))
        state |= {"user_error": user, "item_error": item, "epsilon": epsilons}
        notes = {"epsilon": epsilons, "moved": distances}
        sides = ("user", user, item, np.diff(train.indptr)), ("item", item, user, popularity(train))
        for name, own, other, counts in sides:  # the mean L of a few users' and items' pairs
            order = np.argsort(counts, kind="stable")
            followed = order[(np.array(FOLLOWED) * len(order)).astype(int)]
            notes[f"{name}_loss"] = own[:, followed].T * other.mean(axis=1)
        return Learned(state, self.epochs, notes=notes)

    def scorer(self, state: State, train: csr_array) -> Scores:
        grids = list(map(Grid.of, state["user_error"], state["item_error"], strict=True))
        tables = [np.full((1, 1), 1 / len(grids))] * len(grids)
        if self.combine == "rule":
            tables = self.member_weights(grids, state["epsilon"])
        by_pair = tables[0].size > 1  # otherwise every pair looks up the one entry
        normalised = by_pair and self.reading == "intended"  # its softmax runs over the rounds
        levels = [(grid.user * by_pair, (grid.item * by_pair).astype(np.uint32)) for grid in grids]
        penalty: NDArray = self.correction * np.log1p(popularity(train))

        def scores(users: NDArray) -> Floats:
            # Doubles, since a sharp softmax spans hundreds of orders of magnitude.
            total = np.zeros((len(users), train.shape[1]))
            weight_sum = np.zeros_like(total if normalised else total[:0])
            own = np.empty_like(total, np.float32)
            for turn, (rows, columns) in enumerate(levels):
                np.matmul(state["user"][turn, users], state["item"][turn].T, out=own)
                add_weighted(total, weight_sum, own, tables[turn], rows[users], columns)
            return _single((total / weight_sum if normalised else total) - penalty)

        return scores


@dataclass(frozen=True, kw_only=True)
class CFBoost(Booster):
    """Boosting with a weight for each pair in each round; see `dense_boosting.cfboost`."""

    b: float = number(2.0, 1e-6)
    """The offset in α = -ln(L + b). The intended reading has none."""

    def trained_as(self) -> Booster:
        same = super().trained_as()
        return replace(same, b=2.0) if self.reading == "intended" else same  # type: ignore[call-arg]

    def _alpha(self, grid: Grid) -> Table:
        return np.log(cfboost_base(grid.loss, self.b))

    def _softmax(self, grid: Grid, axis: int | None) -> Table:
        """Over all pairs or over each user's items, scaled to a mean of 1."""
        alpha = self._alpha(grid) / self.temperature
        odds = np.exp(alpha - alpha.max(axis, keepdims=True))
        return odds / np.average(odds, axis, grid.share, keepdims=True)

    def exponent(self, grid: Grid, epsilon: float, pairs: int) -> Table:
        released = self.reading == "released"
        return grid.loss * (self._softmax(grid, None) / pairs if released else self._alpha(grid))

    def member_weights(self, grids: list[Grid], epsilons: NDArray) -> list[Table]:
        if self.reading == "intended":
            exponents = [(grid.loss / self.temperature).clip(max=MAX_EXPONENT) for grid in grids]
            return [np.exp(-exponent) for exponent in exponents]
        if self.reading == "printed":
            return [self._alpha(grid) for grid in grids]
        return [self._softmax(grid, 1) / len(grids) for grid in grids]


@dataclass(frozen=True, kw_only=True)
class CFAdaBoost(Booster):
    """Boosting with one weight for each round; see `dense_boosting.cfadaboost`."""

    def exponent(self, grid: Grid, epsilon: float, pairs: int) -> Table:
        return grid.loss * np.log(cfadaboost_base(epsilon))

    def member_weights(self, grids: list[Grid], epsilons: NDArray) -> list[Table]:
        alphas = np.log([cfadaboost_base(epsilon) for epsilon in epsilons])
        if self.reading == "released":
            alphas = softmax(alphas / self.temperature)
        elif self.reading == "intended":
            alphas = softmax(-epsilons / self.temperature)
        return list(alphas.reshape(-1, 1, 1))
