"""Rankers' outcomes by subgroup, as tables and sentences, beside the printed figures."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recsys_book.experiments.cfboost import BOOSTERS
from recsys_book.experiments.rows import Outcome
from recsys_book.report.comparison import MARKS, changed_settings, headed, printed_figures
from recsys_book.report.counts import Counts, directions
from recsys_book.report.page import NO_COMPARISON
from recsys_core.auditing.plots import TITLES
from recsys_core.evaluation.significance import paired_change
from recsys_core.evaluation.subgroups import AXES, FIFTHS

GROUPS = ("overall", *FIFTHS)
CFBOOST, TUNED = "CFBoost (released)", "Tuned CFBoost (released)"


def label(outcome: Outcome) -> str:
    """A row's method, with its variant, or its reading if it is one of the paper's boosters."""
    method, reading = outcome.row.labels["method"], outcome.row.labels["reading"]
    if variant := outcome.row.labels.get("variant"):
        return f"{method} {variant}"
    return f"{method} ({reading})" if method in (*BOOSTERS, "Tuned CFBoost") else method


def whole_and_defined(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The local methods of `cfboost_defined` that ran as defined, and scored every user."""
    return [o for o in outcomes if "variant" in o.row.labels and "users" not in o.row.labels]


def tidy(outcomes: Sequence[Outcome], prefix: str = "") -> pd.DataFrame:
    """A line for each outcome, axis and group. `prefix` picks another test set's arrays."""
    lines, (keys, figures) = [], printed_figures("cfboost_subgroups")
    for outcome in outcomes:
        labels = outcome.row.labels
        comparable = not prefix and labels["reading"] in ("", "released")
        for axis in (axis for axis in AXES if prefix + axis in outcome.finals[0]["arrays"]):
            for fifth, group in zip((None, *range(5)), GROUPS, strict=True):
                found = outcome.gain(prefix + axis, fifth)
                metric = "NDCG@20" if axis.startswith("user") else "MDG@20"
                line = labels | {"axis": axis, "group": group, "metric": metric}
                line |= {
                    "printed": figures.get(tuple(map(line.get, keys)), np.nan)
                    if comparable
                    else np.nan,
                    "dataset": Path(labels["dataset"]).name,
                    "label": label(outcome),
                    "value": found.value,
                    "margin": found.margin,
                    "converged": outcome.converged,
                    "folded": found,
                    "outcome": outcome,
                }
                lines.append(line)
    columns = ["dataset", "label", "method", "axis", "group", "value", "printed", "converged"]
    return pd.DataFrame(lines, columns=None if lines else columns)


def wide(frame: pd.DataFrame, rows: str = "label", columns: str = "group") -> pd.DataFrame:
    """Each figure ± its 95% margin, with the printed one in brackets."""
    table: dict[str, dict[str, str]] = {}
    for line in frame.itertuples():
        name = f"{getattr(line, rows)}" + " †" * (not line.converged)
        printed = "" if np.isnan(line.printed) else f" *({line.printed:.4f})*"
        cell = f"{line.value:.4f} ±{line.margin:.4f}{printed}".replace("0.", ".")
        table.setdefault(name, {"Method" if rows == "label" else rows: name})[
            getattr(line, columns)
        ] = cell
    return headed(pd.DataFrame(table.values()))


def key_figures(frame: pd.DataFrame) -> pd.DataFrame:
    """NDCG and MDG, overall and for the least active users and the least popular items."""
    names = {
        ("user_activeness", "overall"): "NDCG@20",
        ("user_activeness", "L"): "Inactive users",
        ("item_popularity", "overall"): "MDG@20",
        ("item_popularity", "L"): "Unpopular items",
    }
    figure = [names.get(cell) for cell in zip(frame.axis, frame.group, strict=True)]
    return frame.assign(figure=figure).dropna(subset="figure")


def versus(frame: pd.DataFrame, rivals: Collection[Any], who: Any = CFBOOST) -> pd.DataFrame:
    """In each cell, the percent gain of `who` over the best of `rivals`; NaN if that is 0."""
    lines, figures = [], printed_figures("cfboost_delta_best")[1]
    for cell, rows in frame[frame.converged.astype(bool)].groupby(
        ["dataset", "axis", "group"], sort=False
    ):
        ours, others = rows[rows.label == who], rows[rows.label.isin(rivals)]
        if len(ours) and len(others):
            best = others.loc[others.value.idxmax()]
            change = paired_change(ours.folded.iloc[0], best.folded)
            gain, margin = (
                100 * part / (best.value or np.nan) for part in (change.value, change.margin)
            )
            found = (*cell, best.label, gain, margin, *directions(change, best.value).values())
            claimed = np.sign(ours.printed.iloc[0] - others.printed.max())
            lines.append((*found, figures.get(cell, np.nan), claimed))
    columns = ["dataset", "axis", "group", "rival", "gain", "margin", "raw", "sign"]
    columns += ["printed", "printed_raw"]
    return pd.DataFrame(lines, columns=columns)


def gain_table(gains: pd.DataFrame, printed: bool = True) -> pd.DataFrame:
    table: dict[tuple[str, str], dict[str, str]] = {}
    for line in gains.itertuples():
        row = table.setdefault(
            (line.dataset, line.axis), {"Data": line.dataset, "Axis": TITLES[line.axis]}
        )
        theirs = f" *({line.printed:+.1f})*" if printed and not np.isnan(line.printed) else ""
        gain = "from 0" if np.isnan(line.gain) else f"{round(line.gain, 1) + 0:+.1f}"
        gain = "0" if np.isnan(line.gain) and not line.raw else gain
        row[line.group] = f"{gain}{MARKS[line.sign]}{theirs}, {line.rival}"
    return headed(pd.DataFrame(table.values()))


def counts(gains: pd.DataFrame) -> Counts:
    """Over the fifths, from `versus`."""
    return Counts.of(gains[gains.group != "overall"])


def tally(gains: pd.DataFrame) -> str:
    """How the fifths came out, as the end of a sentence."""
    if not (found := counts(gains)).cases:
        return f"has {NO_COMPARISON}"
    return f"is {found.words('ahead', 'behind', 'subgroups')}"


def change(frame: pd.DataFrame, who: str, rival: str) -> str:
    """What `who` does to NDCG and to the unpopular items' MDG, as the end of a sentence."""
    gains = key_figures(versus(frame, [rival], who)).dropna(subset="gain")
    gains = gains[
        (gains.margin < 100) | (gains.sign != 0)
    ]  # a share of almost nothing says nothing
    parts = [
        f"{name} by {round(line.gain, 1) + 0:+.1f}% (±{line.margin:.1f})"
        for line in gains.itertuples()
        if (name := {"NDCG@20": "NDCG", "Unpopular items": "unpopular items' MDG"}.get(line.figure))
    ]
    return f"changes {' and '.join(parts)}" if parts else "is not among these rows"


def winners(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Data": Path(outcome.row.data.name).name,
            "Method": label(outcome),
            "Trials": " + ".join(str(s.tried) for s in outcome.searches()[::-1] if s.tried) or "0",
            "Seeds": len(outcome.finals),
            "Validation NDCG": outcome.mean("valid"),
            "Epoch": outcome.finals[0]["epoch"],
            "Stop": outcome.finals[0]["stop"],
            "Settings": changed_settings(outcome),
        }
        for outcome in outcomes
    )


def fine_groups(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """The fine-grained groups of the first seed: a line for each method, axis and group."""
    return pd.DataFrame(
        [
            (Path(o.row.data.name).name, o.row.labels["method"], TITLES[axis], place, value)
            for o in outcomes
            for axis in AXES
            if o.row.labels["reading"] in ("", "released")
            for place, value in enumerate(o.finals[0]["arrays"].get(f"fine_{axis}", []))
        ],
        columns=["dataset", "method", "axis", "place", "value"],
    )


def win_counts(fine: pd.DataFrame) -> pd.DataFrame:
    """In how many groups each method alone scores best."""
    scores = fine.pivot(index=["axis", "place"], columns="method", values="value")
    best = scores.eq(scores.max(axis=1), axis=0)
    alone = best.sum(axis=1) == 1
    counts = best.mul(alone, axis=0).assign(Tied=~alone).groupby("axis", sort=False).sum()
    return counts.reset_index(names="Axis")
