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
from recsys_book.experiments.beyond import NORMALISED
from recsys_book.experiments.cfboost import CDS
from recsys_book.report import beyond, chapter, comparison, page, subgroups
from recsys_book.report.headlines import headlines

study = chapter.begin(globals())
page.say("\n".join(headlines(study)))
table1, bayes = study.compare("cdtr_table1", "beyond_ratings")
frame = comparison.tidy(table1, {"method": "base"}, "cdtr_table1").dropna(subset="printed")
block = frame.query("dataset == 'ML-1M' and time_setting == 'S1' and metric == 'RMSE'")
block = block[block.backbone == "TimeSVD++"]
tables = study.compare("cfboost_subgroups", "beyond_rivals", "beyond_rankings", "beyond_dial")
ranked = subgroups.tidy([o for table in tables for o in table if o.row.data.name == CDS])
shown = ["MF", "LFT", "BC Loss", "ALS", NORMALISED, subgroups.CFBOOST, "Blend"]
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
# | Correct a log's selection bias | [What does work](beyond_remedies.ipynb) |
# | Fit a model to your log | [Models](../book/models.md) |
# | Rerun a table, or add your model to it | [Rerunning the book](../book/rerun.md), [Adding a model](../book/extending.md) |
#
# We could not use all of the authors' data, and we depart from both papers in stated ways. Read
# [the departures](../book/departures.md) before you cite a verdict.
