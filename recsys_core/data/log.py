"""An interaction log, with ids kept as the text they were given in."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys_core.arrays import Codes, Doubles
from recsys_core.data.meaning import Meaning

UNDECIDED = Meaning()


@dataclass(frozen=True, eq=False)
class Log:
    """Rows of (user, item, rating, timestamp, propensity); the last three are optional.

    `user` and `item` are positions in `user_ids` and `item_ids`. Timestamps are Unix seconds,
    NaN where a row has none. A rating is NaN where an item was seen and not rated. `merged` counts
    the rows that `without_repeats` removed.
    """

    user_ids: pd.Index
    item_ids: pd.Index
    user: Codes
    item: Codes
    rating: Doubles | None = None
    timestamp: Doubles | None = None
    merged: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    """Where each role was read from."""
    meaning: Meaning = UNDECIDED
    """Decided once, for the whole log. Its parts keep it."""
    notes: tuple[str, ...] = ()
    """What reading left out."""
    originals: tuple[pd.Index, pd.Index] | None = None
    """The two id tables as a frame gave them, such as numbers."""
    propensity: Doubles | None = None
    """The chance that each row had of entering the log."""

    def __post_init__(self) -> None:
        if self.meaning is UNDECIDED or self.rating is None:
            object.__setattr__(self, "meaning", Meaning.of(self.rating))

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
        users, items = self.originals or (self.user_ids, self.item_ids)
        columns = {
            "user": users[self.user],
            "item": items[self.item],
            "rating": self.rating,
            "timestamp": self.timestamp,
            "propensity": self.propensity,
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
            propensity=None if self.propensity is None else self.propensity[rows],
        )

    def rated(self) -> Self:
        """Without the rows that were seen and not rated."""
        unrated = self.rating is not None and np.isnan(self.rating)
        return self.take(~np.asarray(unrated)) if np.any(unrated) else self

    def pairs(self) -> NDArray[np.int64]:
        """One number per row, equal for rows of the same user and item."""
        return self.user.astype(np.int64) * len(self.item_ids) + self.item

    def without_repeats(self) -> Self:
        """Keep the latest row of each (user, item) pair; among equal times, the last listed.

        A row that was not rated, or not clicked, gives way to one that was.
        """
        if np.diff(np.sort(self.pairs())).all():
            return self
        pairs = pd.Index(self.pairs())
        times = np.zeros(len(self)) if self.timestamp is None else self.timestamp
        order = np.argsort(np.nan_to_num(times, nan=-np.inf), kind="stable")
        if self.rating is not None:
            telling = self.rating > (-np.inf if self.meaning.kind == "ratings" else 0)
            order = order[np.argsort(telling[order], kind="stable")]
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
        rating = pd.Series(self.rating, dtype=float).dropna()
        for name in ("mean", "min", "max"):
            found[f"rating_{name}"] = float(rating.agg(name)) if len(rating) else None
        times = pd.Series(self.timestamp, dtype=float).dropna()
        for name, time in {"first_time": times.min(), "last_time": times.max()}.items():
            found[name] = pd.Timestamp(time, unit="s", tz="UTC").isoformat() if len(times) else None
        return found

    def understood(self) -> str:
        """One line: the columns that were used and left, and what the values mean."""
        used = ", ".join(f"{role} ({column})" for role, column in self.columns.items())
        return "; ".join([f"used {used}"] * bool(used) + [*self.notes])

    def digest(self) -> str:
        """A hash of the rows, in order."""
        rows = pd.util.hash_pandas_object(self.to_frame(), index=False)
        return hashlib.sha256(rows.to_numpy().tobytes()).hexdigest()
