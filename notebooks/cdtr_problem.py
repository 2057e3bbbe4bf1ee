# %% [markdown]
# # What is wrong with a log of ratings?
#
# People choose what to rate, and when. How far does that leave a log from the evenly spread one
# that a model should be judged on?

# %% tags=["parameters", "hide-cell"]
profile = "paper"  # quick uses the simulator
datasets = None  # names or paths of logs; None is the paper's three
retrain = False
results = None  # a folder of records
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
import pandas as pd

from recsys_book.report import chapter, comparison, data_plots, page

study = chapter.begin(globals())
skew = data_plots.survey_frame(study.survey("cdtr_table4"))
bins = skew[skew.time == "S1"]
shares = [
    f"{line.item_share[10]:.0%} and {max(line.time_share):.0%} in {line.dataset}"
    for line in bins.itertuples()
]
page.say(
    "With no skew, a tenth of the items would hold 10% of the rows, and each of seven time bins "
    f"14%. **The most popular tenth and the busiest bin hold {'; '.join(shares)}.**"
)

# %% [markdown]
# ## Where the skew comes from
#
# CDTR, *Causally Debiased Time-aware Recommendation*, describes a log with four variables: the user
# $U$, the item $V$, the time $T$ and the rating $R$. The rating depends on the other three. In a
# log, the user also picks the item, and both affect the time.

# %% tags=["hide-input"]
page.figure(
    data_plots.causal_graphs(),
    "The causal graphs of the paper's Figure 2. Dotted edges are those that a weight cuts.",
)

# %% [markdown]
# What we want is a low error $\delta$ on *every* user, item and time, as if graph (b) had made the
# data. That is the ideal loss:
#
# $$
# L_\text{ideal} = \frac{1}{|U|\,|V|\,|T|} \sum_{u,v,t} \delta\big(f(u,v,t),\, r_{uvt}\big).
# $$ (eq-ideal-loss)
#
# Plain training minimises the mean error over the log instead. CDTR weights each row by one over
# $p(v \mid u)$ and one over $p(t \mid u, v)$, which turns graph (a) into (c) and then (d).
#
# ## The skew in real logs
#
# The paper's Figure 1 is a sketch of one viewer. Here are its two skews, measured. Time becomes one
# of seven ids, in two ways: **S1** cuts the log's span into equal bins, and **S2** takes the
# weekday.

# %% tags=["hide-input"]
page.figure(data_plots.skew(skew), "Share of rows by item popularity, time bin and weekday.")
page.table(
    pd.DataFrame(
        {
            "Data": skew.dataset,
            "Time": skew.time,
            "Top tenth of items, %": [100 * share[10] for share in skew.item_share],
            "Busiest time id, %": [100.0 * max(share) for share in skew.time_share],
            "User's own busiest id, %": 100.0 * skew.busiest_time,
            "Rating, rare items": [1.0 * fifths[0] for fifths in skew.rating_by_popularity],
            "Rating, popular items": [1.0 * fifths[-1] for fifths in skew.rating_by_popularity],
        }
    ),
    "Shares of the rows, and the mean rating in the bottom and top fifth of rows by popularity.",
    digits=2,
)

# %% [markdown]
# The column for a user's own busiest id matters later. Where most of a user's rows share one time
# id, the few others get enormous time weights.
#
# ## Table 4: our data and theirs

# %% tags=["hide-input"]
names = ["users", "items", "interactions", "sparsity_pct"]
printed = comparison.published("cdtr_table4")
both = pd.concat([bins.assign(source="ours"), printed.assign(source="printed")])
both = both[both.dataset.isin(bins.dataset)].sort_values("dataset", kind="stable")
page.table(
    both[["dataset", "source", *names]].set_axis(
        ["Data", "Source", "Users", "Items", "Ratings", "Empty cells, %"], axis=1
    ),
    "The size of each data set.",
    digits=2,
)

# %% [markdown]
# We have all of ML-1M; the printed counts of users and items are each one higher, as a padding id
# would make them. For Amazon and Food we have only the rows in the authors' released validation and
# test files. [The data page](../book/data.md) gives the recipes, and says what they can decide.
#
# ## Run it again
#
# This takes a few seconds for each data set, and accepts the path of your own log.
#
# ```bash
# papermill notebooks/cdtr_problem.ipynb rerun.ipynb -p datasets ML-1M -p retrain True
# ```
