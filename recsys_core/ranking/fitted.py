"""Fit a ranker to a user's log, and use it under their own ids."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from recsys_core.arrays import Floats
from recsys_core.data.cells import UNKNOWN, Cells, Coding, codes_of, warn_unknown
from recsys_core.data.clock import Clock
from recsys_core.data.history import History
from recsys_core.data.log import Log
from recsys_core.data.meaning import Meaning
from recsys_core.data.positives import chosen_threshold, coded, is_positive, liked
from recsys_core.data.reading import LogSource, read_held_out, read_pairs, read_time
from recsys_core.data.side_tables import ItemSource
from recsys_core.errors import Fallback, InputError
from recsys_core.evaluation.lists import (
    ANY,
    Scores,
    asked_users,
    blocks,
    candidates,
    recommendations,
)
from recsys_core.learning import Learned
from recsys_core.ranking.base import Feedback, Ranker, popularity
from recsys_core.ranking.blend import Blend
from recsys_core.ranking.migration import migrated_blend
from recsys_core.ranking.recent import popular_now
from recsys_core.ranking.registry import build, ranker_class
from recsys_core.ranking.timeline import until
from recsys_core.search import tuned
from recsys_core.settings import class_name
from recsys_core.storage import ModelFile


@dataclass(frozen=True, eq=False, repr=False)
class FittedRanker:
    """A ranker from `fit` or `load`, with the `history` that trained it."""

    model: str
    ranker: Ranker
    coding: Coding
    learned: Learned
    history: History
    meaning: Meaning
    """Of its log's values, with the threshold that was used."""

    @property
    def settings(self) -> dict[str, Any]:
        return dict(vars(self.ranker))

    @property
    def threshold(self) -> float | None:
        return self.meaning.threshold

    @property
    def seen(self) -> csr_array:
        """The pairs of its log."""
        return self.history.seen

    @property
    def positives(self) -> csr_array:
        return self.history.positives

    def __repr__(self) -> str:
        users, items = self.seen.shape
        return f"FittedRanker({self.model}, {users:,} users, {items:,} items)"

    def summary(self) -> str:
        rule = "" if self.threshold is None else f", rated {self.threshold:g} or more"
        run = f"; epoch {self.learned.epoch} ({self.learned.stop})" if self.learned.epoch else ""
        return f"{self.positives.nnz:,} positives{rule}{run}"

    @cached_property
    def _scores(self) -> Scores:
        return self.ranker.scorer(self.learned.state, self.positives)

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "_scores"}  # a closure

    def cells(self, pairs: LogSource, **reading: Any) -> Cells:
        return self.coding.cells(read_pairs(pairs, **reading))

    def score(self, cells: Cells) -> Floats:
        found, rows = np.full(len(cells), np.nan, np.float32), np.flatnonzero(cells.known)
        rows = rows[np.argsort(cells.user[rows], kind="stable")]
        user = cells.user[rows]
        for block in blocks(np.unique(user), cells.shape[1]) if len(rows) else []:
            low, high = np.searchsorted(user, [block[0], block[-1] + 1])
            place, part = np.searchsorted(block, user[low:high]), rows[low:high]
            found[part] = self._scores(block)[place, cells.item[part]]
        return found

    def predict(self, pairs: LogSource, **reading: Any) -> Floats:
        """A score for each row, in order, which compares items for one user. NaN if unknown."""
        return self.score(warn_unknown(self.cells(pairs, **reading), "no score"))

    def seconds(self, at: object) -> float:
        """The time that `at` names; NaN if it names none."""
        if at is None or at == ANY:
            return np.nan
        time = read_time(at, self.coding.clock.zone).timestamp
        assert time is not None
        return float(time[0])

    def more_rows(self, rows: LogSource, **reading: Any) -> Log:
        """Read rows whose values mean what those of its log did."""
        return read_held_out(rows, self.meaning, **{"zone": self.coding.clock.zone} | reading)

    def _with(self, log: Log, users: Iterable[object]) -> tuple[Coding, History]:
        """Those of these users who have a known item: their rows so far, and then the log's."""
        if lacking := int((self.coding.cells(log).item == UNKNOWN).sum()):
            text = f"the model lacks the item of {lacking:,} of the history's {len(log):,} rows"
            warnings.warn(f"{text}; those rows are left out", Fallback, 3)
        asked = asked_users(users)
        stored = codes_of(self.coding.user_ids, asked.user_ids)
        coding = replace(self.coding, user_ids=asked.user_ids)
        rows = self.history.of_users(stored).followed_by(History.of(log, coding, self.threshold))
        kept = np.unique(rows.user)
        assert asked.originals is not None
        labels = asked.originals[0][kept], self.coding.labels[1]
        return replace(coding, user_ids=asked.user_ids[kept], originals=labels), rows.of_users(kept)

    def recommend(
        self,
        k: int = 20,
        users: Iterable[object] | None = None,
        at: object = None,
        *,
        history: LogSource | None = None,
        items: ItemSource | None = None,
        repeats: bool = False,
    ) -> pd.DataFrame:
        """Each user's `k` best items: user, rank, item and score.

        Args:
            users: by default all of the log's, or of `history`.
            at: by default just after the log ends. An earlier time gives the trends and the items
                of that time, and "any" gives lists for no particular time.
            history: more rows, of new users or known ones. They are used with no refit.
            items: the only candidates, as ids or a table.
            repeats: whether a list may hold what its user already had.
        """
        ranker, state, coding, rows = self.ranker, self.learned.state, self.coding, self.history
        allowed, so_far = candidates(coding, items), rows
        if at is not None:
            so_far = until(rows, time := self.seconds(at))
            if rows.timed and not so_far.timed:
                raise InputError(f"--at (at=) is {at!r}, and the log had hardly begun by then")
            if (timely := ranker.for_time(state, rows, time)) is None and not np.isnan(time):
                raise InputError(f"{self.model} does not model time; leave out --at (at=)")
            state, allowed = timely or state, allowed & (popularity(so_far.seen) > 0)
        if history is not None:
            log = self.more_rows(history)
            users = log.to_frame()["user"].unique() if users is None else users
            coding, rows = self._with(log, users := asked_users(users).to_frame()["user"])
            state = ranker.for_users(state, rows)
        usual = state is self.learned.state and history is None
        scores = self._scores if usual else ranker.scorer(state, rows.positives)
        masked = csr_array(rows.shape) if repeats else rows.seen
        popular = partial(popularity, self.seen) if at == ANY else partial(popular_now, so_far)
        return recommendations(scores, coding, masked, k, users, allowed, popular)

    def save(self, path: str | Path) -> None:
        """Write one file that holds everything `load` needs."""
        self.file().write(path)

    def file(self) -> ModelFile:
        about = {
            "settings": self.settings,
            "threshold": self.threshold,
            "values": self.meaning.kind,
            "zone": self.coding.clock.zone,
            "run": {"epoch": self.learned.epoch, "stop": self.learned.stop},
        }
        pairs = {"seen": self.seen, "positives": self.positives}
        times = self.history.time if self.history.timed else None
        return ModelFile(self.model, self.coding, self.learned.state, pairs, about, times)

    @classmethod
    def restored(cls, saved: ModelFile, model: str | type) -> Self:
        if saved.format < 3 and issubclass(ranker_class(model), Blend):
            saved = migrated_blend(saved)
        return cls(
            saved.model,
            build(model, saved.about["settings"]),
            replace(saved.coding, clock=Clock(zone=saved.about.get("zone", "UTC"))),
            Learned(saved.state, **saved.about["run"]),
            History.of_pairs(saved.pairs["seen"], saved.pairs["positives"], saved.times),
            Meaning(saved.about.get("values", "none"), saved.about["threshold"]),
        )


def new_positives(valid: Log, log: Log, threshold: float | None) -> csr_array:
    """The validation positives whose user and item are in the log, and whose pair is not."""
    coding = Coding.of(log, Clock())
    held = coded(valid.take(is_positive(valid, threshold)), coding)
    return held - held.multiply(coded(log, coding))


def fit_ranker(
    log: Log,
    model: str | type,
    valid: Log | None,
    threshold: float | None,
    zone: str,
    seed: int,
    trials: int,
    on_epoch: Callable[[], object],
    settings: dict[str, Any],
) -> FittedRanker:
    ranker, coding = build(model, settings), Coding.of(log, Clock(zone=zone))
    ranker.check_memory(log)
    threshold = chosen_threshold(log, threshold)
    liked(log, threshold)  # refuses a log without positives
    rows = History.of(log, coding, threshold)
    held = None if valid is None else new_positives(valid, log, threshold)
    if held is not None and not held.nnz:
        raise InputError("no validation positive is a new pair of a known user and item")
    data = Feedback(rows.positives, held, on_epoch, rows=rows)
    if trials:
        out = np.random.default_rng(seed).random(len(rows)) < 0.1
        trial = data if held is not None else Feedback.trial(rows.take(~out), rows.take(out))
        if not len(trial.valid_users):
            raise InputError("the log has too few positives to hold some out for trials")

        def error(point: dict[str, Any]) -> float:
            own = build(model, point)
            own.check_memory(log)
            return -trial.ndcg(own.scorer(trial.fitted(own, seed).state, trial.train))

        ranker = build(model, tuned(ranker.space, vars(ranker), settings, trials, error))
    learned = data.fitted(ranker, seed)
    meaning = replace(log.meaning, threshold=threshold)
    return FittedRanker(class_name(model), ranker, coding, learned, rows, meaning)
