# %% [markdown]
# # The Python names
#
# Import these from `recsys_core`. A log may be a path, a frame or a `Log`. Each model's
# settings are [on a page of their own](settings.ipynb).

# %% tags=["remove-input"]
import recsys_core
from recsys_book.report import page, reference
from recsys_core.evaluation.rankings import Evaluation

METHODS = {
    "Fitted": "predict interval recommend save",
    "FittedRanker": "predict recommend save",
    "Estimator": "weights loss",
    "Audit": "sentences groups save",
    "HeldOut": "of",
    "Log": "summary understood to_frame",
    "Evaluation": "subgroups",
}
names = {name: getattr(recsys_core, name) for name in sorted(recsys_core.__all__, key=str.swapcase)}
for name, thing in (names | {"Evaluation": Evaluation}).items():
    methods = {f"{name}.{part}": getattr(thing, part) for part in METHODS.get(name, "").split()}
    page.say("\n\n".join(reference.entry(*entry) for entry in ({name: thing} | methods).items()))
