"""One contract for every ranker, and each method against its formula."""

import numba
import numpy as np
import pandas as pd
import pytest
from own_models import Together
from pytest import approx
from scipy.sparse import csr_array

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import RankingSplit
from recsys_core import fit, load
from recsys_core.errors import InputError
from recsys_core.kernels import threads
from recsys_core.ranking import linear
from recsys_core.ranking.base import Feedback, popularity
from recsys_core.ranking.factor_rankers import PC
from recsys_core.ranking.neighbours import Similarity, covering
from recsys_core.ranking.registry import RANKERS, build, ranker_class

TIMELESS = [name for name in RANKERS if name != "recent"]  # that one is in test_future.py
EVERY = [*TIMELESS, "own_models:Together"]
SPLIT = RankingSplit.of(World(users=150, items=100).implicit())
USERS = np.arange(150, dtype=np.int32)
SHORT = {"epochs": 4, "patience": None, "rounds": 3, "anchors": 3, "steps": 4}


def short(model):
    return {name: SHORT[name] for name in SHORT if name in ranker_class(model).names()}


def scores(model, seed=0, **changes):
    ranker = build(model, short(model) | changes)
    return ranker.scorer(ranker.fit(Feedback(SPLIT.train), seed).state, SPLIT.train)(USERS)


@pytest.mark.parametrize("model", EVERY)
def test_defaults_beat_chance(model):
    data, ranker = Feedback(SPLIT.train, SPLIT.valid), build(model, {})
    chance = data.ndcg(lambda users: np.random.default_rng(0).random((len(users), 100)))
    assert data.ndcg(ranker.scorer(ranker.fit(data, 0).state, SPLIT.train)) > 1.3 * chance


@pytest.mark.parametrize("model", EVERY)
def test_a_seed_fixes_the_fit_on_one_thread_or_two(model, monkeypatch):
    monkeypatch.setattr(threads, "SMALL", 0)
    found = []
    for count in (1, 2):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", count)
        found.append(scores(model))
    assert np.isfinite(found).all() and np.array_equal(*found)
    if model in RANKERS:
        assert np.array_equal(found[0], scores(model, seed=1)) != RANKERS[model].seeded


@pytest.mark.parametrize("model", EVERY)
def test_each_hyperparameter_matters(model):
    special = {"reading": "printed", "combine": "average", "correction": 1.0, "dropout": 0.1}
    special |= {"batch": 2, "local_batch": 2, "beta": 0.9, "neighbours": 2}
    special |= {"members": "ridge als", "judges": 20} | ({"dim": 8} if model == "blend" else {})
    for name, value in (vars(build(model, {})) | short(model)).items():
        context = {"reading": "intended"} if name in ("eta", "samplings", "reweight") else {}
        if name != "patience":
            other = special.get(name, not value if isinstance(value, bool) else value * 2)
            changed = scores(model, **context | {name: other})
            assert not np.array_equal(scores(model, **context), changed), name


@pytest.mark.parametrize("model", EVERY)
def test_lists_unknown_ids_and_a_saved_copy(model, ratings, tmp_path):
    fitted = fit(ratings, model, **short(model))
    listed = fitted.recommend(5)
    assert len(listed) == 5 * 80 and listed.merge(ratings, on=["user", "item"]).empty
    assert fitted.predict(listed[::-1]) == approx(listed.score[::-1], abs=1e-4)
    assert np.isnan(
        fitted.predict(pd.DataFrame({"user": ["new", "u0"], "item": ["i0", "new"]}))
    ).all()
    fitted.save(tmp_path / "model")
    assert load(tmp_path / "model", Together if ":" in model else None).recommend(5).equals(listed)


@pytest.mark.parametrize("model", TIMELESS)
def test_a_user_with_every_item_and_one_with_no_positive(model):
    log = pd.DataFrame(
        {"user": [*"aaaaabbbccccd"], "item": [*"1234512312341"], "rating": [5] * 12 + [1]}
    )
    listed = fit(log, model, **short(model)).recommend(10)
    assert listed.groupby("user").size().to_dict() == {"b": 2, "c": 1, "d": 4}


def test_a_log_without_ratings_gets_a_ranker_and_options_are_checked(ratings, monkeypatch):
    clicks = ratings.drop(columns="rating")
    assert fit(clicks).model == "blend"
    assert fit(ratings, "popular", threshold=4).positives.nnz == (ratings.rating >= 4).sum()
    monkeypatch.setattr(linear, "EASE_ITEMS", 10)
    for log, arguments, message in [
        (clicks, {"model": "mf"}, "need a rating column"),
        (clicks, {"estimator": "ips"}, "need a rating column"),
        (clicks, {"time": "weekday"}, "need a rating model"),
        (clicks, {"threshold": 3}, "needs a rating column"),
        (clicks, {"model": "ease"}, "at most 10 items"),
        (clicks, {"valid": clicks}, "no validation positive"),
        (ratings, {"model": "bpr", "threshold": 9}, "no rating reaches"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(log, **arguments)


def test_ease_is_ridge_regression_on_the_other_items(monkeypatch):
    monkeypatch.setattr("recsys_core.evaluation.lists.BLOCK", 3000)
    x = SPLIT.train.toarray().astype(float)
    inverse = np.linalg.inv(x.T @ x + 100 * np.eye(100))
    assert scores("ease") == approx(x @ (np.eye(100) - inverse / inverse.diagonal()), abs=1e-4)


def test_als_solves_its_weighted_least_squares():
    state = (
        build("als", {"dim": 4, "reg": 3.0, "epochs": 100, "patience": None})
        .fit(Feedback(SPLIT.train), 0)
        .state
    )
    users, seen = state["user"], SPLIT.train.toarray()[:, 7]
    weighted = users.T * (1 + 10 * seen)
    assert state["item"][7] == approx(
        np.linalg.solve(weighted @ users + 3 * np.eye(16), weighted @ seen), abs=1e-3
    )


def test_pc_follows_its_formula():
    plain, other = scores("bpr")[3], SPLIT.train.toarray()[3] == 0
    extra = (PC.beta * plain + 1 - PC.beta) / popularity(SPLIT.train).clip(1)
    expected = plain + PC.alpha * extra * np.linalg.norm(plain[other]) / np.linalg.norm(
        extra[other]
    )
    assert scores("pc")[3, other] == approx(expected[other], abs=1e-5)


def test_similarity_is_a_cosine_and_anchors_spread_out():
    camps = np.kron(np.eye(3), np.ones((20, 10))) * (
        np.random.default_rng(0).random((60, 30)) < 0.7
    )
    similarity = Similarity(csr_array(camps.astype(np.float32)))
    found = similarity.to_all(np.arange(60))
    assert found.diagonal() == approx(1, abs=1e-5) and found == approx(found.T, abs=1e-5)
    assert sorted(similarity.anchors(3)[0] // 20) == [0, 1, 2]
    assert (covering(camps, 3, 0.8) > 0.3).any(axis=0).all()
