"""Probes of the package's box and adversaries, for comparison with brute force and the truth."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from recsys_book.theory.exact import corners
from recsys_book.theory.simulation import Study
from recsys_core.causal.adversary import Box, MLPAdversary, stretch
from recsys_core.causal.losses import Adversary
from recsys_core.causal.sensitivity import worst_normalised
from recsys_core.data.cells import Cells


def _tensor(values: Any) -> torch.Tensor:
    return torch.from_numpy(np.array(values, np.float64))


def _box(item: Any, time: Any, pair: Sequence[int], gamma_item: Any, gamma_time: Any) -> Box:
    item, time = _tensor(item), _tensor(time)
    gammas = float(gamma_item), float(gamma_time)
    return Box(1 / (item * time), item, time, *gammas, torch.tensor(pair))


def closed_form(
    term: Any, item: Any, time: Any, pair: Sequence[int], gamma_item: Any, gamma_time: Any
) -> Fraction:
    """What `Box.worst` gives for the arguments of `corners`; exact on powers of two."""
    box, term = _box(item, time, pair, gamma_item, gamma_time), _tensor(term)
    return Fraction(float((box.worst(term) * term).sum())) / len(pair)


def normalised_ends(term: Any, item: Any, time: Any, pair: Sequence[int], gamma: Any) -> tuple:
    """The least and greatest weighted mean of `term` over the box's corners, by brute force."""
    totals, masses = (corners(x, item, time, pair, gamma, gamma) for x in (term, 0 * term + 1))
    means = [total / mass for total, mass in zip(totals, masses, strict=True)]
    return min(means), max(means)


def package_ends(term: Any, item: Any, time: Any, pair: Sequence[int], gamma: Any) -> tuple:
    """What `worst_normalised` gives for the arguments of `normalised_ends`."""
    box, term = _box(item, time, pair, gamma, gamma), _tensor(term)
    return tuple(float((worst_normalised(box, sign * term) * term).mean()) for sign in (-1, 1))


def inside(study: Study, gammas: Iterable[float]) -> NDArray[np.float64]:
    """The shares of true item and time propensities within each box, as (2, gamma)."""
    shares = []
    for arrays in zip(study.true, study.nominal, strict=True):
        true, nominal = map(torch.from_numpy, arrays)
        needed, ends = nominal / true, torch.tensor([0.0, 1.0], dtype=torch.float64)
        boxes = ([stretch(nominal, gamma, end) for end in ends] for gamma in gammas)
        within = ((low - 1e-12 <= needed) & (needed <= high + 1e-12) for low, high in boxes)
        shares.append([float(mask.double().mean()) for mask in within])
    return np.array(shares)


def climb(
    study: Study, log: Cells, imputed: NDArray | None = None, calls: int = 8, steps: int = 5
) -> NDArray[np.float64]:
    """The MLP adversary's loss after each call, where 0 is the nominal loss and 1 the maximum.

    The loss is DR-UM if there are `imputed` ratings, and otherwise IPS-UM.
    """

    def loss(adversary: Adversary) -> float:
        if imputed is None:
            return study.ips_um(log, adversary)
        return study.dr_um(log, imputed, adversary)

    box = study.box(log, study.gamma)
    nominal, most = loss(lambda _: box.weight), loss(box.worst)
    network = MLPAdversary(box, log, study.seed, steps=steps)
    path = np.array([loss(network) for _ in range(calls)])
    return (path - nominal) / (most - nominal) if study.gamma > 1 else np.ones(calls)
