# %% [markdown]
# # Does a random split pick the same winner as the future?
#
# CFBoost's tables hold out pairs at random, and so do ours. But a recommender is used on tomorrow. Here
# each of four logs is cut twice: at one time, with the latest tenth held out, and at random.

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

from recsys_book.experiments.beyond import BAYES, BLEND
from recsys_book.experiments.future import LIKES_ONLY, RATED, RECENT, TIME_BLIND, UNTUNED
from recsys_book.experiments.future_run import TREND
from recsys_book.report import chapter, future, page
from recsys_core.auditing import plots
from recsys_core.evaluation.lists import ANY
from recsys_core.evaluation.rankings import NEW

study = chapter.begin(globals())
rankers, sasrec, decays, parts, raters = study.compare(
    "future_rankings", "future_sasrec", "future_decays", "future_parts", "future_ratings"
)
later = future.with_hindsight(future.scores(rankers + sasrec), future.scores(decays))
random = future.scores(rankers, "random")
winners = future.winners(later, random, TIME_BLIND)
if len(winners):
    same, costly = future.agreement(winners)
    page.say(
        f"Among the rankers that know nothing of time, the two cuts pick the same winner on **{same} of {len(winners)}** logs. Trusting the random one costs significantly on **{costly}**."
    )
    page.table(winners, "By NDCG@20. ± is a 95% margin, and ▼ a significant loss.", digits=2)
for rival in (RECENT, future.HINDSIGHT):
    if pairs := future.leads(later, BLEND, rival):
        each = ", ".join(f"{future.percent(*pair)} on {log}" for log, pair in pairs.items())
        page.say(
            f"Against *{rival}*, the NDCG of our time-aware `blend` on the future is **{future.mean_lead(pairs):+.0%}** on average: {each}."
        )
trended = future.scores(rankers, array=TREND)
best = {
    log: (later[log][BLEND], max(own.values(), key=lambda mean: mean.value))
    for log, own in trended.items()
    if BLEND in later[log]
}
if best:
    each = ", ".join(f"{future.percent(*pair)} on {log}" for log, pair in best.items())
    page.say(
        f"Much of that comes from the trend alone. Against the best rival with a trend added, it is {each}."
    )

# %% [markdown]
# ## Every ranker, both ways
#
# Every row of a log is a positive here, whatever its rating. The scores are for the users and items
# that training has; [the data page](../book/data.md) has the cuts.
#
# - *Recent popularity* halves a row's weight for each `half_life` of the log that came after it. The
#   tenth before the cut chooses among seven half-lives. *In hindsight*, the test chooses.
# - The other rankers stop on that same tenth, and are then fitted to the whole past for as long. On the
#   random cut, a random tenth stops or tunes every row, Blend's too.
# - ALS and EASE get six trials, and the rest keep their defaults, with one seed. That is less tuning
#   than in CFBoost's tables. For cost, five of the paper's methods run on ML-1M alone.
# - SASRec is Cornac's, cut down to train in half an hour on one core: 6 epochs on each user's latest
#   100 rows, 20 at a time. Uniform negatives beat its default ones on validation, and nothing else
#   was tuned. It predicts the very next item, and this test reaches years ahead,
#   so its row is no verdict on the method.

# %% tags=["hide-input"]
page.table(
    future.table(later, baseline=RECENT),
    "NDCG@20 on the future. ▲ and ▼ are significantly above and below recent popularity.",
)
page.table(
    future.table(
        {log: {n: v for n, v in own.items() if n != UNTUNED} for log, own in random.items()},
        baseline=BLEND,
    ),
    "NDCG@20 on the random cut. ▲ and ▼ are significantly above and below Blend.",
)
counts = [f"{int(next(iter(own.values())).counts.sum()):,} on {log}" for log, own in later.items()]
page.say(f"Few users come back, so the future's margins are wide. It tests {', '.join(counts)}.")

# %% [markdown]
# ## Would a trend rescue the others?
#
# Blend's lead might come only from knowing what is in fashion. As a control, we add a multiple of each
# item's log recent count to every rival's standardised scores, and tune that multiple on the tenth
# before the cut. The boosters, which have no such pilot run, are left out.

# %% tags=["hide-input"]
page.table(
    future.table(trended, later, BLEND),
    "NDCG@20 on the future, with the trend added. ▲ and ▼ are significantly above and below Blend.",
)

# %% [markdown]
# ## By subgroup
#
# The axes are [CFBoost's four](cfboost_biases.ipynb) and [how busy the time was](beyond_time.ipynb). In
# each fifth we ask whether both cuts have the same best method, and how Blend stands against the best
# other one on the future. That rival is chosen on the test scores, which favours it.

# %% tags=["hide-input"]
fifths = future.fifths([outcome for outcome in rankers if outcome.row.labels["method"] != UNTUNED])
counted = future.by_fifth(fifths, BLEND)
if len(counted):
    total = counted.drop(columns="Log").groupby("Axis", sort=False).sum().reset_index()
    page.table(total, "Fifths, summed over the logs. *Clearly* is at p < 0.05.")
    page.table(counted, "The same for each log", fold=True)
first = fifths.query("cut == 'time' and log == log.iloc[0]")
page.figure(
    plots.by_fifths(first, ["MF", "CFBoost", RECENT, BLEND]),
    f"The future of {first.log.iloc[0]}. {plots.FIFTHS_KEY}",
)

# %% [markdown]
# Users who first appear after the cut have no history, so every ranker gives them the same list: what
# is popular now. Here it is beside what was always popular.

# %% tags=["hide-input"]
new = {
    log: {
        title: own[name]
        for name, title in {"Popularity": "Always popular", BLEND: "Popular now"}.items()
        if name in own
    }
    for log, own in future.scores(rankers, array=NEW).items()
}
if any(new.values()):
    page.table(future.table(new, baseline="Always popular"), "NDCG@20 of new users.")

# %% [markdown]
# ## How Blend uses time
#
# Time is counted in rows: a row's age is the share of the log that came after it. To
# [the model](beyond_rankings.ipynb), a log with times adds:
#
# | Part | What it is |
# |:--|:--|
# | Trends | Each item's rows under three half-lives. One user's $n$ rows of a day count for $1/\sqrt n$ each |
# | Age | That of the item's first row |
# | Absence and stay | The age of the user's last row, and the span of their rows |
# | `latest` | The item's cosine with the user's history, in which the $j$th latest row has the weight $1/j$ |
# | `next` | Votes from the user's 30 latest rows, so weighted, for the items that tend to follow them |
#
# The weights are tuned on the latest tenth, by members that have not seen it. A few rows that are held
# out at random steady them where few users come back. Low ratings count in the trends and in those two
# members. They also give each item a share of positives, and each user the member `disliked`.

# %% tags=["hide-input"]
ablated = future.scores(parts)
liked = (RATED, LIKES_ONLY)
for wanted, baseline, caption in (
    (False, BLEND, "NDCG@20 on the future. ▲ and ▼ are significant changes from the first row."),
    (
        True,
        LIKES_ONLY,
        "The same where only high ratings are positives. Marks are against the last row.",
    ),
):
    rows = {
        log: {n: v for n, v in own.items() if (n in liked) == wanted}
        for log, own in ablated.items()
    }
    if any(rows.values()):
        page.table(future.table(rows, baseline=baseline), caption)

# %% [markdown]
# These parts were chosen on validation, and we have left them so. The test does not bear all of them out:
# `next` earns nothing here, and low ratings help on some logs and hurt on others.
#
# The two cuts ask different questions, and one list cannot answer both. So without `valid`, Blend keeps
# a second set of weights, tuned on the random rows, for [`at="any"`](../book/lists.md). Scored on the
# random cut, its usual lists for the future can be far worse than those:

# %% tags=["hide-input"]
any_time = future.scores(rankers, "random", ANY)
both = {
    log: {'`at="any"`': any_time[log][UNTUNED], "For the future": own[UNTUNED]}
    for log, own in random.items()
    if UNTUNED in own
}
if both:
    page.table(future.table(both, baseline='`at="any"`'), "NDCG@20 on the random cut.")

# %% [markdown]
# ## Lists from a history
#
# We fit Blend without a fifth of the users, or without the latest 2% of the past, and hand it those
# rows as a `history`. The refit has every row, and so also knows the newest items and trends, which
# matters most on Amazon.

# %% tags=["hide-input"]
served = study.survey("future_histories")
page.table(future.histories(served), "NDCG@20 on the future, for the users in the history.")

# %% [markdown]
# ## Future ratings
#
# [Our rating model](beyond_ratings.ipynb) won on test rows from the training period. Here it predicts the
# ratings after the cut, for known users and items. Each rival gets a search of 20 trials, on a random tenth of
# the past. The strongest rival of that chapter, myFM, was not run here.

# %% tags=["hide-input"]
if errors := future.errors(raters):
    page.table(
        future.table(errors, baseline=BAYES),
        "RMSE on the future. ▲ and ▼ are significantly higher and lower errors than Bayes's.",
    )

# %% [markdown]
# ## How it was designed
#
# Blend's use of time was chosen from about a hundred variants, on three cuts within the first nine
# tenths of these same logs. A simple prototype had been scored on the last tenth before, and it set the
# direction. The final design was scored once.
#
# ## Run it again
#
# ```bash
# papermill notebooks/beyond_future.ipynb rerun.ipynb -p datasets Amazon -p methods Blend -p retrain True
# ```

# %% tags=["hide-input"]
chapter.cost(rankers, sasrec, decays, parts, raters)
