"""Fit a rating model to a user's log."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from recsys_core.causal.propensity import Propensities
from recsys_core.data.cells import Cells, Split
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.positives import coded
from recsys_core.errors import InputError
from recsys_core.rating.base import Sampled
from recsys_core.rating.fitted import Fitted
from recsys_core.rating.predictor import Predictor
from recsys_core.rating.registry import Method
from recsys_core.rating.training import train
from recsys_core.search import tuned
from recsys_core.settings import class_name

HELD_OUT = 10  # one row in this many chooses the stopping epoch


def _new(cells: Cells, seen: csr_array, kind: str) -> Cells:
    """Those whose pair the log lacks."""
    if not cells.known.any() and kind == "randomised":
        raise InputError("no randomised row has both a user and an item of the log")
    if (shared := cells.among(seen)).all():
        raise InputError(f"every {kind} pair is also in the log; pass held-out rows")
    return cells.take(~shared)


def fit_ratings(
    rows: Log,
    model: str | type,
    estimator: str | type,
    valid: Log | None,
    sample: Log | None,
    time: Literal["bins", "weekday"],
    zone: str,
    seed: int,
    trials: int,
    on_epoch: Callable[[], object],
    settings: dict[str, Any],
) -> Fitted:
    method = Method.named(model, estimator)
    chosen, weighting = method.build(settings)
    chosen.check_memory(rows, 1.5 if weighting.weighted else 1)  # for propensities and imputers
    nothing, clock = rows.take(np.zeros(0, int)), replace(Clock.of(rows, time, zone), zone=zone)
    split = Split.of(rows, nothing if valid is None else valid, sample or nothing, clock)
    cells, seen = split.train, coded(rows, split.coding)
    held = split.valid if valid is None else _new(split.valid, seen, "validation")
    drawn, notes = None, {}
    if sample:
        new, sampled = _new(split.test, seen, "randomised"), isinstance(chosen, Sampled)
        if not (sampled or weighting.weighted or valid is None):
            raise InputError("this model can only stop on a randomised sample; leave out valid")
        drawn = new if sampled else split.test  # the ratings' shares are those of all pairs
        held, seen = new if valid is None else held, seen.maximum(coded(sample, split.coding))
        notes = {"randomised": len(drawn), "stopped_on_sample": valid is None}

    whole = Propensities(cells, held, randomised=drawn)
    if "propensity" in method.estimator.names():
        settings = {"propensity": whole.source} | settings
    source = settings.get("propensity", whole.source) if weighting.weighted else None
    select = f"snips-{source}" if source and not notes.get("stopped_on_sample") else "rmse"
    notes |= {"logged": True} if source == "logged" else {}

    def run(point: dict[str, Any], data: Propensities, **more: Any) -> Predictor:
        built, cyclic = method.build(point), time == "weekday"
        return train(
            *built, data, cyclic=cyclic, select=select, seed=seed, on_epoch=on_epoch, **more
        )

    @cache
    def validated() -> Propensities:
        """The log with its held-out rows; or else, with a random tenth held out."""
        if len(held):
            return whole
        if len(cells) < 3:
            raise InputError("a log needs at least 3 rows, or patience=None and a number of epochs")
        out = np.random.default_rng(seed).permutation(len(cells)) % HELD_OUT == 0
        return Propensities(cells.take(~out), cells.take(out))

    def error(point: dict[str, Any]) -> float:
        return run(point, validated()).validation_error

    settings = tuned(method.space(), method.defaults(), settings, trials, error)
    if len(held) or chosen.patience is None:
        predictor = run(settings, whole)
        learned = predictor.learned
    else:  # find the epoch on a random tenth, and then train on every row for as long
        first = run(settings, validated())
        predictor = run(settings, whole, schedule=first.schedule)
        learned = replace(predictor.learned, stop=first.learned.stop, curve=first.learned.curve)
    predictor = replace(predictor, learned=replace(learned, notes=learned.notes | notes))
    return Fitted(class_name(model), class_name(estimator), settings, split.coding, predictor, seen)
