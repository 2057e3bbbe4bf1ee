"""The default ranker's logit, and the sample of items that tunes it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.evaluation.lists import blocks, top_k
from recsys_core.kernels.ensembles import add_quadratic
from recsys_core.kernels.threads import both_halves
from recsys_core.ranking.base import Feedback
from recsys_core.ranking.members import MemberScores
from recsys_core.ranking.softmax import Choices, joined

# Tuning scores a sample of items for each validation user: the top candidates, some of the user's
# validation positives, and random items that stand for the rest of the catalogue.
CANDIDATES, HITS, RANDOM_ITEMS = 100, 20, 30
# The slopes before tuning: of the members in all, and for the future, of the count and the timing.
START_WEIGHT, START_COUNT, START_TIMING = 8.0, 0.2, (0.1, 0.3, 0.3, -0.1)


class Mix:
    """The logit z W z. z holds the members' scores, the item's traits, and then the user's.

    The user's first trait is 1, so W holds a slope for each feature as well as their products.
    """

    def __init__(self, names: list[str], state: State, train: csr_array) -> None:
        self.members = MemberScores(names, state, train)
        self.items, self.users = state["items"], state["users"]
        self.count = len(self.members.names)
        self.constant = self.count + self.items.shape[1]  # its place in z

    def start(self, future: bool) -> Floats:
        """The slopes before tuning. The members count equally, except that `disliked` does not."""
        slopes = np.zeros(self.constant + self.users.shape[1], np.float32)
        counted = np.array(self.members.names) != "disliked"
        slopes[: self.count] = START_WEIGHT * counted / max(1, counted.sum())
        if future:
            slopes[self.count] = START_COUNT
            slopes[self.constant - len(START_TIMING) : self.constant] = START_TIMING
        return slopes

    def linear(self, slopes: Floats) -> Floats:
        """The W whose logit is slopes . z."""
        return np.outer(slopes, np.arange(len(slopes)) == self.constant)

    def combiner(self, weights: Floats) -> Callable[[Floats, NDArray], Floats]:
        """From the members' scores for a block of users to its logits, up to a constant each."""
        both, pairs = weights + weights.T, np.triu(weights) + np.tril(weights, -1).T
        member, item = slice(self.count), slice(self.count, self.constant)
        user = slice(self.constant, None)
        by_item, by_user = both[member, item] @ self.items.T, both[user, item] @ self.items.T
        by_user[0] += np.einsum("nd,nd->n", self.items @ weights[item, item], self.items)

        def logits(scores: Floats, users: NDArray) -> Floats:
            out, slopes = self.users[users] @ by_user, self.users[users] @ both[user, member]
            halves = np.array_split(np.arange(len(users)), 2)
            both_halves(
                lambda half: add_quadratic(scores, halves[half], slopes, by_item, pairs, out),
                out.size // 4,
            )
            return out

        return logits

    def features(self, scores: Floats, users: NDArray, items: NDArray) -> Floats:
        """z, for these items of each user of a block."""
        rows = np.broadcast_to(np.arange(len(users))[:, None], items.shape)
        pairs = np.moveaxis(scores[:, rows, items], 0, -1)
        return np.concatenate([pairs, self.items[items], self.users[users[rows]]], axis=-1)

    def choices(
        self, data: Feedback, most_users: int, slopes: Floats, far_weight: float, seed: int
    ) -> Choices:
        """Sample items for validation users: the top candidates under `slopes`, and others.

        The others count for only `far_weight`, since the top of a list is what matters.
        """
        rng, logits = np.random.default_rng(seed), self.combiner(self.linear(slopes))

        def sample(users: NDArray) -> Choices:
            assert data.valid is not None
            scores, own, wanted = self.members(users), data.history.seen[users], data.valid[users]
            rows, items = np.arange(len(users))[:, None], len(self.items)
            best = top_k(logits(scores, users).__getitem__, rows[:, 0], own, CANDIDATES)[0]
            counts = np.diff(wanted.indptr)[:, None]
            places = (rng.integers(counts) + np.arange(HITS)) % counts
            liked = wanted.indices[wanted.indptr[:-1, None] + places]
            distinct = np.arange(HITS) < counts  # a user with fewer positives repeats them
            drawn = rng.integers(items, size=(len(users), RANDOM_ITEMS))

            # An item counts once in the softmax's sum, under the first of the three that holds it.
            uncounted = np.ones((len(users), items + 1), bool)  # the last is for a -1 in `best`
            uncounted[own.nonzero()] = uncounted[rows, best] = False
            far = distinct & uncounted[rows, liked]
            uncounted[rows, liked] = False
            drawn_share = far_weight * uncounted[rows, drawn] * items / RANDOM_ITEMS
            shares = [best >= 0, far_weight * far, drawn_share]
            hit_weight = np.where(far, far_weight, distinct) / np.sqrt(counts.clip(max=HITS))
            hits = [np.zeros_like(best), hit_weight, np.zeros_like(drawn)]
            z = self.features(scores, users, np.hstack([best, liked, drawn]))
            return Choices(z, np.hstack(shares), np.hstack(hits))

        return joined([*map(sample, blocks(data.valid_users[:most_users], len(self.items)))])
