"""`fit`, `predict`, `recommend` and the model file, as a user meets them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from recsys_core import fit, load, storage
from recsys_core.causal.estimators import ESTIMATORS
from recsys_core.errors import Fallback, InputError

KEPT = Path(__file__).parent / "kept"


@pytest.fixture(scope="module")
def model(ratings):
    return fit(ratings, "timesvdpp")


@given(st.floats(0.01, 200), st.floats(-100, 100))
@settings(max_examples=5)
def test_predictions_follow_the_rating_scale(ratings, model, scale, shift):
    moved = fit(ratings.assign(rating=ratings.rating * scale + shift), "timesvdpp")
    assert (moved.predict(ratings) - shift) / scale == approx(model.predict(ratings), abs=0.02)


def test_ids_match_as_text_and_rows_keep_their_order(ratings):
    numbered = ratings.assign(user=ratings.user.str[1:].astype(int))
    fitted = fit(numbered, "bias")
    shuffled = numbered.sample(frac=1, random_state=0)
    found = fitted.predict(shuffled.astype({"user": str}))
    assert np.array_equal(found, fitted.predict(numbered)[shuffled.index])
    assert np.array_equal(
        found, fitted.predict(shuffled.assign(user=shuffled.user.map("{}.0".format)))
    )
    assert fitted.cells(pd.DataFrame({"user": ["07", "7.5"], "item": "i1"})).user.tolist() == [
        -1,
        -1,
    ]
    assert fitted.recommend(1, users=[7]).equals(fitted.recommend(1, users="7"))


def test_a_later_or_missing_time_is_the_last_bin(ratings, model):
    last = model.predict(ratings.assign(timestamp=ratings.timestamp.max()))
    assert np.array_equal(last, model.predict(ratings.assign(timestamp="2090-01-01")))
    assert np.array_equal(last, model.predict(ratings[["user", "item"]]))
    assert not np.array_equal(last, model.predict(ratings))


def test_a_missing_weekday_is_the_average_and_the_zone_is_kept(ratings, tmp_path):
    fit(ratings, "timesvdpp", time="weekday", zone="Asia/Tokyo").save(tmp_path / "m")
    fitted, pair = load(tmp_path / "m"), {"user": "u1", "item": "i1"}
    days = pd.DataFrame(pair | {"timestamp": [f"2024-01-0{day} 01:00" for day in range(1, 8)]})
    assert fitted.cells(days).time.tolist() == list(range(7))
    assert fitted.predict(pd.DataFrame([pair])) == approx(fitted.predict(days).mean(), abs=1e-5)


def test_recommendations_are_the_best_unrated_items(ratings, model):
    found = model.recommend(k=5).set_index("user").loc["u3"]
    unrated = sorted(set(ratings.item) - set(ratings.item[ratings.user == "u3"]))
    scores = pd.Series(model.predict(pd.DataFrame({"user": "u3", "item": unrated})), unrated)
    assert found["item"].tolist() == scores.nlargest(5).index.tolist()
    assert found["rank"].tolist() == [1, 2, 3, 4, 5]


def test_lists_are_short_where_items_run_out():
    log = pd.DataFrame({"user": [*"aaabbbbb"], "item": [*"12312345"], "rating": range(8)})
    fitted = fit(log, "bias")
    assert sorted(map(tuple, fitted.recommend(10)[["user", "item"]].values)) == [
        ("a", "4"),
        ("a", "5"),
    ]
    with pytest.warns(Fallback, match="such as 'c'"):
        found = fitted.recommend(2, users=["c", "a"])
    assert found.user.tolist() == [*"ccaa"] and found["item"].tolist()[:2] == ["1", "2"]
    assert found.score.isna().tolist() == [True, True, False, False]
    with pytest.warns(Fallback, match="1 of 2 rows, the first being row 2"):
        fitted.predict(pd.DataFrame({"user": ["a", "c"], "item": "1"}))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "values", [[1] * 95 + [660] * 5, [3] * 20, [1, 5, 4]], ids=["skewed", "constant", "tiny"]
)
def test_awkward_logs_give_finite_models(values, estimator):
    rows = np.arange(len(values))
    log = pd.DataFrame({"user": rows % 10, "item": rows // 10 + rows % 2 * 50, "rating": values})
    found = fit(log, "bayes" if estimator == "naive" else None, estimator).predict(log)
    assert ((min(values) <= found) & (found <= max(values))).all()


def test_without_validation_rows_every_row_trains(ratings, model):
    fixed = fit(ratings, "timesvdpp", epochs=model.predictor.learned.epoch, patience=None)
    assert np.array_equal(fixed.predict(ratings), model.predict(ratings))


def test_validation_pairs_that_are_in_the_log_are_left_out(ratings):
    train, valid = ratings[ratings.index % 5 > 0], ratings[::5]
    curves = [fit(train, "mf", valid=held).predictor.learned.curve for held in (ratings, valid)]
    assert curves[0] == curves[1]
    with pytest.raises(InputError, match="also in the log"):
        fit(train, valid=train)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "svd"}, "unknown model"),
        ({"model": "nowhere:Thing"}, "cannot import"),
        ({"model": "pathlib:Path"}, "not a subclass"),
        ({"estimator": "IPW"}, "unknown estimator"),
        ({"model": "mf", "learning_rat": 0.1}, "try learning_rate"),
        ({"dim": 2.5}, "whole number"),
        ({"model": "mf", "reg": -1}, "at least 0"),
        ({"model": "bayes", "estimator": "ips"}, "no loss to weight"),
        ({"time": "hourly"}, "bins"),
        ({"seed": -1}, "seed"),
        ({"estimator": "ips", "propensity": "true"}, "only on the simulator"),
    ],
)
def test_bad_settings_are_named(ratings, arguments, message):
    with pytest.raises(InputError, match=message):
        fit(ratings, **arguments)


def test_damaged_foreign_and_future_files_are_refused(model, tmp_path, monkeypatch):
    model.save(path := tmp_path / "model")
    whole = path.read_bytes()
    for broken in (whole[:-9], whole[:-1] + b"?", b"user,item\n", b""):
        path.write_bytes(broken)
        with pytest.raises(InputError, match="not a saved model, or is damaged"):
            load(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        model.save(path)
    with pytest.raises(InputError, match="upgrade"):
        load(path)


def test_a_file_never_chooses_code_to_import(ratings, tmp_path):
    fit(ratings, "own_models:Tower", epochs=1).save(tmp_path / "model")
    with pytest.raises(InputError, match="name it with --model"):
        load(tmp_path / "model")


@pytest.mark.parametrize("path", sorted(KEPT.glob("*.model")), ids=lambda path: path.stem)
def test_models_of_every_format_open(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    assert load(path).predict(expected) == approx(expected.prediction, abs=1e-4)


def test_a_kept_default_model_keeps_its_lists():
    assert load(KEPT / "format2-default.model").recommend(2, [0, 1]).item.tolist() == [7, 8, 4, 6]
