"""CFBoost and CFAdaBoost as a plain loop on users x items arrays, for reading and for small logs.

Each round trains a member on weighted pairs, measures its error L on every pair, and multiplies
each pair's weight by a function of L. The final score is a weighted sum of the members' scores.
The printed α is negative, and the authors' code does something else, so there are three readings:

    printed    the paper's Algorithms 1 and 2
    released   the authors' code
    intended   our reading of their aim: hard pairs gain weight, and good members count for more

`ranking.boosting` computes the same without a users x items array.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from recsys_core.arrays import Doubles

Reading = Literal["released", "printed", "intended"]
# Trains a member on pair weights that sum to 1, and gives its score and its L for every pair.
Member = Callable[[Doubles], tuple[Doubles, Doubles]]
CLIP = 3  # the intended reading cuts errors at this many standard deviations


class Boosted(NamedTuple):
    score: Doubles
    weights: Doubles  # that each round trained on, as rounds x users x items


def mean_errors(score: Doubles, liked: Doubles, negatives: float = 2.0) -> tuple[Doubles, Doubles]:
    """Each user's and each item's mean cross-entropy. The released L is their outer product.

    The paper defines no L. The means run over the pairs of an epoch: each positive, which is 1 in
    `liked`, and every other pair's expected share when `negatives` are drawn for each positive.
    """
    drawn = liked + (1 - liked) * negatives * liked.mean()
    cross_entropy = np.logaddexp(0, score) - liked * score
    user, item = (np.average(cross_entropy, axis, drawn) for axis in (1, 0))
    return user, item


def _boost(
    member: Member,
    shape: tuple[int, int],
    rounds: int,
    exponent: Callable[[Doubles, Doubles], Doubles],
) -> tuple[Doubles, Doubles, Doubles]:
    """Both boosters' loop. Gives the weights, scores and errors, as rounds x users x items."""
    weight = np.full(shape, 1 / np.prod(shape))
    history = []
    for _ in range(rounds):
        score, error = member(weight)
        history.append((weight, score, error))
        weight = weight * np.exp(exponent(weight, error))
        weight /= weight.sum()
    weights, scores, errors = map(np.array, zip(*history, strict=True))
    return weights, scores, errors


def _hardness(error: Doubles) -> Doubles:
    return np.clip((error - error.mean()) / error.std(), -CLIP, CLIP)


def cfboost(
    member: Member,
    shape: tuple[int, int],
    rounds: int = 40,
    reading: Reading = "released",
    temperature: float = 0.001,
    eta: float = 0.01,
    b: float = 2.0,
) -> Boosted:
    """Boosting with a weight α = -ln(L + b) for each pair in each round.

    Prediction: the sum over rounds of the member's score times
        - printed: α;
        - released: the softmax of α / temperature over the user's items, with mean 1 / rounds;
        - intended: the softmax of -L / temperature over the rounds.
    Objective: each member minimises `losses.logistic_loss`, with the pairs' weights scaled to
        mean 1. After each round a pair's weight is multiplied by
        - printed: exp(α L);
        - released: exp(L times the softmax of α / temperature over all pairs);
        - intended: exp(eta z), where z is L standardised.
    Source: Pan, Caverlee and Zhu, WSDM 2025, Algorithm 1.
    Unknown ids: get no score.
    """

    def alpha(error: Doubles) -> Doubles:
        return -np.log(error + b)

    def exponent(weight: Doubles, error: Doubles) -> Doubles:
        if reading == "printed":
            return alpha(error) * error
        if reading == "released":
            return softmax(alpha(error) / temperature) * error
        return eta * _hardness(error)

    weights, scores, errors = _boost(member, shape, rounds, exponent)
    if reading == "printed":
        shares = alpha(errors)
    elif reading == "released":
        shares = softmax(alpha(errors) / temperature, axis=2) * shape[1] / rounds
    else:
        shares = softmax(-errors / temperature, axis=0)
    return Boosted((shares * scores).sum(axis=0), weights)


def cfadaboost(
    member: Member,
    shape: tuple[int, int],
    rounds: int = 40,
    reading: Reading = "released",
    temperature: float = 0.001,
    eta: float = 0.01,
) -> Boosted:
    """Boosting with one weight α = ln(1 - ε) for each round, where ε is the weighted mean of L.

    Prediction: the sum over rounds of the member's score times
        - printed: α;
        - released: the softmax of α / temperature over the rounds;
        - intended: the softmax of -ε / temperature over the rounds.
    Objective: each member minimises `losses.logistic_loss`, with the pairs' weights scaled to
        mean 1. After each round a pair's weight is multiplied by
        - printed and released: exp(α L);
        - intended: exp(eta z), where z is L standardised.
    Source: Pan, Caverlee and Zhu, WSDM 2025, Algorithm 2.
    Unknown ids: get no score.
    """

    def exponent(weight: Doubles, error: Doubles) -> Doubles:
        if reading == "intended":
            return eta * _hardness(error)
        return np.log(1 - (weight * error).sum()) * error

    weights, scores, errors = _boost(member, shape, rounds, exponent)
    epsilons = (weights * errors).sum(axis=(1, 2))
    if reading == "printed":
        shares = np.log(1 - epsilons)
    elif reading == "released":
        shares = softmax(np.log(1 - epsilons) / temperature)
    else:
        shares = softmax(-epsilons / temperature)
    return Boosted(np.tensordot(shares, scores, 1), weights)
