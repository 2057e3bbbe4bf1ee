"""The six unlike models that the default ranker blends.

ridge     each item's non-negative ridge regression on its nearest items
cosine    item kNN on those same neighbours
als       ALS
broad     ALS with short vectors, scored by cosine
svd       a randomised SVD, scored by cosine
contrast  `losses.bc_loss` with one margin for all, scored by cosine
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.kernels import ranking_sgd
from recsys_core.kernels.item_knn import SparseRows, item_neighbours, votes
from recsys_core.kernels.svd import embeddings, unit
from recsys_core.kernels.threads import both_halves, one_blas_thread
from recsys_core.ranking.factor_rankers import BCLoss, SGDLearner
from recsys_core.ranking.linear import ALS, ALSLearner

SPARSE, FACTORS = ("ridge", "cosine"), ("als", "svd", "contrast", "broad")
MEMBERS = (*SPARSE, *FACTORS)
MARGIN = 0.3  # of `contrast`, in radians


class Members:
    """Trains the named members. A second `train`, on more pairs, goes on from the first."""

    def __init__(
        self, names: list[str], neighbours: int, dim: int, train: csr_array, seed: int
    ) -> None:
        self.names = {"neighbours" if name in SPARSE else name for name in names}
        self.neighbours, self.seed = neighbours, seed
        self.dim = max(2, min(dim, min(train.shape) // 4))
        reg = 2.4 * (train.nnz / train.shape[1]) ** 0.5
        self.learners: dict[str, ALSLearner | SGDLearner] = {
            name: ALSLearner(ALS(dim=rank, reg=reg), train, seed)
            for name, rank in {"als": self.dim, "broad": max(2, self.dim // 6)}.items()
            if name in names
        }
        if "contrast" in names:
            model = BCLoss(dim=max(2, self.dim * 2 // 3), learning_rate=0.5, reg=0.01)
            loss = model.kernel_loss(
                ranking_sgd.CONTRASTIVE,
                negatives=32.0,
                temperature=np.float32(0.2),
                margins=np.full(train.nnz, MARGIN, np.float32),
            )
            self.learners["contrast"] = SGDLearner(model, loss, train, seed)

    def _vectors(
        self, name: str, train: csr_array, epochs: int, on_epoch: Callable[[], object]
    ) -> tuple[Floats, Floats]:
        if name == "svd":
            return embeddings(train, max(2, self.dim // 3), 0.5, np.random.default_rng(self.seed))
        learner = self.learners[name]
        learner.load(train)
        for _ in range(2 * epochs + 2 if name == "contrast" else epochs):
            learner.epoch()
            on_epoch()
        user, item = learner.state().values()
        return (user, item) if name == "als" else (unit(user), unit(item))

    def train(self, train: csr_array, epochs: int, on_epoch: Callable[[], object]) -> State:
        state: State = {}
        waiting = [
            name for name in ("contrast", "als", "neighbours", "svd", "broad") if name in self.names
        ]

        def work(_: int) -> None:
            """Two threads take whole members, the slowest first, and so share no memory."""
            for name in queue:
                if name == "neighbours":
                    found = item_neighbours(train, self.neighbours)
                    state.update(zip(("near", "cosine", "ridge"), found, strict=True))
                else:
                    vectors = self._vectors(name, train, epochs, on_epoch)
                    state[f"{name}.user"], state[f"{name}.item"] = vectors

        queue = iter(waiting)
        with one_blas_thread():
            both_halves(work, train.nnz * (len(waiting) > 1))
        return state


def member_scores(names: list[str], state: State, train: csr_array) -> Callable[[NDArray], Floats]:
    """From user codes to a members x users x items array of scores, each at most about 1."""
    history, links = SparseRows.of(train), {}
    for name in set(SPARSE) & set(names):
        near = state["near"]
        starts = np.arange(len(near) + 1) * near.shape[1]
        towards = csr_array((state[name].ravel(), near.ravel(), starts), (len(near),) * 2).T.tocsr()
        towards.eliminate_zeros()
        links[name] = SparseRows.of(towards), towards.data

    def scores(users: NDArray) -> Floats:
        found = np.empty((len(names), len(users), train.shape[1]), np.float32)

        def work(half: int) -> None:
            part = slice(half * len(users) // 2, (half + 1) * len(users) // 2)
            for name, out in zip(names, found[:, part], strict=True):
                if name in links:
                    votes(history, users[part].astype(np.int32), *links[name], out)
                else:
                    np.matmul(state[f"{name}.user"][users[part]], state[f"{name}.item"].T, out=out)

        both_halves(work, found.size // 16)
        return found

    return scores
