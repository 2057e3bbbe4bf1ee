"""Time ids: seven equal bins (the paper's S1) or the weekday (S2)."""

from dataclasses import dataclass
from typing import Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from recsys_core.arrays import Codes, Floats
from recsys_core.data.log import Log
from recsys_core.errors import InputError

BINS = 7
ANY_TIME = -1  # a weekday that is not known: predictions average over the week


@dataclass(frozen=True)
class Clock:
    """Maps Unix seconds to time ids.

    Under `bins`, `edges` holds the start of each bin after the first, so no edges means one time
    id. A later time, or none, falls in the last bin. Under `weekday`, Monday in `zone` is 0.
    """

    kind: Literal["bins", "weekday"] = "bins"
    edges: tuple[float, ...] = ()
    zone: str = "UTC"

    def __post_init__(self) -> None:
        if self.kind not in ("bins", "weekday"):
            raise InputError(f"time must be 'bins' or 'weekday', not {self.kind!r}")
        try:
            ZoneInfo(self.zone)
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise InputError(
                f"unknown time zone {self.zone!r}; use a name such as Europe/Paris"
            ) from error

    @classmethod
    def spanning(cls, first: float, last: float, bins: int = BINS) -> Self:
        """Equal-width bins from `first` to `last`."""
        if first == last:
            return cls()
        return cls("bins", tuple(first + (last - first) * k / bins for k in range(1, bins)))

    @classmethod
    def of(cls, log: Log, kind: Literal["bins", "weekday"] = "bins", zone: str = "UTC") -> Clock:
        """The clock for a log. A log without times has one time id."""
        clock = cls(kind, zone=zone)
        if log.timestamp is None or np.isnan(log.timestamp).all():
            if kind == "weekday":
                raise InputError("weekdays need a time column, and this log has none")
            return clock
        if kind == "weekday":
            return clock
        return cls.spanning(float(np.nanmin(log.timestamp)), float(np.nanmax(log.timestamp)))

    @property
    def size(self) -> int:
        return 7 if self.kind == "weekday" else len(self.edges) + 1

    def days(self, log: Log) -> Floats:
        """Whole days in `zone` since 1970 began; NaN for a row without a time."""
        seconds = np.full(len(log), np.nan) if log.timestamp is None else log.timestamp
        if self.zone != "UTC":
            local = pd.to_datetime(np.floor(seconds), unit="s", utc=True).tz_convert(self.zone)
            seconds = (
                (local.tz_localize(None) - pd.Timestamp(0, unit="s")).total_seconds().to_numpy()
            )
        return np.floor(seconds / 86400).astype(np.float32)

    def ids(self, log: Log) -> Codes:
        if self.kind == "weekday":  # 1970 began on a Thursday
            return np.nan_to_num((self.days(log) + 3) % 7, nan=ANY_TIME).astype(np.int32)
        seconds = np.full(len(log), np.nan) if log.timestamp is None else log.timestamp
        ids = np.full(len(log), len(self.edges), np.int32)
        for edge in self.edges:  # several times faster than a binary search, for few edges
            ids -= seconds < edge
        return ids
