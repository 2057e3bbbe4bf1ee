"""A split's propensities: logged, from a randomised sample, or learned by cross-fitting.

Cross-fitting means that no row's probability comes from a model that trained on it.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from recsys_core.arrays import Doubles, Floats
from recsys_core.causal.weights import ips_weights
from recsys_core.data.cells import TINY, Cells, Selection
from recsys_core.data.levels import level_of, level_tops
from recsys_core.errors import InputError
from recsys_core.files import atomic
from recsys_core.kernels.threads import both_halves

# These give a row's whole chance of entering the log. The others give CDTR's two factors.
WHOLE = ("logged", "sample")


def halves(train: Cells, seed: int = 0) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Two folds, each with about half of every user's rows."""
    if len(train) < 2:
        raise InputError("cross-fitting needs at least two training rows")
    rng = np.random.default_rng(seed)
    place = np.argsort(train.user + rng.random(len(train)))
    first = np.empty(len(train), bool)
    first[place] = np.arange(len(train)) % 2 == 0
    return first, ~first


def _cross_fit(kind: str, train: Cells, held_out: Cells) -> Floats:
    """Probabilities of the training rows, then of the held-out rows (NaN for unknown ids)."""
    import torch

    from recsys_core.causal import propensity_models as models
    from recsys_core.kernels.torch_threads import one_thread

    make = {"item": models.ItemSoftmax, "time": models.TimeSoftmax, "cell": models.CellSigmoid}
    folds, known = halves(train), held_out.known
    # Each fold's model answers for the rows that it did not train on, and for the held-out rows.
    own, others = np.empty(len(train), np.float32), np.full((2, len(held_out)), np.nan, np.float32)

    def work(fold: int) -> None:
        torch.set_num_threads(1)  # torch keeps this setting per thread
        generator = torch.Generator().manual_seed(fold)
        rows, asked = train.take(~folds[fold]), train.take(folds[fold])
        model = make[kind](train, generator)
        model.fit(torch.from_numpy(rows.codes()), torch.from_numpy(asked.codes()), generator)
        with torch.no_grad():
            both = torch.from_numpy(asked.joined(held_out.take(known)).codes())
            found = model.calibrated(both, len(asked)).numpy()
        own[folds[fold]], others[fold, known] = found[: len(asked)], found[len(asked) :]

    with one_thread():
        both_halves(work, len(train))
    return np.clip(np.concatenate([own, others.mean(axis=0)]), TINY, 1)


@dataclass(frozen=True, eq=False)
class Propensities:
    """The propensities of one split, each learned on first use and kept in `folder`, if given.

    Held-out rows get the mean of the two folds' models, and never influence them.
    """

    train: Cells
    held_out: Cells
    truth: tuple[Selection, Selection] | None = None
    folder: Path | None = None
    randomised: Cells | None = None

    @property
    def source(self) -> str:
        """The best that these rows offer."""
        if len(self.train.propensity):
            return "logged"
        return "learned" if self.randomised is None else "sample"

    def _learn(self, kind: str) -> list[Floats]:
        if self.folder is None:
            found = _cross_fit(kind, self.train, self.held_out)
        else:
            path = self.folder / f"{kind}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    with atomic(path) as scratch, scratch.open("wb") as file:
                        np.save(file, _cross_fit(kind, self.train, self.held_out))
            found = np.load(path)
        return np.split(found, [len(self.train)])

    @cached_property
    def learned(self) -> tuple[Selection, Selection]:
        """CDTR's item and time propensities, of the training rows and of the held-out rows."""
        item, time = self._learn("item"), self._learn("time")
        return Selection(item[0], time[0]), Selection(item[1], time[1])

    @cached_property
    def observed(self) -> Floats:
        """DANCER's probability that each training row's cell is observed."""
        if self.source in WHOLE:
            return self.selection(self.source)[0].item
        return self._learn("cell")[0]

    def _by_rating(self) -> list[Floats]:
        """Schnabel et al.'s P(seen | r) = P(r | seen) P(seen) / P(r), with P(r) from the sample.

        The sample gains one row a level, shared as in the log, so that no level's P(r) is 0.
        """
        if self.randomised is None:
            raise InputError("propensities from a sample need --randomised (randomised=)")
        tops, (users, items, _) = level_tops(self.train.rating), self.train.shape
        seen, drawn = (
            np.bincount(level_of(rows.rating, tops), minlength=len(tops))
            for rows in (self.train, self.randomised)
        )
        share = (drawn + len(tops) * seen / seen.sum()) / (drawn.sum() + len(tops))
        chance = np.minimum(seen / (users * items) / share, 1).astype(np.float32)
        return [chance[level_of(rows.rating, tops)] for rows in (self.train, self.held_out)]

    def _logged(self) -> list[Floats]:
        if not len(self.train.propensity):
            raise InputError(
                "logged propensities need a column of them: --propensity (propensity=)"
            )
        return [self.train.propensity, self.held_out.propensity]

    def selection(self, source: str) -> tuple[Selection, Selection]:
        if source == "learned":
            return self.learned
        if source in WHOLE:
            train, held_out = self._logged() if source == "logged" else self._by_rating()
            return Selection(train, np.ones_like(train)), Selection(
                held_out, np.ones_like(held_out)
            )
        if self.truth is None:
            raise InputError("true propensities are known only on the simulator")
        return self.truth

    def inverse(self, source: str | None = None, held_out: bool = False) -> Doubles:
        """IPS weights of the training rows, or the held-out ones, up to a constant.

        They come from the best `source`, unless one is named. An unknown user or item gets 0.
        """
        source, rows = source or self.source, self.held_out if held_out else self.train
        chance = self.selection(source)[held_out]
        if len(chance.item) < len(rows):
            raise InputError(
                "the log has propensities, so the validation rows need them too; "
                "if their items were drawn at random, pass them as --randomised (randomised=)"
            )
        counts = np.bincount(self.train.user, minlength=rows.shape[0]).clip(1)[rows.user]
        counts = np.ones_like(counts) if source in WHOLE else counts
        weight = ips_weights(chance.item.astype(float), chance.time, counts, rows.shape)
        return np.where(rows.known, weight, 0)


def learn_propensities(train: Cells, held_out: Cells) -> tuple[Selection, Selection]:
    """Item and time propensities of the training rows, cross-fitted, and of held-out rows."""
    return Propensities(train, held_out).learned
