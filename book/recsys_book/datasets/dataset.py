"""A description of one split, small enough to store in a record and to send to a worker."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from recsys_book.datasets import randomised, recipes
from recsys_book.datasets.ranking_recipes import (
    CORES,
    LEADERBOARDS,
    leaderboard_split,
    ranking_split,
)
from recsys_book.datasets.simulator import World
from recsys_book.datasets.sources import under
from recsys_book.datasets.splits import RankingSplit, described_split, skewed
from recsys_core.data.cells import Coding, Split
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.positives import liked
from recsys_core.data.splits import hold_out
from recsys_core.errors import InputError

SIMULATOR = "Simulator"
AUTHORS = "-authors"  # as in "Food-authors": the authors' own training file
NAMES = (
    *recipes.RELEASES,
    *(name + AUTHORS for name in recipes.RELEASES),
    "Coat",
    recipes.SMALL,
    *CORES,
    *LEADERBOARDS,
    SIMULATOR,
)
SIZES = {"ML-1M": 500_000, "Amazon": 60_000, "Food": 300_000, "Coat": 6_000}
SIZES |= {"CDs & Vinyl": 200_000, "Yelp": 230_000, "KuaiRec": 580_000}
SIZES |= {recipes.SMALL: 50_000, "Gowalla": 810_000, "AmazonCDs_m1": 600_000}
LEAST_ROWS = {"Amazon": 3, "Food": 10}  # of an item, in a log that is `cut`


@lru_cache(maxsize=2)
def _own_log(path: str, _stamp: tuple[int, int]) -> tuple[Log, str]:
    from recsys_core.data.reading import read_log

    log = read_log(path)
    return log, log.digest()


@dataclass(frozen=True)
class Dataset:
    """A named data set or the path of a log, and how to split it.

    `described` asks for the split of the paper's section 5.1, which a user's log always gets.
    `rho` and `size` thin the training rows as in Table 3. `dials` set the simulated world.
    `every_row` trains ML-1M on all that its held-out files leave, and not on two thirds of that.
    `cut` holds out a tenth of the whole log, by "time" or at "random". `logged` gives Coat its
    published propensities. `unselected` takes the selection out of `with_unbiased`.
    """

    name: str
    time: str = "S1"
    described: bool = False
    rho: float | None = None
    size: int | None = None
    dials: dict[str, Any] = field(default_factory=dict)
    every_row: bool = False
    cut: str = ""
    logged: bool = False
    unselected: bool = False

    def __post_init__(self) -> None:
        if self.time not in ("S1", "S2"):
            raise InputError(f"the time setting must be S1 or S2, not {self.time!r}")
        if self.name not in NAMES and not Path(self.name).is_file():
            raise InputError(f"{self.name!r} is neither a file nor one of {', '.join(NAMES)}")

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def _release(self) -> str:
        return self.name.removesuffix(AUTHORS)

    def _own(self) -> tuple[Log, str]:
        stat = Path(self.name).stat()
        return _own_log(self.name, (stat.st_mtime_ns, stat.st_size))

    def source(self) -> str:
        """A hash of the pinned files, or of a user's rows. Named data need not be on disk."""
        if self.name == SIMULATOR:
            return ""
        if self.name not in NAMES:
            return self._own()[1][:16]
        if recipe := CORES.get(self.name) or LEADERBOARDS.get(self.name):
            files = under(recipe[0])
        else:
            files = recipes.pinned_files(self._release, self.logged)
        pins = "".join(str(file.sha256) for file in files)
        return hashlib.sha256(pins.encode()).hexdigest()[:16]

    @property
    def has_variants(self) -> bool:
        return self.name == "ML-1M" or (self.name == "ML-1M" + AUTHORS and self.described)

    def variant(self) -> str:
        """Which of ML-1M's two variants this machine has; empty for any other data set."""
        return recipes.whole_log("ML-1M")[1] if self.has_variants else ""

    def whole(self) -> tuple[Log, Clock]:
        """Every row before any split, and the clock of this time setting."""
        if self.name in CORES or self.name in LEADERBOARDS:
            raise InputError(f"{self.name} has no ratings; it serves the ranking experiments")
        if self._release in recipes.RELEASES:
            clock = recipes.RELEASES[self._release].clock(self.time)
            return recipes.whole_log(self._release)[0], clock
        if self.name == "Coat":
            log = recipes.coat_split()[0]
        elif self.name == recipes.SMALL:
            log = recipes.whole_log(self.name)[0]
        else:
            log = World(**self.dials).log() if self.name == SIMULATOR else self._own()[0]
        return log, Clock.of(log, "bins" if self.time == "S1" else "weekday")

    def parts(self) -> tuple[Log, Log]:
        """The rows to train on and the test: a leaderboard's own, or those of `cut`."""
        if self.name in LEADERBOARDS:
            return leaderboard_split(self.name)
        log = self.log()
        log = log.take(np.bincount(log.item)[log.item] >= LEAST_ROWS.get(self.name, 1))
        return hold_out(log, 0.1, by="time" if self.cut == "time" else "random")

    def logs(self) -> tuple[Log, Log, Log, Clock]:
        """The training, validation and test logs, and their clock."""
        if self.cut:
            rest, test = self.parts()
            train, valid = hold_out(rest, 0.1)
            known = Coding.of(train, Clock()).cells(test).known
            return train, valid, test.take(known), Clock.of(train)
        if self.name.endswith(AUTHORS) and self.name in NAMES and not self.described:
            clock = recipes.RELEASES[self._release].clock(self.time)
            train, valid, test = recipes.released_split(self._release, self.time)
        else:
            log, clock = self.whole()
            if self.name in recipes.RELEASES and not self.described:
                train, valid, test = recipes.authors_split(self.name, self.time, self.every_row)
            elif self.name == "Coat" and not self.described:
                train, valid, test = recipes.coat_split(self.logged)
            else:
                train, valid, test = described_split(log, clock)
        if self.rho is not None:
            train = skewed(replace(train, propensity=None), clock, self.rho, self.size)
        return train, valid, test, clock

    @property
    def has_propensities(self) -> bool:
        own = self.name not in NAMES and self.rho is None and self.log().propensity is not None
        return self.logged or own

    def with_unbiased(self) -> tuple[Log, Log]:
        """A selected log with its propensities, and rows that its selection did not touch."""
        if self.name == "Coat":
            return recipes.coat(self.logged)
        if self.name == SIMULATOR:
            world = World(**self.dials)
            fair = replace(world, item_bias=0.0, time_bias=0.0, confounding=0.0)
            return randomised.simulated(fair if self.unselected else world)
        return randomised.thinned(self.whole()[0], not self.unselected)

    def load(self) -> Split:
        if self.name == SIMULATOR and not (self.described or self.cut) and self.rho is None:
            return World(**self.dials).split()
        return Split.of(*self.logs())

    def log(self) -> Log:
        """Every row, with or without ratings."""
        return self.whole()[0] if self.name in NAMES else self._own()[0]

    def positives(self) -> RankingSplit:
        """The split for ranking. In a log with ratings, the high ones are the positives."""
        if self.name in CORES:
            return ranking_split(self.name)
        if self.name == SIMULATOR:
            return RankingSplit.of(World(**self.dials).implicit())
        log = self.log()
        return RankingSplit.of(liked(log, log.meaning.threshold))

    def rows(self) -> int:
        """Roughly the number of training rows, without loading a named data set."""
        if self.name == SIMULATOR:
            world = World(**self.dials)
            return world.users * world.per_user
        rows = SIZES[self._release] if self.name in NAMES else len(self._own()[0]) // 2
        return self.size or int(rows * 0.25 ** (self.rho or 0))
