"""The rows of each experiment on CFBoost."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from recsys_book.datasets.dataset import SIMULATOR, Dataset
from recsys_book.experiments.axes_survey import AxesSurvey
from recsys_book.experiments.job import Job
from recsys_book.experiments.plan import Plan
from recsys_book.experiments.ranking_run import RIVALS, HalfBlockRun, RankingRun, SampleRun
from recsys_book.experiments.records import Record
from recsys_book.experiments.rows import Row
from recsys_core.ranking.registry import TITLES, build, ranker_class
from recsys_core.search import Search
from recsys_core.settings import Space

CDS = "CDs & Vinyl"
ALL = (CDS, "Yelp", "KuaiRec")
_PAPER = ("logistic-mf", "bpr", "multvae", "loca", "enlft", "lft", "pc", "bc-loss", "zero-sum")
PAPER, ADDED, BOOSTERS = (
    {TITLES[model]: model for model in models}
    for models in (_PAPER, ("popular", "als", "ease"), ("cfadaboost", "cfboost"))
)
STARTS = {"LOCA": "MultVAE", "EnLFT": "MultVAE", "LFT": "MultVAE", "PC": "BPR"}
SWEEPS = {
    "b": (1.1, 1.25, 1.5, 1.75, 2.0, 2.25, 2.5, 2.75, 3.0),
    "rounds": (10, 20, 30, 40, 50, 60),
    "samplings": (1, 2, 5, 7, 10),
}
CORRECTIONS = (0.25, 0.5, 1.0)
TEMPERATURES = (0.0003, 0.0001)  # sharper than the released 0.001
AVERAGE: dict[str, Any] = {"reweight": False, "combine": "average"}
TUNED, IMPROVED = "Tuned CFBoost", "BC Loss, improved"
MF_MEMBERS, MF_AVERAGE = "CFBoost, MF's members", "Average, MF's members"
RELEASED_BC = {"cosine": False, "temperature": 0.15}
SLACK = 0.02  # the share of validation NDCG that its rule may cost
PILOT = 8  # boosters are tuned with this many times fewer rounds


@dataclass(frozen=True, eq=False)
class RankingRow(Row):
    sign: ClassVar[int] = -1
    run: ClassVar[type[RankingRun]] = RankingRun

    def defaults(self) -> dict[str, Any]:
        return vars(build(self.model, {}))

    def space(self) -> Space:
        return ranker_class(self.model).space if self.searched is None else self.searched

    def inherited(self, winner: dict[str, Any], trials: list[Record]) -> dict[str, Any]:
        """Whatever the start row, and those before it, searched."""
        before = self.start
        names: set[str] = set()
        while before is not None:
            names, before = names | before.space().keys(), before.start
        return {name: winner[name] for name in names}

    def job(self, settings: dict[str, Any], role: str, seed: int = 0) -> Job:
        build(self.model, settings)  # refuses a bad value before anything is trained
        return self.run(self.data, self.model, settings, role, seed)


class SampleRow(RankingRow):
    run = SampleRun


class HalfBlockRow(RankingRow):
    run = HalfBlockRun


class MFMembersRow(RankingRow):
    """A booster whose members have its start's settings, and train until that one's best epoch."""

    def inherited(self, winner: dict[str, Any], trials: list[Record]) -> dict[str, Any]:
        won = [trial["epoch"] for trial in trials if trial["spec"]["settings"] == winner]
        return super().inherited(winner, trials) | ({"epochs": won[0]} if won else {})


class SharpestRow(RankingRow):
    """The best NDCG would switch the rule off, so take the lowest temperature that is near it."""

    def winner(self, search: Search) -> dict[str, Any]:
        best = min((score for _, score in search.tried), default=0)
        near = [point for point, score in search.tried if score <= (1 - SLACK) * best]
        return min(near, key=lambda point: point["temperature"], default=search.best)


def ranking_row(plan: Plan, data: Dataset, method: str, model: str) -> RankingRow:
    kind, budget = ranker_class(model), plan.budget
    seeds = (plan.seeds or budget.ranker_seeds) if kind.seeded else 1
    small = {name: value for name, value in budget.ranker.items() if name in kind.names()}
    labels = {"dataset": data.name, "method": method, "reading": ""}
    row = RankingRow(labels, data, model, "naive", budget.ranker_trials, seeds, small)
    return replace(row, thorough=budget.thorough)


def booster(
    plan: Plan, data: Dataset, method: str = "CFBoost", reading: str = "released", **fixed: Any
) -> RankingRow:
    """Every booster's members get the settings that suit a short plain average."""
    row = ranking_row(plan, data, method, BOOSTERS.get(method, "cfboost"))
    short = row.fixed | {"rounds": max(2, (row.defaults() | row.fixed)["rounds"] // PILOT)}
    pilot = replace(row, model="cfboost", fixed=short | AVERAGE)
    if reading == "intended":
        space: Space = {"eta": (0.003, 0.01, 0.03, 0.1), "temperature": (0.001, 0.01, 0.1)}
        pilot = replace(pilot, fixed=short | {"reading": reading}, searched=space, start=pilot)
    fixed = row.fixed | {"reading": reading} | fixed
    return replace(
        row, labels=row.labels | {"reading": reading}, fixed=fixed, start=pilot, trials=0
    )


def _tuned_booster(plan: Plan, data: Dataset) -> RankingRow:
    """The released CFBoost, at a temperature that suits the size of our members' errors."""
    row = booster(plan, data, TUNED)
    assert row.start is not None
    changes: dict[str, Any] = {"fixed": row.start.fixed | {"combine": "rule"}, "start": row.start}
    changes |= {
        "thorough": False,  # the bluntest temperature always wins, and is the plain average
        "searched": {"temperature": (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.02, 0.1)},
    }
    return replace(row, start=SharpestRow(**vars(row.start) | changes))


def _mf_members(plan: Plan, data: Dataset, method: str, **fixed: Any) -> RankingRow:
    row, mf = booster(plan, data, method, **fixed), ranking_row(plan, data, "MF", "logistic-mf")
    return replace(MFMembersRow(**vars(row)), start=mf, seeds=plan.seeds or 1)


def _methods(plan: Plan, data: Dataset) -> list[Row]:
    extra = {model: model for model in plan.extra_rankers}
    rows = {
        name: ranking_row(plan, data, name, model)
        for name, model in (PAPER | ADDED | extra).items()
    }
    rows[IMPROVED] = ranking_row(plan, data, IMPROVED, "bc-loss")
    rows["BC Loss"] = replace(rows["BC Loss"], fixed=RELEASED_BC)
    for name, start in STARTS.items():
        rows[name] = replace(rows[name], start=rows[start])
    for name in ("LOCA", "EnLFT", "LFT"):
        rows[name] = replace(rows[name], seeds=plan.seeds or 1)
    for name in ("LOCA", "EnLFT"):
        rows[name] = replace(rows[name], trials=plan.budget.anchored_trials)
    return [
        *rows.values(),
        *(booster(plan, data, name) for name in BOOSTERS),
        _tuned_booster(plan, data),
        _mf_members(plan, data, MF_MEMBERS),
    ]


def _other_readings(plan: Plan, data: Dataset) -> list[Row]:
    """The printed reading ranks in reverse, which one seed is enough to show."""
    printed, intended = (booster(plan, data, reading=name) for name in ("printed", "intended"))
    return [replace(printed, seeds=plan.seeds or 1), intended]


def subgroups(plan: Plan) -> list[Row]:
    """All three readings of CFBoost appear on the first data set."""
    splits = plan.data(*ALL)
    readings = _other_readings(plan, splits[0])
    first, *others = (_methods(plan, data) for data in splits)
    return [*first, *readings, *(row for rows in others for row in rows)]


def _some(plan: Plan, usual: str, *names: str) -> list[Row]:
    rows = [row for data in plan.data(usual) for row in _methods(plan, data)]
    return [row for row in rows if row.labels["method"] in (*names, *plan.extra_rankers)]


def table5(plan: Plan) -> list[Row]:
    return _some(plan, "KuaiRec", "MF", "LOCA", "EnLFT", "LFT", "CFBoost", TUNED)


def fine(plan: Plan) -> list[Row]:
    return _some(plan, CDS, "MF", "BC Loss", IMPROVED, "LFT", "CFBoost")


def block(plan: Plan) -> list[Row]:
    return [row for data in plan.data("KuaiRec") for row in _methods(plan, data)]


def sweeps(plan: Plan) -> list[Row]:
    rows: list[Row] = []
    for data in plan.data(CDS):
        usual = booster(plan, data)
        shorter = usual.defaults()["rounds"] // (usual.defaults() | usual.fixed)["rounds"]
        for name, values in SWEEPS.items():
            for value in values:
                value = value // shorter if name == "rounds" else value
                row = booster(plan, data, **{name: value})  # type: ignore[arg-type]
                labels = row.labels | {"swept": name, "at": value}
                rows.append(replace(row, labels=labels, seeds=plan.seeds or 1))
    return rows


def ablation(plan: Plan) -> list[Row]:
    rows: list[Row] = []
    for data in plan.data(CDS):
        rows += [
            ranking_row(plan, data, "MF", "logistic-mf"),
            booster(plan, data, "One member", **AVERAGE, rounds=1),
            booster(plan, data, "Average", **AVERAGE),
            booster(plan, data, "Reweighting alone", combine="average"),
            booster(plan, data, "Prediction rule alone", reweight=False),
            *(
                booster(plan, data, f"Rule at temperature {t:g}", reweight=False, temperature=t)
                for t in TEMPERATURES
            ),
            booster(plan, data),
            *_other_readings(plan, data),
            _mf_members(plan, data, MF_AVERAGE, combine="average"),
            _mf_members(plan, data, MF_MEMBERS),
            *(
                booster(plan, data, f"Average - {c:g} log popularity", **AVERAGE, correction=c)
                for c in CORRECTIONS
            ),
        ]
    return rows


def defined(plan: Plan) -> list[Row]:
    """The three local methods as defined, beside our cheaper forms. LFT scores a sample of users.

    LFT takes EnLFT's rate, since the two fine-tune alike.
    """
    rows: list[Row] = []
    for data in plan.data(CDS):
        ours = {row.labels["method"]: row for row in _methods(plan, data)}

        def full(name: str, ours: dict[str, Row] = ours, **changes: Any) -> Row:
            labels = ours[name].labels | {"variant": "as defined"}
            return replace(ours[name], labels=labels, model=f"{RIVALS}defined:{name}", **changes)

        enlft = full("EnLFT")
        rows += [ours[name] for name in ("MultVAE", "LOCA", "EnLFT", "CFBoost")]
        rows += [full("LOCA", trials=0), enlft]
        for row in (
            ours["MultVAE"],
            ours["LFT"],
            full("LFT", start=enlft, trials=0),
            ours["CFBoost"],
        ):
            sample = replace(
                SampleRow(**vars(row)), start=row if row.trials else row.start, trials=0
            )
            labels = row.labels | {"users": "sample"}
            rows.append(replace(sample, labels=labels, seeds=plan.seeds or 1))
    return rows


LIVE: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "biases": [("logistic-mf", {}), ("lft", {})],
    "subgroups": [(model, {}) for model in ("bpr", "pc", "bc-loss", "zero-sum", "loca", "enlft")],
    "sweeps": [("cfboost", {"b": 1.1, "samplings": 2}), ("cfadaboost", {})],
    "ablation": [("cfboost", {"reading": name}) for name in ("released", "printed", "intended")],
    "block": [(model, {}) for model in ("popular", "multvae", "als", "ease")],
}


def live(plan: Plan) -> list[Row]:
    """Small runs of a fixed length, which each chapter repeats to guard the training code."""
    data = Dataset(SIMULATOR, dials=plan.budget.world)
    small = {"epochs": 8, "patience": None, "rounds": 4, "anchors": 4, "steps": 5}
    rows: list[Row] = []
    for chapter, runs in LIVE.items():
        for model, settings in runs:
            fixed = {name: small[name] for name in small if name in ranker_class(model).names()}
            variant = ", ".join(f"{name}={value}" for name, value in settings.items())
            labels = {"chapter": chapter, "method": model, "variant": variant}
            rows.append(RankingRow(labels, data, model, "naive", 0, 1, fixed | settings))
    return rows


def datasets(plan: Plan) -> list[AxesSurvey]:
    return [AxesSurvey(data) for data in plan.data(*ALL)]
