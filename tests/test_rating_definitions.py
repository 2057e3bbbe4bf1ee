"""The fast rating models against `rating.definitions`, at the settings that won Table 1."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_core.causal.estimators import IPS
from recsys_core.causal.propensity import Propensities
from recsys_core.causal.terms import Terms
from recsys_core.data.cells import UNKNOWN, Cells
from recsys_core.kernels import rating_sgd
from recsys_core.kernels.schedule import BIAS_STEP, FACTOR_STEP
from recsys_core.learning import learn
from recsys_core.rating import concars, definitions
from recsys_core.rating.models import MF
from recsys_core.rating.predictor import Scale
from recsys_core.rating.registry import MODELS

FACTOR_MODELS = ["bias", "mf", "tmf", "svdpp", "timesvdpp", "bptf"]
SPLIT = World(users=120, items=150, per_user=70).split()
TRAIN = Scale.of(SPLIT.train.rating).standardise(SPLIT.train)
DATA = Propensities(SPLIT.train, SPLIT.valid, SPLIT.truth)
# For each table that SGD moves, the step table that moves it.
STEP_TABLES = {"user": "user", "item": "item", "user_bias": "user", "item_bias": "item"}
STEP_TABLES |= {"drift": "user", "drift_bias": "user", "user_time": "user_time"}
STEP_TABLES |= {"user_time_bias": "user_time", "item_time_bias": "item_time"}


def tuned(winners, name, datasets=("ML-1M", "Amazon", "Food")):
    """The settings of this model's plain and IPS rows, with such weights for TRAIN."""
    found = []
    for winner in winners:
        row = winner.row
        if row.model == name and row.estimator in ("naive", "ips") and row.data.name in datasets:
            model, estimator = row.method.build(winner.settings)
            if estimator.weighted:
                estimator = replace(estimator, propensity="true")
            found.append((model, estimator.weights(DATA)))
    assert found
    return found


def started(model, cells, weight, cyclic=False):
    learner = model.learner(cells, cyclic, 0, None)
    learner.load(Terms.regression(cells, cells.rating, weight))
    return learner


def defined(model, learner, cells, weight, **options):
    """The model's definition, holding a copy of the learner's parameters."""
    module = getattr(definitions, type(model).__name__)(
        cells, model, torch.tensor(weight), **options
    )
    tables = learner.factors._asdict()
    if hasattr(module, "implicit"):  # the kernel keeps p_u + z_u in one table
        tables |= {"user": tables["user"] - learner.implicit.z, "implicit": learner.implicit.y}
    for name, parameter in module.named_parameters():
        table = tables[name][:, : model.dim] if tables[name].ndim == 2 else tables[name]
        parameter.data = torch.tensor(table).reshape(parameter.shape)
    return module


def gradients(value, module):
    parameters = dict(module.named_parameters())
    return dict(zip(parameters, torch.autograd.grad(value, [*parameters.values()]), strict=True))


def imbalance(module):
    """The largest gradient of the objective in any table, as a share of its penalty's."""
    whole, penalty = gradients(module.objective(), module), gradients(module.penalty(), module)
    return max(float(whole[name].norm() / penalty[name].norm()) for name in whole)


@pytest.mark.parametrize("name", FACTOR_MODELS)
def test_a_fit_predicts_as_its_definition_for_known_and_unknown_ids(name):
    model, weight = MODELS[name](), IPS(propensity="true").weights(DATA)
    asked = replace(SPLIT.valid, user=SPLIT.valid.user.copy(), item=SPLIT.valid.item.copy())
    asked.user[::3] = asked.item[::5] = UNKNOWN
    codes = torch.from_numpy(asked.codes())
    for options in [{}, {"cyclic": True}] if name == "timesvdpp" else [{}]:
        learner = started(model, TRAIN, weight, **options)
        scorer = model.scorer(learn(learner, 20).state, TRAIN.shape)
        expected = defined(model, learner, TRAIN, weight, **options)(*codes)
        assert scorer.score(asked) == approx(expected.detach().numpy(), abs=1e-4)


@pytest.mark.parametrize("name", ["mf", "tmf", "timesvdpp", "bptf"])
def test_a_small_step_on_any_terms_is_autograd_s(name):
    """Rows share users and items, and a term's a, b and weight are unrelated, as under DR."""
    rng, rate = np.random.default_rng(0), 2e-4
    cells = World(users=12, items=9, times=3, per_user=6).sample()
    penalties = ("reg", "prior", "bias_prior", "time_bias_prior", "time_prior")
    model = MODELS[name](**{n: 0.0 for n in penalties if n in MODELS[name].names()})
    learner = model.learner(cells, False, 0, None)
    a, b, weight = rng.uniform(0.2, 2, (3, len(cells))).astype(np.float32)
    a *= len(a) / a.sum()
    learner.load(Terms(cells, a, b, weight))
    m, steps = learner.factors, learner.steps._replace(rate=np.float32(rate))
    for table in sorted(set(rating_sgd.TABLES) - {"deviation"}):
        getattr(m, table)[:] = rng.normal(0, 0.3, getattr(m, table).shape)
    module = defined(model, learner, cells, weight)
    module.mean = float(learner.mean)
    f = module(*module.rows)
    assert learner.score(cells) == approx(f.detach().numpy(), abs=1e-5)
    slopes = gradients((torch.from_numpy(a) * f**2 / 2 - torch.from_numpy(b) * f).sum(), module)

    shared = rating_sgd.epoch(m, steps, learner.plan, 0)
    for table in STEP_TABLES.keys() & slopes.keys():
        column = BIAS_STEP if table.endswith("bias") else FACTOR_STEP
        size, after = rate * getattr(steps, STEP_TABLES[table])[:, column], getattr(m, table)
        expected = (slopes[table].numpy().reshape(after.shape).T * size).T
        moved = getattr(module, table).detach().numpy().reshape(after.shape) - after
        assert moved == approx(expected, abs=0.02 * float(np.abs(expected).max())), table
    if name == "bptf":
        assert shared[: m.times, :32] == approx(slopes["time"].numpy(), abs=0.03)
    if name == "tmf":
        assert shared[: m.times, 32] == approx(slopes["time_bias"].numpy(), rel=0.02)


@pytest.mark.parametrize("name", FACTOR_MODELS)
def test_a_step_at_a_winner_s_settings_is_the_definition_s_proximal_step(name, winners):
    """No two rows share a user or an item, so an epoch is one step on each parameter.

    That step solves: before - after = size x (the error's gradient before + the penalty's after).
    """
    rng, codes = np.random.default_rng(0), np.arange(21, dtype=np.int32)
    cells = Cells(codes, codes, codes % 7, (21, 21, 7), rng.standard_normal(21, np.float32))
    weight = rng.uniform(0.2, 3, 21).astype(np.float32)
    weight /= weight.mean()
    for model, _ in tuned(winners, name):
        # At a higher rate the step is shortened, which has a test of its own.
        model = replace(model, learning_rate=min(model.learning_rate, 0.2))
        learner = started(model, cells, weight)
        for table in STEP_TABLES:  # small enough that no step is shortened
            part = getattr(learner.factors, table)
            part[:] = rng.normal(0, 0.03, part.shape)
            if part.ndim == 2:
                part[:, getattr(model, "dim", 0) :] = 0
        learner.factors.deviation[:] = 0.5  # a user with one row would have none
        before = defined(model, learner, cells, weight)
        before.deviation = torch.full((21, 7), 0.5)
        rating_sgd.epoch(learner.factors, learner.steps, learner.plan, 0)
        after = defined(model, learner, cells, weight)

        error = gradients((before.objective() - before.penalty()) / 2, before)
        penalty = gradients(after.penalty() / 2, after)
        for table in STEP_TABLES.keys() & error.keys():
            column = BIAS_STEP if table.endswith("bias") else FACTOR_STEP
            size = model.learning_rate * getattr(learner.steps, STEP_TABLES[table])[:, column, None]
            moved = (getattr(before, table) - getattr(after, table)).detach()
            slope = (error[table] + penalty[table]).reshape(len(size), -1).numpy()
            assert moved.reshape(len(size), -1).numpy() == approx(size * slope, abs=2e-5), table


@pytest.mark.parametrize("name", FACTOR_MODELS)
def test_at_a_winner_s_penalties_sgd_settles_where_the_definition_is_flat(name, winners):
    """The winners stop early. With a slower decay, a run must end at a stationary point."""
    penalties = {n for n in MODELS[name].names() if n.endswith("prior") or n == "reg"}
    noticed = set()
    for model, weight in tuned(winners, name, ["ML-1M"]):
        learner = started(replace(model, learning_rate=0.2, decay=0.998), TRAIN, weight)
        learn(learner, 4000)
        module = defined(model, learner, TRAIN, weight)
        assert imbalance(module) < 0.1, model

        # The control: each penalty at twice its strength fails that check, unless a winner all
        # but switches it off.
        for penalty in penalties:
            module.settings = replace(model, **{penalty: 2 * getattr(model, penalty)})
            noticed |= {penalty} if imbalance(module) > 0.1 else set()
    assert noticed == penalties


def test_a_step_that_would_overshoot_is_shortened():
    cells = Cells(*np.zeros((3, 1), np.int32), (1, 1, 1), np.ones(1, np.float32))
    learner = started(MF(learning_rate=0.2, reg=0, prior=0, bias_prior=0), cells, None)
    learner.factors.user[:] = learner.factors.item[:] = 1  # predicts 1 + 32, for a target of 1
    learner.epoch()
    assert np.abs([learner.factors.user, learner.factors.item]).max() < 0.1  # not 1 - 0.8 x 32


@given(st.sampled_from([4, 8, 16]), st.integers(2, 5), st.integers(0, 99))
@settings(max_examples=10)
def test_concars_s_fast_network_is_its_definition(dim, channels, seed):
    torch.manual_seed(seed)
    shape = (6, 5, 3)
    mf = {"user": torch.randn(6, dim), "item": torch.randn(5, dim), "mean": torch.ones(1)}
    mf |= {"user_bias": torch.randn(6), "item_bias": torch.randn(5)}
    fast = concars.Network(shape, dim, channels, {name: mf[name].numpy() for name in mf})
    for parameter in fast.parameters():
        torch.nn.init.normal_(parameter, std=0.5)

    state = {"output.weight": fast.convolutions.output.view(1, -1), "output.bias": fast.mean[None]}
    for name in ("user", "item"):
        side = getattr(fast, name)
        vectors = side.offsets.weight + side.start.repeat(1, 1 + shape[2])
        state |= {
            f"{name}.static.weight": vectors[:, :dim],
            f"{name}.timed.weight": vectors[:, dim:],
        }
        state |= side.key.state_dict(prefix=f"{name}.key.")
    for layer, kernels in enumerate(fast.convolutions.kernels):
        for k, shift in enumerate(fast.convolutions.shifts[layer]):
            state |= {
                f"cnns.{k}.{2 * layer}.weight": kernels[k],
                f"cnns.{k}.{2 * layer}.bias": shift[:, 0],
            }
    plain = definitions.CoNCARS(*shape, dim, channels)
    plain.load_state_dict(state)

    codes = [torch.randint(size, (20,)) for size in shape]
    assert torch.allclose(fast(*codes), plain(*codes), atol=1e-3, rtol=1e-4)
