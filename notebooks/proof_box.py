# %% [markdown]
# # What can a hidden confounder do to the weights?
#
# Mood or a promotion can change both what people pick and how they rate it, and neither is in the
# log. CDTR puts each propensity in an interval, and trains against the worst weights in the
# resulting box. Are the intervals right, and does it take a neural network to find the worst case?
#
# **The intervals and Lemma B.1 hold, and the worst case has a closed form.** The paper's MLP
# adversary can approach that maximum but never pass it. For IPS on a large catalogue, the worst
# case does little more than multiply the loss by a constant.
#
# This chapter is about CDTR's anonymous submission. The published version may differ.

# %% tags=["parameters", "hide-cell"]
users = 100
items = 200
times = 7
per_user = 10  # rows for each user
bias = 1.0  # strength of item and time selection; 0 is uniform
confounding = 0.7  # the width of the hidden term's range, so Γ = exp(confounding)
draws = 10  # simulated worlds, and logs for the adversary
seed = 0

# %% tags=["hide-input"]
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import sympy

from recsys_book.report import page, proof_plots
from recsys_book.report.parameters import parameters
from recsys_book.theory.exact import check_exactly, confounded, corners, exactly, tally
from recsys_book.theory.formulas import interval
from recsys_book.theory.simulation import Study, mean_and_error
from recsys_book.theory.worst_case import climb, closed_form, inside
from recsys_core.auditing.theme import use_theme
from recsys_core.causal.adversary import Box, stretch
from recsys_core.causal.losses import dr_um_loss, ips_um_loss

parameters(globals())
use_theme()

# %% [markdown]
# ## The intervals
#
# The *nominal* propensity $\hat p$ is a softmax of scores that we can learn. Suppose that the true
# one, $p$, adds a hidden term $\beta$ to each score.
#
# :::{prf:proposition} CDTR's intervals and Lemma B.1
# :label: prop-box
# If every $\beta$ lies in $[a, b]$ and $\Gamma = e^{b - a}$, then
#
# $$
# W^- \le \frac{1}{p} \le W^+, \qquad W^\pm = 1 + \Big(\frac{1}{\hat p} - 1\Big)\Gamma^{\pm 1}.
# $$ (eq-box)
#
# For $0 < \hat p < 1$ this is the same as
# $\lvert \operatorname{logit} p - \operatorname{logit} \hat p \rvert \le \ln \Gamma$. It applies to
# items with a $\Gamma_1$, and to times with a $\Gamma_2$.
# :::
#
# :::{prf:proof}
# The odds against item $v$ are
# $1/p_v - 1 = \sum_{j \ne v} (\hat p_j / \hat p_v)\, e^{\beta_j - \beta_v}$. Each exponential lies
# between $1/\Gamma$ and $\Gamma$, and without them the sum is $1/\hat p_v - 1$. Taking logarithms
# gives the lemma, since $\operatorname{logit} p = -\ln(1/p - 1)$.
# :::
#
# In the text that we read, the interval for times has $\Gamma$ at both ends, which makes it a
# single point. Lemma B.1 shows that the upper end is meant to have $1/\Gamma$.
#
# For the exact check, take three items and every confounder that multiplies each score's
# exponential by 1 or 2. One control lets it multiply by 3, and one takes the misprint literally.

# %%
nominal, gamma = exactly(["1/2", "1/3", "1/6"]), Fraction(2)
least, most = interval(nominal, gamma)
true, stronger = confounded(nominal, gamma), confounded(nominal, 3)
claims = {
    "the true propensity is in its interval": ((least <= true) & (true <= most)).ravel(),
    "both ends are reached": (true.min(axis=0) == least) & (true.max(axis=0) == most),
    "control: a confounder of strength 3": ((least <= stronger) & (stronger <= most)).ravel(),
    "control: Γ at both ends": (true == least).ravel(),
}
page.table(tally(claims), "The intervals at Γ = 2, exactly.")

p, g = sympy.symbols("p Gamma", positive=True)
shifts = [sympy.simplify(end / (1 - end) * (1 - p) / p) for end in interval(p, g)]
page.say(
    f"For Lemma B.1, SymPy finds that the two ends multiply the odds by ${sympy.latex(shifts[0])}$ "
    f"and ${sympy.latex(shifts[1])}$. The three lower ends sum to ${least.sum()}$."
)

# %% [markdown]
# Each interval is tight, but the box as a whole is not. Real propensities sum to 1, so they cannot
# all sit at their lower ends.
#
# The simulator's confounder has this additive form. Below, we count the true propensities that
# the package's box contains. The smaller values of Γ are the negative control.

# %% tags=["hide-input"]
worlds = [
    Study(users, items, times, per_user, bias, bias, confounding, seed=seed + k)
    for k in range(draws)
]
study = worlds[0]
gammas = study.gamma ** np.array([0.125, 0.25, 0.5, 0.625, 0.75, 1.0])
shares = 100 * np.array([inside(world, gammas) for world in worlds])
table, points = pd.DataFrame({"Γ": gammas}), {}
for k, name in enumerate(["item", "time"]):
    mean, error = np.transpose([mean_and_error(values) for values in shares[:, k].T])
    table[f"{name} propensities, %"], table[f"{name} s.e."] = mean, error
    points[f"{name} propensities"] = (gammas, mean, error)
page.figure(
    proof_plots.curves(
        {name: xy[:2] for name, xy in points.items()}, points, ("assumed Γ", "inside the box, %")
    ),
    f"True propensities inside the box, over {draws} worlds whose true Γ is {study.gamma:.2f}.",
)

# %% tags=["hide-input"]
page.table(table, "The share inside the box, with standard errors over worlds.", digits=2)
page.table(tally({"at the true Γ, none is outside": (shares[:, :, -1] == 100).all(axis=1)}))

# %% [markdown]
# ## The inner maximum
#
# The paper's losses for unmeasured confounding, IPS-UM and DR-UM, are IPS and DR under the weights
# in the box that make them largest.

# %% tags=["hide-input"]
page.source(ips_um_loss, dr_um_loss)

# %% [markdown]
# :::{prf:proposition} The worst case in closed form
# :label: prop-worst
# Call a row's $\delta$ (for IPS) or $\Delta$ (for DR) its *term*. Give each row the time weight
# $W^+$ if its term is positive, and $W^-$ otherwise. Then give each user and item the item weight
# $W^+$ if the time-weighted sum of its terms is positive, and $W^-$ otherwise. These weights
# attain the maximum.
# :::
#
# :::{prf:proof}
# The objective is a sum over pairs of (item weight) × (sum of time weight × term), and no two
# pairs share a weight. An item weight is positive, so the inner sum should be as large as
# possible whatever that weight is. Both steps then maximise a linear function on an interval.
# :::

# %% tags=["hide-input"]
page.source(stretch, Box.worst)

# %% [markdown]
# The order of the two steps matters once a pair has two rows. Take $\hat p = 1/2$ throughout,
# $\Gamma = 2$, and one item with terms $(1, -1)$ at two times. A rule that looks at each row alone
# gives that one item two different weights, which is outside the box. The values below are the
# mean of weight × term, without the factor $1/(UVT)$ and the imputed part.

# %%
half = exactly(["1/2", "1/2"])
example = exactly([1, -1]), half, half
largest = max(corners(*example, [0, 0], gamma, gamma))
claims = {
    "the closed form": (largest, closed_form(*example, [0, 0], gamma, gamma)),
    "control: each row alone": (largest, closed_form(*example, [0, 1], gamma, gamma)),
}
page.table(check_exactly(claims), "The largest value over the box's corners.")

# %% [markdown]
# Next come three rows, two of them on one item, with every choice of terms from $-2$ to $2$.

# %%
item, time = exactly(["1/4", "1/4", "1/2"]), exactly(["1/8", "1/2", "1/4"])
claims = {"the closed form is the largest corner": [], "control: each row alone": []}
for term in exactly(list(product(range(-2, 3), repeat=3))):
    largest = max(corners(term, item, time, [0, 0, 1], 2, 4))
    for outcomes, pair in zip(claims.values(), ([0, 0, 1], [0, 1, 2]), strict=True):
        outcomes.append(closed_form(term, item, time, pair, 2, 4) == largest)
page.table(tally(claims), "`Box.worst` against brute force, at Γ₁ = 2 and Γ₂ = 4.")

# %% [markdown]
# ## The paper's adversary
#
# The paper places the weights with two MLPs, and notes that this ties them together. The networks
# search a subset of the box, so they cannot beat {prf:ref}`prop-worst`. We train our version of
# them on simulated logs, and measure how far they go from the nominal loss to the maximum.

# %% tags=["hide-input"]
paths = {"IPS-UM": [], "DR-UM": []}
for log in study.logs(draws):
    paths["IPS-UM"].append(climb(study, log))
    paths["DR-UM"].append(climb(study, log, study.imputed(noise=0.5)))
points = {}
for name, path in paths.items():
    mean, error = np.transpose([mean_and_error(values) for values in np.transpose(path)])
    points[name] = (5 * np.arange(1, len(mean) + 1), mean, error)
page.figure(
    proof_plots.curves(
        {name: xy[:2] for name, xy in points.items()},
        points,
        ("steps of gradient ascent", "share of the way to the maximum"),
        reference=(1, "closed form"),
    ),
    f"The MLP adversary on {draws} logs. Bars are two standard errors.",
)

# %% tags=["hide-input"]
claims = {}
for name, path in paths.items():
    claims[f"{name}: never above the maximum"] = np.ravel(path) <= 1 + 1e-5
    claims[f"{name}: ends more than half way there"] = np.array(path)[:, -1] > 0.5
page.table(tally(claims), "The networks train in single precision, so we report thresholds.")

# %% [markdown]
# A weaker adversary may still be a useful regulariser. But a guarantee about the maximum, such as
# the one in the {doc}`next chapter <proof_bound>`, needs the maximum.
#
# ## IPS-UM is nearly a rescaling
#
# A loss is never negative, so IPS-UM takes $W^+$ everywhere. That multiplies each IPS weight by
#
# $$
# \big(\Gamma_1 - (\Gamma_1 - 1)\,\hat p_{uv}\big)\big(\Gamma_2 - (\Gamma_2 - 1)\,\hat p_{uvt}\big),
# $$
#
# which does not depend on the model, and is close to $\Gamma_1 \Gamma_2$ where propensities are
# small.

# %% tags=["hide-input"]
box = study.box(study.pilot, study.gamma)
factor = box.worst(box.weight) / box.weight  # any positive term gives the same corner
spread = {
    "IPS weight": box.weight.numpy(),
    "the worst case's factor on it": factor.numpy(),
    "the item part of that factor": stretch(box.item_propensity, study.gamma, 1.0).numpy(),
}
summary = [(name, x.min(), x.max(), x.std() / x.mean()) for name, x in spread.items()]
page.table(
    pd.DataFrame(summary, columns=["over one log's rows", "least", "most", "s.d. / mean"]),
    f"At Γ₁ = Γ₂ = {study.gamma:.2f}.",
    digits=3,
)

# %% [markdown]
# ## For your own data
#
# A constant factor leaves the best model where it was, except that it weakens any penalty that is
# added to the loss. So compare IPS-UM with an IPS whose penalty and step size were tuned as well.
# DR-UM is different: its terms have both signs, and the worst case does move weight between rows.
#
# ## Run it again
#
# The defaults take about ten seconds. The cost grows with draws × cells.
#
# ```bash
# papermill notebooks/proof_box.ipynb rerun.ipynb -p confounding 0.3 -p items 1000 -p seed 1
# ```
