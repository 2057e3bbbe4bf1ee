"""The default ranker, through the calls that a user makes: `fit`, `recommend` and `evaluate`."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from recsys_book.experiments.job import Job
from recsys_book.experiments.records import Record
from recsys_core.api import fit
from recsys_core.data.log import Log
from recsys_core.data.splits import hold_out
from recsys_core.evaluation.api import evaluate
from recsys_core.evaluation.gains import K
from recsys_core.evaluation.rankings import Evaluation
from recsys_core.evaluation.summary import group_sums
from recsys_core.ranking.blend import Blend

NEWER_SHARE = 0.02  # of the training rows, which came after the model was fitted


def _tails(train: Log, test: Log) -> dict[str, Evaluation]:
    """By default, and without the bonus."""
    model: Any = fit(train, "blend")
    models = {"default": model, "tail = 0": replace(model, ranker=Blend(tail=0))}
    return {name: evaluate(own, train, test) for name, own in models.items()}


def _histories(train: Log, test: Log) -> dict[str, Evaluation]:
    """Lists from a history, and after a refit: for a fifth of the users, and for newer rows."""
    refit, found = fit(train, "blend"), {}
    unseen = np.random.default_rng(0).random(len(train.user_ids))[train.user] < 0.2
    cases = {"unseen": (train.take(~unseen), train.take(unseen))}
    for name, (fitted, history) in (
        cases | {"newer": hold_out(train, NEWER_SHARE, by="time")}
    ).items():
        theirs = test.take(np.isin(test.user, history.user))
        users = theirs.to_frame()["user"].unique()
        lists = fit(fitted, "blend").recommend(K, users, history=history)
        found[f"{name}|history"] = evaluate(lists, train, theirs)
        found[f"{name}|refit"] = evaluate(refit.recommend(K, users), train, theirs)
    return found


@dataclass(frozen=True, eq=False)
class DefaultRun(Job):
    """Every row is a positive. `topic` is tails or histories."""

    kind: ClassVar[str] = "default"
    needs: ClassVar[tuple[str, ...]] = ("parts",)
    topic: str

    def components(self) -> list[str]:
        return ["gains", "blend", "future"]

    def cost(self) -> float:
        return self.data.rows() / 10_000

    def figures(self, record: Record) -> list[float]:
        return [value for _, value in sorted(record["metrics"].items())]

    def measure(self, cached: bool) -> Record:
        train, test = (replace(part, rating=None) for part in self.data.parts())
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # on unknown ids
            found = {"tails": _tails, "histories": _histories}[self.topic](train, test)
        metrics: dict[str, float] = {}
        arrays = {}
        for name, scored in found.items():
            figures = scored.overall.loc["known"].iloc[-1]
            metrics |= {f"{name}|{figure}": value for figure, value in figures.items()}
            ndcg = scored.users["NDCG"].to_numpy()
            arrays[name] = group_sums(ndcg, np.zeros(len(ndcg), int), 1)
        return {"metrics": metrics, "arrays": arrays}
