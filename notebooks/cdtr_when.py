# %% [markdown]
# # When does debiasing help?
#
# Real test sets come from the same logs as the training rows. The simulator knows every rating, and
# Coat has a randomised test, so both can score the loss that CDTR aims at.

# %% tags=["parameters", "hide-cell"]
profile = "paper"  # quick, paper or full
datasets = None  # in place of Coat: names or paths of logs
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
from recsys_book.experiments.cdtr import PUBLISHED
from recsys_book.report import chapter, comparison, page, plots

study = chapter.begin(globals())
simulated, coat = study.compare("cdtr_simulator", "cdtr_coat")
world = comparison.tidy(simulated, {"method": "base", "propensity": "none"})
world["line"] = world.method + ", " + world.propensity
real = comparison.tidy(coat, {"method": "base"})
given = real.method.str.endswith(PUBLISHED)
biased = world[world.bias > 0]
learned = biased[biased.propensity == "learned"]
small = learned.backbone == "bias"
page.say(
    "Against the unweighted model, in simulated worlds with a selection bias:\n\n"
    f"- With the **true** propensities, {comparison.tally(biased[biased.propensity == 'true'])}.\n"
    f"- With **learned** ones and a model too small for the truth, {comparison.tally(learned[small])}.\n"
    f"- With **learned** ones and a factor model, {comparison.tally(learned[~small])}.\n\n"
    f"On {', '.join(real.dataset.unique())}, {comparison.tally(real[~given])}."
    + f" With its published propensities, {comparison.tally(real[given])}."
    * bool(given.any())
)

# %% [markdown]
# ## The simulator
#
# Ratings are the sum of user, item, taste, time and hidden effects, and noise. Users pick popular
# items and items that they like, at the times when they like them best; *bias* sets how strongly. A
# hidden cause moves both the rating and the choice; *confounding* is the log of the Γ that covers
# it. The test set is every cell, so the squared RMSE is the ideal loss.
#
# Capacity grows from `bias`, which cannot express taste, through `MF`, which cannot express time,
# to `TimeSVD++`. Every row is tuned on a self-normalised IPS estimate from biased validation rows.
# The true rows use the true propensities for that too, and those include the hidden cause.

# %% tags=["hide-input"]
plots.changes(
    world[world.confounding == 0],
    "bias",
    ["backbone"],
    "Error on all cells as the selection bias grows, with no hidden confounder.",
    baseline="no weights",
    series="line",
    joined=True,
    xlabel="Strength of the item and time bias",
)
plots.changes(
    world[world.bias == 1],
    "confounding",
    ["backbone"],
    "Error on all cells as the hidden confounding grows, at a bias of 1.",
    baseline="no weights",
    series="line",
    joined=True,
    xlabel="Strength of the hidden confounder",
)
page.table(
    comparison.wide(
        world[world.metric == "RMSE"].rename(columns={"bias": "selection"}),
        ["selection", "confounding", "method", "propensity"],
        ["backbone"],
    ),
    "RMSE on all cells, in each world",
    fold=True,
)
page.say(
    "The world with no bias is a control: its weights are nearly constant. There, "
    f"{comparison.tally(world[world.bias == 0])}. So the search and DR's imputation can move a row "
    "by that much with no debiasing at all, and the intervals do not cover it."
)

# %% [markdown]
# The learned propensities see who chose what, and never a rating. With 40 rows a user they learn
# popularity well and taste poorly, and taste is the part of the selection that distorts the
# ratings. The UM rows cannot make up for that. They guard against a box of weights around the
# learned ones, but they do not learn where in the box the truth lies.
#
# ## Coat
#
# Each of Coat's users rated coats of their own choice, and then coats drawn at random. We train on
# the first kind and test on the second. There is one time id, and no randomised row is used to
# learn a propensity or to tune. Some rows take the propensities that Coat's authors learned and
# published, for training and for validation.

# %% tags=["hide-input"]
for data, rows in real.groupby("dataset", sort=False):
    page.table(
        comparison.detailed(rows, ["backbone", "method"]),
        f"{data}: test errors, ± their standard deviation over seeds.",
    )
page.say(comparison.key(real, "the base row"))

# %% [markdown]
# [What does work?](beyond_remedies.ipynb) adds a randomised sample, and draws the book's advice.
#
# ## Run it again
#
# ```bash
# papermill notebooks/cdtr_when.ipynb rerun.ipynb -p backbones bias -p retrain True -p tune False
# ```
#
# [Rerunning the book](../book/rerun.md) explains the parameters.

# %% tags=["hide-input"]
chapter.cost(simulated, coat)
chapter.live("when")
