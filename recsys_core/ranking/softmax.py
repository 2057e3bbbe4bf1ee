"""Fit a softmax over each user's items, whose logit is a quadratic z W z, by Newton's method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Floats

STEPS = 15
DRAWS = 8  # of each user's candidates, which estimate the curvature


class Choices(NamedTuple):
    """Each is users x candidates. `z` has a last axis of features."""

    z: Floats
    shares: NDArray
    """How many items a candidate stands for in the softmax's sum."""
    hits: NDArray


def joined(parts: list[Choices]) -> Choices:
    return Choices(*map(np.concatenate, zip(*parts, strict=True)))


def _standardiser(z: Floats, constant: int) -> Floats:
    """The matrix A for which z A has means of 0 and variances of 1, and keeps its constant."""
    sample = z[:: 1 + len(z) // 50_000].astype(float)
    matrix = np.diag(1 / np.sqrt(sample.var(axis=0) + 1e-4))
    matrix[constant] = -sample.mean(axis=0) @ matrix
    matrix[constant, constant] = 1
    return matrix.astype(np.float32)


def fit_softmax(
    choices: Choices, slopes: Floats, constant: int, ridges: tuple[float, float], seed: int
) -> Floats:
    """The W that minimises Σ_uc hits_uc (ln Σ_j shares_uj exp(z_uj W z_uj) - z_uc W z_uc) + ridge.

    The feature at `constant` is 1. The search starts from the logit `slopes` . z, and `ridges` pull
    the slopes, and the products, of the standardised z back to there.
    """
    (users, candidates, size), (_, shares, hits) = choices.z.shape, choices
    scale = _standardiser(choices.z[(shares > 0) & (shares <= 1)], constant)
    z, (a, b) = choices.z.reshape(-1, size) @ scale, np.triu_indices(size)
    mass, offset = hits.sum(axis=1), np.log(shares.clip(1e-30), dtype=np.float32)

    def moments(rows: Floats, weight: NDArray) -> NDArray:
        return ((rows * weight.astype(np.float32).reshape(-1, 1)).T @ rows)[a, b]

    def square(weights: NDArray) -> Floats:
        found = np.zeros((size, size), np.float32)
        found[a, b] = weights
        return found

    linear = (a == constant) != (b == constant)
    start = linear * (slopes / scale.diagonal())[np.where(a == constant, b, a)].astype(float)
    ridge = np.where(linear, *ridges)
    wanted = moments(z[np.flatnonzero(hits)], hits[hits > 0])

    def loss(weights: NDArray) -> tuple[float, Floats]:
        logit = np.einsum("nd,nd->n", z @ square(weights), z).reshape(shares.shape) + offset
        top = logit.max(axis=1, keepdims=True)
        odds = np.exp((logit - top).clip(-60))
        total = odds.sum(axis=1, keepdims=True)
        value = mass @ (np.log(total) + top)[:, 0] - weights @ wanted
        return value + ridge @ (weights - start) ** 2 / 2, odds / total

    quantiles = (np.arange(DRAWS) + np.random.default_rng(seed).random((users, 1))) / DRAWS

    def curvature(chance: Floats) -> NDArray:
        below = chance.cumsum(axis=1)[:, :-1]
        drawn = np.array([(below < quantile[:, None]).sum(axis=1) for quantile in quantiles.T])
        rows = np.moveaxis(z[drawn + candidates * np.arange(users)], -1, 0).copy()
        terms = np.concatenate([rows[n] * rows[n:] for n in range(size)])
        terms -= terms.mean(axis=1, keepdims=True)
        terms *= np.sqrt(mass / (DRAWS - 1), dtype=np.float32)
        flat = terms.reshape(len(a), -1)
        return flat @ flat.T + np.diag(ridge)

    weights = start
    value, chance = loss(weights)
    for turn in range(STEPS):
        if turn % 2 == 0:  # the curvature changes slowly, and is the dearest part
            bend = curvature(chance)
        slope = moments(z, chance * mass[:, None]) - wanted + ridge * (weights - start)
        step = np.linalg.solve(bend, slope)
        gain = step @ slope
        # Halve a step that makes the loss worse.
        while (tried := loss(weights - step))[0] > value and step @ slope > 1e-3:
            step /= 2
        weights, (value, chance) = weights - step, tried
        if gain < 4:  # in log-likelihood, and so far below the weights' sampling error
            break
    return scale @ square(weights) @ scale.T
