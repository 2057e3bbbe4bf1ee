"""One `fit` and one `load`, for rating models and rankers."""

from collections.abc import Callable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from recsys_core.data.positives import chosen_threshold
from recsys_core.data.reading import LogSource, read_held_out, read_log, read_sample
from recsys_core.default_model import FittedWithRanker
from recsys_core.errors import InputError
from recsys_core.ranking.base import Ranker
from recsys_core.ranking.fitted import FittedRanker, fit_ranker, new_positives
from recsys_core.ranking.registry import RANKERS, build
from recsys_core.rating.fitted import Fitted
from recsys_core.rating.fitting import fit_ratings
from recsys_core.rating.registry import MODELS, is_rating_model
from recsys_core.settings import check_seed, find_class
from recsys_core.storage import ModelFile

DEFAULT_MODEL, DEFAULT_WEIGHTED, DEFAULT_RANKER = "bayes", "timesvdpp", "blend"


def is_ranker(model: str | type) -> bool:
    def fits(found: type) -> bool:
        return issubclass(found, Ranker) or is_rating_model(found)

    named: dict[str, type] = {**MODELS, **RANKERS}
    return issubclass(find_class(model, named, fits, "torch.nn.Module, Model or Ranker"), Ranker)


def fit(
    log: LogSource,
    model: str | type | None = None,
    estimator: str | type = "naive",
    *,
    valid: LogSource | None = None,
    randomised: LogSource | None = None,
    trials: int = 0,
    time: Literal["bins", "weekday"] = "bins",
    zone: str = "UTC",
    threshold: float | None = None,
    seed: int = 0,
    on_epoch: Callable[[], object] = lambda: None,
    settings: Mapping[str, Any] | None = None,
    **hyperparameters: Any,
) -> Fitted | FittedRanker:
    """Fit a model with an estimator, each by name or as a class.

    By default `blend` makes the lists and, if the log has ratings or clicks, `bayes` predicts them.
    Under a weighted estimator the default is `timesvdpp` alone. `valid` decides when training
    stops, or tunes the blend. Without it, a random tenth of the log does, or for `blend` the
    latest tenth, and the model then trains on every row. `patience=None` runs exactly `epochs`;
    `bayes` always does.

    Args:
        estimator, time: for rating models. A weighted estimator watches the self-normalised IPS
            estimate of the validation error.
        randomised: rated rows whose items were drawn at random. `bayes` corrects itself by them.
            Other rating models stop on them, and a weighted estimator takes its propensities from
            them, unless the log has its own.
        trials: how many settings to try on the validation rows. The best are in `settings`.
        zone: the zone of weekdays, and of times written without one.
        threshold: for rankers, the least rating of a positive; by default 60% up the scale.
        settings: hyper-parameters as a mapping, whose names may be those of other arguments.
    """
    check_seed(seed)
    if not isinstance(trials, Integral) or trials < 0:
        raise InputError(f"trials must be a whole number of at least 0, not {trials!r}")
    settings = dict(settings or {}) | hyperparameters
    rows = read_log(log, zone=zone)
    held = None if valid is None else read_held_out(valid, rows.meaning, zone=zone)
    sample = None if randomised is None else read_sample(randomised, rows.meaning, zone=zone)

    def rater(model: str | type, settings: dict[str, Any]) -> Fitted:
        return fit_ratings(
            rows, model, estimator, held, sample, time, zone, seed, trials, on_epoch, settings
        )

    if model is None and estimator == "naive" and rows.meaning.predictable:
        # A setting goes to the rating model, unless only the ranker has it.
        names = {*RANKERS[DEFAULT_RANKER].names()} - {*MODELS[DEFAULT_MODEL].names()}
        own = {name: settings.pop(name) for name in names & settings.keys()}
        threshold = chosen_threshold(rows, threshold)
        build(DEFAULT_RANKER, own).check_memory(rows)
        first = rater(DEFAULT_MODEL, settings)
        tuning = held if held and new_positives(held, rows, threshold).nnz else None
        ranker = fit_ranker(rows, DEFAULT_RANKER, tuning, threshold, zone, seed, 0, on_epoch, own)
        return FittedWithRanker(**vars(first), ranker=ranker)
    model = model or (DEFAULT_RANKER if estimator == "naive" else DEFAULT_WEIGHTED)
    if not is_ranker(model):
        if threshold is not None:
            raise InputError(f"a threshold is for rankers, and {model} predicts ratings")
        return rater(model, settings)
    if (estimator, time) != ("naive", "bins"):
        raise InputError(f"{model} is a ranker; an estimator and weekdays need a rating model")
    if sample:
        raise InputError(f"{model} is a ranker; a randomised sample needs a rating model")
    return fit_ranker(rows, model, held, threshold, zone, seed, trials, on_epoch, settings)


def load(
    path: str | Path, model: str | type | None = None, device: str = "cpu"
) -> Fitted | FittedRanker:
    """Read a saved model. One built on your own class needs that class again, as `model`."""
    saved = ModelFile.read(path)
    if ":" not in saved.model:
        model = saved.model
    if model is None:
        raise InputError(f"{path} was fitted with {saved.model!r}; name it with --model (model=)")
    if "ranker" in saved.about:
        return FittedWithRanker.restored(saved, model, device)
    if "positives" in saved.pairs:
        return FittedRanker.restored(saved, model)
    return Fitted.restored(saved, model, device)
