# %% [markdown]
# # How good is my model where nobody looked?
#
# A test set that is cut from a log shares the log's biases. The estimators of the last chapters
# can also be used to *evaluate*: they estimate a fitted model's loss over all items and times.
# Can their intervals be trusted?
#
# **As far as the propensities can.** With the right ones, a 95% interval keeps its promise with or
# without replacement, and falls a little short when the weights are heavy. Propensities that are
# learned from a sparse log can leave most of the bias in place, and the interval hides that.
#
# This chapter goes beyond the papers. The {doc}`manual <../book/ideal-loss>` has the reference.

# %% tags=["parameters", "hide-cell"]
users = 200
items = 200
times = 7
per_user = 10  # held-out rows for each user
bias = 0.5  # strength of item and time selection; 0 is uniform
draws = 100  # simulated logs for each design
seed = 0

# %% tags=["hide-input"]
import pandas as pd

from recsys_book.report import page, proof_plots
from recsys_book.report.parameters import parameters
from recsys_book.theory.coverage import coverage, fresh_logs, learned, split_logs, true_loss
from recsys_book.theory.simulation import Study
from recsys_core import fit
from recsys_core.auditing.theme import use_theme
from recsys_core.causal.ideal import HeldOut, hold_out, ideal_loss

parameters(globals())
use_theme()

# %% [markdown]
# ## The estimates and their intervals
#
# {prf:ref}`thm-ips` needs a model that was fixed before the rows were drawn, so we hold some rows
# out. Each has a loss $\delta$ and an IPS weight $w$, scaled so that its expected mean is 1.
#
# | Estimator | Value | Note |
# |:--|:--|:--|
# | naive | $\operatorname{mean}(\delta)$ | the usual test error |
# | IPS | $\operatorname{mean}(w \delta)$ | unbiased by {prf:ref}`thm-ips` |
# | SNIPS | $\sum w \delta / \sum w$ | self-normalised: slightly biased, usually steadier |
# | DR | equation {eq}`eq-dr` | needs a second model as the imputer |
# | SNDR | DR with $w / \operatorname{mean}(w)$ | self-normalised DR |
#
# The rows of one user are not independent ({prf:ref}`prop-dr-formula`), so the interval treats
# *users* as the units. Let $y_u$ be user $u$'s contribution to the estimate, less the mean
# contribution. For a self-normalised estimate, each term is centred on the estimate first. Then
#
# $$
# \sigma^2 = \frac{U}{U - 1} \sum_u y_u^2, \qquad k = \frac{\sum_u y_u^3}{\sigma^3},
# $$
#
# and the interval reaches $q \sigma$ to each side, where $q$ is Student's quantile. A log that
# misses the few heavy rows gives both a low estimate and a low $\sigma$. So on the side of the skew
# $k$ we add $\lvert k \rvert\, \sigma\, (2 q^2 + 1) / 6$, the first Cornish-Fisher correction.
#
# The *effective sample size* $(\sum w)^2 / \sum w^2$ is the number of equally weighted rows that
# would be as precise.
#
# ## One log
#
# We simulate a log in which nobody rates an item twice, and treat it as a user would. Half of it
# trains a model and an imputer, and the propensities are learned from that half too.

# %%
world = Study(users, items, times, 2 * per_user, item_bias=bias, time_bias=bias, seed=seed)
train, held_out = hold_out(world.log(), share=0.5, seed=seed)

fixed = {"epochs": 10, "patience": None}
model = fit(train, model="mf", **fixed)
imputer = fit(train, model="bias", **fixed)
rows = HeldOut.of(model, train, held_out)
with_learned = ideal_loss(model, rows, imputer)

# %% [markdown]
# The simulator also knows each row's real chance, in the form that {prf:ref}`prop-inclusion` asks
# for. A platform that randomises what it shows, and records how, knows something similar.

# %%
cells = world.coding.cells(held_out)
chance = world.inclusion.joint[cells.user, cells.item, cells.time]
with_true = ideal_loss(model, HeldOut.of(model, train, held_out, propensity=chance), imputer)

# %% tags=["hide-input"]
truth = true_loss(world, model, rows)
tables = {"learned propensities": with_learned, "true propensities": with_true}
page.figure(
    proof_plots.intervals(tables, truth), "Estimates from one log, with their 95% intervals."
)
both = pd.concat(tables, names=["weights"]).reset_index()
both["effective_rows"] = both["effective_rows"].round(-2).astype(int)
page.table(both, f"The ideal loss is {truth:.2f}. Effective rows are to the nearest 100.", 2)

# %% [markdown]
# DR gains over IPS only where the imputer knows something that the model does not. An imputer that
# agrees with the model guesses a loss of zero, and then DR is IPS.
#
# ## Coverage
#
# One log proves little, so we count how often each interval holds the ideal loss. The model is a
# set of user and item offsets. The first four designs should work, and the last three are controls.
#
# - **With replacement:** every assumption of {prf:ref}`thm-ips` holds.
# - **Without replacement:** no item is drawn twice, and the weights use inclusion probabilities.
# - **One log, split:** the same, but the model is refitted on the other half of each log, as
#   above.
# - **Strong selection:** without replacement, with twice the `bias`, and so with heavier weights.
# - **Dense, weights as printed:** users see two fifths of the catalogue without replacement, and
#   the weights ignore that.
# - **Learned propensities:** they come from one other log of the same size.
# - **Hidden confounder:** the weights miss a confounder with $\Gamma = e$.

# %% tags=["hide-input"]
study = Study(users, items, times, per_user, bias, bias, seed=seed)
strong = Study(users, items, times, per_user, 2 * bias, 2 * bias, seed=seed)
dense = Study(users, items // 2, times, max(1, items // 5), bias, bias, seed=seed)
hidden = Study(users, items, times, per_user, bias, bias, confounding=1.0, seed=seed)
distinct = study.logs(draws, replacement=False)
designs = {
    "with replacement": (study, fresh_logs, study.logs(draws), study.true),
    "without replacement": (study, fresh_logs, distinct, study.inclusion),
    "one log, split": (world, split_logs, world.logs(draws, False), world.inclusion),
    "strong selection": (strong, fresh_logs, strong.logs(draws, False), strong.inclusion),
    "dense, weights as printed": (dense, fresh_logs, dense.logs(draws, False), dense.true),
    "learned propensities": (study, fresh_logs, distinct, learned(study, study.sample(0))),
    "hidden confounder": (hidden, fresh_logs, hidden.logs(draws), hidden.nominal),
}
found = pd.concat(
    {name: coverage(s, trials(s, *how)) for name, (s, trials, *how) in designs.items()},
    names=["design"],
)
captions = {
    "covered": f"95% intervals that hold the ideal loss, in percent of {draws} logs. Near 95, the "
    f"standard error is {100 * (0.95 * 0.05 / draws) ** 0.5:.1f}.",
    "bias": "Mean error, in percent of the ideal loss.",
    "half width": "Half the interval's width, in percent of the ideal loss.",
}
for measure, caption in captions.items():
    page.table(found[measure].unstack(sort=False).reset_index(), caption, digits=0)

# %% tags=["hide-input"]
sound = found.loc[list(designs)[:4], "covered"].unstack()
weighted, blind = sound.drop(columns="naive").to_numpy(), found.loc["learned propensities"]
page.say(
    f"In the first four designs, the weighted intervals cover {weighted.min():.0f}% to "
    f"{weighted.max():.0f}% of the time. The naive one's best is {sound['naive'].max():.0f}%. "
    f"With learned propensities, SNIPS is off by {blind.loc['SNIPS', 'bias']:+.0f}% where the "
    f"naive estimate is off by {blind.loc['naive', 'bias']:+.0f}%."
)

# %% [markdown]
# The interval errs on the wide side, since it counts real differences between users as noise. Heavy
# weights pull the other way.
#
# These users choose partly by their own taste, and a few rows each reveal little of it. A
# propensity model then learns popularity and little else. Its errors can also inflate the weights,
# which lifts plain IPS and may carry it near the truth by accident. The `mean_weight` column
# exposes that.
#
# ## For your own data
#
# Read the effective rows and the mean weight before the estimate. A handful of effective rows
# means that a few ratings decide the result. A mean weight far from 1 means that the propensities
# are wrong, or that some cells are never seen. A mean near 1 does not show that they are right.
#
# The interval covers sampling error alone. For error in the propensities, draw the
# {doc}`sensitivity curve <proof_sensitivity>`.
#
# ## Run it again
#
# The defaults take about ten seconds. The cost grows with draws × cells.
#
# ```bash
# papermill notebooks/proof_ideal.ipynb rerun.ipynb -p draws 1000
# ```
