"""Tuning, records and resuming, on the quick profile."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import ttest_rel

from recsys_book.datasets.dataset import Dataset
from recsys_book.experiments import rating_run, revisions
from recsys_book.experiments.plan import PROFILES, RELATIVES
from recsys_book.experiments.prepared import Prepared
from recsys_book.experiments.records import Store, sealed
from recsys_book.experiments.study import Study
from recsys_book.experiments.verify import check
from recsys_core.errors import Diverged, InputError, RecordError, RunsFailed
from recsys_core.evaluation.significance import Folded, paired_change
from recsys_core.search import FLAT, Search

pytestmark = pytest.mark.usefixtures("unfrozen")


@pytest.fixture
def run(tmp_path):
    def measure(experiment="cdtr_table2", **changes):
        usual = {"profile": "quick", "methods": ["TimeSVD++", "IPS"], "results": tmp_path / "r"}
        study = Study(**usual | changes)
        return study.compare(experiment)[0], list(study.runner.fresh.values())

    return measure


def timeless(records):
    return sorted(json.dumps(record | {"seconds": 0, "digest": 0}) for record in records)


@given(st.integers(0, 6), st.integers(0, 6), st.integers(1, 60))
def test_a_search_spends_its_budget_on_distinct_points_and_finds_a_bowl_s_floor(x, y, trials):
    search = Search({"x": tuple(range(7)), "y": tuple(range(7))}, {"x": 3, "y": 3}, trials)
    while point := search.pending:
        search.report(1 + (point["x"] - x) ** 2 + (point["y"] - y) ** 2)
    assert len({tuple(point.values()) for point, _ in search.tried}) == min(trials, 49)
    assert trials < 10 or search.best == {"x": x, "y": y}


@given(st.floats(-6, 6), st.floats(-6, 1), st.integers(1, 12))
def test_a_thorough_search_varies_everything_and_follows_a_winner_off_its_grid(x, y, trials):
    space = {"x": (0.5, 1.0, 2.0), "y": (0.5, 1.0, 2.0), "cap": (2.0, 4.0), "idle": (False, True)}
    start = {"x": 1.0, "y": 1.0, "cap": 4.0, "idle": False}
    search = Search(space, start, trials, allowed=lambda point: point["y"] >= 0.1)
    while point := search.pending:
        misses = np.log2([point["x"], point["y"]]) - (x, y)
        search.report(point["cap"] + misses @ misses)
    assert all(len({point[name] for point, _ in search.tried}) > 1 for name in space)
    assert abs(np.log2(search.best["x"]) - x) < 0.7
    assert abs(np.log2(search.best["y"]) - max(y, -3)) < 0.7
    assert (search.best["cap"], search.best["idle"]) == (2.0, False)
    assert len(search.tried) >= trials


def test_a_weighted_row_s_search_begins_at_its_plain_relative_s_winner(run, monkeypatch):
    monkeypatch.setitem(PROFILES, "quick", replace(PROFILES["quick"], base_trials=10))
    found = {o.row.estimator: o for o in run("cdtr_described", methods=None)[0][3:]}
    for name, plain in RELATIVES.items():
        if name in found:
            first, won = found[name].trials[0]["spec"]["settings"], found[plain].settings
            assert all(first[key] == won[key] for key in found[plain].row.space())
    assert found["dr-um"].trials[0]["spec"]["settings"] != found["dr-um"].row.defaults()


def test_the_full_profile_covers_the_paper_s_grid():
    space = {"dim": (32, 64), "reg": (1, 2), "gamma_item": (1.1, 1.3, 2)}
    search = Search(space, {"dim": 32, "reg": 1, "gamma_item": 1.1}, 1, exhaustive=True)
    while search.pending:
        search.report(1)
    assert len({(point["dim"], point["gamma_item"]) for point, _ in search.tried}) == 6


def test_the_best_trial_wins_and_trials_never_see_the_test_set(run):
    for outcome in run()[0]:
        first, second = (record["metrics"]["valid"] for record in outcome.trials)
        best = outcome.trials[second < first * (1 - FLAT)]
        assert [final["spec"]["settings"] for final in outcome.finals] == [
            best["spec"]["settings"]
        ] * 2
        assert not {"RMSE", "MAE"} & best["metrics"].keys() and "arrays" not in best
        assert outcome.metric("RMSE").value == approx(outcome.mean("RMSE"), abs=1e-5)
        assert outcome.metric("MAE").spread > 0


def test_test_ratings_move_nothing_but_the_test_scores(run, monkeypatch):
    before, usual = run()[0], rating_run.prepared

    def shifted(data, cached):
        found = usual(data, cached)
        test = replace(found.split.test, rating=found.split.test.rating[::-1])
        return Prepared(replace(found.split, test=test), found.propensities)

    monkeypatch.setattr(rating_run, "prepared", shifted)
    for old, new in zip(before, run(retrain=True)[0], strict=True):
        assert timeless(old.trials) == timeless(new.trials)
        assert old.mean("valid") == new.mean("valid") and old.mean("RMSE") != new.mean("RMSE")


def test_a_stopped_run_resumes_to_the_same_records(run, tmp_path):
    _, first = run()
    assert run()[1] == []
    (path,) = (tmp_path / "r").glob("*.jsonl")
    lines = path.read_text().splitlines(keepends=True)
    assert lines == sorted(lines)
    path.write_text("".join(lines[5:]))
    assert len(run()[1]) == 5
    assert timeless(Store(tmp_path / "r")) == timeless(first)


def test_two_workers_give_the_same_records(run, tmp_path):
    assert timeless(run(jobs=2)[1]) == timeless(run(results=tmp_path / "other")[1])


def test_tune_retrain_seeds_and_overrides(run):
    tuned, _ = run()
    _, fresh = run(retrain=True, tune=False)
    assert timeless(fresh) == timeless(final for outcome in tuned for final in outcome.finals)
    changed, fresh = run(tune=False, overrides={"cap": 2.0}, seeds=1)
    assert [o.settings for o in changed[1:]] == [o.settings | {"cap": 2.0} for o in tuned[1:]]
    assert len(fresh) == 3
    assert {r["spec"]["settings"]["reg"] for r in run(overrides={"reg": 0.5})[1]} == {0.5}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"overrides": {"capp": 3}}, "try cap"),
        ({"overrides": {"cap": 0}}, "at least 1"),
        ({"methods": "ips"}, "choose from TimeSVD"),
        ({"datasets": "ML-2M"}, "neither a file"),
        ({"profile": "fast"}, "quick, paper, full"),
        ({"retrain": "false"}, "True or False"),
    ],
)
def test_bad_parameters_are_named(run, changes, message):
    with pytest.raises(InputError, match=message):
        run(**changes)


def test_a_model_from_outside_adds_tuned_rows_and_retrains_nothing_else(run, tmp_path, monkeypatch):
    source = Path(__file__).with_name("own_models.py").read_text()
    (module := tmp_path / "elsewhere.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    table1 = {"experiment": "cdtr_table1", "backbones": "TimeSVD++", "methods": ["base", "DR"]}
    usual, _ = run(**table1)
    outcomes, fresh = run(**table1, extra_models=["elsewhere:Tower"])
    assert {record["spec"]["model"] for record in fresh} == {"elsewhere:Tower"}
    assert len(outcomes) == 2 * len(usual)
    assert [trial["spec"]["settings"]["width"] for trial in outcomes[-2].trials] == [4, 8]
    module.write_text(source + "# edited\n")
    assert len(run(**table1, extra_models=["elsewhere:Tower"])[1]) == len(fresh)


def test_a_user_s_log_counts_by_its_content(run, ratings, ratings_file):
    _, fresh = run(datasets=str(ratings_file))
    moved = shutil.copy(ratings_file, ratings_file.with_name("moved.csv"))
    assert run(datasets=str(moved))[1] == []
    ratings[1:].to_csv(moved, index=False)
    assert len(run(datasets=str(moved))[1]) == len(fresh)


def test_a_revision_retrains_only_what_used_it(run, monkeypatch):
    run()
    monkeypatch.setitem(revisions.REVISIONS, "propensity", 99)
    assert {record["spec"]["estimator"] for record in run()[1]} == {"ips"}


def test_a_table_never_mixes_variants(run, monkeypatch):
    monkeypatch.setattr(Dataset, "has_variants", True)
    monkeypatch.setattr(Dataset, "variant", lambda self: "rebuilt")
    run()
    monkeypatch.setattr(Dataset, "variant", lambda self: "official")
    assert run()[1] == []
    outcomes, fresh = run(seeds=3)
    assert {final["variant"] for outcome in outcomes for final in outcome.finals} == {"official"}
    assert {record["spec"]["role"] for record in fresh} == {"final"}
    assert run()[1] == []


def test_a_frozen_build_trains_nothing(run, monkeypatch):
    monkeypatch.setenv("RECSYS_FROZEN", "1")
    with pytest.raises(RecordError, match="no record for Simulator"):
        run()


def test_a_diverged_run_records_nothing(run, tmp_path):
    with pytest.raises(RunsFailed, match="concars naive: training diverged"):
        run("cdtr_table1", backbones="CoNCARS", methods="base", overrides={"dense_rate": 1e9})
    assert {record["spec"]["model"] for record in Store(tmp_path / "r")} == {"mf"}


def test_an_altered_record_is_refused_and_a_forged_one_fails_verification(run, tmp_path):
    final = run()[0][1].finals[0]
    assert check(final).gap == 0
    forged = {name: final[name] for name in final if name != "digest"}
    forged["metrics"] = final["metrics"] | {"RMSE": final["metrics"]["RMSE"] - 0.01}
    assert not check(sealed(forged)).passed
    (path,) = (tmp_path / "r").glob("*.jsonl")
    path.write_text(path.read_text().replace('"RMSE":', '"RMSE":-', 1))
    with pytest.raises(RecordError, match="altered or damaged"):
        run()


@given(st.integers(0, 999))
@settings(max_examples=20)
def test_the_paired_test_is_scipy_s_on_equal_folds(seed):
    new, old = np.random.default_rng(seed).random((2, 1, 20))
    change = paired_change(Folded(new, np.ones(20)), Folded(old, np.ones(20)))
    expected = ttest_rel(new[0], old[0])
    assert change.p == approx(expected.pvalue)
    assert change.value + change.margin == approx(expected.confidence_interval().high)


def test_the_tuned_booster_takes_the_sharpest_rule_that_stays_near_the_best():
    row = Study().rows("cfboost_table5")[0][-1].start
    search = Search(row.space(), row.defaults(), row.trials)
    while point := search.pending:
        search.report(
            -(
                0.1
                if point["temperature"] > 0.001
                else 0.099
                if point["temperature"] > 0.0004
                else 0.09
            )
        )
    assert row.winner(search)["temperature"] == 0.0005


def test_a_diverged_trial_is_not_needed_to_replay_a_search(run, monkeypatch):
    usual = rating_run.train

    def fragile(model, *arguments, **options):
        if model.learning_rate > 0.05:
            raise Diverged("training diverged")
        return usual(model, *arguments, **options)

    monkeypatch.setattr(rating_run, "train", fragile)
    run()
    monkeypatch.setenv("RECSYS_FROZEN", "1")
    assert {(outcome.tried, len(outcome.trials)) for outcome in run()[0]} == {(2, 1)}


def test_a_winner_whose_final_seed_diverges_gives_way_to_the_next_best(run, monkeypatch, tmp_path):
    first, usual = run(methods="TimeSVD++", results=tmp_path / "first")[0][0], rating_run.train

    def fragile(model, *arguments, **options):
        if model.learning_rate == first.settings["learning_rate"] and options["seed"] == 1:
            raise Diverged("training diverged")
        return usual(model, *arguments, **options)

    monkeypatch.setattr(rating_run, "train", fragile)
    second = run(methods="TimeSVD++")[0][0]
    assert second.settings != first.settings and len(second.finals) == 2
    monkeypatch.setenv("RECSYS_FROZEN", "1")
    assert run(methods="TimeSVD++")[0][0].finals == second.finals
