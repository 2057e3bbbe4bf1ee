"""Torch modules on the same terms as the compiled kernel, through autograd."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from recsys_core.arrays import Floats, State
from recsys_core.causal.terms import Terms
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError
from recsys_core.kernels.torch_threads import one_thread
from recsys_core.rating.factor_learner import FactorScorer

MIN_STEPS = 16  # in an epoch: small logs get smaller batches
NETWORK = "network."  # the prefix of the module's own tensors in a state


class Recipe(NamedTuple):
    """How to build a network and train it. `TorchModel` says what the settings mean."""

    build: Callable[[State], nn.Module]  # from the companion's state
    device: str
    batch: int
    learning_rate: float
    dense_rate: float
    reg: float


def _device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"torch cannot use the device {name!r}: {error}".split("\n")[0]) from error


class TorchScorer:
    """The network answers for known users and items, and the companion for the rest."""

    def __init__(self, recipe: Recipe, companion: State, seed: int = 0) -> None:
        self.recipe, self.companion, self.device = recipe, companion, _device(recipe.device)
        self.fallback, self.rng = FactorScorer(companion), np.random.default_rng(seed)
        with self._seeded():
            self.network = recipe.build(companion).to(self.device)

    @classmethod
    def restored(cls, recipe: Recipe, state: State) -> Self:
        own = {name: part for name, part in state.items() if name.startswith(NETWORK)}
        scorer = cls(recipe, {name: state[name] for name in state.keys() - own.keys()})
        scorer.network.load_state_dict(
            {name.removeprefix(NETWORK): torch.from_numpy(part) for name, part in own.items()}
        )
        return scorer

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Seed torch's global generator, which modules draw from, and restore it afterwards."""
        devices = [self.device] if self.device.type == "cuda" else []
        with torch.random.fork_rng(devices), one_thread():
            torch.manual_seed(int(self.rng.integers(2**31)))
            yield

    def _codes(self, cells: Cells) -> Tensor:
        return torch.from_numpy(cells.codes()).to(self.device)

    def _forward(self, codes: Tensor) -> Tensor:
        output = self.network(*codes)
        if output.numel() != codes.shape[1]:
            raise InputError(
                f"a model must return one rating for each row: {codes.shape[1]} rows gave "
                f"the shape {tuple(output.shape)}"
            )
        return output.reshape(-1)

    def score(self, cells: Cells) -> Floats:
        score, known = self.fallback.score(cells), cells.known
        if known.any():
            self.network.eval()
            with torch.no_grad(), one_thread():
                batches = self._codes(cells.take(known)).split(self.recipe.batch, dim=1)
                score[known] = torch.cat([self._forward(codes) for codes in batches]).cpu().numpy()
        return score

    def state(self) -> State:
        own = self.network.state_dict().items()
        return self.companion | {NETWORK + name: part.cpu().numpy().copy() for name, part in own}


class TorchLearner(TorchScorer):
    refresh = 1

    def __init__(self, recipe: Recipe, companion: State, seed: int) -> None:
        super().__init__(recipe, companion, seed)
        self.embeddings = [part for part in self.network.modules() if type(part) is nn.Embedding]
        tables = {part.weight: None for part in self.embeddings if part.weight.requires_grad}
        dense = [part for part in self.network.parameters() if part not in tables]
        self.optimisers: list[torch.optim.Optimizer] = []
        if tables:
            rate = recipe.learning_rate
            self.optimisers.append(torch.optim.Adagrad(tables, rate, initial_accumulator_value=1))
        if dense:
            self.optimisers.append(torch.optim.Adam(dense, recipe.dense_rate, fused=True))
        self.looked_up: list[Tensor] = []
        for part in self.embeddings:
            part.sparse = True  # a step then costs the batch, not the table
            part.register_forward_hook(self._note_lookup)

    def _note_lookup(self, module: nn.Module, inputs: object, output: Tensor) -> None:
        """Keep the vectors that a training batch looks up, since those pay the penalty."""
        if module.training:
            self.looked_up.append(output)

    def load(self, terms: Terms) -> None:
        self.codes = self._codes(terms.cells)
        values = np.stack([terms.a, terms.b, terms.weight]) / terms.weight.mean()
        self.values = torch.from_numpy(values).to(self.device)

    def loss(self, rows: Tensor) -> Tensor:
        """The sum of these terms, and their share of the penalty."""
        self.looked_up.clear()
        a, b, weight = self.values[:, rows]
        f = self._forward(self.codes[:, rows])
        loss = ((a * f / 2 - b) * f).sum()
        for vectors in self.looked_up:
            if vectors.shape[:1] == f.shape:
                squares = vectors.reshape(len(f), -1).square().sum(1)
                loss = loss + self.recipe.reg / 2 * (weight * squares).sum()
        return loss

    def epoch(self) -> None:
        self.network.train()
        count = self.codes.shape[1]
        steps = max(-(-count // self.recipe.batch), min(MIN_STEPS, count // 2))
        with self._seeded(), torch.sparse.check_sparse_tensor_invariants(False):
            for rows in torch.randperm(count).to(self.device).tensor_split(steps):
                self.network.zero_grad()
                self.loss(rows).backward()
                for optimiser in self.optimisers:
                    optimiser.step()
