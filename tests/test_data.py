"""Logs, clocks, codings, splits and the simulator."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import described_split, item_time_frequency, skewed
from recsys_core.data.cells import UNKNOWN, Coding, Split
from recsys_core.data.clock import ANY_TIME, Clock
from recsys_core.data.log import Log
from recsys_core.data.splits import share_of_each_user
from recsys_core.errors import InputError

MONDAY = pd.Timestamp("2024-01-01", tz="UTC").timestamp()
HOUR = 3600
SMALL = World(users=6, items=8, times=3, per_user=4)

seeded = settings(max_examples=30)
small = st.integers(0, 4)


def log_of(**columns):
    return Log.from_frame(pd.DataFrame(columns))


def at(*times):
    return log_of(user="u", item=range(len(times)), timestamp=times)


@pytest.fixture(scope="module")
def log():
    return World().log()


# Log


def test_a_frame_goes_in_and_comes_back():
    frame = pd.DataFrame(
        {
            "user": ["007", "7"],
            "item": ["a", "a"],
            "rating": [1.5, 2],
            "timestamp": [2.0**31 + 1, 0],
        }
    )
    log = Log.from_frame(frame)
    pd.testing.assert_frame_equal(log.to_frame(), frame)
    assert log.take(np.array([False, True])).to_frame().to_numpy().tolist() == [["7", "a", 2, 0]]


def test_pairs_do_not_overflow():
    ids, last = pd.RangeIndex(100_000), np.array([99_999], np.int32)
    assert Log(ids, ids, last, last).pairs().tolist() == [10**10 - 1]


@seeded
@given(st.lists(st.tuples(small, small, st.none() | small), min_size=1))
def test_the_latest_row_of_each_pair_survives(rows):
    user, item, time = zip(*rows, strict=True)
    log = log_of(user=user, item=item, rating=range(len(rows)), timestamp=np.array(time, float))
    by_time = sorted(range(len(rows)), key=lambda row: -1 if time[row] is None else time[row])
    latest = {rows[row][:2]: row for row in by_time}
    kept = log.without_repeats()
    assert kept.rating.tolist() == sorted(latest.values())
    assert kept.merged == kept.without_repeats().merged == len(rows) - len(latest)


def test_the_digest_follows_the_rows_and_not_their_codes(log):
    assert Log.from_frame(log.to_frame()).digest() == log.digest()
    others = [
        replace(log, rating=log.rating + 1e-6),
        replace(log, timestamp=log.timestamp + 1),
        replace(log, rating=None),
        log.take(np.arange(len(log))[::-1]),
    ]
    assert len({log.digest(), *(other.digest() for other in others)}) == 5


# Clock


def test_an_edge_starts_its_bin_and_outside_times_fall_in_the_end_bins():
    clock = Clock.of(at(0, np.nan, 70))
    assert clock.size == 7
    times = at(-5, 0, 9.9, 10, 59.9, 60, 70, 1e9, np.nan)
    assert clock.ids(times).tolist() == [0, 0, 0, 1, 5, 6, 6, 6, 6]


@pytest.mark.parametrize("log", [at(5, 5), at(np.nan), log_of(user=["u"], item=["i"])])
def test_a_log_without_a_span_has_one_time_id(log):
    clock = Clock.of(log)
    assert clock.size == 1 and not clock.ids(log).any()


@pytest.mark.parametrize(
    ("zone", "midnight"),
    [
        ("UTC", MONDAY),
        ("Etc/GMT-8", MONDAY - 8 * HOUR),
        ("Asia/Kolkata", MONDAY - 5.5 * HOUR),
        ("America/New_York", MONDAY + 5 * HOUR),
        ("America/New_York", MONDAY + (26 * 7 * 24 + 4) * HOUR),  # summer time
        ("UTC", -3 * 24 * HOUR),  # before 1970
    ],
)
def test_monday_starts_at_local_midnight(zone, midnight):
    times = at(midnight - 0.5, midnight, np.nan)
    assert Clock("weekday", zone=zone).ids(times).tolist() == [6, 0, ANY_TIME]


def test_clocks_that_cannot_be():
    with pytest.raises(InputError, match="time zone"):
        Clock(zone="Mars/Olympus")
    with pytest.raises(InputError, match="'bins' or 'weekday'"):
        Clock("hour")
    with pytest.raises(InputError, match="need a time column"):
        Clock.of(at(np.nan), "weekday")


# Coding


def test_the_coding_knows_only_what_training_has():
    whole = log_of(user=list("abc"), item=list("xyz"), rating=[1, 2, 3])
    coding = Coding.of(whole.take(np.array([1, 2])), Clock())
    cells = coding.cells(log_of(user=list("cacb"), item=list("yyxz"), rating=[4, 3, 2, 1]))
    assert coding.shape == (2, 2, 1)
    assert cells.user.tolist() == [1, UNKNOWN, 1, 0]
    assert cells.item.tolist() == [0, 0, UNKNOWN, 1]
    assert cells.take(cells.known).rating.tolist() == [4, 1]


def test_counts_by_item_and_time(log):
    clock = Clock.of(log)
    cells = Coding.of(log, clock).cells(log)
    expected = log.to_frame().groupby(["item", "timestamp"])["user"].transform("size")
    assert_array_equal(cells.item_time_counts()[cells.item, cells.time], expected)
    assert_array_equal(item_time_frequency(log, clock), expected)


def test_splits_that_cannot_train(log):
    with pytest.raises(InputError, match="no rows"):
        Split.of(log.take(np.arange(0)), log, log, Clock())
    with pytest.raises(InputError, match="rating column"):
        Split.of(replace(log, rating=None), log, log, Clock())
    with pytest.raises(InputError, match="no weekday"):
        Split.of(log, log, replace(log, timestamp=None), Clock("weekday"))


# Splits


@seeded
@given(st.lists(small, min_size=1, max_size=60), st.sampled_from([(1, 2), (2, 3), (4, 5), (1, 1)]))
def test_each_users_share_is_rounded_up(users, fraction):
    user, (parts, whole) = np.array(users, np.int32), fraction
    mask = share_of_each_user(user, parts / whole, np.random.default_rng(0))
    assert_array_equal(np.bincount(user, mask), -(-np.bincount(user) * parts // whole))


def test_a_users_share_does_not_favour_early_rows():
    user = np.repeat(np.arange(2000, dtype=np.int32), 4)
    mask = share_of_each_user(user, 0.5, np.random.default_rng(0))
    assert_allclose(mask.reshape(-1, 4).mean(axis=0), 0.5, atol=0.04)


def test_the_described_split_has_its_sizes_and_no_shared_pair(log):
    doubled = log.take(np.tile(np.arange(len(log)), 2))
    parts = described_split(doubled, Clock.of(log))
    assert [len(part) for part in parts] == [200 * 13, 600, 600]
    assert pd.Index(np.concatenate([part.pairs() for part in parts])).is_unique


def test_the_described_split_holds_out_rare_cells(log):
    clock = Clock.of(log)
    frequency = pd.Series(item_time_frequency(log, clock), log.pairs())
    train, valid, test = (frequency[part.pairs()].mean() for part in described_split(log, clock))
    assert max(valid, test) < 0.85 * train
    assert valid == pytest.approx(test, rel=0.1)


def test_the_described_split_follows_the_seed_and_not_the_ratings(log):
    def held_out(log, seed):
        return described_split(log, Clock.of(log), seed)[2].pairs().tolist()

    assert held_out(log, 0) == held_out(replace(log, rating=-log.rating), 0) != held_out(log, 1)


@pytest.mark.parametrize(("rho", "share"), [(0, 1), (0.5, 0.5), (1, 0.25), (2, 0.0625)])
def test_skewing_thins_rare_items(rho, share):
    log = log_of(user=range(10_000), item=np.repeat(["common", "rare"], [8000, 2000]))
    common, rare = np.bincount(skewed(log, Clock(), rho).item)
    assert common == 8000
    assert rare / 2000 == pytest.approx(share, abs=0.025)
    sized = skewed(log, Clock(), rho, size=500)
    assert len(set(sized.user)) == len(sized) == 500
    assert sized.item.mean() == pytest.approx(share / (4 + share), abs=0.04)


# Simulator


def test_the_dials_never_change_a_rating():
    turned = replace(SMALL, item_bias=3, time_bias=0, confounding=2, per_user=2)
    assert_array_equal(turned.ratings, SMALL.ratings)
    assert SMALL.ratings.min() >= 1 and SMALL.ratings.max() <= 5


@pytest.mark.parametrize("change", [{"seed": 1}, {"rank": 2}, {"noise": 0}])
def test_other_settings_change_the_ratings(change):
    assert not np.allclose(replace(SMALL, **change).ratings, SMALL.ratings)


def test_each_dial_at_zero_makes_its_own_choice_uniform():
    no_item, no_time = replace(SMALL, item_bias=0), replace(SMALL, time_bias=0)
    assert_allclose(no_item.item_propensity(), 1 / 8)
    assert_allclose(no_time.time_propensity(), 1 / 3)
    assert_array_equal(no_item.time_propensity(), SMALL.time_propensity())
    assert_array_equal(no_time.item_propensity(), SMALL.item_propensity())


@pytest.mark.parametrize("dial", ["item_bias", "time_bias", "confounding"])
def test_each_dial_makes_the_log_more_flattering(dial):
    fair = World(item_bias=0, time_bias=0)
    means = [replace(fair, **{dial: level}).sample().rating.mean() for level in (0, 1, 3)]
    assert means[0] == pytest.approx(fair.ratings.mean(), abs=0.04)
    assert (np.diff(means) > 0.05).all()


def test_samples_follow_the_propensities():
    world = replace(SMALL, per_user=5000, confounding=1)
    cells = world.sample(replacement=True)
    counts = np.zeros(world.shape)
    np.add.at(counts, (cells.user, cells.item, cells.time), 1)
    expected = 5000 * world.item_propensity()[:, :, None] * world.time_propensity()
    assert chisquare(counts.ravel(), expected.ravel()).pvalue > 0.001
    assert_allclose(cells.rating, world.ratings[cells.user, cells.item, cells.time], rtol=1e-6)


def test_a_sample_has_distinct_items_and_follows_its_seed(log):
    assert len(set(log.pairs())) == len(log) == 200 * 25
    assert log.digest() == World().log().digest() != World().log(World().sample(1)).digest()


@seeded
@given(st.floats(0, 3), st.floats(0, 3), st.integers(0, 99))
def test_true_propensities_lie_in_the_gamma_box(confounding, bias, seed):
    world = replace(SMALL, confounding=confounding, item_bias=bias, time_bias=bias, seed=seed)
    for propensity in (world.item_propensity, world.time_propensity):
        true, nominal = propensity(), propensity(nominal=True)
        odds_ratio = (true / (1 - true)) / (nominal / (1 - nominal))
        assert np.abs(np.log(odds_ratio)).max() <= np.log(world.gamma) + 1e-9
        assert_allclose(true.sum(axis=-1), 1)


def test_the_true_weights_of_a_split_undo_its_bias():
    world = World(users=1000, items=60, per_user=20, confounding=1)
    split = world.split()
    truth, ideal = split.truth[0], split.test.rating.mean()
    assert len(split.test) == world.ratings.size
    expected = np.minimum(1, 20 * world.item_propensity()).sum()
    assert len(split.train) + len(split.valid) == pytest.approx(expected, rel=0.02)
    assert split.train.rating.mean() > ideal + 0.3
    weighted = np.average(split.train.rating, weights=1 / (truth.item * truth.time))
    assert weighted == pytest.approx(ideal, abs=0.05)


def test_a_simulated_log_codes_back_to_its_cells():
    world = World()
    cells = world.sample()
    log = world.log(cells)
    for clock in (world.coding.clock, Clock.of(log), Clock("weekday")):
        assert_array_equal(clock.ids(log), cells.time)


def test_the_implicit_view_has_popular_and_niche_users_and_items():
    world = World()
    clicks = world.implicit()
    popularity = np.bincount(clicks.item, minlength=world.items)
    activity = np.bincount(clicks.user)
    assert clicks.rating is None and len(set(clicks.pairs())) == len(clicks)
    for counts in (popularity, activity):
        fifths = np.sort(counts).reshape(5, -1).sum(axis=1)
        assert fifths[-1] > 3 * fifths[0]
    taste = np.bincount(clicks.user, popularity[clicks.item]) / activity
    assert np.corrcoef(taste, world.mainstreamness)[0, 1] > 0.4


@pytest.mark.parametrize(
    "dials", [{"users": 0}, {"confounding": -1}, {"users": 10**6}, {"per_user": 151}]
)
def test_worlds_that_cannot_be(dials):
    with pytest.raises(InputError):
        World(**dials).sample()
