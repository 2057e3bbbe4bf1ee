# %% [markdown]
# # What does an audit of a log say?
#
# This is the report that `recsys audit` writes, here for ML-1M with ALS and CFBoost added. Give
# this chapter a `path` to see it for your own log. [The manual](../book/audit.md) has the options.

# %% tags=["parameters", "hide-cell"]
path = None  # your own log; None is ML-1M
profile = "paper"  # quick uses the simulator
retrain = False
results = None  # a folder of records
scheduler = None  # the address of a Dask scheduler
methods = ["als", "cfboost"]  # models to add

# %% tags=["hide-input"]
from recsys_book.experiments.audit_run import AuditRun
from recsys_book.report import chapter, page
from recsys_core.auditing.findings import Findings
from recsys_core.auditing.page import blocks

study = chapter.begin(globals() | {"datasets": path, "methods": None})
added = [methods] if isinstance(methods, str) else list(methods or [])
(record,) = study.survey(
    "beyond_audit", [AuditRun(data, added) for data in study.plan.data("ML-1M")]
)
page.show(blocks(Findings(record["about"], record["arrays"])))

# %% [markdown]
# ## Run it again
#
# ```bash
# papermill notebooks/audit.ipynb rerun.ipynb -p path ratings.csv
# ```

# %% tags=["hide-input"]
page.say(f"On one core this audit took {record['seconds']:.0f} s.")
