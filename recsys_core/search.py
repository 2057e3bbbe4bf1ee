"""The search that every method gets: one hyper-parameter at a time, from a starting point."""

import itertools
import math
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from recsys_core.errors import Diverged
from recsys_core.settings import Space

FLAT = 2e-4  # a change must improve the score by this share to be kept
PAPER_GRID = ("learning_rate", "dim", "gamma_item", "gamma_time")
# No list is extended past these. Below a cap of 2 a row is hardly weighted. Longer vectors than the
# paper's gain little and multiply the cost; `cdtr_search_controls` measures that.
LIMITS = {"cap": (2, math.inf), "dim": (1, 128)}
Point = dict[str, Any]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _with_default(values: tuple[Any, ...], default: Any) -> list[Any]:
    if default in values:
        return list(values)
    numeric = all(map(_is_number, (*values, default)))
    return sorted([*values, default]) if numeric else [default, *values]


def _beyond(inner: Any, edge: Any) -> Any:
    """The value after `edge`, at the ratio of the last two, to two digits. None if it has none."""
    if not (_is_number(inner) and _is_number(edge) and inner > 0):
        return None
    value = float(f"{edge * edge / inner:.2g}")
    value = round(edge * edge / inner) if isinstance(edge, int) else value
    return None if value == edge else value


class Search:
    """Asks for the score of `pending` until the search is over. Lower is better.

    Each hyper-parameter in turn steps up its list for as long as that helps, and else down. When a
    whole pass finds nothing new, random points use up `trials`. `exhaustive` then adds every
    combination of the hyper-parameters that the paper searches.

    A search with `allowed` is thorough, and may exceed `trials`. It finishes its first pass, so
    that every hyper-parameter varies. And it extends a list whose end is winning, for as long as
    that helps and `allowed` accepts the point.
    """

    def __init__(
        self,
        space: Space,
        start: Point,
        trials: int,
        exhaustive: bool = False,
        allowed: Callable[[Point], bool] | None = None,
    ) -> None:
        self.values = {name: _with_default(space[name], start[name]) for name in space}
        self.trials = min(trials, math.prod(map(len, self.values.values()))) if space else 0
        self.exhaustive, self.allowed, self.given = exhaustive, allowed, dict(self.values)
        self.best, self.lowest = start, math.inf
        self.tried: list[tuple[Point, float]] = []
        self._points = self._all() if self.trials else iter(())
        self.pending = next(self._points, None)

    def report(self, score: float) -> None:
        assert self.pending is not None
        self.tried.append((self.pending, score))
        if score < self.lowest * (1 - math.copysign(FLAT, self.lowest)):
            self.best, self.lowest = self.pending, score
        self.pending = next(self._points, None)

    def _new(self, point: Point) -> bool:
        return all(point != tried for tried, _ in self.tried)

    def _way(self, origin: Point, name: str, step: int) -> Iterator[Point]:
        """The points after `origin`, up one list if `step` is 1 and down it if -1."""
        values = self.values[name][::step]
        yield from (origin | {name: v} for v in values[values.index(origin[name]) + 1 :])
        low, high = LIMITS.get(name, (0, math.inf))
        while self.allowed and len(values) > 1:
            value = _beyond(*values[-2:])
            if not (value and low <= value <= high and self.allowed(origin | {name: value})):
                return
            values = [*values, value]
            self.values[name] = values[::step]
            yield origin | {name: value}

    def _climb(self, name: str, steps: tuple[int, ...] = (1, -1)) -> Iterator[Point]:
        origin = self.best
        for step in steps:
            for point in itertools.takewhile(self._new, self._way(origin, name, step)):
                yield point
                if self.best is not point:
                    break
            if self.best is not origin:
                return

    def _until_settled(self, one_pass: Callable[[], Iterator[Point]]) -> Iterator[Point]:
        before = None
        while before is not self.best:
            before = self.best
            yield from one_pass()

    def _pass(self) -> Iterator[Point]:
        for name in self.values:
            yield from self._climb(name)

    def _edges(self) -> Iterator[Point]:
        for name, step in itertools.product(self.values, (1, -1)):
            if self.best[name] == self.values[name][::step][-1]:
                yield from self._climb(name, (step,))

    def _walk(self) -> Iterator[Point]:
        yield from self._until_settled(self._pass)
        rng = random.Random(0)
        while True:
            drawn = {name: v[int(rng.random() * len(v))] for name, v in self.given.items()}
            if self._new(point := self.best | drawn):
                yield point

    def _grid(self) -> Iterator[Point]:
        names, centre = [name for name in PAPER_GRID if name in self.values], self.best
        for values in itertools.product(*(self.values[name] for name in names)):
            if self._new(point := centre | dict(zip(names, values, strict=True))):
                yield point

    def _all(self) -> Iterator[Point]:
        yield self.best
        if self.allowed:
            yield from self._pass()
        yield from itertools.islice(self._walk(), max(self.trials - len(self.tried), 0))
        if self.exhaustive:
            yield from self._grid()
        yield from self._until_settled(self._edges)


def tuned(
    space: Space, defaults: Point, given: Point, trials: int, error: Callable[[Point], float]
) -> Point:
    """The best settings that `trials` fits find. Those that are `given` stay as they are."""
    free = {name: values for name, values in space.items() if name not in given}
    if trials and not free:
        warnings.warn("this model has no setting left to search, so no trial was run", stacklevel=4)
    search = Search(free, defaults | given, trials)
    while search.pending is not None:
        try:
            score = error(search.pending)
        except Diverged:
            score = math.inf
        search.report(score)
    return search.best
