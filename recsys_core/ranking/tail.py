"""The default ranker's bonus for rare items.

A hit adds about 1 / sqrt(n) to the NDCG of a user with n items, and 1 / n to the MDG of an item
with n users. To maximise NDCG plus a multiple of MDG, rank by the chance of a hit times its worth.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from recsys_core.arrays import Floats
from recsys_core.data.history import History
from recsys_core.evaluation.gains import K, discount
from recsys_core.evaluation.lists import BLOCK, Scores, blocks, top_k
from recsys_core.ranking.base import popularity
from recsys_core.ranking.timeline import past_and_future

PRICE = 0.005  # the share of expected NDCG that the default bonus may cost
USERS = 300  # who set that price
MULTIPLES = 0.5 ** np.arange(10, -1, -1.0)


def user_worth(train: csr_array) -> Floats:
    return np.sqrt(np.diff(train.indptr).clip(1), dtype=np.float32)


def bonus(user: Floats, item: Floats) -> Floats:
    return np.log(1 + np.outer(user, item))


def item_worth(logits: Scores | None, history: History) -> Floats:
    """1 / n for each item, in a unit that costs PRICE under the chances that `logits` give.

    At most, and without `logits`, the bonus doubles the chance for the median user and item.
    """
    counts, sizes = popularity(history.positives).clip(1), user_worth(history.positives)
    worth = np.median(counts) / counts / np.median(sizes)
    if logits is None:
        return worth
    active = past_and_future(history)[1] if history.timed else history
    users = np.random.default_rng(0).permutation(np.unique(active.user))
    users = users[: min(USERS, 1 + 8 * BLOCK // len(counts))]
    plain = np.vstack([logits(block) for block in blocks(users, len(counts))])
    own, rows = history.seen[users], np.arange(len(users))
    plain[own.nonzero()] = -1e4
    gain = softmax(plain, axis=1) * sizes[users, None]

    def expected(multiple: float) -> float:
        scores = plain + bonus(sizes[users], np.float32(multiple) * worth)
        top = top_k(scores.__getitem__, rows, own, K)[0]
        return float((gain[rows[:, None], top] @ discount(top.shape[1])).sum())

    most = expected(0)
    losses = [most - expected(multiple) for multiple in MULTIPLES]
    return np.float32(np.interp(PRICE * most, losses, MULTIPLES)) * worth
