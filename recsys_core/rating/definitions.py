"""The rating models of the CDTR paper, as plain torch modules.

These are the definitions. `fit` trains the same models faster, on `kernels.rating_sgd` and
`rating.concars`, and tests hold those to these. Each factor model takes its training cells, its
settings from `rating.models`, and optionally a weight w of mean 1 for each row.

A penalty is written below as its strength times a squared norm. For a user, an item, or either at
a time id, n is the sum of its rows' weights and m is Σw² / Σw. Without weights, n counts rows and
m is 1. With them, m makes a parameter shrink by its effective number of rows.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from recsys_core.data.cells import Cells
from recsys_core.rating import models


class Totals(NamedTuple):
    n: Tensor
    m: Tensor

    @classmethod
    def of(cls, weight: Tensor, codes: tuple[Tensor, ...], shape: tuple[int, ...]) -> Totals:
        n = torch.zeros(shape).index_put(codes, weight, accumulate=True)
        squares = torch.zeros(shape).index_put(codes, weight**2, accumulate=True)
        return cls(n, (squares / n).nan_to_num())


def _zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


def _at(table: Tensor, code: Tensor, *time: Tensor) -> Tensor:
    """The table's entries for these users or items. An unknown one has the code -1, and gets 0."""
    return torch.cat([table, torch.zeros_like(table[:1])])[code, *time]


class Bias(nn.Module):
    """The mean rating, and how far each user and item lies from it.

    Prediction: f = μ + b_u + b_i, where μ is the weighted mean rating and is not trained.
    Objective: Σ w (f - r)², plus bias_prior m b² for each bias.
    Source: the baseline estimate of Koren, KDD 2008.
    Unknown ids: an unknown user's or item's bias is 0.
    """

    def __init__(self, train: Cells, settings: models.Bias, weight: Tensor | None = None) -> None:
        super().__init__()
        self.settings, (users, items, _) = settings, train.shape
        self.rows = torch.from_numpy(train.codes())
        self.rating = torch.tensor(train.rating)
        self.weight = torch.ones(len(train)) if weight is None else weight
        self.users = Totals.of(self.weight, (self.rows[0],), (users,))
        self.items = Totals.of(self.weight, (self.rows[1],), (items,))
        self.mean = (self.weight * self.rating).mean()
        self.user_bias, self.item_bias = _zeros(users), _zeros(items)

    def forward(self, user: Tensor, item: Tensor, time: Tensor) -> Tensor:
        return self.mean + _at(self.user_bias, user) + _at(self.item_bias, item)

    def penalty(self) -> Tensor:
        squares = self.users.m @ self.user_bias**2 + self.items.m @ self.item_bias**2
        return self.settings.bias_prior * squares

    def objective(self) -> Tensor:
        return self.weight @ (self(*self.rows) - self.rating) ** 2 + self.penalty()


class MF(Bias):
    """Matrix factorisation: a vector for each user and item.

    Prediction: f = μ + b_u + b_i + q_i . p_u.
    Objective: Bias's, plus (reg n + prior) |v|² for each vector v.
    Source: the factor model of Koren, KDD 2008.
    Unknown ids: an unknown user's or item's bias and vector are 0.
    """

    settings: models.MF

    def __init__(self, train: Cells, settings: models.MF, weight: Tensor | None = None) -> None:
        super().__init__(train, settings, weight)
        self.user = nn.Parameter(0.02 * torch.randn(train.shape[0], settings.dim))
        self.item = nn.Parameter(0.02 * torch.randn(train.shape[1], settings.dim))

    def user_vector(self, user: Tensor, time: Tensor) -> Tensor:
        """What q_i is multiplied by. The models below change it."""
        return _at(self.user, user)

    def forward(self, user: Tensor, item: Tensor, time: Tensor) -> Tensor:
        dot = (_at(self.item, item) * self.user_vector(user, time)).sum(1)
        return super().forward(user, item, time) + dot

    def penalty(self) -> Tensor:
        reg, prior = self.settings.reg, self.settings.prior
        users = (reg * self.users.n + prior) @ self.user.square().sum(1)
        items = (reg * self.items.n + prior) @ self.item.square().sum(1)
        return super().penalty() + users + items


class TMF(MF):
    """MF with a bias for each time id, the backbone of DANCER.

    Prediction: f = μ + b_u + b_i + b_t + q_i . p_u.
    Objective: MF's, plus bias_prior b_t² for each time id.
    Source: Huang, Oosterhuis and de Rijke, WSDM 2022.
    Unknown ids: as in MF; b_t still applies.
    """

    def __init__(self, train: Cells, settings: models.TMF, weight: Tensor | None = None) -> None:
        super().__init__(train, settings, weight)
        self.time_bias = _zeros(train.shape[2])

    def forward(self, user: Tensor, item: Tensor, time: Tensor) -> Tensor:
        return super().forward(user, item, time) + self.time_bias[time]

    def penalty(self) -> Tensor:
        return super().penalty() + self.settings.bias_prior * self.time_bias.square().sum()


class SVDpp(MF):
    """SVD++: MF in which the items that a user rated say something about that user.

    Prediction: f = μ + b_u + b_i + q_i . (p_u + z_u), where z_u is the sum of y_j over the user's
        training items j, divided by the square root of their number.
    Objective: MF's, plus implicit_prior |y_j|² for each item.
    Source: Koren, KDD 2008.
    Unknown ids: as in MF; an unknown user's z_u is 0.
    """

    settings: models.SVDpp

    def __init__(self, train: Cells, settings: models.SVDpp, weight: Tensor | None = None) -> None:
        super().__init__(train, settings, weight)
        rated = torch.zeros(train.shape[:2])
        rated[self.rows[0], self.rows[1]] = 1
        self.rated = rated / rated.sum(1, keepdim=True).clamp(min=1).sqrt()
        self.implicit = _zeros(train.shape[1], settings.dim)

    def user_vector(self, user: Tensor, time: Tensor) -> Tensor:
        return _at(self.user + self.rated @ self.implicit, user)

    def penalty(self) -> Tensor:
        return super().penalty() + self.settings.implicit_prior * self.implicit.square().sum()


class TimeSVDpp(SVDpp):
    """TimeSVD++: SVD++ in which users drift, and users and items vary by time id.

    Prediction: f = μ + (b_u + a_u dev + b_ut) + (b_i + b_it) + q_i . (p_u + g_u dev + p_ut + z_u).
        Here dev is sign(t - t_u) |t - t_u|^0.4, around the user's mean time id t_u. Weekdays are
        `cyclic`, and have dev = 0.
    Objective: SVD++'s, plus time_bias_prior m times the square of each a_u, b_ut and b_it, plus
        (reg n + time_prior m) times the squared norm of each g_u and p_ut.
    Source: Koren, KDD 2009. The time id serves as both his day and his bin.
    Unknown ids: every term of an unknown user or item is 0. So are b_ut, p_ut and b_it at a time
        id where that user or item has no training row.
    """

    settings: models.TimeSVDpp

    def __init__(
        self,
        train: Cells,
        settings: models.TimeSVDpp,
        weight: Tensor | None = None,
        cyclic: bool = False,
    ) -> None:
        super().__init__(train, settings, weight)
        (users, items, times), (user, item, time) = train.shape, self.rows
        self.user_times = Totals.of(self.weight, (user, time), (users, times))
        self.item_times = Totals.of(self.weight, (item, time), (items, times))
        mean_time = torch.zeros(users).scatter_reduce(
            0, user, time.float(), "mean", include_self=False
        )
        gap = torch.arange(times) - mean_time[:, None]
        self.deviation = torch.zeros_like(gap) if cyclic else gap.sign() * gap.abs() ** 0.4
        self.drift_bias, self.drift = _zeros(users), _zeros(users, settings.dim)
        self.user_time_bias, self.item_time_bias = _zeros(users, times), _zeros(items, times)
        self.user_time = _zeros(users, times, settings.dim)

    def user_vector(self, user: Tensor, time: Tensor) -> Tensor:
        drift = _at(self.drift, user) * _at(self.deviation, user, time)[:, None]
        return super().user_vector(user, time) + drift + _at(self.user_time, user, time)

    def forward(self, user: Tensor, item: Tensor, time: Tensor) -> Tensor:
        drift = _at(self.drift_bias, user) * _at(self.deviation, user, time)
        biases = _at(self.user_time_bias, user, time) + _at(self.item_time_bias, item, time)
        return super().forward(user, item, time) + drift + biases

    def penalty(self) -> Tensor:
        total, settings = super().penalty(), self.settings
        for rows, bias in (
            (self.users, self.drift_bias),
            (self.user_times, self.user_time_bias),
            (self.item_times, self.item_time_bias),
        ):
            total = total + (settings.time_bias_prior * rows.m * bias**2).sum()
        for rows, vectors in ((self.users, self.drift), (self.user_times, self.user_time)):
            strength = settings.reg * rows.n + settings.time_prior * rows.m
            total = total + (strength * vectors.square().sum(-1)).sum()
        return total


class BPTF(MF):
    """Tensor factorisation, with a vector T_t for each time id that scales every factor.

    Prediction: f = μ + b_u + b_i + Σ_k p_uk q_ik T_tk.
    Objective: MF's, plus chain_prior N |T_t - T_(t-1)|² for each time id. N is the number of rows,
        and the vector before the first is all ones.
    Source: Xiong, Chen, Huang, Schneider and Carbonell, SDM 2010. They sample the posterior; this
        is its mode, since an estimator weights a loss. The biases replace their prior means.
    Unknown ids: as in MF.
    """

    settings: models.BPTF

    def __init__(self, train: Cells, settings: models.BPTF, weight: Tensor | None = None) -> None:
        super().__init__(train, settings, weight)
        self.time = nn.Parameter(torch.ones(train.shape[2], settings.dim))

    def user_vector(self, user: Tensor, time: Tensor) -> Tensor:
        return super().user_vector(user, time) * self.time[time]

    def penalty(self) -> Tensor:
        steps = self.time.diff(dim=0, prepend=torch.ones(1, self.settings.dim))
        return (
            super().penalty() + self.settings.chain_prior * len(self.rating) * steps.square().sum()
        )


class TimeAttention(nn.Module):
    """CoNCARS's two vectors for a user or an item: a static one, and a mean over its time ids."""

    def __init__(self, count: int, times: int, dim: int) -> None:
        super().__init__()
        self.static, self.timed = nn.Embedding(count, dim), nn.Embedding(count, times * dim)
        self.key = nn.Linear(dim, dim)

    def forward(self, code: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        static = self.static(code)
        timed = self.timed(code).unflatten(1, (-1, static.shape[1]))  # rows x times x dim
        query = timed[torch.arange(len(code)), time]
        attention = (self.key(timed).tanh() @ query[:, :, None]).softmax(dim=1)
        return static, (attention * timed).sum(1)


class CoNCARS(nn.Module):
    """Attention over time, and a CNN on each of four outer products of user and item vectors.

    Prediction: `TimeAttention` gives the user p and x, and the item q and y. Each of p ⊗ y, p ⊗ q,
        x ⊗ y and x ⊗ q passes through its own 2 x 2 convolutions of stride 2, with ReLUs, down to
        one cell. f is a linear function of those four cells' channels.
    Objective: Σ w (f - r)². `fit` starts the network as a copy of a fitted MF, and each row adds
        reg w times the squared distance of its user's and item's vectors from that start. With
        from_mf=False all starts at random, and that distance is from a constant vector.
    Source: da Costa and Dolog, RecSys 2019, as the CDTR release lays it out, with smaller kernels.
    Unknown ids: never reach the network. In `fit`, that MF, or a bias model, answers for them.
    """

    def __init__(
        self, users: int, items: int, times: int, dim: int = 16, channels: int = 4
    ) -> None:
        super().__init__()
        self.user, self.item = TimeAttention(users, times, dim), TimeAttention(items, times, dim)
        self.cnns = nn.ModuleList()
        for _ in range(4):
            layers: list[nn.Module] = []
            for depth in range(dim.bit_length() - 1):  # dim is a power of 2
                layers += [nn.Conv2d(channels if depth else 1, channels, 2, stride=2), nn.ReLU()]
            self.cnns.append(nn.Sequential(*layers, nn.Flatten()))
        self.output = nn.Linear(4 * channels, 1)

    def forward(self, user: Tensor, item: Tensor, time: Tensor) -> Tensor:
        (p, x), (q, y) = self.user(user, time), self.item(item, time)
        features = []
        for cnn, (left, right) in zip(self.cnns, [(p, y), (p, q), (x, y), (x, q)], strict=True):
            outer = left[:, :, None] * right[:, None, :]
            features.append(cnn(outer[:, None]))  # as an image with one channel
        return self.output(torch.cat(features, dim=1))[:, 0]
