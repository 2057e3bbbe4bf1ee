"""The default rating model: it learns from the exposure, where CDTR reweights by it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from recsys_core.arrays import Floats, State
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError
from recsys_core.kernels.dots import dots
from recsys_core.kernels.gibbs import expected_level
from recsys_core.kernels.simd import padded
from recsys_core.kernels.threads import both_halves, one_blas_thread
from recsys_core.rating.base import Sampled
from recsys_core.rating.chain import Chain, Design
from recsys_core.rating.exposure import Calendar, features
from recsys_core.settings import choice, number

LEVELS = 24  # more distinct ratings than this are grouped by quantile
LINKS = ("ordinal", "linear")


def _levels(rating: Floats, raw: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """Each rating's level, and three rows that describe the levels.

    They are each level's least raw rating, mean standardised rating, and greatest raw rating.
    """
    edges = np.sort(pd.unique(rating))
    if len(edges) > LEVELS:
        edges = np.unique(np.quantile(rating, np.linspace(0, 1, LEVELS), method="lower"))
    level = np.searchsorted(edges, rating).astype(np.uint8)
    grouped, mean = pd.Series(raw).groupby(level), np.bincount(level, rating) / np.bincount(level)
    return level, np.array([grouped.min(), mean, grouped.max()], np.float32)


@dataclass(frozen=True, kw_only=True)
class Bayes(Sampled):
    """Bayesian MF with time effects, whose priors are learned from who rated what.

    Prediction: f = b_u + b_i + q_i . p_u + time effects, averaged over Gibbs sweeps.
    Objective: none; the posterior is sampled. The prior mean of each bias and vector is a
        regression on an embedding of who rated what, and every prior variance is learned.
    Source: this book.
    Unknown ids: get the prior of the users or items with the fewest rows.
    """

    copies: ClassVar[int] = 30

    epochs: int = number(60, 1)
    """Gibbs sweeps of each chain. The first quarter are burn-in."""
    dim: int = number(24, 0, 256)
    """The most factors in a vector. A sparse log gets fewer."""
    exposure: int = number(64, 0, 1024)
    """The most columns in the embedding of who rated what. 0: the priors ignore the exposure."""
    calendar: bool = choice(True, False)
    """Whether to fit time effects: by time id, weekday, season, and each user's own days."""
    user_noise: bool = choice(True, False)
    """Whether each user has a noise variance of their own."""
    link: str = choice("both", *LINKS)
    """A rating is an ordered class of f plus noise, or is f plus noise; or average both chains."""

    def _chains(self, design: Design, level: NDArray[np.uint8], seed: int) -> dict[str, Chain]:
        """A chain for each link, with one factor for every four rows of a typical user or item.

        On a sparse, skewed log, the linear chain would fit outliers with its factors and its
        users' own noise, so it may get neither.
        """
        user, item = design.rows.user, design.rows.item
        dim = int(np.median(np.minimum(np.bincount(user)[user], np.bincount(item)[item]))) // 4
        kinds = {
            "ordinal": (level, min(max(dim, 2), self.dim), self.user_noise),
            "linear": (None, min(dim, self.dim), self.user_noise and dim > 1),
        }
        return {
            link: Chain(design, *kinds[link], np.random.default_rng([seed, number]))
            for number, link in enumerate(LINKS)
            if self.link in ("both", link)
        }

    def sample(
        self, train: Cells, raw: NDArray, seed: int, on_epoch: Callable[[], object]
    ) -> State:
        order = np.argsort(train.user, kind="stable")
        train = train.take(order)
        calendar = Calendar.of(train) if self.calendar else None
        with one_blas_thread():
            known = [np.zeros((rows, 0), np.float32) for rows in train.shape[:2]]
            if self.exposure:
                known = features(train, self.exposure, np.random.default_rng(seed))
            design = Design.of(train, known, calendar)
            level, values = _levels(train.rating, raw[order])
            chains = self._chains(design, level, seed)

            def sweep(half: int) -> None:
                for chain in [*chains.values()][half::2]:
                    chain.sweep(keep=chain.sweeps >= self.epochs // 4)

            for _ in range(self.epochs):
                both_halves(sweep, len(train))
                on_epoch()
        state: State = {"levels": values} | (asdict(calendar) if calendar else {})
        groups = [*design.timed, *filter(None, [design.item_time])]
        state |= {f"keys{k}": group.keys for k, group in enumerate(groups)}
        for link, chain in chains.items():
            state |= {f"{link}.{name}": part for name, part in chain.posterior().items()}
        return state

    def scorer(self, state: State, shape: tuple[int, int, int]) -> "Posterior":
        return Posterior(state, shape)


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
        self.vectors = {}
        for link in self.links:  # [1, b_u, p_u] . [b_i, 1, q_i]
            user, item = state[f"{link}.user"], state[f"{link}.item"]
            self.vectors[link] = padded(np.insert(user, 0, 1, 1)), padded(np.insert(item, 1, 1, 1))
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

    def _latent(self, cells: Cells) -> dict[str, Floats]:
        """Each link's mean of f; and the `variance` of the ordinal one's latent rating."""
        user, item = cells.user % (cells.shape[0] + 1), cells.item % (cells.shape[1] + 1)
        found = {
            name: own + other
            for name, (own, other) in self._offsets(cells, item, cells.time).items()
        }
        for link in self.links:
            found[link] += dots(*self.vectors[link], user, item)
        return found

    def _rating(self, found: dict[str, Floats]) -> Floats:
        if "ordinal" in found:
            levels = self.state["ordinal.cuts"], self.state["levels"][1]
            found["ordinal"] = expected_level(found["ordinal"], found["variance"], *levels)
        return np.mean([found[link] for link in self.links], axis=0)

    def score(self, cells: Cells) -> Floats:
        return self._rating(self._latent(cells))

    def grid(self, visits: Cells) -> Floats:
        """The scores of every item, for known users who share one time id."""
        items = visits.shape[1]
        offsets = self._offsets(visits, np.arange(items), visits.time[0])
        out = np.empty((len(visits), items), np.float32)

        def work(half: int) -> None:
            for rows in np.array_split(np.arange(len(visits)), 16)[half::2]:  # to stay in the cache
                found = {name: own[rows, None] + other for name, (own, other) in offsets.items()}
                for link, (user, item) in self.vectors.items():
                    found[link] += user[visits.user[rows]] @ item[:-1].T
                flat = {name: part.ravel() for name, part in found.items()}
                out[rows] = self._rating(flat).reshape(-1, items)

        with one_blas_thread():
            both_halves(work, out.size)
        return out

    def interval(self, cells: Cells, level: float) -> tuple[NDArray, NDArray, NDArray]:
        """The least and greatest rating of a central interval, and the chance that it holds."""
        if "ordinal" not in self.links:
            raise InputError("intervals need the ordinal link")
        found, cuts = self._latent(cells), self.state["ordinal.cuts"]
        mean, spread = found["ordinal"], np.sqrt(found["variance"])
        low, high = (
            np.searchsorted(cuts, mean + ndtri((1 + s * level) / 2) * spread) for s in (-1, 1)
        )
        edges = np.r_[-np.inf, cuts, np.inf]
        chance = ndtr((edges[high + 1] - mean) / spread) - ndtr((edges[low] - mean) / spread)
        return self.state["levels"][0][low], self.state["levels"][2][high], chance
