"""Time to equal accuracy: each peer's model against ours, in turn, each in a process of its own.

Each side takes its fastest setting that comes near the peer's best validation score.
Ours are listed in order of cost. Numbers as arguments pick duels, and the rest keep their rows.
"""

import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from timing import peak_gb, recorded, timed, write

ROUNDS, PATIENCE = 5, 5  # rounds, unless a fit takes more seconds than this
RATINGS, RANKINGS = "ML-1M", "CDs & Vinyl"
NEAR = {RATINGS: 0.001, RANKINGS: 0.005}  # a share of the best validation score
Settings = dict[str, Any]


@dataclass(frozen=True)
class Duel:
    data: str
    library: str
    theirs: list[Settings]
    rivals: dict[str, list[Settings]]  # our models, by the title of their row
    same: bool = True  # or else the peer is only a yardstick


def each(model: str, name: str, values: tuple, **fixed: Any) -> list[Settings]:
    return [{"model": model, name: value} | fixed for value in values]


def ladder(model: str, most: int = 200, **fixed: Any) -> list[Settings]:
    steps = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)
    return each(model, "epochs", tuple(n for n in steps if n <= most), patience=None, **fixed)


BIAS, MF = {"bias": ladder("bias", 24)}, {"mf": ladder("mf", 48)}
ALS = {"als": ladder("als", 16, alpha=19.0, reg=30.0)}
BPR = {"bpr": ladder("bpr", reg=0.004)}
DEFAULTS = {
    "timesvdpp": [{"model": "timesvdpp"}],
    "timesvdpp, dr-um": [{"model": "timesvdpp", "estimator": "dr-um"}],
    "bayes": [{"model": "bayes"}],
}
BLENDS = {
    "blend, fastest": [{"model": "blend", "members": "ridge", "judges": 0, "tail": 0.0}],
    "blend": [{"model": "blend"}],
    "cfboost": [{"model": "cfboost", "reg": 0.002}],
    "logistic-mf, 28 epochs": [{"model": "logistic-mf", "epochs": 28, "patience": None}],
}
CORNAC_MF = {"k": 32, "learning_rate": 0.008, "lambda_reg": 0.05, "num_threads": 2}
SURPRISE = {"n_factors": 32, "lr_all": 0.008, "reg_all": 0.05, "init_std_dev": 0.02}
IMPLICIT_ALS = {"factors": 256, "regularization": 30, "alpha": 20}
DUELS = [
    Duel(RATINGS, "cornac", each("MF", "max_iter", (30, 38, 46, 60), **CORNAC_MF), MF),
    Duel(RATINGS, "cornac", each("MF", "max_iter", (38,), **CORNAC_MF), DEFAULTS, False),
    Duel(RATINGS, "surprise", each("SVD", "n_epochs", (30, 38, 46), **SURPRISE), MF),
    Duel(
        RATINGS,
        "lenskit",
        [
            s
            for n in (6, 12, 24)
            for s in each(
                "BiasedMFScorer", "regularization", (0.08, 0.1), embedding_size=32, epochs=n
            )
        ],
        MF,
    ),
    Duel(
        RATINGS,
        "surprise",
        each("SVDpp", "n_epochs", (20,), cache_ratings=True, **SURPRISE | {"reg_all": 0.02}),
        {"svdpp": ladder("svdpp", 48)},
    ),
    Duel(RATINGS, "cornac", each("BaselineOnly", "max_iter", (5, 10, 20), num_threads=2), BIAS),
    Duel(
        RATINGS,
        "surprise",
        each(
            "BaselineOnly",
            "bsl_options",
            tuple({"n_epochs": n, "reg_u": 3, "reg_i": 3} for n in (1, 2, 5)),
        ),
        BIAS,
    ),
    Duel(RATINGS, "lenskit", each("BiasScorer", "damping", (2, 5, 10)), BIAS),
    Duel(
        RANKINGS,
        "implicit",
        each("als.AlternatingLeastSquares", "iterations", (8,), **IMPLICIT_ALS),
        BLENDS,
        False,
    ),
    Duel(
        RANKINGS,
        "implicit",
        each("als.AlternatingLeastSquares", "iterations", (4, 6, 8, 12), **IMPLICIT_ALS),
        ALS,
    ),
    Duel(
        RANKINGS,
        "lenskit",
        each("ImplicitMFScorer", "epochs", (5,), embedding_size=256, regularization=30, weight=19),
        ALS,
    ),
    Duel(
        RANKINGS,
        "implicit",
        [
            s
            for n in (100, 300)
            for s in each(
                "bpr.BayesianPersonalizedRanking",
                "regularization",
                (0.003, 0.01),
                learning_rate=0.05,
                iterations=n,
            )
        ],
        BPR,
    ),
    Duel(
        RANKINGS,
        "cornac",
        [
            s
            for n in (100, 300)
            for s in each(
                "BPR",
                "lambda_reg",
                (0.001, 0.003),
                k=100,
                learning_rate=0.05,
                max_iter=n,
                num_threads=2,
            )
        ],
        BPR,
    ),
    Duel(
        RANKINGS,
        "implicit",
        each("lmf.LogisticMatrixFactorization", "regularization", (2, 6, 15, 40), factors=100),
        {"logistic-mf": ladder("logistic-mf")},
    ),
    Duel(
        RANKINGS,
        "cornac",
        each("EASE", "lamb", (60,), posB=False),
        {"ease": each("ease", "reg", (60.0,))},
    ),
    Duel(
        RANKINGS,
        "cornac",
        each(
            "VAECF",
            "n_epochs",
            (15,),
            k=100,
            autoencoder_structure=[200],
            learning_rate=0.005,
            beta=0.3,
            batch_size=500,
        ),
        {"multvae": ladder("multvae", 32, learning_rate=0.002, beta=0.6)[3::2]},
    ),
]


@cache
def _prepared(library: str, data: str) -> tuple[Any, Any]:
    import contenders

    from recsys_book.datasets.dataset import Dataset

    split = Dataset(data).load() if data == RATINGS else Dataset(data).positives()
    return split, getattr(contenders, library)(split)


class Run(NamedTuple):
    seconds: float
    peak_gb: float
    valid: float = 0  # RMSE or NDCG@20
    test: float = 0


def run(library: str, data: str, settings: Settings, scored: bool) -> Run:
    import numpy as np

    from recsys_core.evaluation.gains import K, gains
    from recsys_core.evaluation.lists import top_k
    from recsys_core.evaluation.metrics import rmse

    split, fit = _prepared(library, data)
    seconds, model = timed(lambda: fit(**settings))
    found, parts = Run(seconds, peak_gb()), (split.valid, split.test)
    if not scored:
        return found
    if data == RATINGS:
        return Run(*found[:2], *(rmse(model(held), held.rating) for held in parts))
    users = np.arange(split.train.shape[0])
    top = top_k(model, users, split.train, K)[0]
    return Run(*found[:2], *(float(np.nanmean(gains(top, users, held)[0])) for held in parts))


class Contender:
    """Settings in a fresh process, which has run them once."""

    def __init__(self, library: str, data: str, settings: Settings) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.settings, self.job = settings, (run, library, data, settings)
        self.first = self.pool.submit(*self.job, True).result()

    def seconds(self) -> float:
        return self.pool.submit(*self.job, False).result().seconds


def choose(duel: Duel) -> dict[str, Contender]:
    """The peer, and then each of our rows. Only validation scores decide."""
    sign, tried = 1 if duel.data == RATINGS else -1, []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for settings in duel.theirs if len(duel.theirs) > 1 else ():
            tried.append(
                (pool.submit(run, duel.library, duel.data, settings, True).result(), settings)
            )
        best = min((sign * found.valid for found, _ in tried), default=0)
        near = [t for t in tried if sign * t[0].valid <= best + abs(best) * NEAR[duel.data]]
        settings = min(near, key=lambda trial: trial[0].seconds)[1] if near else duel.theirs[0]
        chosen = {"": (peer := Contender(duel.library, duel.data, settings))}

        best = best or sign * peer.first.valid

        def enough(settings: Settings) -> bool:
            found = pool.submit(run, "ours", duel.data, settings, True).result()
            return sign * found.valid <= best + abs(best) * NEAR[duel.data]

        for title, steps in duel.rivals.items():
            chosen[title] = Contender(
                "ours", duel.data, next(filter(enough, steps[:-1]), steps[-1])
            )
    return chosen


def fight(duel: Duel) -> list[dict[str, Any]]:
    chosen = choose(duel)
    seconds: dict[str, list[float]] = {title: [] for title in chosen}
    for _ in range(ROUNDS):
        for title, one in chosen.items():
            seconds[title].append(
                one.seconds() if one.first.seconds < PATIENCE else one.first.seconds
            )
    package = {"surprise": "scikit-surprise"}.get(duel.library, duel.library)
    peer = f"{package} {version(package)} {duel.theirs[0]['model'].split('.')[-1]}"
    return [
        {"data": duel.data, "peer": peer, "ours": title, "settings": repr(one.settings)}
        | {"duel": DUELS.index(duel), "same": duel.same}
        | {"seconds": statistics.median(seconds[title])}
        | {"peak_gb": one.first.peak_gb, "score": one.first.test}
        for title, one in chosen.items()
    ]


if __name__ == "__main__":
    numbers = [*map(int, sys.argv[1:])] or range(len(DUELS))
    rows = [row for row in recorded("duels") if row["duel"] not in numbers] if sys.argv[1:] else []
    for number in numbers:
        rows += (found := fight(DUELS[number]))
        print(*found, sep="\n", flush=True)
    write("duels", sorted(rows, key=lambda row: row["duel"]))
