"""An interaction log, with ids kept as the text they were given in."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys_core.arrays import Codes, Doubles


@dataclass(frozen=True, eq=False)
class Log:
    """Rows of (user, item, rating, timestamp); the last two are optional.

    `user` and `item` are positions in `user_ids` and `item_ids`. Timestamps are Unix seconds,
    NaN where a row has none. `merged` counts the rows that `without_repeats` removed, and
    `columns` says where each role was read from.
    """

    user_ids: pd.Index
    item_ids: pd.Index
    user: Codes
    item: Codes
    rating: Doubles | None = None
    timestamp: Doubles | None = None
    merged: int = 0
    columns: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Code a clean frame: `user` and `item`, and numeric `rating` and `timestamp` if any."""
        user, user_ids = pd.factorize(frame["user"])
        item, item_ids = pd.factorize(frame["item"])
        rating, timestamp = (
            frame[name].to_numpy(np.float64, copy=True) if name in frame else None
            for name in ("rating", "timestamp")
        )
        return cls(
            pd.Index(user_ids).astype(str),
            pd.Index(item_ids).astype(str),
            user.astype(np.int32),
            item.astype(np.int32),
            rating,
            timestamp,
        )

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"Log({len(self):,} rows)"

    def to_frame(self) -> pd.DataFrame:
        columns = {
            "user": self.user_ids[self.user],
            "item": self.item_ids[self.item],
            "rating": self.rating,
            "timestamp": self.timestamp,
        }
        return pd.DataFrame({name: rows for name, rows in columns.items() if rows is not None})

    def take(self, rows: NDArray) -> Self:
        """The rows picked by a mask or by position. The id tables are shared, not pruned."""
        return replace(
            self,
            user=self.user[rows],
            item=self.item[rows],
            rating=None if self.rating is None else self.rating[rows],
            timestamp=None if self.timestamp is None else self.timestamp[rows],
        )

    def pairs(self) -> NDArray[np.int64]:
        """One number per row, equal for rows of the same user and item."""
        return self.user.astype(np.int64) * len(self.item_ids) + self.item

    def without_repeats(self) -> Self:
        """Keep the latest row of each (user, item) pair; among equal times, the last listed."""
        if np.diff(np.sort(self.pairs())).all():
            return self
        pairs = pd.Index(self.pairs())
        times = np.zeros(len(self)) if self.timestamp is None else self.timestamp
        order = np.argsort(np.nan_to_num(times, nan=-np.inf), kind="stable")
        kept = np.sort(order[~pairs[order].duplicated(keep="last")])
        return replace(self.take(kept), merged=self.merged + len(self) - len(kept))

    def summary(self) -> dict[str, Any]:
        """Counts, the ratings' mean and range, and the first and last time in ISO 8601."""
        found: dict[str, Any] = {
            "users": int(np.count_nonzero(np.bincount(self.user))),
            "items": int(np.count_nonzero(np.bincount(self.item))),
            "interactions": len(self),
            "merged": self.merged,
        }
        for name in ("mean", "min", "max"):
            value = None if self.rating is None else float(getattr(self.rating, name)())
            found[f"rating_{name}"] = value
        times = pd.Series(self.timestamp, dtype=float).dropna()
        for name, time in {"first_time": times.min(), "last_time": times.max()}.items():
            found[name] = pd.Timestamp(time, unit="s", tz="UTC").isoformat() if len(times) else None
        return found

    def digest(self) -> str:
        """A hash of the rows, in order."""
        rows = pd.util.hash_pandas_object(self.to_frame(), index=False)
        return hashlib.sha256(rows.to_numpy().tobytes()).hexdigest()
