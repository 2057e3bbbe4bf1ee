"""Top-k lists, NDCG, MDG and the subgroups, against worked examples and other implementations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics import ndcg_score

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import RankingSplit, core
from recsys_core import evaluate, fit
from recsys_core.data.log import Log
from recsys_core.data.positives import liked
from recsys_core.errors import InputError, LeftOut
from recsys_core.evaluation import lists
from recsys_core.evaluation.gains import gains
from recsys_core.evaluation.subgroups import equal_groups, mainstreamness

seeds = settings(max_examples=25)


def sparse(dense):
    return csr_array(np.array(dense, np.float32))


def test_a_worked_example():
    truth = sparse([[1, 0, 1, 0, 1], [1, 0, 0, 0, 0], [0, 0, 0, 0, 0]])
    ndcg, mdg = gains(np.array([[1, 0], [0, -1], [2, 3]]), np.arange(3), truth)
    second = 1 / np.log2(3)
    assert ndcg == approx([second / (1 + second), 1, np.nan], nan_ok=True)
    assert mdg == approx([(second + 1) / 2, np.nan, 0, np.nan, 0], nan_ok=True)


@given(st.integers(0, 999), st.integers(1, 30))
@seeds
def test_ndcg_is_scikit_learn_s(seed, k):
    rng, users = np.random.default_rng(seed), np.arange(8)
    scores, truth = rng.random((8, 200), np.float32), rng.random((8, 200)) < 0.1
    truth[:, 0] = True
    top = lists.top_k(lambda rows: scores[rows], users, sparse(np.zeros((8, 200))), k)[0]
    assert gains(top, users, sparse(truth))[0].mean() == approx(ndcg_score(truth, scores, k=k))


@given(st.integers(0, 999), st.integers(1, 200), st.integers(1, 40))
@seeds
def test_top_k_is_a_stable_sort_without_the_masked_items(seed, items, k):
    rng = np.random.default_rng(seed)
    scores, masked = rng.integers(9, size=(9, items)), rng.random((9, items)) < rng.random((9, 1))
    users = rng.permutation(9)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lists, "BLOCK", 300)
        top = lists.top_k(lambda rows: scores[rows], users, sparse(masked), k)[0]
    for user, found in zip(users, top, strict=True):
        order = [i for i in np.argsort(-scores[user], kind="stable") if not masked[user, i]]
        assert found[found >= 0].tolist() == order[:k]


def test_nan_and_misshapen_scores_are_refused():
    for scores, message in ((np.full((1, 3), np.nan), "NaN"), (np.ones((1, 2)), "shape")):
        with pytest.raises(InputError, match=message):
            lists.top_k(lambda rows, found=scores: found, np.arange(1), sparse([[0, 0, 0]]), 2)


@given(st.integers(0, 999))
@seeds
def test_mainstreamness_is_the_mean_jaccard_similarity(seed):
    dense = np.random.default_rng(seed).random((12, 15)) < 0.3
    dense[:, 0] |= ~dense.any(axis=1)
    expected = ((1 - cdist(dense, dense, "jaccard")).sum(axis=1) - 1) / 11
    assert mainstreamness(sparse(dense)) == approx(expected, abs=1e-6)


@given(st.lists(st.integers(0, 4), min_size=5, max_size=80))
@seeds
def test_groups_are_equal_and_ordered(values):
    values = np.array(values)
    group = equal_groups(values)
    assert np.ptp(np.bincount(group)) <= 1
    assert all(values[group == k].max() <= values[group == k + 1].min() for k in range(4))


def test_a_split_divides_every_pair_once_and_a_core_filter_repeats():
    log = World().implicit()
    split = RankingSplit.of(log)
    assert (split.train + split.valid + split.test).nnz == len(log)
    assert (split.train.nnz, split.test.nnz) == approx((0.7 * len(log), 0.2 * len(log)), abs=1)
    chain = Log.from_frame(pd.DataFrame({"user": [*"aabbccd"], "item": [*"1212233"]}))
    assert set(core(chain, 2, 2).to_frame().user) == {"a", "b"}


@pytest.mark.parametrize(
    ("scale", "positives"), [([1, 2, 3, 4, 5], [4, 5]), ([0, 1], [1]), ([1, 1], [1, 1])]
)
def test_the_top_of_the_scale_counts_as_positive(scale, positives):
    log = Log.from_frame(pd.DataFrame({"user": "u", "item": range(len(scale)), "rating": scale}))
    assert liked(log, log.meaning.threshold).rating.tolist() == positives


@pytest.fixture(scope="module")
def logs():
    frame = World().implicit().to_frame()
    return frame[frame.index % 5 > 0], frame[::5]


def test_a_model_its_table_and_its_scores_evaluate_alike(logs):
    model = fit(logs[0], "ease")

    def scores(users, items):
        pairs = pd.MultiIndex.from_product([users, items], names=["user", "item"]).to_frame()
        return model.predict(pairs).reshape(len(users), -1)

    seen_first = logs[0][["user", "item"]].assign(rank=0)
    table = pd.concat([seen_first, model.recommend(30)]).sample(frac=1, random_state=0)
    first, *others = (evaluate(source, *logs) for source in (model, table, scores))
    for other in others:
        pd.testing.assert_frame_equal(first.subgroups(), other.subgroups())
    by_popularity = first.subgroups().query("axis == 'item_popularity'").value
    assert by_popularity.iloc[-1] > 2 * by_popularity.iloc[0]
    assert first.users.user_activeness["u0"] == (logs[0].user == "u0").sum()


def test_unknown_items_keep_their_place_and_cold_pairs_are_counted():
    train = pd.DataFrame({"user": [*"abb"], "item": [*"123"]})
    test = pd.DataFrame({"user": [*"abz"], "item": [*"211"]})
    table = pd.DataFrame({"User": "a", "Rank": [1, 2], "Item": ["new", "2"]})
    with pytest.warns(LeftOut):
        found = evaluate(table, train, test)
    assert found.users.NDCG.tolist() == approx([1 / np.log2(3), 0]) and found.cold == 1
    with pytest.raises(InputError, match="also in the training log"):
        evaluate(table, train, train)
    with pytest.raises(InputError, match="rank"):
        evaluate(table.drop(columns="Rank"), train, test)
