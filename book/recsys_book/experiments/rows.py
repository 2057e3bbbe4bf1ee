"""A row of a table: a method on a split, before it is measured and after."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from recsys_book.datasets.dataset import Dataset
from recsys_book.experiments.job import Job
from recsys_book.experiments.rating_run import RatingRun
from recsys_book.experiments.records import Record
from recsys_core.errors import InputError
from recsys_core.evaluation.significance import Folded
from recsys_core.evaluation.summary import group_mean
from recsys_core.rating.registry import Method
from recsys_core.rating.torch_model import START
from recsys_core.search import Search
from recsys_core.settings import Space


@dataclass(frozen=True, eq=False)
class Row:
    """`labels` are its key columns. Tuning leaves the settings in `fixed` alone.

    A row with a `start` takes over that row's winning settings, and does not search them again.
    A row with a `relative` only begins its own search at that row's winner.
    """

    sign: ClassVar[int] = 1  # -1 where a higher validation score is better
    prescribed: ClassVar[bool] = False  # whether its limit on epochs is part of what it tests
    labels: dict[str, Any]
    data: Dataset
    model: str
    estimator: str
    trials: int
    seeds: int
    fixed: dict[str, Any] = field(default_factory=dict)
    select: str = "rmse"
    start: Row | None = None
    relative: Row | None = None
    origin: dict[str, Any] = field(default_factory=dict)
    """Where the search begins, if not at the defaults."""
    searched: Space | None = None
    """Replaces the method's own search space."""
    thorough: bool = False
    """Whether the search varies every setting and extends its lists, whatever `trials` says."""

    @property
    def method(self) -> Method:
        return Method.named(self.model, self.estimator)

    def defaults(self) -> dict[str, Any]:
        return self.method.defaults()

    def space(self) -> Space:
        return self.method.space() if self.searched is None else self.searched

    def inherited(self, winner: dict[str, Any], trials: list[Record]) -> dict[str, Any]:
        """The start's winner, under this row's names: another model is this one's companion."""
        assert self.start is not None
        names, shared = self.defaults(), self.method.estimator.names()
        if self.start.model == self.model:
            return {name: winner[name] for name in winner if name in names}
        companion = {START + name: winner[name] for name in winner if START + name in names}
        return companion | {name: winner[name] for name in shared}

    def varied(self, variant: str, fixed: dict | None = None, **changes: Any) -> Self:
        """This row's winner with one change. It is not searched again, unless `changes` say so."""
        usual: dict[str, Any] = {"searched": {}, "trials": 0, "start": self, "relative": None}
        labels = self.labels | {"variant": variant}
        return replace(self, labels=labels, fixed=fixed or {}, **usual | changes)

    def allows(self, settings: dict[str, Any]) -> bool:
        try:
            self.job(settings, "trial")
        except InputError:
            return False
        return True

    def winner(self, search: Search) -> dict[str, Any]:
        return search.best

    def job(self, settings: dict[str, Any], role: str, seed: int = 0) -> Job:
        self.method.build(settings)  # refuses a bad value before anything is trained
        return RatingRun(self.data, self.model, self.estimator, settings, self.select, role, seed)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A row's trial records, the settings that won, and a final record for each seed."""

    row: Row
    settings: dict[str, Any]
    trials: list[Record]
    tried: int  # with any trials that diverged
    finals: list[Record]
    before: tuple[Outcome, ...] = ()  # the searches of its start and its relative, with no finals

    def metric(self, name: str, fifth: int | None = None) -> Folded:
        """Test RMSE or MAE, over all rows or one fifth of item-time frequency."""
        seeds = [(record["arrays"][name], record["arrays"]["rows"]) for record in self.finals]
        return group_mean(seeds, fifth, power=0.5 if name == "RMSE" else 1)

    def gain(self, axis: str, fifth: int | None = None) -> Folded:
        """A ranker's NDCG, on a user axis, or MDG, on an item axis: overall or in one fifth."""
        return group_mean([record["arrays"][axis] for record in self.finals], fifth)

    def searches(self) -> list[Outcome]:
        """This outcome and those that it started from."""
        return [self, *(part for outcome in self.before for part in outcome.searches())]

    def mean(self, name: str) -> float:
        """Any entry of `metrics`, averaged over seeds; NaN if this row has none."""
        return float(np.mean([record["metrics"].get(name, np.nan) for record in self.finals]))

    @property
    def converged(self) -> bool:
        return self.row.prescribed or all(record["stop"] != "budget" for record in self.finals)
