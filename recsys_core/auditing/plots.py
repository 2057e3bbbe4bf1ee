"""Panels of scores by subgroup, for the audit's page and for the chapters."""

from collections.abc import Iterator

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsys_core.auditing.theme import colour
from recsys_core.evaluation.subgroups import FIFTHS

TITLES = {
    "user_mainstream": "User mainstreamness",
    "user_activeness": "User activeness",
    "item_mainstream": "Item mainstreamness",
    "item_popularity": "Item popularity",
    "time_activity": "Busyness of the time",
    "new_users": "New users",
    "user_attribute": "Your user attribute",
    "item_attribute": "Your item attribute",
}
FIFTHS_KEY = "Groups run from the lowest fifth to the highest; bars are 95% intervals."
MARKERS = "osD^vPX"


def panels(
    frame: pd.DataFrame, by: list[str], across: int = 3, height: float = 2.6, sharey: bool = False
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    """A titled panel for each group of the frame."""
    groups = list(frame.groupby(by, sort=False))
    across = min(across, len(groups))
    down = -(-len(groups) // across)
    size = (8, height * down + 0.7)
    figure, axes = plt.subplots(down, across, figsize=size, squeeze=False, sharey=sharey)
    for spare in axes.flat[len(groups) :]:
        spare.remove()
    for panel, (name, _) in zip(axes.flat, groups, strict=False):
        panel.set_title(", ".join(map(str, name)), fontsize="medium")
    return figure, zip(axes.flat, (rows for _, rows in groups), strict=False)


def legend(figure: Figure, across: int = 5) -> None:
    """One legend above all panels."""
    entries: dict[str, Artist] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=across, fontsize="small"
    )


def by_fifths(frame: pd.DataFrame, named: list[str] | None = None) -> Figure:
    """A panel for each `title`. Methods that are not `named` are thin grey lines."""
    figure, groups = panels(frame, ["title"], 2 if frame.title.nunique() < 5 else 3, 2.7)
    named = list(frame.method.unique()) if named is None else named
    for panel, rows in groups:
        for method, line in rows.groupby("method", sort=False):
            x, margin = line.group.map(FIFTHS.index), line.margin.replace(np.inf, np.nan)
            if method in named:
                style: dict = {"color": colour(method), "marker": MARKERS[named.index(method) % 7]}
                panel.errorbar(x, line.value, margin, markersize=4, lw=1.3, label=method, **style)
            else:
                panel.plot(x, line.value, color="0.75", lw=0.8, zorder=1, label="the others")
        panel.set(ylabel=rows.metric.iloc[0], xticks=range(5), xticklabels=FIFTHS)
    legend(figure)
    return figure
