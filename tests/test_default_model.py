"""The default for a log with ratings answers each question with our best model."""

import copy
import pickle

import joblib
import numpy as np
import pytest

from recsys_core import evaluate, fit, hold_out, load


def test_it_predicts_as_bayes_and_lists_as_blend_from_one_file(ratings, tmp_path):
    fit(ratings).save(tmp_path / "m")
    model, bayes = load(tmp_path / "m"), fit(ratings, "bayes")
    assert np.array_equal(model.predict(ratings), bayes.predict(ratings))
    assert model.interval(ratings).equals(bayes.interval(ratings))
    assert model.recommend(at="2024-02-01").equals(fit(ratings, "blend").recommend(at="2024-02-01"))
    assert not model.recommend().equals(bayes.recommend())


def test_its_lists_beat_those_of_the_rating_model(ratings):
    train, test = hold_out(ratings)
    default, bayes = (
        evaluate(fit(train, m), train, test).users.NDCG.mean() for m in (None, "bayes")
    )
    assert default > bayes


def test_each_setting_reaches_its_model(ratings):
    model = fit(ratings, dim=3, tail=0, threshold=0.5, valid=ratings[:5].assign(user="new"))
    assert (model.settings["dim"], model.ranker.ranker.dim) == (3, 192)
    assert (model.ranker.ranker.tail, model.ranker.threshold) == (0, 0.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [3, 6, 12, 100])
def test_a_tiny_dense_log_overflows_nothing(size):
    user, item = np.nonzero(1 - np.eye(size))
    for more in ({}, {"rating": (user + item) % 5 + 1}):
        assert np.isfinite(fit({"user": user, "item": item} | more).recommend().score).all()


@pytest.mark.parametrize(
    "name", [None, "timesvdpp", "bptf", "concars", "als", "cfboost", "lft", "own_models:Tower"]
)
def test_a_used_model_survives_pickle_and_joblib(ratings, tmp_path, name):
    model = fit(ratings, name, epochs=2)
    lists, scores = model.recommend(3), model.predict(ratings)
    joblib.dump(model, path := tmp_path / "m")
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), joblib.load(path, "r")]
    for again in copies:
        assert again.recommend(3).equals(lists) and np.array_equal(again.predict(ratings), scores)
