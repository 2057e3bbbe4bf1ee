"""Typed, checked settings, shared by models and estimators."""

import math
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, ClassVar

from recsys_core.data.log import Log
from recsys_core.errors import InputError
from recsys_core.memory import require

# For each hyper-parameter, the values that tuning may try, in order.
Space = dict[str, tuple[Any, ...]]


def number(default: float | None, low: float, high: float = math.inf, none: bool = False) -> Any:
    """A numeric field from `low` to `high`: whole if its default is, and None only if allowed."""
    return field(default=default, metadata={"range": (low, high), "none": none})


def choice(*options: Any) -> Any:
    """A field that takes one of these values, the first by default."""
    return field(default=options[0], metadata={"options": options})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is a setting. Its docstring is its meaning, which the reference shows."""

    space: ClassVar[Space] = {}
    copies: ClassVar[int] = 4  # roughly how many vectors a fit holds for each user and item

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, rule = getattr(self, spec.name), spec.metadata
            if "options" in rule and value not in rule["options"]:
                raise InputError(f"{spec.name} must be one of {rule['options']}, not {value!r}")
            if "range" not in rule or (value is None and rule["none"]):
                continue
            low, high = rule["range"]
            whole = isinstance(spec.default, int)
            fits = isinstance(value, Integral if whole else Real) and math.isfinite(value)
            if not (fits and low <= value <= high):
                kind = "a whole number" if whole else "a number"
                span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
                raise InputError(f"{spec.name} must be {kind} {span}, not {value!r}")

    def held_bytes(self, users: int, items: int) -> float:
        """Roughly what a fit holds at its peak, beyond its copies of the rows."""
        return 4 * getattr(self, "dim", 1) * self.copies * (users + items)

    def check_memory(self, log: Log, times: float = 1) -> None:
        size = 150 * len(log) + self.held_bytes(len(log.user_ids), len(log.item_ids))
        smaller = "lower dim, or " * hasattr(self, "dim")
        require(times * size, "this fit", f"{smaller}use a sample of the users")

    @classmethod
    def names(cls) -> list[str]:
        return [spec.name for spec in fields(cls)]

    def narrowed[Parent: Settings](self, parent: type[Parent]) -> Parent:
        """An instance of a parent class, with this one's values."""
        return parent(**{name: getattr(self, name) for name in parent.names()})


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}")


def refuse_unknown(given: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in sorted(set(given) - set(known)):
        near = ", ".join(get_close_matches(name, known) or known) or "no settings"
        raise InputError(f"{owner} has no setting {name!r}; try {near}")


def find_class(
    model: str | type,
    named: Mapping[str, type],
    fits: Callable[[type], bool],
    parent: str,
    kind: str = "model",
) -> type:
    """The class behind a name, or behind "package.module:Class"."""
    if isinstance(model, str) and ":" not in model:
        if model not in named:
            raise InputError(f"unknown {kind} {model!r}; use {', '.join(named)} or package:Class")
        return named[model]
    try:
        found = pkgutil.resolve_name(model) if isinstance(model, str) else model
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {model!r}: {error}; is it on PYTHONPATH?") from error
    if not (isinstance(found, type) and fits(found)):
        raise InputError(f"{model!r} is not a subclass of {parent}")
    return found


def class_name(model: str | type) -> str:
    return model if isinstance(model, str) else f"{model.__module__}:{model.__qualname__}"
