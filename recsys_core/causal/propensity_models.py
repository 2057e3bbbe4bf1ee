"""Models of which cells get observed: CDTR's two softmaxes, and DANCER's single sigmoid."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from recsys_core.arrays import State
from recsys_core.data.cells import Cells
from recsys_core.learning import Validation, learn

MIN_STEPS = 32  # mini-batches in an epoch
MAX_BATCH = 16_384  # rows; a larger batch would outgrow the cache
MAX_EPOCHS, PATIENCE, MIN_GAIN = 29, 2, 1e-3
CHECK_ROWS = 20_000  # held-out rows that decide when to stop
BLEND_SHARES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


def log_frequency(train: Cells, axis: int) -> Tensor:
    """The log share of each user (axis 0), item or time id among all training rows.

    For a training row this is a leave-one-out count plus one, so it needs no cross-fitting.
    """
    codes = torch.from_numpy((train.user, train.item, train.time)[axis])
    counts = torch.bincount(codes, minlength=train.shape[axis]).float().clamp(min=0.5)
    return (counts / counts.sum()).log()


def _table(rows: int, columns: int, generator: torch.Generator) -> nn.Parameter:
    return nn.Parameter(0.05 * torch.randn(rows, columns, generator=generator))


class PropensityModel(nn.Module):
    """Every method takes its `rows` as a tensor of `Cells.codes`."""

    learning_rate = 0.02
    weight_decay = 0.1

    def loss(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        raise NotImplementedError

    def probability(self, rows: Tensor) -> Tensor:
        raise NotImplementedError

    def frequency(self, rows: Tensor) -> Tensor | None:
        """The same probability from frequencies alone, for a model that is blended with them."""
        return None

    def calibrated(self, rows: Tensor, check: int) -> Tensor:
        """Probabilities, blended with frequencies in the share that suits the first `check` rows.

        An overconfident model gives a few rows a tiny probability, and so an enormous weight.
        """
        learned, frequency = self.probability(rows), self.frequency(rows)
        if frequency is None:
            return learned
        blends = (torch.lerp(learned, frequency, share) for share in BLEND_SHARES)
        return max(blends, key=lambda blend: float(blend[:check].log().mean()))

    def fit(self, rows: Tensor, check: Tensor, generator: torch.Generator) -> None:
        """Train on `rows`, and keep the epoch, or the starting point, that does best on `check`."""
        check = check[:, torch.randperm(check.shape[1], generator=generator)[:CHECK_ROWS]]
        error = partial(self._error, check)
        validation = Validation(error, from_start=True, min_gain=MIN_GAIN, cumulative=False)
        learned = learn(_AdamLearner(self, rows, generator), MAX_EPOCHS, PATIENCE, validation)
        self.load_state_dict({name: torch.from_numpy(a) for name, a in learned.state.items()})

    @torch.no_grad()
    def _error(self, check: Tensor) -> float:
        return float(self.loss(check, torch.Generator().manual_seed(0)))  # the same negatives


class _AdamLearner:
    def __init__(self, model: PropensityModel, rows: Tensor, generator: torch.Generator) -> None:
        self.model, self.rows, self.generator = model, rows, generator
        self.optimiser = torch.optim.AdamW(
            model.parameters(), model.learning_rate, weight_decay=model.weight_decay, fused=True
        )

    def epoch(self) -> None:
        count = self.rows.shape[1]
        steps = max(MIN_STEPS, math.ceil(count / MAX_BATCH))
        for batch in torch.randperm(count, generator=self.generator).chunk(steps):
            self.optimiser.zero_grad()
            self.model.loss(self.rows[:, batch], self.generator).backward()
            self.optimiser.step()

    def state(self) -> State:
        return {name: part.numpy().copy() for name, part in self.model.state_dict().items()}


class ItemSoftmax(PropensityModel):
    """p(i | u) = softmax over all items of e_u . e_i + log frequency(i).

    Training uses a sampled softmax, with negatives drawn by frequency, so the offset cancels out.
    The probabilities use the exact normaliser.
    """

    def __init__(self, train: Cells, generator: torch.Generator) -> None:
        super().__init__()
        shape = train.shape
        self.user, self.item = (_table(size, 16, generator) for size in shape[:2])
        self.offset = log_frequency(train, 1)
        self.cumulative = self.offset.double().exp().cumsum(0)

    def loss(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        groups = min(rows.shape[1], 8)  # parts of the batch, each with 64 negatives of its own
        rows = rows[:, : rows.shape[1] // groups * groups]
        spots = torch.rand(groups * 64, generator=generator, dtype=torch.float64)
        drawn = torch.searchsorted(self.cumulative[:-1], spots)
        user = self.user.index_select(0, rows[0])
        items = self.item.index_select(0, torch.cat([rows[1], drawn]))
        chosen, others = items.split([rows.shape[1], len(drawn)])
        scores = user.unflatten(0, (groups, -1)) @ others.unflatten(0, (groups, -1)).mT
        return softplus(scores.logsumexp(2).flatten() - (user * chosen).sum(1)).mean()

    def probability(self, rows: Tensor) -> Tensor:
        blocks = list(zip(self.item.split(4096), self.offset.split(4096), strict=True))
        normaliser = torch.zeros(len(self.user))
        for users, sums in zip(self.user.split(64), normaliser.split(64), strict=True):
            for items, offset in blocks:  # a block of scores stays in cache
                sums += torch.addmm(offset, users, items.T).exp_().sum(1)
        score = (self.user[rows[0]] * self.item[rows[1]]).sum(1) + self.offset[rows[1]]
        return score.exp() / normaliser[rows[0]]

    def frequency(self, rows: Tensor) -> Tensor:
        return self.offset[rows[1]].exp()


class TimeSoftmax(PropensityModel):
    """p(t | u, i) = softmax over time ids of MLP([e_u; e_i]) + log frequency(t)."""

    learning_rate = 0.01

    def __init__(self, train: Cells, generator: torch.Generator) -> None:
        super().__init__()
        shape = train.shape
        self.user, self.item = (_table(size, 8, generator) for size in shape[:2])
        self.hidden = nn.Parameter(torch.randn(16, 32, generator=generator) / 4)
        self.output = nn.Parameter(torch.randn(32, shape[2], generator=generator) / 6)
        self.shift = nn.Parameter(torch.zeros(32))
        self.offset = log_frequency(train, 2)

    def _logits(self, rows: Tensor) -> Tensor:
        both = [self.user.index_select(0, rows[0]), self.item.index_select(0, rows[1])]
        return (torch.cat(both, 1) @ self.hidden + self.shift).relu() @ self.output + self.offset

    def loss(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        return cross_entropy(self._logits(rows), rows[2])

    def probability(self, rows: Tensor) -> Tensor:
        return self._logits(rows).softmax(1).gather(1, rows[2, :, None])[:, 0]

    def frequency(self, rows: Tensor) -> Tensor:
        return self.offset[rows[2]].exp()


class CellSigmoid(PropensityModel):
    """DANCER's p(observed) = sigmoid(p_u . (q_i + z_t) + b_t).

    Each observed row trains against one uniformly drawn cell, and the logit is corrected for that.
    """

    def __init__(self, train: Cells, generator: torch.Generator) -> None:
        super().__init__()
        shape = train.shape
        self.user, self.item, self.time = (_table(size, 16, generator) for size in shape)
        self.time_bias = nn.Parameter(log_frequency(train, 2) + math.log(shape[2]))
        self.shape, self.density = shape, len(train) / math.prod(shape)
        with torch.no_grad():  # two coordinates start out as user and item frequencies
            for axis, (own, other) in enumerate([(self.user, self.item), (self.item, self.user)]):
                own[:, axis] = log_frequency(train, axis) + math.log(shape[axis])
                other[:, axis] = 1

    def _logits(self, rows: Tensor) -> Tensor:
        item = self.item.index_select(0, rows[1]) + self.time.index_select(0, rows[2])
        dot = (self.user.index_select(0, rows[0]) * item).sum(1)
        return dot + self.time_bias.index_select(0, rows[2])

    def loss(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        drawn = [torch.randint(size, rows.shape[1:], generator=generator) for size in self.shape]
        seen, unseen = self._logits(torch.cat([rows, torch.stack(drawn)], 1)).chunk(2)
        return (softplus(-seen) + softplus(unseen)).mean()

    def probability(self, rows: Tensor) -> Tensor:
        return torch.sigmoid(self._logits(rows) + math.log(self.density))
