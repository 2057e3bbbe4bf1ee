# %% [markdown]
# # Do the two papers help each other's groups?
#
# CDTR worries about rare times, and CFBoost about rare users and items. With time as a fifth axis,
# we can ask whether CDTR's weights help CFBoost's groups, and whether our ranker helps at quiet
# times.

# %% tags=["parameters", "hide-cell"]
path = None  # your own log; None is ML-1M
profile = "paper"  # quick uses the simulator
retrain = False
results = None  # a folder of records
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
import pandas as pd

from recsys_book.report import chapter, page
from recsys_core.auditing import plots
from recsys_core.auditing.findings import WHO, Findings
from recsys_core.evaluation.subgroups import TIME

study = chapter.begin(globals() | {"datasets": path})
(record,) = study.survey("beyond_audit")
found = Findings(record["about"], record["arrays"])
errors = found.lowest("error", "TimeSVD++")
gains = found.lowest("gain", "CFBoost")
if len(errors):
    signs = errors[errors.method.isin(["IPS", "DR-UM"]) & (errors.axis != TIME)].sign
    page.say(
        f"In CFBoost's four lowest groups, IPS and DR-UM lower the RMSE significantly in **{(signs < 0).sum()} of {len(signs)}** comparisons and raise it in **{(signs > 0).sum()}**."
    )
quiet = [
    f"**{line.change:+.1f}%** (±{line.margin:.1f}) against {rival}"
    for rival in ("CFBoost", "MF")
    for line in found.lowest("gain", rival)
    .query("method == 'Blend' and axis == @TIME")
    .itertuples()
]
if quiet:
    page.say(f"At the quietest times, Blend's score changes by {', and by '.join(quiet)}.")

# %% [markdown]
# ## The fifth axis
#
# The log's span is cut into 100 equal periods. A held-out row's *busyness* is the number of
# training rows in its period, and the rows are cut into fifths by that. A positive's score is its
# discounted gain in the user's list, or 0 if it is not there.
#
# These runs are [an audit](audit.ipynb) of the whole log: its random split and one seed, with
# default settings. The three TimeSVD++ rows each choose between two learning rates, which is less
# tuning than in Table 1, and CFBoost has the released temperature.

# %% tags=["hide-input"]
for changes, caption in (
    (
        errors,
        "Change in RMSE against TimeSVD++ in each lowest fifth, in percent. Below zero is better.",
    ),
    (
        gains,
        "Change in each lowest fifth's score against CFBoost, in percent. Above zero is better.",
    ),
):
    if len(changes):
        cells = [f"{line.change:+.1f} ±{line.margin:.1f}" for line in changes.itertuples()]
        table = changes.assign(cell=cells, who=changes.axis.map(WHO).str.capitalize()).pivot_table(
            "cell", "method", "who", "first", sort=False
        )
        page.table(pd.DataFrame(table).reset_index(names="Method"), f"{caption} ± is a 95% margin.")
timed = pd.concat(found.groups(kind) for kind in ("error", "gain")).query("axis == @TIME")
if len(timed):
    page.figure(
        plots.by_fifths(timed.assign(title=timed.metric)),
        f"Ratings and lists, from quiet times to busy ones. {plots.FIFTHS_KEY}",
    )

# %% [markdown]
# The people who rate at quiet times are mostly long-standing users with many held-out items, who
# compete for the same 20 places. So compare methods within a fifth, and read differences between
# fifths with care.
#
# ## Run it again
#
# ```bash
# papermill notebooks/beyond_time.ipynb rerun.ipynb -p retrain True
# ```

# %% tags=["hide-input"]
page.say(f"On one core this took {record['seconds']:.0f} s.")
