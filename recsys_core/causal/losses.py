"""CDTR's objectives as plain torch functions.

Each takes one value per row and returns a mean, so it serves a mini-batch as well as a whole
log. `weight` comes from `causal.weights.ips_weights`. `imputed` is the imputation model's rating,
or its probability under cross-entropy, where `prediction` is a logit. Detach whichever of the
two you are not training.
"""

from __future__ import annotations  # so that signatures can be read without torch

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `causal.estimators` imports this file, and must load without torch
    from torch import Tensor

Error = Callable[["Tensor", "Tensor"], "Tensor"]
# Given what each row's weight multiplies, an adversary returns weights that raise the mean.
Adversary = Callable[["Tensor"], "Tensor"]


def squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target) ** 2


def cross_entropy(prediction: Tensor, target: Tensor) -> Tensor:
    from torch.nn.functional import softplus

    return softplus(prediction) - target * prediction


def naive_loss(prediction: Tensor, rating: Tensor, error: Error = squared_error) -> Tensor:
    """The mean error over observed rows."""
    return error(prediction, rating).mean()


def ips_loss(
    prediction: Tensor, rating: Tensor, weight: Tensor, error: Error = squared_error
) -> Tensor:
    """Each row's error, weighted by its inverse item and time propensities."""
    return (weight * error(prediction, rating)).mean()


def dancer_loss(
    prediction: Tensor, rating: Tensor, observed: Tensor, error: Error = squared_error
) -> Tensor:
    """Each row's error over one probability: that its cell is observed at all."""
    return ips_loss(prediction, rating, 1 / observed, error)


def imputation_gap(
    prediction: Tensor, rating: Tensor, imputed: Tensor, error: Error = squared_error
) -> Tensor:
    """The paper's Δ: each row's real error less its imputed error."""
    return error(prediction, rating) - error(prediction, imputed)


def dr_loss(
    prediction: Tensor,
    rating: Tensor,
    imputed: Tensor,
    weight: Tensor,
    cell_prediction: Tensor,
    cell_imputed: Tensor,
    error: Error = squared_error,
) -> Tensor:
    """The imputed error over all cells, or a uniform draw of them, corrected by observed rows."""
    correction = (weight * imputation_gap(prediction, rating, imputed, error)).mean()
    return naive_loss(cell_prediction, cell_imputed, error) + correction


def imputation_loss(
    prediction: Tensor,
    rating: Tensor,
    imputed: Tensor,
    weight: Tensor,
    error: Error = squared_error,
) -> Tensor:
    """The weighted mean of Δ². Under squared error it is also 0 at 2 * prediction - rating."""
    return (weight * imputation_gap(prediction, rating, imputed, error) ** 2).mean()


def ips_um_loss(
    prediction: Tensor, rating: Tensor, adversary: Adversary, error: Error = squared_error
) -> Tensor:
    """IPS under the weights that the adversary finds worst."""
    weight = adversary(error(prediction, rating).detach())
    return ips_loss(prediction, rating, weight, error)


def dr_um_loss(
    prediction: Tensor,
    rating: Tensor,
    imputed: Tensor,
    adversary: Adversary,
    cell_prediction: Tensor,
    cell_imputed: Tensor,
    error: Error = squared_error,
) -> Tensor:
    """DR under the weights that the adversary finds worst."""
    weight = adversary(imputation_gap(prediction, rating, imputed, error).detach())
    return dr_loss(prediction, rating, imputed, weight, cell_prediction, cell_imputed, error)


def imputation_um_loss(
    prediction: Tensor,
    rating: Tensor,
    imputed: Tensor,
    adversary: Adversary,
    error: Error = squared_error,
) -> Tensor:
    """The imputation loss under the weights that the adversary finds worst."""
    weight = adversary(imputation_gap(prediction, rating, imputed, error).detach() ** 2)
    return imputation_loss(prediction, rating, imputed, weight, error)
