"""Rows as models see them: (user, item, time id) cells, coded against the training log."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Floats
from recsys_core.data.clock import ANY_TIME, Clock
from recsys_core.data.log import Log
from recsys_core.errors import Fallback, InputError

UNKNOWN = -1  # the code of a user or item that training lacks
TINY = 1e-12  # the least propensity, which keeps its inverse finite


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells of a users x items x times `shape`. The last three fields are empty if not known."""

    user: Codes
    item: Codes
    time: Codes
    shape: tuple[int, int, int]
    rating: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    day: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    propensity: Floats = field(default_factory=lambda: np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: NDArray | slice) -> Self:
        known = (p[rows] if len(p) else p for p in (self.rating, self.day, self.propensity))
        return type(self)(self.user[rows], self.item[rows], self.time[rows], self.shape, *known)

    @property
    def days(self) -> Floats:
        """Each cell's day, as `Clock.days` gives it."""
        return self.day if len(self.day) else np.full(len(self), np.nan, np.float32)

    def joined(self, other: Cells) -> Cells:
        """These cells followed by `other`. If both have ratings, those are kept, with the days."""
        cells = Cells(
            np.concatenate([self.user, other.user]),
            np.concatenate([self.item, other.item]),
            np.concatenate([self.time, other.time]),
            self.shape,
        )
        if len(self.rating) + len(other.rating) < len(cells):
            return cells
        rating, day = np.r_[self.rating, other.rating], np.r_[self.days, other.days]
        return replace(cells, rating=rating, day=day)

    @property
    def known(self) -> NDArray[np.bool_]:
        """Whether training has both the user and the item of each cell."""
        return (self.user != UNKNOWN) & (self.item != UNKNOWN)

    def among(self, pairs: csr_array) -> NDArray[np.bool_]:
        """Whether each cell's user and item are one of these pairs."""
        found = self.known
        if found.any():
            found[found] = pairs[self.user[found], self.item[found]] > 0
        return found

    def codes(self) -> NDArray[np.int64]:
        """Users, items and time ids as a 3 x cells array, of the type that torch indexes by."""
        return np.stack([self.user, self.item, self.time], dtype=np.int64)

    def pairs(self) -> NDArray[np.int64]:
        """One number per cell, equal for cells of the same known user and item."""
        return self.user.astype(np.int64) * self.shape[1] + self.item

    def pair_numbers(self) -> NDArray[np.int64]:
        """The same, with the distinct pairs numbered from 0."""
        return pd.factorize(self.pairs())[0]

    def item_time_counts(self) -> NDArray[np.int64]:
        """The paper's O: rows per (item, time id)."""
        _, items, times = self.shape
        flat = self.item.astype(np.int64) * times + self.time
        return np.bincount(flat, minlength=items * times).reshape(items, times)


def warn_unknown(cells: Cells, answer: str) -> Cells:
    if len(rows := np.flatnonzero(~cells.known)):
        count = f"{len(rows):,} of {len(cells):,} rows, the first being row {rows[0] + 1},"
        text = f"{count} have a user or item that the model lacks, and get {answer}"
        warnings.warn(text, Fallback, stacklevel=3)
    return cells


def refuse_seen(model: Any, test: Cells) -> None:
    """Refuse a model of ours whose own log held any of these test cells, under its coding."""
    if hasattr(model, "seen") and (count := test.among(model.seen).sum()):
        raise InputError(
            f"the model has seen {count:,} of the test pairs; fit it on the training log alone"
        )


def codes_of(known: pd.Index, asked: pd.Index) -> Codes:
    """Each asked id's code, or UNKNOWN. Exports vary, so a missing 12 matches 12.0, and back."""
    codes = known.get_indexer(asked).astype(np.int32)
    if (missing := codes == UNKNOWN).any():
        ids = asked[missing]
        bare = ids.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        codes[missing] = known.get_indexer(bare.where(~ids.str.fullmatch(r"\d+"), ids + ".0"))
    return codes


@dataclass(frozen=True, eq=False)
class Coding:
    """The users and items of a training log, and its clock."""

    user_ids: pd.Index
    item_ids: pd.Index
    clock: Clock
    originals: tuple[pd.Index, pd.Index] | None = None

    @classmethod
    def of(cls, train: Log, clock: Clock) -> Self:
        users = np.bincount(train.user, minlength=len(train.user_ids)) > 0
        items = np.bincount(train.item, minlength=len(train.item_ids)) > 0
        originals = train.originals and (train.originals[0][users], train.originals[1][items])
        return cls(train.user_ids[users], train.item_ids[items], clock, originals)

    @property
    def labels(self) -> tuple[pd.Index, pd.Index]:
        """The users and items as the log gave them, for the frames that go back."""
        return self.originals or (self.user_ids, self.item_ids)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.user_ids), len(self.item_ids), self.clock.size

    def cells(self, log: Log) -> Cells:
        cells = Cells(
            codes_of(self.user_ids, log.user_ids)[log.user],
            codes_of(self.item_ids, log.item_ids)[log.item],
            self.clock.ids(log),
            self.shape,
        )
        if log.timestamp is not None:
            cells = replace(cells, day=self.clock.days(log))
        if log.propensity is not None:
            cells = replace(cells, propensity=log.propensity.clip(TINY).astype(np.float32))
        if log.rating is None:
            return cells
        return replace(cells, rating=log.rating.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Selection:
    """The chance of each row's item given its user, and of its time id given both."""

    item: Floats
    time: Floats

    def take(self, rows: NDArray | slice) -> Selection:
        return Selection(self.item[rows], self.time[rows])


@dataclass(frozen=True, eq=False)
class Split:
    """Training, validation and test cells under one coding.

    `truth` holds the true selection probabilities of the training and validation rows, which only
    the simulator knows.
    """

    coding: Coding
    train: Cells
    valid: Cells
    test: Cells
    truth: tuple[Selection, Selection] | None = None

    @classmethod
    def of(cls, train: Log, valid: Log, test: Log, clock: Clock) -> Self:
        if not len(train):
            raise InputError("there are no rows to train on")
        if train.rating is None or valid.rating is None:
            raise InputError("rating models need a rating column, and this log has none")
        coding = Coding.of(train, clock)
        parts = [coding.cells(part.rated()) for part in (train, valid, test)]
        if undated := sum(int((part.time == ANY_TIME).sum()) for part in parts):
            raise InputError(f"{undated:,} rows have no time, so no weekday; use time bins")
        return cls(coding, parts[0], parts[1], parts[2])
