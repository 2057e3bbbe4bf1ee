"""LFT's similarity between users (Zhu and Caverlee), and the two ways to choose anchors."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array

from recsys_core.arrays import Floats
from recsys_core.evaluation.lists import blocks
from recsys_core.evaluation.subgroups import jaccard
from recsys_core.kernels import svd

FEWEST = 10  # a user gets this many neighbours even if none is close
SMOOTHING = (0.1, 100)  # users above this Jaccard similarity smooth a history, at most this many
OWN = 0.7  # a user's own share of their smoothed history
NEAR = 0.2  # the least cosine between the smoothed histories of neighbours


def nearest(similarity: Floats, threshold: float, most: int) -> NDArray[np.intp]:
    """The places of up to `most` values above the threshold, or else of the 10 largest."""
    count = min(max(int((similarity > threshold).sum()), FEWEST), most)
    places = np.flatnonzero(similarity > (threshold if count > FEWEST else 0))
    return places[np.argsort(-similarity[places], kind="stable")[:count]]


class Similarity:
    """The cosine between smoothed histories, a block of users at a time."""

    def __init__(self, train: csr_array) -> None:
        users = train.shape[0]
        close = [
            block.indices[low:high][nearest(block.data[low:high], *SMOOTHING)]
            for block in jaccard(train)
            for low, high in zip(block.indptr, block.indptr[1:], strict=False)
        ]
        sizes = np.array([len(found) for found in close])
        shares = np.repeat((1 - OWN) / sizes.clip(1), sizes)
        others = csr_array(
            (shares, np.concatenate(close), np.r_[0, sizes.cumsum()]), (users, users)
        )
        mix = (others + OWN * eye_array(users)).tocsr()
        parts = blocks(np.arange(users), train.shape[1])
        norms = np.concatenate([(mix[rows] @ train).power(2).sum(axis=1) for rows in parts]) ** 0.5
        self.mix = (diags_array(1 / norms.clip(1e-9)) @ mix).astype(np.float32)
        self.train = train

    def to_all(self, users: NDArray) -> Floats:
        histories = (self.mix[users] @ self.train).T.toarray(order="C")
        return np.ascontiguousarray((self.mix @ (self.train @ histories)).T)

    def anchors(self, count: int, spread: float = 1.5) -> tuple[NDArray, Floats]:
        """EnLFT's anchors, close to the other users and far from each other; and their rows."""
        users = self.train.shape[0]
        # Each user's summed similarity to everyone is `whole`, and to the anchors so far `near`.
        whole = self.mix @ (self.train @ (self.train.T @ self.mix.sum(axis=0)))
        chosen: list[int] = []
        rows, near = [], np.zeros(users)
        for taken in range(min(count, users)):
            merit = (whole - near) / (users - taken) - spread * near / max(taken, 1)
            merit[chosen] = -np.inf
            chosen.append(int(merit.argmax()))
            rows.append(self.to_all(np.array(chosen[-1:]))[0])
            near += rows[-1]
        return np.array(chosen), np.array(rows)


def kernel(cosine: Floats, bandwidth: float) -> Floats:
    """LOCA's Epanechnikov kernel of the angle."""
    distance = 2 / np.pi * np.arccos(cosine.clip(-1, 1))
    return 0.75 * (1 - (distance / bandwidth) ** 2).clip(0)


def covering(latent: Floats, count: int, bandwidth: float, most: int = 2000) -> Floats:
    """Cosines from LOCA's anchors to every user. Each covers the most users not yet covered.

    Candidates are evenly spaced users. Once everyone is covered, the covering starts again.
    """
    unit = svd.unit(latent)
    candidates, edge = unit[:: -(-len(unit) // most)], np.cos(bandwidth * np.pi / 2)
    parts = blocks(np.arange(len(candidates)), len(unit))
    covers = np.vstack([np.packbits(candidates[rows] @ unit.T > edge, axis=1) for rows in parts])
    everyone = np.packbits(np.ones(len(unit), bool))
    chosen, waiting = [], everyone
    for _ in range(min(count, len(candidates))):
        if not (covers & waiting).any():
            waiting = everyone
        chosen.append(np.bitwise_count(covers & waiting).sum(axis=1).argmax())
        waiting = waiting & ~covers[chosen[-1]]
        covers[chosen[-1]] = 0
    return candidates[chosen] @ unit.T
