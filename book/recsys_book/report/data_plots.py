"""Pictures of the problem: its causal graphs, and the skew of real logs."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recsys_book.experiments.records import Record
from recsys_core.auditing.plots import legend, panels
from recsys_core.auditing.theme import BLACK, RED

PLACES = {"U": (0, 1), "V": (1, 1), "T": (0, 0), "R": (1, 0)}
TO_RATING = ("UR", "VR", "TR")
# For each graph, the edges that remain and those that a weight cuts.
GRAPHS = {
    "(a) The log": (("UV", "UT", "VT"), ()),
    "(b) The ideal": ((), ()),
    "(c) Item weight": (("UT", "VT"), ("UV",)),
    "(d) Both weights": ((), ("UV", "UT", "VT")),
}


def causal_graphs() -> Figure:
    figure, axes = plt.subplots(1, len(GRAPHS), figsize=(8, 2.3))
    for panel, (title, (kept, cut)) in zip(axes, GRAPHS.items(), strict=True):
        for edge in (*TO_RATING, *kept, *cut):
            style = {"color": RED, "ls": ":"} if edge in cut else {"color": BLACK}
            arrow = {"arrowstyle": "-|>", "shrinkA": 15, "shrinkB": 15, "lw": 1.5} | style
            panel.annotate("", PLACES[edge[1]], PLACES[edge[0]], arrowprops=arrow)
        for name, (x, y) in PLACES.items():
            ring = {"boxstyle": "circle", "facecolor": "white", "edgecolor": BLACK}
            panel.text(x, y, name, ha="center", va="center", size="large", bbox=ring)
        panel.set(title=title, xlim=(-0.3, 1.3), ylim=(-0.3, 1.3), aspect=1)
        panel.axis("off")
    return figure


def survey_frame(records: Sequence[Record]) -> pd.DataFrame:
    """A line for each record: its split, its metrics, and a column for each array."""
    usual = {"described": False, "rho": np.nan}
    frame = pd.DataFrame(
        usual
        | record["spec"]["data"]
        | record.get("arrays", {})
        | record["metrics"]
        | {"arrays": record.get("arrays")}
        for record in records
    )
    return frame.assign(dataset=[Path(name).name for name in frame["name"]])


def skew(frame: pd.DataFrame) -> Figure:
    figure, (items, bins, days) = plt.subplots(1, 3, figsize=(8, 3.2))
    for line in frame.itertuples():
        if line.time == "S1":
            items.plot(100 * np.array(line.item_share), label=line.dataset)
        panel = bins if line.time == "S1" else days
        panel.plot(100 * np.array(line.time_share), marker="o", markersize=4, label=line.dataset)
    items.plot([0, 100], [0, 100], ":", color=BLACK, label="no skew")
    items.set(xlabel="Most popular items, %", ylabel="Rows, %")
    for panel, name in ((bins, "Time bin (S1)"), (days, "Weekday (S2)")):
        panel.axhline(100 / 7, linestyle=":", color=BLACK)
        panel.set(xlabel=name, ylim=(0, None), xticks=range(7))
    days.set_xticklabels("MTWTFSS")
    legend(figure)
    return figure


def held_out_chances(frame: pd.DataFrame, least: int = 200) -> Figure:
    """A row's chance of being a test row, by item-time count, in bins of `least` rows or more."""
    figure, groups = panels(frame, ["dataset"], height=2.8)
    for panel, rows in groups:
        for line in rows.itertuples():
            whole, counts = np.array(line.whole), 2 ** np.arange(len(line.whole))
            kept = whole >= min(least, whole.max())
            label = "as described" if line.described else "as released"
            chance = 100 * np.array(line.test)[kept] / whole[kept]
            panel.plot(counts[kept], chance, marker="o", markersize=4, label=label)
        panel.set(xscale="log", ylim=(0, None))
    figure.supxlabel("Rows of the log with the same item and time bin", fontsize="small")
    figure.supylabel("Chance of being a test row, %", fontsize="small")
    legend(figure)
    return figure
