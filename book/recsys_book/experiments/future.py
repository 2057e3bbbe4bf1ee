"""The rows of each experiment that cuts a log at one time."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from recsys_book.datasets.dataset import Dataset
from recsys_book.datasets.recipes import SMALL
from recsys_book.experiments.beyond import BAYES, BLEND
from recsys_book.experiments.cfboost import ADDED, BOOSTERS, PAPER, RankingRow, ranking_row
from recsys_book.experiments.default_run import DefaultRun
from recsys_book.experiments.future_run import FutureRun
from recsys_book.experiments.job import Job
from recsys_book.experiments.plan import Plan
from recsys_book.experiments.ranking_run import RIVALS
from recsys_book.experiments.rows import Row
from recsys_core.ranking.members import MEMBERS
from recsys_core.ranking.recent import HALF_LIVES
from recsys_core.ranking.registry import TITLES, build

LOGS = ("ML-1M", SMALL, "Amazon", "Food")
RECENT, TIMELESS, SASREC, UNTUNED = (
    TITLES["recent"],
    "Blend without times",
    "SASRec",
    "Blend, no valid",
)
RATED, LIKES_ONLY = "Blend, with low ratings", "Blend, without them"
SEARCHED, TRIALS = ("als", "ease"), 6  # the strongest cheap rivals; the rest keep their defaults
COSTLY = ("loca", "enlft", "lft", *BOOSTERS.values())  # of our logs, these run on ML-1M
TIME_BLIND = (*PAPER, *BOOSTERS, *ADDED, TIMELESS)
RATERS = {"mean": "Mean", "bias": "Biases", "mf": "MF", "timesvdpp": "TimeSVD++", "bayes": BAYES}


@dataclass(frozen=True, eq=False)
class FutureRow(RankingRow):
    own: bool = False
    rated: bool = False

    def job(self, settings: dict[str, Any], role: str, seed: int = 0) -> Job:
        build(self.model, settings)
        return FutureRun(self.data, self.model, settings, role, seed, self.own, self.rated)


def _row(
    plan: Plan, data: Dataset, method: str, model: str, own: bool = False, **fixed: Any
) -> FutureRow:
    row = FutureRow(**vars(ranking_row(plan, data, method, model)), own=own)
    trials = min(TRIALS, row.trials) * (model in SEARCHED)
    row = replace(row, labels=row.labels | {"cut": data.cut}, fixed=row.fixed | fixed)
    return replace(row, trials=trials, thorough=False, seeds=plan.seeds or 1)


def rankings(plan: Plan) -> list[Row]:
    """On a random cut, Blend gets the same rows as the others, and then its own way as well."""
    others = PAPER | ADDED | BOOSTERS | {model: model for model in plan.extra_rankers}
    rows: list[Row] = []
    for data in plan.data(*LOGS, cut="time") + plan.data(*LOGS, cut="random"):
        future = data.cut == "time"
        for name, model in others.items():  # a booster has no stopping point for a pilot to find
            if model not in COSTLY or data.name not in LOGS[1:]:
                rows.append(_row(plan, data, name, model, future and name in BOOSTERS))
        rows += [
            _row(plan, data, RECENT, "recent", future),
            _row(plan, data, BLEND, "blend", future),
        ]
        rows += [_row(plan, data, TIMELESS, f"{RIVALS}ablated:WithoutTimes", future)]
        rows += [] if future else [_row(plan, data, UNTUNED, "blend", True)]
    return rows


def decays(plan: Plan) -> list[Row]:
    """Every half-life is scored on the test, to give the baseline the benefit of hindsight."""
    return [
        _row(plan, data, f"{half_life:g}", "recent", True, half_life=half_life)
        for data in plan.data(*LOGS, cut="time")
        for half_life in sorted(HALF_LIVES)
    ]


def parts(plan: Plan) -> list[Row]:
    variants: dict[str, dict[str, Any]] = {BLEND: {}, "No tail bonus": {"tail": 0.0}}
    for name in ("latest", "next"):
        variants[f"Without {name}"] = {"members": " ".join(m for m in MEMBERS if m != name)}
    variants["Untuned weights"] = {"judges": 0, "tail": 0.0}
    rows: list[Row] = []
    for data in plan.data(*LOGS, cut="time"):
        rows += [_row(plan, data, name, "blend", True, **fixed) for name, fixed in variants.items()]
        for name, model in {
            RATED: "blend",
            LIKES_ONLY: f"{RIVALS}ablated:WithoutLowRatings",
        }.items():
            rows.append(replace(_row(plan, data, name, model, True), rated=True))
    return rows


def sasrec(plan: Plan) -> list[Row]:
    """Cornac is optional, so without it only the recorded row is asked for."""
    if (plan.datasets or plan.profile != "paper") and not find_spec("cornac"):
        return []
    model = f"{RIVALS}sasrec:SASRec"
    return [_row(plan, data, SASREC, model, True) for data in plan.data(LOGS[0], cut="time")]


def ratings(plan: Plan) -> list[Row]:
    rows = [
        plan.row(data, model, "naive", time_setting=data.time, backbone=name, method=name)
        for data in plan.data(*LOGS, cut="time")
        for model, name in RATERS.items()
    ]
    return [replace(row, trials=plan.budget.trials, seeds=plan.seeds or 1) for row in rows]


def histories(plan: Plan) -> list[DefaultRun]:
    return [DefaultRun(data, "histories") for data in plan.data(*LOGS, cut="time")]
