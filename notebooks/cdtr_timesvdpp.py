# %% [markdown]
# # Does CDTR improve TimeSVD++ on ML-1M?
#
# This is the paper's headline block, on the one data set where our test rows are the authors' and
# our training rows follow their recipe. The paper prints a gain for every weighted row. Our rows can
# be compared with each other; [the printed digits need the authors' training file](cdtr_protocol.ipynb).

# %% tags=["parameters", "hide-cell"]
profile = "paper"  # quick, paper or full
datasets = ["ML-1M"]  # names or paths of logs
methods = None  # row labels to keep
backbones = ["reference", "TimeSVD++"]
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
from recsys_book.experiments.cdtr import CDTR
from recsys_book.report import chapter, comparison, page, plots

study = chapter.begin(globals(), narrowing=["methods"])
(outcomes,) = study.compare("cdtr_table1")
frame = comparison.tidy(outcomes, {"method": "base"}, "cdtr_table1")
ours = frame[frame.method.isin(CDTR)]
answer = (
    f"For CDTR's rows against their backbone, {comparison.tally(ours)}. "
    f"{comparison.tally(ours, 'MAE')}."
)
for (data, time), rows in frame[frame.metric == "RMSE"].groupby(["dataset", "time_setting"]):
    base = rows[(rows.method == "base") & rows.printed.notna()]
    if len(base):
        answer += (
            f" On {data} {time} the unweighted backbone scores **{base.value.iloc[0]:.4f}**, "
            f"against a printed best of {rows.printed.min():.4f}."
        )
page.say(answer)

# %% [markdown]
# ## The rows
#
# | Row | What it trains on |
# |:--|:--|
# | mean, bias, MF | Nothing special: the rows that any method should beat |
# | base | TimeSVD++ on the plain mean error |
# | DANCER | Each row over one probability, that its cell is observed |
# | IPS | Each row over its item and time propensities |
# | DR | An imputed error over all cells, corrected by IPS on the observed rows |
# | IPS-UM, DR-UM | The same, at the worst weights that a hidden confounder of strength Γ allows |
# | IPS uncapped | IPS at the paper's raw weights. The other rows tune a cap on them |
# | IPS tempered (ours) | IPS with every weight raised to a tuned power. It is not in the paper |
#
# Each weighted row starts [its search](../book/rerun.md) from a simpler row's winner, and the lowest
# validation RMSE wins. The winner is trained with each seed, and only then scored on the test file.

# %% tags=["hide-input"]
for (data, time), rows in frame.groupby(["dataset", "time_setting"], sort=False):
    page.table(
        comparison.detailed(rows, ["backbone", "method"]),
        f"{data}, {time}: test errors, ± their standard deviation over seeds.",
    )
page.say(comparison.KEY.format("the base row"))
plots.changes(frame, "time_setting", ["dataset", "backbone"], "Each row against its backbone.")

# %% [markdown]
# ## How to read this
#
# A weight can only help if the test rows differ from the training rows in the way that the weight
# corrects. It always costs precision: see the effective rows above. Three later chapters test that
# reading.
#
# - [Is the test set unbiased?](cdtr_described.ipynb) measures how the test file differs from the
#   log.
# - [Does CDTR win under its authors' protocol?](cdtr_protocol.ipynb) runs their models, optimiser
#   and weights, and goes from those to ours one change at a time.
# - [When does debiasing help?](cdtr_when.ipynb) runs the same code where the truth is known.
#
# Our TimeSVD++ is Koren's, with implicit feedback and drift. The release's has neither.
# [Departures from the paper](../book/departures.md) lists every other difference.

# %% tags=["hide-input"]
page.table(
    comparison.winners(frame, ["dataset", "time_setting", "backbone", "method"]),
    "The winning settings",
    fold=True,
)

# %% [markdown]
# ## Run it again
#
# ```bash
# papermill notebooks/cdtr_timesvdpp.ipynb rerun.ipynb -p retrain True -p tune False -p jobs 2
# ```
#
# [Rerunning the book](../book/rerun.md) explains the parameters.

# %% tags=["hide-input"]
chapter.cost(outcomes)
chapter.live("timesvdpp")
