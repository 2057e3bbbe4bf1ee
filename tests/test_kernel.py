"""The rating kernel's schedule and threads. test_rating_definitions.py checks what it computes."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_core.causal.propensity import Propensities
from recsys_core.data.cells import Cells
from recsys_core.kernels import threads
from recsys_core.kernels.schedule import schedule
from recsys_core.rating.models import TimeSVDpp
from recsys_core.rating.registry import Method
from recsys_core.rating.training import train


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 4), st.integers(1, 300))
@settings(max_examples=40)
def test_a_schedule_holds_each_term_once_and_its_diagonals_share_nothing(users, items, times, rows):
    rng, shape = np.random.default_rng(rows), (users, items, times)
    user, item, time = (rng.integers(size, size=rows, dtype=np.int32) for size in shape)
    label = np.arange(rows, dtype=np.float32)
    plan = schedule(user, item, time, label, label, label, shape, 0)
    order, lengths = plan.values[:, 0].astype(int), np.diff(plan.runs[:, 2])
    assert sorted(order) == list(range(rows))
    assert np.array_equal(plan.item, item[order])
    assert np.array_equal(np.repeat(plan.runs[:-1, :2], lengths, axis=0), np.c_[user, time][order])
    blocks = np.split(order, plan.runs[plan.blocks[1:4], 2])
    for first, second in ((0, 3), (1, 2)):
        for codes in (user, item):
            assert not set(codes[blocks[first]]) & set(codes[blocks[second]])


@pytest.mark.parametrize(("model", "estimator"), [("timesvdpp", "dr-um"), ("bptf", "dancer")])
def test_one_thread_and_two_give_the_same_bits(model, estimator, monkeypatch):
    split = World().split()
    monkeypatch.setattr(threads, "SMALL", 0)
    found = []
    for count in (1, 2):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", count)
        built = Method.named(model, estimator).build({"epochs": 5})
        found.append(train(*built, Propensities(split.train, split.valid)).predict(split.test))
    assert np.array_equal(*found)


def test_weekdays_do_not_drift():
    cells = Cells(*np.array([[0, 0], [0, 1], [0, 4]], np.int32), (1, 2, 7))
    assert not TimeSVDpp().learner(cells, True, 0, None).factors.deviation.any()
    drifting = TimeSVDpp().learner(cells, False, 0, None).factors.deviation
    assert drifting[[0, 2, 6]] == approx([-(2**0.4), 0, 4**0.4])
