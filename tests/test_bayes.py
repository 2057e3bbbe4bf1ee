"""The default rating model: its Gibbs steps against exact posteriors, and what it promises."""

from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import norm, truncnorm

from recsys_book.datasets.simulator import World
from recsys_core import fit, hold_out
from recsys_core.errors import InputError
from recsys_core.evaluation.metrics import rmse
from recsys_core.kernels import gibbs, threads


def floats(*values):
    return np.array(values, np.float32)


@pytest.fixture(scope="module")
def model(ratings):
    return fit(ratings, "bayes")


def test_drawn_vectors_follow_the_exact_posterior():
    rng, rows = np.random.default_rng(0), np.arange(6, dtype=np.int32)
    other, rating = rng.standard_normal((6, 3), np.float32), rng.standard_normal(6, np.float32)
    side, own = gibbs.Side(np.array([0, 6], np.int32), rows, rows), np.zeros((1, 3), np.float32)
    prior, precision, error, draws = floats([0.5, -1, 0]), floats(1, 2, 3), rating.copy(), []
    for noise in rng.standard_normal((20_000, 1, 3), np.float32):
        roots = floats(2), np.ones(6, np.float32)
        gibbs.draw_vectors(
            side, own, other, prior, precision, noise, *roots, error, np.zeros((2, 3))
        )
        draws.append(own[0].copy())
    design = np.column_stack([np.ones(6), other[:, 1:]])
    covariance = np.linalg.inv(4 * design.T @ design + np.diag(precision))
    mean = covariance @ (4 * design.T @ rating + precision * prior[0])
    assert np.mean(draws, axis=0) == approx(mean, abs=0.015)
    assert np.cov(np.transpose(draws)) == approx(covariance, abs=0.004)
    assert error == approx(rating - design @ own[0], abs=1e-3)


@given(st.floats(-1.5, 1.5), st.floats(0.05, 0.95), st.integers(0, 2))
@settings(max_examples=30)
def test_a_latent_rating_is_a_truncated_normal_s_quantile(mean, luck, level):
    cuts, z = np.array([-30, -0.5, 1, 30]), floats(mean)
    gibbs.draw_latent(np.array([level], np.uint8), cuts, floats(luck), z, floats(0), floats(1))
    assert z[0] == approx(mean + truncnorm.ppf(luck, *cuts[level : level + 2] - mean), abs=0.01)
    chances = np.diff(norm.cdf(cuts, mean, 2))
    found = gibbs.expected_level(floats(mean), floats(4), cuts[1:-1], floats(1, 2, 5))
    assert found[0] == approx(chances @ [1, 2, 5], abs=1e-4)


@pytest.mark.parametrize("rounded", [False, True])
def test_it_beats_mf_and_its_intervals_keep_their_promise(rounded):
    log = World(users=500, items=200, per_user=40).log()
    train, test = hold_out(replace(log, rating=log.rating.round()) if rounded else log)
    fitted = fit(train)
    assert rmse(fitted.predict(test), test.rating) < rmse(
        fit(train, "mf").predict(test), test.rating
    )
    for level in (0.5, 0.9):
        ends, rating = fitted.interval(test, level), test.rating.astype(np.float32)
        assert ends.chance.min() >= level - 1e-6
        assert ((ends.low <= rating) & (rating <= ends.high)).mean() == approx(
            ends.chance.mean(), abs=0.04
        )


def test_who_rated_what_predicts_a_taste_that_one_rating_cannot_show():
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(1200), 4)
    item = rng.integers(40, size=len(user)) + 40 * (user % 2)  # two camps, each with its own items
    log = pd.DataFrame({"user": user, "item": item, "rating": rng.normal(3, 0.5, len(user))})
    shared = pd.DataFrame(
        {"user": range(1200), "item": 99, "rating": 2 + 2 * (np.arange(1200) % 2)}
    )
    train, test = pd.concat([log, shared[:600]]), shared[600:]
    errors = [rmse(fit(train, exposure=n).predict(test), test.rating) for n in (8, 0)]
    assert errors[0] < 0.8 * errors[1]


def test_a_user_s_day_moves_only_that_day():
    rng, user = np.random.default_rng(0), np.repeat(np.arange(60), 30)
    day = np.tile(np.repeat([0, 1, 2], 10), 60)
    mood = rng.normal(size=(60, 3))[user, day]
    log = pd.DataFrame({"user": user, "item": rng.random((60, 30)).argsort().ravel()})
    log = log.assign(rating=mood + rng.normal(0, 0.3, len(log)), timestamp=1.6e9 + 86400 * day)
    train, test = hold_out(pd.concat([log, log[:1].assign(item=99, timestamp=1.7e9)]))
    errors = [
        rmse(fit(train, "bayes", calendar=on).predict(test), test.rating) for on in (True, False)
    ]
    assert errors[0] < 0.6 * errors[1]


def test_a_missing_time_is_a_later_one_and_lists_follow_predictions(ratings, model):
    pairs = ratings[["user", "item"]]
    assert np.array_equal(model.predict(pairs), model.predict(pairs.assign(timestamp="2090-01-01")))
    listed = model.recommend(5, at=(at := "2024-01-20"))
    assert model.predict(listed.assign(timestamp=at)) == approx(listed.score, abs=1e-4)


def test_it_follows_the_rating_scale_on_one_thread_or_two(ratings, model, monkeypatch):
    moved = fit(ratings.assign(rating=20 * ratings.rating - 7), "bayes")
    assert (moved.predict(ratings) + 7) / 20 == approx(model.predict(ratings), abs=0.01)
    monkeypatch.setattr(threads, "SMALL", 0)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    assert np.array_equal(fit(ratings, "bayes").predict(ratings), model.predict(ratings))


@given(
    st.lists(
        st.tuples(
            st.integers(0, 5),
            st.integers(0, 5),
            st.integers(0, 3),
            st.none() | st.integers(10**9, 2 * 10**9),
        ),
        min_size=1,
        max_size=25,
    )
)
@settings(max_examples=25)
def test_any_small_log_gives_ratings_in_its_range(rows):
    log = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"]).astype(
        {"timestamp": float}
    )
    fitted = fit(log, "bayes", epochs=12)
    found = fitted.predict(pd.concat([log, log.assign(user="new"), log.assign(item="new")]))
    assert ((log.rating.min() <= found) & (found <= log.rating.max())).all()
    assert np.isfinite(fitted.recommend().score).all()


def test_intervals_need_the_model_and_a_level(ratings, model):
    for fitted, level, message in [
        (model, 95, "between 0 and 1"),
        (fit(ratings, "bias"), 0.9, "only bayes"),
    ]:
        with pytest.raises(InputError, match=message):
            fitted.interval(ratings, level)
