"""Splits by time, rankers that use time, and lists from a history."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from recsys_core import audit, evaluate, fit, hold_out, load
from recsys_core.data.history import History
from recsys_core.errors import Fallback, InputError
from recsys_core.ranking.timeline import AFTER, BEFORE, followers

pytestmark = pytest.mark.filterwarnings("ignore::recsys_core.errors.LeftOut")
START, DAY = 1_700_000_000, 86_400


@pytest.fixture(scope="module")
def fads():
    """Item i is in fashion around day i / 2, among users of its parity. Some join late."""
    rng = np.random.default_rng(0)
    user = rng.integers(400, size=9000)
    day = rng.uniform(np.where(user < 350, 0, 92), 100)
    item = (day + rng.normal(10, 6, len(day))).clip(0).astype(int) * 2 + user % 2
    log = pd.DataFrame({"user": user, "item": item, "timestamp": START + DAY * day})
    return log.drop_duplicates(["user", "item"], ignore_index=True)


@pytest.fixture(scope="module")
def cut(fads):
    return [part.to_frame() for part in hold_out(fads, 0.1, by="time")]


@pytest.fixture(scope="module")
def model(cut):
    return fit(cut[0])


def ndcg(*arguments):
    return evaluate(*arguments).users.NDCG.mean()


@given(st.lists(st.integers(0, 6), min_size=2, max_size=40), st.floats(0.01, 0.99))
@settings(max_examples=30)
def test_a_cut_parts_no_equal_times_and_comes_nearest_to_the_share(days, share):
    log = pd.DataFrame(
        {"user": 0, "item": range(len(days)), "timestamp": START + DAY * np.array(days)}
    )
    if len(set(days)) == 1:
        with pytest.raises(InputError, match="two different times"):
            hold_out(log, share, by="time")
        return
    train, test = hold_out(log, share, by="time")
    assert train.timestamp.max() < test.timestamp.min() and len(train) + len(test) == len(days)
    sizes = [sum(day > edge for day in days) for edge in sorted(set(days))[:-1]]
    assert abs(len(test) - share * len(days)) == min(abs(n - share * len(days)) for n in sizes)


def test_on_the_future_blend_beats_recent_popularity_which_beats_the_timeless(cut, model):
    train, test = cut
    recent, timeless = fit(train, "recent"), fit(train.drop(columns="timestamp"))
    assert ndcg(model, *cut) > 1.2 * ndcg(recent, *cut) > 2 * ndcg(fit(train, "popular"), *cut)
    assert ndcg(model, *cut) > 1.5 * ndcg(timeless, *cut)


def test_on_a_random_split_times_cost_nothing(fads):
    train, test = (part.to_frame() for part in hold_out(fads))
    timeless = fit(train.drop(columns="timestamp"))
    assert ndcg(fit(train), train, test) > 0.95 * ndcg(timeless, train, test)


@pytest.mark.parametrize("name", ["blend", "recent"])
def test_an_earlier_time_gives_the_fashion_and_the_catalogue_of_that_time(cut, name, tmp_path):
    fit(train := cut[0], name).save(tmp_path / "m")
    fitted, then = load(tmp_path / "m"), START + 30 * DAY
    early = fitted.recommend(5, [0, 1, 2, 3, "new"], at=then)
    assert set(early.item) <= set(train.item[train.timestamp <= then])
    assert 50 < early.item.median() < 110 < 170 < fitted.recommend(5).item.median()
    assert fitted.recommend(5, at="2050-01-01").equals(fitted.recommend(5))
    with pytest.raises(InputError, match="hardly begun"):
        fitted.recommend(at="1999-01-01")


def test_unknown_users_get_what_is_popular_now_and_are_scored_apart(cut, model):
    train, test = cut
    with pytest.warns(Fallback, match="popular items"):
        top = fit(train, "als").recommend(20, ["new"]).item
    assert top.min() > 150
    found = evaluate(
        model, train, test.assign(user=test.user.where(test.user > 9, test.user - 100))
    )
    assert set(found.new_users.index) >= {-100, -96} and found.new_users.NDCG.mean() > 0.1
    assert found.subgroups().iloc[-1][["axis", "count"]].tolist() == [
        "new_users",
        len(found.new_users),
    ]


def test_every_figure_at_every_k_by_hand():
    train = pd.DataFrame({"user": ["a", "b", "c", "c"], "item": [1, 2, 3, 4]})
    test = pd.DataFrame({"user": ["a", "a", "b", "z"], "item": [2, 4, 3, 1]})
    lists = pd.DataFrame({"user": [*"aabbzz"], "rank": [1, 2] * 3, "item": [3, 2, 3, 1, 4, 1]})
    found, second = evaluate(lists, train, test, k=[1, 2]).overall, 1 / np.log2(3)
    assert found.loc["known", 1].tolist() == approx([0.5, 1 / 3, 0.5, 0.5, 0.25, 0.75])
    expected = [(second / (1 + second) + 1) / 2, (second + 1) / 3, 0.75, 0.5, 0.75, 0.375]
    assert found.loc["known", 2].tolist() == approx(expected)
    assert found.loc["new"].NDCG.tolist() == approx([0, second])
    for k in (0, [], [5, 2.5]):
        with pytest.raises(InputError, match="k must be"):
            evaluate(lists, train, test, k=k)


@pytest.mark.parametrize("name", ["blend", "als", "ease"])
def test_a_history_gives_a_new_user_the_list_of_a_known_one_with_those_rows(cut, name):
    fitted, rows = fit(cut[0], name), cut[0].query("user < 20")
    known = fitted.recommend(10, range(20))
    twins = fitted.recommend(10, range(1000, 1020), history=rows.assign(user=rows.user + 1000))
    shared = known.merge(twins.assign(user=twins.user - 1000), on=["user", "item"])
    assert len(shared) >= (0.85 if name == "als" else 1) * len(known)


def test_newer_rows_join_a_known_user_s_own(cut, model):
    train, usual = cut[0], model.recommend(10, [0, 1])
    newer = pd.DataFrame({"user": 0, "item": usual.item[:3]})
    lists = model.recommend(10, [0, 1], history=newer)
    assert not set(lists.item[lists.user == 0]) & {*newer.item, *train.item[train.user == 0]}
    assert lists.item[lists.user == 1].tolist() == usual.item[usual.user == 1].tolist()
    assert set(model.recommend(history=newer).user) == {0}


def test_a_history_of_unknown_items_falls_back(model):
    with pytest.warns(Fallback, match="the item of 1 of the history's 1 rows"):
        lists = model.recommend(3, history=pd.DataFrame({"user": ["x"], "item": ["?"]}))
    assert lists.equals(model.recommend(3, ["x"]))


def test_low_ratings_move_a_list_and_stay_out_of_it(ratings):
    model = fit(ratings, "blend")
    rows = ratings[ratings.user == "u0"].assign(user="new")
    low = rows.rating < model.threshold
    lists = model.recommend(history=rows)
    assert not set(lists.item) & set(rows.item)
    fewer = model.recommend(history=rows[~low], items=lists.item)
    assert not np.allclose(lists.score, fewer.score)


@pytest.mark.parametrize("name", [None, "bias", "popular"])
def test_candidates_and_repeats(ratings, name):
    fitted, own = fit(ratings, name), set(ratings.item[ratings.user == "u0"])
    wanted = [f"i{n}" for n in range(0, 50, 2)]
    whole, some = (
        fitted.recommend(50, ["u0", "?"], items=items) for items in (None, [*wanted, "?"])
    )
    assert some.item.tolist() == [item for item in whole.item if item in wanted]
    assert not own & set(whole.item[whole.user == "u0"])
    assert own & set(fitted.recommend(20, ["u0"], repeats=True).item)
    with pytest.raises(InputError, match="none of the items"):
        fitted.recommend(items=["?"])


def test_requests_that_a_model_cannot_meet(ratings):
    for name in ("bias", "bpr"):
        with pytest.raises(InputError, match="cannot serve from a history"):
            fit(ratings, name).recommend(history=ratings)
    with pytest.raises(InputError, match="recent needs a time column"):
        fit(ratings.drop(columns="timestamp"), "recent")


@pytest.mark.parametrize(
    "items",
    ["180\n182\n\n184\n", "item,\n180,\n182,\n184,\n", "Shelf;Item ID\na;180\nb;182\nc;184\n"],
)
def test_the_command_line_takes_a_history_candidates_and_repeats(recsys, model, items, tmp_path):
    model.save("m")
    (tmp_path / "items.csv").write_text(items)
    (tmp_path / "h.csv").write_text("who,item\nx,180\nx,186\n")
    line = "recommend m --out o.csv --history h.csv --user-column who --items items.csv"
    for flag, expected in {"": {182, 184}, " --repeats": {180, 182, 184}}.items():
        assert recsys(line + flag)[0] == 0
        assert set(pd.read_csv("o.csv").query("user == 'x'").item) == expected


@given(st.integers(0, 99))
@settings(max_examples=5)
def test_followers_count_each_row_s_context(seed):
    rng, counts = np.random.default_rng(seed), np.zeros((25, 25))
    user, item = np.nonzero(rng.random((12, 25)) < 0.6)
    time = rng.random(len(user))
    for own in (item[user == u][np.argsort(time[user == u])] for u in range(12)):
        for n, target in enumerate(own):
            counts[target, np.r_[own[max(0, n - BEFORE) : n], own[n + 1 : n + 1 + AFTER]]] += 1
    near, values = followers(History(user, item, time >= 0, time, (12, 25)), 25)
    sizes = np.bincount(item, minlength=25).clip(1)
    expected = counts / np.sqrt(np.outer(sizes, sizes))
    assert values == approx(np.take_along_axis(expected, near, 1), abs=1e-5)
    assert values.sum() == approx(expected.sum())


def test_the_audit_leads_with_the_future_at_the_given_k(fads, tmp_path):
    found = audit(fads, k=5)
    assert found.sentences()[0].startswith("For lists in the future")
    assert found.future.overall("Blend").value != found.overall("Blend").value
    assert "NDCG@5" in found.sentences()[0] and "Recent popularity" in found.future.about["rankers"]
    assert found.future.overall("Recent popularity").value > found.future.overall("MF").value
    found.save(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.index("fail in the future") < page.index("And on a random split")


def test_an_audit_whose_future_has_only_new_users_says_so_and_still_advises(fads):
    found = audit(fads.assign(timestamp=START + DAY * fads.user))
    assert found.sentences()[0].startswith("The future cannot be tested") and not found.future
    assert found.sentences()[1].startswith("For lists")
