# %% [markdown]
# # Is the test set unbiased?
#
# Debiasing can only show a gain on test rows that are less skewed than the log. The paper's section
# 5.1 says that they were drawn in proportion to one over their item-time count. Do the released
# files look like such a draw, and does the ranking change under one?

# %% tags=["parameters", "hide-cell"]
profile = "paper"  # quick, paper or full
datasets = None  # names or paths of logs; None is the experiment's own
methods = None  # row labels to keep
backbones = None
seeds = None  # a number of seeds
overrides = {}  # hyper-parameters to fix
tune = True  # False reuses the recorded winners
retrain = False
results = None  # a folder of records
extra_models = []  # "package:Class"
extra_estimators = []  # likewise
jobs = 1
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
import pandas as pd

from recsys_book.experiments.cdtr import CDTR, TEMPERED
from recsys_book.report import chapter, comparison, data_plots, page, plots

study = chapter.begin(globals())
splits = data_plots.survey_frame(study.survey("cdtr_splits"))
splits = splits[splits.rho.isna()]
(outcomes,) = study.compare("cdtr_described")
frame = comparison.tidy(outcomes, {"method": "base"})
ours = frame[frame.method.isin(CDTR)]
first = splits[splits.dataset == splits.dataset.iloc[0]]
page.say(
    f"In {first.dataset.iloc[0]}, the median row shares its item and time bin with "
    f"**{first.whole_count.iloc[0]:.0f}** rows. The median test row shares them with "
    f"**{first.test_count.iloc[0]:.0f}** as released, and with **{first.test_count.iloc[1]:.0f}** "
    "when drawn as described. Under the described split, for CDTR's rows against their backbone, "
    f"{comparison.tally(ours)}. {comparison.tally(ours, 'MAE')}. For our tempered IPS, "
    f"{comparison.tally(frame[frame.method == TEMPERED])}."
)

# %% [markdown]
# ## How much the test rows flatten popularity
#
# In the described split, half of each user's rows train. Half of the rest are drawn, without
# replacement, by one over their item-time count, and divided evenly into validation and test. Such
# a draw makes the curves below fall. A flat curve is a plain random sample.

# %% tags=["hide-input"]
page.figure(
    data_plots.held_out_chances(splits),
    "A row's chance of being in the test set, by how common its item and time bin are.",
)
page.table(
    pd.DataFrame(
        {
            "Data": splits.dataset,
            "Split": splits.described.map({False: "as released", True: "as described"}),
            "Training rows": splits.train_rows,
            "Test rows": splits.test_rows,
            "Median count, log": splits.whole_count.astype(int),
            "Median count, test": splits.test_count.astype(int),
            "Mean rating, log": splits.whole_rating,
            "Mean rating, test": splits.test_rating,
        }
    ).sort_values("Data", kind="stable"),
    "The log beside its test rows.",
    digits=2,
)

# %% [markdown]
# Only ML-1M is a fair check of the released files. For Amazon and Food, "the log" is itself made of
# held-out files, so any flattening that the authors applied is already in it.
#
# Even the described draw is not the ideal loss's uniform one. It flattens the cells that someone
# rated, and never reaches a pair that nobody chose.
#
# ## The TimeSVD++ block under the described split
#
# Validation rows come from the same draw as the test rows, so tuning here rewards whatever
# correction the test rewards.

# %% tags=["hide-input"]
page.table(
    comparison.wide(frame, ["backbone", "method"], ["dataset", "metric"]),
    "Test errors, with time bins.",
)
page.say(comparison.key(frame, "the base row"))
plots.changes(
    frame, "dataset", ["backbone"], "Each method against its backbone under the described split."
)
page.table(
    comparison.winners(frame, ["dataset", "backbone", "method"]), "The winning settings", fold=True
)

# %% [markdown]
# ## Run it again
#
# ```bash
# papermill notebooks/cdtr_described.ipynb rerun.ipynb -p datasets Amazon -p retrain True -p tune False
# ```
#
# [Rerunning the book](../book/rerun.md) explains the parameters.

# %% tags=["hide-input"]
chapter.cost(outcomes)
chapter.live("described")
