"""The default for a log with ratings: our best rating model and our best ranker, as one model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from recsys_core.data.log import Log
from recsys_core.data.reading import LogSource
from recsys_core.ranking.fitted import FittedRanker
from recsys_core.rating.fitted import Fitted
from recsys_core.storage import ModelFile

RANKER = "ranker."  # the prefix of the ranker's arrays in the file


@dataclass(frozen=True, eq=False, repr=False)
class FittedWithRanker(Fitted):
    """It predicts ratings as `Fitted` does, and `ranker` makes its lists."""

    ranker: FittedRanker

    def __repr__(self) -> str:
        users, items, _ = self.coding.shape
        return f"Fitted({self.model} and {self.ranker.model}, {users:,} users, {items:,} items)"

    def summary(self) -> str:
        return f"{super().summary()}; lists from {self.ranker.summary()}"

    def more_rows(self, rows: LogSource, **reading: Any) -> Log:
        return self.ranker.more_rows(rows, **reading)

    def recommend(
        self, k: int = 20, users: Iterable[object] | None = None, at: object = None, **serving: Any
    ) -> pd.DataFrame:
        """The ranker's lists. Without times in its log, they are the same `at` any time."""
        self.ranker.seconds(at)  # refuses what is not a time
        return self.ranker.recommend(k, users, at if self.ranker.history.timed else None, **serving)

    def file(self) -> ModelFile:
        own, other = super().file(), self.ranker.file()
        state = own.state | {RANKER + name: part for name, part in other.state.items()}
        about = own.about | {"ranker": other.about | {"model": other.model}}
        pairs = other.pairs | {"sample": self.seen > self.ranker.seen}
        return replace(own, state=state, pairs=pairs, about=about, times=other.times)

    @classmethod
    def restored(cls, saved: ModelFile, model: str | type, device: str) -> Self:
        own, about = dict(saved.state), saved.about["ranker"]
        state = {n.removeprefix(RANKER): own.pop(n) for n in saved.state if n.startswith(RANKER)}
        other = replace(saved, model=about["model"], state=state, about=about)
        seen = saved.pairs["seen"] + saved.pairs.get("sample", 0)
        rater = Fitted.restored(replace(saved, state=own, pairs={"seen": seen}), model, device)
        return cls(**vars(rater), ranker=FittedRanker.restored(other, other.model))
