from dataclasses import replace

import numpy as np
import torch
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_core.causal import propensity
from recsys_core.causal.estimators import IPS
from recsys_core.causal.propensity import Propensities
from recsys_core.causal.propensity_models import ItemSoftmax, TimeSoftmax

WORLD = World(users=300, items=200, per_user=40, item_bias=2, time_bias=2)
SPLIT = WORLD.split()
LEARNED = Propensities(SPLIT.train, SPLIT.valid)


def test_learned_propensities_beat_frequencies_and_follow_the_truth():
    for name in ("item", "time"):
        learned, truth = getattr(LEARNED.learned[1], name), getattr(SPLIT.truth[1], name)
        counts = np.bincount(getattr(SPLIT.train, name), minlength=200).clip(0.5)
        plain = (counts / counts.sum())[getattr(SPLIT.valid, name)]
        assert np.log(learned).mean() > np.log(plain).mean()
        assert np.corrcoef(np.log(learned), np.log(truth))[0, 1] > 0.6


def test_each_softmax_sums_to_one():
    world = World(users=5, items=5000, times=3, per_user=4)
    rows, every = world.sample(), torch.from_numpy(world.all_cells().codes())
    with torch.no_grad():
        item, time = (
            kind(rows, torch.Generator()).probability(every).view(world.shape)
            for kind in (ItemSoftmax, TimeSoftmax)
        )
    assert item.sum(1).numpy() == approx(1, abs=1e-4)
    assert time.sum(2).numpy() == approx(1, abs=1e-5)


def test_training_rows_are_not_memorised():
    own, held_out = (np.log(part.item * part.time).mean() for part in LEARNED.learned)
    assert own < held_out + 0.1


def test_ratings_and_held_out_rows_move_no_weight():
    train = replace(SPLIT.train, rating=SPLIT.train.rating[::-1])
    other = Propensities(train, SPLIT.valid.take(slice(10)))
    assert IPS().weights(other) == approx(IPS().weights(LEARNED), rel=1e-4)


def test_the_cache_is_read_in_place_of_learning(tmp_path, monkeypatch):
    small = World().split()
    first = Propensities(small.train, small.valid, folder=tmp_path).learned
    monkeypatch.setattr(propensity, "_cross_fit", None)
    again = Propensities(small.train, small.valid, folder=tmp_path).learned
    assert np.array_equal(first[1].time, again[1].time)


def test_a_floor_of_a_quarter_leaves_weights_between_one_and_four():
    weight = IPS(floor=0.25, per_user=False).weights(LEARNED)
    assert 1 < weight.max() / weight.min() <= 4
