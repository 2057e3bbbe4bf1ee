"""A user's own estimator, in `fit` and in the book's tables; and tuning on a user's log."""

import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from own_estimators import Pinball, Root
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_book.experiments.study import Study
from recsys_core import Estimator, RecsysError, fit, hold_out, load
from recsys_core.causal.estimators import DR
from recsys_core.rating import fitting
from recsys_core.rating.registry import MODELS

LOG = World(users=80, items=50, per_user=20).log()


@pytest.mark.parametrize("estimator", [Root, Pinball])
@pytest.mark.parametrize("model", [*sorted({*MODELS} - {"bayes", "mean"}), "own_models:Tower"])
def test_it_trains_every_backbone_and_its_model_opens_without_it(model, estimator, tmp_path):
    fitted = fit(LOG, model, estimator, epochs=8)
    prediction = fitted.predict(LOG)
    assert np.corrcoef(prediction, LOG.rating)[0, 1] > 0.2
    fitted.save(tmp_path / "m")
    assert (load(tmp_path / "m", model).predict(LOG) == prediction).all()


def test_a_loss_that_is_not_quadratic_reaches_its_own_minimum():
    constant = fit(LOG, "mean", Pinball, epochs=100, patience=None).predict(LOG)[0]
    assert constant == approx(np.quantile(LOG.rating, 0.8), abs=0.02)
    biases = fit(LOG, "bias", Pinball, epochs=100, patience=None, decay=0.98).predict(LOG)
    assert np.mean(LOG.rating < biases) == approx(0.8, abs=0.04)


def test_the_weights_scale_does_not_matter(tmp_path):
    class Scaled(Root):
        def weights(self, propensities):
            return list(1e6 * super().weights(propensities))

    scaled = fit(LOG, "mf", Scaled)
    scaled.save(tmp_path / "m")  # nothing can import this class
    assert load(tmp_path / "m").predict(LOG) == approx(fit(LOG, "mf", Root).predict(LOG), abs=1e-3)


@pytest.mark.parametrize(
    ("parent", "body", "cause"),
    [
        (Estimator, {"weights": lambda self, p: np.ones(3)}, "each training row"),
        (Estimator, {"weights": lambda self, p: -p.inverse()}, "0 or more"),
        (Estimator, {"weights": lambda self, p: p.inverse() * np.nan}, "finite"),
        (Estimator, {"loss": lambda self, batch: batch.prediction**2}, "one torch number"),
        (Estimator, {"space": {"power": (1, 2)}, "power": 1}, "not a field"),
        (Estimator, {"__annotations__": {"reg": float}, "reg": 1.0}, "both have 'reg'"),
        (DR, {"loss": lambda self, batch: (batch.prediction**4).mean()}, "quadratic"),
        (object, {}, "subclass of Estimator"),
    ],
)
def test_a_faulty_class_is_told_why(parent, body, cause):
    with pytest.raises(RecsysError, match=cause):
        fit(LOG, "mf", dataclass(frozen=True, kw_only=True)(type("Mine", (parent,), body)))


def test_it_adds_tuned_rows_and_retrains_no_other(unfrozen, recsys, tmp_path):
    names, own = ("cdtr_table1", "cdtr_coat", "cdtr_simulator"), "own_estimators:Root"
    wanted = {"methods": "base", "backbones": ["BPTF", "bias"], "results": tmp_path / "mine"}
    Study("quick", **wanted).compare(*names)
    study = Study("quick", extra_estimators=own, **wanted)
    for table in study.compare(*names):
        added = [outcome for outcome in table if outcome.row.labels["method"] == own]
        assert added and all(outcome.tried == 2 for outcome in added)
    assert {record["spec"]["estimator"] for record in study.runner.fresh.values()} == {own}

    lines = pd.read_csv(io.StringIO(recsys("results --results mine")[1])).query("method == @own")
    assert set(lines.experiment) == set(names) and set(lines.profile) == {"quick"}
    assert all(json.loads(text)["root"] in Root.space["root"] for text in lines.settings)


@pytest.fixture
def fits(monkeypatch):
    """Every predictor that `fit` trains."""
    found, usual = [], fitting.train

    def noted(*given, **options):
        found.append(usual(*given, **options))
        return found[-1]

    monkeypatch.setattr(fitting, "train", noted)
    return found


def test_trials_keep_the_best_on_validation_and_leave_given_settings(fits):
    train, valid = hold_out(LOG)
    model = fit(train, "mf", Root, valid=valid, trials=12, dim=8)
    errors = [predictor.validation_error for predictor in fits]
    assert len(errors) == 13 and errors[-1] == approx(min(errors), rel=3e-4) != errors[0]
    assert model.settings["dim"] == 8
    again = fit(train, "mf", Root, valid=valid, settings=model.settings)
    assert (again.predict(valid) == model.predict(valid)).all()


def test_trials_tune_a_ranker_and_the_command_prints_the_winner(recsys, ratings_file):
    code, said = recsys("fit ratings.csv --out m --model ease --trials 8")
    chosen = load("m").settings
    assert code == 0 and f"reg={chosen['reg']}" in said
    assert chosen == fit(ratings_file, "ease", trials=8).settings != fit(LOG, "ease").settings


def test_trials_with_nothing_to_search_say_so():
    with pytest.warns(UserWarning, match="no setting left to search"):
        fit(LOG, "bayes", trials=3)
    with pytest.raises(RecsysError, match="trials must be"):
        fit(LOG, "mf", trials=-1)


@pytest.mark.parametrize(("model", "estimator"), [("mf", "dr"), ("concars", "naive")])
def test_a_refit_trains_each_imputer_and_companion_for_its_own_epochs(model, estimator, fits):
    fit(LOG, model, estimator, epochs=30)
    first, refit = (predictor.schedule for predictor in fits)
    assert first == refit and len(set(refit)) == 2
