"""Plots of changes from a baseline, from the frames of `report.comparison`."""

import numpy as np
import pandas as pd

from recsys_book.report import page
from recsys_core.auditing.plots import MARKERS, legend, panels
from recsys_core.auditing.theme import colour


def changes(
    frame: pd.DataFrame,
    x: str,
    by: list[str],
    caption: str,
    baseline: str = "the backbone",
    series: str = "method",
    joined: bool = False,
    across: int = 3,
    xlabel: str = "",
) -> None:
    """Show the change in RMSE for each series at each value of `x`, with 95% intervals."""
    frame = frame[frame.decided & (frame.metric == "RMSE")]
    if frame.empty:
        return
    figure, groups = panels(frame, by, across)
    names, ticks = list(frame[series].unique()), list(frame[x].unique())
    for panel, rows in groups:
        panel.axhline(0, color="black", linewidth=1)
        for name, line in rows.groupby(series, sort=False):
            place = names.index(name)
            shift = (place - (len(names) - 1) / 2) * (0.25 if joined else 0.7) / len(names)
            panel.errorbar(
                np.array([ticks.index(value) for value in line[x]]) + shift,
                line.change,
                line.margin,
                color=colour(line.method.iloc[0]),
                marker=MARKERS[place % len(MARKERS)],
                markersize=4.5,
                markerfacecolor="white" if "true" in name or "exact" in name else None,
                linestyle="-" if joined else "",
                linewidth=1.2,
                label=name,
            )
        labels = [f"{tick:g}" if isinstance(tick, float) else tick for tick in ticks]
        panel.set_xticks(range(len(ticks)), labels)
        panel.set_xlim(-0.5, len(ticks) - 0.5)
        panel.tick_params(labelsize="x-small")
        panel.grid(False, axis="x")
    figure.supylabel(f"RMSE against {baseline}, %", fontsize="small")
    if xlabel:
        figure.supxlabel(xlabel, fontsize="small")
    legend(figure)
    page.figure(figure, f"{caption} Below zero is better. Bars are 95% intervals.")
