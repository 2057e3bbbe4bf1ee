"""What every experiment chapter does at its start and at its end."""

import inspect
from typing import Any

import pandas as pd

from recsys_book.experiments.rows import Outcome
from recsys_book.experiments.study import Study
from recsys_book.experiments.verify import SAME_BYTES, check
from recsys_book.report import page
from recsys_book.report.parameters import parameters
from recsys_core.auditing.theme import use_theme
from recsys_core.errors import RecordError


def begin(namespace: dict[str, Any]) -> Study:
    """The study that a chapter's parameters describe, given its `globals()`."""
    parameters(namespace)
    use_theme()
    names = inspect.signature(Study).parameters.keys() & namespace.keys()
    return Study(**{name: namespace[name] for name in names})


def live(chapter: str, experiment: str = "cdtr_live") -> None:
    """Train the chapter's small examples now, and hold each against its record."""
    study, lines = Study(), []
    (rows,) = study.rows(experiment)
    for outcome in study.runner.measure([row for row in rows if row.labels["chapter"] == chapter]):
        if not (again := check(outcome.finals[0])).passed:
            raise RecordError(f"a live run differs from its record: {again}")
        row = outcome.row
        metric = "RMSE" if row.sign > 0 else "NDCG@20"
        lines.append(
            {
                "Model": f"`{row.model}`" + f" with `{row.estimator}`" * (row.estimator != "naive"),
                "Settings": row.labels["variant"] or "defaults",
                f"Recorded test {metric}": outcome.mean(metric),
                "Trained now": f"within {SAME_BYTES}",
            }
        )
    page.table(pd.DataFrame(lines), "Trained on the simulator while this page was built.")


def cost(*tables: list[Outcome]) -> None:
    """Say what training these rows took."""
    outcomes = [outcome for table in tables for outcome in table]
    trials = {r["key"]: r["seconds"] for o in outcomes for s in o.searches() for r in s.trials}
    finals = {r["key"]: r["seconds"] for outcome in outcomes for r in outcome.finals}
    spent = [sum(part.values()) for part in (trials, finals)]
    tuning, final = (f"{s:.0f} s" if s < 120 else f"{s / 60:.0f} min" for s in spent)
    searched = f" Its {len(trials):,} trials took {tuning}; `-p tune False` leaves them out."
    runs = f"On one core, the {len(finals):,} final runs behind this page took {final}."
    page.say(runs + searched * bool(trials))
