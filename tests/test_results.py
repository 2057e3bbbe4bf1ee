"""The committed records: whole, current, and covering every printed cell."""

import math
from pathlib import Path

import pytest

from recsys_book.experiments.export import entries, table
from recsys_book.experiments.records import Store
from recsys_book.experiments.study import COMPARISONS, EXPERIMENTS, Study
from recsys_book.experiments.verify import job_of
from recsys_book.report.comparison import evidence, published, tidy
from recsys_book.report.headlines import headlines
from recsys_core.search import LIMITS

RESULTS = Path(__file__).parents[1] / "results"


@pytest.fixture(scope="module")
def study():
    study = Study(results=RESULTS)
    study.runner.may_train = False
    return study


def test_the_paper_profile_uses_every_record_and_lacks_none(study):
    used = {record["key"] for name in EXPERIMENTS for _, record in entries(study, name)}
    assert used == {record["key"] for record in Store(RESULTS)}
    assert sum(path.stat().st_size for path in RESULTS.iterdir()) < 20e6


def test_a_record_s_spec_rebuilds_its_key():
    assert all(job_of(record).key == record["key"] for record in list(Store(RESULTS))[::20])


@pytest.fixture(scope="module")
def searches(study):
    tables = study.compare(*COMPARISONS)
    return [part for table in tables for o in table for part in o.searches() if part.tried]


def test_every_search_spends_its_budget_and_varies_every_setting(searches):
    for outcome in searches:
        row, points = outcome.row, [trial["spec"]["settings"] for trial in outcome.trials]
        free = {name: values for name, values in row.space().items() if name not in row.fixed}
        assert outcome.tried >= min(row.trials, math.prod(map(len, free.values()))), row.labels
        idle = [name for name in free if len({point[name] for point in points}) == 1]
        assert len(idle) <= outcome.tried - len(points), row.labels  # a trial may diverge


def test_no_winner_ends_its_list_unless_that_is_a_limit(searches):
    """The list includes whatever this search, or one that it started from, added to it."""
    for outcome in (outcome for outcome in searches if outcome.row.thorough):
        won, points = outcome.settings, [trial["spec"]["settings"] for trial in outcome.trials]
        for name in outcome.row.space().keys() - outcome.row.fixed.keys():
            trials = [t["spec"]["settings"] for part in outcome.searches() for t in part.trials]
            listed = [*outcome.row.space()[name], *(t[name] for t in trials if name in t)]
            tried = [math.inf if value is None else value for value in listed]
            if (
                won[name]
                and won[name] not in LIMITS.get(name, ())
                and not isinstance(won[name], bool)
                and len(points) == outcome.tried
            ):
                for end, factor in ((min(tried), 0.5), (max(tried), 2)):
                    if won[name] == end:
                        beyond = won | {name: type(end)(end * factor)}
                        assert not outcome.row.allows(beyond), (outcome.row.labels, name, end)


def test_dr_is_within_1_percent_of_the_base_where_there_is_nothing_to_correct(study):
    frame = tidy(study.compare("cdtr_dr_controls")[0], {"method": "base"})
    frame = frame.query("method == 'DR' and variant == '' and metric == 'RMSE'")
    assert len(counted := evidence(frame)) == 2 and counted.change.abs().max() < 1
    assert (frame.drop(counted.index).change > 1).all()  # or else the rest should count too


def test_the_readme_s_figures_are_those_of_the_records(study):
    readme = (RESULTS.parent / "README.md").read_text()
    section = readme.split("## What we found")[1].split("\n## ")[0]
    expected = "\n".join(headlines(study, "notebooks/"))
    assert section.split() == expected.split(), f"The section should read:\n{expected}"


def test_every_printed_cell_joins_a_measured_one():
    measured = table(RESULTS).query("role == 'final' and split == 'test' and profile == 'paper'")
    for name in (
        "cdtr_table1",
        "cdtr_table2",
        "cdtr_table3",
        "cfboost_subgroups",
        "cfboost_table5",
    ):
        printed = published(name).drop(columns=["value", "starred"], errors="ignore")
        printed = printed.map(lambda value: value if isinstance(value, str) else f"{value:g}")
        ours = measured[measured.experiment == name][printed.columns].drop_duplicates()
        assert len(printed.merge(ours)) == len(printed), name


def test_concars_beats_the_bias_row_on_ml1m(study):
    scores = {tuple(o.row.labels.values()): o.mean("RMSE") for o in study.compare("cdtr_table1")[0]}
    for time in ("S1", "S2"):
        assert scores["ML-1M", time, "CoNCARS", "base"] < scores["ML-1M", time, "reference", "bias"]
