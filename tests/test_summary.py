"""The subgroup summary, and that the book, `audit` and `evaluate` all give the same one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from recsys_book.datasets.dataset import SIMULATOR, Dataset
from recsys_book.experiments.cfboost import RankingRow
from recsys_book.experiments.rows import Outcome
from recsys_book.report import subgroups
from recsys_core import Log, audit, evaluate, fit, hold_out
from recsys_core.evaluation.summary import FOLDS, group_sums, group_table

FIGURES = ["value", "margin", "count"]


@given(st.integers(0, 999), st.integers(1, 4))
@settings(max_examples=20)
def test_over_equal_folds_the_margin_is_a_t_interval_of_their_means(seed, each):
    values = np.random.default_rng(seed).random((each, FOLDS))
    sums = group_sums(values.ravel(), np.zeros(values.size, int), 1, np.arange(values.size) % FOLDS)
    interval = stats.ttest_1samp(values.mean(axis=0), 0).confidence_interval()
    (found,) = group_table(sums, ["all"])[FIGURES].to_numpy()
    assert found == approx([values.mean(), (interval.high - interval.low) / 2, values.size])


def test_missing_values_are_left_out_and_small_groups_promise_nothing():
    sums = group_sums(np.array([1, 3, np.nan, 5, np.nan]), np.array([0, 0, 0, 1, 2]), 3)
    table = group_table(sums, ["two", "one", "none"])
    assert table["count"].tolist() == [2, 1, 0]
    assert table.value.tolist() == approx([2, 5, np.nan], nan_ok=True)
    assert table.margin.tolist() == approx([12.706, np.inf, np.nan], rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("units", [30, 400])
def test_intervals_cover_the_mean_as_often_as_they_promise(units):
    rng, trials = np.random.default_rng(0), 600
    group = rng.permutation(units * trials) % trials
    table = group_table(group_sums(rng.beta(1, 3, len(group)), group, trials), range(trials))
    assert (abs(table.value - 0.25) < table.margin).mean() == approx(0.95, abs=0.03)


def test_the_book_audit_and_evaluate_give_the_same_intervals_for_the_same_lists():
    data = Dataset(SIMULATOR, dials={"items": 60})
    row = RankingRow(
        {"dataset": SIMULATOR, "method": "MF", "reading": ""}, data, "popular", "", 0, 1
    )
    record = row.job({}, "final").run()
    book = subgroups.tidy([Outcome(row, {}, [], 0, [record])]).query("group != 'overall'")

    split = data.positives()
    ids = [np.arange(size).astype(str) for size in split.train.shape]
    train, test = (Log(*map(pd.Index, ids), *part.nonzero()) for part in (split.train, split.test))
    evaluated = evaluate(fit(train, "popular"), train, test).subgroups()
    lists = fit(train, "popular").recommend()
    audited = audit(train, held_out=test, recommendations=lists).groups()
    for table in (book, audited.query("method == 'Your lists'")):
        assert table[FIGURES[:2]].to_numpy() == approx(evaluated[FIGURES[:2]].to_numpy(), abs=1e-5)


def test_on_the_time_axis_one_user_s_pairs_count_as_one_unit(ratings):
    train, test = hold_out(ratings.drop(columns="rating"))
    found = evaluate(fit(train, "popular"), train, test)
    one_user = (found.pairs.user == "u0").to_numpy().astype(int)
    counts = found.sums("time_activity", one_user, 2)[1, 1]
    assert counts.max() == counts.sum() > 1
