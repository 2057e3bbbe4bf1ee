"""An audit's measurements, as tables and as findings in plain sentences."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from recsys_core.auditing.contest import FUTURE, YOURS
from recsys_core.auditing.ratings import (
    CORRECTED,
    MEAN,
    MIN_EFFECTIVE_ROWS,
    MIN_RATINGS,
    PLAIN,
    RATING_MODELS,
    WEIGHTED,
)
from recsys_core.evaluation.rankings import NEW
from recsys_core.evaluation.significance import LEVEL, Folded, paired_change
from recsys_core.evaluation.subgroups import AXES, FIFTHS, LOWEST, TIME, side_of
from recsys_core.evaluation.summary import group_mean, group_table
from recsys_core.ranking.registry import TITLES

WHO = {axis: name.replace("_", " ") for axis, name in LOWEST.items()} | {TIME: "quiet times"}
METRICS = {"user": "NDCG@{k}", "item": "MDG@{k}", "time": "Gain of a positive"}
MIN_TESTERS = 20  # users with a held-out positive: one for each fold
POWERS = {"gain": 1, "error": 0.5}  # errors are kept as squares
OPTIONS = {title: f"--model {name}" for name, title in TITLES.items()}
OPTIONS |= {
    name: "--model {} --estimator {}".format(*method) for name, method in RATING_MODELS.items()
}
OPTIONS[CORRECTED] = "--model bayes --randomised SAMPLE"


def _any_beats(means: list[Folded], baseline: Folded, way: int) -> bool:
    """Whether some mean is above (1) or below (-1) the baseline, allowing for their number."""
    changes = [paired_change(mean, baseline) for mean in means]
    return any(change.sign == way and change.p < LEVEL / len(means) for change in changes)


def _option(method: str) -> str:
    options = OPTIONS.get(method, f"--model {method}")
    return "recsys fit " + options.removesuffix(" --estimator naive")


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """`about` describes the log and the methods, and `arrays` holds the measurements."""

    about: dict[str, Any]
    arrays: dict[str, Any]

    @property
    def future(self) -> Findings | None:
        """The same measurements on the latest tenth of the log, if it was split by time."""
        if "future" not in self.about:
            return None
        arrays = {name: part for name, part in self.arrays.items() if name.startswith(FUTURE)}
        about = {name: self.about[name] for name in ("k", "threshold")} | self.about["future"]
        return Findings(about, {name.removeprefix(FUTURE): part for name, part in arrays.items()})

    @property
    def debiased_by(self) -> str:
        """`learned` or `logged` propensities, or a randomised `sample`."""
        return self.about.get("debiased_by", "learned")

    def folded(self, kind: str, method: str, axis: str, group: int | None = None) -> Folded:
        return group_mean([self.arrays[f"{kind}|{method}|{axis}"]], group, POWERS[kind])

    def groups(self, kind: str = "gain") -> pd.DataFrame:
        """A line for each method, axis and group with held-out rows. `kind` is gain or error."""
        lines = []
        for key in (key for key in self.arrays if key.startswith(kind)):
            _, method, axis = key.split("|")
            side = "user" if axis == NEW else side_of(axis)
            metric = "RMSE" if kind == "error" else METRICS[side].format_map(self.about)
            labels = self.about["labels"].get(axis, FIFTHS)
            table = group_table(self.arrays[key], labels, POWERS[kind])
            for group, value, margin, count in table[table["count"] > 0].itertuples(index=False):
                lines.append((method, axis, group, metric, value, margin, count))
        columns = ["method", "axis", "group", "metric", "value", "margin", "count"]
        return pd.DataFrame(lines, columns=columns).astype({"count": int})

    def lowest(self, kind: str, baseline: str) -> pd.DataFrame:
        """Each method's percent change from `baseline` in each lowest fifth that it scores in."""
        lines = []
        for method, axis in self.groups(kind).query("group == 'L'")[["method", "axis"]].to_numpy():
            new, old = (self.folded(kind, name, axis, 0) for name in (method, baseline))
            if method != baseline and old.value:
                change, percent = paired_change(new, old), 100 / old.value
                lines.append(
                    (method, axis, percent * change.value, percent * change.margin, change.sign)
                )
        return pd.DataFrame(lines, columns=["method", "axis", "change", "margin", "sign"])

    def overall(self, method: str, metric: str = "NDCG") -> Folded:
        return self.folded("gain", method, AXES[0] if metric == "NDCG" else AXES[-1])

    def _skew(self) -> str:
        top, periods = self.arrays["item_share"][10], self.arrays.get("time_share")
        text = f"The most popular tenth of the items has {top:.0%} of the rows"
        if periods is not None:
            text += f", and the busiest twentieth of the time has {max(periods):.0%}"
        return text + "."

    def _failed(self, method: str) -> str:
        """The lowest fifths whose interval lies wholly below the highest fifth's."""
        table = self.groups().query("method == @method").set_index(["axis", "group"])
        gaps = {}
        for axis in (axis for axis in WHO if {(axis, "L"), (axis, "H")} <= set(table.index)):
            low, high = table.loc[axis, "L"], table.loc[axis, "H"]
            if low.value + low.margin < high.value - high.margin:
                gaps[axis] = low.value / high.value
        if not gaps:
            return f"{method}: no lowest fifth scores clearly below the highest."
        parts = [f"{WHO[axis]} get {gaps[axis]:.0%}" for axis in sorted(gaps, key=gaps.__getitem__)]
        return f"{method}: as a share of the highest fifth's score, {', '.join(parts)}."

    def _verdict(self, purpose: str, metric: str, means: dict[str, Folded], way: int) -> str:
        """The best method, if it clearly beats the next. `way` is -1 where lower is better."""
        first, second, *_ = sorted(means, key=lambda name: -way * means[name].value)
        new, old = means[first], means[second]
        scores = f"{metric} is {new.value:.3f} for {first} and {old.value:.3f} for {second}"
        if not paired_change(new, old).sign:
            return f"For {purpose}, the two best methods are within noise: {scores}."
        advice = "keep your own" if first == YOURS else f"use {first} ({_option(first)})"
        return f"For {purpose}, {advice}: {scores}, the next best."

    def _ndcgs(self) -> dict[str, Folded]:
        return {name: self.overall(name) for name in self.about["rankers"]}

    def _errors(self) -> dict[str, Folded]:
        return {name: self.folded("error", name, AXES[0]) for name in self.about["raters"]}

    def _lists(self, purpose: str = "lists") -> list[str]:
        about, chance = self.about, group_mean([self.arrays["chance"]])
        if about["testers"] < MIN_TESTERS:
            held = f"{about['tested']:,} held-out positives of {about['testers']:,} users"
            return [f"For {purpose}, there is too little evidence: {held}."]
        if not _any_beats([*self._ndcgs().values()], chance, 1):
            return [f"For {purpose}, every method is within noise of a random list, or below it."]
        yours = [YOURS] * (YOURS in about["rankers"])
        verdict = self._verdict(purpose, f"NDCG@{about['k']}", self._ndcgs(), 1)
        return [verdict, *map(self._failed, [*yours, "MF", "Blend"])]

    def _new_users(self) -> list[str]:
        new = self.groups().query("axis == @NEW").set_index("method")
        if "Blend" not in new.index:
            return []
        text = f"{new.loc['Blend', 'count']:,} users are new to the models, and get what is popular"
        text += f": {new.metric.iloc[0]} is {new.value['Blend']:.3f}"
        return [
            text + (f", and {new.value[YOURS]:.3f} for your lists." if YOURS in new.index else ".")
        ]

    def _lead(self, future: Findings) -> list[str]:
        """Advice on lists from the future. The random split advises only if the future cannot."""
        found = [*future._lists("lists in the future"), *future._new_users()]
        found += [f"In the future, {text}" for text in future.about["caveats"] if text]
        if future.about["testers"] < MIN_TESTERS:
            return [*found, *self._lists("lists on a random split")]
        name, best = max(self._ndcgs().items(), key=lambda entry: entry[1].value)
        return [
            *found,
            f"A random split tests filling in the past, and not the future. There {name} scores "
            f"best, with {best.value:.3f}.",
        ]

    def _future_ratings(self) -> list[str]:
        errors = self._errors()
        if (rows := int(errors[MEAN].counts.sum())) < MIN_RATINGS:
            return [f"For ratings in the future, there is too little evidence: {rows:,} ratings."]
        return [self._verdict("ratings in the future", "RMSE", errors, -1)]

    def _ratings(self) -> list[str]:
        if (rows := self.arrays["rows"][0]) < MIN_RATINGS:
            kind = "randomised" if self.debiased_by == "sample" else "held-out"
            return [f"For ratings, there is too little evidence: {rows:,} {kind} ratings."]
        errors = self._errors()
        if not _any_beats([errors[name] for name in errors if name != MEAN], errors[MEAN], -1):
            return ["For ratings, every model is within noise of the mean rating, or worse."]
        verbs = {-1: "lowers it", 0: "is within noise", 1: "raises it"}
        effects = [f"{name} {verbs[self.arrays[f'versus|{name}|{PLAIN}'][0]]}" for name in WEIGHTED]
        first, second = self.about["leaders"]
        sign, gamma = self.arrays[f"versus|{first}|{second}"]
        new, old = (self.arrays[f"loss|{name}"][1][0] for name in (first, second))
        scores = f"the debiased RMSE is {new:.3f} for {first} and {old:.3f} for {second}"
        safest = min(self.about["raters"], key=lambda name: self.arrays[f"loss|{name}"][0][0])
        rows, _, effective = self.arrays["rows"]
        advice = (
            f"For ratings of any item, chosen or not, use {first} ({_option(first)}): {scores}, "
            "the next best."
            if sign
            else f"For ratings, the two best models are within noise: {scores}. On rows like "
            f"those of the log, {safest} has the lowest error ({_option(safest)})."
        )
        if self.debiased_by == "sample":
            basis = f"The debiased errors are those on your {rows:,} randomised rows."
        else:
            holds = " That lead holds while the propensities' odds are wrong by less than a factor"
            advice += f"{holds} of {gamma:.2f}." * bool(sign)
            weights = "Your logged propensities" if self.debiased_by == "logged" else "The weights"
            doubt = ", too few to trust the debiased figures" * (effective < MIN_EFFECTIVE_ROWS)
            basis = f"{weights} leave {effective:,.0f} effective rows of {rows:,} held out{doubt}."
        helps = f"Does weighting help the debiased error of {PLAIN}? {', and '.join(effects)}."
        return [helps, advice, basis]

    def sentences(self) -> list[str]:
        """The findings, most useful first."""
        found = [*filter(None, [*self.about["caveats"], self.about.get("no_future")])]
        future = self.future
        if future:
            found = [*self._lead(future), *found]
        else:
            found += [*self._lists(), *self._new_users()]
        if unlisted := self.about.get("unlisted"):
            found.append(f"{unlisted:,} users with held-out positives have no list, and score 0.")
        if "raters" in self.about:
            found += [*(future._future_ratings() if future else []), *self._ratings()]
        return [*found, self._skew()]
