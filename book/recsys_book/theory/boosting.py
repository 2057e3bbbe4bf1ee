"""Run boosting's weight updates, on every small sequence of losses and on fitted members."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from recsys_book.datasets.simulator import World
from recsys_book.theory.exact import exactly
from recsys_core.causal.losses import cross_entropy, ips_loss
from recsys_core.errors import InputError
from recsys_core.ranking.boost_rules import Update

Rule = Callable[[NDArray, NDArray], Update]


@dataclass(frozen=True, eq=False)
class History:
    """One run. Arrays are (round, pair); `weight` has one more round, and `base` is exp(α)."""

    loss: Any
    weight: Any
    base: Any
    normaliser: Any

    @classmethod
    def of(cls, rule: Rule, loss: Any) -> Self:
        """Apply `rule` to the members' losses, from uniform weights."""
        one = Fraction(1) if loss.dtype == object else 1.0
        weights, updates = [np.full(loss.shape[1], one / loss.shape[1])], []
        for member in loss:
            updates.append(rule(weights[-1], member))
            weights.append(updates[-1].weight)
        base = np.array([update.base + 0 * loss[0] for update in updates])
        return cls(loss, np.array(weights), base, np.array([u.normaliser for u in updates]))

    @property
    def error(self) -> Any:
        """Each round's weighted mean loss ε."""
        return (self.weight[:-1] * self.loss).sum(axis=1)

    @property
    def growth(self) -> Any:
        """Each pair's exp(Σ α L) after the last round, exact on fractions."""
        return (self.base**self.loss).prod(axis=0)

    @property
    def growth_limit(self) -> Any:
        """The corrected bound on `growth`: the number of pairs times Π (1 + (β - 1) ε)."""
        return self.loss.shape[1] * (1 + (self.base.max(axis=1) - 1) * self.error).prod()

    @property
    def alpha(self) -> NDArray[np.float64]:
        return np.log(self.base.astype(np.float64))

    @property
    def signed_sum(self) -> NDArray[np.float64]:
        """What Theorem E.1 bounds, Σ α L, after each round."""
        return (self.alpha * self.loss.astype(np.float64)).cumsum(axis=0)

    @property
    def ensemble_loss(self) -> NDArray[np.float64]:
        """Each pair's loss after each round, with the members averaged in proportion to |α|."""
        size = np.abs(self.alpha)
        return (size * self.loss.astype(np.float64)).cumsum(axis=0) / size.cumsum(axis=0)

    @property
    def printed_bound(self) -> NDArray[np.float64]:
        """exp(-ε² T - 1) after each round, where ε is the smallest round error so far."""
        least = np.minimum.accumulate(self.error.astype(np.float64))
        return np.exp(-(least**2) * np.arange(1, len(least) + 1) - 1)

    @property
    def corrected_bound(self) -> NDArray[np.float64]:
        """The bound on `ensemble_loss` after each round, for one positive α a round."""
        alpha, error = self.alpha[:, 0], self.error.astype(np.float64)
        total = np.log(self.loss.shape[1]) + np.log1p(np.expm1(alpha) * error).cumsum()
        return total / alpha.cumsum()


def every_history(rule: Rule, pairs: int, rounds: int, worst: int = 1) -> Iterator[History]:
    """Every sequence of losses of 0 or `worst` for which the rule is defined."""
    for losses in product((0, worst), repeat=pairs * rounds):
        try:
            yield History.of(rule, exactly(losses).reshape(rounds, pairs))
        except InputError:  # CFAdaBoost at ε = 1
            continue


def clicks(worlds: Sequence[World]) -> NDArray[np.float64]:
    """A (world, user, item) array of 0 and 1."""
    labels = np.zeros((len(worlds), *worlds[0].shape[:2]))
    for label, log in zip(labels, (world.implicit() for world in worlds), strict=True):
        label[log.user, log.item] = 1
    return labels


def fit_members(
    labels: NDArray, weight: NDArray, rng: np.random.Generator, rank: int = 4, steps: int = 30
) -> torch.Tensor:
    """The logits of one weighted logistic factorisation for each world, fitted by Adagrad."""
    worlds, users, items = labels.shape
    target, row_weight = torch.from_numpy(labels), torch.from_numpy(weight * users * items)
    factors = torch.from_numpy(0.3 * rng.standard_normal((worlds, users + items, rank)))
    factors.requires_grad_()
    squares = torch.full_like(factors, 1e-2)

    def logits() -> torch.Tensor:
        return factors[:, :users] @ factors[:, users:].mT

    for _ in range(steps):
        total = labels.size * ips_loss(logits(), target, row_weight, error=cross_entropy)
        (gradient,) = torch.autograd.grad(total + 0.5 * (factors**2).sum(), factors)
        with torch.no_grad():
            squares += gradient**2
            factors -= 0.4 * gradient / squares.sqrt()
    return logits().detach()


def boost(rule: Rule, labels: NDArray, rounds: int, seed: int = 0) -> tuple[list[History], NDArray]:
    """One run for each world, and the members' logits as (world, round, pair).

    A pair's loss is the probability given to the wrong label, which lies in [0, 1]. It is rounded
    to five decimals, or the rounds would amplify the last digits in which CPUs differ.
    """
    rng = np.random.default_rng(seed)
    weight = np.full((len(labels), labels[0].size), 1 / labels[0].size)
    scores, losses = [], []
    for _ in range(rounds):
        logit = fit_members(labels, weight.reshape(labels.shape), rng)
        wrong = -torch.expm1(-cross_entropy(logit, torch.from_numpy(labels)))
        scores.append(logit.flatten(1).numpy())
        losses.append(wrong.flatten(1).numpy().round(5))
        weight = np.array([rule(*run).weight for run in zip(weight, losses[-1], strict=True)])
    return [History.of(rule, loss) for loss in np.stack(losses, axis=1)], np.stack(scores, axis=1)


def auc(score: NDArray, label: NDArray) -> float:
    """The chance that a clicked pair outscores an unclicked one."""
    unclicked = np.sort(score[label == 0])
    return float(np.searchsorted(unclicked, score[label == 1]).mean() / len(unclicked))
