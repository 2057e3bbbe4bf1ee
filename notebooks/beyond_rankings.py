# %% [markdown]
# # Can the tail gain at no cost to the head?
#
# [CFBoost's gain](cfboost_ablation.ipynb) comes from averaging and from a popularity correction.
# How far do those two ideas go when each is done on purpose?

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
from recsys_book.report import beyond, chapter, page, ranking_plots, subgroups

study = chapter.begin(globals())
others, ours, dial, parts = study.compare(
    "cfboost_subgroups", "beyond_rankings", "beyond_dial", "beyond_members"
)
frame = subgroups.tidy(others + ours)
rivals = {"CFBoost": subgroups.CFBOOST, "Tuned CFBoost": subgroups.TUNED}
gains = {name: subgroups.versus(frame, [label], "Blend") for name, label in rivals.items()}
lines = []
for data, rows in gains["CFBoost"].groupby("dataset", sort=False):
    overall = rows[rows.group == "overall"].gain
    lines.append(
        f"- On {data} it changes NDCG by **{overall.iloc[0]:+.1f}%** and MDG by **{overall.iloc[-1]:+.1f}%**. It {subgroups.tally(rows)}."
    )
if lines:
    page.say(
        "Our ranker, `blend`, has one configuration for every log. Against our CFBoost:\n\n"
        + "\n".join(lines)
    )

# %% [markdown]
# ## Six unlike members
#
# | Member | Its score for a user and an item |
# |:--|:--|
# | `ridge` | A non-negative ridge regression of the item on its 150 nearest items |
# | `cosine` | The item's summed cosines with the user's items, among those same neighbours |
# | `als` | Weighted least squares with 192 factors |
# | `broad` | The cosine of the same model's vectors, with 32 factors |
# | `svd` | The cosine in a degree-normalised SVD of rank 64 |
# | `contrast` | The cosine under a softmax loss with a margin, as in BC Loss |
#
# None holds an items × items array. The log-odds $s_{ui}$ of a hit are a quadratic in the six
# scores and the item's log count, with slopes that vary with the user's count. Its 42 weights are
# tuned on validation positives, by the likelihood of a softmax over items. No member sees those
# positives. Without validation rows, a tenth of the log tunes the weights, and the members then
# finish on all of it.
#
# ## One dial
#
# A hit adds about $1 / \sqrt{n_u}$ to a user's NDCG, and $1 / n_i$ to an item's MDG. To maximise
# NDCG plus a multiple of MDG, rank by the chance of a hit times its worth:
#
# $$
# s_{ui} + \ln\Big(1 + \texttt{tail} \cdot h_i\, \frac{\sqrt{n_u / \tilde n_u}}{n_i / \tilde n_i}\Big).
# $$ (eq-dial)
#
# The tildes are medians. Rare items thus go mostly to active users, whose lists lose least. We set
# $h_i$ to 1.6 in the most popular fifth and 1 elsewhere, so that the head does not pay for the
# tail. The default `tail` is 1, and 0 ranks by the chance alone.

# %% tags=["hide-input"]
everything = subgroups.tidy(others + ours + dial)
page.figure(
    beyond.frontiers(everything),
    "NDCG against MDG as the dial runs from 0 to 16, beside the other methods. Up and to the right is better.",
)
for data, rows in subgroups.key_figures(everything).groupby("dataset", sort=False):
    page.table(
        subgroups.wide(rows.assign(printed=float("nan")), columns="figure"),
        f"The points for {data}",
        fold=True,
    )

# %% [markdown]
# ## By subgroup
#
# Our data sets are stand-ins, so these are comparisons with our own runs of CFBoost, and not with
# its printed digits.

# %% tags=["hide-input"]
for name, table in gains.items():
    if len(table):
        page.table(
            subgroups.gain_table(table, printed=False).replace(", [A-Za-z].*", "", regex=True),
            f"Blend's gain over {name}, in percent. ▲ and ▼ are significant (p < 0.05).",
        )
shown = frame[frame.method.isin(["MF", "ALS", *rivals, "Blend"])]
for data, rows in shown.groupby("dataset", sort=False):
    ranking_plots.fifths(rows, f"{data}.")

# %% [markdown]
# On KuaiRec, the released temperature gives up half of CFBoost's NDCG to show items from the middle
# of the catalogue. Blend's default does not follow it there, and trails in those groups. On
# validation, matching most of them cost a third of Blend's NDCG, which we judged a bad default.
#
# ## Which parts matter

# %% tags=["hide-input"]
ablated = subgroups.key_figures(subgroups.tidy(parts)).assign(printed=float("nan"))
for data, rows in ablated.groupby("dataset", sort=False):
    page.table(subgroups.wide(rows, columns="figure"), f"{data}: each variant, ± a 95% margin.")

# %% [markdown]
# The fastest setting is the `ridge` member alone, with no tuning and no bonus. [The performance
# chapter](performance.ipynb) times it.
#
# ## How it was designed
#
# We compared several dozen variants on validation positives: members, their settings, linear, quadratic
# and neural blends, and forms of the bonus. The test sets were scored in one round, after the
# design was fixed. Nine further variants were then tried on validation, and none was adopted. Blend
# tunes more numbers on validation than any baseline does, and the same three data sets served for
# design and for test.
#
# ## Run it again
#
# ```bash
# papermill notebooks/beyond_rankings.ipynb rerun.ipynb -p datasets Yelp -p methods Blend -p retrain True
# ```

# %% tags=["hide-input"]
chapter.cost(ours, dial, parts)
chapter.live("blend", "beyond_live")
