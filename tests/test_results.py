"""The committed records: whole, current, and covering every printed cell."""

from collections import defaultdict
from pathlib import Path

import pytest

from recsys_book.experiments.export import entries, table
from recsys_book.experiments.records import Store
from recsys_book.experiments.study import COMPARISONS, EXPERIMENTS, Study
from recsys_book.experiments.verify import job_of
from recsys_book.report.comparison import published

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


def test_a_block_gives_each_method_the_same_number_of_trials(study):
    for name in COMPARISONS:
        counts = defaultdict(set)
        for outcome in study.compare(name)[0]:
            if outcome.trials:
                counts[
                    outcome.row.labels.get("backbone"), outcome.row.model in ("loca", "enlft")
                ].add(outcome.tried)
        assert all(len(found) == 1 for found in counts.values()), name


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
