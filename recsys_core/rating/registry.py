"""Models and estimators by name, with their hyper-parameters in one flat mapping."""

import inspect
from annotationlib import Format
from dataclasses import dataclass
from typing import Any

from recsys_core.causal.estimators import ESTIMATORS, Estimator
from recsys_core.errors import InputError
from recsys_core.rating.base import Model, Sampled
from recsys_core.rating.bayes import Bayes
from recsys_core.rating.models import BPTF, MF, TMF, Bias, Mean, SVDpp, TimeSVDpp
from recsys_core.rating.torch_model import CoNCARS, OwnModule, TorchModel
from recsys_core.settings import Space, class_name, find_class, refuse_unknown

MODELS: dict[str, type[Model]] = {
    "bayes": Bayes,
    "mean": Mean,
    "bias": Bias,
    "mf": MF,
    "svdpp": SVDpp,
    "timesvdpp": TimeSVDpp,
    "bptf": BPTF,
    "tmf": TMF,
    "concars": CoNCARS,
}


def is_rating_model(found: type) -> bool:
    return issubclass(found, Model) or hasattr(found, "forward")


def model_class(model: str | type) -> type:
    return find_class(model, MODELS, is_rating_model, "torch.nn.Module or of Model")


def _module_options(module: type) -> dict[str, Any]:
    """A module's hyper-parameters are its arguments after users, items and times."""
    signature = inspect.signature(module, annotation_format=Format.STRING)  # hints may not resolve
    arguments = list(signature.parameters.values())
    if len(arguments) < 3 or any(part.default is part.empty for part in arguments[3:]):
        raise InputError(
            f"{module.__name__} must take (users, items, times), then only arguments with defaults"
        )
    return {part.name: part.default for part in arguments[3:]}


@dataclass(frozen=True)
class Method:
    """A model and an estimator, each still a class."""

    model: type
    estimator: type[Estimator]

    @classmethod
    def named(cls, model: str | type, estimator: str | type) -> Method:
        kind: type[Estimator] = find_class(
            estimator, ESTIMATORS, lambda own: issubclass(own, Estimator), "Estimator", "estimator"
        )
        if issubclass(found := model_class(model), Sampled) and estimator != "naive":
            name = class_name(estimator)
            raise InputError(f"{model} has no loss to weight; train timesvdpp by {name}")
        if missing := kind.space.keys() - {*kind.names()}:
            raise InputError(
                f"{kind.__name__}.space names {min(missing)!r}, which is not a field; give it a "
                "type and a default, under @dataclass(frozen=True, kw_only=True)"
            )
        method = cls(found, kind)
        if shared := {*kind.names()} & {*method._settings_class.names(), *method._options}:
            raise InputError(f"the model and the estimator both have {min(shared)!r}; rename one")
        return method

    @property
    def _settings_class(self) -> type[Model]:
        """The model itself, or `TorchModel` for a user's torch module."""
        return self.model if issubclass(self.model, Model) else TorchModel

    @property
    def _options(self) -> dict[str, Any]:
        return {} if issubclass(self.model, Model) else _module_options(self.model)

    def defaults(self) -> dict[str, Any]:
        return vars(self._settings_class()) | vars(self.estimator()) | self._options

    def space(self) -> Space:
        """What tuning may try: the model's values and the estimator's, taking turns."""
        own = dict(getattr(self.model, "space", {}))
        usual = self._settings_class.space
        model = own | {name: values for name, values in usual.items() if name not in own}
        places = [*enumerate(model.items()), *enumerate(self.estimator.space.items())]
        return dict(entry for _, entry in sorted(places, key=lambda place: place[0]))

    def build(self, settings: dict[str, Any]) -> tuple[Model, Estimator]:
        known = self.defaults()
        refuse_unknown(settings, known, "this model and estimator")
        values = known | settings
        estimator = self.estimator(**{name: values[name] for name in self.estimator.names()})
        own = {name: values[name] for name in self._settings_class.names()}
        if issubclass(self.model, Model):
            return self.model(**own), estimator
        options = {name: values[name] for name in self._options}
        return OwnModule(module=self.model, options=options, **own), estimator
