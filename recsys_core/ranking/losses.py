"""The losses of the CFBoost paper's rankers, as plain torch functions.

These are the definitions. `kernels.ranking_sgd` and `vae_learner` compute their gradients faster,
and tests hold them to these. Each function sums over its rows, and leaves out the L2 penalty that
a ranker's `reg` or `weight_decay` adds.
"""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


def logistic_loss(score: Tensor, liked: Tensor, weight: Tensor | float = 1.0) -> Tensor:
    """Matrix factorisation as a classifier of pairs, which is also a booster's member.

    Prediction: s = p_u . q_i.
    Objective: the cross-entropy of σ(s), times `weight`. `liked` is 1 for a positive, and 0 for a
        uniformly drawn negative.
    Source: the MF of Pan, Caverlee and Zhu, WSDM 2025.
    Unknown ids: get no score.
    """
    return -(weight * (liked * logsigmoid(score) + (1 - liked) * logsigmoid(-score))).sum()


def bpr_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """Bayesian personalised ranking, from the scores of positives and of one negative for each.

    Prediction: s = p_u . q_i.
    Objective: -ln σ(s_ui - s_uj), for a positive i and a uniformly drawn negative j.
    Source: Rendle, Freudenthaler, Gantner and Schmidt-Thieme, UAI 2009.
    Unknown ids: get no score.
    """
    return -logsigmoid(positive - negative).sum()


def zero_sum_loss(positive: Tensor, negative: Tensor, balance: float = 0.1) -> Tensor:
    """BPR, with a penalty unless the scores of a positive and of its negative sum to zero.

    Prediction: s = p_u . q_i.
    Objective: (1 - balance) BPR - balance ln(1 - |tanh(s_ui + s_uj)|).
    Source: Rhee, Cho and Suh, RecSys 2022, in the form that the CFBoost release gives it.
    Unknown ids: get no score.
    """
    penalty = -torch.log1p(-torch.tanh(positive + negative).abs()).sum()
    return (1 - balance) * bpr_loss(positive, negative) + balance * penalty


def bc_loss(
    positive: Tensor, negatives: Tensor, margin: Tensor, temperature: float = 0.15
) -> Tensor:
    """A contrastive loss, from the cosines of positives and of a row of negatives for each.

    Prediction: s = p_u . q_i, or the cosine of the two.
    Objective: the cross-entropy of a softmax over cosines / temperature, in which the positive's
        angle is widened by its `margin`. The margin is large where the user's and the item's
        popularity explain the pair badly; `BCLoss.margins` learns it.
    Source: Zhang, Ma, Wang and Chua, NeurIPS 2022.
    Unknown ids: get no score.
    """
    widened = torch.cos(torch.acos(positive) + margin)
    logits = torch.column_stack([widened, negatives]) / temperature
    return -logits.log_softmax(dim=1)[:, 0].sum()


def multinomial_loss(logits: Tensor, history: Tensor) -> Tensor:
    """-Σ ln softmax(s)_i over each user's items i. Both arguments are users x items."""
    return -(history * logits.log_softmax(dim=1)).sum()


def multvae_loss(
    logits: Tensor, history: Tensor, mean: Tensor, log_variance: Tensor, beta: float = 0.2
) -> Tensor:
    """A variational autoencoder of each user's history, with a multinomial likelihood.

    Prediction: an encoder maps the history, scaled to length 1, to the `mean` and `log_variance`
        of a code. A decoder maps the mean to `logits`; in training, it maps a sampled code.
    Objective: `multinomial_loss`, plus beta times the code's KL divergence from a standard normal.
    Source: Liang, Krishnan, Hoffman and Jebara, WWW 2018. Our encoder and decoder are linear, as
        in the CFBoost release.
    Unknown ids: get no score.
    """
    divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
    return multinomial_loss(logits, history) + beta * divergence
