"""The default ranker: a tuned blend of unlike models, with a bonus for rare items."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.data.history import History
from recsys_core.errors import InputError
from recsys_core.evaluation.lists import Scores
from recsys_core.kernels.threads import one_blas_thread
from recsys_core.learning import Learned
from recsys_core.ranking import timeline
from recsys_core.ranking.base import Feedback, Ranker
from recsys_core.ranking.members import MEMBERS, Members, usable, user_side
from recsys_core.ranking.mix import Mix
from recsys_core.ranking.softmax import fit_softmax, joined
from recsys_core.ranking.tail import bonus, item_worth, user_worth
from recsys_core.settings import number

FASTEST = {"members": "ridge", "judges": 0, "tail": 0.0}
GAPS = 0.1  # of the rows are held out at random for tuning; half as many where the latest are too
# Where few users come back, those rows steady the weights for the future. A sample of users' rows
# count as this many hits, and at most as twice the latest ones.
STEADYING_USERS, STEADYING_HITS = 1000, 30
# The weight of items outside the top candidates, and the ridges on slopes and on products. The
# next stretch of time differs from the last, so the future gets more caution.
FAR_WEIGHT, RIDGE = 0.05, (30.0, 150.0)
FUTURE_FAR_WEIGHT, FUTURE_RIDGE = 0.1, (180.0, 1200.0)


@dataclass(frozen=True, kw_only=True)
class Blend(Ranker):
    """A blend of unlike models that estimates the chance of a hit, with a bonus for rare items.

    Prediction: ln P(hit) + ln(1 + tail x the worth of a hit to MDG over its worth to NDCG).
    Objective: each member has its own. P is a softmax over items of a quadratic in the members'
        scores and in traits of the item and the user, fitted to held-out positives.
    Source: this book.
    Unknown ids: get no score.
    """

    tail: float = number(1.0, 0)
    """The size of the bonus for rare items. 0 ranks by accuracy alone."""
    members: str = " ".join(MEMBERS)
    """The models to blend, separated by spaces or commas. Those that the log suits are used."""
    neighbours: int = number(150, 1, 2000)
    """The nearest items that each item keeps."""
    dim: int = number(192, 2, 1024)
    """The length of the vectors in `als`. Other members, and small logs, get shorter ones."""
    epochs: int = number(5, 1)
    """The epochs of `als`."""
    judges: int = number(8000, 0)
    """The most validation users who tune the blend's weights. 0: the members count equally."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._names or not set(self._names) <= set(MEMBERS):
            raise InputError(
                f"members must name some of {', '.join(MEMBERS)}, not {self.members!r}"
            )

    @property
    def _names(self) -> list[str]:
        return str(self.members).replace(",", " ").split()

    def held_bytes(self, users: int, items: int) -> float:
        vectors = 28 * min(self.dim, users // 4, items // 4) * (users + items)
        return vectors + 50 * self.neighbours * items + 90_000 * min(self.judges, users)

    def _trials(self, data: Feedback, seed: int) -> tuple[Feedback, Feedback | None]:
        """The rows that tune the weights: for any time and, where they differ, for the future."""
        past, future = data.history, None
        if data.valid is not None or not self.judges or data.train.nnz < 10:
            return data, None
        if past.timed:
            past, future = timeline.past_and_future(past)
        gaps = np.random.default_rng(seed).random(len(past)) < GAPS / (2 if future else 1)
        if not (kept := past.take(~gaps)).liked.any() or kept.timed != data.history.timed:
            return data, None
        later = Feedback.trial(kept, future) if future else None
        return Feedback.trial(kept, past.take(gaps)), later

    def _tuned(self, mix: Mix, gaps: Feedback, future: Feedback | None, seed: int) -> State:
        """`weights` make the lists, and `any_time` those for no particular time."""
        plain, timely = mix.start(False), mix.start(gaps.history.timed)
        found = {"weights": mix.linear(timely), "any_time": mix.linear(plain)}
        if gaps.valid is None or not self.judges or not gaps.valid.nnz:
            return found
        start, judges = (plain, 1 + self.judges // 3) if future else (timely, self.judges)
        usual = mix.choices(gaps, judges, start, FAR_WEIGHT, seed)
        found["any_time"] = fit_softmax(usual, start, mix.constant, RIDGE, seed)
        if future is None:
            found["weights"] = found["any_time"]
        elif len(future.valid_users):
            later = mix.choices(future, self.judges, timely, FUTURE_FAR_WEIGHT, seed)
            steady = mix.choices(gaps, STEADYING_USERS, timely, FUTURE_FAR_WEIGHT, seed)
            steady.hits[:] *= min(STEADYING_HITS, 2 * later.hits.sum()) / steady.hits.sum()
            both = joined([later, steady])
            found["weights"] = fit_softmax(both, timely, mix.constant, FUTURE_RIDGE, seed)
        return found

    def fit(self, data: Feedback, seed: int) -> Learned:
        if self.tail:
            return data.fitted(replace(self, tail=0.0), seed)
        if not (names := usable(self._names, data.history)):
            raise InputError(f"this log lacks the times or low ratings for {self.members!r}")
        members = Members(names, self.neighbours, self.dim, data.history, seed)
        # No member may have seen the rows that tune the weights. If those were held out here, the
        # members then train on every row for `later` more epochs.
        gaps, future = self._trials(data, seed)
        later = 0 if gaps is data else min(2, self.epochs)
        state = members.train(gaps.history, self.epochs - later // 2, data.on_epoch)
        with one_blas_thread():
            weights = self._tuned(Mix(names, state, gaps.train), gaps, future, seed)
        if later:
            state = members.train(data.history, later, data.on_epoch)
        state |= weights
        logits = self.scorer(state, data.train) if self.judges else None  # `tail` is 0 here
        return Learned(state | {"worth": item_worth(logits, data.history)})

    def scorer(self, state: State, train: csr_array) -> Scores:
        mix = Mix(self._names, state, train)
        logits, user = mix.combiner(state["weights"]), user_worth(train)

        def scores(users: NDArray) -> Floats:
            with one_blas_thread():
                found = logits(mix.members(users), users)
            if self.tail:
                found += bonus(user[users], np.float32(self.tail) * state["worth"])
            return found

        return scores

    def for_users(self, state: State, history: History) -> State:
        if "any_time" not in state:
            raise InputError("this model was saved before lists came from a history; fit it again")
        return state | user_side(state, history)

    def for_time(self, state: State, history: History, time: float) -> State | None:
        if "clock" not in state:
            return None
        if np.isnan(time):
            return state | {"weights": state["any_time"]}
        timing, items = timeline.item_timing(timeline.until(history, time)), state["items"].copy()
        items[:, -len(timing) :] = np.transpose(timing)
        return state | {"items": items}
