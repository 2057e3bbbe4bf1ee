"""CDTR's claims."""

from collections.abc import Collection, Sequence

import pandas as pd

from recsys_book.experiments.cdtr import CDTR
from recsys_book.experiments.rows import Outcome
from recsys_book.experiments.study import Study
from recsys_book.report.comparison import published, tidy
from recsys_book.report.data_plots import survey_frame
from recsys_book.scorecard.rules import (
    CLOSE,
    FAILS,
    HOLDS,
    OPEN,
    PARTLY,
    Claim,
    Finding,
    counted,
    recomputed,
)

BLOCK = ["dataset", "time_setting", "backbone", "metric"]
LOWER = "comparisons have a significantly lower error"
GROWTH = (1.91, 6.06, 10.05)  # as printed


def _decided(outcomes: Sequence[Outcome], against: dict, fifth: int | None = None) -> pd.DataFrame:
    frame = tidy(outcomes, against, fifth=fifth)
    return frame[frame.decided & (frame.backbone != "CoNCARS start")]


def _gain(
    table: pd.DataFrame, block: list[str], rivals: list[str], ours: Collection[str] = CDTR
) -> pd.Series:
    """In each block, the percent by which the best of `ours` is below its best rival."""
    wide = table.pivot_table("value", block, "method").dropna(subset=[*CDTR])
    return 100 * (1 - wide[[*ours]].min(axis=1) / wide[rivals].min(axis=1))


def _table1(study: Study) -> list[Claim]:
    (outcomes,) = study.compare("cdtr_table1")
    everything, frame = tidy(outcomes, {}, "cdtr_table1"), _decided(outcomes, {"method": "base"})
    ours, dancer = frame[frame.method.isin(CDTR)], frame[frame.method == "DANCER"]
    digits = everything[(everything.dataset == "ML-1M") & everything.printed.notna()]
    digits = digits.value / digits.printed - 1
    best = _gain(everything[everything.backbone != "CoNCARS start"], BLOCK, ["base", "DANCER"])
    static = {"backbone": "static", "method": "SVD++"}
    timed = _decided(outcomes, static).query("method == 'base' and backbone != 'TMF'")
    robust = _decided(outcomes, {"method": "IPS"}).query("method == 'DR'")
    guarded = pd.concat(
        _decided(outcomes, {"method": plain}).query(f"method == '{plain}-UM'")
        for plain in ("IPS", "DR")
    )
    means = best.groupby("metric").mean()
    rows = [
        ("table-1", "Table 1", "CDTR improves its backbone in most cases.",
         counted(ours.sign < 0, LOWER, f"{(ours.sign > 0).sum()} have a higher one.")),
        ("table-1-ml-1m", "Table 1", "The printed errors on ML-1M.",
         counted(digits.abs() <= CLOSE, "cells are within 2%", f"{(digits < -CLOSE).sum()} of ours are lower still.")),
        ("table-1-others", "Table 1", "The printed errors on Amazon and Food.",
         Finding("We lack the authors' training rows.", OPEN)),
        ("gain", "Section 5.2", "CDTR beats the best baseline by 4.73% on RMSE and 6.23% on MAE.",
         counted(best > 0, "blocks show any gain", f"The mean is {means['RMSE']:+.2f}% and {means['MAE']:+.2f}%.")),
        ("time", "Section 5.2", "Time-aware backbones usually beat SVD++.", counted(timed.sign < 0, LOWER)),
        ("dancer", "Section 5.2", "DANCER improves each backbone.", counted(dancer.sign < 0, LOWER)),
        ("dr", "Section 5.2", "DR usually beats IPS.", counted(robust.sign < 0, LOWER)),
        ("um", "Section 5.2", "Guarding against a hidden confounder improves IPS and DR.", counted(guarded.sign < 0, LOWER)),
    ]  # fmt: skip
    return [Claim(*row, "Measured", "cdtr_table1") for row in rows]


def _skew(study: Study) -> list[Claim]:
    parts, thinned = study.compare("cdtr_table2", "cdtr_table3")
    removed = _decided(parts, {"variant": "full"})
    full = [outcome for outcome in parts if outcome.row.labels["variant"] == "full"]
    common, rare = (_decided(full, {"method": "TimeSVD++"}, fifth) for fifth in (0, 4))
    grown = rare.change.to_numpy() < common.change.to_numpy()
    skewed = _decided(thinned, {"method": "TimeSVD++"}).query("method in @CDTR.keys()")
    best = skewed.groupby(["dataset", "rho", "metric"]).sign.min()
    ends = skewed.pivot_table("change", ["dataset", "method", "metric"], "rho")
    sizes = survey_frame(study.survey("cdtr_table4"))
    size = sizes.merge(published("cdtr_table4"), on="dataset").query(
        "dataset == 'ML-1M' and time == 'S1'"
    )
    counts = [
        abs(size[f"{n}_x"] / size[f"{n}_y"] - 1).item() for n in ("users", "items", "interactions")
    ]
    drawn = survey_frame(study.survey("cdtr_splits")).query("dataset == 'ML-1M' and rho.isna()")
    whole, (released, described) = (
        drawn.whole_count.iloc[0],
        drawn.sort_values("described").test_count,
    )
    uneven = [
        (line.item_share[10] > 0.2) and (max(line.time_share) > 2 / 7)
        for line in sizes.query("time == 'S1'").itertuples()
    ]
    return [
        Claim("figure-1", "Figure 1", "Logs are uneven over items and over time.",
              counted(uneven, "logs have twice the even share in their top tenth of items and their busiest bin"), "Measured", "cdtr_problem"),
        Claim("figure-2", "Figure 2", "A causal graph links user, item, time and rating.",
              Finding("It is an assumption, which a log cannot test.", OPEN), "Described", "cdtr_problem"),
        Claim("table-2", "Table 2", "Each method needs both the item and the time weight.",
              counted(removed.sign > 0, "removals raise the error significantly"), "Measured", "cdtr_ablations"),
        Claim("figure-3", "Figure 3", "CDTR beats its backbone on the rarest item-time cells.",
              counted(rare.sign < 0, LOWER), "Measured", "cdtr_skew"),
        Claim("figure-3-trend", "Figure 3", "Its gain grows from the most frequent fifth to the rarest.",
              counted(grown, "rows do better, against the backbone, in the rarest"), "Measured", "cdtr_skew"),
        Claim("table-3", "Table 3", "At every skew, CDTR's best row beats the backbone.",
              counted(best < 0, "cells have a significantly better row"), "Measured", "cdtr_skew"),
        Claim("table-3-trend", "Section 5.5", "Its gain grows with the skew.",
              counted(ends[2] < ends[0.5], "rows do better, against the backbone, at ρ = 2 than at 0.5"), "Measured", "cdtr_skew"),
        Claim("table-4", "Table 4", "The sizes of the data sets.",
              counted((gap <= CLOSE for gap in counts), "counts of ML-1M are within 2%", "We have only parts of the other two."), "Measured", "cdtr_problem"),
        Claim("test-set", "Section 5.1", "Test rows are drawn by one over their item-time count.",
              Finding(f"Their median count on ML-1M is {released:.0f}. Such a draw gives {described:.0f}, and the log {whole:.0f}.",
                      HOLDS if abs(released - described) < abs(released - whole) else FAILS), "Measured", "cdtr_described"),
    ]  # fmt: skip


def _arithmetic() -> list[Claim]:
    first, second, third = (published(f"cdtr_table{n}") for n in (1, 2, 3))
    plain, best = (
        _gain(first, BLOCK, rivals, ["DR-UM"]).groupby("metric").mean()[["RMSE", "MAE"]]
        for rivals in (["base"], ["base", "DANCER"])
    )
    headline = recomputed((4.73, 6.23), best, "of DR-UM's averages")
    headline = headline._replace(
        measured=f"{headline.measured} Over the backbone they are {plain['RMSE']:.2f} and {plain['MAE']:.2f}."
    )
    growth = _gain(third[third.metric == "RMSE"], ["dataset", "rho"], ["TimeSVD++"])
    grows = recomputed(GROWTH, growth.groupby("rho").mean(), "averages of RMSE")
    food = ", ".join(f"{value:.2f}" for value in growth["Food"])
    shared = first.query("time_setting == 'S1' and backbone == 'TimeSVD++'").replace(
        {"base": "TimeSVD++"}
    )
    shared = shared.merge(second[second.variant == "full"], on=["dataset", "method", "metric"])
    apart = shared[shared.value_x != shared.value_y]
    clash = "; ".join(
        f"{c.dataset} {c.method} {c.metric} is {c.value_x:.4f} and {c.value_y:.4f}"
        for c in apart.itertuples()
    )
    stars = first.assign(lowest=first.groupby(BLOCK).value.transform("min")).query("starred == 1")
    stray = stars[stars.value > stars.lowest]
    named = "; ".join(" ".join(cell) for cell in stray[BLOCK].to_numpy())
    rows = [
        ("gain-sum", "Section 5.2", "Table 1 averages to gains of 4.73% and 6.23% over the best baseline.", headline),
        ("growth-sum", "Section 5.5", "Table 3 averages to gains of 1.91, 6.06 and 10.05%.", grows._replace(measured=f"{grows.measured} Food alone gives {food}.")),
        ("shared-cells", "Tables 1 and 2", "The two tables share their full rows.",
         Finding(f"{len(apart)} of {len(shared)} cells differ: {clash}.", PARTLY if len(apart) else HOLDS)),
        ("stars", "Table 1", "A star marks a significant gain over the best baseline.",
         Finding(f"{len(stray)} of {len(stars)} stars are on a cell that is not its block's best: {named}.", PARTLY if len(stray) else HOLDS)),
    ]  # fmt: skip
    return [Claim(*row, "The paper's own tables", "cdtr_table1") for row in rows]


PROOFS = [
    ("theorem-1", "Theorem 1", "The IPS loss is unbiased.", "It needs draws with replacement; inclusion probabilities mend it for real logs.", PARTLY, "proof_ips"),
    ("theorem-2", "Theorem 2", "DR is unbiased if the propensities or the imputation are right.", "It needs the same unstated assumptions.", PARTLY, "proof_dr"),
    ("theorem-3", "Theorem 3", "DR has less variance than IPS.", "Exact counterexamples break the inequality and its formula. It holds for a good imputation.", FAILS, "proof_dr"),
    ("lemma-b1", "Lemma B.1", "A confounder of strength Γ keeps each weight in an interval.", "It holds, with a misprinted end mended.", HOLDS, "proof_box"),
    ("lemma-b2", "Lemma B.2", "The logit is Lipschitz between two bounds.", "It holds, and we give the best constant.", HOLDS, "proof_bound"),
    ("theorem-4", "Theorem 4", "The worst-case loss, plus a constant, bounds the ideal loss.", "The constant exceeds any possible loss, so the bound says nothing. We prove one that does.", PARTLY, "proof_bound"),
]  # fmt: skip


def claims(study: Study) -> list[Claim]:
    proofs = [
        Claim(*row[:3], Finding(*row[3:5]), "Proof and exact check", row[5]) for row in PROOFS
    ]
    return [*_table1(study), *_skew(study), *_arithmetic(), *proofs]
