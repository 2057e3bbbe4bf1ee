"""Any `torch.nn.Module` as a rating model. Torch is imported only when one is used."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from recsys_core.arrays import State
from recsys_core.causal.terms import RatingLearner, Scorer
from recsys_core.data.cells import Cells
from recsys_core.errors import InputError
from recsys_core.rating.base import Model
from recsys_core.rating.models import MF, Bias
from recsys_core.settings import Space, choice, number

if TYPE_CHECKING:
    from torch.nn import Module

    from recsys_core.rating.torch_learner import Recipe

START = "start_"  # marks the settings of the companion


@dataclass(frozen=True, kw_only=True)
class TorchModel(Model):
    """A network that maps tensors of user, item and time codes to standardised ratings.

    It minimises the estimator's loss, plus an L2 penalty on the embeddings that each row looks up.
    A bias model, trained first, answers for unknown users and items.
    """

    space: ClassVar[Space] = {
        "reg": (0.003, 0.01, 0.03, 0.1, 0.3, 1.0),
        "learning_rate": (0.01, 0.03, 0.1, 0.3),
        "dense_rate": (0.0001, 0.001, 0.01),
    }
    learning_rate: float = number(0.1, 1e-9)
    """Adagrad's rate, for the embedding tables."""
    dense_rate: float = number(0.001, 1e-9)
    """Adam's rate, for all other parameters."""
    reg: float = number(0.03, 0)
    """The L2 penalty on an embedding, each time that a row looks it up."""
    batch: int = number(1024, 1)
    """The most rows in a step."""
    start_bias_prior: float = number(3.0, 0)
    """The `bias_prior` of the model that is trained first."""
    device: str = "cpu"
    """Where torch runs the network."""

    def network(self, shape: tuple[int, int, int], companion: State) -> Module:
        raise NotImplementedError

    def companion(self) -> Model:
        return Bias(bias_prior=self.start_bias_prior)

    def _recipe(self, shape: tuple[int, int, int]) -> Recipe:
        from recsys_core.rating.torch_learner import Recipe

        rates = self.learning_rate, self.dense_rate
        return Recipe(partial(self.network, shape), self.device, self.batch, *rates, self.reg)

    def learner(
        self, train: Cells, cyclic: bool, seed: int, companion: State | None
    ) -> RatingLearner:
        from recsys_core.rating.torch_learner import TorchLearner

        assert companion is not None
        return TorchLearner(self._recipe(train.shape), companion, seed)

    def scorer(self, state: State, shape: tuple[int, int, int]) -> Scorer:
        from recsys_core.rating.torch_learner import TorchScorer

        return TorchScorer.restored(self._recipe(shape), state)


@dataclass(frozen=True, kw_only=True)
class OwnModule(TorchModel):
    """A user's class, built as `module(users, items, times, **options)`."""

    module: type
    options: dict[str, Any] = field(default_factory=dict)

    def network(self, shape: tuple[int, int, int], companion: State) -> Module:
        return self.module(*shape, **self.options)


@dataclass(frozen=True, kw_only=True)
class CoNCARS(TorchModel):
    """Attention over time, and CNNs on outer products; see `definitions.CoNCARS`."""

    space: ClassVar[Space] = {
        "dense_rate": (1e-5, 1e-4, 1e-3),
        "learning_rate": (0.01, 0.03, 0.1),
        "reg": (0.03, 0.3, 3.0),
    }
    epochs: int = number(50, 1)
    patience: int | None = number(1, 1, none=True)
    learning_rate: float = number(0.03, 1e-9)
    dense_rate: float = number(1e-5, 1e-9)
    reg: float = number(0.3, 0)
    dim: int = choice(16, 4, 8, 32, 64, 128)
    """The length of each vector, and so the side of each outer product."""
    channels: int = number(4, 2, 64)
    """The channels of each convolution."""
    from_mf: bool = choice(True, False)
    """Whether the network starts as a copy of a fitted MF, or from scratch."""
    start_prior: float = number(MF.prior, 0)
    """The `prior` of the MF that the network starts from."""
    start_reg: float = number(MF.reg, 0)
    """The `reg` of the MF that the network starts from."""
    start_learning_rate: float = number(MF.learning_rate, 1e-9)
    """The `learning_rate` of the MF that the network starts from."""
    start_decay: float = number(MF.decay, 0.01, 1)
    """The `decay` of the MF that the network starts from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dim**2 * self.channels * self.batch > 2**28:
            raise InputError("dim² x channels x batch may be at most 2 ** 28; lower batch")

    def companion(self) -> Model:
        if not self.from_mf:
            return super().companion()
        names = [name for name in self.names() if name.startswith(START)]
        settings = {name.removeprefix(START): getattr(self, name) for name in names}
        return MF(dim=self.dim - 2, **settings)  # two coordinates carry the biases

    def network(self, shape: tuple[int, int, int], companion: State) -> Module:
        from recsys_core.rating.concars import Network

        return Network(shape, self.dim, self.channels, companion if self.from_mf else None)
