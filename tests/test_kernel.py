"""The compiled kernel against the formulas, differentiated by torch."""

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_core.causal.propensity import Propensities
from recsys_core.causal.terms import Terms
from recsys_core.data.cells import Cells
from recsys_core.kernels import factors, threads
from recsys_core.kernels.schedule import BIAS, FACTOR, schedule
from recsys_core.rating.models import BPTF, MF, TMF, SVDpp, TimeSVDpp
from recsys_core.rating.registry import Method
from recsys_core.rating.training import train

CELLS = World(users=12, items=9, times=3, per_user=6).sample()
PENALTIES = ("reg", "prior", "bias_prior", "time_bias_prior", "time_prior")


def formula(t, cells, times):
    u, i = (torch.from_numpy(codes).long() for codes in (cells.user, cells.item))
    time = torch.from_numpy(cells.time).long() % times
    ut, it = u * times + time, i * times + time
    f, p = t["user_bias"][u] + t["item_bias"][i], t["user"][u]
    if len(t["time_bias"]):
        f = f + t["time_bias"][time]
    if len(t["deviation"]):
        dev = t["deviation"][ut].detach()
        f = f + t["user_time_bias"][ut] + t["item_time_bias"][it] + dev * t["drift_bias"][u]
        p = p + dev[:, None] * t["drift"][u] + t["user_time"][ut]
    return f + (p * t["item"][i] * (t["time"][time] if len(t["time"]) else 1)).sum(1)


@pytest.mark.parametrize("kind", [MF, TMF, TimeSVDpp, BPTF])
def test_a_small_step_is_autograd_s(kind):
    rng, rate = np.random.default_rng(0), 2e-4
    model = kind(**{name: 0.0 for name in PENALTIES if name in kind.names()})
    learner = model.learner(CELLS, False, 0, None)
    a, b, size = rng.uniform(0.2, 2, (3, len(CELLS))).astype(np.float32)
    a *= len(a) / a.sum()
    learner.load(Terms(CELLS, a, b, size))
    m, steps = learner.factors, learner.steps._replace(rate=np.float32(rate))
    for name in set(factors.TABLES) - {"deviation"}:
        getattr(m, name)[:] = rng.normal(0, 0.3, getattr(m, name).shape)
    tables = {name: torch.tensor(getattr(m, name), requires_grad=True) for name in factors.TABLES}
    f = formula(tables, CELLS, m.times) + learner.mean
    assert learner.score(CELLS) == approx(f.detach().numpy(), abs=1e-5)
    (torch.from_numpy(a) * f**2 / 2 - torch.from_numpy(b) * f).sum().backward()

    shared = factors.epoch(m, steps, learner.plan, 0)
    owners = {"user": "user", "item": "item", "user_bias": "user", "item_bias": "item"}
    if kind is TimeSVDpp:
        owners |= {"drift": "user", "drift_bias": "user", "user_time": "user_time"}
        owners |= {"user_time_bias": "user_time", "item_time_bias": "item_time"}
    for name, owner in owners.items():
        step = rate * getattr(steps, owner)[:, BIAS if name.endswith("bias") else FACTOR]
        expected = (tables[name].grad.numpy().T * step).T
        moved = tables[name].detach().numpy() - getattr(m, name)
        assert moved == approx(expected, abs=0.02 * float(np.abs(expected).max())), name
    if kind is BPTF:
        assert shared[: m.times, :32] == approx(tables["time"].grad.numpy(), abs=0.03)
    if kind is TMF:
        assert shared[: m.times, 32] == approx(tables["time_bias"].grad.numpy(), rel=0.02)


def test_svdpp_settles_where_koren_s_objective_is_flat():
    model = SVDpp(reg=0.0, prior=0.5, implicit_prior=1.0, decay=0.998, learning_rate=0.02)
    learner = model.learner(CELLS, False, 0, None)
    learner.load(Terms.regression(CELLS, CELLS.rating))
    for _ in range(3000):
        learner.epoch()
    m, y = learner.factors, torch.tensor(learner.implicit.y, requires_grad=True)
    rated = torch.zeros(12, 9).index_put(
        (torch.tensor(CELLS.user), torch.tensor(CELLS.item)), torch.ones(())
    )
    z = rated @ y / rated.sum(1, keepdim=True).sqrt()
    p = (torch.tensor(m.user) - z).detach().requires_grad_()
    tables = {name: torch.tensor(getattr(m, name), requires_grad=True) for name in factors.TABLES}
    error = formula(tables | {"user": p + z}, CELLS, 1) + learner.mean - torch.tensor(CELLS.rating)
    penalty = 0.5 * (p.square().sum() + tables["item"].square().sum()) + y.square().sum()
    (error.square().sum() + penalty).backward()
    assert y.abs().max() > 0.02
    assert max(part.grad.abs().max() for part in (p, y, tables["item"])) < 0.02


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 4), st.integers(1, 300))
@settings(max_examples=40, derandomize=True, deadline=None)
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
