"""Check an audit's request, and run it on each split. The result is plain data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from recsys_core.api import is_ranker
from recsys_core.auditing.contest import Contest, divided
from recsys_core.auditing.ratings import RATING_MODELS, UNWEIGHTED
from recsys_core.data.cells import Coding
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.positives import chosen_threshold, coded
from recsys_core.data.reading import MIN_SAMPLE
from recsys_core.data.splits import has_order
from recsys_core.errors import InputError
from recsys_core.evaluation.gains import K
from recsys_core.evaluation.rankings import list_length
from recsys_core.evaluation.subgroups import concentration, periods
from recsys_core.memory import require
from recsys_core.ranking.registry import build

RANKERS, MIN_ROWS = ("popular", "recent", "logistic-mf", "blend"), 200


def measure(
    log: Log,
    methods: Sequence[str] = (),
    held_out: Log | None = None,
    lists: pd.DataFrame | None = None,
    attributes: dict[str, pd.Series] | None = None,
    threshold: float | None = None,
    k: int | None = None,
    seed: int = 0,
    progress: bool = False,
    sample: Log | None = None,
) -> dict[str, Any]:
    """An audit's record: `about` describes the log and the methods, and `arrays` has the sums.

    With `lists`, our rankers train on the whole log, as the lists' maker did, and no rating model
    is fitted. Without `held_out`, a log with times is also split at one time.
    """
    if len(log) < MIN_ROWS:
        raise InputError(f"an audit needs at least {MIN_ROWS} rows, and this log has {len(log):,}")
    size = 600 * len(log) + build("blend", {}).held_bytes(len(log.user_ids), len(log.item_ids))
    require(size, "this audit", "audit a sample of the users")
    rankers = [*dict.fromkeys([*RANKERS, *filter(is_ranker, methods)])]
    usual = [*rankers, *(model for model, _ in RATING_MODELS.values())]
    extra = [model for model in dict.fromkeys(methods) if model not in usual]
    rated = log.meaning.predictable and lists is None
    rated &= held_out is None or held_out.rating is not None
    if extra and not rated:
        raise InputError(f"{extra[0]} predicts ratings, and this audit has none to predict")
    if sample and not rated:
        raise InputError("a randomised sample scores ratings, and this audit has none to predict")
    if sample:
        cells = (coding := Coding.of(log, Clock())).cells(sample)
        sample = sample.take(cells.known & ~cells.among(coded(log, coding)))
        if len(sample) < MIN_SAMPLE:
            raise InputError(
                f"under {MIN_SAMPLE} randomised rows are new pairs of the log's users and items"
            )

    rng, threshold = np.random.default_rng(seed), chosen_threshold(log, threshold)
    rest, test = divided(log, 0.2, rng) if held_out is None else (log, held_out)
    if not len(test):
        raise InputError("almost every user has one row, so there is nothing to hold out")
    k = min(k or (K if lists is None else min(K, list_length(lists))), len(log.item_ids))
    about: dict[str, Any] = log.summary() | {"threshold": threshold, "k": k}
    about |= {"read": log.understood(), "split": held_out is None}
    arrays: dict[str, Any] = {"item_share": concentration(np.bincount(log.item))}
    if (period := periods(log, log, 20)) is not None:
        arrays["time_share"] = np.bincount(period, minlength=21)[:20] / len(log)

    by_time = held_out is None and has_order(log.timestamp)
    steps = 1 + len(rankers) + rated * (len(RATING_MODELS) + len(extra) + 1)
    steps += by_time * (len(rankers) + rated * (len(UNWEIGHTED) + len(extra)))
    quiet = None if progress else True  # None: unless there is a terminal
    with tqdm(total=steps, desc="Groups", disable=quiet, leave=False, unit="step") as bar:

        def step(name: str) -> None:
            bar.update()
            bar.set_description(name)

        raters = extra if rated else None
        contest = Contest(
            rankers, raters, sample, lists, attributes or {}, threshold, k, seed, step
        )
        parts = [contest.run(rest, test, rng, debias=True)]
        parts += [contest.run_on_future(log, rng)] if by_time else []
    for more_about, more_arrays in parts:
        about, arrays = about | more_about, arrays | more_arrays
    return {"about": about, "metrics": {"interactions": len(log)}, "arrays": arrays}
