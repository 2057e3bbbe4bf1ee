"""What every experiment chapter does at its start and at its end."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from recsys_book.experiments.records import home
from recsys_book.experiments.rows import Outcome
from recsys_book.experiments.study import Study
from recsys_book.experiments.verify import SAME_BYTES, check
from recsys_book.report import page
from recsys_book.report.parameters import parameters
from recsys_core.auditing.theme import use_theme
from recsys_core.errors import RecordError


def _score(outcome: Outcome) -> tuple[str, float]:
    name = "RMSE" if outcome.row.sign > 0 else "NDCG@20"
    name = "MSE" if "MSE" in outcome.finals[0]["metrics"] else name
    return name, outcome.mean(name)


def _recorded(experiments: tuple[str, ...]) -> list[dict[frozenset, Outcome]]:
    """The book's own outcomes of each experiment, by their labels."""
    book = Study(results=home() / "results")
    book.runner.may_train = False
    with suppress(RecordError):  # away from the repository
        tables = book.compare(*experiments)
        return [{frozenset(o.row.labels.items()): o for o in table} for table in tables]
    return [{} for _ in experiments]


class _Narrow(Study):
    """A chapter's verdict may need rows that a narrow rerun lacks, so that opens with its own."""

    opened = False

    def compare(self, *experiments: str) -> list[list[Outcome]]:
        tables = super().compare(*experiments)
        if self.opened:
            return tables
        self.opened, lines = True, []
        recorded = _recorded(experiments) if self.plan.profile == "paper" else [{}] * len(tables)
        for name, table, book in zip(experiments, tables, recorded, strict=True):
            for outcome in table:
                labels, (metric, value) = outcome.row.labels, _score(outcome)
                old = book.get(frozenset(labels.items()))
                row = ", ".join(Path(str(part)).name for part in labels.values() if part != "")
                lines.append((f"`{name}`", row, metric, value, old and _score(old)[1]))
        frame = pd.DataFrame(lines, columns=["Experiment", "Row", "Test", "Now", "In the book"])
        names = ", ".join(name for wanted in self.wanted.values() for name in wanted)
        text = f"This run has only **{names}**, so it leaves out the verdicts that need other rows."
        if len(gaps := (frame.Now - frame["In the book"].astype(float)).dropna().abs()):
            text += f" Its scores differ from the book's by at most **{gaps.max():.4f}**."
        page.say(text)
        caption = "The scores of this run's rows"
        page.table(frame.dropna(axis=1, how="all"), caption, fold=len(frame) > 12)
        return tables


def begin(namespace: dict[str, Any], narrowing: Sequence[str] = ("methods", "backbones")) -> Study:
    """The study that a chapter's parameters describe, given its `globals()`.

    A run is narrow if it sets one of `narrowing`.
    """
    parameters(namespace)
    use_theme()
    names = inspect.signature(Study).parameters.keys() & namespace.keys()
    kind = _Narrow if any(namespace.get(name) for name in narrowing) else Study
    return kind(**{name: namespace[name] for name in names})


def live(chapter: str, experiment: str = "cdtr_live") -> None:
    """Train the chapter's small examples now, and hold each against its record."""
    study, lines = Study(), []
    (rows,) = study.rows(experiment)
    for outcome in study.runner.measure([row for row in rows if row.labels["chapter"] == chapter]):
        if not (again := check(outcome.finals[0])).passed:
            raise RecordError(f"a live run differs from its record: {again}")
        row, (metric, value) = outcome.row, _score(outcome)
        lines.append(
            {
                "Model": f"`{row.model}`" + f" with `{row.estimator}`" * (row.estimator != "naive"),
                "Settings": row.labels["variant"] or "defaults",
                f"Recorded test {metric}": value,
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
