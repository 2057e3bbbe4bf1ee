"""The box of weights that a hidden confounder allows, and three ways to search it."""

from dataclasses import dataclass, replace

import torch
from numpy.typing import NDArray
from torch import Tensor, from_numpy, nn

from recsys_core.arrays import Floats
from recsys_core.data.cells import Cells, Selection


def stretch(propensity: Tensor, gamma: float, position: Tensor) -> Tensor:
    """The factor on 1 / p at `position`, from 0 to 1, in [1 + (1/p - 1) / Γ, 1 + (1/p - 1) Γ]."""
    return propensity + (1 - propensity) * (1 / gamma + (gamma - 1 / gamma) * position)


@dataclass(frozen=True, eq=False)
class Box:
    """Nominal row weights, the propensities behind them, and a Γ for each of the two.

    Rows of one (user, item) pair share an item propensity. If a pair has several rows, number
    the pairs from 0 in `pair`.
    """

    weight: Tensor
    item_propensity: Tensor
    time_propensity: Tensor
    gamma_item: float
    gamma_time: float
    pair: Tensor | None = None

    @classmethod
    def of(cls, weight: Floats, chance: Selection, gamma_item: float, gamma_time: float) -> Box:
        item, time = from_numpy(chance.item), from_numpy(chance.time)
        return cls(from_numpy(weight), item, time, gamma_item, gamma_time)

    def with_pairs(self, cells: Cells) -> Box:
        """This box, with `pair` taken from its rows' cells."""
        return replace(self, pair=from_numpy(cells.pair_numbers()))

    def take(self, rows: Tensor) -> Box:
        return replace(
            self,
            weight=self.weight[rows],
            item_propensity=self.item_propensity[rows],
            time_propensity=self.time_propensity[rows],
            pair=None if self.pair is None else self.pair[rows],
        )

    def at(self, item_position: Tensor, time_position: Tensor) -> Tensor:
        """The weights at a point of the box."""
        item = stretch(self.item_propensity, self.gamma_item, item_position)
        return self.weight * item * stretch(self.time_propensity, self.gamma_time, time_position)

    def worst(self, term: Tensor) -> Tensor:
        """The exact adversary: the weights that maximise the sum of weight x term.

        Each time weight follows the sign of its term, and then each item weight the sign of its
        pair's weighted sum.
        """
        time_position = (term > 0).to(self.weight.dtype)
        if self.pair is None:
            return self.at(time_position, time_position)
        inner = self.weight * stretch(self.time_propensity, self.gamma_time, time_position) * term
        total = inner.new_zeros(int(self.pair.max()) + 1).index_add(0, self.pair, inner)
        return self.at((total[self.pair] > 0).to(self.weight.dtype), time_position)


class _Position(nn.Module):
    """An MLP from ids to a position in [0, 1]. Its first layer is folded into the embeddings."""

    def __init__(self, sizes: tuple[int, ...], width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.tables = nn.ParameterList(
            0.1 * torch.randn(size, width, generator=generator) for size in sizes
        )
        self.output = nn.Parameter(torch.randn(width, generator=generator) / width**0.5)
        self.offset = nn.Parameter(torch.zeros(()))

    def forward(self, ids: Tensor) -> Tensor:
        hidden = self.tables[0].index_select(0, ids[0])
        for k in range(1, len(self.tables)):
            hidden = hidden + self.tables[k].index_select(0, ids[k])
        return torch.sigmoid(hidden.relu() @ self.output + self.offset)


class MLPAdversary:
    """The paper's adversary: one MLP places every item weight, and another every time weight.

    Each call takes `steps` steps of gradient ascent on the rows' terms and returns the weights.
    """

    def __init__(
        self,
        box: Box,
        cells: Cells,
        seed: int = 0,
        width: int = 8,
        steps: int = 8,
        batch: int = 8192,
        learning_rate: float = 0.1,
    ) -> None:
        self.box, self.steps, self.batch = box, steps, batch
        self.ids = from_numpy(cells.codes())
        self.generator = torch.Generator().manual_seed(seed)
        self.item = _Position(cells.shape[:2], width, self.generator)
        self.time = _Position(cells.shape, width, self.generator)
        parameters = [*self.item.parameters(), *self.time.parameters()]
        self.optimiser = torch.optim.Adam(parameters, learning_rate, maximize=True, fused=True)

    def __call__(self, term: Tensor) -> Tensor:
        with torch.enable_grad():
            for _ in range(self.steps):
                size = (min(self.batch, len(term)),)
                rows = torch.randint(len(term), size, generator=self.generator)
                ids = self.ids[:, rows]
                weight = self.box.take(rows).at(self.item(ids), self.time(ids))
                self.optimiser.zero_grad()
                (weight * term[rows].detach()).mean().backward()
                self.optimiser.step()
        with torch.no_grad():
            chunks = self.ids.split(self.batch, dim=1)  # keeps the hidden layer in cache
            item, time = (torch.cat([net(ids) for ids in chunks]) for net in (self.item, self.time))
            return self.box.at(item, time)


class TableAdversary:
    """RD-DR's adversary: a free position for each group of rows, moved by projected ascent."""

    def __init__(self, box: Box, group: NDArray | Tensor, step: float = 0.25) -> None:
        self.box, self.group, self.step = box, torch.as_tensor(group), step
        nominal = 1 / (1 + box.gamma_item)  # the position at which `stretch` is 1
        self.position = torch.full((int(group.max()) + 1,), nominal)

    def __call__(self, term: Tensor) -> Tensor:
        slope = torch.zeros_like(self.position).index_add(0, self.group, self.box.weight * term)
        self.position = (self.position + self.step * slope.sign()).clamp(0, 1)
        return self.box.at(self.position[self.group], self.position[self.group])
