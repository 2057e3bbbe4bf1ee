"""What a log's values, columns and times mean is decided once, and everything follows it."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from recsys_core import audit, evaluate, fit, hold_out, read_log
from recsys_core.data.clock import Clock
from recsys_core.data.positives import is_positive
from recsys_core.errors import InputError

ROWS = 400
seeded = settings(max_examples=25)


def log_of(values=None, name="rating", **more):
    rows = np.arange(ROWS)
    pairs = {"user": rows % 40, "item": (rows // 40 * 3 + rows % 40) % 50}
    return pd.DataFrame(pairs | ({} if values is None else {name: values}) | more)


def drawn(levels, shares=None, seed=0):
    return np.random.default_rng(seed).choice(levels, ROWS, p=shares)


STARS = drawn([1, 2, 3, 4, 5], [0.06, 0.1, 0.26, 0.35, 0.23])
TIMES = np.random.default_rng(0).integers(1_600_000_000, 1_630_000_000, ROWS)


def positives(log):
    return int(is_positive(log, log.meaning.threshold).sum())


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        read_log(source, **options)
    return str(caught.value)


def advised(message):
    """Each option that a message advises, as an argument of `read_log`."""
    found = re.findall(r"--(scale|unrated|rating) '?([-\w.?]+)", message)
    return [{name: value} for name, value in found] + [{"skip_bad_rows": True}] * (
        "skip" in message
    )


@pytest.mark.parametrize(
    ("values", "kind", "least"),
    [
        (STARS, "ratings", 4),
        (STARS.clip(3), "ratings", 4),
        (STARS.clip(4), "ratings", 4),
        (drawn(np.arange(1, 11) / 2), "ratings", 3.5),
        (drawn(range(5, 11)), "ratings", 7),
        (drawn([-1, 1]), "ratings", 1),
        (np.where(np.arange(ROWS) % 20, STARS, 0), "ratings", 3),  # as on Food.com
        (drawn([0, 1], [0.9, 0.1]), "clicks", 1),
        (drawn([False, True]), "clicks", 1),
        (drawn(["no", "Yes"]), "clicks", "Yes"),
        (np.ones(ROWS), "none", 1),
        (np.zeros(ROWS), "none", 0),
        (np.random.default_rng(0).geometric(0.2, ROWS), "counts", 1),
        (np.random.default_rng(0).geometric(0.2, ROWS) - 1, "counts", 1),
        (np.random.default_rng(0).exponential(30, ROWS), "counts", 0),
    ],
)
def test_the_kind_and_the_positives(values, kind, least):
    log = read_log(log_of(values))
    wanted = values == least if isinstance(least, str) else values >= least
    assert (log.meaning.kind, positives(log)) == (kind, wanted.sum())
    assert all(part.meaning == log.meaning for part in hold_out(log))


@seeded
@given(st.floats(0.5, 5), st.floats(1, 2.5), st.integers(0, 99))
def test_every_play_count_is_a_positive(middle, spread, seed):
    plays = np.ceil(np.random.default_rng(seed).lognormal(middle, spread, ROWS))
    assert positives(read_log(log_of(plays))) == ROWS


@pytest.mark.parametrize("values", [np.ones(ROWS), np.random.default_rng(0).zipf(1.7, ROWS)])
def test_counts_get_the_ranker_unless_a_model_is_named(values):
    model, found = fit(log_of(values)), audit(log_of(values))
    assert (model.model, model.positives.nnz) == ("blend", ROWS) and "raters" not in found.about
    assert fit(log_of(values), "mean").predict(log_of()) == approx(values.mean(), rel=1e-4)


@seeded
@given(st.sampled_from([99, 55, 10, -9, 1e6]), st.integers(0, ROWS - 1))
def test_a_stray_rating_is_a_bad_row_and_no_remedy_moves_the_threshold(stray, place):
    frame = log_of(np.where(np.arange(ROWS) == place, stray, STARS))
    assert f"row {place + 1}: " in (message := refusal(frame))
    assert len(remedies := advised(message)) == 2
    assert all(read_log(frame, **option).meaning.threshold == 3.4 for option in remedies)


@pytest.mark.parametrize(("mark", "share"), [(0, 0.6), (-1, 0.2), (99, 0.3), ("?", 0.1), ("", 0.1)])
def test_a_mark_for_not_rated_is_asked_about(write, mark, share):
    unrated, grades = np.random.default_rng(1).random(ROWS) < share, drawn(range(6, 11))
    frame = log_of(pd.Series(grades, dtype=object).mask(unrated, mark))
    path = write(frame.to_csv(index=False))
    first, *others = advised(refusal(path))
    assert others and all(len(read_log(path, **option)) for option in others)
    model = fit(log := read_log(path, **first))
    assert len(log) == ROWS and log.summary()["rating_mean"] == approx(grades[~unrated].mean())
    assert model.predict(frame).mean() == approx(8, abs=0.3)
    assert model.recommend(50).astype({"user": int, "item": int}).merge(frame).empty
    assert np.isfinite(audit(log).groups("error").value).all()


def test_a_user_or_an_item_with_no_rating_gets_a_prediction():
    frame = log_of(STARS)
    log = read_log(
        frame.assign(rating=frame.rating * (frame.user > 3) * (frame.item > 3)), unrated=0
    )
    for model in ("bayes", "timesvdpp", "bias"):
        assert abs(fit(log, model).predict(frame) - STARS.mean()).max() < 1.5


def test_small_values_that_may_be_counts_are_asked_about(write):
    bought = drawn([1, 2, 3, 4, 5], [0.7, 0.15, 0.08, 0.04, 0.03])
    path = write(log_of(bought).to_csv(index=False, header=False))
    kinds = [read_log(path, **option).meaning.kind for option in advised(refusal(path))]
    assert kinds == ["none", "ratings"] and read_log(log_of(bought)).meaning.kind == "ratings"
    train = log_of(STARS).assign(item=lambda frame: (frame.item + 1) % 50)
    assert evaluate(fit(train, "popular"), train, path).threshold == 3.4  # held-out rows never ask


@pytest.mark.parametrize(("values", "options"), [([1, 0], {}), ([4, -1], {"unrated": -1})])
def test_a_later_row_without_an_outcome_erases_none(values, options):
    frame = pd.DataFrame({"user": [1, 1, 2], "item": 1, "rating": [*values, 0], "ts": [1, 2, 3]})
    assert read_log(frame, **options).rating.tolist() == [values[0], 0]


@pytest.mark.parametrize("name", ["Rating (1-5)", "user_rating", "review_score", "StarsGiven"])
@pytest.mark.parametrize("time", ["order_date", "INVOICEDATE", "timestamp_ms", "purchased_at"])
def test_a_name_that_holds_the_role_s_word(name, time):
    others = {"average_rating": 3.5, "play_time": STARS * 99, "release_date": "1999-01-01"}
    log = read_log(log_of(STARS, name, **{time: TIMES}, **others))
    assert np.array_equal(log.rating, STARS) and np.array_equal(log.timestamp, TIMES)
    assert "left 'average_rating', 'play_time', 'release_date'" in log.understood()


def test_impressions_and_two_plausible_times():
    clicks = drawn([0, 1])
    log = read_log(log_of(clicks, "is_click", is_like=0, date=20200101, time_ms=TIMES * 1000))
    assert positives(log) == clicks.sum() and np.array_equal(log.timestamp, TIMES)
    assert "could each be" in refusal(log_of(order_date=TIMES, ship_date=TIMES))


def test_given_positions_leave_nothing_to_guess(write):
    log = read_log(write("ann,x1,tea,16\nbo,x2,rum,7\n"), user=1, item=3)
    assert log.rating is None and log.timestamp is None
    assert "left column 2, column 4" in log.understood()


@seeded
@given(
    st.lists(st.sampled_from([0, 1, 1_500_000_000, 4_000_000_000]), min_size=1, max_size=12),
    st.sampled_from([1, 1000]),
)
def test_stray_times_give_the_log_without_them(strays, unit):
    times = pd.Series(TIMES, dtype=float)
    log = read_log(log_of(ts=times.mask(times.index < len(strays), pd.Series(strays)) * unit))
    blank = read_log(log_of(ts=times.mask(times.index < len(strays))))
    np.testing.assert_array_equal(log.timestamp, blank.timestamp)
    assert Clock.of(log) == Clock.of(blank) and "stray" in log.understood()


def test_a_thin_start_is_not_a_stray():
    times = 1.7e9 - np.random.default_rng(0).exponential(1e8, ROWS).round()
    assert np.array_equal(read_log(log_of(ts=times)).timestamp, times)


def test_dates_in_digits_are_not_seconds_of_1970():
    frame = log_of(date=np.resize([31122019, 1112021], ROWS))
    assert "%d%m%Y" in refusal(frame)
    assert read_log(frame, date_format="%d%m%Y").summary()["last_time"].startswith("2021-11-01")
    assert "%Y%m" in refusal(log_of(date=drawn([202301, 202412])))
    assert read_log(log_of(date=drawn([2019, 2023]))).summary()["last_time"].startswith("2023-01")
    assert read_log(log_of(ts=np.arange(ROWS) * 10)).timestamp.max() == 3990
    model = fit(log_of(STARS, ts=TIMES), "timesvdpp")
    assert model.recommend(1, at="2021").equals(model.recommend(1, at="2021-01-01"))
    with pytest.raises(InputError, match="^--at .at=. takes a time"):
        model.recommend(at="31122019")


def test_bad_rows_of_every_kind_can_be_dropped_and_counted(write):
    text = log_of(STARS, ts=TIMES).to_csv(index=False)
    path = write(text + ",1,3,1600000000\n1,x,five,1600000000\n1,y,3,soon\n1,z\n1,w,99,\n")
    assert "--skip-bad-rows" in refusal(path)
    log = read_log(path, skip_bad_rows=True)
    assert log.digest() == read_log(write(text)).digest() and "dropped 5 bad" in log.understood()
    assert "--skip-bad-rows" not in refusal(log_of("good"))


@pytest.mark.parametrize("line", ["describe", "fit --out m", "audit --out r.html"])
def test_every_command_says_which_columns_it_used(recsys, line):
    log_of(price=1.5).to_csv("l.csv", index=False)
    assert (
        recsys(f"{line} l.csv", errors=True)[1].count("item (column 2, 'item'); left 'price'") == 1
    )
