"""Predictions and intervals from the arrays that `bayes` keeps."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from recsys_core.arrays import Floats, State
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError
from recsys_core.kernels.dots import dots
from recsys_core.kernels.gibbs import expected_level
from recsys_core.kernels.simd import padded
from recsys_core.kernels.threads import both_halves, one_blas_thread
from recsys_core.rating.chain import with_biases
from recsys_core.rating.correction import Correction
from recsys_core.rating.exposure import Calendar

LINKS = ("ordinal", "linear")
NEARNESS = {"broad": 4, "fine": 16}  # embeddings of who rated what, and their ranks
BATCH = 2**16  # cells whose chances of every level are held at one time
Latent = dict[str, Floats]


class Posterior:
    """Predictions from the chains' means and variances."""

    def __init__(self, state: State, shape: tuple[int, int, int]) -> None:
        self.state, self.links = state, [link for link in LINKS if f"{link}.user" in state]
        self.calendar = None
        if "span" in state:
            self.calendar = Calendar(*(state[part.name] for part in fields(Calendar)))
        self.keys = [
            pd.Index(state[name]) for k in range(len(state)) if (name := f"keys{k}") in state
        ]
        self.item_time = None  # for each item and time id, its place among the last effects
        if self.calendar and shape[2] > 1:
            every = np.arange((shape[1] + 1) * shape[2])
            self.item_time = self.keys.pop().get_indexer(every).reshape(-1, shape[2])
        self.vectors = {
            link: with_biases(state[f"{link}.user"], state[f"{link}.item"]) for link in self.links
        }
        for name in (name for name in NEARNESS if f"{name}.user" in state):
            self.vectors[name] = padded(state[f"{name}.user"]), padded(state[f"{name}.item"])
        self.correction = None
        if "rates" in state:
            self.correction = Correction(*(state[part.name] for part in fields(Correction)))
        self.tables = {link: f"{link}.effect" for link in self.links}
        if "ordinal" in self.links:
            self.tables["variance"] = "ordinal.variance"

    def _offsets(
        self, visits: Cells, item: NDArray, time: NDArray
    ) -> dict[str, tuple[Floats, Floats]]:
        """What each visit, and each item at `time`, adds to each link's mean and the variance."""
        keys = self.calendar.keys(visits) if self.calendar else []
        places = [known.get_indexer(key) for known, key in zip(self.keys, keys, strict=True)]
        found = {}
        for name, table in self.tables.items():
            own, other = np.zeros(len(visits), np.float32), np.zeros(len(item), np.float32)
            for k, place in enumerate(places):
                own += self.state[f"{table}{k}"][place]
            if self.item_time is not None:
                other += self.state[f"{table}{len(places)}"][self.item_time[item, time]]
            if name == "variance":
                own += self.state["ordinal.user_variance"][visits.user]
                other += self.state["ordinal.item_variance"][item]
            found[name] = own, other
        return found

    def latent(self, cells: Cells) -> Latent:
        """Each link's mean of f, the `variance` of the ordinal one's latent, and any nearness."""
        user, item = cells.user % (cells.shape[0] + 1), cells.item % (cells.shape[1] + 1)
        found = {
            name: own + other
            for name, (own, other) in self._offsets(cells, item, cells.time).items()
        }
        for name, vectors in self.vectors.items():
            found[name] = found.get(name, 0) + dots(*vectors, user, item)
        return found

    def expected(self, found: Latent, link: str) -> Floats:
        """One link's expected rating, for a row of the log."""
        if link == "linear":
            return found[link]
        levels = self.state["ordinal.cuts"], self.state["levels"][1]
        return expected_level(found[link], found["variance"], *levels)

    def _logged_chances(self, found: Latent) -> Floats:
        cuts = np.r_[-np.inf, self.state["ordinal.cuts"], np.inf].astype(np.float32)
        return np.diff(ndtr((cuts[:, None] - found["ordinal"]) / found["variance"] ** 0.5), axis=0)

    def evidence(self, found: Latent) -> tuple[Floats, Floats]:
        """What a `Correction` reads: the log chances, tilted to both links' mean, and the clues."""
        chance, values = self._logged_chances(found), self.state["levels"][1]
        mean = values @ chance
        gap = found.get("linear", mean) - mean
        tilt = gap / 2 / np.maximum(values**2 @ chance - mean**2, 0.1)
        clues = np.array([mean, gap, *(found[name] for name in NEARNESS if name in found)])
        return np.log(chance.clip(1e-6)) + np.outer(values, tilt), clues

    def _chances(self, found: Latent) -> Floats:
        """A row for each level, and a column for each cell."""
        if self.correction:
            return self.correction.chances(*self.evidence(found))
        return self._logged_chances(found)

    def _rating(self, found: Latent) -> Floats:
        if self.correction:
            return self.correction.values @ self._chances(found)
        return np.mean([self.expected(found, link) for link in self.links], axis=0)

    def _batches(self, cells: Cells) -> Iterator[Latent]:
        found = self.latent(cells)
        for first in range(0, max(len(cells), 1), BATCH):
            yield {name: part[first : first + BATCH] for name, part in found.items()}

    def score(self, cells: Cells) -> Floats:
        return np.concatenate([self._rating(found) for found in self._batches(cells)])

    def grid(self, visits: Cells) -> Floats:
        """The scores of every item, for known users who share one time id."""
        items = visits.shape[1]
        offsets = self._offsets(visits, np.arange(items), visits.time[0])
        out = np.empty((len(visits), items), np.float32)

        def work(half: int) -> None:
            for rows in np.array_split(np.arange(len(visits)), 16)[half::2]:  # to stay in the cache
                found = {name: own[rows, None] + other for name, (own, other) in offsets.items()}
                for name, (user, item) in self.vectors.items():
                    product = user[visits.user[rows]] @ item[:-1].T
                    found[name] = np.add(product, found.get(name, 0), out=product)
                flat = {name: part.ravel() for name, part in found.items()}
                out[rows] = self._rating(flat).reshape(-1, items)

        with one_blas_thread():
            both_halves(work, out.size)
        return out

    def interval(self, cells: Cells, level: float) -> tuple[NDArray, NDArray, NDArray]:
        """The least and greatest rating of a central interval, and the chance that it holds."""
        if "ordinal" not in self.links:
            raise InputError("intervals need the ordinal link")
        parts = []
        for found in self._batches(cells):
            chance = self._chances(found)
            below, place = chance.cumsum(axis=0)[:-1], np.arange(len(chance))[:, None]
            low, high = ((below < (1 + side * level) / 2).sum(axis=0) for side in (-1, 1))
            parts.append((low, high, (chance * ((low <= place) & (place <= high))).sum(axis=0)))
        low, high, held = map(np.concatenate, zip(*parts, strict=True))
        return self.state["levels"][0][low], self.state["levels"][2][high], held.astype(float)
