"""Logs that come with each row's propensity, and with rows that no selection has touched."""

from dataclasses import replace

import numpy as np

from recsys_book.datasets.simulator import World
from recsys_core.data.log import Log
from recsys_core.errors import InputError

KEPT = (0.1, 0.15, 0.3, 0.6, 1.0)  # the chance of staying, from the lowest rating to the highest


def thinned(log: Log, by_rating: bool) -> tuple[Log, Log]:
    """Four fifths of a log, thinned by rating or as much at random; and the other fifth."""
    if (log := log.rated()).rating is None:
        raise InputError("thinning by rating needs a rating column, and this log has none")
    rng, steps = np.random.default_rng(0), np.linspace(log.rating.min(), log.rating.max(), 5)
    unbiased, chance = rng.random(len(log)) < 0.2, np.interp(log.rating, steps, KEPT)
    chance = chance if by_rating else np.full(len(log), chance.mean())
    kept = ~unbiased & (rng.random(len(log)) < chance)
    return replace(log, propensity=chance).take(kept), replace(log, propensity=None).take(unbiased)


def simulated(world: World) -> tuple[Log, Log]:
    """The simulator's training rows, and as many uniform cells of distinct pairs."""
    split, rng = world.split(), np.random.default_rng(0)
    assert split.truth is not None
    rows = np.bincount(split.train.user).mean()
    chance = (rows * split.truth[0].item * split.truth[0].time).astype(float)
    pairs = rng.choice(world.users * world.items, len(split.train), replace=False)
    cells = world.all_cells().take(pairs * world.times + rng.integers(world.times, size=len(pairs)))
    return replace(world.log(split.train), propensity=chance.clip(max=1)), world.log(cells)
