"""The default ranker's parts against their formulas, and its dial."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import nnls
from scipy.special import softmax

from recsys_book.datasets.simulator import World
from recsys_book.datasets.splits import RankingSplit
from recsys_core import fit
from recsys_core.data.positives import matrix
from recsys_core.errors import InputError
from recsys_core.evaluation.gains import discount
from recsys_core.evaluation.lists import top_k
from recsys_core.kernels.item_knn import item_neighbours
from recsys_core.kernels.svd import embeddings, unit
from recsys_core.ranking.base import Feedback, popularity
from recsys_core.ranking.blend import Blend
from recsys_core.ranking.mix import Mix
from recsys_core.ranking.softmax import Choices, fit_softmax
from recsys_core.ranking.tail import PRICE, user_worth

SPLIT = RankingSplit.of(World(users=300, items=150).implicit())
DATA, USERS = Feedback(SPLIT.train, SPLIT.valid), np.arange(300, dtype=np.int32)


@given(st.integers(0, 99), st.integers(1, 30))
@settings(max_examples=10)
def test_neighbours_are_the_largest_cosines_and_slopes_their_ridge_regression(seed, count):
    dense = np.random.default_rng(seed).random((60, 25)) < 0.3
    near, cosine, slopes = item_neighbours(matrix(*dense.nonzero(), dense.shape), count)
    sizes, counts = dense.sum(1).clip(1), dense.sum(0).clip(1)
    weighted = dense * np.sqrt(sizes**-0.5 * sizes.sum() / np.sqrt(sizes).sum())[:, None]
    expected = weighted.T @ weighted / np.sqrt(np.outer(counts, counts)) * (1 - np.eye(25))
    assert cosine == approx(-np.sort(-expected)[:, :count], abs=1e-5)
    assert cosine == approx(np.take_along_axis(expected, near, 1), abs=1e-5)
    others = near[0][near[0] != 0]
    design = np.vstack([weighted[:, others], np.diag(np.sqrt(50 + 2 * counts[others]))])
    exact = nnls(design, np.r_[weighted[:, 0], 0 * others])[0]
    assert slopes[0][: len(others)] == approx(exact, abs=0.01)  # after two passes


def test_embeddings_are_the_exact_svd_s_where_the_rank_covers_it():
    dense = np.random.default_rng(0).random((40, 12)) < 0.5
    left, values, right = np.linalg.svd(
        dense / np.sqrt(np.outer(dense.sum(1), dense.sum(0))), False
    )
    user, item = embeddings(matrix(*dense.nonzero(), dense.shape), 5, 0.5, np.random.default_rng(0))
    assert user @ item.T == approx(
        unit((left * values)[:, :5]) @ unit((right.T * values)[:, :5]).T, abs=2e-3
    )


def test_the_compiled_score_is_the_one_that_was_tuned_up_to_a_constant_for_each_user():
    state = DATA.fitted(Blend(), 0).state
    mix = Mix(Blend().members.split(), state, SPLIT.train)
    z = mix.features(mix.members(USERS), USERS, np.tile(np.arange(SPLIT.train.shape[1]), (300, 1)))
    expected = np.einsum("uia,ab,uib->ui", z, state["weights"], z, dtype=float)
    gaps = Blend(tail=0).scorer(state, SPLIT.train)(USERS) - expected
    assert np.ptp(gaps, axis=1).max() < 1e-3 < expected.std()


def test_the_softmax_recovers_the_weights_that_made_the_choices():
    rng = np.random.default_rng(0)
    z = rng.normal([1, 0, 1], [1, 2, 0], (4000, 8, 3)).astype(np.float32)
    hits = rng.multinomial(1, softmax(2 * z[..., 0] - 0.5 * z[..., 0] * z[..., 1].astype(float), 1))
    start = np.array([-2, 2, 0], np.float32)
    found = fit_softmax(Choices(z, np.ones(hits.shape), hits), start, 2, (1.0, 1.0), 0)
    both = found + found.T
    assert [both[0, 2], both[1, 2], both[0, 1], found[1, 1]] == approx([2, 0, -0.5, 0], abs=0.2)


def test_the_default_bonus_costs_its_price_in_expected_gain():
    state = DATA.fitted(Blend(), 0).state
    plain, tilted = (Blend(tail=tail).scorer(state, SPLIT.train) for tail in (0, 1))
    chance = softmax(np.where(SPLIT.train.toarray(), -np.inf, plain(USERS)), 1)
    chance *= user_worth(SPLIT.train)[:, None]
    before, after = (
        np.take_along_axis(chance, top_k(scores, USERS, SPLIT.train, 20)[0], 1).sum(0)
        @ discount(20)
        for scores in (plain, tilted)
    )
    assert 1 - after / before == approx(PRICE, rel=0.3)


def test_the_dial_trades_popular_items_for_rare_ones():
    counts = []
    for ranker in (Blend(tail=tail) for tail in (0, 1, 10)):
        scores = ranker.scorer(DATA.fitted(ranker, 0).state, SPLIT.train)
        counts.append(popularity(SPLIT.train)[top_k(scores, USERS, SPLIT.train, 10)[0]].mean())
    assert counts[0] > counts[1] > counts[2]


def test_validation_pairs_move_the_weights_and_no_member():
    first, second = (
        Blend().fit(Feedback(SPLIT.train, held), 0).state for held in (SPLIT.valid, SPLIT.test)
    )
    moved = {name for name in first if not np.array_equal(first[name], second[name])}
    assert moved == {"weights", "any_time", "worth"}


def test_memory_does_not_grow_with_the_square_of_the_catalogue():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": rng.integers(200, size=40_000), "item": np.arange(40_000)})
    tracemalloc.start()
    fit(log, dim=8).recommend()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000**2 / 4


def test_unknown_members_are_named():
    with pytest.raises(InputError, match="some of ridge"):
        Blend(members="ridge ease")
