"""Our two default models beside the papers' methods."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsys_book.experiments.beyond import BAYES, BLEND, LESS_POPULAR, NORMALISED
from recsys_book.experiments.cfboost import IMPROVED, PAPER
from recsys_book.experiments.rating_run import INTERVALS
from recsys_book.experiments.rows import Outcome
from recsys_book.report import comparison, subgroups
from recsys_book.report.counts import directions
from recsys_core.auditing.plots import legend, panels
from recsys_core.auditing.theme import BLACK, GREY, colour
from recsys_core.evaluation.significance import paired_change

SHAPES = "osD^vPX*<p8hdH>sPo"
KIN = {IMPROVED: "BC Loss", NORMALISED: "EASE", LESS_POPULAR: "CFAdaBoost"}  # lend their colours


def split_name(outcome: Outcome) -> str:
    data = outcome.row.data
    return f"{Path(data.name).name} {'described' if data.described else data.time}"


def _percent(new: Outcome, old: Outcome, fifth: int | None = None) -> tuple[float, int]:
    before = old.metric("RMSE", fifth)
    change = paired_change(new.metric("RMSE", fifth), before)
    return 100 * change.value / before.value, directions(change, before.value)["sign"]


def against_rivals(ours: Sequence[Outcome], others: Sequence[Outcome]) -> pd.DataFrame:
    """A line for each split: the best other row by test RMSE, and TimeSVD++'s or MF's DR-UM."""
    lines = []
    for own in ours:
        rivals = [
            other for other in others if replace(other.row.data, logged=False) == own.row.data
        ]
        line = {"split": split_name(own), "RMSE": own.mean("RMSE"), "MAE": own.mean("MAE")}
        if rivals:
            best = min(rivals, key=lambda other: other.mean("RMSE"))
            line["rival"] = ", ".join({best.row.labels[n]: None for n in ("backbone", "method")})
            line["theirs"], (line["change"], line["sign"]) = best.mean("RMSE"), _percent(own, best)
        if robust := [other for other in rivals if other.row.estimator == "dr-um"]:
            strongest = min(robust, key=lambda other: other.mean("RMSE"))
            line |= {f"T{fifth + 1}": _percent(own, strongest, fifth) for fifth in range(5)}
        lines.append(line)
    columns = ["split", "RMSE", "MAE", "rival", "theirs", "change", "sign"]
    return pd.DataFrame(lines).reindex(columns=[*columns, *(f"T{n}" for n in range(1, 6))])


def marked(change: float, sign: float) -> str:
    return "–" if np.isnan(change) else f"{change:+.2f}{comparison.MARKS[int(sign)]}"


def coverage(ours: Sequence[Outcome]) -> pd.DataFrame:
    def cell(own: Outcome, level: int) -> str:
        covered, promised, width = (
            own.mean(f"{part}_{level}") for part in ("covered", "promised", "width")
        )
        return f"{covered:.1%} ({promised:.1%}), {width:.1f}"

    return pd.DataFrame(
        {"Split": split_name(own)} | {f"{n}%": cell(own, n) for n in INTERVALS} for own in ours
    )


def standing(frame: pd.DataFrame) -> str:
    """Blend's place by NDCG among the methods of one data set, as the end of a sentence."""
    ndcg = subgroups.key_figures(frame).query("figure == 'NDCG@20'").set_index("label").value
    known = dict.fromkeys(name for name in (ndcg.idxmax(), "Popularity") if name in ndcg)
    others = " and ".join(f"{ndcg[name]:.3f} for {name}" for name in known if name != BLEND)
    return (
        f"it is **number {(ndcg > ndcg[BLEND]).sum() + 1} of {len(ndcg)}**, with an NDCG@20 of "
        f"{ndcg[BLEND]:.3f}" + f" against {others}" * bool(others)
    )


def draw_frontier(panel: Axes, rows: pd.DataFrame, x: str) -> None:
    """From `subgroups.key_figures`: the dial as a curve, and every other method as a point."""
    table = rows.pivot_table("value", "label", "figure", sort=False)
    dial = table[table.index.str.startswith("tail")]
    panel.plot(dial[x], dial["NDCG@20"], ".-", color=colour(BLEND), label="Blend's dial")
    names = [*PAPER, "ALS", "EASE", "CFAdaBoost (released)", subgroups.CFBOOST, subgroups.TUNED]
    names += [IMPROVED, NORMALISED, LESS_POPULAR]
    for name, shape in zip([*names, BLEND], SHAPES, strict=True):
        if name in table.index:
            short, point = name.split(" (")[0], table.loc[name]
            filled = "full" if name in (BLEND, subgroups.CFBOOST) else "none"
            panel.plot(
                point[x],
                point["NDCG@20"],
                shape,
                color=colour(KIN.get(name, short)),
                fillstyle=filled,
                label=short,
            )
    panel.set(xlabel=x if x == "MDG@20" else f"MDG@20 of {x.lower()}", ylabel="NDCG@20")
    panel.locator_params(nbins=5)


def frontiers(frame: pd.DataFrame) -> Figure:
    figures = subgroups.key_figures(frame)
    both = pd.concat(figures.assign(x=x) for x in ("MDG@20", "Unpopular items"))
    figure, groups = panels(both.sort_values("dataset", kind="stable"), ["dataset", "x"], 2, 2.9)
    for panel, rows in groups:
        draw_frontier(panel, rows, rows.x.iloc[0])
        panel.set_title(rows.dataset.iloc[0])
    legend(figure)
    return figure


def headline(ratings: pd.DataFrame, bayes: Outcome, rankings: pd.DataFrame) -> Figure:
    """One panel for each paper, from `comparison.tidy` and `subgroups.tidy`."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), width_ratios=(4, 5))
    names = ratings.method.replace({"base": "TimeSVD++"})
    left.plot(ratings.printed, names, "x", color=GREY, label="printed")
    left.plot(ratings.value, names, "o", color=BLACK, label="measured")
    left.plot(bayes.mean("RMSE"), f"Our {BAYES}", "o", color=colour(BAYES))
    left.set(title="CDTR, on ML-1M", xlabel="Test RMSE; lower is better")
    left.invert_yaxis()
    left.legend(loc="upper left", fontsize="x-small", handletextpad=0)
    draw_frontier(right, subgroups.key_figures(rankings), "MDG@20")
    right.set(title="CFBoost, on CDs & Vinyl", xlabel="MDG@20, the items' score")
    right.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    return figure
