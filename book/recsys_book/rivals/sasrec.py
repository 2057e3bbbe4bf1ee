"""Cornac's SASRec (Kang and McAuley), a transformer that predicts each user's next item."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys_core.arrays import State
from recsys_core.evaluation.lists import Scores
from recsys_core.learning import Learned
from recsys_core.ranking.base import Feedback, Ranker
from recsys_core.ranking.timeline import sequences
from recsys_core.settings import number


@dataclass(frozen=True, kw_only=True)
class SASRec(Ranker):
    """It encodes every prefix anew, so it is cut down to train on a CPU."""

    dim: int = number(64, 1)
    epochs: int = number(6, 1)
    length: int = number(20, 2)
    """The rows that it sees at once."""
    negatives: int = number(2048, 1)
    """Uniform ones for each batch. They outweigh the batch's own, which penalise popular items."""
    latest: int = number(100, 2)
    """How many of each user's latest rows train it."""

    def fit(self, data: Feedback, seed: int) -> Learned:
        from cornac.data import SequentialDataset
        from cornac.models import SASRec

        user, item, later = sequences(data.history)
        (users, items), kept = data.train.shape, later < self.latest
        # Cornac batches whole sessions, so short ones give each batch many users.
        session = later // self.length * users + user
        rows = zip(*(part[kept].tolist() for part in (user, session, item, -later)), strict=True)
        codes = {"global_uid_map": range(users), "global_iid_map": range(items)}
        maps = {name: dict(zip(own, own, strict=True)) for name, own in codes.items()}
        model = SASRec(
            embedding_dim=self.dim,
            n_epochs=self.epochs,
            max_len=self.length,
            learning_rate=0.003,
            n_sample=self.negatives,
            sample_alpha=0.0,
            batch_size=256,
            seed=seed,
        ).fit(SequentialDataset.build([*rows], "USIT", seed=seed, **maps))
        histories = np.split(item, data.history.seen.indptr[1:-1])
        scores = [model.score(u, own[-self.length :].tolist()) for u, own in enumerate(histories)]
        return Learned({"scores": np.array(scores, np.float32)[:, :items]}, self.epochs)

    def scorer(self, state: State, train: csr_array) -> Scores:
        return lambda users: state["scores"][users]
