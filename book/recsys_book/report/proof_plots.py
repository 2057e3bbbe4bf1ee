"""The pictures of the proof chapters. Error bars are two standard errors."""

from collections.abc import Mapping
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from recsys_core.auditing.theme import BLACK, BLUE, COLOURS, GREY, RED, SKY, colour

SIZE = (7.5, 3.8)


def _reference(axes: Axes, level: float, label: str) -> None:
    axes.axhline(level, color=BLACK, linestyle="--", linewidth=1, label=label)


def distributions(samples: Mapping[str, NDArray], ideal: float) -> Figure:
    """One histogram for each estimator, on a shared axis, with its mean and the ideal loss."""
    plot, grid = plt.subplots(len(samples), figsize=SIZE, sharex=True, squeeze=False)
    pooled = np.concatenate(list(samples.values()))
    edges = np.histogram_bin_edges(pooled, 80, (pooled.min(), np.quantile(pooled, 0.995)))
    for axes, (name, values) in zip(grid[:, 0], samples.items(), strict=True):
        axes.hist(values, edges.tolist(), color=colour(name), linewidth=0)
        axes.axvline(ideal, color=BLACK, linestyle="--", linewidth=1, label="ideal loss")
        axes.plot(values.mean(), 0, "^", color=BLACK, clip_on=False, zorder=3, label="mean")
        axes.set(ylabel=name, yticks=[])
    grid[0, 0].legend(loc="upper right", ncols=2)
    grid[-1, 0].set_xlabel("estimated loss")
    return plot


def curves(
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    points: Mapping[str, tuple[ArrayLike, ArrayLike, ArrayLike]],
    labels: tuple[str, str],
    reference: tuple[float, str] | None = None,
    log: str = "",
) -> Figure:
    """Lines of (x, y) and points of (x, mean, standard error); one name has one colour.

    `log` names the logarithmic axes, such as "xy".
    """
    plot, axes = plt.subplots(figsize=SIZE)
    for number, name in enumerate({**lines, **points}):
        shade = COLOURS.get(name, f"C{number}")
        if name in lines:
            axes.plot(*lines[name], color=shade, label=name)
        if name in points:
            x, mean, error = map(np.asarray, points[name])
            label = None if name in lines else name
            axes.errorbar(x, mean, 2 * error, fmt="o", ms=4, color=shade, capsize=3, label=label)
    if reference:
        _reference(axes, *reference)
    for letter in log:
        axes.set(**{f"{letter}scale": "log"})
        axis = getattr(axes, f"{letter}axis")
        axis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        axis.set_major_formatter("{x:g}")
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.legend()
    return plot


def bias_map(bias: pd.DataFrame) -> Figure:
    """A grid of signed biases, with its origin at the bottom left."""
    plot, axes = plt.subplots(figsize=SIZE)
    shown, bar = bias.round(3) + 0.0, {"label": "bias of DR"}
    sns.heatmap(shown, center=0, cmap="vlag", annot=True, fmt=".3f", cbar_kws=bar, ax=axes)
    axes.invert_yaxis()
    axes.tick_params(axis="y", rotation=0)
    return plot


def intervals(tables: Mapping[str, pd.DataFrame], ideal: float) -> Figure:
    """One panel for each table from `ideal_loss`, against the true value."""
    plot, grid = plt.subplots(1, len(tables), figsize=SIZE, sharex=True, sharey=True, squeeze=False)
    for axes, (title, table) in zip(grid[0], tables.items(), strict=True):
        for name, row in table.iterrows():
            reach = [[row.estimate - row.low], [row.high - row.estimate]]
            axes.errorbar(name, row.estimate, reach, fmt="o", color=colour(name), capsize=3)
        _reference(axes, ideal, "ideal loss")
        axes.set(title=title, xlim=(-0.5, len(table) - 0.5))
    grid[0, 0].set_ylabel("estimated loss")
    grid[0, 0].legend()
    return plot


def ranges(panels: Mapping[str, tuple[pd.DataFrame, float]]) -> Figure:
    """For each quantity, its table from `loss_range` and its true value."""
    plot, grid = plt.subplots(1, len(panels), figsize=SIZE, squeeze=False)
    for axes, (name, (table, truth)) in zip(grid[0], panels.items(), strict=True):
        band = partial(axes.fill_between, table.index, color=SKY)
        band(table.least, table.most, label="range in the box")
        band(table.low, table.high, alpha=0.3, linewidth=0, label="with sampling error")
        _reference(axes, truth, "true value")
        if table.low.min() < 0 < table.high.max():
            axes.axhline(0, color=RED, linewidth=1)
        axes.set(xlabel="Γ", ylabel=name, xlim=(table.index.min(), table.index.max()))
    plot.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return plot


def pair_losses(runs: Mapping[str, tuple[NDArray, Mapping[str, NDArray]]]) -> Figure:
    """For each rule, every pair's loss by round, the worst pair's, and its bounds by name."""
    plot, grid = plt.subplots(1, len(runs), figsize=SIZE, sharey=True, squeeze=False)
    for axes, (name, (loss, bounds)) in zip(grid[0], runs.items(), strict=True):
        rounds = np.arange(1, len(loss) + 1)
        segments = np.vstack([loss, np.full(loss.shape[1], np.nan)]).T.ravel()  # one artist
        x = np.tile(np.append(rounds, np.nan), loss.shape[1])
        axes.plot(x, segments, color=GREY, linewidth=0.15, alpha=0.5, label="each pair")
        axes.plot(rounds, loss.max(axis=1), color=RED, label="worst pair")
        axes.plot(rounds, loss.mean(axis=1), color=BLUE, label="mean")
        for label, bound in bounds.items():
            axes.plot(rounds, bound, "--" if "printed" in label else ":", color=BLACK, label=label)
        axes.set(title=name, xlabel="round", ylim=(0, 1))
        axes.locator_params(axis="x", integer=True, nbins=5)
    grid[0, 0].set_ylabel("loss of the ensemble")
    lines = {line.get_label(): line for axes in grid[0] for line in axes.lines}
    plot.legend(handles=list(lines.values()), loc="outside upper center", ncols=5, fontsize=9)
    return plot
