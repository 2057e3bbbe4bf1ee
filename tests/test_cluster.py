"""A real Dask scheduler and two worker processes, on loopback."""

import os
import subprocess
import sys
import time

import pytest
from distributed import Client, LocalCluster
from test_runner import timeless

from recsys_book.experiments.cluster import Cluster
from recsys_book.experiments.records import Store
from recsys_book.experiments.study import Study
from recsys_core.errors import InputError, RunsFailed

pytestmark = pytest.mark.usefixtures("unfrozen")
EXPERIMENTS = ["cdtr_table4", "cdtr_table2", "beyond_rankings"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The workers' folder is not the client's, so they cannot open a log by its relative path."""
    folder = tmp_path_factory.mktemp("workers")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("RECSYS_CACHE", str(folder))
        options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
        started = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with started, Client(started, set_as_default=False) as client:
        yield client


@pytest.fixture
def start(ratings_file, monkeypatch):
    monkeypatch.chdir(ratings_file.parent)

    def command(results, *more):
        line = ["reproduce", *EXPERIMENTS, "--profile", "quick", "--dataset", "ratings.csv"]
        script = "from recsys_book.cli import main; main()"
        return subprocess.Popen([sys.executable, "-c", script, *line, "--results", results, *more])

    return command


def records(folder):
    return list(Store.at(folder))


def wait_for(count, folder, process):
    while len(records(folder)) < count:
        assert process.poll() is None
        time.sleep(0.05)


def test_a_killed_client_or_worker_loses_nothing_and_results_equal_local_ones(cluster, start):
    address = ["--scheduler", cluster.scheduler.address]
    assert not any(cluster.run(os.path.exists, "ratings.csv").values())
    wait_for(6, "remote", first := start("remote", *address))
    first.kill()
    first.wait()
    finished = records("remote")

    wait_for(len(finished) + 2, "remote", second := start("remote", *address))
    os.kill(next(iter(cluster.run(os.getpid).values())), 9)
    assert second.wait() == 0
    assert all(record in records("remote") for record in finished)  # down to their seconds

    sharing = [start("local"), start("local")]
    assert [process.wait() for process in sharing] == [0, 0]
    assert timeless(records("remote")) == timeless(records("local"))


@pytest.mark.parametrize("remote", [False, True])
def test_one_failing_row_is_reported_and_the_others_are_recorded(
    remote, cluster, tmp_path, monkeypatch
):
    sent, supplies = [], Cluster._supplies
    monkeypatch.setattr(
        Cluster, "_supplies", lambda *args: sent.append(supplies(*args)) or sent[-1]
    )
    study = Study(
        "quick",
        methods="MF",
        results=tmp_path,
        extra_models="own_models:Broken",
        scheduler=cluster.scheduler.address if remote else None,
    )
    with pytest.raises(RunsFailed, match="1 of the runs .*own_models:Broken.*ZeroDivisionError"):
        study.compare("cfboost_table5")
    assert [r["spec"]["model"] for r in Store(tmp_path) if r["spec"]["role"] == "final"] == [
        "logistic-mf"
    ] * 2
    assert len({found["positives"].key for found in sent}) == remote  # the data went once


def test_an_address_that_is_not_one():
    with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
        Cluster("nonsense://")
