"""The rankers' training steps against `ranking.losses`, at the settings that won their tables."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pytest import approx
from torch.nn.functional import normalize

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import RankingSplit
from recsys_core.data.positives import matrix
from recsys_core.kernels import ranking_sgd
from recsys_core.kernels.simd import padded
from recsys_core.ranking import losses
from recsys_core.ranking.autoencoders import LFT
from recsys_core.ranking.factor_rankers import SGDLearner
from recsys_core.ranking.registry import build

TRAIN = RankingSplit.of(World(users=150, items=100).implicit()).train
ITEMS = 200_000  # so many that no negative is drawn twice


def tuned(winners, model):
    found = {build(model, w.settings): None for w in winners if w.row.model == model}
    assert found
    return list(found)


def test_worked_examples():
    scores, nothing = torch.tensor([np.log(3), 0]), torch.zeros(1, 2)
    assert losses.logistic_loss(scores, torch.tensor([1, 0]), 2) == approx(2 * np.log(4 / 3 * 2))
    assert losses.bpr_loss(scores[0], scores[1]) == approx(np.log(4 / 3))
    assert losses.zero_sum_loss(scores[0], scores[1], 0.5) == approx(np.log(4 / 3 * 5) / 2)
    turned = torch.tensor([np.pi / 2])  # takes a cosine of 1 to the negatives' 0
    assert losses.bc_loss(torch.ones(1), nothing, turned) == approx(np.log(3), abs=1e-5)
    ones = torch.ones(1, 2)
    assert losses.multvae_loss(nothing, ones, ones, nothing, 3) == approx(2 * np.log(2) + 3)


def run_loss(model, ranker, loss, vectors, items, positives, fixed_norms=False):
    """The definition's loss for one user's vector, and the vectors of these items."""
    score = vectors[1:] @ vectors[0]
    if model == "bpr":
        return losses.bpr_loss(*score)
    if model == "zero-sum":
        return losses.zero_sum_loss(*score, ranker.balance)
    if model == "bc-loss":
        norms = (vectors.detach() if fixed_norms else vectors).norm(dim=1)
        cosine, margins = score / norms[0] / norms[1:], torch.tensor(loss.margins)
        others = cosine[positives:].expand(positives, -1)
        return losses.bc_loss(cosine[:positives], others, margins, ranker.temperature)
    weight = np.exp(loss.item_weight[items] @ loss.user_weight[0]) if model == "cfboost" else 1.0
    return losses.logistic_loss(
        score, torch.tensor(items < positives).float(), torch.tensor(weight)
    )


@pytest.mark.parametrize("model", ["logistic-mf", "cfboost", "bpr", "zero-sum", "bc-loss"])
def test_a_run_at_a_winner_s_rate_is_adagrad_on_the_definition(model, winners, monkeypatch):
    """One run of one user: their positives, with negatives from the first half of the items."""
    first_block_only = lambda work, rows: work.args == (0,) and work(0)  # noqa: E731
    monkeypatch.setattr(ranking_sgd, "both_halves", first_block_only)
    positives, rng = 1 if model in ("bpr", "zero-sum") else 3, np.random.default_rng(0)
    train = matrix(np.zeros(positives), np.arange(positives), (1, ITEMS))
    in_order = SimpleNamespace(permutation=np.arange, integers=np.random.default_rng(1).integers)
    start = padded(rng.normal(0, 0.4, (1 + ITEMS, 20)))
    for ranker in (replace(ranker, dim=20) for ranker in tuned(winners, model)):
        loss = ranker.loss(train, 0)
        if model == "bc-loss":
            loss = loss._replace(margins=np.array([0.1, 0.5, 0.9], np.float32))
        if model == "cfboost":  # wider than one SIMD vector
            loss = loss._replace(user_weight=start[:1], item_weight=start[1:][::-1].copy())
        m = SGDLearner(ranker, loss, train, 0).vectors
        m.user[:], m.item[:] = start[:1], start[1:]
        ranking_sgd.epoch(m, loss, train, in_order)

        items = np.flatnonzero((m.item != start[1:]).any(axis=1))
        assert len(items) == positives + (ranker.negatives if model == "bc-loss" else positives)
        before = torch.tensor(start[np.r_[0, 1 + items]], requires_grad=True)
        gradient, summed = (
            torch.autograd.grad(
                run_loss(model, ranker, loss, before, items, positives, fixed), before
            )[0].numpy()
            for fixed in (False, True)  # Adagrad's sums treat a cosine's norms as constants
        )
        step = ranker.learning_rate / np.sqrt(
            ranker.initial_sum + (summed**2).sum(1, keepdims=True)
        )
        penalised = items < positives if model == "bc-loss" else np.ones(len(items))
        penalised = np.r_[penalised.sum(), penalised]
        shrink = 1 + step * ranker.reg * penalised[:, None]
        expected = (before.detach().numpy() - step * gradient) / shrink
        assert np.r_[m.user, m.item[items]] == approx(expected, abs=2e-5), ranker


def test_multvae_s_gradient_is_that_of_its_loss(winners):
    history = torch.tensor(TRAIN[:9].toarray())
    for ranker in tuned(winners, "multvae"):
        learner = replace(ranker, dropout=0.0, noise=0.0).learner(TRAIN, 0)
        learner.epoch()
        learner.optimiser.zero_grad()
        learner.backward(np.arange(9))
        parts = {name: torch.tensor(a, requires_grad=True) for name, a in learner.state().items()}
        mean, log_variance = (normalize(history) @ parts["encoder"] + parts["shift"]).chunk(
            2, dim=1
        )
        logits = mean @ parts["decoder"].T + parts["bias"]
        (losses.multvae_loss(logits, history, mean, log_variance, ranker.beta) / 9).backward()
        assert all(torch.allclose(parts[n].grad, learner.parts[n].grad, atol=1e-5) for n in parts)


def test_lft_descends_its_neighbours_likelihood(winners):
    history = TRAIN[:6].toarray()
    logits = np.random.default_rng(0).standard_normal(history.shape, np.float32)
    for ranker in (LFT(), *tuned(winners, "lft")):
        change = torch.zeros(100, requires_grad=True)
        optimiser = torch.optim.SGD([change], ranker.local_rate, weight_decay=ranker.weight_decay)
        for _ in range(ranker.steps):
            optimiser.zero_grad()
            loss = losses.multinomial_loss(torch.tensor(logits) + change, torch.tensor(history))
            (loss / 6).backward()
            optimiser.step()
        found = ranker.tuned_bias(logits, history.sum(1), history.sum(0))
        assert found == approx(change.detach().numpy(), abs=1e-4)
