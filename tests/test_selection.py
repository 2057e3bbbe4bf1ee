"""Logged propensities and randomised samples, from the file to the audit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from recsys_book.datasets.randomised import KEPT, simulated, thinned
from recsys_book.datasets.simulator import World
from recsys_core import HeldOut, RecsysError, audit, fit, hold_out, ideal_loss, load, read_log
from recsys_core.causal.estimators import ESTIMATORS
from recsys_core.causal.propensity import Propensities
from recsys_core.data.cells import Split
from recsys_core.data.clock import Clock
from recsys_core.rating.bayes import _averaged
from recsys_core.rating.correction import Correction
from recsys_core.rating.posterior import LINKS, Posterior

WHOLE = World(users=300, items=150, per_user=100, item_bias=0, time_bias=0, noise=0.8).log()
WHOLE = replace(WHOLE, rating=np.rint(WHOLE.rating))
LOG, UNBIASED = thinned(WHOLE, by_rating=True)
BARE = replace(LOG, propensity=None)
SAMPLE, TEST = (
    UNBIASED.take(rows)
    for rows in np.split(np.random.default_rng(0).permutation(len(UNBIASED)), [600])
)
WEIGHTED = [name for name in ESTIMATORS if name != "naive"]


def mse(model, test=TEST):
    return np.mean((model.predict(test) - test.rating) ** 2)


@pytest.mark.parametrize("name", ["propensity", "Propensity Score", "pscore"])
def test_a_column_of_propensities_is_read_and_is_never_the_rating(name, write):
    log = read_log(write(f"user;item;{name}\na;x;0,25\nb;x;1\n"))
    assert log.rating is None and log.to_frame().propensity.tolist() == [0.25, 1]


def test_a_column_by_position_or_left_out(write):
    log = read_log(write("a,x,4,1593907200,0.5\nb,x,2,1593907201,0.1\n"), propensity=5)
    assert (log.rating.tolist(), log.propensity.tolist()) == ([4, 2], [0.5, 0.1])
    assert read_log(write("user,item,propensity\na,x,7\n"), propensity="none").propensity is None


@pytest.mark.parametrize("value", ["", "0", "-0.1", "1.01", "NaN", "inf", "high"])
def test_a_propensity_that_is_missing_or_out_of_range_is_a_bad_row(value, write):
    path = write(f"user,item,rating,propensity\na,x,4,0.5\nb,x,2,{value}\nc,y,1,1\n")
    with pytest.raises(RecsysError, match="line 3: the propensity .* at most 1"):
        read_log(path)
    assert read_log(path, skip_bad_rows=True).propensity.tolist() == [0.5, 1]


@pytest.mark.parametrize("estimator", ["ips", "dancer"])
def test_logged_weights_are_the_inverse_propensities(estimator):
    constant = fit(LOG.to_frame(), "mean", estimator, cap=None).predict(TEST)[0]
    assert constant == approx(np.average(LOG.rating, weights=1 / LOG.propensity), rel=1e-4)


@pytest.mark.parametrize("estimator", WEIGHTED)
def test_every_estimator_gains_from_either_source_and_learns_no_propensity(estimator, monkeypatch):
    monkeypatch.delattr(Propensities, "_learn")
    limit = (0.99 if estimator == "tempered" else 0.85) * mse(fit(BARE, "mf"))
    assert mse(fit(LOG, "mf", estimator)) < limit
    assert mse(fit(BARE, "mf", estimator, randomised=SAMPLE)) < limit


def test_a_sample_gives_the_rates_of_selection():
    split = Split.of(BARE, SAMPLE, UNBIASED, Clock())
    chance = Propensities(split.train, split.valid, randomised=split.test).selection("sample")[0]
    rates = pd.Series(chance.item).groupby(split.train.rating).mean()
    assert (rates / rates[5]).tolist() == approx(KEPT, rel=0.2)


def test_a_weighted_fit_stops_on_the_sample_with_no_weights():
    model = fit(BARE, "mf", "ips", randomised=SAMPLE)
    assert model.predictor.validation_error == approx(mse(model, SAMPLE) ** 0.5, rel=1e-5)
    assert "IPS-weighted" not in model.summary() and model.settings["propensity"] == "sample"


def test_the_ideal_loss_takes_logged_propensities():
    log, _ = simulated(world := World(users=400))
    train, held = hold_out(log, 0.4)
    model = fit(train, "bias")
    table = ideal_loss(model, HeldOut.of(model, train, held))
    error = (model.predict(held) - held.rating) ** 2
    assert table.estimate["SNIPS"] == approx(np.average(error, weights=1 / held.propensity), 1e-4)
    truth = mse(model, world.log(world.all_cells()))
    assert table.high["naive"] < table.low["SNIPS"] < truth < table.high["SNIPS"]
    assert table.mean_weight["IPS"] == approx(world.times, rel=0.15)  # the chances cover the time


@settings(max_examples=10)
@given(st.lists(st.floats(-1, 1), min_size=2, max_size=6))
def test_a_correction_recovers_any_rates(rates):
    rng, values = np.random.default_rng(0), np.linspace(-1, 1, len(rates), dtype=np.float32)
    truth = rng.dirichlet([2] * len(rates), 5000).T
    level = (truth.cumsum(axis=0) < rng.random(5000)).sum(axis=0)
    logged, clues = np.log(truth) + np.c_[rates], rng.normal(3, 2, (2, 5000))
    found = Correction.of(logged, clues, level, values).chances(logged, clues)
    assert np.abs(found - truth).mean() < 0.02


def test_bayes_corrects_its_predictions_and_intervals_and_keeps_them(tmp_path):
    plain, model = fit(BARE, "bayes"), fit(BARE, randomised=SAMPLE)
    shifted = plain.predict(TEST) - np.mean(plain.predict(SAMPLE) - SAMPLE.rating)
    assert mse(model) < np.mean((shifted - TEST.rating) ** 2) < 0.85 * mse(plain)
    gaps = []
    for ends in (own.interval(TEST, 0.8) for own in (plain, model)):
        held = (ends.low <= TEST.rating) & (TEST.rating <= ends.high)
        gaps.append(abs(held.mean() - ends.chance.mean()))
    assert gaps[1] < 0.015 < 0.05 < gaps[0]
    model.save(tmp_path / "m")
    assert (load(tmp_path / "m").predict(TEST) == model.predict(TEST)).all()
    with pytest.raises(RecsysError, match="has seen"):  # the sample is no test of it
        ideal_loss(loaded := load(tmp_path / "m"), HeldOut.of(loaded, BARE, SAMPLE))


def test_corrected_lists_follow_corrected_predictions():
    model = fit(BARE, "bayes", randomised=SAMPLE)
    lists = model.recommend(5)
    assert model.predict(lists[["user", "item"]]) == approx(lists.score.to_numpy(), abs=1e-3)
    assert lists.merge(SAMPLE.to_frame(), on=["user", "item"]).empty


def test_a_sample_does_no_harm_without_selection():
    log, _ = thinned(WHOLE, by_rating=False)
    corrected = [
        mse(fit(log, "bayes", randomised=SAMPLE.take(np.arange(k, 600, 3)))) for k in range(3)
    ]
    assert np.mean(corrected) < 1.005 * mse(fit(log, "bayes"))


def test_a_sample_without_times_is_not_corrected_for_twice():
    model = fit(BARE, "bayes", randomised=replace(SAMPLE, timestamp=None))
    assert model.predict(replace(TEST, timestamp=None)).mean() == approx(
        TEST.rating.mean(), abs=0.08
    )


def test_a_sample_may_hold_ratings_and_ids_that_the_log_lacks():
    sample = SAMPLE.to_frame()
    sample.loc[:20, "user"] = "stranger" + sample.user[:21]
    model = fit(BARE.take(BARE.rating > 2), "bayes", randomised=sample)
    assert model.predict(TEST).mean() == approx(TEST.rating.mean(), abs=0.1)
    assert model.interval(TEST).low.min() == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"randomised": SAMPLE.take(np.arange(5))}, "at least 10 rows"),
        ({"randomised": replace(SAMPLE, rating=None)}, "with ratings"),
        ({"randomised": BARE}, "also in the log"),
        ({"randomised": SAMPLE.to_frame().assign(user=np.arange(600))}, "a user and an item"),
        ({"randomised": SAMPLE, "model": "als"}, "is a ranker"),
        ({"randomised": SAMPLE, "link": "linear"}, "ordinal link"),
        ({"estimator": "ips", "valid": SAMPLE}, "pass them as --randomised"),
        ({"estimator": "ips", "propensity": "sample"}, "need --randomised"),
    ],
)
def test_what_cannot_work_is_refused(options, cause):
    with pytest.raises(RecsysError, match=cause):
        fit(LOG, **options)


def test_the_commands_take_a_sample(recsys, tmp_path):
    LOG.to_frame().rename(columns={"propensity": "p"}).to_csv("log.csv", index=False)
    SAMPLE.to_frame().to_csv("sample.csv", index=False)
    code, said = recsys("fit log.csv --propensity p --randomised sample.csv --estimator dr --out m")
    assert code == 0 and "logged propensities, with 600 randomised rows" in said
    assert "does not use" in recsys("fit log.csv --propensity p --model bias --out m")[1]
    assert "also an input" in recsys("fit log.csv --randomised sample.csv --out sample.csv")[0]
    code, said = recsys("audit log.csv --randomised sample.csv --out page.html")
    assert code == 0 and "use Bayes with the sample" in said and "600 randomised rows" in said
    assert "scored on the other" in (tmp_path / "page.html").read_text("utf-8")


def test_the_audit_finds_that_logged_propensities_help_and_scores_on_a_sample():
    found = audit(LOG, held_out=None, randomised=SAMPLE)
    assert "IPS lowers it" in str(found)
    errors = SAMPLE.rating - LOG.rating.mean()
    assert found.arrays["loss|Mean"][1, 0] == approx(np.mean(errors**2) ** 0.5, rel=0.02)
    assert "Your logged propensities leave" in str(audit(LOG))


def test_the_audit_leaves_out_the_randomised_pairs_that_the_log_has():
    with pytest.raises(RecsysError, match="randomised rows are new pairs"):
        audit(BARE, randomised=BARE)
    mostly_shared = pd.concat([BARE.to_frame()[:2000], SAMPLE.to_frame()])
    assert "your 600 randomised rows" in str(audit(BARE, randomised=mostly_shared))


def test_averaged_runs_predict_the_mean_of_their_latent_ratings():
    models = [fit(BARE, "bayes", epochs=8, seed=seed) for seed in (0, 1)]
    states, cells = [m.predictor.learned.state for m in models], models[0].coding.cells(TEST)
    *runs, both = (Posterior(s, cells.shape).latent(cells) for s in (*states, _averaged(*states)))
    for link in LINKS:
        assert both[link] == approx((runs[0][link] + runs[1][link]) / 2, abs=1e-4)
