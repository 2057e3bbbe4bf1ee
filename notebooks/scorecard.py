# %% [markdown]
# # The scorecard
#
# Which claims of the two papers hold? Each row below has its own link, so that it can be cited.

# %% tags=["parameters", "remove-cell"]
results = None  # a folder of records

# %% tags=["remove-input"]
from importlib.metadata import version

from recsys_book.report import chapter, page
from recsys_book.scorecard import cdtr, cfboost, table

study = chapter.begin(globals())
papers = {"CDTR": cdtr.claims(study), "CFBoost": cfboost.claims(study)}
page.table(
    table.totals(papers),
    f"Verdicts of release {version('recsys-core')}. Claims differ in weight, so these counts are not a grade.",
)

# %% [markdown]
# ## CDTR
#
# *Causally Debiased Time-aware Recommendation.* We read the anonymous submission to WWW 2024, and
# the code at commit 95b3f55; not the published paper. Its section 5.3 calls S1 weekdays, while
# section 5.1 and the released files make it seven bins; we follow those.

# %% tags=["remove-input"]
page.table(table.table("cdtr", papers["CDTR"]))

# %% [markdown]
# ## CFBoost
#
# *Combating Heterogeneous Model Biases in Recommendations via Boosting*, by Pan, Caverlee and Zhu.
# We read the WSDM 2025 poster, and the appendix and code at commit c6a812c; not the published
# paper. Our CFBoost follows that code, on stand-in data, so each verdict is about our runs of its
# methods.

# %% tags=["remove-input"]
page.table(table.table("cfboost", papers["CFBoost"]))

# %% [markdown]
# ## The rules
#
# - **A measured claim** has cases, such as the cells of a table. It *holds* if at least three
#   quarters of them come out as claimed, and *does not hold* if under a quarter do. Otherwise it
#   *holds in part*.
# - **Significant** means p < 0.05 in a paired t-test over 20 folds of users or items, with the
#   variance over seeds added. A tie does not count for a claim. CDTR's cases take RMSE and MAE
#   separately, and leave out runs that their budget stopped.
# - **A printed figure** agrees with ours if it is within 2%. The test set's draw holds if its
#   median count is nearer that of the described draw than that of the log.
# - **The papers' own arithmetic** holds only if every figure agrees up to rounding.
# - **A theorem** holds in part if it needs assumptions that it omits, or is true but says nothing.
#   Those verdicts rest on the linked proofs, and not on records.
#
# We wrote these rules after seeing the results. Each row gives its counts, so you can apply others.
# A claim that fails here may hold on the authors' training data or with their optimiser; see [the
# departures](../book/departures.md).
#
# ## Run it again
#
# This only reads records, in a few seconds.
#
# ```bash
# papermill notebooks/scorecard.ipynb rerun.ipynb
# ```
