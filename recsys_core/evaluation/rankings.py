"""Score any recommender by user and item subgroups, under the user's own ids."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Doubles
from recsys_core.data.cells import UNKNOWN, Cells, Coding
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.positives import coded, liked, matrix
from recsys_core.data.splits import is_future
from recsys_core.errors import InputError
from recsys_core.evaluation.gains import figures, gains, pair_gains
from recsys_core.evaluation.lists import Scores, top_k
from recsys_core.evaluation.subgroups import (
    AXES,
    FIFTHS,
    TIME,
    axes,
    busyness,
    equal_groups,
    side_of,
)
from recsys_core.evaluation.summary import group_sums, group_table, random_folds

NEW = "new_users"
MUCH = 0.1  # a share of the test, or of the lists, that a reader must be told about


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`users` and `items` hold each one's two axes and its NDCG or MDG, NaN without a test pair.

    `pairs` holds each test positive's discounted gain and, given times, how busy its time was.
    `cold` counts the test positives that were left out, since training lacks their user or item,
    and `shared` those that were left out, since training has their pair.

    `new_users` holds the NDCG of those whom training lacks, who are scored apart. `overall` has
    NDCG, MDG, Recall, Precision, Coverage and Gini at each k, for known users and for new ones.
    The other tables are at the largest k, which is `k`.
    """

    users: pd.DataFrame
    items: pd.DataFrame
    pairs: pd.DataFrame
    k: int
    threshold: float | None
    cold: int
    shared: int
    new_users: pd.DataFrame
    overall: pd.DataFrame

    def _table(self, axis: str) -> pd.DataFrame:
        return {"user": self.users, "item": self.items, "time": self.pairs}[side_of(axis)]

    def sums(self, axis: str, group: NDArray | None = None, groups: int = len(FIFTHS)) -> Doubles:
        """`summary.group_sums` of the axis's metric: by its fifths, or by another `group`."""
        table, fold = self._table(axis), None
        if axis == TIME:  # one user's pairs are not independent, so they share a fold
            fold = random_folds(len(self.users))[self.users.index.get_indexer(table["user"])]
        if group is None:
            group = equal_groups(table[axis].to_numpy())
        return group_sums(table.iloc[:, -1].to_numpy(), group, groups, fold)

    def new_sums(self) -> Doubles:
        """The same for new users, as one group."""
        return group_sums(self.new_users["NDCG"].to_numpy(), np.zeros(len(self.new_users), int), 1)

    def subgroups(self) -> pd.DataFrame:
        """The mean of each fifth on each axis, with its count and a 95% margin."""
        tables = []
        for axis in (*AXES, TIME) if TIME in self.pairs else AXES:
            metric = f"{self._table(axis).columns[-1]}@{self.k}"
            tables.append(group_table(self.sums(axis)).assign(axis=axis, metric=metric))
        if len(self.new_users):
            table = group_table(self.new_sums(), ["all"])
            tables.append(table.assign(axis=NEW, metric=f"NDCG@{self.k}"))
        columns = ["axis", "group", "metric", "value", "margin", "count"]
        return pd.concat(tables, ignore_index=True)[columns]


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A training log and the test positives, ready to score any number of recommenders.

    `future` says that the test came after training. `new` scores the users whom training lacks.
    """

    coding: Coding
    seen: csr_array
    positives: csr_array
    pairs: Cells
    busy: Doubles | None
    threshold: float | None
    cold: int
    shared: int
    future: bool = False
    new: Evaluator | None = None

    @classmethod
    def of(cls, train: Log, test: Log, threshold: float | None, whole: Log | None = None) -> Self:
        """`whole` is `train` with any rows that were set aside for tuning."""
        coding, held = Coding.of(train, Clock()), liked(test, threshold)
        seen, cells = coded(train, coding), coding.cells(held)
        if not cells.known.any():
            raise InputError("no test pair has both its user and its item in the training log")
        shared = cells.among(seen if whole is None else coded(whole, coding))
        if not (kept := cells.known & ~shared).any():
            raise InputError("every test pair is also in the training log")
        future, positives = is_future(test, train), coded(liked(train, threshold), coding)
        busy = busyness(test if future else train, held.take(kept))
        left = int((~cells.known).sum()), int(shared.sum())
        new = cls._newcomers(held.take((cells.user == UNKNOWN) & (cells.item != UNKNOWN)), coding)
        return cls(coding, seen, positives, cells.take(kept), busy, threshold, *left, future, new)

    @classmethod
    def _newcomers(cls, held: Log, known: Coding) -> Self | None:
        if not len(held):
            return None
        own = Coding.of(held, Clock())
        labels = own.labels[0], known.labels[1]
        coding = replace(known, user_ids=own.user_ids, originals=labels)
        nothing = csr_array(coding.shape[:2], dtype=np.float32)
        return cls(coding, nothing, nothing, coding.cells(held), None, None, 0, 0)

    def left_out(self, with_new: bool = True) -> str:
        """A sentence on the test positives that cannot be scored, if there are many."""
        total = len(self.pairs) + self.cold + self.shared
        cold = self.cold - (len(self.new.pairs) if self.new and with_new else 0)
        if cold + self.shared < MUCH * total:
            return ""
        return (
            f"{(cold + self.shared) / total:.0%} of the {total:,} test positives were left out: "
            f"{cold:,} have a user or item that training lacks, and {self.shared:,} are also "
            "in training."
        )

    def unknown(self, table: pd.DataFrame) -> str:
        """A sentence on the listed pairs that training lacks an id of, if there are many."""
        pairs = Log.from_frame(table[["user", "item"]])
        known = self.coding.cells(pairs).known
        share = 1 - np.mean(known | self.new.coding.cells(pairs).known if self.new else known)
        text = f"{share:.0%} of the listed pairs have a user or item that the training log lacks"
        return f"{text}, and cannot be hits." if share >= MUCH else ""

    @cached_property
    def axes(self) -> dict[str, Doubles]:
        return axes(self.positives)

    @cached_property
    def users(self) -> Codes:
        """Those with a test positive."""
        return np.unique(self.pairs.user)

    def ranked(self, scores: Scores, k: int) -> Codes:
        return top_k(scores, self.users, self.seen, k)[0]

    def listed(self, table: pd.DataFrame, k: int) -> Codes:
        """Lists from user, rank and item. Training pairs and repeats drop out; the rest move up."""
        pairs, seen = Log.from_frame(table[["user", "item"]]), self.seen
        cells = self.coding.cells(pairs)
        kept = cells.user != UNKNOWN
        if not kept.any():
            raise InputError("no user in the recommendations is in the training log")
        if not cells.known.any():
            raise InputError("no item in the recommendations is in the training log")
        kept &= ~cells.among(seen)
        rows = pd.DataFrame({"user": cells.user, "item": cells.item, "pair": pairs.pairs()})
        rows = rows.assign(rank=table["rank"].to_numpy())[kept].sort_values("rank", kind="stable")
        rows = rows.drop_duplicates("pair").groupby("user").head(k)
        top = np.full((seen.shape[0], k), -1, np.int32)
        top[rows["user"], rows.groupby("user").cumcount()] = rows["item"]
        return top[self.users]

    @cached_property
    def truth(self) -> csr_array:
        return matrix(self.pairs.user, self.pairs.item, self.seen.shape)

    def listed_new(self, table: pd.DataFrame, k: int) -> Codes | None:
        """The lists of new users, if the table has any."""
        pairs = Log.from_frame(table[["user", "item"]])
        if self.new is None or not self.new.coding.cells(pairs).known.any():
            return None
        return self.new.listed(table, k)

    def scored(self, top: Codes, new: Codes | None = None, ks: Iterable[int] = ()) -> Evaluation:
        """`top` has a row for each of `users`, and `new` for each new user."""
        newcomers, lists = pd.DataFrame({"NDCG": []}), {"known": (self, top)}
        if self.new is not None and new is not None:
            ndcg = gains(new, self.new.users, self.new.truth)[0]
            newcomers = pd.DataFrame({"NDCG": ndcg}, self.new.coding.labels[0])
            lists["new"] = self.new, new
        overall = {
            (who, k): figures(found[:, :k], own.users, own.truth)
            for who, (own, found) in lists.items()
            for k in sorted({*ks} or {top.shape[1]})
        }
        coding, (user, item) = self.coding, (self.pairs.user, self.pairs.item)
        ndcg = np.full(len(coding.user_ids), np.nan)
        ndcg[self.users], mdg = gains(top, self.users, self.truth)
        users, items = coding.labels
        pairs = {"user": users[user], "item": items[item]}
        pairs |= {} if self.busy is None else {TIME: self.busy}
        return Evaluation(
            pd.DataFrame({a: self.axes[a] for a in AXES[:2]} | {"NDCG": ndcg}, users),
            pd.DataFrame({a: self.axes[a] for a in AXES[2:]} | {"MDG": mdg}, items),
            pd.DataFrame(pairs | {"DG": pair_gains(top, np.searchsorted(self.users, user), item)}),
            top.shape[1],
            self.threshold,
            self.cold,
            self.shared,
            newcomers,
            pd.DataFrame(overall).T.rename_axis(["users", "k"]),
        )


def list_length(table: pd.DataFrame) -> int:
    """That of the longest list in a table of user, rank and item."""
    return int(table.groupby("user")["item"].nunique().max())
