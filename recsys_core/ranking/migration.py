"""Rearrange a `blend` that was saved in format 1 or 2, so that it gives the scores it gave."""

from dataclasses import replace

import numpy as np

from recsys_core.evaluation.subgroups import FIFTHS, equal_groups
from recsys_core.ranking.base import popularity
from recsys_core.ranking.members import MEMBERS, MemberScores
from recsys_core.storage import ModelFile

HEAD_BONUS = 1.6  # those models multiplied the bonus of the most popular fifth by this


def migrated_blend(saved: ModelFile) -> ModelFile:
    """Its one trait of an item, and of a user, is the logarithm of their count over the median."""
    settings, train = saved.about["settings"], saved.pairs["positives"]
    names = settings["members"].replace(",", " ").split()
    counts, sizes = popularity(train).clip(1), np.diff(train.indptr).clip(1)
    worth = np.median(counts) / counts / np.sqrt(np.median(sizes))
    worth[equal_groups(popularity(train)) == len(FIFTHS) - 1] *= HEAD_BONUS
    traits = {
        "items": np.log(counts / np.median(counts))[:, None],
        "users": np.c_[np.ones(len(sizes)), np.log(sizes / np.median(sizes))],
        "worth": worth,
        "own": np.zeros(1),
    }
    state = saved.state | {name: part.astype(np.float32) for name, part in traits.items()}

    # The old weights were slopes, their changes with the user's trait, and then the products.
    order = MemberScores(names, state, train).names
    item, places = len(order), np.array([*map(order.index, names), len(order)])
    slopes, changes, products = np.split(state["weights"], [len(places), 2 * len(places)])
    weights, (a, b) = np.zeros((item + 3,) * 2, np.float32), np.triu_indices(len(places))
    np.add.at(weights[:, item + 1 :], places, np.c_[slopes, changes])
    np.add.at(weights, (places[a], places[b]), products)
    members = " ".join(name for name in names if name in MEMBERS) or "als"
    about = saved.about | {"settings": settings | {"members": members}}
    return replace(saved, state=state | {"weights": weights}, about=about)
