"""The audit of a log's ratings: plain, weighted and Bayesian models on the ideal loss."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys_core.api import fit
from recsys_core.auditing.groups import Groups
from recsys_core.causal.propensity import Propensities
from recsys_core.causal.weights import effective_sample_size
from recsys_core.data.cells import Cells, Coding, Split
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.positives import matrix
from recsys_core.evaluation.rankings import Evaluator
from recsys_core.evaluation.subgroups import TIME, busyness, side_of
from recsys_core.evaluation.summary import group_sums, random_folds
from recsys_core.rating.fitted import Fitted
from recsys_core.rating.registry import Method
from recsys_core.rating.training import train

PLAIN, WEIGHTED = "TimeSVD++", ("IPS", "DR-UM")
MEAN, CORRECTED = "Mean", "Bayes with the sample"
MIN_RATINGS = 100  # held out, for any finding on ratings
RATING_MODELS = {
    MEAN: ("mean", "naive"),
    "Biases": ("bias", "naive"),
    PLAIN: ("timesvdpp", "naive"),
    "IPS": ("timesvdpp", "ips"),
    "DR-UM": ("timesvdpp", "dr-um"),
    "Bayes": ("bayes", "naive"),
}
UNWEIGHTED = {name: method for name, method in RATING_MODELS.items() if name not in WEIGHTED}
RATES = (0.05, 0.2)  # the default, and the one that weighted rows usually win with
MIN_EFFECTIVE_ROWS, MIN_EFFECTIVE_SHARE = 100, 0.01  # below either, the time weights are dropped


def _fitted(
    model: str, estimator: str, split: Split, data: Propensities, select: str, seed: int
) -> Fitted:
    """The better of two learning rates on validation."""
    method = Method.named(model, estimator)
    trials = [{"learning_rate": rate} for rate in RATES] if model == "timesvdpp" else [{}]
    known = {"propensity": data.source} if estimator != "naive" else {}
    runs = [train(*method.build(trial | known), data, select=select, seed=seed) for trial in trials]
    best = min(runs, key=lambda run: run.validation_error)
    seen = matrix(split.train.user, split.train.item, split.train.shape[:2])
    return Fitted(model, estimator, {}, split.coding, best, seen)


class _Corrected:
    """Bayes, corrected by each half of a sample. A pair is scored by the half that it is not in."""

    def __init__(self, log: Log, sample: Log, coding: Coding, seed: int) -> None:
        self.coding, odd = coding, self._odd(coding.cells(sample))
        self.models: list[Any] = [
            fit(log, "bayes", randomised=sample.take(half), seed=seed) for half in (~odd, odd)
        ]

    @staticmethod
    def _odd(cells: Cells) -> NDArray[np.bool_]:
        return pd.util.hash_array(cells.pairs()) % 2 == 1

    def score(self, cells: Cells) -> NDArray:
        return np.where(self._odd(cells), *(model.score(cells) for model in self.models))


def audit_ratings(
    logs: tuple[Log, Log, Log],
    evaluator: Evaluator,
    groups: dict[str, Groups],
    extra: list[str],
    debias: bool,
    sample: Log | None,
    seed: int,
    step: Callable[[str], object],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The ratings' entries in the record's `about`, and those in its `arrays`.

    Without `debias`, nothing is weighted: no model, no choice on validation, and no error.
    """
    known, _, test = logs
    split = Split.of(*logs, Clock.of(known))
    data, models = Propensities(split.train, split.valid), {}
    arrays: dict[str, Any] = {}
    held = (cells := evaluator.coding.cells(test)).take(cells.known)
    if (busy := busyness(test if evaluator.future else known, test)) is not None:
        groups = groups | {TIME: Groups.fifths(busy[cells.known])}
    # For each side, the place of every held-out row among those that its axes group.
    members: dict[str, Any] = {"user": held.user, "item": held.item, "time": np.arange(len(held))}
    fold = random_folds(held.shape[0])[held.user]
    methods = (RATING_MODELS if debias else UNWEIGHTED) | {name: (name, "naive") for name in extra}
    select = f"snips-{data.source}" if debias else "rmse"
    for name, (kind, estimator) in methods.items():
        step(name)
        model = models[name] = _fitted(kind, estimator, split, data, select, seed)
        error = (model.score(split.test.take(cells.known)) - held.rating).astype(float) ** 2
        for axis, grouped in groups.items():
            group = grouped.place[members[side_of(axis)]]
            arrays[f"error|{name}|{axis}"] = group_sums(error, group, len(grouped.labels), fold)

    about = {"raters": list(models)}
    if not debias:
        return about, arrays
    step("The ideal loss")
    more_about, more_arrays = _ideal_losses(models, known, test, sample, seed)
    return about | more_about, arrays | more_arrays


def _ideal_losses(
    models: dict[str, Any], known: Log, test: Log, sample: Log | None, seed: int
) -> tuple[dict, dict]:
    """Each model's error on the test, and on all pairs: on the sample, or else by weights."""
    from recsys_core.causal.ideal import HeldOut, ideal_loss  # these need torch
    from recsys_core.causal.sensitivity import LARGEST_GAMMA, compare, loss_range

    def evenly(log: Log) -> Log:
        return replace(log, propensity=np.ones(len(log)))

    arrays: dict[str, Any] = {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the report says it
        rows = HeldOut.of(models[PLAIN], known, evenly(sample) if sample else test)
        usual = HeldOut.of(models[PLAIN], known, evenly(test)) if sample else rows
    effective = effective_sample_size(rows.weight.numpy())
    if effective < max(MIN_EFFECTIVE_ROWS, MIN_EFFECTIVE_SHARE * len(rows.cells)):
        rows = replace(rows, time_weight=False)
    arrays["rows"] = [len(rows.cells), effective, effective_sample_size(rows.weight.numpy())]
    if sample and len(rows.cells) >= MIN_RATINGS:
        models = models | {CORRECTED: _Corrected(known, sample, rows.coding, seed)}
    for name, model in models.items():
        lines = pd.DataFrame(
            [ideal_loss(model, usual).loc["naive"], ideal_loss(model, rows).loc["SNIPS"]]
        )
        arrays[f"loss|{name}"] = lines[["estimate", "low", "high"]].to_numpy().clip(0) ** 0.5
    order = sorted(models, key=lambda name: arrays[f"loss|{name}"][1, 0])
    for first, second in [order[:2], *((name, PLAIN) for name in WEIGHTED)]:
        found = compare(models[first], models[second], rows)
        sign = {"first": -1, None: 0, "second": 1}[found.better]
        arrays[f"versus|{first}|{second}"] = [sign, min(found.gamma, LARGEST_GAMMA)]
    about = {"leaders": order[:2], "time_weight": rows.time_weight}
    if sample:
        return about | {"debiased_by": "sample"}, arrays
    curve = loss_range(models[order[0]], rows, versus=models[order[1]])
    arrays["sensitivity"] = curve.reset_index().to_numpy()
    return about | {"debiased_by": "logged" if rows.share else "learned"}, arrays
