"""Fit an audit's methods to one split of a log, and measure them by group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys_core.arrays import Doubles
from recsys_core.auditing.groups import Groups, groups_of
from recsys_core.auditing.ratings import audit_ratings
from recsys_core.data.cells import Coding
from recsys_core.data.clock import Clock
from recsys_core.data.history import History
from recsys_core.data.log import Log
from recsys_core.data.positives import coded
from recsys_core.data.splits import hold_out, is_future, share_of_each_user
from recsys_core.errors import InputError
from recsys_core.evaluation.gains import discount
from recsys_core.evaluation.rankings import NEW, Evaluation, Evaluator
from recsys_core.evaluation.subgroups import TIME
from recsys_core.evaluation.summary import group_sums
from recsys_core.ranking.base import Feedback
from recsys_core.ranking.recent import popular_now
from recsys_core.ranking.registry import TITLES, build

YOURS, MAX_TEST_USERS = "Your lists", 20_000
FUTURE = "future/"  # the prefix of the arrays that a split by time adds


def _sampled(user: NDArray, among: NDArray, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Whether each user is one of the MAX_TEST_USERS who are drawn from `among`."""
    return np.isin(user, rng.permutation(np.unique(among))[:MAX_TEST_USERS])


def divided(log: Log, share: float, rng: np.random.Generator) -> tuple[Log, Log]:
    """Each row is held out by chance, except that every user keeps one."""
    out = rng.random(len(log)) < share
    out &= ~share_of_each_user(log.user, 1e-7, rng)  # any share rounds up to one row
    out &= _sampled(log.user, log.user[out], rng)
    return log.take(~out), log.take(out)


def _by_group(found: Evaluation, groups: dict[str, Groups]) -> dict[str, Doubles]:
    sums = {axis: found.sums(axis, g.place, len(g.labels)) for axis, g in groups.items()}
    if TIME in found.pairs:
        sums[TIME] = found.sums(TIME)
    return sums


def _ndcg_by_chance(evaluator: Evaluator, k: int) -> Doubles:
    """Each user's expected NDCG from a list drawn at random; NaN without a test positive."""
    users, items = evaluator.seen.shape
    wanted, unseen = (
        np.bincount(evaluator.pairs.user, minlength=users),
        items - evaluator.seen.sum(1),
    )
    gain = np.r_[np.nan, discount(k).cumsum()]  # of that many hits in a row
    return wanted / unseen.clip(1) * gain[unseen.astype(int).clip(max=k)] / gain[wanted.clip(max=k)]


@dataclass(frozen=True)
class Contest:
    """What an audit runs on each of its splits. `raters` is None if no ratings are predicted."""

    rankers: list[str]
    raters: list[str] | None
    sample: Log | None
    lists: pd.DataFrame | None
    attributes: dict[str, pd.Series]
    threshold: float | None
    k: int
    seed: int
    step: Callable[[str], object]

    def _ranked(self, evaluator: Evaluator, data: Feedback) -> dict[str, Evaluation]:
        found, k, new = {}, self.k, None
        if evaluator.new:
            counts = popular_now(data.history)
            new = evaluator.new.ranked(lambda users: np.tile(counts, (len(users), 1)), k)
        for model in self.rankers:
            self.step(name := TITLES.get(model, model))
            if model == "recent" and not data.history.timed:
                continue
            ranker = build(model, {})
            state = ranker.fit(data, self.seed).state
            if not evaluator.future:
                state = ranker.for_time(state, data.history, np.nan) or state
            found[name] = evaluator.scored(
                evaluator.ranked(ranker.scorer(state, data.train), k), new
            )
        return found

    def run(
        self, rest: Log, test: Log, rng: np.random.Generator, debias: bool
    ) -> tuple[dict, dict]:
        """One split's entries in the record's `about`, and those in its `arrays`."""
        train, valid = divided(rest, 0.125 if self.lists is None else 0, rng)  # a tenth of the log
        # For the future, rankers get every earlier row, and tune themselves as they do in `fit`.
        known = rest if is_future(test, rest) else train
        evaluator = Evaluator.of(known, test, self.threshold, rest)
        rows = History.of(known, evaluator.coding, self.threshold)
        tuning = History.of(valid, evaluator.coding, self.threshold).positives
        data = Feedback(
            rows.positives, tuning if tuning.nnz and known is train else None, rows=rows
        )
        groups, found, lists = groups_of(evaluator, self.attributes), {}, self.lists
        if lists is not None:
            top = evaluator.listed(lists, self.k)
            found[YOURS] = evaluator.scored(top, evaluator.listed_new(lists, self.k))
        found |= self._ranked(evaluator, data)
        about: dict[str, Any] = {
            "cold": evaluator.cold,
            "shared": evaluator.shared,
            "caveats": [evaluator.left_out(), "" if lists is None else evaluator.unknown(lists)],
            "tested": len(evaluator.pairs),
            "testers": len(evaluator.users),
            "rankers": list(found),
            "labels": {axis: part.labels for axis, part in groups.items()},
        }
        if lists is not None:
            about["unlisted"] = int((top < 0).all(axis=1).sum())
        chance = _ndcg_by_chance(evaluator, self.k)
        arrays: dict[str, Any] = {"chance": group_sums(chance, np.zeros(len(chance), int), 1)}
        for name, evaluation in found.items():
            for axis, sums in _by_group(evaluation, groups).items():
                arrays[f"gain|{name}|{axis}"] = sums
            if len(evaluation.new_users):
                arrays[f"gain|{name}|{NEW}"] = evaluation.new_sums()
        about["labels"][NEW] = ["all"]
        if self.raters is None:
            return about, arrays
        coding = Coding.of(rest, Clock())
        logs = train, valid, test.take(~coding.cells(test).among(coded(rest, coding))).rated()
        more = audit_ratings(
            logs, evaluator, groups, self.raters, debias, self.sample, self.seed, self.step
        )
        return about | more[0], arrays | more[1]

    def run_on_future(self, log: Log, rng: np.random.Generator) -> tuple[dict, dict]:
        """The same for the latest tenth of the log; or, if that cannot be scored, the reason."""
        past, later = hold_out(log, 0.1, by="time")
        later = later.take(_sampled(later.user, later.user, rng))
        try:
            about, arrays = self.run(past, later, rng, debias=False)
        except InputError as error:
            return {"no_future": f"The future cannot be tested, since {error}."}, {}
        about["cut"] = past.summary()["last_time"]
        return {"future": about}, {FUTURE + name: part for name, part in arrays.items()}
