"""The recipes of the named data sets, on made-up files that have the real ones' layouts."""

import hashlib
import itertools
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from recsys_book.datasets import recipes
from recsys_book.datasets.dataset import Dataset
from recsys_book.datasets.simulator import World
from recsys_book.datasets.sources import Source
from recsys_core.errors import DataUnavailable, InputError

INTER = ["user_id:token", "item_id:token", "rating:float", "timestamp:float", "wday:float"]
SETTINGS = list(itertools.product(recipes.RELEASES, ["S1", "S2"]))
NOWHERE = "nowhere:"  # no downloader takes this scheme


def made_up(name):
    """Twenty users' ratings of fifteen items, in a random order."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(rng.permutation(300), 15)
    frame = pd.DataFrame({"user": user + 1, "item": item + 1}).astype(str)
    if name == "Amazon":
        frame["item"] = frame["item"].str.zfill(10)
    return frame.assign(
        rating=rng.integers(0 if name == "Food" else 1, 6, 300),
        timestamp=rng.integers(956_703_932, 1_046_454_590, 300),
    )


def released(name, time):
    """The authors' three files. The two settings' held-out files overlap."""
    frame = made_up(name)
    held = frame[:100] if time == "S1" else frame[60:160][::-1]
    return {"train": frame.drop(held.index), "valid": held[:50], "test": held[50:]}


def pin(folder, file):
    return Source(file, NOWHERE + file, hashlib.sha256((folder / file).read_bytes()).hexdigest())


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name in ("cdtr", "coat", "ml-1m"):
        (folder / name).mkdir()
    for name, time in SETTINGS:
        for part, rows in released(name, time).items():
            table = rows.assign(wday=0).set_axis(INTER, axis=1)
            table.to_csv(folder / recipes.RELEASES[name].file(time, part), sep="\t", index=False)
    text = made_up("ML-1M").to_csv(header=False, index=False).replace(",", "::")
    (folder / "ml-1m/ratings.dat").write_text(text)
    with zipfile.ZipFile(folder / recipes.ML1M_ARCHIVE, "w") as archive:
        archive.writestr("ml-1m/ratings.dat", text)
    for part, matrix in zip(("train", "test"), coat(), strict=True):
        np.savetxt(folder / f"coat/{part}.ascii", matrix, "%d")
    return folder


def coat():
    rng = np.random.default_rng(0)
    return rng.integers(1, 6, (2, 10, 12)) * (rng.random((2, 10, 12)) < 0.5)


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    folder = shutil.copytree(originals, tmp_path / "data")
    files = [path.relative_to(folder).as_posix() for path in folder.glob("*/*")]
    pins = {file: pin(folder, file) for file in files if ".train." not in file}
    monkeypatch.setattr(recipes, "ML1M_REBUILT", pins.pop("ml-1m/ratings.dat"))
    monkeypatch.setattr(recipes, "sources", lambda: pins)
    monkeypatch.setattr("recsys_book.datasets.sources.sources", lambda: pins)
    monkeypatch.setenv("RECSYS_DATA", str(folder))
    monkeypatch.setenv("RECSYS_CACHE", str(tmp_path / "cache"))
    forget()
    yield folder
    forget()


def forget():
    for value in vars(recipes).values():
        if hasattr(value, "cache_clear"):
            value.cache_clear()


def rows(log):
    frame = log if isinstance(log, pd.DataFrame) else log.to_frame()
    return list(frame.itertuples(index=False, name=None))


def pairs(*logs):
    return {row[:2] for log in logs for row in rows(log)}


@pytest.mark.parametrize(("name", "time"), SETTINGS)
def test_the_test_set_is_the_authors_and_no_held_out_pair_trains(name, time):
    train, valid, test = recipes.authors_split(name, time)
    files = released(name, time)
    assert rows(test) == rows(files["test"])
    assert rows(valid) == rows(files["valid"][:: 1 if name == "ML-1M" else 5])
    assert set(rows(train)) < set(rows(made_up(name)))
    assert len(pairs(train)) == len(train) > 0
    assert not pairs(train) & pairs(valid, test)


@pytest.mark.parametrize("name", ["Amazon", "Food"])
def test_every_other_released_pair_trains(name):
    train, valid, test = recipes.authors_split(name, "S2")
    assert pairs(train, valid, test) == pairs(made_up(name)[:160])


def test_ml1m_trains_on_two_thirds_of_each_users_other_ratings():
    train = recipes.authors_split("ML-1M", "S1")[0].to_frame()
    others = released("ML-1M", "S1")["train"]["user"].value_counts()
    assert train["user"].value_counts().to_dict() == (-(-others * 2 // 3)).to_dict()


def test_ml1m_prefers_the_official_archive_and_names_its_variant(folder):
    official, source = recipes.whole_log("ML-1M")[0], Dataset("ML-1M").source()
    assert rows(official) == rows(made_up("ML-1M"))
    assert Dataset("ML-1M").variant() == "official"
    (folder / recipes.ML1M_ARCHIVE).unlink()
    forget()
    assert Dataset("ML-1M").variant() == "rebuilt"
    assert rows(recipes.whole_log("ML-1M")[0]) == rows(official)
    assert Dataset("ML-1M").source() == source


def test_a_downloaded_archive_is_found_in_the_cache(folder, tmp_path):
    shutil.move(folder / "ml-1m", tmp_path / "cache/data/ml-1m")
    assert Dataset("ML-1M").variant() == "official"


def test_a_loose_ratings_file_that_cannot_be_checked(folder):
    (folder / recipes.ML1M_ARCHIVE).unlink()
    (folder / "ml-1m/ratings.dat").write_text("1::1::5::978300760\n")
    with pytest.raises(DataUnavailable, match="ml-1m.zip"):
        Dataset("ML-1M").load()


@pytest.mark.parametrize(("name", "time"), SETTINGS)
def test_the_authors_variant_trains_on_their_file(name, time):
    files = released(name, time)
    assert list(map(rows, recipes.released_split(name, time))) == list(map(rows, files.values()))
    split = Dataset(name + "-authors", time).load()
    assert split.train.rating.tolist() == files["train"]["rating"].tolist()


def test_a_missing_file_is_named(folder):
    (folder / "cdtr/food_global.train.inter").unlink()
    with pytest.raises(DataUnavailable, match="cdtr/food_global.train.inter"):
        Dataset("Food-authors").load()


def test_time_ids_of_the_two_settings():
    bins, week = (released("ML-1M", time)["test"]["timestamp"] for time in ("S1", "S2"))
    expected = (bins - 956_703_932) * 7 // 89_750_658
    assert Dataset("ML-1M", "S1").load().test.time.tolist() == expected.tolist()
    weekday = pd.to_datetime(week + 8 * 3600, unit="s").dt.day_of_week
    assert Dataset("ML-1M", "S2").load().test.time.tolist() == weekday.tolist()


def test_coat_tests_only_on_pairs_that_users_did_not_choose():
    train, valid, test = recipes.coat_split()
    chosen, randomised = (
        {(str(user), str(item)) for user, item in np.argwhere(matrix)} for matrix in coat()
    )
    assert pairs(train, valid) == chosen and len(train) + len(valid) == len(chosen)
    assert len(valid) == len(chosen) // 10
    assert pairs(test) == randomised - chosen != randomised
    assert Dataset("Coat").load().train.shape[2] == 1


def test_the_described_split_uses_the_whole_log():
    split = Dataset("ML-1M", described=True).load()
    assert [len(part) for part in (split.train, split.valid, split.test)] == [160, 35, 35]


def test_skewing_thins_only_the_training_rows():
    plain, thin = Dataset("ML-1M").load(), Dataset("ML-1M", rho=1).load()
    assert 0 < len(thin.train) < len(plain.train)
    assert thin.test.rating.tolist() == plain.test.rating.tolist()
    assert len(Dataset("ML-1M", rho=1, size=40).load().train) == 40


def test_a_named_source_needs_no_data_on_disk(folder):
    shutil.rmtree(folder)
    assert len({Dataset(name).source() for name in (*recipes.RELEASES, "Coat")}) == 4


def test_a_users_log_is_known_by_its_rows(tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.tsv"
    made_up("Food").to_csv(first, index=False)
    made_up("Food").to_csv(second, sep="\t", index=False)
    own = Dataset(str(first), "S2")
    assert own.source() == Dataset(str(second)).source()
    assert own.load().train.shape == (20, 15, 7)
    made_up("Food")[1:].to_csv(first, index=False)
    assert own.source() != Dataset(str(second)).source()


def test_the_simulator_takes_its_dials():
    dials = {"users": 9, "items": 30, "seed": 3}
    split = Dataset("Simulator", dials=dials).load()
    assert split.train.rating.tolist() == World(**dials).split().train.rating.tolist()
    assert split.truth is not None


def test_unknown_names_and_settings():
    with pytest.raises(InputError, match="neither a file nor one of ML-1M"):
        Dataset("ML-2M")
    with pytest.raises(InputError, match="S1 or S2"):
        Dataset("Food", "S3")
