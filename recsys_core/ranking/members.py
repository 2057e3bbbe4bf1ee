"""The models that the default ranker blends, and the traits of items and users beside them.

ridge     each item's non-negative ridge regression on its nearest items
hop       ridge's votes, passed on once more
cosine    item kNN on those same neighbours
links     how many of the user's items are among those neighbours
als       the cosine of ALS's vectors
svd       the cosine between an item and the user's positives, in a randomised SVD
disliked  the same, for the user's rows that are not positives
latest    the same, for all the user's rows, with the later ones counting for more
next      votes from the user's latest rows, for the items that tend to follow them
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.data.history import History
from recsys_core.kernels.als import fold_in
from recsys_core.kernels.item_knn import Links, SparseRows, item_neighbours, votes
from recsys_core.kernels.svd import embeddings, unit
from recsys_core.kernels.threads import both_halves, one_blas_thread
from recsys_core.ranking import timeline
from recsys_core.ranking.base import popularity
from recsys_core.ranking.linear import ALS, ALSLearner

NEIGHBOURLY, SPECTRAL = ("ridge", "hop", "cosine", "links"), ("svd", "disliked", "latest")
MEMBERS = (*NEIGHBOURLY, "als", *SPECTRAL, "next")
LATEST = 30  # of a user's rows vote in `next`


def usable(names: list[str], history: History) -> list[str]:
    """Those of the named members for which the log has the times, or the low ratings."""
    lacking = ["latest", "next"] * (not history.timed) + ["disliked"] * bool(history.liked.all())
    return [name for name in MEMBERS if name in names and name not in lacking]


def _table(traits: list[NDArray]) -> Floats:
    return np.stack(traits, axis=1, dtype=np.float32)


def _agreement(pairs: csr_array, own: Floats, others: Floats) -> Floats:
    """Each row's mean cosine with the columns that it has."""
    return np.einsum("nd,nd->n", own, pairs @ others) / np.diff(pairs.indptr).clip(1)


class Members:
    """Trains the named members. A second `train`, on more rows, goes on from the first."""

    def __init__(
        self, names: list[str], neighbours: int, dim: int, history: History, seed: int
    ) -> None:
        self.names, self.neighbours, self.seed = names, neighbours, seed
        self.timed, self.rated = history.timed, not history.liked.all()
        self.dim, train = max(2, min(dim, min(history.shape) // 4)), history.positives
        if "als" in names:
            reg = 2.4 * (train.nnz / train.shape[1]) ** 0.5
            self.als = ALSLearner(ALS(dim=self.dim, reg=reg), train, seed)

    def _vectors(self, train: csr_array, epochs: int, on_epoch: Callable[[], object]) -> State:
        state: State = {}
        if spectral := [name for name in SPECTRAL if name in self.names]:
            rank, rng = max(2, self.dim // 3), np.random.default_rng(self.seed)
            item = embeddings(train, rank, 0.5, rng)[1]
            state |= {f"{name}.item": item for name in spectral}
        if "als" in self.names:
            self.als.load(train)
            for _ in range(epochs):
                self.als.epoch()
                on_epoch()
            state["als.item"] = unit(self.als.item)
            state["als.length"] = np.linalg.norm(self.als.item, axis=1)
            state["als.reg"] = np.array([self.als.model.reg])
        return state

    def train(self, history: History, epochs: int, on_epoch: Callable[[], object]) -> State:
        train = history.positives
        state: State = {"own": np.ones(1, np.float32)}
        with one_blas_thread():
            state |= self._vectors(train, epochs, on_epoch)
            if set(NEIGHBOURLY) & set(self.names):
                found = item_neighbours(train, self.neighbours)
                state.update(zip(("near", "cosine", "ridge"), found, strict=True))
            if self.timed:
                state["clock"] = timeline.clock(history)
            if "next" in self.names:
                state["next.near"], state["next"] = timeline.followers(history, self.neighbours)
            state |= user_side(state, history)
            return state | {"items": _table(self._item_traits(state, history))}

    def _item_traits(self, state: State, history: History) -> list[NDArray]:
        """The count comes first and the timing last. The rest show how far to trust each member."""
        by_item, counts = history.positives.T.tocsr(), popularity(history.positives)
        activity = state["users"][:, 1]
        traits = [
            np.log(counts.clip(1) / np.median(counts.clip(1))),
            (by_item @ activity + activity[history.user].mean()) / (counts + 1),
        ]
        if "near" in state:
            traits += [np.log(state["cosine"].sum(1) + 0.1), np.log(state["ridge"].sum(1) + 0.01)]
        if "als.item" in state:
            traits += [np.log(state["als.length"] + 0.01)]
            traits += [_agreement(by_item, state["als.item"], state["als.user"])]
        if self.rated:  # the share of its rows that are positives, shrunk towards the log's
            traits += [(counts + 5 * history.liked.mean()) / (popularity(history.seen) + 5)]
        return traits + (timeline.item_timing(history) if self.timed else [])


def user_side(state: State, history: History) -> State:
    """Every array with a row for each user, from their rows and the items' arrays."""
    train = history.positives
    found: State = {}
    traits = [np.ones(train.shape[0]), np.log(np.diff(train.indptr).clip(1))]
    weights = {"svd": train, "disliked": history.seen - train}
    if "als.item" in state:
        item = state["als.item"] * state["als.length"][:, None]
        found["als.user"] = unit(fold_in(item, train, ALS.alpha, state["als.reg"][0]))
        traits += [_agreement(train, found["als.user"], state["als.item"])]
    if "clock" in state:
        traits += timeline.user_timing(history, state["clock"])
        user, item, later = timeline.sequences(history)
        weights["latest"] = csr_array((1 / (1 + later), (user, item)), train.shape, np.float32)
        found["next.voters"] = np.stack([user, item, later], dtype=np.int32)[:, later < LATEST]
    for name in SPECTRAL:
        if f"{name}.item" in state:
            found[f"{name}.user"] = unit(weights[name] @ state[f"{name}.item"])
    return found | {"users": _table(traits)}


def _links(links: csr_array) -> Links:
    return Links(SparseRows.of(links), links.data.astype(np.float32, copy=False))


def _reversed(near: NDArray, values: Floats) -> Links:
    """From the voters of each item to the items that each votes for."""
    starts = np.arange(len(near) + 1) * near.shape[1]
    towards = csr_array((values.ravel(), near.ravel(), starts), (len(near),) * 2).T.tocsr()
    towards.eliminate_zeros()
    return _links(towards)


class MemberScores:
    """From user codes to a members x users x items array of scores, each at most about 1.

    `names` has their order: the named members that vote, and then every pair of vectors in `state`.
    """

    def __init__(self, names: list[str], state: State, train: csr_array) -> None:
        self.state, self.train, own = state, _links(train), _links(train)
        self.voting: dict[str, tuple[Links, Links]] = {}
        if {"ridge", "hop"} & set(names):
            ridge = _reversed(state["near"], state["ridge"])
            self.voting |= {"ridge": (own, ridge), "hop": (own, ridge)}
        if {"cosine", "links"} & set(names):
            cosine = _reversed(state["near"], state["cosine"])
            plain = cosine._replace(values=np.ones_like(cosine.values))
            self.voting |= {"cosine": (own, cosine), "links": (own, plain)}
        if "next" in state:
            user, item, later = state["next.voters"]
            voters = _links(csr_array((1 / (1 + later), (user, item)), train.shape))
            self.voting["next"] = voters, _reversed(state["next.near"], state["next"])
        vectors = sorted(key.removesuffix(".user") for key in state if key.endswith(".user"))
        self.names = [name for name in self.voting if name in names] + vectors

    def __call__(self, users: NDArray) -> Floats:
        state = self.state
        found = np.empty((len(self.names), len(users), len(state["items"])), np.float32)

        def work(half: int) -> None:
            part = slice(half * len(users) // 2, (half + 1) * len(users) // 2)
            codes = users[part].astype(np.int32)
            for name, out in zip(self.names, found[:, part], strict=True):
                if name in self.voting:
                    voters, links = self.voting[name]
                    own = state["own"][0]
                    votes(voters, self.train.targets, codes, links, name == "hop", own, out)
                else:
                    np.matmul(state[f"{name}.user"][codes], state[f"{name}.item"].T, out=out)

        both_halves(work, found.size // 16)
        return found
