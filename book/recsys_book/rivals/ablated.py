"""Our default ranker, kept from part of what a log says."""

from dataclasses import dataclass

from recsys_core.learning import Learned
from recsys_core.ranking.base import Feedback
from recsys_core.ranking.blend import Blend


@dataclass(frozen=True, kw_only=True)
class WithoutTimes(Blend):
    def fit(self, data: Feedback, seed: int) -> Learned:
        return self.narrowed(Blend).fit(Feedback(data.train, data.valid), seed)


@dataclass(frozen=True, kw_only=True)
class WithoutLowRatings(Blend):
    def fit(self, data: Feedback, seed: int) -> Learned:
        rows = data.history.take(data.history.liked)
        return self.narrowed(Blend).fit(Feedback(data.train, data.valid, rows=rows), seed)
