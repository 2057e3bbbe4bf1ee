"""`evaluate`, for a user's own recommender and files."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from recsys_core.arrays import Floats
from recsys_core.data.cells import refuse_seen
from recsys_core.data.log import Log
from recsys_core.data.reading import LogSource, read_held_out, read_log
from recsys_core.data.side_tables import TableSource, read_lists
from recsys_core.errors import Fallback, InputError, LeftOut
from recsys_core.evaluation.gains import K
from recsys_core.evaluation.lists import ANY
from recsys_core.evaluation.rankings import Evaluation, Evaluator, list_length


def _lists_of(model: Any, evaluator: Evaluator, test: Log, k: int) -> pd.DataFrame:
    """One of our models lists the tested users alone, and for the time that the test covers."""
    if not hasattr(model, "coding"):
        return model.recommend(k)
    coding, new = evaluator.coding, evaluator.new
    refuse_seen(model, model.coding.cells(test.take(~coding.cells(test).among(evaluator.seen))))
    users = [*coding.user_ids[evaluator.users], *(new.coding.user_ids if new else ())]
    at = None if evaluator.future or test.timestamp is None else ANY
    with warnings.catch_warnings(action="ignore", category=Fallback):
        return model.recommend(k, users, at)


def evaluate(
    recommender: TableSource | Callable[[pd.Index, pd.Index], ArrayLike] | Any,
    train: LogSource,
    test: LogSource,
    k: int | Sequence[int] | None = None,
    threshold: float | None = None,
) -> Evaluation:
    """Score lists over the whole training catalogue, with training pairs masked.

    `recommender` is a fitted model; a table of user, rank and item; or a function from user ids
    and item ids to a users x items array of scores. A user without a list scores 0. Where the logs
    have ratings, those of at least `threshold` are the positives. `k` is one length or several: by
    default 20, or the length of a table's lists if they are shorter.
    """
    ks = [] if k is None else np.ravel(k).tolist()
    if k is not None and not (ks and all(isinstance(n, int) and n >= 1 for n in ks)):
        raise InputError(f"k must be at least 1, and whole, not {k!r}")
    known = read_log(train)
    held = read_held_out(test, known.meaning)
    threshold = known.meaning.threshold if threshold is None else threshold
    evaluator = Evaluator.of(known, held, threshold)
    coding, most = evaluator.coding, min(max(ks, default=K), evaluator.seen.shape[1])
    notes, table, new = [], None, None
    if hasattr(recommender, "recommend"):
        table = read_lists(_lists_of(recommender, evaluator, held, most))
    elif not callable(recommender):
        table = read_lists(recommender)
        notes.append(evaluator.unknown(table))
        if (length := list_length(table)) < most and ks:
            notes.append(f"The lists have at most {length} items, and are scored at k = {max(ks)}.")
        most = most if ks else min(most, length)
    function: Any = recommender

    def scores(codes: NDArray) -> Floats:
        return np.array(function(coding.user_ids[codes], coding.item_ids), np.float32)

    if table is not None:
        new = evaluator.listed_new(table, most)
    for note in filter(None, [evaluator.left_out(new is not None), *notes]):
        warnings.warn(note, LeftOut, stacklevel=2)
    top = evaluator.ranked(scores, most) if table is None else evaluator.listed(table, most)
    return evaluator.scored(top, new, ks)
