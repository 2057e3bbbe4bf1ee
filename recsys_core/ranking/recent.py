"""The baseline for the future: what has been popular lately."""

from dataclasses import dataclass

import numpy as np

from recsys_core.arrays import Floats, State
from recsys_core.data.history import History
from recsys_core.errors import InputError
from recsys_core.learning import Learned
from recsys_core.ranking.base import Feedback, popularity
from recsys_core.ranking.linear import Popular
from recsys_core.ranking.timeline import past_and_future, recent_counts, until
from recsys_core.settings import number

USUAL = 0.03  # the half-life where nothing can tune one
HALF_LIVES = (USUAL, 0.001, 0.003, 0.01, 0.1, 0.3, 3.0)


def popular_now(history: History) -> Floats:
    """What an unknown user gets: recent positives or, without times, each item's rows."""
    return recent_counts(history, USUAL) if history.timed else popularity(history.seen)


@dataclass(frozen=True, kw_only=True)
class Recent(Popular):
    """Each item's positives, with older ones counting for less; the same for every user."""

    half_life: float | None = number(None, 1e-4, none=True)
    """The share of the log's rows over which a positive's weight halves.

    None: the best of seven, by NDCG on `valid` or else on the latest tenth of the rows.
    """

    def _tuned(self, data: Feedback) -> float:
        if data.valid is None:
            data = Feedback.trial(*past_and_future(data.history))
        if not len(data.valid_users):
            return USUAL

        def ndcg(half_life: float) -> float:
            state: State = {"counts": recent_counts(data.history, half_life)}
            return data.ndcg(self.scorer(state, data.train))

        return max(HALF_LIVES, key=ndcg)

    def fit(self, data: Feedback, seed: int) -> Learned:
        if not data.history.timed:
            raise InputError("recent needs a time column with two different times; use popular")
        half_life = self.half_life or self._tuned(data)
        counts = recent_counts(data.history, half_life)
        return Learned({"counts": counts, "half_life": np.array([half_life])})

    def for_time(self, state: State, history: History, time: float) -> State:
        return state | {"counts": recent_counts(until(history, time), state["half_life"][0])}
