"""Each user's top k over the whole catalogue, a block of users at a time."""

import warnings
from collections.abc import Callable, Iterable
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Codes, Floats
from recsys_core.data.cells import UNKNOWN, Coding, codes_of
from recsys_core.data.log import Log
from recsys_core.data.reading import read_pairs
from recsys_core.data.side_tables import ItemSource, read_items
from recsys_core.errors import Fallback, InputError
from recsys_core.kernels.threads import both_halves
from recsys_core.kernels.top_k import select
from recsys_core.memory import require

ANY = "any"  # as `at`: no particular time, which is what a random split tests
BLOCK = 2**21  # scores held at a time
# From user codes to a new array with a row of scores over all items for each.
Scores = Callable[[Codes], Floats]


def blocks(users: NDArray, columns: int) -> list[NDArray]:
    return np.array_split(users, max(1, min(len(users), -(-len(users) * columns // BLOCK))))


def top_k(scores: Scores, users: NDArray, masked: csr_array, k: int) -> tuple[Codes, Floats]:
    """The best unmasked items and their scores. Ties go to the lower code; -1 fills any gap."""
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}")
    count = masked.shape[1]
    items = np.empty((len(users), min(k, count)), np.int32)
    best, own = np.empty(items.shape, np.float32), masked[users]

    def rank(rows: NDArray) -> None:
        found = np.require(scores(users[rows].astype(np.int32)), np.float32, ["C", "W"])
        if found.shape != (len(rows), count):
            raise InputError(f"scores must have the shape {(len(rows), count)}, not {found.shape}")

        def work(half: int) -> None:
            low, high = half * len(rows) // 2, (half + 1) * len(rows) // 2
            at = slice(rows[0] + low, rows[0] + high)
            if select(found[low:high], own.indptr[at.start :], own.indices, items[at], best[at]):
                raise InputError("some scores are NaN")

        both_halves(work, found.size // 16)

    for rows in blocks(np.arange(len(users)), count) if len(users) else []:
        rank(rows)
    return items, best


def asked_users(users: Iterable[object]) -> Log:
    """A row for each of these ids."""
    wanted = [users] if isinstance(users, str | Integral) else list(users)
    return read_pairs(pd.DataFrame({"user": pd.Series(wanted, dtype=object), "item": "-"}))


def candidates(coding: Coding, items: ItemSource | None) -> NDArray[np.bool_]:
    """A mask of the items that lists may hold."""
    if items is None:
        return np.ones(len(coding.item_ids), bool)
    codes = codes_of(coding.item_ids, ids := read_items(items))
    if (missing := codes == UNKNOWN).all():
        raise InputError("the model knows none of the items in --items (items=)")
    if missing.any():
        text = f"the model lacks {missing.sum():,} of these items, such as {ids[missing][0]!r}"
        warnings.warn(f"{text}; they are left out", Fallback, 3)
    return np.isin(np.arange(len(coding.item_ids)), codes)


def recommendations(
    scores: Scores,
    coding: Coding,
    masked: csr_array,
    k: int,
    users: Iterable[object] | None,
    allowed: NDArray[np.bool_],
    popular: Callable[[], NDArray],
) -> pd.DataFrame:
    """User, rank, item and score. An unknown user gets the most `popular` items, with no score."""
    names, codes = coding.labels[0], np.arange(len(coding.user_ids), dtype=np.int32)
    if users is not None:
        codes = coding.cells(asked := asked_users(users)).user
        names = pd.Index(asked.to_frame()["user"], dtype=object).to_numpy(copy=True)
        names[codes != UNKNOWN] = coding.labels[0][codes[codes != UNKNOWN]]
        names = pd.Index(names).infer_objects() if UNKNOWN in codes else coding.labels[0][codes]
    k = min(k, int(allowed.sum()))
    require(100 * len(codes) * k, "this table", "lower k, or name fewer users")
    chosen = scores if allowed.all() else lambda users: np.where(allowed, scores(users), -np.inf)
    found = top_k(chosen, codes[known := codes != UNKNOWN], masked, k)
    items, best = (np.empty((len(codes), k), part.dtype) for part in found)
    items[known], best[known] = found
    if not known.all():
        order = np.argsort(-popular(), kind="stable")
        items[~known], best[~known] = order[allowed[order]][:k], np.nan
        text = (
            f"the model lacks {(~known).sum():,} of these users, such as {str(names[~known][0])!r}"
        )
        warnings.warn(f"{text}; they get popular items, with no score", Fallback, 3)
    row, rank = np.nonzero(items >= 0)
    return pd.DataFrame(
        {
            "user": names[row],
            "rank": rank + 1,
            "item": coding.labels[1][items[row, rank]],
            "score": best[row, rank],
        }
    )
