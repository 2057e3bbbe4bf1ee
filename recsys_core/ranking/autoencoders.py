"""MultVAE, and the three methods that adapt it to groups of users. Only training needs torch."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys_core.arrays import Floats, State
from recsys_core.errors import Diverged
from recsys_core.evaluation.lists import Scores, blocks
from recsys_core.evaluation.subgroups import mainstreamness
from recsys_core.learning import Learned, Learner
from recsys_core.ranking.base import Feedback, Iterative, Ranker
from recsys_core.ranking.neighbours import NEAR, Similarity, covering, kernel, nearest
from recsys_core.settings import Space, choice, number

if TYPE_CHECKING:
    from recsys_core.ranking.vae_learner import VAELearner

VOTES = "say"  # the name, in a saved model, of each local model's share in each user's score
LOCAL_RATES = (0.0001, 0.0003, 0.001, 0.003, 0.01)


def fresh_state(items: int, latent: int, seed: int) -> State:
    """Xavier-normal weights. The encoder gives a mean and a log variance."""
    rng = np.random.default_rng(seed)
    shapes = {"encoder": (items, 2 * latent), "decoder": (items, latent)}
    state = {n: rng.normal(0, (2 / sum(s)) ** 0.5, s).astype(np.float32) for n, s in shapes.items()}
    return state | {"shift": np.zeros(2 * latent, np.float32), "bias": np.zeros(items, np.float32)}


def encode(state: State, rows: csr_array) -> Floats:
    """The latent means of these histories."""
    latent = state["decoder"].shape[1]
    norms = np.sqrt(np.diff(rows.indptr).clip(1), dtype=np.float32)[:, None]
    return (rows @ state["encoder"])[:, :latent] / norms + state["shift"][:latent]


def decode(state: State, latent: Floats) -> Floats:
    logits = latent @ state["decoder"].T
    logits += state["bias"]
    return logits


@dataclass(frozen=True, kw_only=True)
class MultVAE(Iterative):
    """A variational autoencoder of each user's history; see `losses.multvae_loss`."""

    space: ClassVar[Space] = {
        "weight_decay": (0.000125, 0.00025, 0.0005, 0.001, 0.002, 0.004),
        "dropout": (0.2, 0.5, 0.7),
        "beta": (0.02, 0.2, 0.6),
        "learning_rate": (0.002, 0.005, 0.01),
    }
    patience: int | None = number(2, 1, none=True)
    latent: int = number(100, 1, 1024)
    """The length of a history's code."""
    learning_rate: float = number(0.005, 1e-9)
    """Adam's rate."""
    weight_decay: float = number(0.0005, 0)
    """Adam's L2 penalty on every parameter."""
    dropout: float = number(0.5, 0, 0.99)
    """The share of a history that the encoder does not see in training."""
    beta: float = number(0.2, 0)
    """The weight of the KL divergence in the loss."""
    noise: float = number(0.01, 0)
    """Scales the noise in a sampled code. 1 is the usual VAE, and 0.01 the CFBoost release's."""
    batch: int = number(512, 1)
    """The most users in a step."""
    niche: bool = choice(False, True)
    """Whether a user's loss is weighted by (the greatest mainstreamness less their own)^1.5."""

    def held_bytes(self, users: int, items: int) -> float:
        return 4 * (20 * self.latent + 3 * min(self.batch, users)) * items + 8 * self.latent * users

    def learner(self, train: csr_array, seed: int) -> Learner:
        weight = np.ones(train.shape[0])
        if self.niche:
            values = mainstreamness(train)
            weight = (values.max() - values + 1e-9) ** 1.5
        state = fresh_state(train.shape[1], self.latent, seed)
        return self.learner_from(state, train, weight, seed)

    def learner_from(
        self, state: State, train: csr_array, weight: NDArray, seed: int
    ) -> VAELearner:
        from recsys_core.ranking.vae_learner import Recipe, VAELearner

        recipe = Recipe(*(getattr(self, name) for name in Recipe._fields))
        return VAELearner(recipe, state, train, weight, seed)

    def scorer(self, state: State, train: csr_array) -> Scores:
        return lambda users: decode(state, encode(state, train[users]))


@dataclass(frozen=True, kw_only=True)
class Anchored(MultVAE):
    """Copies of a global MultVAE, each fine-tuned on the users around one anchor user."""

    space: ClassVar[Space] = {"local_rate": LOCAL_RATES}
    anchors: int = number(40, 1, 1000)
    """The number of anchors, and so of local models."""
    steps: int = number(20, 1)
    """Batches of fine-tuning for each local model."""
    local_rate: float = number(0.001, 1e-9)
    """Adam's rate in fine-tuning."""
    local_batch: int = number(512, 1)
    """The most users in a batch of fine-tuning."""

    def held_bytes(self, users: int, items: int) -> float:
        local = 4 * self.anchors * self.latent * (items + users / 4)
        return super().held_bytes(users, items) + local

    def communities(self, data: Feedback, start: State) -> tuple[Floats, Floats]:
        """For each anchor, every user's weight in its training and in their own prediction."""
        raise NotImplementedError

    def local_model(
        self, start: Learned, train: csr_array, weight: NDArray, seed: int, rng: np.random.Generator
    ) -> State:
        """One anchor's model, from the global one and each user's weight."""
        local = replace(self, learning_rate=self.local_rate)
        learner = local.learner_from(start.state, train, weight, seed)
        size = min(self.local_batch, len(learner.users))
        learner.steps([rng.choice(learner.users, size, False) for _ in range(self.steps)])
        return learner.state()

    def fit(self, data: Feedback, seed: int) -> Learned:
        start, rng = data.fitted(self.narrowed(MultVAE), seed), np.random.default_rng(seed)
        training, vote = self.communities(data, start.state)
        # A last row, for the global model, covers the users whom no anchor does.
        vote = np.vstack([vote, vote.sum(axis=0) == 0]).astype(np.float32)
        state = {VOTES: vote / vote.sum(axis=0)}
        for anchor, users in enumerate(map(np.flatnonzero, vote)):
            tuned = start.state
            if anchor < len(training) and training[anchor].any():
                tuned = self.local_model(start, data.train, training[anchor], seed + anchor, rng)
                data.on_epoch()
            if not np.isfinite(tuned["decoder"]).all():
                raise Diverged(f"training diverged at anchor {anchor + 1}; lower local_rate")
            # Keep each local model as factors, with a last column for the decoder's bias.
            codes = encode(tuned, data.train[users])
            state[f"{anchor}.user"] = np.c_[codes, np.ones(len(users), np.float32)]
            state[f"{anchor}.item"] = np.c_[tuned["decoder"], tuned["bias"]]
        return replace(start, state=state)

    def scorer(self, state: State, train: csr_array) -> Scores:
        # Each user's row in each local model, which keeps only the users whom it scores.
        places = (state[VOTES] > 0).cumsum(axis=1, dtype=np.int32) - 1

        def scores(users: NDArray) -> Floats:
            total = np.zeros((len(users), train.shape[1]), np.float32)
            for anchor, vote in enumerate(state[VOTES][:, users]):
                rows = np.flatnonzero(vote)
                latent = state[f"{anchor}.user"][places[anchor, users[rows]]] * vote[rows, None]
                total[rows] += latent @ state[f"{anchor}.item"].T
            return total

        return scores


@dataclass(frozen=True, kw_only=True)
class LOCA(Anchored):
    """Local autoencoders, around anchors that cover the users in a global MultVAE's latent space.

    Prediction: the mean of the local models' logits, weighted by a kernel of the angle between the
        user and each anchor. A user near no anchor gets the global model's.
    Objective: `losses.multvae_loss` for each anchor, with users weighted by a wider kernel.
    Source: Choi, Jeong, Lee and Lee, WSDM 2021, who train each local model from scratch.
    Unknown ids: get no score.
    """

    def communities(self, data: Feedback, start: State) -> tuple[Floats, Floats]:
        cosines = covering(encode(start, data.train), self.anchors, 0.8)
        return kernel(cosines, 1.0), kernel(cosines, 0.8)


@dataclass(frozen=True, kw_only=True)
class EnLFT(Anchored):
    """An ensemble of LFT's models for a few anchor users, who are far from each other.

    Prediction: the mean of the anchors' logits, weighted by the user's similarity to each.
    Objective: `losses.multvae_loss` on each anchor's neighbours, starting from a global MultVAE.
    Source: Zhu and Caverlee, WSDM 2022.
    Unknown ids: get no score.
    """

    niche: bool = choice(True, False)
    anchors: int = number(100, 1, 1000)
    local_rate: float = number(0.0003, 1e-9)
    local_batch: int = number(128, 1)

    def communities(self, data: Feedback, start: State) -> tuple[Floats, Floats]:
        rows = Similarity(data.train).anchors(self.anchors)[1]
        training = np.zeros_like(rows)
        for weights, row in zip(training, rows, strict=True):
            weights[nearest(row, NEAR, len(row))] = 1
        return training, np.where((rows > NEAR).any(axis=0), rows * (rows > NEAR), rows)


@dataclass(frozen=True, kw_only=True)
class _Neighbourhoods(Ranker):
    """Each user's nearest users, themselves included; -1 fills a short list."""

    most: int

    def fit(self, data: Feedback, seed: int) -> Learned:
        similarity, users = Similarity(data.train), data.train.shape[0]
        found = np.full((users, self.most), -1, np.int32)
        for block in blocks(np.arange(users), max(data.train.shape)):
            for user, row in zip(block, similarity.to_all(block), strict=True):
                close = nearest(row, NEAR, self.most)
                found[user, : len(close)] = close
        return Learned({"neighbours": found})


@dataclass(frozen=True, kw_only=True)
class LFT(MultVAE):
    """Local fine-tuning: a global MultVAE, adapted to each user when that user is scored.

    Prediction: the adapted model's logits for the user's history.
    Objective: `losses.multinomial_loss` on the histories of the user's neighbours, over the
        decoder's bias alone.
    Source: Zhu and Caverlee, WSDM 2022, who fine-tune every parameter.
    Unknown ids: get no score.
    """

    space: ClassVar[Space] = {
        "local_rate": (0.01, 0.03, 0.1, 0.3, 1.0),
        "neighbours": (10, 30, 100),
    }
    niche: bool = choice(True, False)
    neighbours: int = number(30, 1, 2000)
    """The most users whose histories fine-tune one user's model."""
    steps: int = number(10, 1)
    """Gradient steps of fine-tuning for each user."""
    local_rate: float = number(0.1, 1e-9)
    """The size of those steps."""

    def fit(self, data: Feedback, seed: int) -> Learned:
        start = data.fitted(self.narrowed(MultVAE), seed)
        lists = data.fitted(_Neighbourhoods(most=max(self.neighbours, 100)), 0).state["neighbours"]
        return replace(start, state=start.state | {"neighbours": lists[:, : self.neighbours]})

    def tuned_bias(self, logits: Floats, sizes: Floats, counts: Floats) -> Floats:
        """The change of bias that fits histories with these logits, sizes and item counts."""
        odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-40))
        change = np.zeros_like(counts)
        for _ in range(self.steps):
            scale = np.exp(change - change.max())
            slope = ((sizes / (odds @ scale)) @ odds * scale - counts) / len(sizes)
            change -= self.local_rate * (slope + self.weight_decay * change)
        return change

    def scorer(self, state: State, train: csr_array) -> Scores:
        latent, histories = encode(state, train), np.split(train.indices, train.indptr[1:-1])
        sizes = np.diff(train.indptr).astype(np.float32)

        def scores(users: NDArray) -> Floats:
            found = decode(state, latent[users])
            for row, close in zip(found, state["neighbours"][users], strict=True):
                if len(close := close[close >= 0]):
                    items = np.concatenate([histories[other] for other in close])
                    counts = np.bincount(items, minlength=len(row)).astype(np.float32)
                    row += self.tuned_bias(decode(state, latent[close]), sizes[close], counts)
            return found

        return scores
