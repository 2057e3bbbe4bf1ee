"""How the raw files of each named ranking data set become a split."""

import zipfile

import pandas as pd

from recsys_book.datasets.sources import sources
from recsys_book.datasets.splits import RankingSplit, core
from recsys_core.data.log import Log

# Each data set's folder, and the fewest rows that it keeps for a user and for an item.
CORES = {
    "CDs & Vinyl": ("amazon-cds/", 10, 13),
    "Yelp": ("yelp/", 6, 15),
    "KuaiRec": ("kuairec/", 11, 11),
}

# The public leaderboards' splits: each one's folder, and the files that train.
LEADERBOARDS = {
    "Gowalla": ("gowalla/", ("train.txt", "valid.txt")),
    "AmazonCDs_m1": ("amazon-cds-m1/", ("train.txt",)),
}


def _lines(*files: str, skip: int = 0) -> list[list[str]]:
    texts = (sources()[file].fetch().read_text() for file in files)
    return [line.split() for text in texts for line in text.splitlines()[skip:]]


def _by_user(lines: list[list[str]]) -> pd.DataFrame:
    return pd.DataFrame([(user, item) for user, *items in lines for item in items])


def _log(pairs: pd.DataFrame) -> Log:
    return Log.from_frame(pairs.set_axis(["user", "item"], axis=1)).without_repeats()


def leaderboard_split(name: str) -> tuple[Log, Log]:
    folder, files = LEADERBOARDS[name]
    train, test = (_lines(*(folder + file for file in part)) for part in (files, ["test.txt"]))
    return _log(_by_user(train)), _log(_by_user(test))


def ranking_split(name: str) -> RankingSplit:
    block = None
    if name == "KuaiRec":
        pairs = _by_user(_lines("kuairec/train.txt", "kuairec/valid.txt"))
        block = _log(_by_user(_lines("kuairec/test.txt")))
    elif name == "Yelp":  # each line of each file is another user
        lines = _lines("yelp/train.txt", "yelp/valid.txt", "yelp/test.txt", skip=1)
        pairs = _by_user([[str(user), *items] for user, items in enumerate(lines)])
    else:
        with zipfile.ZipFile(sources()["amazon-cds/proc.zip"].fetch()) as archive:
            pairs = pd.concat(pd.read_table(archive.open(f"{n}.tsv")) for n in ("train", "test"))
    return RankingSplit.of(core(_log(pairs), *CORES[name][1:]), block)
