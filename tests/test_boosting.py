"""The boosters against their definitions in `ranking.dense_boosting`."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import RankingSplit
from recsys_core.data.positives import matrix
from recsys_core.evaluation.lists import top_k
from recsys_core.ranking import boost_rules, dense_boosting, pair_errors
from recsys_core.ranking.base import Feedback
from recsys_core.ranking.factor_rankers import LogisticMF, SGDLearner
from recsys_core.ranking.pair_errors import Grid, Weights, mean_errors
from recsys_core.ranking.registry import RANKERS, build

TRAIN = RankingSplit.of(World(users=120, items=80).implicit()).train
CASES = [(m, r) for m in ("cfboost", "cfadaboost") for r in ("released", "printed", "intended")]


def boosted(model, reading, **changes):
    usual = {"reading": reading, "rounds": 6, "epochs": 8, "temperature": 0.05, "eta": 0.1}
    ranker = build(model, usual | changes)
    learned = ranker.fit(Feedback(TRAIN), 0)
    errors = learned.state["user_error"][:, :, None] * learned.state["item_error"][:, None]
    return ranker, learned, errors.astype(float)


def dense(ranker, state):
    """The definition's loop, given the members that the fast one trained."""
    members = (
        (user.astype(float) @ item.T, np.outer(user_error, item_error).astype(float))
        for user, item, user_error, item_error in zip(
            *(state[name] for name in ("user", "item", "user_error", "item_error")), strict=True
        )
    )
    shape = state["user_error"].shape[1], state["item_error"].shape[1]
    boost = getattr(dense_boosting, type(ranker).__name__.lower())
    names = {"rounds", "reading", "temperature", "eta", "b"} & set(ranker.names())
    found = boost(lambda weight: next(members), shape, **{n: getattr(ranker, n) for n in names})
    errors = zip(state["user_error"], found.weights, state["item_error"], strict=True)
    epsilon = [user @ weight @ item for user, weight, item in errors]
    moved = [np.abs(weight - 1 / weight.size).sum() / 2 for weight in found.weights]
    return found, epsilon, moved


@pytest.mark.parametrize(("model", "reading"), CASES)
def test_weights_and_scores_are_the_dense_algorithm_s(model, reading):
    ranker, learned, _ = boosted(model, reading)
    expected, epsilon, moved = dense(ranker, learned.state)
    assert learned.notes["epsilon"] == approx(epsilon, rel=0.002)
    assert learned.notes["moved"] == approx(moved, rel=0.02, abs=1e-8)
    found = ranker.scorer(learned.state, TRAIN)(np.arange(120))
    assert found == approx(expected.score, rel=0.02, abs=0.02)


@pytest.fixture(scope="module")
def large():
    """A log with more users and items than are sampled, and than there are levels of error."""
    train = RankingSplit.of(World(users=2000, items=1700, times=1, per_user=30).implicit()).train
    assert min(train.shape) > 2.9 * max(pair_errors.SAMPLE, pair_errors.LEVELS)
    return train


def weight_error(ranker, state, expected):
    """The share of the weights' change that the low-rank tables misplace.

    A change far below float32's precision never reaches training, and does not count.
    """
    weights = Weights(expected.shape, np.random.default_rng(0))
    for turn in range(ranker.rounds - 1):
        grid = Grid.of(state["user_error"][turn], state["item_error"][turn])
        weights.multiply(grid, ranker.update(grid, state["epsilon"][turn], expected.size))
    found = np.exp(weights.user.astype(float) @ weights.item.T)
    change = np.abs(expected - expected.mean()).sum()
    return np.abs(found / found.sum() - expected).sum() / max(change, 1e-8)


@pytest.mark.parametrize(("model", "reading"), CASES)
def test_a_large_log_at_the_winners_settings_gets_the_dense_algorithm_s_lists(
    model, reading, large, winners
):
    """A reading that no table has borrows CFBoost's winner for it."""
    tuned = [w for w in winners if w.settings.get("reading") == reading]
    tuned = [w for w in tuned if w.row.model == model] or tuned
    users, names = np.arange(large.shape[0]), RANKERS[model].names()
    rankers = {build(model, {n: w.settings[n] for n in names} | {"rounds": 4}) for w in tuned}
    assert rankers
    for ranker in rankers:
        learned = ranker.fit(Feedback(large), 0)
        expected, epsilon, moved = dense(ranker, learned.state)
        found = top_k(ranker.scorer(learned.state, large), users, large, 20)[0]
        wanted = top_k(expected.score.__getitem__, users, large, 20)[0]
        assert (found[:, :, None] == wanted[:, None]).any(axis=2).mean() > 0.98, ranker
        assert weight_error(ranker, learned.state, expected.weights[-1]) < 0.1, ranker
        assert learned.notes["epsilon"] == approx(epsilon, rel=0.02), ranker
        # This is a mean over a sample of the users and items.
        assert learned.notes["moved"] == approx(moved, rel=0.2, abs=1e-12), ranker


@pytest.mark.parametrize(("reading", "temperature"), [("released", 2e-5), ("intended", 5e-5)])
def test_a_sharp_temperature_is_not_flattened_into_an_average(reading, temperature):
    """Here most of the members' weights are below the range of single precision."""
    ranker, learned, errors = boosted("cfboost", reading, temperature=temperature)
    assert np.median(errors) / temperature > 100
    users, expected = np.arange(120), dense(ranker, learned.state)[0].score
    found = top_k(ranker.scorer(learned.state, TRAIN), users, TRAIN, 20)[0]
    wanted = np.argsort(np.where(TRAIN.toarray() > 0, np.inf, -expected))[:, :20]
    assert (found[:, :, None] == wanted[:, None]).any(axis=2).mean() > 0.98


def test_skipping_weights_that_round_to_1_changes_no_member(large, monkeypatch):
    ranker, skips = build("cfboost", {"rounds": 3, "epochs": 16, "temperature": 1.0}), []
    uniform = Weights.uniform.fget
    monkeypatch.setattr(
        Weights, "uniform", property(lambda w: skips.append(uniform(w)) or skips[-1])
    )
    skipped = ranker.fit(Feedback(large), 0).state
    monkeypatch.setattr(Weights, "uniform", False)
    assert skips[1] and np.array_equal(
        ranker.fit(Feedback(large), 0).state["item"], skipped["item"]
    )


def test_the_rank_of_the_weights_is_not_tied_to_the_vector_width(monkeypatch):
    errors = []
    for rank in (2, 5, 24):
        monkeypatch.setattr(pair_errors, "RANK", rank)
        ranker, learned, _ = boosted("cfboost", "intended")
        errors.append(
            weight_error(ranker, learned.state, dense(ranker, learned.state)[0].weights[-1])
        )
    assert errors[0] > errors[1] > errors[2] and errors[2] < 0.02


@pytest.mark.parametrize("model", ["cfboost", "cfadaboost"])
def test_the_printed_reading_is_the_update_that_the_proofs_check(model):
    error, boost = np.random.default_rng(0).random((4, 5)), getattr(dense_boosting, model)
    found = boost(lambda weight: (np.ones((4, 5)), error), (4, 5), 1, "printed")
    update = getattr(boost_rules, f"{model}_update")(found.weights[0], error)
    assert found.score == approx(update.alpha * np.ones((4, 5)))
    assert boost(lambda weight: (error, error), (4, 5), 2, "printed").weights[1] == approx(
        update.weight
    )


@pytest.mark.parametrize(
    ("reading", "low", "high"),
    [("intended", 2, 99), ("printed", 0, 0.97), ("released", 0.999, 1.001)],
)
def test_only_the_intended_reading_favours_hard_pairs(reading, low, high):
    ranker, learned, errors = boosted("cfboost", reading)
    weights = Weights(TRAIN.shape, np.random.default_rng(0))
    for grid in map(Grid.of, learned.state["user_error"], learned.state["item_error"], strict=True):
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
        learner = SGDLearner(model, loss, TRAIN, 0)
        for _ in range(20):
            learner.epoch()
        found.append(
            mean_errors(learner.state(), TRAIN, 2, 5, np.random.default_rng(0))[0][:30].mean()
        )
    assert found[1] < 0.7 * found[0]


def test_errors_are_mean_cross_entropies():
    state = LogisticMF(epochs=8, patience=None).fit(Feedback(TRAIN), 0).state
    expected = dense_boosting.mean_errors(state["user"] @ state["item"].T, TRAIN.toarray(), 2)
    found = mean_errors(state, TRAIN, 2, 100, np.random.default_rng(0))
    for side in range(2):
        assert found[side] == approx(expected[side], rel=0.1)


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
