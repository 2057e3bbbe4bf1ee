"""Rankers and rating models on the future, beside a random split of the same log."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from recsys_book.experiments.records import Record
from recsys_book.experiments.rows import Outcome
from recsys_book.report.comparison import MARKS
from recsys_core.auditing.plots import TITLES
from recsys_core.evaluation.significance import Folded, paired_change
from recsys_core.evaluation.subgroups import AXES, FIFTHS, TIME, side_of
from recsys_core.evaluation.summary import group_mean

HINDSIGHT = "Recent popularity, in hindsight"
NDCG = AXES[1]  # any user axis has the overall NDCG
METRICS = {"user": "NDCG@20", "item": "MDG@20", "time": "Gain of a positive"}
Scores = dict[str, dict[str, Folded]]  # by log, and then by method


def _log(outcome: Outcome) -> str:
    return Path(outcome.row.data.name).name


def scores(outcomes: Sequence[Outcome], cut: str = "time", array: str = NDCG) -> Scores:
    """The overall mean of one array, for the rows of that cut which have measured it."""
    found: Scores = {}
    for outcome in outcomes:
        sums = outcome.finals[0]["arrays"].get(array)
        if outcome.row.data.cut == cut and sums is not None and np.any(sums[1]):
            found.setdefault(_log(outcome), {})[outcome.row.labels["method"]] = outcome.gain(array)
    return found


def with_hindsight(found: Scores, decays: Scores) -> Scores:
    """With a row for recent popularity at the half-life that did best on the test."""
    best = {log: max(own.values(), key=lambda mean: mean.value) for log, own in decays.items()}
    return {
        log: own | ({HINDSIGHT: best[log]} if log in best else {}) for log, own in found.items()
    }


def errors(outcomes: Sequence[Outcome]) -> Scores:
    found: Scores = {}
    for outcome in outcomes:
        found.setdefault(_log(outcome), {})[outcome.row.labels["method"]] = outcome.metric("RMSE")
    return found


def percent(new: Folded, old: Folded) -> str:
    """The change with its 95% margin, and a mark if it is significant."""
    change, scale = paired_change(new, old), 100 / (old.value or np.nan)
    return f"{scale * change.value:+.0f}% ±{scale * change.margin:.0f}{MARKS[change.sign]}"


def table(found: Scores, against: Scores | None = None, baseline: str = "") -> pd.DataFrame:
    """A line for each method. A mark compares it with the `baseline` row of `against`."""

    def cell(log: str, method: str) -> str:
        own, other = found[log][method], (against or found).get(log, {}).get(baseline)
        return f"{own.value:.4f}" + ("" if other is None else MARKS[paired_change(own, other).sign])

    cells = {log: {method: cell(log, method) for method in own} for log, own in found.items()}
    order = list(dict.fromkeys(method for own in found.values() for method in own))
    return pd.DataFrame(cells).reindex(order).reset_index(names="Method")


def leads(found: Scores, who: str, rival: str) -> dict[str, tuple[Folded, Folded]]:
    return {log: (own[who], own[rival]) for log, own in found.items() if {who, rival} <= set(own)}


def mean_lead(pairs: dict[str, tuple[Folded, Folded]]) -> float:
    return float(np.mean([new.value / (old.value or np.nan) - 1 for new, old in pairs.values()]))


def winners(future: Scores, random: Scores, among: Sequence[str]) -> pd.DataFrame:
    """For each log: each cut's winner, what trusting the random one costs, and their agreement."""
    lines = []
    for log in (log for log in future if log in random):
        names = [name for name in among if name in future[log] and name in random[log]]
        if len(names) < 2:
            continue
        values = pd.DataFrame(
            [[own[log][n].value for own in (future, random)] for n in names], names
        )
        best, chosen = values.idxmax()
        loss = "–" if best == chosen else percent(future[log][chosen], future[log][best])
        lines.append((log, chosen, best, loss, values.corr("spearman").iloc[0, 1]))
    columns = ["Log", "Best at random", "Best on the future", "Cost of trusting the first"]
    return pd.DataFrame(lines, columns=[*columns, "Rank correlation"])


def agreement(table: pd.DataFrame) -> tuple[int, int]:
    """From `winners`: on how many logs they agree, and on how many they differ clearly."""
    same = table["Best at random"] == table["Best on the future"]
    return int(same.sum()), int(table.iloc[:, 3].str.endswith(MARKS[-1]).sum())


def fifths(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A line for each log, cut, method, axis and fifth that has test positives."""
    lines = []
    for outcome in outcomes:
        head = _log(outcome), outcome.row.data.cut, outcome.row.labels["method"]
        for axis in (axis for axis in (*AXES, TIME) if axis in outcome.finals[0]["arrays"]):
            for place, group in enumerate(FIFTHS):
                if (own := outcome.gain(axis, place)).counts.any():
                    where = TITLES[axis], METRICS[side_of(axis)], group
                    lines.append((*head, *where, own.value, own.margin, own))
    columns = ["log", "cut", "method", "title", "metric", "group", "value", "margin", "folded"]
    return pd.DataFrame(lines, columns=columns)


def by_fifth(frame: pd.DataFrame, who: str) -> pd.DataFrame:
    """By log and axis: in how many fifths the cuts agree, and how `who` does on the future."""
    lines = []
    for (log, title, _), rows in frame.groupby(["log", "title", "group"], sort=False):
        later, random = (rows[rows.cut == cut].set_index("method") for cut in ("time", "random"))
        if who in later.index and len(later) > 1 and len(random) and later.value.any():
            rival = later.value.drop(who).idxmax()
            change = paired_change(later.folded[who], later.folded[rival])
            same = later.value.idxmax() == random.value.idxmax()
            lines.append((log, title, 1, same, change.value > 0, change.sign > 0, change.sign < 0))
    columns = ["Log", "Axis", "Fifths", "Same winner", f"{who} best", "Clearly best", "Clearly not"]
    return pd.DataFrame(lines, columns=columns).groupby(columns[:2], sort=False).sum().reset_index()


def histories(records: Sequence[Record]) -> pd.DataFrame:
    lines = []
    for record in records:
        for case, title in {"unseen": "Users never seen", "newer": "Users with newer rows"}.items():
            served, refit = (
                group_mean([record["arrays"][f"{case}|{way}"]]) for way in ("history", "refit")
            )
            name, users = Path(record["spec"]["data"]["name"]).name, int(refit.counts.sum())
            lines.append((name, title, users, served.value, refit.value, percent(served, refit)))
    return pd.DataFrame(lines, columns=["Log", "Who", "Users", "History", "Refit", "Change"])
