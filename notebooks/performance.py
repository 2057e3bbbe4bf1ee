# %% [markdown]
# # How fast is it?
#
# Is the package faster than other libraries at the same accuracy, and does it scale?

# %% tags=["parameters", "remove-cell"]
results = None  # a folder of records

# %% tags=["remove-input"]
from recsys_book.experiments.records import Store
from recsys_book.report import chapter, page, timings

chapter.begin(globals())
duels, (rows, machine) = timings.duels(), timings.read("interfaces")
same = duels[duels.same]
page.say(
    f"Where a peer has the same model, ours is at least twice as fast in **{(same.speedup >= 2).sum()} of {len(same)}** "
    f"comparisons, and slower in **{(same.speedup < 1).sum()}**. These timings are from {machine}."
)

# %% [markdown]
# ## Time to equal accuracy
#
# Each library has its own process and two threads; Surprise can use only one. A peer tries a few
# settings on validation. Each side then gets its fastest setting that comes within 0.1% of the
# peer's best RMSE, or 0.5% of its best NDCG; ours gets its longest run if none does. The two run in
# turn, five times, after one run off the clock. A fit of over 5 s is timed only that once. Times
# are medians, and start from each library's own prepared data. Peak memory is the whole process's.
#
# The peers' settings come from small searches, and we know our own models better. Repeated runs on
# a shared machine can differ by a factor of two, so read the ratios loosely.

# %% tags=["remove-input"]
for data, metric in (("ML-1M", "RMSE"), ("CDs & Vinyl", "NDCG@20")):
    page.table(
        timings.duel_table(same[same.data == data]),
        f"{data}: the peer's figure, then ours. The score is {metric}.",
        digits=1,
    )
page.table(
    timings.duel_table(duels[~duels.same]),
    "Our other models at fixed settings, with a peer as the yardstick. DR-UM's one run also imports torch and learns the propensities.",
    digits=2,
)
settings = duels[["peer", "peer_settings", "settings"]].replace("[{}']", "", regex=True)
page.table(
    settings.set_axis(["Peer", "Its settings", "Ours"], axis=1),
    "The settings that were timed",
    fold=True,
)

# %% [markdown]
# ## Ten times the rows
#
# The smaller log is ML-1M. The larger has each of its users ten times over, and each item split at
# random into three. So `recommend` ranks 30 times as many cells. `predict` is asked for every row.

# %% tags=["remove-input"]
scaled = rows.dropna(subset="peak_gb")
seconds, memory = timings.by_log(scaled), timings.by_log(scaled, "peak_gb")
growth = (
    seconds.add_suffix(", s")
    .assign(Growth=seconds.iloc[:, 1] / seconds.iloc[:, 0])
    .join(memory.add_suffix(", GB"))
)
page.table(growth.reset_index(), "Through Python, each job in a fresh process.", digits=2)

# %% [markdown]
# Weighted fits scale worst. At 10 million rows, expect DR-UM to take ten minutes.
#
# In this section and the next, `blend` and the audit were timed without their use of time. With it, expect
# `blend`'s lists, and an audit, to take longer.
#
# ## Through each interface
#
# The tiny log has 1,600 rows. The own log is MovieLens's `ml-latest-small`, with 100,836, on which
# nothing was tuned. A first run compiles its kernels, and later runs load them. The papermill
# chapter audits two more methods than the command does.

# %% tags=["remove-input"]
for interface in ("Shell", "Shell, first run"):
    page.table(
        timings.by_log(rows[rows.interface == interface]).reset_index(),
        f"{interface}: seconds for the whole command.",
        digits=1,
    )
small = rows[(rows.interface == "Python") & rows.peak_gb.isna()]
page.table(
    timings.by_log(small).reset_index(),
    "Python, warm: seconds for every model and estimator",
    digits=3,
    fold=True,
)
page.say(
    f"All the records of the `paper` profile sum to **{sum(r['seconds'] for r in Store.at(results)) / 3600:.1f} hours** on one core."
)

# %% [markdown]
# The compiled kernels use at most two threads; for more, run experiments in [several processes or
# on a cluster](../book/cluster.md). The torch models take a `device`, but we have not tested one
# other than the CPU.
#
# ## Run it again
#
# This installs the peers in an environment of their own, and takes about 45 minutes. `LOG` is
# optional. Single duels and jobs can be timed again, as each script in `benchmarks/` says, so only a
# peer and the rows beside it are sure to come from one run.
#
# ```bash
# make bench LOG=ratings.csv
# ```
