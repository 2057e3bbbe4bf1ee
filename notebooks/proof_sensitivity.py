# %% [markdown]
# # How wrong may the propensities be?
#
# Suppose that one model beats another on a weighted estimate. The weights may have missed a
# confounder, and the log cannot say how strong it is. How strong would it have to be to change the
# decision?
#
# **That number can be computed exactly.** We find the range of the estimate over CDTR's box, and
# grow $\Gamma$ until the range of the difference, with its sampling error, reaches zero. A win that
# survives the true $\Gamma$ is real, up to sampling error. A win that does not may be false.
#
# This chapter goes beyond the papers. The {doc}`manual <../book/ideal-loss>` has the reference.

# %% tags=["parameters", "hide-cell"]
users = 200
items = 100
times = 7
per_user = 20  # held-out rows for each user
bias = 0.5  # strength of item and time selection; 0 is uniform
confounding = 0.7  # the width of the hidden term's range, so Γ = exp(confounding)
draws = 50  # simulated logs
seed = 0

# %% tags=["hide-input"]
from itertools import product

import numpy as np
import pandas as pd

from recsys_book.report import page, proof_plots
from recsys_book.report.parameters import parameters
from recsys_book.theory.coverage import fresh_logs, held_out, learned, range_coverage, true_loss
from recsys_book.theory.exact import exactly, tally
from recsys_book.theory.simulation import Study, TableModel, mean_and_error
from recsys_book.theory.worst_case import normalised_ends, package_ends
from recsys_core.auditing.theme import use_theme
from recsys_core.causal.sensitivity import compare, loss_range, worst_normalised

parameters(globals())
use_theme()

# %% [markdown]
# ## The range of a self-normalised estimate
#
# IPS-UM lets every weight rise at once, so it can exceed the largest loss in the log. Dividing by
# the sum of the weights prevents that, and cancels any error in their overall scale. Let $x$ be
# each row's loss, or the difference between two models' losses, and let
# $m(w) = \sum w x / \sum w$.
#
# :::{prf:proposition} The range of SNIPS
# :label: prop-range
# Start from the nominal weights. Replace $w$ by the worst case of {prf:ref}`prop-worst` for the
# terms $x - m(w)$, and repeat while $m$ rises. This ends at the maximum of $m$ over the box. The
# same steps for $-x$ give the minimum.
#
# If the box holds the true propensities, then on every log the range holds the estimate that those
# propensities would give.
# :::
#
# :::{prf:proof}
# Weights $w'$ have $m(w') > m(w)$ exactly when $\sum w' (x - m(w)) > 0$, and the worst case
# maximises that sum. So a step finds an improvement whenever there is one. Each step lands on a
# corner of the box, and there are finitely many. The last claim holds because the true weights are
# one point of the box.
# :::
#
# This is Dinkelbach's method for maximising a ratio.

# %% tags=["hide-input"]
page.source(worst_normalised)

# %% [markdown]
# We compare it with brute force in fractions, on three rows of which two share an item. The control
# lets those two rows have different item weights.

# %%
item, time = exactly(["1/4", "1/4", "1/2"]), exactly(["1/8", "1/2", "1/4"])
claims = {"both ends equal brute force": [], "control: each row alone": []}
for term in exactly(list(product(range(-1, 3), repeat=3))):
    exact = np.array(normalised_ends(term, item, time, [0, 0, 1], 2), float)
    for outcomes, pair in zip(claims.values(), ([0, 0, 1], [0, 1, 2]), strict=True):
        outcomes.append(abs(package_ends(term, item, time, pair, 2) - exact).max() < 1e-12)
page.table(tally(claims), "Every choice of terms from -1 to 2, at Γ = 2.")

# %% [markdown]
# ## The curve
#
# The simulator's confounder makes people pick what they will rate highly, and our weights do not
# know about it. We compare user and item offsets with a constant, their mean prediction. One
# $\Gamma$ applies to the item propensity and again to the time propensity.

# %%
study = Study(users, items, times, per_user, bias, bias, confounding, seed=seed)
logs = study.logs(draws)
rows = held_out(study, logs[0], study.nominal)
offsets = TableModel(study.coding, study.prediction)
constant = TableModel(study.coding, np.full(study.shape, study.prediction.mean()))

gammas = [1.0, 1.05, 1.1, 1.2, 1.35, 1.5, 2.0]
alone = loss_range(offsets, rows, gammas)
difference = loss_range(offsets, rows, gammas, versus=constant)
verdict = compare(offsets, constant, rows)

# %% tags=["hide-input"]
truth = true_loss(study, offsets, rows)
panels = {
    "loss of the offsets": (alone, truth),
    "less the constant's loss": (difference, truth - true_loss(study, constant, rows)),
}
page.figure(
    proof_plots.ranges(panels),
    "The curve on one log. The comparison is decided until the band meets the red line.",
)
for name, (table, value) in panels.items():
    caption = f"{name.capitalize()}: the true value is {value:.3f}"
    page.table(table.reset_index(names="Γ"), caption, digits=3, fold=True)
plain = loss_range(offsets, rows, gammas, normalised=False)
winner = {"first": "The offsets win", "second": "The constant wins", None: "Neither model wins"}
page.say(
    f"{winner[verdict.better]}, with a difference of {verdict.difference:+.3f}. The comparison is "
    f"undecided from Γ = {verdict.gamma:.2f}. At Γ = {gammas[-1]:g}, the offsets' loss is at most "
    f"{alone['most'].iloc[-1]:.2f}, where IPS-UM gives {plain['most'].iloc[-1]:.2f}."
)

# %% [markdown]
# ## Does the band hold the truth?
#
# At $\Gamma = 1$ the band is the interval of the {doc}`last chapter <proof_ideal>`, and it is the
# negative control. We try the nominal propensities, which miss only the confounder. We also try
# propensities learned from another log, which miss much else. For those we draw without
# replacement, as on a real log.

# %% tags=["hide-input"]
distinct = study.logs(draws, replacement=False)
trials = {
    "nominal": fresh_logs(study, logs, study.nominal),
    "learned": fresh_logs(study, distinct, learned(study, study.sample(0))),
}
table = pd.DataFrame({"Γ": [f"{gamma:g}" for gamma in gammas]})
for name, trial in trials.items():
    covered = 100 * range_coverage(study, trial, gammas)
    table[f"{name}, %"], table[f"{name} s.e."] = np.transpose([*map(mean_and_error, covered.T)])
page.table(table, f"Bands that hold the ideal loss, over {draws} logs.", digits=0)
enough = table.loc[table["nominal, %"] >= 95, "Γ"].tolist() or [f"more than {gammas[-1]:g}"]
page.say(
    f"The confounder's true Γ is {study.gamma:.2f}. With the nominal propensities, a Γ of "
    f"{enough[0]} brings coverage to 95% or more. The box has room for confounders that are "
    "aimed at the model's errors, and the simulator's is not."
)

# %% [markdown]
# ## A false win
#
# Now a pair of models that the confounder can swap. The first is the offsets, moved to the true
# mean rating. The second adds 0.1 to every prediction, so its ideal loss is higher by 0.01. But
# the confounded log has too many high ratings, and favours it.

# %% tags=["hide-input"]
centred = study.prediction + (study.ratings - study.prediction).mean()
pair = TableModel(study.coding, centred), TableModel(study.coding, centred + 0.1)
table, survives = [], {}
for name, assumed in {"true": study.true, "nominal": study.nominal}.items():
    verdicts = [compare(*pair, held_out(study, log, assumed)) for log in logs]
    counts = [sum(v.better == side for v in verdicts) for side in ("first", None, "second")]
    survives[name] = [v.gamma for v in verdicts if v.better == "second"]
    table.append((name, *counts, sum(gamma > study.gamma for gamma in survives[name])))
columns = ["propensities", "right", "undecided", "wrong", "wrong at the true Γ"]
page.table(pd.DataFrame(table, columns=columns), f"Verdicts of `compare` on {draws} logs.")
strongest = np.ceil(100 * max(survives["nominal"], default=1)) / 100
page.say(
    f"With the nominal propensities, {len(survives['nominal'])} of {draws} logs declare the worse "
    f"model the winner. None of these wins survives Γ = {strongest:.2f}."
)

# %% [markdown]
# ## For your own data
#
# Report the $\Gamma$ beside any comparison on a biased log. A value close to 1 means that a small
# error in the propensities could explain the win. It does not mean that the win is false: the
# worst case is built to undo it, and real wins fall to it too.
#
# For scale, the paper tunes $\Gamma$ between 1.1 and 2. With both propensities off by $\Gamma$, a
# row's weight can move by almost $\Gamma^2$ either way.
#
# ## Run it again
#
# The defaults take about ten seconds. The cost grows with draws × cells.
#
# ```bash
# papermill notebooks/proof_sensitivity.ipynb rerun.ipynb -p confounding 1.2 -p draws 200 -p seed 1
# ```
