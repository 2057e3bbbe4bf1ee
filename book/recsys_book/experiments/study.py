"""The experiments by name, under the parameters that the chapters and the command line share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from recsys_book.experiments import beyond, cdtr, cfboost, future, protocol, remedies
from recsys_book.experiments.job import Job
from recsys_book.experiments.plan import Plan
from recsys_book.experiments.records import Record, Store
from recsys_book.experiments.rows import Outcome, Row
from recsys_book.experiments.runner import Runner
from recsys_core.errors import InputError

SURVEYS: dict[str, Callable[[Plan], Sequence[Job]]] = {
    "cdtr_table4": cdtr.table4,
    "cdtr_splits": cdtr.splits,
    "cdtr_propensities": cdtr.propensities,
    "cfboost_datasets": cfboost.datasets,
    "beyond_audit": beyond.audit,
    "beyond_leaderboards": beyond.leaderboards,
    "future_histories": future.histories,
}
COMPARISONS: dict[str, Callable[[Plan], Sequence[Row]]] = {
    "cdtr_table1": cdtr.table1,
    "cdtr_table2": cdtr.table2,
    "cdtr_table3": cdtr.table3,
    "cdtr_table3_control": cdtr.table3_control,
    "cdtr_gamma": cdtr.gamma,
    "cdtr_described": cdtr.described,
    "cdtr_protocol": protocol.rows,
    "cdtr_dr_controls": cdtr.dr_controls,
    "cdtr_search_controls": cdtr.search_controls,
    "cdtr_simulator": cdtr.simulator,
    "cdtr_coat": cdtr.coat,
    "cdtr_live": cdtr.live,
    "cfboost_subgroups": cfboost.subgroups,
    "cfboost_table5": cfboost.table5,
    "cfboost_fine": cfboost.fine,
    "cfboost_block": cfboost.block,
    "cfboost_ablation": cfboost.ablation,
    "cfboost_sweeps": cfboost.sweeps,
    "cfboost_defined": cfboost.defined,
    "cfboost_live": cfboost.live,
    "beyond_remedies": remedies.remedies,
    "beyond_remedy_controls": remedies.controls,
    "beyond_sample_sizes": remedies.sizes,
    "beyond_ratings": beyond.ratings,
    "beyond_rating_parts": beyond.rating_parts,
    "beyond_rankings": beyond.rankings,
    "beyond_rivals": beyond.rivals,
    "beyond_myfm": beyond.flipped,
    "beyond_dial": beyond.dial,
    "beyond_members": beyond.members,
    "beyond_block": beyond.block,
    "beyond_live": beyond.live,
    "future_rankings": future.rankings,
    "future_decays": future.decays,
    "future_parts": future.parts,
    "future_sasrec": future.sasrec,
    "future_ratings": future.ratings,
}
EXPERIMENTS = [*SURVEYS, *COMPARISONS]
Names = str | Sequence[str] | None


def _listed(names: Names) -> list[str]:
    """Papermill reads a name such as 2024 as a number."""
    listed = [names] if isinstance(names, str | int | float) else names or []
    return [str(name) for name in listed]


class Study:
    """`methods` and `backbones` keep only the rows with those labels, and your own classes'.

    The other arguments are those of `Plan` and `Runner`.
    """

    def __init__(
        self,
        profile: str = "paper",
        datasets: Names = None,
        methods: Names = None,
        backbones: Names = None,
        seeds: int | None = None,
        overrides: dict[str, Any] | None = None,
        tune: bool = True,
        retrain: bool = False,
        results: str | Path | None = None,
        extra_models: Names = None,
        jobs: int = 1,
        scheduler: str | None = None,
        extra_estimators: Names = None,
    ) -> None:
        for name, value in {"tune": tune, "retrain": retrain}.items():
            if not isinstance(value, bool):
                raise InputError(f"{name} must be True or False, not {value!r}")
        if not isinstance(overrides or {}, dict):
            raise InputError("overrides must be a mapping; give it to papermill with -y")
        self.plan = Plan(
            profile, _listed(datasets), seeds, _listed(extra_models), _listed(extra_estimators)
        )
        self.wanted = {"method": _listed(methods), "backbone": _listed(backbones)}
        exhaustive = self.plan.budget.exhaustive
        self.runner = Runner(
            Store.at(results), jobs, tune, retrain, overrides or {}, exhaustive, scheduler
        )

    @staticmethod
    def named(experiments: Names) -> list[str]:
        for name in set(_listed(experiments)) - set(EXPERIMENTS):
            raise InputError(f"unknown experiment {name!r}; choose from {', '.join(EXPERIMENTS)}")
        return _listed(experiments) or EXPERIMENTS

    def rows(self, *experiments: str) -> list[list[Row]]:
        """The wanted rows of each experiment."""
        tables = [list(COMPARISONS[name](self.plan)) for name in experiments]
        for label, wanted in self.wanted.items():
            known = dict.fromkeys(row.labels.get(label) for rows in tables for row in rows)
            if unknown := [name for name in wanted if name not in known]:
                names = ", ".join(filter(None, known))
                raise InputError(f"there is no {label} {unknown[0]!r} here; choose from {names}")
            if wanted:
                kept = {None, *wanted, *self.plan.extra_models, *self.plan.extra_estimators}
                tables = [[r for r in rows if r.labels.get(label) in kept] for rows in tables]
        if any(self.wanted.values()) and not any(tables):
            raise InputError("no row has both one of these methods and one of these backbones")
        return tables

    def compare(self, *experiments: str) -> list[list[Outcome]]:
        """The outcomes of each experiment, all from one variant of the data."""
        tables = self.rows(*experiments)
        named = zip(experiments, tables, strict=True)
        homes = {row: self._home(name) for name, rows in named for row in rows}
        outcomes = iter(self.runner.measure([row for rows in tables for row in rows], homes))
        return [[next(outcomes) for _ in rows] for rows in tables]

    def survey(self, experiment: str, jobs: Sequence[Job] = ()) -> list[Record]:
        """`jobs` replace the experiment's own."""
        jobs = jobs or SURVEYS[experiment](self.plan)
        self.runner.labels |= {job.key: self._home(experiment) for job in jobs}
        return self.runner.records(jobs)

    def _home(self, experiment: str) -> dict[str, str]:
        return {"experiment": experiment, "profile": self.plan.profile}
