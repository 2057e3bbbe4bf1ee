"""Outcomes as tables and as sentences, beside the printed figures."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recsys_book.datasets.dataset import AUTHORS
from recsys_book.experiments.cdtr import SCRATCH, START
from recsys_book.experiments.rows import Outcome
from recsys_book.report.counts import Counts, directions
from recsys_book.report.page import NO_COMPARISON
from recsys_core.evaluation.significance import Change, paired_change

METRICS = ("RMSE", "MAE")
MARKS = {-1: " ▼", 0: "", 1: " ▲"}
KEY = (
    "▼ is a significantly lower error than {0} and ▲ a significantly higher one "
    "(paired t-test over 20 folds of users, p < 0.05). A change under 0.05% gets no mark."
)
TALLY_KEY = "Counts are on point estimates, with the significant ones in brackets."


def published(name: str) -> pd.DataFrame:
    with (files("recsys_book") / "published" / f"{name}.csv").open() as file:
        return pd.read_csv(file)


def printed_figures(name: str | None) -> tuple[list[str], dict[tuple, float]]:
    if name is None:
        return [], {}
    table = published(name)
    keys = list(table.columns[: table.columns.get_loc("value")])
    return keys, dict(zip(table[keys].itertuples(index=False, name=None), table.value, strict=True))


def tidy(
    outcomes: Sequence[Outcome],
    against: dict[str, Any],
    printed: str | None = None,
    fifth: int | None = None,
) -> pd.DataFrame:
    """A line for each outcome and metric, with its change from a baseline.

    The baseline is the outcome whose labels differ only as `against` says. `decided` is false
    where there is none, or where either run was stopped by its budget.
    """
    by_labels = {frozenset(outcome.row.labels.items()): outcome for outcome in outcomes}
    keys, figures = printed_figures(printed)

    def figure(labels: dict[str, Any]) -> float:
        if "backbone" not in keys and labels.get("backbone") != "TimeSVD++":
            return np.nan
        labels = labels | {"dataset": labels["dataset"].removesuffix(AUTHORS)}
        cell = ("CoNCARS" if labels.get(key) == SCRATCH else labels.get(key) for key in keys)
        return figures.get(tuple(cell), np.nan)

    lines = []
    for outcome in outcomes:
        labels = outcome.row.labels
        base = by_labels.get(frozenset((labels | against).items()))
        base = None if base is outcome else base
        for metric in METRICS:
            found, line = outcome.metric(metric, fifth), labels | {"metric": metric}
            before = base and base.metric(metric, fifth)
            change = paired_change(found, before) if before else Change(np.nan, np.nan, 1)
            percent = 100 / before.value if before else np.nan
            cap = outcome.settings.get("cap", "–")
            line |= {
                "printed": figure(line),
                "printed_raw": np.sign(figure(line) - figure(line | against)),
                "dataset": Path(labels["dataset"]).name,
                "value": found.value,
                "spread": found.spread,
                "change": percent * change.value,
                "margin": percent * change.margin,
                **directions(change, before.value if before else 0),
                "converged": outcome.converged,
                "decided": bool(base and base.converged and outcome.converged),
                "cap": "none" if cap is None else f"{cap:g}" if cap != "–" else cap,
                "ess": 100 * outcome.mean("ess"),
                "outcome": outcome,
            }
            lines.append(line)
    labelled = ["dataset", "backbone", "method", "variant", "propensity", "bias", "confounding"]
    return pd.DataFrame(lines, columns=None if lines else [*labelled, "metric", "decided"])


def evidence(frame: pd.DataFrame) -> pd.DataFrame:
    """The comparisons that count.

    A CoNCARS that starts as a tuned MF says little about CoNCARS. From scratch, our DR fails its
    control, so those rows say little about DR.
    """
    ours = frame.backbone.isin(["CoNCARS", START])
    ours |= (frame.backbone == SCRATCH) & frame.method.isin(["DR", "DR-UM"])
    return frame[frame.decided.astype(bool) & ~ours]


def _figure(line: Any) -> str:
    marks = MARKS[line.sign] * line.decided + " †" * (not line.converged)
    return f"{line.value:.4f}{marks}"


def _cell(line: Any) -> str:
    return _figure(line) + ("" if np.isnan(line.printed) else f" *({line.printed:.4f})*")


def headed(table: pd.DataFrame) -> pd.DataFrame:
    names = {"dataset": "Data", "time_setting": "Time", "rho": "ρ", "gamma": "Γ"}
    first = {name: name[0].upper() + name[1:] for name in table if name.isascii() and name[1:]}
    return table.rename(columns=first | names)


def wide(frame: pd.DataFrame, rows: list[str], columns: list[str]) -> pd.DataFrame:
    """Measured figures with their marks, and the printed ones in brackets, in the frame's order."""
    table: dict[tuple, dict[str, str]] = {}
    for line in frame.itertuples():
        values = (getattr(line, row) for row in rows)
        name = tuple(value if isinstance(value, str) else f"{value:g}" for value in values)
        column = " ".join(
            f"ρ = {line.rho:g}" if part == "rho" else str(getattr(line, part)) for part in columns
        )
        table.setdefault(name, dict(zip(rows, name, strict=True)))[column] = _cell(line)
    return headed(pd.DataFrame(table.values()))


def _shares(percents: pd.Series) -> list[str]:
    return ["–" if np.isnan(value) else f"{value:.2f}" for value in percents]


def detailed(frame: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    """Each row's two metrics with their spread over seeds, its cap and effective sample size."""
    table = frame[frame.metric == METRICS[0]]
    columns = {row: table[row].tolist() for row in rows}
    for metric in METRICS:
        lines = frame[frame.metric == metric]
        spread = ["" if np.isnan(value) else f" ±{value:.4f}" for value in lines.spread]
        columns[metric] = [
            _figure(line).replace(f"{line.value:.4f}", f"{line.value:.4f}{text}")
            for line, text in zip(lines.itertuples(), spread, strict=True)
        ]
        if frame.printed.notna().any():
            columns[f"Printed {metric}"] = lines.printed.tolist()
    columns["Cap"] = table.cap.tolist()
    columns["Effective rows, %"] = _shares(table.ess)
    return headed(pd.DataFrame(columns))


def key(frame: pd.DataFrame, baseline: str) -> str:
    """What the marks in a table mean."""
    printed = " Printed figures are in brackets." * frame.printed.notna().any().item()
    budget = " † was stopped by its budget, and supports no verdict." * (not frame.converged.all())
    return KEY.format(baseline) + printed + budget


def tally(frame: pd.DataFrame, metric: str = "RMSE") -> str:
    """How often the metric fell and rose, as the end of a sentence."""
    lines = frame[(frame.metric == metric) & frame.decided.astype(bool)]
    if lines.empty:
        return f"there is {NO_COMPARISON}"
    counts = Counts.of(lines, -1).words("lower", "higher", "comparisons")
    low, high = (f"{round(end, 1) + 0:+.1f}%" for end in lines.change.agg(["min", "max"]))
    return f"{metric} is {counts}, with changes from {low} to {high}"


def tallies(frames: dict[str, pd.DataFrame], heading: str) -> pd.DataFrame:
    """For each set of comparisons, how often each metric fell and rose, and its median change."""
    lines = []
    for name, frame in frames.items():
        line, decided = {heading: name}, frame[frame.decided.astype(bool)]
        for metric, rows in decided.groupby("metric", sort=False):
            counts = Counts.of(rows, -1)
            line |= {
                "Rows": f"{counts.cases}",
                f"{metric} lower": f"{counts.ahead} ({counts.surely_ahead})",
                f"{metric} higher": f"{counts.behind} ({counts.surely_behind})",
                f"Median {metric}": f"{round(rows.change.median(), 1) + 0:+.1f}%",
            }
        lines += [line] * bool(len(decided))
    return pd.DataFrame(lines)


def trend(frame: pd.DataFrame, along: str) -> str:
    """How the mean change in RMSE moves from the first value of `along` to the last."""
    lines = frame[(frame.metric == "RMSE") & frame.decided.astype(bool)]
    if lines.empty:
        return f"there is {NO_COMPARISON}"
    means = lines.groupby(["dataset", along], sort=False).change.mean()
    parts = [
        f"**{values.iloc[0]:+.1f}% to {values.iloc[-1]:+.1f}%** on {data}"
        for data, values in means.groupby("dataset", sort=False)
    ]
    return f"CDTR's mean change in RMSE against its backbone goes from {', and from '.join(parts)}"


def best_of(
    frame: pd.DataFrame, methods: Sequence[str], rivals: Sequence[str]
) -> list[tuple[Outcome, Outcome]]:
    """In each block, the method that is best on validation, and the rival that is."""
    pairs, block = [], ["dataset", "time_setting", "backbone"]
    for _, rows in frame[frame.converged & (frame.metric == "RMSE")].groupby(block, sort=False):
        sides = [rows[rows.method.isin(side)].outcome for side in (methods, rivals)]
        if all(map(len, sides)):
            new, old = (min(side, key=lambda outcome: outcome.mean("valid")) for side in sides)
            pairs.append((new, old))
    return pairs


def stars(pairs: Sequence[tuple[Outcome, Outcome]]) -> pd.DataFrame:
    """The paper's test, on each pair of `best_of`."""
    lines = []
    for new, old in pairs:
        labels = new.row.labels | {"dataset": Path(new.row.data.name).name}
        line = {name: labels[name] for name in ("dataset", "time_setting", "backbone")}
        line |= {"best of CDTR": labels["method"], "best baseline": old.row.labels["method"]}
        for metric in METRICS:
            change = paired_change(new.metric(metric), old.metric(metric))
            mark = MARKS[directions(change, old.metric(metric).value)["sign"]]
            line[f"{metric} change"] = f"{change.value:+.4f} ±{change.margin:.4f}{mark}"
        lines.append(line)
    return headed(pd.DataFrame(lines))


def search_spaces(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """The values that tuning could try, for each model and each estimator."""
    spaces: dict[tuple[str, str], dict[str, None]] = {}
    for row in (part.row for outcome in outcomes for part in outcome.searches() if part.tried):
        for name, values in row.space().items():
            weighting = row.estimator != "naive" and name in row.method.estimator.names()
            owner = row.estimator if weighting else row.model
            spaces.setdefault((name, ", ".join(map(str, values))), {})[f"`{owner}`"] = None
    lines = [(f"`{name}`", values, ", ".join(owners)) for (name, values), owners in spaces.items()]
    return pd.DataFrame(lines, columns=["Setting", "Values", "Searched for"])


def changed_settings(outcome: Outcome) -> str:
    defaults = outcome.row.defaults()
    changed = [f"{name}={v}" for name, v in outcome.settings.items() if v != defaults[name]]
    return ", ".join(changed) or "defaults"


def winners(frame: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    """Each row's number of trials, validation score, and settings that are not defaults."""
    table = frame[frame.metric == METRICS[0]]
    return headed(
        table[rows].assign(
            trials=[outcome.tried for outcome in table.outcome],
            diverged=[outcome.tried - len(outcome.trials) for outcome in table.outcome],
            validation=[outcome.mean("valid") for outcome in table.outcome],
            cap=table.cap,
            **{"effective rows, %": _shares(table.ess)},
            settings=[changed_settings(outcome) for outcome in table.outcome],
        )
    )
