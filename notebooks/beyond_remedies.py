# %% [markdown]
# # What does work?
#
# Weights that are learned from the log alone seldom help. Here they meet three other remedies for
# selection bias: weights that are given, learning from who rated what, and a small randomised sample.
# Every test is on rows that the selection did not touch.

# %% tags=["parameters", "hide-cell"]
profile = "paper"  # quick, paper or full
datasets = None  # names or paths of logs, which are thinned by rating; None is the experiment's own
methods = None  # row labels to keep
backbones = None
seeds = None  # a number of draws of the sample
overrides = {}  # hyper-parameters to fix
retrain = False
results = None  # a folder of records
jobs = 1
scheduler = None  # the address of a Dask scheduler

# %% tags=["hide-input"]
from recsys_book.experiments.remedies import BAYES, CORRECTED, PLAIN
from recsys_book.report import beyond, chapter, comparison, page, remedies

study = chapter.begin(globals())
outcomes, fair, sized = study.compare(
    "beyond_remedies", "beyond_remedy_controls", "beyond_sample_sizes"
)
frame, controls = remedies.tidy(outcomes), remedies.tidy(fair)
page.say(
    "Against the same backbone with no remedy:\n\n"
    f"- With **learned weights**, {comparison.tally(frame[frame.method.str.endswith('learned')])}.\n"
    f"- With **given weights**, {comparison.tally(frame[frame.method.str.endswith('given')])}.\n"
    f"- With **weights from a sample**, {comparison.tally(frame[frame.method.str.endswith('from the sample')])}.\n"
    f"- With **a likelihood that the sample corrects**, {comparison.tally(frame[frame.method == CORRECTED])}."
)
if len(best := remedies.against_the_best(frame)):
    page.table(
        best, "Test MSE of Bayes, before and after its correction, and of the best other row."
    )
    page.say(comparison.KEY.format("that row"))

# %% [markdown]
# ## Three logs with a known truth
#
# | Log | Its selection | The unbiased rows | The given propensities |
# |:--|:--|:--|:--|
# | Coat | Users chose 24 coats each | 16 random coats each | Learned and published by its authors, so not true |
# | ML-1M | We keep four fifths, and then ratings of 1 to 5 with chances 0.1, 0.15, 0.3, 0.6 and 1 | The other fifth | Those chances |
# | Simulator | Popularity, taste and time, at [a bias of 1](cdtr_when.ipynb) | As many uniform cells as the log has rows | The true ones |
#
# The sample is a random 5% of the unbiased rows, and the other 95% are the test. Each figure is a mean
# over 10 draws, or 3 for TimeSVD++ on ML-1M. Every row is one call of [`fit`](../book/debiasing.md).
# TimeSVD++ gets a search of 20 trials in each draw, on the sample where it has one and otherwise on a tenth
# of the log. Bayes is not searched.
#
# On ML-1M, "unbiased" means only that our thinning is undone: these are still films that people chose.
# That selection depends on the rating alone, which is just what the sample's two remedies assume. Learned
# propensities see no rating and aim at all films, so this log is hard on them. The other two logs make no
# such assumption.
#
# ## Every remedy

# %% tags=["hide-input"]
page.table(remedies.table(frame), "Test MSE of each remedy.")
page.say(comparison.key(frame, "the same backbone's plain row"))
for row in frame[(frame.dataset == "Coat") & (frame.method == CORRECTED)].outcome:
    page.say(
        "Coat's test keeps the pairs that its log has too, as published work does. There the corrected "
        f"Bayes scores **{row.mean('MSE'):.3f}**, against a printed 1.093 for MF-IPS and 0.990 for MF-DR-JL "
        "(Wang et al. 2019, which we saw second-hand). Those pairs flatter every method: "
        f"without them it scores {row.mean('MSE of new pairs'):.3f}."
    )

# %% [markdown]
# Three rows are controls on the sample's use. *Tuned on the sample* only searches and stops on it. *With
# the sample as rows* appends it to the log. *Shifted* subtracts the model's mean error on it from every
# prediction. *Without exposure* is Bayes with priors that ignore who rated what.
#
# ## Correcting the likelihood
#
# Weighting trains on fewer effective rows. The alternative is to model the log as it is, and undo the
# selection afterwards. Say that a rating of level $k$ enters the log at a rate $s_k$. [Bayes](beyond_ratings.ipynb)
# learns that level's chance $q_k$ among logged rows, so for an item drawn at random it is
#
# $$
# p_k \propto q_k / s_k, \qquad -\log s_k = a_k + v_k\,(b_0 + b \cdot x).
# $$ (eq-correction)
#
# Here $v_k$ is the level's rating. The clues $x$ let the selection differ between pairs. They are the
# expected rating, the gap between the two chains, and how near the user and the item lie in two
# embeddings of who rated what.
#
# 1. Bayes is fitted to the log, and predicts the sample, which it has not seen.
# 2. The sample gives $a$ and $b$, as a posterior mean over priors of several widths. One of those says that
#    there is no selection, so a sample that shows none changes little.
# 3. The sample's rows are added, offset by the selection's mean effect. The chains run on for as long
#    again, new ones run from the start, and the two are averaged.
#
# The whole distribution is corrected, and so the intervals are too.

# %% tags=["hide-input"]
rows = frame[(frame.backbone == BAYES) & frame.method.isin([PLAIN, CORRECTED])]
if len(rows):
    shown = beyond.coverage(list(rows.outcome)).drop(columns="Split")
    shown.insert(0, "Bayes", list(rows.method))
    shown.insert(0, "Data", list(rows.dataset))
    page.table(shown, "Test ratings inside the interval (the promised share), and its mean width.")

# %% [markdown]
# ## How many rows?
#
# Here the test is a fixed half of the unbiased rows, and each sample is drawn from the other half.

# %% tags=["hide-input"]
draws = remedies.by_size(sized)
if len(draws):
    page.figure(
        remedies.sizes(draws),
        "Test MSE by the size of the sample. A band runs from the best draw to the worst: of 10, or on ML-1M of 5 for Bayes and 2 for TimeSVD++.",
    )
page.say("\n".join(f"- {line}" for line in remedies.enough(draws)))

# %% [markdown]
# ## If there is no selection
#
# A remedy should do no harm where it is not needed. These logs are as large as those above, but ML-1M is
# thinned at random, and the simulator has no bias. Their plain rows also show what removing the
# selection altogether would give. Any gain of the corrected Bayes here comes from the added rows and the
# further chains, and the tables above include that gain too.

# %% tags=["hide-input"]
if len(controls):
    page.table(remedies.table(controls), "Test MSE with nothing to correct.")

# %% [markdown]
# ## Advice
#
# This follows from the book's recorded runs; it does not change with this page's parameters.
#
# 1. **Decide which error you care about.** If you will predict the rows that people go on to choose, the
#    log is already the right sample. Do not correct it.
# 2. **Learn from who rated what.** It needs nothing but the log, and it gained on all three. The default
#    model does it.
# 3. **Collect about 300 randomised ratings, and correct the likelihood.** By then every draw gained, on
#    every log. With 30, it gained nothing on Coat, where a draw could do harm. Larger samples go on helping,
#    since the model learns from their rows too. Where there was no selection, it did no harm.
# 4. **With any other model, at least subtract its mean error on the sample.** For Bayes that gave about half
#    of the correction's gain on Coat, and most of it on the other logs. For TimeSVD++ it scored better than
#    weights from the sample on two logs, and close on the third.
# 5. **If you log propensities, weight by them.** They helped on all three logs, with little to choose
#    between IPS and DR. But they beat Bayes with no remedy only on ML-1M, where the rating alone selects.
# 6. **Expect little from learned weights.** Here they gained once, and they hurt on the simulator. They do
#    help [a model that is too small for its data](cdtr_when.ipynb). If you use them, keep them mild: the
#    `tempered` estimator [risks little and gains little](cdtr_table1.ipynb).
# 7. **Keep some randomised rows to test on.** Without them you cannot see a gain, and
#    [an estimate of the ideal loss](../book/ideal-loss.md) is only as good as its propensities.
#
# ## How the correction was designed
#
# We compared about forty variants on other simulated worlds, and on other thinnings of ML-1M,
# ml-latest-small and Amazon. All three logs here get one configuration, but we saw their tests for three
# forms of step 3. New chains alone did better on Coat, and the first chains alone on ML-1M. That led us to
# try their average, which we kept because it did well on all five kinds of design log.
#
# Earlier prototypes had been scored on Coat, and suggested the clue from who rated what; Bayes itself was
# designed with ML-1M and Coat in view. Putting the selection inside the Gibbs chain, even at the true rates,
# mixed more slowly and was not kept. The weighted rows had no such design effort, and had a search in its
# place.
#
# ## Run it again
#
# ```bash
# papermill notebooks/beyond_remedies.ipynb rerun.ipynb -p datasets Coat -p backbones Bayes -p retrain True
# ```

# %% tags=["hide-input"]
chapter.cost(outcomes, fair, sized)
