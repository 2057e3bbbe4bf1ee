# %% [markdown]
# # How does our ranker stand on the public leaderboards?
#
# Elsewhere in this book we ran every rival ourselves. Here the rivals were run by people who
# wanted them to win, on two splits that anyone can download.

# %% tags=["parameters", "hide-cell"]
profile = "paper"  # quick uses the simulator
datasets = None  # names or paths of logs; None is the leaderboards' own
retrain = False
results = None  # a folder of records
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
from pathlib import Path

import pandas as pd

from recsys_book.report import chapter, comparison, page
from recsys_core.evaluation.summary import group_mean

study = chapter.begin(globals())
records, printed = study.survey("beyond_leaderboards"), comparison.published("leaderboards")
tables, lines = {}, []
for record in records:
    name, metrics = Path(record["spec"]["data"]["name"]).name, record["metrics"]
    ours = [
        (
            f"**Blend, {way}**",
            *(metrics[f"{way}|{figure}"] for figure in ("Recall", "NDCG")),
            f"measured; NDCG ±{group_mean([sums]).margin:.4f}",
        )
        for way, sums in record["arrays"].items()
    ]
    theirs = printed[printed.dataset == name].drop(columns="dataset")
    rows = [(*row[:3], f"printed in {row[3]}") for row in theirs.to_numpy()]
    tables[name] = pd.DataFrame(
        [*ours, *rows], columns=["Method", "Recall@20", "NDCG@20", "Source"]
    )
    if len(theirs):
        gains = {
            way: [100 * (metrics[f"{way}|{n}"] / theirs[n].max() - 1) for n in ("Recall", "NDCG")]
            for way in ("default", "tail = 0")
        }
        lines.append(
            f"- On {name}, Recall is **{gains['default'][0]:+.1f}%** and NDCG **{gains['default'][1]:+.1f}%**. "
            f"With `tail=0` they are {gains['tail = 0'][0]:+.1f}% and {gains['tail = 0'][1]:+.1f}%."
        )
if lines:
    page.say(
        "The default `blend`, against the best printed figure that we found:\n\n" + "\n".join(lines)
    )
for name, table in tables.items():
    page.table(table, f"{name}. ± is a 95% margin over users.")

# %% [markdown]
# ## The test
#
# `fit` gets every pair outside the split's test file and no validation rows, so it holds out its own.
# Each user's list is drawn from all items but their own, and both figures are means over users.
# [The model](beyond_rankings.ipynb) has one configuration, the same as everywhere in this book.
#
# ## What this does not show
#
# - The printed rows come with no margins, and we did not rerun them. Each source is a GitHub
#   repository at the commit named. BSPM's row is from NESCL's table, and not from its own authors.
# - These are the best rows that we could find and open. There may be better ones, above all on
#   AmazonCDs_m1, where we have only one.
# - Blend is an ensemble, and the others are single models. Its features were chosen on validation rows
#   of these two logs, and an earlier design had been scored on their tests.
# - Both splits are random, and [a random split hides what time is worth](beyond_future.ipynb).
#
# ## Run it again
#
# ```bash
# papermill notebooks/beyond_leaderboards.ipynb rerun.ipynb -p datasets Gowalla -p retrain True
# ```

# %% tags=["hide-input"]
seconds = sum(record["seconds"] for record in records)
page.say(f"On one core, the fits and two sets of lists for each took {seconds:.0f} s in all.")
