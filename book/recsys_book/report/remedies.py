"""The remedies for selection bias, as tables, sentences and a plot of error by sample size."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recsys_book.experiments.remedies import BAYES, CORRECTED, CURVES, PLAIN, TIMESVD
from recsys_book.experiments.rows import Outcome
from recsys_book.report import comparison
from recsys_book.report.counts import directions
from recsys_core.auditing.plots import MARKERS, legend, panels
from recsys_core.auditing.theme import GREEN, INDIGO, SKY
from recsys_core.evaluation.significance import paired_change

OURS = f"{BAYES}, {CORRECTED}"


def tidy(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A line for each row, with its MSE, and the sign of its change from the plain backbone."""
    frame = comparison.tidy(outcomes, {"method": PLAIN}).query("metric == 'RMSE'")
    return frame.assign(
        name=frame.backbone + ", " + frame.method,
        MSE=[outcome.mean("MSE") for outcome in frame.outcome],
    )


def table(frame: pd.DataFrame) -> pd.DataFrame:
    shown = frame.assign(value=frame.MSE, metric="MSE")
    return comparison.wide(shown, ["backbone", "method"], ["dataset"])


def against_the_best(frame: pd.DataFrame) -> pd.DataFrame:
    """On each log: corrected Bayes, plain Bayes, and the other row with the lowest test error."""
    lines = []
    for data, rows in frame.groupby("dataset", sort=False):
        by_name = rows.set_index("name")
        if not {OURS, f"{BAYES}, {PLAIN}"} <= {*by_name.index}:
            continue
        ours, rival = by_name.outcome[OURS], by_name.MSE.drop(OURS).idxmin()
        before = by_name.outcome[rival].metric("RMSE")
        sign = directions(paired_change(ours.metric("RMSE"), before), before.value)["sign"]
        lines.append(
            {
                "Data": data,
                "Randomised rows": round(ours.mean("sample")),
                "Bayes": by_name.MSE[f"{BAYES}, {PLAIN}"],
                "Corrected": f"{by_name.MSE[OURS]:.4f}{comparison.MARKS[sign]}",
                "Best other row": rival,
                "Its MSE": by_name.MSE[rival],
            }
        )
    return pd.DataFrame(lines)


def by_size(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """The MSE of each draw."""
    lines = [
        outcome.row.labels | {"dataset": Path(outcome.row.data.name).name} | record["metrics"]
        for outcome in outcomes
        for record in outcome.finals
    ]
    return pd.DataFrame(lines, columns=["dataset", "backbone", "method", "size", "MSE"])


def enough(draws: pd.DataFrame) -> list[str]:
    """For each log: what small samples gain over plain Bayes, and from what size all draws do."""
    found = []
    for data, rows in draws[draws.backbone == BAYES].groupby("dataset", sort=False):
        plain = rows.MSE[rows.method == PLAIN].mean()
        curve = rows[rows.method == CORRECTED].groupby("size").MSE
        if np.isnan(plain) or not len(curve):
            continue
        changes = ", ".join(
            f"{mean / plain - 1:+.1%} with {n:,}" for n, mean in curve.mean()[:4].items()
        )
        sure = curve.max()[::-1].cummax() < plain
        when = f"from {sure.index[sure].min():,} rows" if sure.any() else "at no size"
        found.append(f"**{data}.** Bayes's MSE changes by {changes}. Every draw gains {when}.")
    return found


def sizes(draws: pd.DataFrame) -> Figure:
    figure, groups = panels(draws, ["dataset"], height=3.2)
    colours = dict(zip(CURVES, (SKY, GREEN, INDIGO), strict=True))
    for panel, rows in groups:
        for (backbone, method), own in rows.groupby(["backbone", "method"], sort=False):
            label, curve = f"{backbone}, {method}", own.groupby("size").MSE
            if method == PLAIN:
                dashes = ":" if backbone == TIMESVD else "--"
                panel.axhline(own.MSE.mean(), color="black", ls=dashes, lw=1, label=label)
                continue
            colour, marker = colours[backbone, method], MARKERS[CURVES.index((backbone, method))]
            panel.plot(curve.mean(), color=colour, marker=marker, markersize=4, label=label)
            panel.fill_between(
                curve.min().index, curve.min(), curve.max(), color=colour, alpha=0.15, lw=0
            )
        panel.set(xscale="log", xlabel="Randomised rows")
    figure.supylabel("MSE", fontsize="medium")
    legend(figure, 3)
    return figure
