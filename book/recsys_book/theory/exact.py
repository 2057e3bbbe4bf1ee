"""Every log that a one-user world can produce, scored in exact arithmetic.

Each estimator is a mean over independent users, so one user is enough. The package's losses use
only arithmetic and `.mean()`, so they run unchanged on arrays of fractions or SymPy expressions.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations, product
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd

from recsys_book.theory.formulas import Propensities, interval, order_factor
from recsys_core.causal.losses import dr_loss, ips_loss
from recsys_core.causal.weights import ips_weights

Rows = tuple[tuple[int, int], ...]  # the (item, time) of each row of a log
Design = list[tuple[Any, Rows]]  # every possible log, after its probability


def exactly(values: Any) -> Any:
    """An array of fractions from integers and strings such as "2/3". Symbols pass through."""
    convert = np.frompyfunc(lambda x: Fraction(x) if isinstance(x, int | str) else x, 1, 1)
    return convert(np.array(values, dtype=object))


def _given(_: Any, loss: Any) -> Any:
    """An error function for when the losses themselves stand in the place of the ratings."""
    return loss


@dataclass(frozen=True, eq=False)
class SmallWorld:
    """A loss δ and an imputed loss for each cell, with true and assumed propensities."""

    loss: Any
    imputed: Any
    true: Propensities
    assumed: Propensities

    @classmethod
    def of(cls, item: Any, loss: Any, imputed: Any = 0, time: Any = 1) -> Self:
        """`loss`, `imputed` and `time` have one entry for each item, or one row of times."""

        def cells(values: Any) -> Any:
            return exactly([values] * len(item) if np.ndim(values) == 0 else values).reshape(
                1, len(item), -1
            )

        true = Propensities(exactly([item]), cells(time))
        return cls(cells(loss), cells(imputed) + 0 * cells(loss), true, true)

    def assuming(self, item: Any, time: Any = None) -> Self:
        """The same world, weighted by these propensities instead of the true ones."""
        time = self.true.time if time is None else exactly([time])
        return replace(self, assumed=Propensities(exactly([item]), time))

    @property
    def ideal(self) -> Any:
        return self.loss.mean()

    @property
    def gap(self) -> Any:
        return self.loss - self.imputed

    def _logs(self, orders: Iterable[tuple[Any, Sequence[int]]], times_each: int = 1) -> Design:
        """Give each sequence of items every possible sequence of times."""
        design = []
        for chance, order in orders:
            items = [item for item in order for _ in range(times_each)]
            for times in product(range(self.loss.shape[2]), repeat=len(items)):
                rows = tuple(zip(items, times, strict=True))
                design.append((chance * prod(self.true.time[0][row] for row in rows), rows))
        return [(chance, rows) for chance, rows in design if chance != 0]

    def with_replacement(self, draws: int, times_each: int = 1) -> Design:
        """Independent draws: the design that the theorems assume."""
        chance = self.true.item[0]
        orders = product(range(len(chance)), repeat=draws)
        return self._logs(((prod(chance[list(order)]), order) for order in orders), times_each)

    def without_replacement(self, draws: int) -> Design:
        """Each item is drawn from those not yet seen."""
        chance = self.true.item[0]

        def likelihood(order: list[int]) -> Any:
            return prod(chance[item] / (1 - sum(chance[order[:k]])) for k, item in enumerate(order))

        orders = permutations(range(len(chance)), draws)
        return self._logs((likelihood(list(order)), order) for order in orders)

    def leaving_after(self, item: int, draws: int) -> Design:
        """Independent draws, but the user leaves on meeting `item`: the count is informative."""

        def until(rows: Rows) -> Rows:
            return next((rows[: k + 1] for k, row in enumerate(rows) if row[0] == item), rows)

        return [(chance, until(rows)) for chance, rows in self.with_replacement(draws)]

    def with_inclusion(self, design: Design) -> Self:
        """Weight by each item's expected share of the rows, which is inclusion / draws."""
        share = np.zeros_like(self.true.item[0])
        for chance, rows in design:
            for item, _ in rows:
                share[item] += chance / len(rows)
        return self.assuming(share)

    def _at(self, rows: Rows) -> tuple[Any, Any, Any, Any]:
        """The loss, the imputed loss and the two assumed propensities of each row."""
        item, time = np.array(rows).T
        loss, imputed, chance = (
            a[0, item, time] for a in (self.loss, self.imputed, self.assumed.time)
        )
        return loss, imputed, self.assumed.item[0, item], chance

    def _weight(self, rows: Rows) -> Any:
        return ips_weights(*self._at(rows)[2:], exactly([len(rows)] * len(rows)), self.loss.shape)

    def ips(self, rows: Rows) -> Any:
        loss = self._at(rows)[0]
        return ips_loss(loss, loss, self._weight(rows), _given)

    def ordered_ips(self, rows: Rows) -> Any:
        loss, _, item, _ = self._at(rows)
        return ips_loss(loss, loss, self._weight(rows) * order_factor(item), _given)

    def dr(self, rows: Rows) -> Any:
        loss, imputed, *_ = self._at(rows)
        return dr_loss(loss, loss, imputed, self._weight(rows), self.loss, self.imputed, _given)

    def memorised_ips(self, rows: Rows) -> Any:
        """IPS less the ideal loss, for a model that has learnt the log's own cells perfectly."""
        loss = self.loss.copy()
        for row in rows:
            loss[0][row] = Fraction(0)
        fitted = replace(self, loss=loss)
        return fitted.ips(rows) - fitted.ideal

    def um(self, rows: Rows, gamma: Any) -> Any:
        """DR-UM by brute force, which is IPS-UM where nothing is imputed."""
        loss, imputed, item, time = self._at(rows)
        pair = [row[0] for row in rows]
        correction = max(corners(loss - imputed, item, time, pair, gamma, gamma))
        return correction / self.loss.size + self.imputed.mean()


def moments(design: Design, estimator: Callable[[Rows], Any]) -> tuple[Any, Any]:
    """The estimator's exact mean and variance."""
    values = [(chance, estimator(rows)) for chance, rows in design]
    mean = sum(chance * value for chance, value in values)
    return mean, sum(chance * (value - mean) ** 2 for chance, value in values)


def check_exactly(claims: Mapping[str, tuple[Any, Any]]) -> pd.DataFrame:
    """For each (exact value, claimed value), whether the two are equal."""
    table = [
        (case, str(claimed), str(value), "agrees" if value == claimed else "differs")
        for case, (value, claimed) in claims.items()
    ]
    return pd.DataFrame(table, columns=["case", "claimed", "exact", "check"])


def tally(claims: Mapping[str, Iterable[Any]]) -> pd.DataFrame:
    """For each claim, the cases tried and those in which it is false."""
    table = []
    for claim, outcomes in claims.items():
        true = np.fromiter(map(bool, outcomes), bool)
        table.append((claim, len(true), int((~true).sum()), "holds" if true.all() else "fails"))
    return pd.DataFrame(table, columns=["claim", "cases", "violations", "check"])


def corners(
    term: Any, item: Any, time: Any, pair: Sequence[int], gamma_item: Any, gamma_time: Any
) -> Iterator[Any]:
    """The mean of term / (item propensity x time propensity) at every corner of the box.

    Rows with the same number in `pair` share their item propensity.
    """
    shared = {key: interval(item[row], gamma_item) for row, key in enumerate(pair)}
    for item_ends in product(*shared.values()):
        end = dict(zip(shared, item_ends, strict=True))
        for time_ends in product(*(interval(chance, gamma_time) for chance in time)):
            rows = zip(term, pair, time_ends, strict=True)
            yield sum(value / (end[key] * chance) for value, key, chance in rows) / len(pair)


def confounded(nominal: Any, strength: Any) -> Any:
    """The true propensities under each confounder that multiplies scores by 1 or `strength`."""
    scores = exactly(list(product((1, strength), repeat=len(nominal)))) * exactly(nominal)
    return scores / scores.sum(axis=1, keepdims=True)
