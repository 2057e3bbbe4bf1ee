import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from recsys_book.cli import main
from recsys_book.datasets.simulator import World
from recsys_book.experiments.study import Study

os.environ["JUPYTER_DEFAULT_PROVISIONER_NAME"] = "recsys-ipc"  # see recsys_book.provisioner

# Every property test is seeded, and none fails for being slow on a busy machine.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Packed bytes can hold the time, and pytest's workers must agree on every test's id."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def unfrozen(monkeypatch, tmp_path):
    """Allow training, with derived files kept out of the user's cache."""
    monkeypatch.delenv("RECSYS_FROZEN", raising=False)
    monkeypatch.setenv("RECSYS_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def ratings():
    """A small log with times, as a frame."""
    return World(users=80, items=50, per_user=20).log().to_frame()


@pytest.fixture
def ratings_file(ratings, tmp_path):
    ratings.to_csv(path := tmp_path / "ratings.csv", index=False)
    return path


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    """Write text or bytes to a scratch file, and give its path."""
    folder = tmp_path_factory.mktemp("logs")

    def write(content, name="log.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write


@pytest.fixture
def recsys(unfrozen, monkeypatch, capsys, tmp_path):
    """Run a command in a scratch folder, and give its exit status or message, and its output.

    With `errors`, that is its standard error.
    """
    monkeypatch.chdir(tmp_path)

    def run(line, errors=False):
        monkeypatch.setattr(sys, "argv", ["recsys", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr()[errors]

    return run


@pytest.fixture(scope="session")
def winners():
    """The tuned rows of both papers' main tables, from the committed records."""
    study = Study(results=Path(__file__).parents[1] / "results")
    study.runner.may_train = False
    return [row for table in study.compare("cdtr_table1", "cfboost_subgroups") for row in table]
