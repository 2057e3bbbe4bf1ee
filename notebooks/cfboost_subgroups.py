# %% [markdown]
# # Does CFBoost serve every group better?
#
# The paper compares eleven methods on three data sets and four axes. It reports CFBoost ahead of
# the best baseline in 49 of those 60 subgroups, and behind only among the most privileged.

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
from recsys_book.report import chapter, comparison, page, ranking_plots, subgroups
from recsys_core.auditing.plots import TITLES

study = chapter.begin(globals())
(outcomes,) = study.compare("cfboost_subgroups")
frame = subgroups.tidy(outcomes)
gains, tuned = (subgroups.versus(frame, PAPER, who) for who in (subgroups.CFBOOST, subgroups.TUNED))
wider = subgroups.versus(frame, PAPER | ADDED, subgroups.TUNED)
single = subgroups.versus(frame, ["MF"], subgroups.TUNED)
page.say(
    "Against the best of the paper's nine baselines, each tuned, CFBoost at the released "
    f"temperature {subgroups.tally(gains)}. With that temperature tuned, it "
    f"{subgroups.tally(tuned)}.\n\nOnce ALS and EASE join the baselines, the tuned one "
    f"{subgroups.tally(wider)}. Against a single MF, it {subgroups.tally(single)}."
)
ranking_plots.gains(
    gains, tuned, "CFBoost against the best of the paper's baselines in each subgroup."
)

# %% [markdown]
# The best baseline is chosen cell by cell on the test scores, as in the paper, which slightly
# favours the baselines. Intervals come from 20 folds of users or of items, plus the variance over
# seeds.
#
# ## The methods
#
# | Kind | Rows |
# |:--|:--|
# | No debiasing | MF (cross-entropy), BPR, MultVAE |
# | For niche users | LOCA, EnLFT and LFT, which adapt MultVAE to groups of users |
# | For unpopular items | PC, which corrects BPR's scores; BC Loss; Zero Sum |
# | Boosting | CFAdaBoost and CFBoost: 40 MFs, each trained on reweighted pairs |
# | Our additions | Popularity, ALS, EASE |
#
# The boosters come in three readings, which [a later chapter](cfboost_ablation.ipynb) explains. The
# **released** one follows the authors' code, and stands beside the printed figures.
#
# **Why there is a tuned row.** The released prediction rule divides training errors by a
# temperature of 0.001. Our members' errors need not be the size of the authors', so that constant
# can correct too much on one data set and too little on another. *Tuned CFBoost* takes, from eight
# temperatures, the lowest that costs at most 2% of validation NDCG. We added this row after seeing
# the other's test scores. The two rows are two points on one trade-off between users and rare
# items.
#
# ## By fifths

# %% tags=["hide-input"]
for data, rows in frame.groupby("dataset", sort=False):
    ranking_plots.fifths(rows, f"{data}.")

# %% [markdown]
# ## The tables
#
# Each cell is our figure ± its 95% margin, with the printed one in brackets. The first four are the
# poster's Tables 1 to 4. Our data sets are stand-ins, so a printed digit is not decidable here.

# %% tags=["hide-input"]
for (data, axis), rows in frame.groupby(["dataset", "axis"], sort=False):
    caption = f"{data}: {rows.metric.iloc[0]} by {TITLES[axis].lower()}"
    page.table(subgroups.wide(rows), caption, fold=data != frame.dataset[0])
if not frame.converged.all():
    page.say("† was stopped by its budget, and is left out of every comparison.")
if len(gains):
    page.table(
        subgroups.gain_table(gains),
        "CFBoost's gain over the best of the paper's baselines, in percent, and which that is. "
        "▲ and ▼ are significant (p < 0.05). Printed gains are in brackets.",
    )
if len(tuned):
    page.table(subgroups.gain_table(tuned), "The same for Tuned CFBoost.")
    page.table(subgroups.gain_table(wider, printed=False), "The same with ALS and EASE", fold=True)

# %% [markdown]
# ## Tuning
#
# Each method gets 8 trials (LOCA and EnLFT 3 beyond MultVAE's), scored by NDCG@20 on 4,000
# validation users, and trains until that stops rising. PC and the local methods start from their
# base model's winner and then tune their own settings. The boosters' members get the settings that
# suit a plain average of five.
#
# Tuning on NDCG picks the mildest correction that a method offers, so PC in particular could do
# more for rare items at some cost to users. LOCA, EnLFT and LFT are fine-tuned from the global
# model, and more narrowly than in their papers; that may understate them. [Departures from the
# papers](../book/departures.md) has the details.

# %% tags=["hide-input"]
page.table(comparison.search_spaces(outcomes), "The search spaces", fold=True)
page.table(subgroups.winners(outcomes), "The winning settings", fold=True)

# %% [markdown]
# ## Run it again
#
# ```bash
# papermill notebooks/cfboost_subgroups.ipynb rerun.ipynb -p datasets Yelp -p methods BPR -p retrain True -p tune False
# ```
#
# [Rerunning the book](../book/rerun.md) explains the parameters.

# %% tags=["hide-input"]
chapter.cost(outcomes)
chapter.live("subgroups", "cfboost_live")
