"""Train MultVAE in torch: `losses.multvae_loss`, on sparse histories."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor, from_numpy
from torch.nn.functional import embedding_bag

from recsys_core.arrays import State
from recsys_core.kernels.torch_threads import one_thread

MIN_STEPS = 16  # in an epoch: small logs get smaller batches


class Recipe(NamedTuple):
    """The settings of `MultVAE` that training uses."""

    learning_rate: float
    weight_decay: float
    dropout: float
    beta: float
    noise: float
    batch: int


class VAELearner:
    """Trains from `state` on the users whose `weight` is positive."""

    def __init__(
        self, recipe: Recipe, state: State, train: csr_array, weight: NDArray, seed: int
    ) -> None:
        self.recipe, self.train = recipe, train
        self.users = np.flatnonzero(weight)
        self.weight = (weight / weight[self.users].mean()).astype(np.float32)
        self.rng, self.generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
        self.parts = {name: torch.tensor(part, requires_grad=True) for name, part in state.items()}
        self.optimiser = torch.optim.Adam(
            self.parts.values(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )

    def backward(self, users: NDArray) -> None:
        """Gradients of the weighted mean loss of these users."""
        recipe, parts, rows = self.recipe, self.parts, self.train[users]
        sizes, weight = np.diff(rows.indptr), from_numpy(self.weight[users] / len(users))
        row, item = (from_numpy(codes).long() for codes in rows.nonzero())
        kept = self.rng.random(rows.nnz) >= recipe.dropout
        inputs = kept / (1 - recipe.dropout) / np.sqrt(np.repeat(sizes, sizes))
        hidden: Tensor = embedding_bag(
            item,
            parts["encoder"],
            from_numpy(rows.indptr[:-1]).long(),
            mode="sum",
            per_sample_weights=from_numpy(inputs).float(),
        )
        mean, log_variance = (hidden + parts["shift"]).chunk(2, dim=1)
        noise = recipe.noise * torch.randn(mean.shape, generator=self.generator)
        logits = torch.addmm(
            parts["bias"], mean + noise * (log_variance / 2).exp(), parts["decoder"].T
        )
        divergence = weight @ (mean**2 + log_variance.exp() - log_variance - 1).sum(1) / 2
        with torch.no_grad():  # the likelihood's slope, in place; autograd would make three copies
            slope = logits.detach().sub_(logits.amax(1, keepdim=True)).clamp_(min=-40).exp_()
            slope *= (weight * from_numpy(sizes) / slope.sum(1))[:, None]
            slope[row, item] -= weight[row]
        torch.autograd.backward([logits, recipe.beta * divergence], [slope, None])

    def steps(self, batches: list[NDArray]) -> None:
        with one_thread():
            for users in batches:
                self.optimiser.zero_grad()
                self.backward(users)
                self.optimiser.step()

    def epoch(self) -> None:
        count = max(-(-len(self.users) // self.recipe.batch), min(MIN_STEPS, len(self.users)))
        self.steps(np.array_split(self.rng.permutation(self.users), count))

    def state(self) -> State:
        return {name: part.detach().numpy().copy() for name, part in self.parts.items()}
