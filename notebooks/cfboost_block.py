# %% [markdown]
# # Does the gain survive an unbiased test?
#
# A test set that is cut from a log holds only what users were shown. KuaiRec also has a block of
# users who were shown nearly every item of a block of videos. A miss there is a real miss.

# %% tags=["parameters", "hide-cell"]
profile = "paper"  # quick, paper or full
datasets = None  # names or paths of logs; None is the experiment's own
methods = None  # row labels to keep
seeds = None  # a number of seeds
overrides = {}  # hyper-parameters to fix
tune = True  # False reuses the recorded winners
retrain = False
results = None  # a folder of records
extra_models = []  # "package:Class"
jobs = 1
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
from recsys_book.experiments.cfboost import ADDED, PAPER
from recsys_book.report import chapter, page, ranking_plots, subgroups

study = chapter.begin(globals())
(outcomes,) = study.compare("cfboost_block")
usual, block = subgroups.tidy(outcomes), subgroups.tidy(outcomes, "block_")
if block.empty:
    page.say("These data have no fully observed block, so only the usual test is shown.")
else:
    overall = block[(block.axis == "user_activeness") & (block.group == "overall")]
    best = overall.loc[overall.value.idxmax()]
    for who in (who for who in (subgroups.CFBOOST, subgroups.TUNED) if who in set(block.label)):
        page.say(
            f"Against one MF, **{who}** {subgroups.change(usual, who, 'MF')} on the usual test. On "
            f"the fully observed block it {subgroups.change(block, who, 'MF')}. There, against the "
            f"best baseline, it {subgroups.tally(subgroups.versus(block, PAPER | ADDED, who))}."
        )
    page.say(f"The best NDCG on the block is that of {best.label}, {best.value:.4f}.")

# %% [markdown]
# The models are those of [the subgroup tables](cfboost_subgroups.ipynb), trained and tuned on the
# ordinary log. Only the block's items are ranked, for the block's users. The fifths are cut again
# among those users and items, by their training counts.

# %% tags=["hide-input"]
if len(block):
    ranking_plots.fifths(block, "The fully observed block.")
for name, frame in {"The fully observed block": block, "The usual test": usual}.items():
    if len(frame):
        page.table(
            subgroups.wide(
                subgroups.key_figures(frame).assign(printed=float("nan")), columns="figure"
            ),
            f"{name}: NDCG@20 and MDG@20, overall and in the lowest fifths, ± a 95% margin.",
        )

# %% [markdown]
# ## Run it again
#
# ```bash
# papermill notebooks/cfboost_block.ipynb rerun.ipynb -p methods ALS -p retrain True -p tune False
# ```
#
# [Rerunning the book](../book/rerun.md) explains the parameters.

# %% tags=["hide-input"]
chapter.cost(outcomes)
chapter.live("block", "cfboost_live")
