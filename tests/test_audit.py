"""The audit, through Python and the command line."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from pytest import approx

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import RankingSplit
from recsys_core import audit, evaluate, fit, hold_out, read_log
from recsys_core.data.side_tables import read_groups, read_lists
from recsys_core.errors import InputError
from recsys_core.evaluation import subgroups
from recsys_core.evaluation.subgroups import AXES, TIME


@pytest.fixture(scope="module")
def clicks(ratings):
    return ratings.drop(columns="rating")


@pytest.fixture(scope="module")
def parts(clicks):
    return [part.to_frame() for part in hold_out(clicks)]


def test_a_report_on_ratings_is_whole_offline_and_keeps_text_as_text(recsys, ratings, tmp_path):
    ratings.to_csv("<b>log.csv", index=False)
    kinds = {"User ID": [f"u{n}" for n in range(80)], "age": 1, "kind": ["<script>$x_$", ""] * 40}
    pd.DataFrame(kinds).to_csv("users.csv", index=False, sep=";")
    line = "audit <b>log.csv --out r.html --user-groups users.csv --user-attribute kind"
    line += " --method ease --method mf"
    status, printed = recsys(line)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert status == 0 and "For lists" in printed and "For ratings" in printed
    assert "&lt;script&gt;$x_$" in page and "(none given)" in page
    assert not re.search("<script|<b>|https?:|nan", re.sub('src="data:[^"]*"', "", page))
    assert page.count('<img alt="') == 5
    for name in ("Popularity", "MF", "Blend", "EASE", "IPS", "DR-UM", "Bayes", "mf"):
        assert f"<th>{name}</th>" in page


def test_perfect_lists_win_and_agree_with_evaluate(parts, tmp_path):
    train, test = parts
    lists = test.assign(Rank=test.groupby("user").cumcount() + 1)
    lists[lists.user != "u0"].to_csv(path := tmp_path / "lists.tsv", sep="\t", index=False)
    found = audit(train, held_out=test, recommendations=path)
    assert found.overall("Your lists").value == approx(79 / 80)
    assert "keep your own" in found.sentences()[0] and "1 users" in repr(found)
    table = found.groups().query("method == 'Your lists'")
    assert list(table.axis.unique()) == [*AXES, TIME]
    figures = ["value", "margin", "count"]
    assert table[figures].to_numpy() == approx(
        evaluate(path, train, test).subgroups()[figures].to_numpy()
    )


def test_a_recommender_that_fails_at_quiet_times_is_found(clicks):
    quiet = np.arange(len(clicks)) % 4 == 0
    spread = np.random.default_rng(0).integers(10**7, size=len(clicks))
    log = clicks.assign(timestamp=1.6e9 + spread * quiet)
    train, test = (part.to_frame() for part in hold_out(log))
    busy = test[test.timestamp == 1.6e9]
    found = audit(train, held_out=test, recommendations=busy.assign(rank=range(len(busy))))
    assert "quiet times get 0%" in found.sentences()[1]


def test_a_log_without_signal_or_times_is_within_noise(tmp_path):
    pairs = np.random.default_rng(0).integers(100, size=(1500, 2))
    found = audit(pd.DataFrame(pairs, columns=["user", "item"]))
    assert "within noise" in found.sentences()[0] and "raters" not in found.about
    found.save(tmp_path / "r.html")
    assert "Busyness" not in (tmp_path / "r.html").read_text("utf-8")


def test_held_out_ratings_move_no_model_group_or_weight(ratings):
    train, test = (part.to_frame() for part in hold_out(ratings))
    first, second = (
        audit(train, held_out=test.assign(rating=test.rating + shift), threshold=-9).arrays
        for shift in (0, 1)
    )
    moved = {
        name.split("|")[0] for name in first if not np.array_equal(first[name], second.get(name))
    }
    assert {"error", "loss"} <= moved <= {"error", "loss", "versus", "sensitivity"}


def test_requests_that_cannot_be_met(clicks, parts):
    train, test = parts
    for log, options, message in [
        (clicks[:50], {}, "at least 200 rows"),
        (clicks.assign(user=range(len(clicks))), {}, "nothing to hold out"),
        (clicks, {"methods": "svd"}, "unknown model"),
        (clicks, {"methods": "mf"}, "none to predict"),
        (clicks, {"recommendations": test}, "--held-out"),
        (clicks, {"held_out": test}, "every test pair is also in the training log"),
        (train, {"held_out": test, "recommendations": test}, "no 'rank' column"),
        (clicks, {"item_attribute": "genre"}, "--item-groups"),
        (
            clicks,
            {"item_groups": pd.DataFrame({"item": ["x"], "genre": "y"})},
            "no id in the table",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            audit(log, **options)


def test_side_tables_name_their_bad_lines(tmp_path):
    (path := tmp_path / "t.csv").write_text("user,rank,item\n007,1,a\n007,first,b\n")
    with pytest.raises(InputError, match="line 3: the rank 'first' is not a number"):
        read_lists(path)
    with pytest.raises(InputError, match="line 3: the user '007' has two different"):
        read_groups(path, "user")
    assert read_groups(path, "item", "User").to_dict() == {"a": "007", "b": "007"}


def test_a_job_too_large_is_refused_with_an_estimate(ratings, ratings_file, monkeypatch):
    log, model = read_log(ratings), fit(ratings, "bias")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    for job in (
        lambda: audit(log),
        lambda: fit(log),
        lambda: fit(log, "als"),
        model.recommend,
        lambda: read_log(ratings_file),
    ):
        with pytest.raises(InputError, match="needs about .* GB"):
            job()


def test_a_large_log_s_mainstreamness_is_estimated_from_a_sample(monkeypatch):
    rows = RankingSplit.of(World(users=1500, items=100).implicit()).train
    exact = subgroups.mainstreamness(rows)
    monkeypatch.setattr(subgroups, "MOST_PAIRS", (np.bincount(rows.indices) ** 2).sum() / 3)
    found = subgroups.mainstreamness(rows)
    assert not np.allclose(found, exact) and found == approx(exact, abs=0.01)
