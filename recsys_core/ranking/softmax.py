"""Fit the weights of a softmax over each user's items, by Newton's method."""

import numpy as np
from numpy.typing import NDArray

from recsys_core.arrays import Floats

RIDGE = 3.0  # pulls each weight, in units of its term's spread, to where it started
STEPS = 25


def fit_softmax(terms: Floats, shares: NDArray, hits: NDArray, start: Floats) -> Floats:
    """Minimise Σ_uc hits_uc (ln Σ_j shares_uj exp(w . terms_uj) - w . terms_uc), plus a ridge.

    `shares` and `hits` are users x candidates, and `terms` has one such array for each weight.
    """
    flat, mass = terms.reshape(len(start), -1), hits.sum(axis=1)
    wanted = flat[:, np.flatnonzero(hits)] @ hits[hits > 0]
    ridge = RIDGE * (flat[:, :: 1 + flat.shape[1] // 20_000].var(axis=1, dtype=float) + 1e-3)
    offset = np.log(shares.clip(1e-30), dtype=np.float32)

    def loss(weights: NDArray) -> tuple[float, Floats]:
        logit = (weights.astype(np.float32) @ flat).reshape(shares.shape) + offset
        top = logit.max(axis=1, keepdims=True)
        odds = np.exp((logit - top).clip(-60))
        total = odds.sum(axis=1, keepdims=True)
        value = mass @ (np.log(total) + top)[:, 0] - weights @ wanted
        return value + ridge @ (weights - start) ** 2 / 2, odds / total

    weights = start.astype(float)
    value, chance = loss(weights)
    for _ in range(STEPS):
        means = np.einsum("tuc,uc->tu", terms, chance)
        scaled = flat * np.sqrt(chance * mass[:, None], dtype=np.float32).ravel()
        curvature = scaled @ scaled.T - (means * mass) @ means.T + np.diag(ridge)
        slope = means @ mass - wanted + ridge * (weights - start)
        step = np.linalg.solve(curvature, slope)
        gain = step @ slope
        # Halve a step that makes the loss worse.
        while (tried := loss(weights - step))[0] > value and step @ slope > 1e-3:
            step /= 2
        weights, (value, chance) = weights - step, tried
        if gain < 1:  # in log-likelihood, and so far below the weights' sampling error
            break
    return weights.astype(np.float32)
