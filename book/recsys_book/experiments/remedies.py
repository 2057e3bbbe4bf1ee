"""The rows that ask which remedy for selection bias works, and how large a sample it needs."""

from dataclasses import dataclass, replace
from typing import Any

from recsys_book.datasets.dataset import SIMULATOR, Dataset
from recsys_book.experiments.job import Job
from recsys_book.experiments.plan import Plan
from recsys_book.experiments.remedy_run import RemedyRun
from recsys_book.experiments.rows import Row
from recsys_core.settings import Space

TIMESVD, BAYES = "TimeSVD++", "Bayes"
PLAIN, CORRECTED, SHIFTED = "plain", "corrected by the sample", "shifted by the sample"
# For each backbone and method: the estimator, what it is given, and its fixed settings.
REMEDIES: dict[tuple[str, str], tuple[str, str, dict[str, Any]]] = {
    (TIMESVD, PLAIN): ("naive", "nothing", {}),
    (TIMESVD, "IPS, learned"): ("ips", "nothing", {}),
    (TIMESVD, "DR, learned"): ("dr", "nothing", {}),
    (TIMESVD, "IPS, given"): ("ips", "logged", {}),
    (TIMESVD, "DR, given"): ("dr", "logged", {}),
    (TIMESVD, "tuned on the sample"): ("naive", "sample", {}),
    (TIMESVD, "IPS from the sample"): ("ips", "sample", {}),
    (TIMESVD, "DR from the sample"): ("dr", "sample", {}),
    (TIMESVD, SHIFTED): ("naive", "shift", {}),
    (BAYES, "without exposure"): ("naive", "nothing", {"exposure": 0}),
    (BAYES, PLAIN): ("naive", "nothing", {}),
    (BAYES, "with the sample as rows"): ("naive", "rows", {}),
    (BAYES, SHIFTED): ("naive", "shift", {}),
    (BAYES, CORRECTED): ("naive", "sample", {}),
}
CURVES = [(TIMESVD, "IPS from the sample"), (BAYES, SHIFTED), (BAYES, CORRECTED)]
SIZES = (30, 100, 300, 1000, 2000, 7000, 70_000)
LARGE = 100_000  # rows, above which a searched model gets fewer draws


@dataclass(frozen=True, eq=False)
class RemedyRow(Row):
    """Each draw runs a search of its own, of `fit_trials`, so that no other draw's sample helps."""

    use: str = "nothing"
    fit_trials: int = 0
    size: int | None = None

    def space(self) -> Space:
        return {}

    def job(self, settings: dict[str, Any], role: str, seed: int = 0) -> Job:
        self.method.build(settings)  # refuses a bad value before anything is trained
        given = {name: v for name, v in settings.items() if v != self.defaults()[name]}
        method = self.data, self.model, self.estimator, given
        return RemedyRun(*method, "rmse", role, seed, self.use, self.fit_trials, self.size)


def _row(plan: Plan, data: Dataset, backbone: str, method: str, **labels: Any) -> RemedyRow:
    (estimator, use, fixed), searched = REMEDIES[backbone, method], backbone == TIMESVD
    draws = plan.seeds or 2 * plan.budget.seeds
    draws = min(draws, plan.seeds or 3) if searched and data.rows() > LARGE else draws
    labels = {"dataset": data.name, "backbone": backbone, "method": method} | labels
    model, trials = ("timesvdpp", plan.budget.trials) if searched else ("bayes", 0)
    return RemedyRow(labels, data, model, estimator, 0, draws, fixed, use=use, fit_trials=trials)


def _logs(plan: Plan) -> list[Dataset]:
    logs = plan.data("Coat", "ML-1M", SIMULATOR)
    return [replace(data, logged=data.name == "Coat") for data in logs]


def remedies(plan: Plan) -> list[Row]:
    return [_row(plan, data, *remedy) for data in _logs(plan) for remedy in REMEDIES]


def controls(plan: Plan) -> list[Row]:
    """The same logs with no selection. Nobody can make that of Coat."""
    methods = [(TIMESVD, PLAIN), (TIMESVD, "IPS from the sample"), (BAYES, PLAIN), CURVES[-1]]
    logs = [replace(data, unselected=True) for data in _logs(plan) if data.name != "Coat"]
    return [_row(plan, data, *remedy) for data in logs for remedy in methods]


def sizes(plan: Plan) -> list[Row]:
    """A size of 0 is the backbone alone."""
    rows: list[Row] = []
    for data in _logs(plan):
        most = data.rows() * (
            0.35 if data.name in ("Coat", SIMULATOR) else 0.15
        )  # within half of the unbiased rows
        cases = [(backbone, PLAIN, 0) for backbone in (TIMESVD, BAYES)]
        cases += [(*curve, size) for curve in CURVES for size in SIZES if size <= most]
        for backbone, method, size in cases:
            row = _row(plan, data, backbone, method, size=size)
            draws = plan.seeds or (row.seeds + 1) // 2 if data.rows() > LARGE else row.seeds
            rows.append(replace(row, size=size, seeds=draws))
    return rows
