"""The rows of each experiment on our own two models. Neither is searched."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from recsys_book.datasets.dataset import SIMULATOR, Dataset
from recsys_book.datasets.ranking_recipes import LEADERBOARDS
from recsys_book.experiments import cdtr, cfboost
from recsys_book.experiments.audit_run import AuditRun
from recsys_book.experiments.cfboost import HalfBlockRow, RankingRow, ranking_row
from recsys_book.experiments.default_run import DefaultRun
from recsys_book.experiments.flipped_run import FlippedRow
from recsys_book.experiments.plan import Plan
from recsys_book.experiments.ranking_run import RIVALS
from recsys_book.experiments.rows import Row
from recsys_core.ranking.blend import FASTEST
from recsys_core.ranking.members import NEIGHBOURLY
from recsys_core.ranking.registry import TITLES

BAYES, BLEND = "Bayes", "Blend"
NORMALISED, LESS_POPULAR, FLIPPED = "Normalised EASE", "Average less log popularity", "myFM"
PARTS: dict[str, dict[str, Any]] = {
    "full": {},
    "no exposure": {"exposure": 0},
    "no time": {"calendar": False},
    "one noise level": {"user_noise": False},
    "no factors": {"dim": 0},
    "ordinal chain alone": {"link": "ordinal"},
    "linear chain alone": {"link": "linear"},
}
STATIC = (*NEIGHBOURLY, "als", "svd")  # the members of a log without times or ratings
BROAD: dict[str, Any] = {"members": "hop", "judges": 0, "tail": 0.0}
TAILS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)


def _bayes(plan: Plan, data: Dataset, variant: str) -> Row:
    labels = {"time_setting": data.time, "backbone": BAYES, "method": BAYES, "variant": variant}
    return plan.row(data, "bayes", "naive", PARTS[variant], **labels)


def ratings(plan: Plan) -> list[Row]:
    splits = [data for time in ("S1", "S2") for data in plan.data(*cdtr.ALL, time=time)]
    splits += plan.data(*cdtr.ALL, described=True) + plan.data("Coat")
    rows = {repr(data): _bayes(plan, data, "full") for data in splits}
    return [
        replace(row, labels=row.labels | {"variant": "described"}) if row.data.described else row
        for row in rows.values()
    ]


def rating_parts(plan: Plan) -> list[Row]:
    rows = [_bayes(plan, data, variant) for data in plan.data(*cdtr.ALL) for variant in PARTS]
    return [replace(row, seeds=plan.seeds or 2) for row in rows]


def _blend(plan: Plan, data: Dataset, method: str = BLEND, **fixed: Any) -> Row:
    return replace(ranking_row(plan, data, method, "blend"), fixed=fixed)


def rankings(plan: Plan) -> list[Row]:
    return [_blend(plan, data) for data in plan.data(*cfboost.ALL)]


def rivals(plan: Plan) -> list[Row]:
    """Two strong rankers that the paper lacks. The second is CFBoost's members without its rule."""
    rows: list[Row] = []
    for data in plan.data(*cfboost.ALL):
        average = cfboost.booster(plan, data, LESS_POPULAR, combine="average")
        pilot = average.start
        assert pilot is not None
        searched = {"correction": (0.0, *cfboost.CORRECTIONS)}
        pilot = replace(pilot, start=pilot, searched=searched)
        rows += [
            ranking_row(plan, data, NORMALISED, f"{RIVALS}ease:NormalisedEASE"),
            replace(average, start=pilot),
        ]
    return rows


def flipped(plan: Plan) -> list[Row]:
    """myFM is optional, so without it only the recorded rows are asked for."""
    if (plan.datasets or plan.profile != "paper") and not find_spec("myfm"):
        return []
    labels = {"time_setting": "S1", "backbone": FLIPPED, "method": FLIPPED}
    return [
        FlippedRow({"dataset": data.name} | labels, data, "", "", 0, plan.seeds or 1, searched={})
        for data in plan.data(*cdtr.ALL)
    ]


def dial(plan: Plan) -> list[Row]:
    return [
        replace(_blend(plan, data, f"tail = {tail:g}", tail=tail), seeds=plan.seeds or 1)
        for data in plan.data(*cfboost.ALL)
        for tail in TAILS
    ]


def members(plan: Plan) -> list[Row]:
    variants: dict[str, dict[str, Any]] = {BLEND: {}, "No tail bonus": {"tail": 0.0}}
    for name in STATIC:
        variants[f"Without {name}"] = {"members": " ".join(m for m in STATIC if m != name)}
    variants |= {
        "Sparse members alone": {"members": " ".join(NEIGHBOURLY)},
        "Equal weights, no bonus": {"judges": 0, "tail": 0.0},
        "Fastest setting": FASTEST,
    }
    splits = plan.data(cfboost.CDS)
    return [
        _blend(plan, data, name, **fixed) for data in splits for name, fixed in variants.items()
    ]


def leaderboards(plan: Plan) -> list[DefaultRun]:
    return [DefaultRun(data, "tails") for data in plan.data(*LEADERBOARDS)]


def block(plan: Plan) -> list[Row]:
    """Blend, and the two rows that it is held to, on the half of the users that no design saw."""
    rows: list[Row] = []
    for data in plan.data("KuaiRec"):
        rows += [ranking_row(plan, data, TITLES[name], name) for name in ("popular", "logistic-mf")]
        variants = {BLEND: {}, "No tail bonus": {"tail": 0.0}, "`hop` alone": BROAD}
        rows += [_blend(plan, data, name, **fixed) for name, fixed in variants.items()]
    starts = [row if row.space() else None for row in rows]
    return [
        replace(HalfBlockRow(**vars(row)), start=start, trials=0)
        for row, start in zip(rows, starts, strict=True)
    ]


def live(plan: Plan) -> list[Row]:
    data = Dataset(SIMULATOR, dials=plan.budget.world)
    return [
        kind({"chapter": model, "method": model, "variant": ""}, data, model, "naive", 0, 1)
        for kind, model in ((Row, "bayes"), (RankingRow, "blend"))
    ]


def audit(plan: Plan) -> list[AuditRun]:
    return [AuditRun(data, ["als", "cfboost"]) for data in plan.data("ML-1M")]
