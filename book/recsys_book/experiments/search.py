"""The search that every method gets: one hyper-parameter at a time, from its defaults."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any

from recsys_core.settings import Space

FLAT = 2e-4  # a relative change in the score below this says that a hyper-parameter hardly matters
PAPER_GRID = ("learning_rate", "dim", "gamma_item", "gamma_time")
Point = dict[str, Any]


def _with_default(values: tuple[Any, ...], default: Any) -> list[Any]:
    if default in values:
        return list(values)
    numeric = all(isinstance(value, int | float) for value in (*values, default))
    return sorted([*values, default]) if numeric else [default, *values]


class Search:
    """Asks for the score of `pending` until `trials` are spent. The lowest score wins.

    Each hyper-parameter in turn steps up its list for as long as that helps, and else down. When a
    whole pass finds nothing new, random points use up the budget. `exhaustive` then adds every
    combination of the hyper-parameters that the paper searches.
    """

    def __init__(self, space: Space, start: Point, trials: int, exhaustive: bool = False) -> None:
        self.values = {name: _with_default(space[name], start[name]) for name in space}
        self.start = start
        self.trials = min(trials, math.prod(map(len, self.values.values()))) if space else 0
        self.tried: list[tuple[Point, float]] = []
        self._points = itertools.islice(self._walk(), self.trials)
        if exhaustive and self.trials:
            self._points = itertools.chain(self._points, self._grid())  # type: ignore[assignment]
        self.pending = next(self._points, None)

    def report(self, score: float) -> None:
        assert self.pending is not None
        self.tried.append((self.pending, score))
        self.pending = next(self._points, None)

    @property
    def best(self) -> Point:
        """The first point with the lowest score."""
        return min(self.tried, key=lambda trial: trial[1])[0] if self.tried else self.start

    def _new(self, point: Point) -> bool:
        return all(point != tried for tried, _ in self.tried)

    def _climb(self, name: str) -> Iterator[Point]:
        values, origin = self.values[name], self.best
        place = values.index(origin[name])
        for way in (values[place + 1 :], values[:place][::-1]):
            gained = False
            for point in itertools.takewhile(self._new, (origin | {name: value} for value in way)):
                lowest = min(score for _, score in self.tried)
                yield point
                if not self.tried[-1][1] < lowest * (1 - math.copysign(FLAT, lowest)):
                    break
                gained = True
            if gained:
                return

    def _walk(self) -> Iterator[Point]:
        yield self.start
        count = 0
        while count < len(self.tried):
            count = len(self.tried)
            for name in self.values:
                yield from self._climb(name)
        rng = random.Random(0)
        while True:
            drawn = {name: v[int(rng.random() * len(v))] for name, v in self.values.items()}
            if self._new(point := self.start | drawn):
                yield point

    def _grid(self) -> Iterator[Point]:
        names, centre = [name for name in PAPER_GRID if name in self.values], self.best
        for values in itertools.product(*(self.values[name] for name in names)):
            if self._new(point := centre | dict(zip(names, values, strict=True))):
                yield point
