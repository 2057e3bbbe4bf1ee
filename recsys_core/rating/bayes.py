"""The default rating model: it learns from the exposure, where CDTR reweights by it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from recsys_core.arrays import Floats, State
from recsys_core.data.cells import Cells
from recsys_core.data.levels import level_of, level_tops
from recsys_core.errors import InputError
from recsys_core.kernels.threads import both_halves, one_blas_thread
from recsys_core.rating.base import Sampled
from recsys_core.rating.chain import Chain, Design
from recsys_core.rating.correction import Correction
from recsys_core.rating.exposure import Calendar, embedded, features
from recsys_core.rating.posterior import LINKS, NEARNESS, Latent, Posterior
from recsys_core.rating.predictor import Scale
from recsys_core.settings import choice, number


def _shift(posterior: Posterior, found: Latent, link: str, mean: float) -> float:
    """How far one link's f must move, for its expected ratings to have this mean."""

    def miss(shift: float) -> float:
        moved = found | {link: found[link] + np.float32(shift)}
        return abs(posterior.expected(moved, link).mean(dtype=float) - mean)

    return minimize_scalar(miss, bounds=(-4, 4)).x


def _averaged(first: State, second: State) -> State:
    """The arrays whose f is the mean of two runs' on the same rows."""
    found = dict(first)
    for name in (name for name in first if name.startswith(LINKS)):
        a, b = first[name], second[name]
        if a.ndim == 2:  # a bias, and then factors, which each run has rotated in its own way
            factors = np.hstack([a[:, 1:], b[:, 1:]]) * 0.5**0.5
            found[name] = np.column_stack([(a[:, 0] + b[:, 0]) / 2, factors])
        elif "variance" in name:  # each run has a latent scale of its own
            found[name] = ((a**0.5 + b**0.5) / 2) ** 2
        else:
            found[name] = (a + b) / 2
    return found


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

    def _drawn(
        self,
        rows: Cells,
        level: NDArray[np.uint8],
        known: list[Floats],
        offsets: Latent,
        ended: dict[str, Chain],
        seed: int,
        on_epoch: Callable[[], object],
    ) -> tuple[State, dict[str, Chain]]:
        """Run a chain for each link: afresh, or on from one that `ended`. `offsets` add to f."""
        order = np.argsort(rows.user, kind="stable")
        rows = rows.take(order)
        calendar = Calendar.of(rows) if self.calendar else None
        design = Design.of(rows, known, calendar)
        chains = self._chains(design, level[order], seed)
        for link, chain in ended.items():
            chains[link].resume(chain)
        for link, offset in offsets.items():
            chains[link].error -= offset[order]
        burn_in = self.epochs + self.epochs // 20 if ended else self.epochs // 4

        def sweep(half: int) -> None:
            for chain in [*chains.values()][half::2]:
                chain.sweep(keep=chain.sweeps >= burn_in)

        for _ in range(self.epochs):
            both_halves(sweep, len(rows))
            on_epoch()
        groups = [*design.timed, *filter(None, [design.item_time])]
        state: State = {f"keys{k}": group.keys for k, group in enumerate(groups)}
        for link, chain in chains.items():
            state |= {f"{link}.{name}": part for name, part in chain.posterior().items()}
        return state | (asdict(calendar) if calendar else {}), chains

    def sample(
        self,
        train: Cells,
        scale: Scale,
        seed: int,
        on_epoch: Callable[[], object],
        randomised: Cells | None = None,
    ) -> State:
        if randomised is not None and self.link == "linear":
            raise InputError("a randomised sample needs the ordinal link")
        train = train.take(np.argsort(train.user, kind="stable"))
        rows, rng = scale.standardise(train), np.random.default_rng(seed)
        level = level_of(train.rating, tops := level_tops(train.rating))
        grouped, counts = pd.Series(train.rating).groupby(level), np.bincount(level)
        # Each level's least rating, mean standardised rating, and greatest rating.
        levels = np.array([grouped.min(), np.bincount(level, rows.rating) / counts, tops], "f4")
        with one_blas_thread():
            known = [np.zeros((size, 0), np.float32) for size in train.shape[:2]]
            known = features(rows, self.exposure, rng) if self.exposure else known
            kept: State = {"levels": levels}
            state, chains = self._drawn(rows, level, known, {}, {}, seed, on_epoch)
            if randomised is None:
                return kept | state

            # The model has not seen the sample, so its errors there show the selection.
            for name, rank in NEARNESS.items() if self.exposure else ():
                for side, table in zip(("user", "item"), embedded(rows, rank, rng), strict=True):
                    kept[f"{name}.{side}"] = np.vstack([table, table.mean(axis=0)])
            posterior, drawn = Posterior(kept | state, train.shape), scale.standardise(randomised)
            found, own = posterior.latent(drawn), level_of(randomised.rating, tops)
            sums, sizes = (np.bincount(own, part, len(tops)) for part in (drawn.rating, None))
            values = ((sums + levels[1]) / (sizes + 1)).astype(np.float32)
            kept |= asdict(Correction.of(*posterior.evidence(found), own, values))
            levels[0, 0], levels[2, -1] = scale.low, scale.high  # the sample may reach further

            # Then it learns from the sample too, whose f is offset by the selection's mean effect.
            means = {"ordinal": levels[1][own].mean(), "linear": drawn.rating.mean()}
            added = np.r_[np.zeros(len(rows), np.float32), np.ones(drawn.known.sum(), np.float32)]
            offsets = {n: _shift(posterior, found, n, means[n]) * added for n in chains}
            rows, level = rows.joined(drawn.take(drawn.known)), np.r_[level, own[drawn.known]]
            # Running on helps a large log, and starting afresh a small one, so it does both.
            resumed = self._drawn(rows, level, known, offsets, chains, seed + 1, on_epoch)[0]
            fresh = self._drawn(rows, level, known, offsets, {}, seed + 2, on_epoch)[0]
            return kept | _averaged(resumed, fresh)

    def scorer(self, state: State, shape: tuple[int, int, int]) -> Posterior:
        return Posterior(state, shape)
