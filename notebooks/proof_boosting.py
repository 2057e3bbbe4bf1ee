# %% [markdown]
# # Does boosting drive every pair's loss down?
#
# CFBoost trains a sequence of models, and reweights the (user, item) pairs after each. Its authors
# state an upper bound on the training loss of every pair, which falls exponentially with the
# number of rounds. Does the loss fall that way?
#
# **Not by this theorem.** The quantity that it bounds is never positive, so the bound is empty,
# and for the ensemble's actual loss it is false. The printed updates also move weight *away* from
# hard pairs. With the opposite sign there is a guarantee for every pair, though a weaker one.
#
# This chapter is about the poster of *Combating Heterogeneous Model Biases in Recommendations via
# Boosting*, and the appendix in its repository at commit `c6a812c`. We have not read the published
# paper. The code at that commit uses other updates than the printed ones, and nothing here says
# whether it recommends well.

# %% tags=["parameters", "hide-cell"]
users = 40
items = 30
per_user = 6  # clicks for a typical user
bias = 1.0  # how strongly mainstream users follow popularity
rounds = 40
b = 2.0  # CFBoost's offset; the appendix chooses 2
draws = 6  # simulated worlds
seed = 0

# %% tags=["hide-input"]
from functools import partial

import numpy as np
import pandas as pd
import sympy

from recsys_book.datasets.simulator import World
from recsys_book.report import page, proof_plots
from recsys_book.report.parameters import parameters
from recsys_book.theory.boosting import History, auc, boost, clicks, every_history
from recsys_book.theory.exact import check_exactly, exactly, tally
from recsys_book.theory.simulation import mean_and_error
from recsys_core.auditing.theme import use_theme
from recsys_core.causal.losses import cross_entropy, ips_loss
from recsys_core.ranking.boost_rules import cfadaboost_update, cfboost_update, reweight

parameters(globals())
use_theme()

# %% [markdown]
# ## The two algorithms
#
# There are $K$ pairs, one for each user and item, and each starts with weight $1/K$. Round $t$
# trains a member, which has a loss $L^t_k \in [0, 1]$ on pair $k$ and a weighted mean loss
# $\varepsilon_t = \sum_k w^t_k L^t_k$. Then
#
# $$
# w^{t+1}_k = \frac{w^t_k \exp(\alpha^t_k L^t_k)}{Z_t},
# $$ (eq-boost)
#
# where $Z_t$ makes the weights sum to 1. CFAdaBoost (Algorithm 2) uses one
# $\alpha^t = \ln(1 - \varepsilon_t)$ for all pairs. CFBoost (Algorithm 1) uses
# $\alpha^t_k = -\ln(L^t_k + b)$. The final score is the sum of the members' scores, each times its
# $\alpha$.
#
# Our text of the poster has $Z_t$ inside the exponent. We follow Algorithm 2, where it is a
# normaliser. A positive divisor in the exponent would not change which pairs gain on which.

# %% tags=["hide-input"]
page.source(reweight, cfadaboost_update, cfboost_update)

# %% [markdown]
# Boosting is meant to focus on what earlier members got wrong. Take an easy and a hard pair, with
# $L = (0, 1)$. For contrast we add a rule with the opposite sign, $\alpha = \ln 2$.

# %%
rules = {
    "CFAdaBoost": cfadaboost_update,
    "CFBoost, b = 2": partial(cfboost_update, b=2),
    "CFBoost, b = 1/2": partial(cfboost_update, b=exactly("1/2")),
    "opposite sign": partial(reweight, base=2),
}
one_round = {name: History.of(rule, exactly([[0, 1]])) for name, rule in rules.items()}
weights = [(name, *run.weight[-1]) for name, run in one_round.items()]
page.table(
    pd.DataFrame(weights, columns=["rule", "easy pair", "hard pair"]),
    "Weights after one round, from (1/2, 1/2).",
)

# %% [markdown]
# ## The printed bound
#
# :::{prf:theorem} Theorem E.1 of the appendix
# :label: thm-printed-boost
# Let $\varepsilon$ be the smallest $\varepsilon_t$ in $T$ rounds of CFAdaBoost. For every pair,
# $\sum_t \alpha^t L^t_k \le \exp(-\varepsilon^2 T - 1)$.
# :::
#
# The poster makes the like claim for CFBoost. The appendix calls the left side the pair's loss.
#
# **It is empty.** Since $\ln(1 - \varepsilon_t) \le 0$, the left side is never positive, and the
# right side always is. The sum *falls* when a member does worse. The same holds for CFBoost with
# $b \ge 1$, which covers every $b$ that the appendix tries.
#
# **For a real loss it is false.** Let every member have loss $1/2$ on every pair. Any average of
# them has loss $1/2$ too, and one pair and one round suffice. With $b < 1$, $\alpha$ can be
# positive, and then even the printed sum can pass the bound.

# %%
half, quarter = sympy.Rational(1, 2), sympy.Rational(1, 4)
cases = {}
for name, rule, loss, count in [
    ("CFAdaBoost", cfadaboost_update, half, 1),
    ("CFBoost, b = 2", rules["CFBoost, b = 2"], half, 1),
    ("CFBoost, b = 1/2", rules["CFBoost, b = 1/2"], quarter, 4),
]:
    run = History.of(rule, np.full((count, 1), loss))
    bound = sympy.exp(-(min(run.error) ** 2) * count - 1)
    for what, value in {"printed sum": sympy.log(run.growth[0]), "real loss": loss}.items():
        verdict = "holds" if value <= bound else "fails"
        cases[f"{name}, L = {loss}, T = {count}: {what}"] = float(value), float(bound), verdict
table = pd.DataFrame(cases.values(), list(cases), ["value", "bound", "check"])
page.table(table.reset_index(names="case"), "Identical members on one pair, compared by SymPy.")

# %% [markdown]
# **The proof drops the first weight.** Unrolling {eq}`eq-boost` gives
#
# $$
# \exp\Big(\sum_t \alpha^t_k L^t_k\Big) = K\, w^{T+1}_k \prod_t Z_t .
# $$ (eq-unrolled)
#
# The appendix's equation 15 lacks the factor $K$. Here it is for the easy pair above.

# %%
run = one_round["CFAdaBoost"]
unrolled = run.weight[-1, 0] * run.normaliser.prod()
claims = {"without K": (run.growth[0], unrolled), "with K": (run.growth[0], 2 * unrolled)}
page.table(check_exactly(claims), "The right side of equation 15 against its left side.")

# %% [markdown]
# ## What does follow
#
# :::{prf:theorem} The bound, corrected
# :label: thm-boost
# Let $L^t_k \in [0, 1]$, and let $\beta_t$ be at least every $\exp(\alpha^t_k)$ of round $t$. For
# every pair,
#
# $$
# \sum_t \alpha^t_k L^t_k \le \ln K + \sum_t \ln\big(1 + (\beta_t - 1)\,\varepsilon_t\big)
#   \le \ln K + \sum_t (\beta_t - 1)\,\varepsilon_t .
# $$
# :::
#
# :::{prf:proof}
# By convexity, $\beta^L \le 1 + (\beta - 1) L$ on $[0, 1]$, so
# $Z_t \le 1 + (\beta_t - 1)\,\varepsilon_t$. Put this and $w^{T+1}_k \le 1$ into
# {eq}`eq-unrolled`, and take logarithms.
# :::
#
# When $\alpha$ is negative, this bounds the losses from *below*.
#
# - CFAdaBoost has $\beta_t = 1 - \varepsilon_t$, so
#   $\sum_t \lvert\alpha^t\rvert L^t_k \ge \sum_t \varepsilon_t^2 - \ln K$.
# - CFBoost with $b \ge 1$ has $\beta_t = 1/b$, so
#   $\sum_t \lvert\alpha^t_k\rvert L^t_k \ge (1 - 1/b) \sum_t \varepsilon_t - \ln K$.
#
# A constant $\alpha = \eta > 0$ has $\beta_t = e^\eta$, and gives an upper bound:
#
# $$
# \frac1T \sum_t L^t_k \le \frac{e^\eta - 1}{\eta}\, \bar\varepsilon + \frac{\ln K}{\eta T} .
# $$
#
# This is the familiar guarantee of multiplicative weights, and it has the spirit of the
# paper's claim. For small $\eta$ and large $T$, no pair's mean loss is much above the members'
# mean error $\bar\varepsilon$. It does not go to zero, and $\bar\varepsilon$ tends to rise as the
# weights settle on hard pairs.
#
# We check every sequence of 0 and 1 losses on two pairs over three rounds, in fractions. One
# control drops $\ln K$, and the other allows a loss of 2.

# %%
claims = {}
for name, rule in rules.items():
    runs = every_history(rule, pairs=2, rounds=3)
    claims[f"{name}: the corrected bound"] = [max(r.growth) <= r.growth_limit for r in runs]
runs = every_history(cfadaboost_update, pairs=2, rounds=3)
claims["CFAdaBoost: control without ln K"] = [max(r.growth) <= r.growth_limit / 2 for r in runs]
runs = every_history(rules["opposite sign"], pairs=2, rounds=3, worst=2)
claims["opposite sign: control with L = 2"] = [max(r.growth) <= r.growth_limit for r in runs]
page.table(tally(claims), "Sequences in which CFAdaBoost meets ε = 1 are left out.")

# %% [markdown]
# ## With fitted members
#
# Each member is now a small logistic matrix factorisation, fitted to simulated clicks under the
# current weights by the loss below.

# %% tags=["hide-input"]
page.source(cross_entropy, ips_loss)

# %% [markdown]
# Cross-entropy has no upper limit, so for $L$ we take the probability that a member gives to the
# wrong label. The ensemble averages the members' probabilities in proportion to
# $\lvert\alpha\rvert$. That reading favours the paper, since it mends the sign of the final score.

# %%
labels = clicks([World(users, items, 1, per_user, bias, seed=seed + k) for k in range(draws)])
fitted = {
    "CFAdaBoost": boost(cfadaboost_update, labels, rounds, seed),
    "CFBoost": boost(partial(cfboost_update, b=b), labels, rounds, seed),
    "opposite sign": boost(rules["opposite sign"], labels, rounds, seed),
}
first = {name: runs[0] for name, (runs, _) in fitted.items()}
bounds = {name: {"printed bound": run.printed_bound} for name, run in first.items()}
bounds["opposite sign"] = {"corrected bound": first["opposite sign"].corrected_bound}
panels = {name: (run.ensemble_loss, bounds[name]) for name, run in first.items()}
page.figure(
    proof_plots.pair_losses(panels),
    f"The training loss of each of the {users * items:,} pairs in the first world.",
)

# %% tags=["hide-input"]
columns, claims = {}, {}
for name, (runs, scores) in fitted.items():
    measures = []
    for run, score, label in zip(runs, scores, labels, strict=True):
        loss, hard = run.ensemble_loss, run.loss[0] >= np.quantile(run.loss[0], 0.9)
        measures.append(
            {
                "worst pair, first round": loss[0].max(),
                "worst pair, last round": loss[-1].max(),
                "mean loss, last round": loss[-1].mean(),
                "share of pairs above the printed bound": (loss[-1] > run.printed_bound[-1]).mean(),
                "final weight of the first round's hardest tenth": run.weight[-1, hard].sum(),
                "training AUC of Σ α × score": auc((run.alpha * score).sum(axis=0), label.ravel()),
            }
        )
    columns[name] = pd.DataFrame(measures)
    claims[f"{name}: the corrected bound"] = [r.growth.max() <= r.growth_limit for r in runs]
    claims[f"{name}: control without ln K"] = [
        r.growth.max() <= r.growth_limit / (users * items) for r in runs
    ]
    if name != "opposite sign":
        claims[f"{name}: the printed sum is never positive"] = [
            r.signed_sum.max() <= 0 for r in runs
        ]
summary = {
    name: frame.apply(lambda values: "{:.3f} ± {:.3f}".format(*mean_and_error(values)))
    for name, frame in columns.items()
}
page.table(
    pd.DataFrame(summary).reset_index(names="measure"),
    f"Means and standard errors over {draws} worlds. An AUC below 0.5 ranks worse than chance.",
)
page.table(tally(claims), "The bounds in each world.")
worst = {name: frame["worst pair, last round"].mean() for name, frame in columns.items()}
page.say(
    f"The worst pair's loss starts at {columns['CFBoost']['worst pair, first round'].mean():.2f}. "
    f"After {rounds} rounds it is {worst['CFAdaBoost']:.2f} under CFAdaBoost, "
    f"{worst['CFBoost']:.2f} under CFBoost and {worst['opposite sign']:.2f} with the opposite "
    "sign, for which the corrected bound is "
    f"{np.mean([run.corrected_bound[-1] for run in fitted['opposite sign'][0]]):.2f}."
)

# %% [markdown]
# ## For your own data
#
# Before trusting a boosted recommender to help its worst-served users, check that their weights
# do rise. And all of this concerns training loss. A hard pair may be noise, so a lower loss on it
# need not mean better recommendations.
#
# ## Run it again
#
# The defaults take about ten seconds. The cost grows with draws × rounds × pairs.
#
# ```bash
# papermill notebooks/proof_boosting.ipynb rerun.ipynb -p b 0.5 -p rounds 60 -p seed 1
# ```
