# %% [markdown]
# # Models and their settings
#
# Pass a setting to `fit` by name, or as `--set NAME=VALUE`. [Fitting a model](../book/models.md)
# says which to choose, and [the map of the code](../book/code.md) where each is defined.
#
# ## Rating models
#
# A model predicts f for a standardised rating r, and the estimator gives each row a weight w. For
# a user, an item, or either at a time id, n is the sum of its rows' weights and m is Σw² / Σw.
# Without weights, n counts rows and m is 1.

# %% tags=["remove-input"]
from recsys_book.report import page
from recsys_book.report.settings_reference import blocks
from recsys_core.causal.estimators import ESTIMATORS
from recsys_core.ranking.registry import RANKERS
from recsys_core.rating.registry import MODELS
from recsys_core.rating.torch_model import TorchModel

page.show(blocks(MODELS | {"Your own torch module": TorchModel}))

# %% [markdown]
# ## Estimators
#
# A row's error is e = (f - r)², and its imputed error ê is the same against an imputed rating.

# %% tags=["remove-input"]
page.show(blocks(ESTIMATORS))

# %% [markdown]
# ## Rankers
#
# A ranker gives each pair a score s. A pair with an unknown id gets none, and an unknown user's
# list holds the items with the most rows.

# %% tags=["remove-input"]
page.show(blocks(RANKERS))
