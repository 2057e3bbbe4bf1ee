# %% [markdown]
# # Table 1: does it hold for every backbone?
#
# The paper's main table has three backbones, three data sets and two kinds of time id. It reports
# that CDTR nearly always improves its backbone, and that DR-UM is best.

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
jobs = 1
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
from recsys_book.experiments.cdtr import CDTR
from recsys_book.report import chapter, comparison, page, plots

study = chapter.begin(globals())
(outcomes,) = study.compare("cdtr_table1")
everything = comparison.tidy(outcomes, {"method": "base"}, "cdtr_table1")
frame = everything[everything.backbone != "CoNCARS start"]
ours = frame[frame.method.isin(CDTR)]
page.say(
    f"For CDTR's rows against their backbones, {comparison.tally(ours)}. "
    f"{comparison.tally(ours, 'MAE')}. For DANCER, {comparison.tally(frame[frame.method == 'DANCER'])}."
)

# %% [markdown]
# **Only ML-1M can confirm or refute a printed figure.** On Amazon and Food the test rows are the
# authors', but our training rows are fewer and come from their held-out files. The comparisons
# between our own rows stand there; the printed figures are not decidable on our data.

# %% tags=["hide-input"]
plots.changes(
    frame[(frame.backbone != "TMF") & (frame.method != "IPS uncapped")],
    "backbone",
    ["time_setting", "dataset"],
    "Each method against its own backbone.",
)

# %% [markdown]
# ## The table
#
# The `reference` rows, `TMF` (the model of DANCER's own paper) and `IPS uncapped` are our
# additions. RD-DR trains an MF. CoNCARS has one seed and the other rows have five.

# %% tags=["hide-input"]
for data, rows in frame.groupby("dataset", sort=False):
    page.table(
        comparison.wide(rows, ["backbone", "method"], ["time_setting", "metric"]), f"{data}."
    )
page.say(comparison.key(frame, "the same backbone's base row"))

# %% [markdown]
# ## The paper's stars
#
# The paper stars CDTR's best row where a paired t-test puts it ahead of the best baseline, and
# does so in every block. Here is that test, with each side chosen on validation.

# %% tags=["hide-input"]
best = comparison.best_of(frame, list(CDTR), ["base", "DANCER"])
if len(best):
    page.table(best, "CDTR less the best baseline, ± a 95% interval.")
    page.say(comparison.KEY.format("that baseline"))

# %% [markdown]
# The test pairs two methods on 20 fixed folds of users, and adds the variance over seeds. It does
# not correct for the number of comparisons, and neither does the paper's.
#
# ## What CoNCARS adds to its start
#
# Our CoNCARS has the paper's parts: attention over time, four outer products and a CNN for each. To
# train on a CPU it is narrower (16 dimensions, 4 channels, 2 × 2 kernels) and starts as an exact
# copy of a 14-factor MF that was tuned under the same estimator. It then gets 4 trials of its own.
# So its rows owe most to that start, and say little about CoNCARS trained from scratch.

# %% tags=["hide-input"]
pairs = everything[everything.backbone.str.startswith("CoNCARS")].outcome.unique()
if len(pairs):
    added = comparison.tidy(pairs, {"backbone": "CoNCARS start"})
    page.say(f"For CoNCARS against its start, {comparison.tally(added)}.")
    page.table(
        comparison.wide(
            added[added.metric == "RMSE"], ["method", "backbone"], ["dataset", "time_setting"]
        ),
        "Test RMSE of CoNCARS and of its start",
        fold=True,
    )

# %% [markdown]
# ## Tuning
#
# All rows of a block get the same number of trials. The search starts at the defaults and moves one
# setting at a time along its list, for as long as validation RMSE falls. A row with more settings
# therefore explores each of them less.

# %% tags=["hide-input"]
weighted = [o for o in outcomes if o.row.estimator != "naive" and o.row.model != "concars"]
fastest = [
    o
    for o in weighted
    if o.settings["learning_rate"] == max(o.row.space().get("learning_rate", [0]))
]
page.say(
    f"Of {len(weighted)} weighted rows, {len(fastest)} chose the highest learning rate on offer. "
    "There the optimiser shortens the steps of the heaviest rows, which mutes the weights. A plain "
    "validation error rewards that, so a wider search would probably bring such rows nearer to "
    "their backbones."
)
page.table(comparison.search_spaces(outcomes), "The search spaces", fold=True)
for data, rows in everything.groupby("dataset", sort=False):
    page.table(
        comparison.winners(rows, ["time_setting", "backbone", "method"]),
        f"The winners on {data}, with their caps and effective sample sizes",
        fold=True,
    )

# %% [markdown]
# ## Run it again
#
# ```bash
# papermill notebooks/cdtr_table1.ipynb rerun.ipynb -p datasets Amazon -p backbones BPTF -p retrain True -p tune False
# ```
#
# [Rerunning the book](../book/rerun.md) explains the parameters.

# %% tags=["hide-input"]
chapter.cost(outcomes)
chapter.live("table1")
