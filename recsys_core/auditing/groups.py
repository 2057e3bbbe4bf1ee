"""The groups of an audit: fifths along each axis, and the values of a user's own attributes."""

from dataclasses import dataclass

import pandas as pd
from numpy.typing import NDArray

from recsys_core.data.cells import codes_of
from recsys_core.errors import InputError
from recsys_core.evaluation.rankings import Evaluator
from recsys_core.evaluation.subgroups import FIFTHS, equal_groups

MAX_VALUES = 12  # of an attribute that get a group of their own
MIN_MEMBERS = 10  # a smaller group cannot be scored, and its name may be somebody's own


@dataclass(frozen=True, eq=False)
class Groups:
    """Each user's, item's or row's place among the `labels`."""

    labels: list[str]
    place: NDArray

    @classmethod
    def fifths(cls, values: NDArray) -> Groups:
        return cls(list(FIFTHS), equal_groups(values))

    @classmethod
    def by_attribute(cls, attribute: pd.Series, ids: pd.Index, side: str) -> Groups:
        rows = codes_of(attribute.index, ids)
        if (rows < 0).all():
            raise InputError(f"no id in the table of {side} attributes is in the log")
        own = pd.Series(attribute.to_numpy()[rows]).where(rows >= 0, "(none given)")
        sizes = own.value_counts()
        common = sizes.index[sizes >= MIN_MEMBERS][:MAX_VALUES]
        if common.difference(["(none given)"]).empty:
            raise InputError(f"no value of the {side} attribute has {MIN_MEMBERS} {side}s or more")
        place, labels = pd.factorize(own.where(own.isin(common), "(the others)"), sort=True)
        return cls(list(labels), place)


def groups_of(evaluator: Evaluator, attributes: dict[str, pd.Series]) -> dict[str, Groups]:
    """The groups of users and of items, by axis."""
    found = {axis: Groups.fifths(values) for axis, values in evaluator.axes.items()}
    for side, attribute in attributes.items():
        ids = getattr(evaluator.coding, f"{side}_ids")
        found[f"{side}_attribute"] = Groups.by_attribute(attribute, ids, side)
    return found
