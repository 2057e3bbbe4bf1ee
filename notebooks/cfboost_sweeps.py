# %% [markdown]
# # How much do b, T and J matter?
#
# The appendix sweeps CFBoost's offset b, its number of rounds T and its number of negative
# samplings J. It also follows the loss of single users and items, and cuts the fifths into finer
# groups.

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
from recsys_book.report import chapter, page, ranking_plots, subgroups

study = chapter.begin(globals())
swept, others = study.compare("cfboost_sweeps", "cfboost_fine")
frame = subgroups.tidy(swept)
SYMBOLS = {"b": "b", "rounds": "T", "samplings": "J"}
headline = subgroups.key_figures(frame)
lines = []
for (data, name), rows in headline.groupby(["dataset", "swept"], sort=False):
    ndcg, tail = (rows[rows.figure == figure].value for figure in ("NDCG@20", "Unpopular items"))
    lines.append(
        f"- As **{SYMBOLS[name]}** goes from {rows['at'].min():g} to {rows['at'].max():g} on {data}, "
        f"NDCG goes from {ndcg.iloc[0]:.4f} to {ndcg.iloc[-1]:.4f}, and the unpopular items' MDG "
        f"from {tail.iloc[0]:.4f} to {tail.iloc[-1]:.4f}."
    )
page.say("\n".join(lines))

# %% [markdown]
# ## The three sweeps
#
# Each point is a whole fit of the released reading, with one seed. No members are shared between
# points, since b and J both enter the sample weights.
#
# In the released prediction rule, a pair with the error $L$ has a weight in proportion to
# $(1 + L/b)^{-1000}$, which is close to $e^{-1000 L / b}$. So $b$ acts as a temperature: a smaller
# one sharpens the correction.

# %% tags=["hide-input"]
for name, rows in headline.groupby("swept", sort=False):
    ranking_plots.sweep(frame[frame.dataset == frame.dataset[0]], name, SYMBOLS[name])
    rows = rows[rows.dataset == frame.dataset[0]].assign(printed=float("nan"))
    rows[SYMBOLS[name]] = rows["at"].map("{:g}".format)
    page.table(
        subgroups.wide(rows, SYMBOLS[name], "figure"), f"The sweep of {SYMBOLS[name]}", fold=True
    )

# %% [markdown]
# ## The loss over rounds
#
# The paper's theory speaks of a training loss that falls with every round, and [the proof
# chapter](proof_boosting.ipynb) checks that claim. Here is each member's own training loss, for
# four users and four items that span the range of counts.

# %% tags=["hide-input"]
longest = max(swept, key=lambda outcome: outcome.settings["rounds"])
ranking_plots.errors_by_round(longest)
epsilon = longest.finals[0]["arrays"]["epsilon"]
page.say(
    f"The weighted mean of the pair error is {epsilon[0]:.5f} in the first round and "
    f"{epsilon[-1]:.5f} in round {len(epsilon)}; it stays between {min(epsilon):.5f} and "
    f"{max(epsilon):.5f}."
)

# %% [markdown]
# ## Fine-grained groups
#
# Users are cut into 200 equal groups on each axis, and items into groups of about 50. These are the
# first seed's scores. Groups this small are noisy, so a count of wins is not a test.

# %% tags=["hide-input"]
for data, rows in subgroups.fine_groups(others).groupby("dataset", sort=False):
    ranking_plots.fine(rows)
    page.table(subgroups.win_counts(rows), f"{data}: the number of groups that each method wins.")

# %% [markdown]
# ## Run it again
#
# ```bash
# papermill notebooks/cfboost_sweeps.ipynb rerun.ipynb -p profile quick
# ```
#
# [Rerunning the book](../book/rerun.md) explains the parameters.

# %% tags=["hide-input"]
chapter.cost(swept, others)
chapter.live("sweeps", "cfboost_live")
