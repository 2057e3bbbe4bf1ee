"""How the raw files of each named rating data set become logs."""

import hashlib
import io
import zipfile
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from recsys_book.datasets.sources import Source, sources, under
from recsys_core.data.cells import Coding
from recsys_core.data.clock import Clock
from recsys_core.data.log import Log
from recsys_core.data.positives import coded
from recsys_core.data.splits import share_of_each_user
from recsys_core.errors import DataUnavailable

COLUMNS = ["user", "item", "rating", "timestamp"]
WEEKDAY = Clock("weekday", zone="Etc/GMT-8")  # UTC+8, as in the authors' files

# Every ML-1M rating, joined from public partial copies, with a tenth of the timestamps inferred.
ML1M_REBUILT = Source(
    "ml-1m/ratings.dat", "", "e470522748accf6f96a6cc496b2d077d6183f157be755dae7ca08c39eb4c00e4"
)
ML1M_ARCHIVE = "ml-1m/ml-1m.zip"
# No hash is known for this archive, so its ratings are checked, whatever their line ends.
SMALL = "ml-latest-small"
SMALL_ARCHIVE = Source(
    f"{SMALL}/{SMALL}.zip", f"https://files.grouplens.org/datasets/movielens/{SMALL}.zip", None
)
SMALL_RATINGS = Source(
    f"{SMALL}/ratings.csv", "", "80da8b3393dae325bbba5a31f291a6ba55d8d4f4396de3c456f2c1635b1b70e8"
)


@dataclass(frozen=True)
class Release:
    """The names of one data set's files in the CDTR release, and its S1 bins."""

    prefix: str
    settings: tuple[str, str]
    bins: Clock

    def clock(self, time: str) -> Clock:
        return self.bins if time == "S1" else WEEKDAY

    def file(self, time: str, part: str) -> str:
        return f"{self.prefix}{self.settings[time == 'S2']}.{part}.inter"


def _bins(*edges: float) -> Clock:
    return Clock("bins", edges)


RELEASES = {
    "ML-1M": Release("cdtr/ml_1m_", ("s1", "s2"), Clock.spanning(956703932, 1046454590)),
    "Amazon": Release(
        "cdtr/Amazon_Digital_Music_",
        ("global", "week"),
        _bins(959731200, 1034121600, 1108512000, 1182902400, 1257292800, 1331683200),
    ),
    "Food": Release(
        "cdtr/food_",
        ("global", "week"),
        _bins(1034006400, 1119196800, 1204387200, 1289664000, 1374854400, 1460044800),
    ),
}


def pinned_files(name: str, logged: bool = False) -> list[Source]:
    """The downloadable files that a named data set is made from."""
    if name == SMALL:
        return [SMALL_RATINGS]
    if name == "Coat":
        return [source for source in under("coat/") if logged or "propensities" not in source.file]
    files = under(RELEASES[name].prefix)
    return [*files, sources()[ML1M_ARCHIVE]] if name == "ML-1M" else files


def _inter(source: Source) -> pd.DataFrame:
    ids = {"user": str, "item": str}
    return pd.read_csv(source.fetch(), sep="\t", header=0, names=[*COLUMNS, "id"], dtype=ids)


@lru_cache(maxsize=1)
def _ml1m(folder: Path | None) -> tuple[pd.DataFrame, str]:
    if folder is None:
        with zipfile.ZipFile(sources()[ML1M_ARCHIVE].fetch()) as archive:
            text, variant = archive.read(ML1M_REBUILT.file), "official"
    else:
        text, variant = ML1M_REBUILT.fetch().read_bytes(), "rebuilt"
    frame = pd.read_csv(io.BytesIO(text), sep=":", usecols=[0, 2, 4, 6], header=None)
    return frame.set_axis(COLUMNS, axis=1), variant


def ml1m() -> tuple[pd.DataFrame, str]:
    """All of ML-1M, and which variant it is: GroupLens's archive unless only the other is here."""
    rebuilt = None if sources()[ML1M_ARCHIVE].local() else ML1M_REBUILT.local()
    try:
        return _ml1m(rebuilt)
    except DataUnavailable as error:
        if rebuilt is None:
            raise
        raise DataUnavailable(
            f"{rebuilt} cannot be checked; put the whole archive from "
            f"{sources()[ML1M_ARCHIVE].url} beside it, as ml-1m.zip"
        ) from error


def _small() -> pd.DataFrame:
    if path := SMALL_RATINGS.local():
        text = path.read_bytes()
    else:
        with zipfile.ZipFile(SMALL_ARCHIVE.fetch()) as archive:
            text = archive.read(SMALL_RATINGS.file)
    if hashlib.sha256(text.replace(b"\r", b"")).hexdigest() != SMALL_RATINGS.sha256:
        raise DataUnavailable(f"this {SMALL} is not the edition of September 2018")
    return pd.read_csv(io.BytesIO(text), header=0, names=COLUMNS)


@lru_cache(maxsize=3)
def whole_log(name: str) -> tuple[Log, str]:
    """Every rating of the data set that we can reach, and its variant."""
    if name == "ML-1M":
        frame, variant = ml1m()
        return Log.from_frame(frame), variant
    if name == SMALL:
        return Log.from_frame(_small()), ""
    frame = pd.concat([_inter(source) for source in pinned_files(name)])
    return Log.from_frame(frame.drop_duplicates(["user", "item"])), ""


def authors_split(name: str, time: str, every_row: bool = False) -> tuple[Log, Log, Log]:
    """The authors' test file, with training and validation rows by our recipe."""
    whole, _ = whole_log(name)
    valid, test = (_inter(sources()[RELEASES[name].file(time, part)]) for part in ("valid", "test"))
    if name != "ML-1M":
        valid = valid.iloc[::5]  # the rest of this file is needed for training
    held = pd.concat([valid, test])
    held_pairs = whole.user_ids.get_indexer(held["user"]) * len(whole.item_ids)
    held_pairs += whole.item_ids.get_indexer(held["item"])
    train = whole.take(~pd.Index(whole.pairs()).isin(held_pairs))
    if name == "ML-1M" and not every_row:
        train = train.take(share_of_each_user(train.user, 2 / 3, np.random.default_rng(0)))
    return train, Log.from_frame(valid), Log.from_frame(test)


def released_split(name: str, time: str) -> tuple[Log, Log, Log]:
    """The authors' own three files. No hash is known for the training file, only its commit."""
    valid, test = (sources()[RELEASES[name].file(time, part)] for part in ("valid", "test"))
    file, url = (text.replace(".test.", ".train.") for text in (test.file, test.url))
    train = Source(file, url, None)
    logs = [Log.from_frame(_inter(source)) for source in (train, valid, test)]
    return logs[0], logs[1], logs[2]


def coat(logged: bool = False) -> tuple[Log, Log]:
    """Self-selected ratings, with their published propensities if `logged`; and randomised ones."""

    def read(part: str) -> np.ndarray:
        return np.loadtxt(sources()[f"coat/{part}.ascii"].fetch())

    def log(matrix: np.ndarray) -> Log:
        user, item = np.nonzero(matrix)
        frame = pd.DataFrame({"user": user, "item": item, "rating": matrix[user, item]})
        return Log.from_frame(frame)

    chosen = read("train")
    propensity = read("propensities")[chosen > 0] if logged else None
    return replace(log(chosen), propensity=propensity), log(read("test"))


def coat_split(logged: bool = False) -> tuple[Log, Log, Log]:
    """Self-selected ratings, a tenth for validation, and randomised ratings of other pairs."""
    seen, test = coat(logged)
    coding = Coding.of(seen, Clock())
    valid = np.random.default_rng(0).permutation(len(seen)) < len(seen) // 10
    new = ~coding.cells(test).among(coded(seen, coding))
    return seen.take(~valid), seen.take(valid), test.take(new)
