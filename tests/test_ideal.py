"""The estimate of the ideal loss, the sensitivity curve, and their manual page."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from recsys_book.theory.coverage import (
    coverage,
    fresh_logs,
    held_out,
    range_coverage,
    split_logs,
    true_loss,
)
from recsys_book.theory.exact import exactly
from recsys_book.theory.simulation import Study, TableModel, mean_and_error
from recsys_book.theory.worst_case import normalised_ends, package_ends
from recsys_core import fit
from recsys_core.causal import ideal
from recsys_core.causal.ideal import HeldOut, hold_out, ideal_loss
from recsys_core.causal.sensitivity import Comparison, compare, loss_range
from recsys_core.data.cells import Cells, Selection
from recsys_core.data.clock import Clock
from recsys_core.errors import InputError

seeded = settings(max_examples=25)

STUDY = Study(100, 40, 3, 10, item_bias=0.5, time_bias=0.5)
LOG = STUDY.sample(1, replacement=True)
ROWS = held_out(STUDY, LOG, STUDY.true)


def table_model(prediction, study=STUDY):
    return TableModel(study.coding, prediction + np.zeros(study.shape))


MODEL, CONSTANT = table_model(STUDY.prediction), table_model(3.0)
IMPUTER = table_model(STUDY.imputed(0.5))
TRAIN, HELD = hold_out(STUDY.log(), 0.5)


def one_row_each(errors):
    """Equally weighted rows, one for each user, on which a prediction of 0 has these errors."""
    world = Study(len(errors), 1, 1, 1)
    cells = replace(world.sample(), rating=np.sqrt(errors).astype(np.float32))
    return table_model(0, world), held_out(world, cells, world.true)


def test_the_estimates_are_the_training_losses():
    table = ideal_loss(MODEL, ROWS, IMPUTER)
    weight = STUDY.weight(LOG, STUDY.true).numpy()
    ips, dr = STUDY.ips(LOG), STUDY.dr(LOG, IMPUTER.prediction)
    guess = STUDY.errors(MODEL.prediction, IMPUTER.prediction).mean()
    expected = {
        "naive": STUDY.naive(LOG),
        "IPS": ips,
        "SNIPS": ips / weight.mean(),
        "DR": dr,
        "SNDR": guess + (dr - guess) / weight.mean(),
    }
    assert table["estimate"].to_dict() == approx(expected)
    effective = weight.sum() ** 2 / (weight**2).sum()
    assert table["effective_rows"].tolist() == approx([len(LOG), *[effective] * 4])
    assert table["mean_weight"].tolist() == approx([1, weight.mean(), 1, weight.mean(), 1])
    assert ideal_loss(MODEL, ROWS).equals(table.loc[["naive", "IPS", "SNIPS"]])


def test_every_user_counts_the_same_and_absent_users_not_at_all():
    world = Study(3, 2, 1, 1)
    user, item = np.array([[0, 0, 2], [0, 1, 1]], np.int32)
    cells = Cells(user, item, 0 * user, world.shape, np.array([1, 2, 3], np.float32))
    rows = HeldOut(world.coding, cells, Selection(np.array([0.25, 0.75, 0.5]), np.ones(3)))
    found = ideal_loss(table_model(0, world), rows, table_model([[[1]], [[99]], [[2]]], world))
    assert found.loc["IPS", "estimate"] == approx(((1 * 2 + 4 * 2 / 3) / 2 + 9) / 2)
    assert found.loc["DR", "estimate"] == approx((1 + 4) / 2 + ((0 + 3 * 2 / 3) / 2 + 5) / 2)


def test_dr_at_its_two_limits():
    blind = ideal_loss(MODEL, ROWS, MODEL)
    assert blind.loc[["DR", "SNDR"]].to_numpy() == approx(blind.loc[["IPS", "SNIPS"]].to_numpy())
    perfect = ideal_loss(
        MODEL, held_out(STUDY, LOG, STUDY.true.flattened(1)), table_model(STUDY.ratings)
    )
    assert perfect.loc["DR", "estimate":"high"].tolist() == approx([STUDY.ideal] * 3)


def test_without_skew_the_interval_is_student_s():
    errors = np.array([1.0, 2, 3, 4, 5])
    found = ideal_loss(*one_row_each(errors), level=0.9)
    expected = stats.ttest_1samp(errors, 0).confidence_interval(0.9)
    assert found[["low", "high"]].to_numpy() == approx(np.array([expected] * 3), abs=1e-5)


def test_skew_lengthens_only_its_own_side():
    found = ideal_loss(*one_row_each([0.0, 0, 0, 4])).loc["IPS"]
    q, skew = stats.t.ppf(0.975, 3), (27 - 3) / 64  # the mean and its standard error are both 1
    assert [found.low, found.high] == approx([1 - q, 1 + q + skew * (2 * q**2 + 1) / 6])


def test_repeating_a_user_s_rows_does_not_narrow_the_interval():
    repeated = held_out(STUDY, LOG.take(np.tile(np.arange(len(LOG)), 3)), STUDY.true)
    once, thrice = (ideal_loss(MODEL, rows).loc[:, :"high"] for rows in (ROWS, repeated))
    assert thrice.to_numpy() == approx(once.to_numpy())


def test_a_draw_of_imputed_cells_is_in_the_interval(monkeypatch):
    monkeypatch.setattr(ideal, "IMPUTED_CELLS", 500)
    oracle = table_model(STUDY.ratings)  # so that the draw is the only noise
    found = pd.DataFrame(ideal_loss(MODEL, ROWS, oracle, seed=s).loc["DR"] for s in range(60))
    assert found["estimate"].nunique() == 60
    assert ((found.low < STUDY.ideal) & (found.high > STUDY.ideal)).mean() > 0.85
    assert (found.high - found.estimate).mean() == approx(2 * found.estimate.std(), rel=0.3)


def test_without_time_weights_the_target_keeps_each_user_s_times():
    world = Study(100, 20, 3, 10, item_bias=0.5, time_bias=2)
    model, imputer = table_model(world.prediction, world), table_model(world.imputed(0.3), world)
    target = (world.loss * world.true.time).sum(axis=2).mean()
    rows = (replace(held_out(world, log, world.true), time_weight=False) for log in world.logs(60))
    found = pd.DataFrame(ideal_loss(model, part, imputer)["estimate"] for part in rows)
    for name in ("IPS", "DR"):
        mean, error = mean_and_error(found[name])
        assert abs(mean - target) < 4 * error < abs(mean - world.ideal)


def test_another_error_reaches_every_tool():
    absolute = {"error": lambda f, r: (f - r).abs()}
    table = ideal_loss(CONSTANT, ROWS, table_model(STUDY.ratings), **absolute)["estimate"]
    assert table["naive"] == approx(np.abs(LOG.rating - 3).mean())
    assert table["DR"] == approx(np.abs(STUDY.ratings - 3).mean())
    assert loss_range(CONSTANT, ROWS, [1], **absolute)["most"].item() == approx(table["SNIPS"])
    other = ideal_loss(MODEL, ROWS, **absolute).loc["SNIPS", "estimate"]
    assert compare(CONSTANT, MODEL, ROWS, **absolute).difference == approx(table["SNIPS"] - other)


@pytest.mark.parametrize(
    ("trials", "replacement"), [(fresh_logs, True), (fresh_logs, False), (split_logs, False)]
)
def test_the_weighted_intervals_cover_and_the_naive_one_does_not(trials, replacement):
    assumed = STUDY.true if replacement else STUDY.inclusion
    found = coverage(STUDY, trials(STUDY, STUDY.logs(80, replacement), assumed))
    assert found["covered"].drop("naive").min() >= 90 and found.loc["naive", "covered"] < 70
    assert found["bias"].drop("naive").abs().max() < 3
    assert found["half width"].max() < 25


def test_a_confounder_breaks_the_interval_and_the_range_mends_it():
    world = replace(STUDY, users=300, confounding=1.5)
    trials = fresh_logs(world, world.logs(20), world.nominal)
    blind, aware = range_coverage(world, trials, [1, 1.5]).mean(axis=0)
    assert blind < 0.5 and aware == 1


def test_the_range_starts_at_the_estimate_and_widens():
    estimates = ideal_loss(MODEL, ROWS)
    for name, normalised in {"SNIPS": True, "IPS": False}.items():
        table = loss_range(MODEL, ROWS, [2, 1, 1.2], normalised=normalised)
        start = estimates.loc[name, ["low", "estimate", "estimate", "high"]]
        assert table.loc[1].tolist() == approx(start.tolist())
        assert (np.diff(table, axis=0) * [-1, -1, 1, 1] > 0).all()
    assert table.loc[2, "most"] == approx(STUDY.ips_um(LOG, STUDY.box(LOG, 2).worst))


def test_the_band_never_narrows_when_one_row_takes_over():
    model, rows = one_row_each([0.0, 1, 1, 9])
    rows = replace(rows, selection=Selection(np.full(4, 0.01), np.full(4, 0.01)))
    table = loss_range(model, rows, [1, 1.5, 2, 5, 50])
    assert table["high"].is_monotonic_increasing and table["low"].is_monotonic_decreasing
    assert table.loc[50, ["least", "most"]].tolist() == approx([0, 9], abs=0.01)


@seeded
@given(
    st.lists(st.integers(-5, 5), min_size=4, max_size=4),
    st.lists(st.fractions("1/20", 1, max_denominator=20), min_size=7, max_size=7),
    st.fractions(1, 4, max_denominator=4),
)
def test_the_normalised_range_equals_brute_force(term, chance, gamma):
    pair, chance = [0, 0, 1, 2], exactly(chance)
    arguments = exactly(term), chance[pair], chance[3:], pair, gamma
    assert package_ends(*arguments) == approx([*map(float, normalised_ends(*arguments))], abs=1e-9)


def test_the_range_holds_the_estimate_under_the_true_propensities():
    world = replace(STUDY, confounding=0.7)
    model = table_model(world.prediction, world)
    for log in world.logs(5):
        truth = ideal_loss(model, held_out(world, log, world.true)).loc["SNIPS", "estimate"]
        table = loss_range(model, held_out(world, log, world.nominal), [1, world.gamma])
        assert ((table["least"] <= truth) & (truth <= table["most"])).tolist() == [False, True]


def test_a_comparison_is_undecided_where_the_band_reaches_zero():
    verdict = compare(MODEL, CONSTANT, ROWS)
    assert verdict.better == "first" and verdict.difference < 0 and verdict.gamma > 1
    table = loss_range(MODEL, ROWS, [1, verdict.gamma], versus=CONSTANT)
    assert table["most"].iloc[0] == approx(verdict.difference)
    assert table["high"].iloc[1] == approx(0, abs=1e-5)
    swapped = compare(CONSTANT, MODEL, ROWS)
    assert swapped == Comparison(approx(-verdict.difference), "second", approx(verdict.gamma))
    assert compare(MODEL, CONSTANT, ROWS, level=0.5).gamma > verdict.gamma


def test_a_tie_and_a_win_that_nothing_undoes():
    assert compare(MODEL, MODEL, ROWS) == Comparison(0, None, 1)
    sure = compare(table_model(STUDY.ratings), table_model(STUDY.ratings + 1), ROWS)
    assert sure == Comparison(approx(-1), "first", np.inf)


def test_hold_out_divides_each_user_s_rows():
    frame = STUDY.log().to_frame()
    train, held = hold_out(frame)
    assert set(np.bincount(train.user)) == {8} and set(np.bincount(held.user)) == {2}
    assert not np.isin(held.pairs(), train.pairs()).any()
    assert held.digest() == hold_out(frame)[1].digest() != hold_out(frame, seed=1)[1].digest()


def test_given_propensities_follow_their_rows_past_dropped_ones():
    frame, cells = HELD.to_frame(), STUDY.coding.cells(HELD)
    strangers = frame.head(2).assign(user=["new", "u0"], item=["i0", "new"])
    chance = np.append([1, 1], STUDY.true.joint[cells.user, cells.item, cells.time])
    rows = HeldOut.of(MODEL, TRAIN, pd.concat([strangers, frame]), propensity=chance)
    expected = ideal_loss(MODEL, held_out(STUDY, cells, STUDY.true))
    assert rows.dropped == 2
    assert ideal_loss(MODEL, rows).to_numpy() == approx(expected.to_numpy(), rel=1e-5)


def test_learned_propensities_remove_most_of_a_bias_that_follows_popularity():
    rng = np.random.default_rng(0)
    rating = np.linspace(1, 5, 40)
    user, item = np.nonzero(rng.random((3000, 40)) < 0.02 * rating**2)
    train, held = hold_out(pd.DataFrame({"user": user, "item": item, "rating": rating[item]}), 0.4)
    model = fit(train, model="mean")
    truth = np.mean((rating - train.rating.mean()) ** 2)
    table = ideal_loss(model, HeldOut.of(model, train, held))
    naive, snips = (table.loc[["naive", "SNIPS"], "estimate"] - truth).abs()
    assert snips < naive / 3


def test_weights_that_rest_on_a_few_rows_draw_a_warning():
    chance = np.append(1e-6, np.full(len(HELD) - 1, 0.01))
    with pytest.warns(UserWarning, match="1 effective rows of 500.*time_weight=False"):
        HeldOut.of(MODEL, TRAIN, HELD, propensity=chance)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hold_out(TRAIN, 1), "between 0 and 1"),
        (lambda: HeldOut.of(MODEL, TRAIN, TRAIN), "divide it with hold_out"),
        (lambda: HeldOut.of(MODEL, TRAIN, HELD.take(HELD.user == 0)), "at least two"),
        (lambda: HeldOut.of(MODEL, TRAIN, replace(HELD, rating=None)), "needs a rating"),
        (lambda: HeldOut.of(MODEL, TRAIN.take(TRAIN.user < 0), HELD), "none of the model's"),
        (lambda: HeldOut.of(MODEL, TRAIN, HELD, propensity=[0.5]), "each of the 500"),
        (lambda: HeldOut.of(MODEL, TRAIN, HELD, propensity=[0] * 500), "above 0"),
        (lambda: HeldOut.of(MODEL, TRAIN, HELD, propensity=[np.nan] * 500), "above 0"),
        (lambda: replace(ROWS, cells=replace(LOG, item=LOG.item - 1)), "known user, item"),
        (lambda: ideal_loss(MODEL, ROWS, level=95), "such as 0.95"),
        (lambda: ideal_loss(table_model(np.nan), ROWS), "not all finite"),
        (lambda: ideal_loss(table_model(3, Study(100, 41, 3)), ROWS), "same training log"),
        (
            lambda: ideal_loss(replace(MODEL, coding=replace(MODEL.coding, clock=Clock())), ROWS),
            "same time ids",
        ),
        (
            lambda: ideal_loss(
                SimpleNamespace(
                    coding=MODEL.coding, score=lambda cells: MODEL.score(cells)[:, None]
                ),
                ROWS,
            ),
            "one prediction",
        ),
        (lambda: loss_range(MODEL, ROWS, [0.5]), "at least 1"),
        (lambda: loss_range(MODEL, ROWS, [np.inf]), "finite"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_manual_s_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "book" / "ideal-loss.md").read_text(encoding="utf-8")
    world = replace(STUDY, items=60, per_user=20)
    world.log().to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    monkeypatch.chdir(tmp_path)
    shown = []
    names = {"print": lambda *values: shown.append(values[0])}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    plain, with_imputer, _, _, _, _, known, _ = shown
    assert list(with_imputer.index) == ["naive", "IPS", "SNIPS", "DR", "SNDR"]
    assert all(f"`{name}`" in page for name in (*with_imputer.index, *with_imputer.columns))
    assert known["estimate"].tolist() == approx([plain.loc["naive", "estimate"]] * 3)
    truth = true_loss(world, names["model"], names["rows"])
    band = loss_range(names["model"], names["rows"], [1.5])
    assert band["low"].item() < truth < band["high"].item()
