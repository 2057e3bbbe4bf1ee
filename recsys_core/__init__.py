"""Debiased recommendation: CDTR, CFBoost, and what fitting and judging them on a log needs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsys_core.api import fit, load
    from recsys_core.auditing.api import Audit, audit
    from recsys_core.causal.estimators import Estimator
    from recsys_core.causal.ideal import HeldOut, ideal_loss
    from recsys_core.causal.sensitivity import compare, loss_range
    from recsys_core.data.log import Log
    from recsys_core.data.reading import read_log
    from recsys_core.data.splits import hold_out
    from recsys_core.errors import RecsysError
    from recsys_core.evaluation.api import evaluate
    from recsys_core.ranking.base import Ranker
    from recsys_core.ranking.fitted import FittedRanker
    from recsys_core.rating.fitted import Fitted

__all__ = [
    "Audit",
    "audit",
    "Estimator",
    "Fitted",
    "FittedRanker",
    "Ranker",
    "evaluate",
    "HeldOut",
    "Log",
    "RecsysError",
    "compare",
    "fit",
    "hold_out",
    "ideal_loss",
    "load",
    "loss_range",
    "read_log",
]

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "Audit": "auditing.api",
    "audit": "auditing.api",
    "Estimator": "causal.estimators",
    "Fitted": "rating.fitted",
    "HeldOut": "causal.ideal",
    "hold_out": "data.splits",
    "ideal_loss": "causal.ideal",
    "compare": "causal.sensitivity",
    "loss_range": "causal.sensitivity",
    "FittedRanker": "ranking.fitted",
    "Ranker": "ranking.base",
    "evaluate": "evaluation.api",
    "Log": "data.log",
    "RecsysError": "errors",
    "fit": "api",
    "load": "api",
    "read_log": "data.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
