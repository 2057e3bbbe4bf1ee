"""The boosters against the same algorithms on dense users x items arrays."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import RankingSplit
from recsys_core.data.positives import matrix
from recsys_core.evaluation.lists import top_k
from recsys_core.ranking.base import Feedback
from recsys_core.ranking.boost_rules import cfadaboost_update, cfboost_update
from recsys_core.ranking.factor_rankers import KernelTrainer, LogisticMF
from recsys_core.ranking.pair_errors import Grid, Weights, mean_errors
from recsys_core.ranking.registry import build

TRAIN = RankingSplit.of(World(users=120, items=80).implicit()).train
CASES = [(m, r) for m in ("cfboost", "cfadaboost") for r in ("released", "printed", "intended")]


def boosted(model, reading, **changes):
    usual = {"reading": reading, "rounds": 6, "epochs": 8, "temperature": 0.05, "eta": 0.1}
    ranker = build(model, usual | changes)
    learned = ranker.fit(Feedback(TRAIN), 0)
    errors = learned.state["user_error"][:, :, None] * learned.state["item_error"][:, None]
    return ranker, learned, errors.astype(float)


def dense_weights(model, reading, errors):
    weight = np.full(errors.shape[1:], 1 / errors[0].size)
    for loss in errors:
        yield weight
        if reading == "intended":
            weight = weight * np.exp(0.1 * np.clip((loss - loss.mean()) / loss.std(), -3, 3))
        elif model == "cfadaboost":
            weight = cfadaboost_update(weight, loss).weight
        elif reading == "printed":
            weight = cfboost_update(weight, loss).weight
        else:
            weight = weight * np.exp(softmax(-np.log(loss + 2) / 0.05) * loss)
        weight = weight / weight.sum()


@pytest.mark.parametrize(("model", "reading"), CASES)
def test_weights_and_scores_are_the_dense_algorithm_s(model, reading):
    ranker, learned, errors = boosted(model, reading)
    weights = np.array(list(dense_weights(model, reading, errors)))
    epsilon = (weights * errors).sum(axis=(1, 2))
    moved = np.abs(weights - weights[0]).sum(axis=(1, 2)) / 2
    assert learned.curves["epsilon"] == approx(epsilon, rel=0.002)
    assert learned.curves["moved"] == approx(moved, rel=0.02, abs=1e-8)
    each = epsilon[:, None, None]
    alpha = {
        ("cfboost", "released"): softmax(-np.log(errors + 2) / 0.05, axis=2) * 80 / 6,
        ("cfboost", "printed"): -np.log(errors + 2),
        ("cfboost", "intended"): softmax(-errors / 0.05, axis=0),
        ("cfadaboost", "released"): softmax(np.log(1 - each) / 0.05, axis=0),
        ("cfadaboost", "printed"): np.log(1 - each),
        ("cfadaboost", "intended"): softmax(-each / 0.05, axis=0),
    }[model, reading]
    expected = (alpha * (learned.state["user"] @ learned.state["item"].mT)).sum(axis=0)
    found = ranker.scorer(learned.state, TRAIN)(np.arange(120))
    assert found == approx(expected, rel=0.02, abs=0.02)


@pytest.mark.parametrize(
    ("reading", "low", "high"),
    [("intended", 2, 99), ("printed", 0, 0.97), ("released", 0.999, 1.001)],
)
def test_only_the_intended_reading_favours_hard_pairs(reading, low, high):
    ranker, learned, errors = boosted("cfboost", reading)
    weights = Weights(TRAIN.shape, np.random.default_rng(0))
    for grid in map(Grid.of, learned.state["user_error"], learned.state["item_error"]):
        weights.multiply(grid, ranker.update(grid, 0, errors[0].size))
    weight, hardness = np.exp(weights.user @ weights.item.T), errors.mean(axis=0)
    hard, easy = (hardness > np.quantile(hardness, 0.9)), (hardness < np.quantile(hardness, 0.1))
    assert low < weight[hard].mean() / weight[easy].mean() < high


def test_a_heavier_user_is_fitted_more_closely():
    model, found = LogisticMF(reg=0.03), []
    for extra in (0, 2):
        weights = Weights(TRAIN.shape, np.random.default_rng(0))
        weights.user[:30, 0], weights.item[:, 0] = extra, 1
        loss = model.loss(TRAIN, 0)._replace(user_weight=weights.user, item_weight=weights.item)
        trainer = KernelTrainer(model, loss, TRAIN, 0)
        for _ in range(20):
            trainer.epoch()
        found.append(
            mean_errors(trainer.state(), TRAIN, 2, 5, np.random.default_rng(0))[0][:30].mean()
        )
    assert found[1] < 0.7 * found[0]


def test_errors_are_mean_cross_entropies():
    state = LogisticMF(epochs=8, patience=None).fit(Feedback(TRAIN), 0).state
    logits, seen = state["user"] @ state["item"].T, TRAIN.toarray()
    share = seen + (1 - seen) * 2 * seen.mean()
    loss = share * (np.logaddexp(0, logits) - seen * logits)
    found = mean_errors(state, TRAIN, 2, 100, np.random.default_rng(0))
    for axis, errors in zip((1, 0), found, strict=True):
        assert errors == approx(loss.sum(axis) / share.sum(axis), rel=0.1)


def test_shared_members_are_the_ones_a_fresh_fit_would_train():
    data, rule = Feedback(TRAIN), {"rounds": 3, "epochs": 2, "reweight": False}
    shared = data.fitted(build("cfboost", rule | {"combine": "average", "correction": 1.0}), 0)
    assert data.fitted(build("cfadaboost", rule), 0) is shared
    assert data.fitted(build("cfboost", rule | {"reweight": True}), 0) is not shared
    still = build("cfboost", {"rounds": 3, "epochs": 2, "reading": "intended", "eta": 0.0})
    assert np.array_equal(still.fit(Feedback(TRAIN), 0).state["item"], shared.state["item"])


def test_no_users_by_items_array_is_built():
    user, item = np.random.default_rng(0).integers(20_000, size=(2, 40_000))
    train, ranker = (
        matrix(user, item, (20_000, 20_000)),
        build("cfboost", {"rounds": 2, "epochs": 1, "dim": 16}),
    )
    tracemalloc.start()
    top_k(ranker.scorer(ranker.fit(Feedback(train), 0).state, train), np.arange(2000), train, 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # that array would take 1,600 MB
