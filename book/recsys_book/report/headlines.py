"""The main findings, from the records. The front page shows them, and the README repeats them."""

import pandas as pd

from recsys_book.experiments.beyond import BLEND
from recsys_book.experiments.cdtr import CDTR
from recsys_book.experiments.cfboost import CDS, PAPER
from recsys_book.experiments.future import RECENT, TIME_BLIND
from recsys_book.experiments.protocol import RELEASED, SEARCHED
from recsys_book.experiments.remedies import BAYES, CORRECTED, PLAIN
from recsys_book.experiments.study import Study
from recsys_book.report import beyond, comparison, future, remedies, subgroups, timings
from recsys_book.report.comparison import TALLY_KEY
from recsys_book.report.counts import Counts
from recsys_book.report.subgroups import CFBOOST

Headline = tuple[str, str, str]  # what was found, the chapter that shows it, and its figures


def _fell(frame: pd.DataFrame, metric: str = "RMSE") -> str:
    counts = Counts.of(frame[frame.metric == metric], -1)
    return f"{counts.ahead} of {counts.cases}" + f" ({counts.surely_ahead})" * bool(counts.ahead)


def _weighted(outcomes: list, printed: str | None = None) -> pd.DataFrame:
    frame = comparison.evidence(comparison.tidy(outcomes, {"method": "base"}, printed))
    return frame[frame.method.isin(CDTR)]


def _cdtr(study: Study) -> list[Headline]:
    names = "table1", "described", "protocol", "table3", "simulator", "coat"
    table1, described, released, thinned, simulated, coat = study.compare(
        *(f"cdtr_{n}" for n in names)
    )
    usual, drawn, theirs = (
        _weighted(table1),
        _weighted(described),
        _weighted(released, "cdtr_table1"),
    )
    shifted = usual[usual.dataset == "ML-1M"]
    cost = shifted[shifted.metric == "RMSE"].change
    theirs = theirs[theirs.variant.isin([RELEASED, SEARCHED])]
    skewed = comparison.tidy(thinned, {"method": "TimeSVD++"}).query(
        "dataset == 'ML-1M' and rho == 2"
    )
    world = comparison.tidy(simulated, {"method": "base", "propensity": "none"})
    known = world.query("bias > 0 and propensity == 'true'")
    return [
        (
            "CDTR does not improve its backbones on ML-1M",
            "cdtr_table1",
            "On the authors' test file, which is hardly less skewed than the log, RMSE falls in "
            f"{_fell(shifted)} comparisons; the median change is {cost.median():+.1f}%. On test "
            "sets drawn as the paper describes, from ML-1M, Amazon and Food, RMSE falls in "
            f"{_fell(drawn)} and MAE in {_fell(drawn, 'MAE')}.",
        ),
        (
            "Nor does it under its authors' protocol, on our ML-1M training rows",
            "cdtr_protocol",
            f"RMSE falls in {_fell(theirs)} comparisons. We lack their training rows, so no "
            "printed digit is decidable.",
        ),
        (
            "Weighting helps where the selection is strong or known",
            "cdtr_when",
            f"RMSE falls in {_fell(_weighted(coat))} comparisons on Coat's randomised test, in "
            f"{_fell(skewed[skewed.method.isin(CDTR)])} on the most skewed ML-1M, and in "
            f"{_fell(known)} on the simulator with true propensities.",
        ),
    ]


def _remedies(study: Study) -> list[Headline]:
    mse = remedies.tidy(study.compare("beyond_remedies")[0])
    each = []
    for data, rows in mse.groupby("dataset", sort=False):
        own = rows[rows.backbone == BAYES].set_index("method").MSE
        weighted = rows.MSE[rows.method.str.startswith(("IPS", "DR"))].min()
        each.append(f"{own[PLAIN]:.3f} to {own[CORRECTED]:.3f} ({weighted:.3f}) on {data}")
    return [
        (
            "A small randomised sample helps on every log",
            "beyond_remedies",
            "With 5% of the unbiased rows, the MSE of `bayes` on the rest (and of the best "
            f"weighted TimeSVD++) goes from {', '.join(each)}.",
        )
    ]


def _rankers(study: Study) -> list[Headline]:
    others, added, ours, parts = study.compare(
        "cfboost_subgroups", "beyond_rivals", "beyond_rankings", "cfboost_ablation"
    )
    frame, ablated = subgroups.tidy(others + added + ours), subgroups.tidy(parts)
    figures = subgroups.key_figures(pd.concat([frame[frame.dataset == CDS], ablated]))
    score = figures.pivot_table("value", "label", "figure")
    ndcg, mdg = score["NDCG@20"], score["MDG@20"]
    boosted = subgroups.versus(frame, PAPER)
    each = boosted.groupby("dataset", sort=False)
    counted = {name: subgroups.counts(rows) for name, rows in each}
    leads = [f"{own.ahead} ({own.surely_ahead}) on {name}" for name, own in counted.items()]
    block = beyond.standing(subgroups.tidy(others + added + ours, "block_")).replace("**", "")
    blended = subgroups.counts(subgroups.versus(frame, set(frame.label) - {BLEND}, BLEND))
    return [
        (
            f"CFBoost beats one MF on {CDS}, mostly by averaging",
            "cfboost_ablation",
            f"NDCG@20 is {ndcg['MF']:.3f} for one MF, {ndcg[CFBOOST]:.3f} for CFBoost and "
            f"{ndcg['Average']:.3f} for a plain average of its members. Of 20 subgroups, it "
            f"leads the paper's best baseline in {', '.join(leads)}.",
        ),
        (
            f"Our ranker, `blend`, has the best NDCG@20 on {CDS}",
            "beyond_rankings",
            f"It scores {ndcg[BLEND]:.3f}, with an MDG@20 of {mdg[BLEND]:.3f} against CFBoost's "
            f"{mdg[CFBOOST]:.3f}. Over that, Yelp and KuaiRec, it leads the best other method in "
            f"{blended.ahead} of {blended.cases} subgroups ({blended.surely_ahead}) and trails in "
            f"{blended.behind} ({blended.surely_behind}). On KuaiRec's unbiased block, {block}.",
        ),
    ]


def _future(study: Study) -> list[Headline]:
    rankers, decays = study.compare("future_rankings", "future_decays")
    later = future.with_hindsight(future.scores(rankers), future.scores(decays))
    winners = future.winners(later, future.scores(rankers, "random"), TIME_BLIND)
    same, costly = future.agreement(winners)
    tuned, best = (future.leads(later, BLEND, rival) for rival in (RECENT, future.HINDSIGHT))
    ahead = [sum(new.value > old.value for new, old in own.values()) for own in (tuned, best)]
    printed, ours = comparison.published("leaderboards").groupby("dataset").NDCG.max(), []
    for record in study.survey("beyond_leaderboards"):
        name, own = record["spec"]["data"]["name"], record["metrics"]
        ours.append(
            f"{own['default|NDCG']:.3f} ({own['tail = 0|NDCG']:.3f}) against {printed[name]:.3f} "
            f"on {name}"
        )
    return [
        (
            "`blend` matches or beats two public leaderboards",
            "beyond_leaderboards",
            "Its NDCG@20 by default (and without its bonus for rare items), against the best "
            f"printed figure that we found, is {', and '.join(ours)}.",
        ),
        (
            "A random split hides what time is worth",
            "beyond_future",
            f"Among rankers that ignore time, it picks the future's winner on {same} of "
            f"{len(winners)} logs, and a significantly worse one on {costly}. `blend` uses time. "
            f"On the future it leads tuned recent popularity on {ahead[0]} logs, with a mean of "
            f"{future.mean_lead(tuned):+.0%} over all. With that baseline's decay chosen in "
            f"hindsight, it leads on {ahead[1]}, with a mean of {future.mean_lead(best):+.0%}.",
        ),
    ]


def _others(study: Study) -> list[Headline]:
    bayes, myfm = (
        study.compare(name)[0][0].mean("RMSE") for name in ("beyond_ratings", "beyond_myfm")
    )
    same = timings.duels().query("same").speedup
    return [
        (
            "Our rating model, `bayes`, has the lowest RMSE on ML-1M",
            "beyond_ratings",
            f"It learns from who rated what, and scores {bayes:.4f}, against {myfm:.4f} for the "
            "strongest rival, myFM's Bayesian timeSVD++ flipped.",
        ),
        (
            "CDTR's two unbiasedness theorems hold",
            "proof_ips",
            "Its variance theorem holds in part. Both papers' bounds say nothing as printed, and "
            "the book proves one that does, for one fixed model.",
        ),
        (
            "It is fast",
            "performance",
            f"On ML-1M and {CDS}, at equal accuracy, we are at least twice as fast in "
            f"{(same >= 2).sum()} of {len(same)} comparisons with Cornac, Surprise, implicit "
            "and LensKit.",
        ),
    ]


def headlines(study: Study, folder: str = "") -> list[str]:
    """Lines of Markdown, one for each finding. `folder` leads from the page to the chapters."""
    found = [h for part in (_cdtr, _remedies, _rankers, _future, _others) for h in part(study)]
    lines = [f"- **[{title}]({folder}{page}.ipynb).** {text}" for title, page, text in found]
    return [TALLY_KEY, "", *lines]
