# %% [markdown]
# # Debiased Recommendation, Reproduced
#
# Two papers propose cures for the biases that a recommender learns from its log. **CDTR** weights
# each rating by how unlikely its item and its time were. **CFBoost** boosts matrix factorisation to
# serve niche users and unpopular items. We implemented both, reran their tables with tuned
# baselines, and checked their theorems with running code.

# %% tags=["parameters", "remove-cell"]
results = None  # a folder of records

# %% tags=["remove-input"]
from recsys_book.experiments.cdtr import CDTR
from recsys_book.experiments.cfboost import CDS
from recsys_book.report import beyond, chapter, comparison, page, subgroups

study = chapter.begin(globals())
table1, bayes = study.compare("cdtr_table1", "beyond_ratings")
frame = comparison.tidy(table1, {"method": "base"}, "cdtr_table1").query("metric == 'RMSE'")
weighted = frame[frame.method.isin(CDTR) & (frame.backbone != "CoNCARS start")]
block = frame[
    (frame.dataset == "ML-1M") & (frame.time_setting == "S1") & (frame.backbone == "TimeSVD++")
].dropna(subset="printed")
tables = study.compare("cfboost_subgroups", "cfboost_ablation", "beyond_rankings", "beyond_dial")
ranked = subgroups.tidy([o for table in tables for o in table if o.row.data.name == CDS])
score = subgroups.key_figures(ranked).pivot_table("value", "label", "figure")
ndcg, mdg = score["NDCG@20"], score["MDG@20"]
shown = ["MF", "LFT", "BC Loss", "ALS", "EASE", subgroups.CFBOOST, "Blend"]
page.say(
    f"- **CDTR's gains did not reproduce.** Weighting raised RMSE in {(weighted.sign > 0).sum()} of "
    f"{len(weighted)} comparisons. It [does help](cdtr_when.ipynb) when the propensities are known.\n"
    f"- **CFBoost beats one MF, mostly [by averaging](cfboost_ablation.ipynb).** NDCG@20 is "
    f"{ndcg['MF']:.3f} for one MF, {ndcg[subgroups.CFBOOST]:.3f} for CFBoost and {ndcg['Average']:.3f} for a plain average.\n"
    f"- **For ratings, use [Bayes](beyond_ratings.ipynb):** RMSE {bayes[0].mean('RMSE'):.4f}, against CDTR's "
    f"printed {block.printed.min():.4f}. **For lists, use [Blend](beyond_rankings.ipynb):** NDCG@20 {ndcg['Blend']:.3f}, with "
    f"{mdg['Blend'] / mdg[subgroups.CFBOOST] - 1:.0%} more MDG than our CFBoost. They are what `recsys fit` picks."
)
page.figure(
    beyond.headline(
        block, bayes[0], ranked[ranked.label.isin(shown) | ranked.label.str.startswith("tail")]
    ),
    "Left: CDTR's rows on TimeSVD++, with time bins. Right: up and to the right is better.",
)

# %% [markdown]
# | You want to | Start at |
# |:--|:--|
# | See a verdict on every claim | [The scorecard](scorecard.ipynb) |
# | Learn what the biases are | [Ratings](cdtr_problem.ipynb), [rankings](cfboost_biases.ipynb) |
# | Know what the theorems guarantee | [The proofs](proof_ips.ipynb) |
# | Find whom a recommender fails on your log | [The audit](../book/audit.md) |
# | Fit a model to your log | [Models](../book/models.md) |
# | Rerun a table, or add your model to it | [Rerunning the book](../book/rerun.md), [Adding a model](../book/extending.md) |
#
# We could not use all of the authors' data, and we depart from both papers in stated ways. Read
# [the departures](../book/departures.md) before you cite a verdict.
