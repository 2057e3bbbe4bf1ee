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
extra_estimators = []  # likewise
jobs = 1
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
from recsys_book.experiments.cdtr import CDTR, LONGER, PLAIN, SCRATCH, START, TEMPERED
from recsys_book.report import chapter, comparison, page, plots

study = chapter.begin(globals())
outcomes, described, unneeded, searched = study.compare(
    "cdtr_table1", "cdtr_described", "cdtr_dr_controls", "cdtr_search_controls"
)
everything = comparison.tidy(outcomes, {"method": "base"}, "cdtr_table1")
frame = everything[everything.backbone != START]
counted, drawn = comparison.evidence(frame), comparison.tidy(described, {"method": "base"})
released = counted.dataset.isin(["Amazon", "Food"])
tests = {
    "drawn as described": drawn,
    "with a shift": counted[~released],
    "no shift": counted[released],
}
tests = {
    f"{', '.join(rows.dataset.unique())}: {name}": rows for name, rows in tests.items() if len(rows)
}
for title, names in {
    "CDTR's four rows": CDTR,
    "DANCER": ["DANCER"],
    "Our tempered IPS": [TEMPERED],
}.items():
    found = comparison.tallies(
        {name: rows[rows.method.isin(names)] for name, rows in tests.items()}, "Test set"
    )
    if len(found):
        page.table(found, f"{title} against the backbone. {comparison.TALLY_KEY}")

# %% [markdown]
# Weights can only help where the test rows differ from the training rows, so read each table from
# the top. [The described split](cdtr_described.ipynb) has the largest shift. The authors' ML-1M test
# file has a small one. On Amazon and Food our training rows come from their held-out files, so there
# is no shift, and those comparisons only show what the weights cost.
#
# **No printed digit is decidable on our training rows.** [The next chapter](cdtr_protocol.ipynb)
# shows how far the choice of rows moves them.

# %% tags=["hide-input"]
plots.changes(
    counted[(counted.backbone != "TMF") & ~counted.method.isin(["IPS uncapped", TEMPERED])].replace(
        {SCRATCH: "CoNCARS"}
    ),
    "backbone",
    ["time_setting", "dataset"],
    "Each method against its own backbone. CoNCARS is trained from scratch.",
)

# %% [markdown]
# ## The table
#
# The `reference` rows, `TMF` (the model of DANCER's own paper), `IPS uncapped` and `IPS tempered`
# are our additions. RD-DR trains an MF. CoNCARS has one seed and the other rows have five. The rows
# named just `CoNCARS` start as a tuned MF, and count in no verdict.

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
if best := comparison.best_of(frame[frame.backbone != "CoNCARS"], list(CDTR), ["base", "DANCER"]):
    page.table(comparison.stars(best), "CDTR less the best baseline, ± a 95% interval.")
    page.say(comparison.KEY.format("that baseline"))

# %% [markdown]
# The test pairs two methods on 20 fixed folds of users, and adds the variance over seeds. It does
# not correct for the number of comparisons, and neither does the paper's.
#
# ## Is it our DR that loses?
#
# Where there is nothing to correct, a sound DR should match its backbone. These controls give it
# equal weights on real data, and true weights in a simulated world with no bias. The variants
# change one setting of the tuned DR.

# %% tags=["hide-input"]
controls = comparison.tidy(unneeded, {"method": "base", "variant": ""}).query("metric == 'RMSE'")
if len(controls):
    page.table(
        comparison.wide(controls, ["backbone", "method", "variant"], ["dataset", "control"]),
        "Test RMSE with nothing to correct.",
    )
robust = [o for o in outcomes if o.row.estimator in ("dr", "dr-um") and o.row.model != "concars"]
if robust:
    first = sum(outcome.finals[0]["epoch"] == 1 for outcome in robust)
    page.say(
        f"In **{first} of {len(robust)}** DR and DR-UM rows of the factor models, validation "
        "stops at the first epoch. Such a row is little more than its imputer, which is an IPS fit."
    )

# %% [markdown]
# DR's correction is linear in the predictions, so it rewards a move on an observed row without limit.
# Only the sum over all cells resists, and we can only sample that. From a random start, a flexible
# model overfits where the sample is thin. Our DR therefore starts from its imputer, unless its search
# prefers the random start.
#
# That mends the factor models, and not CoNCARS. There our DR fails the control even at lower rates,
# so CoNCARS's DR and DR-UM rows are shown, and count in no verdict.
#
# ## Is it the search?
#
# A later row inherits its relative's trials and adds its own, so DR may beat IPS through search
# alone. The first control gives each simpler estimator the later one's winning settings. The second
# doubles the longest vectors that the search allows.

# %% tags=["hide-input"]
own = comparison.tidy(searched, {"variant": PLAIN}).query("variant == ''")
longer = comparison.tidy(searched, {"variant": ""}).query("variant == @LONGER")
cases = {
    "DR against IPS, at DR's settings": own[own.method == "DR"],
    "A UM row against its plain form, at its settings": own[own.method.str.endswith("UM")],
    f"{LONGER} against the winner": longer,
}
if len(found := comparison.tallies(cases, "Control")):
    page.table(found, f"On {', '.join(own.dataset.unique())}. {comparison.TALLY_KEY}")

# %% [markdown]
# ## CoNCARS
#
# Our CoNCARS has the paper's parts: attention over time, four outer products and a CNN for each. To
# train on a CPU it is narrower: 16 dimensions, 4 channels and 2 × 2 kernels. On ML-1M S1 it is trained
# from scratch. Its own settings are tuned unweighted, and each estimator's come from an MF.
#
# Everywhere, a cheaper row starts as an exact copy of a 14-factor MF that was tuned under the same
# estimator. That row mostly stays where it starts, so it is no evidence about CoNCARS.

# %% tags=["hide-input"]
pairs = everything[everything.backbone.str.startswith("CoNCARS")].outcome.unique()
if len(pairs):
    added = comparison.tidy(pairs, {"backbone": START})
    scratch = counted[(counted.backbone == SCRATCH) & counted.method.isin(CDTR)]
    page.say(
        f"From scratch, for IPS and IPS-UM against their backbone, {comparison.tally(scratch)}. For the "
        f"cheaper rows against their start, {comparison.tally(added[added.backbone == 'CoNCARS'])}."
    )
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
# [The search](../book/rerun.md) starts each weighted row from a simpler row's winner, varies every
# setting, and extends a list whose end wins.

# %% tags=["hide-input"]
caps = [
    o.settings["cap"] for o in outcomes if o.tried and "cap" in o.row.space().keys() - o.row.fixed
]
if caps:
    page.say(
        f"Of {len(caps)} rows that tune a cap, **{caps.count(2)}** chose the lowest, twice the mean "
        "weight. So validation mostly asks for as little weighting as it is offered."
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
chapter.cost(outcomes, unneeded, searched)
chapter.live("table1")
