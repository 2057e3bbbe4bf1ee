"""What an audit's page holds, in order. The HTML report and the chapter both show these blocks."""

from collections.abc import Iterator
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recsys_core.auditing import plots
from recsys_core.auditing.blocks import Block, Heading
from recsys_core.auditing.findings import Findings
from recsys_core.auditing.plots import TITLES
from recsys_core.auditing.ratings import CORRECTED
from recsys_core.auditing.theme import BLACK, BLUE
from recsys_core.evaluation.rankings import NEW
from recsys_core.evaluation.subgroups import AXES


def _skew(found: Findings) -> Figure:
    timed = "time_share" in found.arrays
    figure, (axes,) = plt.subplots(1, 1 + timed, figsize=(8, 3), squeeze=False)
    axes[0].plot(100 * np.array(found.arrays["item_share"]))
    axes[0].plot([0, 100], [0, 100], ":", color=BLACK)
    axes[0].set(xlabel="Most popular items, %", ylabel="Rows, %")
    if timed:
        axes[1].bar(np.arange(20) + 0.5, 100 * np.array(found.arrays["time_share"]), 0.9)
        axes[1].axhline(5, linestyle=":", color=BLACK)
        days = [found.about[end][:10] for end in ("first_time", "last_time")]
        axes[1].set(xticks=[0, 20], xticklabels=days, ylabel="Rows, %")
    return figure


def _sensitivity(found: Findings) -> Figure:
    gamma, low, least, most, high = np.transpose(found.arrays["sensitivity"])
    figure, panel = plt.subplots(figsize=(8, 3))
    panel.fill_between(gamma, low, high, color=BLUE, alpha=0.2, lw=0, label="with sampling error")
    panel.fill_between(gamma, least, most, color=BLUE, alpha=0.5, lw=0, label="possible estimates")
    panel.axhline(0, color=BLACK, linewidth=1)
    panel.set(xlabel="Γ, how far the propensities' odds may be wrong", ylabel="Difference in MSE")
    plots.legend(figure)
    return figure


def _wide(frame: pd.DataFrame) -> pd.DataFrame:
    margins = [f" ±{margin:.4f}" if np.isfinite(margin) else "" for margin in frame.margin]
    frame = frame.assign(
        cell=frame.value.map("{:.4f}".format) + margins, axis=frame.axis.map(TITLES)
    )
    rows = ["axis", "metric", "group", "count"]
    table = frame.pivot_table("cell", rows, "method", "first", sort=False).reset_index()
    return table.rename(columns={name: name.title() for name in rows})


def _by_group(frame: pd.DataFrame, what: str) -> Iterator[Block]:
    frame = frame[frame.axis != NEW]
    own = frame.axis.str.endswith("attribute")
    yield (
        plots.by_fifths(frame[~own].assign(title=frame.axis.map(TITLES))),
        f"{what} {plots.FIFTHS_KEY}",
    )
    yield _wide(frame[~own]), "The figures behind this plot", True
    if own.any():
        yield _wide(frame[own]), f"{what} By your own groups, ± a 95% margin.", False


def _method(about: dict) -> str:
    if "cut" in about:
        text = f"The models know the log up to {about['cut'][:10]}, and are scored on the rest. "
    elif about["split"]:
        text = "Each user keeps at least one row for training. Of the others, a random fifth are "
        text += "held out and a tenth tune the models. "
    else:
        text = "The models are trained on the log, and scored on your held-out rows. "
    if about["threshold"] is not None:
        text += f"A value of {about['threshold']:g} or more is a positive. "
    return text + (
        f"Lists of {about['k']} come from the whole training catalogue, less a user's own items, "
        f"and are scored on {about['tested']:,} held-out positives of {about['testers']:,} users. "
        f"{about['cold']:,} more have a user or item that training lacks, and {about['shared']:,} "
        "a pair that it has; of those, only new users' are scored, apart. NDCG is a "
        "user's gain over that of a perfect list, and MDG an item's mean gain over the users who "
        "wanted it. Mainstreamness is the mean Jaccard similarity to the rest. Rankers keep "
        "their default settings, and everything is fitted once."
    )


def _debiasing(found: Findings) -> str:
    if found.debiased_by == "sample":
        text = "Debiased error is that of your randomised rows, with no weights."
        crossed = f" {CORRECTED} is corrected by each half of them, and scored on the other."
        return text + crossed * (f"loss|{CORRECTED}" in found.arrays)
    learned, timed = found.debiased_by == "learned", found.about["time_weight"]
    weights = f"learned item{' and time' * timed}" if learned else "logged"
    text = (
        f"Debiased error weights them by their {weights} propensities (self-normalised IPS), to "
        "estimate the error on all items. Its interval covers sampling error, and not error in "
        "those propensities."
    )
    if learned and not timed:
        text += f" Time weights would leave only {found.arrays['rows'][1]:.0f} effective rows."
    return text


def _ratings(found: Findings) -> Iterator[Block]:
    yield Heading("Does debiasing help the ratings?")
    yield (
        "IPS and DR-UM train TimeSVD++ on weighted rows; each of the three takes the better of two "
        f"learning rates. Naive error is that of the held-out rows. {_debiasing(found)}"
    )
    names = [name for name in (*found.about["raters"], CORRECTED) if f"loss|{name}" in found.arrays]
    lines = [
        [name, *("{:.3f} ({:.3f} to {:.3f})".format(*row) for row in found.arrays[f"loss|{name}"])]
        for name in names
    ]
    table = pd.DataFrame(lines, columns=["Model", "Naive RMSE", "Debiased RMSE"])
    yield table, "Errors, with 95% intervals.", False
    first, second = found.about["leaders"]
    caption = f"The debiased error of {first} less that of {second}. It is decided while below 0."
    if "sensitivity" in found.arrays:
        yield _sensitivity(found), caption
    yield from _by_group(found.groups("error"), "Naive RMSE; lower is better.")


def _overall(found: Findings, kind: str, columns: dict[str, tuple[str, str]]) -> pd.DataFrame:
    """Those columns that were measured: each is a kind of measurement and an axis."""
    table: dict[str, dict[str, str]] = {title: {} for title in columns}
    for name, (title, (measured, axis)) in product(found.about[kind], columns.items()):
        if f"{measured}|{name}|{axis}" in found.arrays:
            mean = found.folded(measured, name, axis)
            table[title][name] = f"{mean.value:.4f} ±{mean.margin:.4f}".removesuffix(" ±inf")
    frame = pd.DataFrame(table, found.about[kind]).dropna(axis=1, how="all").fillna("–")
    return frame.reset_index(names="Method")


def _lists(found: Findings, heading: str) -> Iterator[Block]:
    yield Heading(heading)
    yield _method(found.about)
    k = found.about["k"]
    axes = {f"NDCG@{k}": AXES[0], f"MDG@{k}": AXES[-1], f"NDCG@{k} of new users": NEW}
    overall = _overall(found, "rankers", {title: ("gain", axis) for title, axis in axes.items()})
    yield overall, "Over all users and all items, ± a 95% margin.", False
    yield from _by_group(found.groups(), "Quality of the lists; higher is better.")


def blocks(found: Findings) -> Iterator[Block]:
    about = found.about
    yield found.sentences()
    yield Heading("The log")
    yield (
        f"It has {about['interactions']:,} rows, from {about['users']:,} users and "
        f"{about['items']:,} items. {about['merged']:,} repeats of a pair were merged."
        + f" Reading {about['read']}."
        * bool(about["read"])
    )
    yield _skew(found), "How the rows fall on items and on time. Dotted lines show no skew."
    if future := found.future:
        yield from _lists(future, "Whom do the lists fail in the future?")
        if "raters" in about:
            errors = _overall(future, "raters", {"RMSE": ("error", AXES[0])})
            yield errors, "Ratings in the future, ± a 95% margin.", False
    yield from _lists(found, "And on a random split?" if future else "Whom do the lists fail?")
    if "raters" in about:
        yield from _ratings(found)
