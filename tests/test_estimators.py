"""The terms that each estimator hands a model, against the losses of `causal.losses`."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_core.causal import losses
from recsys_core.causal.estimators import DR, DRUM, ESTIMATORS, IPS, IPSUM, Estimator
from recsys_core.causal.propensity import Propensities
from recsys_core.causal.terms import ALL_ROWS, Run
from recsys_core.causal.weights import capped
from recsys_core.rating.models import Mean
from recsys_core.rating.training import train

SPLIT = World(users=30, items=20, per_user=8).split()
TRAIN, DATA = SPLIT.train, Propensities(SPLIT.train, SPLIT.valid, SPLIT.truth)
RATING = torch.tensor(TRAIN.rating)


def table_model(seed):
    table = np.random.default_rng(seed).normal(3, 1, TRAIN.shape).astype(np.float32)
    return SimpleNamespace(score=lambda cells: table[cells.user, cells.item, cells.time])


MODEL, IMPUTER = table_model(0), table_model(1)


def run_of(estimator, fit_copy=lambda objective: IMPUTER):
    weight, rng = estimator.weights(DATA), np.random.default_rng(0)
    return Run(TRAIN, weight, DATA, rng, None, lambda o: (fit_copy(o), MODEL), ALL_ROWS)


def expected_loss(name, estimator, run, f, imputed):
    weight, rows = torch.tensor(run.weight), len(TRAIN)
    if name in ("naive", "dancer", "ips"):
        return losses.ips_loss(f, RATING, weight)
    if name == "ips-um":
        return losses.ips_um_loss(f, RATING, estimator.make_adversary(run))
    own, cells = (f[:rows], RATING, imputed[:rows]), (f[rows:], imputed[rows:])
    if name == "dr":
        return losses.dr_loss(*own, weight, *cells)
    if estimator.correction == "squared":
        correction = losses.imputation_um_loss(*own, estimator.make_adversary(run))
        return losses.naive_loss(*cells) + correction
    return losses.dr_um_loss(*own, estimator.make_adversary(run), *cells)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in ("naive", "dancer", "ips", "dr")),
        ("ips-um", {"adversary": "exact"}),
        ("dr-um", {"adversary": "exact"}),
        ("dr-um", {"adversary": "exact", "correction": "squared"}),
    ],
)
def test_an_estimator_s_terms_have_the_gradient_of_its_loss(name, changes):
    estimator = ESTIMATORS[name](**changes)
    terms = estimator.objective(run := run_of(estimator)).terms(MODEL)
    at, imputed = MODEL.score(terms.cells), torch.tensor(IMPUTER.score(terms.cells))
    f = torch.tensor(at, requires_grad=True)
    (expected_loss(name, estimator, run, f, imputed) * len(TRAIN) / 2).backward()
    assert terms.a * at - terms.b == approx(f.grad.numpy(), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(("robust", "plain"), [(DR, IPS), (DRUM, IPSUM)])
def test_an_imputer_is_fitted_by_the_matching_ips(robust, plain):
    changes, fitted = {"adversary": "exact", "gamma_time": 2} if robust is DRUM else {}, []
    estimator, ips = robust(**changes), plain(**changes)
    estimator.objective(run_of(estimator, lambda objective: fitted.append(objective) or IMPUTER))
    assert np.array_equal(fitted[0].terms(MODEL).b, ips.objective(run_of(ips)).terms(MODEL).b)


def test_a_cross_fitted_row_is_imputed_by_the_copy_that_did_not_see_it():
    def memorise(objective):
        seen = objective.terms(MODEL).cells.pairs()
        return SimpleNamespace(score=lambda cells: np.isin(cells.pairs(), seen).astype(np.float32))

    for cross_fit in (False, True):
        estimator = DR(cross_fit=cross_fit)
        imputed = estimator.objective(run_of(estimator, memorise)).imputer.step(None)
        assert (imputed == (not cross_fit)).all()


def test_dr_goes_on_from_its_imputer_s_learner_unless_told_not_to():
    for from_imputer, start in ((True, MODEL), (False, None)):
        estimator = DR(from_imputer=from_imputer)
        assert estimator.objective(run_of(estimator)).start is start


@given(
    st.lists(st.just(0) | st.floats(1e-6, 1e6), min_size=1, max_size=60).filter(any),
    st.floats(1, 20),
)
def test_the_cap_is_the_largest_weight_over_the_mean_after_rescaling(raw, cap):
    raw = np.array(raw, float)
    found, least = capped(raw, cap), len(raw) / np.count_nonzero(raw)  # a 0 cannot be raised
    assert found.mean() == approx(1, rel=1e-5)
    assert found.max() == approx(min(max(cap, least), raw.max() / raw.mean()), rel=1e-4)
    uncut = found < 0.999 * found.max()
    assert found[uncut] * raw[uncut].sum() == approx(raw[uncut] * found[uncut].sum(), rel=1e-4)


@pytest.mark.parametrize("power", [0, 0.3, 1])
def test_tempered_weights_are_a_power_of_the_raw_ones(power):
    expected = IPS(cap=None).weights(DATA) ** power
    found = ESTIMATORS["tempered"](power=power).weights(DATA)
    assert found == approx(expected / expected.mean(), rel=1e-4)


def test_a_subclass_needs_only_its_weights():
    @dataclass(frozen=True, kw_only=True)
    class ByRating(Estimator):
        def weights(self, propensities):
            return propensities.train.rating / propensities.train.rating.mean()

    found = train(Mean(), ByRating(), DATA).predict(TRAIN)
    assert found == approx(np.average(TRAIN.rating, weights=TRAIN.rating), rel=1e-5)
