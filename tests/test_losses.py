"""CDTR's losses and adversaries, against plain Python and brute force."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from torch.testing import assert_close

from recsys_core.causal import losses
from recsys_core.causal.adversary import Box, MLPAdversary, TableAdversary, stretch
from recsys_core.data.cells import Cells

seeded = settings(max_examples=25)
seeds, gammas = st.integers(0, 2**32 - 1), st.floats(1, 5)


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def sigmoid(f):
    return 1 / (1 + math.exp(-f))


# For each error: its value, and its slope in the prediction.
BY_HAND = {
    losses.squared_error: (lambda f, r: (f - r) ** 2, lambda f, r: 2 * (f - r)),
    losses.cross_entropy: (
        lambda f, r: -r * math.log(sigmoid(f)) - (1 - r) * math.log(1 - sigmoid(f)),
        lambda f, r: sigmoid(f) - r,
    ),
}
each_error = pytest.mark.parametrize("error", BY_HAND, ids=lambda error: error.__name__)

# Four rows, whose gaps take both signs under either error, and three uniform cells.
F, R, IMPUTED = tensor([[0.3, -1.2, 2.0, 0.7], [1, 0, 1, 0], [0.6, 0.9, 0.2, 0.4]])
WEIGHT, ITEM, TIME = tensor([[0.5, 2.0, 1.25, 3.0], [0.1, 0.1, 0.4, 0.25], [0.5, 0.2, 0.3, 0.8]])
CELLS = tuple(tensor([[0.1, -0.4, 1.5], [0.8, 0.3, 0.5]]))
BOX = Box(WEIGHT, ITEM, TIME, 2.0, 3.0, torch.tensor([0, 0, 1, 2]))


def each(function, *columns):
    return np.array([function(*row) for row in zip(*(c.tolist() for c in columns), strict=True)])


def ends(p, gamma):
    return [p * (1 + (1 / p - 1) * g) for g in (1 / gamma, gamma)]


def brute_force(box, term):
    """The corner of the box with the largest weighted sum."""
    pair = range(len(term)) if box.pair is None else box.pair.tolist()
    item = {
        k: ends(p, box.gamma_item) for k, p in zip(pair, box.item_propensity.tolist(), strict=True)
    }
    time = list(product(*(ends(p, box.gamma_time) for p in box.time_propensity.tolist())))
    shared = [dict(zip(item, corner, strict=True)) for corner in product(*item.values())]
    factors = np.array([[corner[k] for k in pair] for corner in shared])[:, None] * time
    weights = factors.reshape(-1, len(term)) * box.weight.numpy()
    return weights[(weights @ np.asarray(term)).argmax()]


def random_rows(seed, rows, gamma_item=1.0, gamma_time=1.0):
    """Cells of a small world, so that pairs repeat, with their box and terms of both signs."""
    rng = np.random.default_rng(seed)
    shape = (2, 2, 3)
    cells = Cells(*(rng.integers(size, size=rows, dtype=np.int32) for size in shape), shape)
    pair = 2 * cells.user.astype(np.int64) + cells.item
    item, time = rng.uniform(0.02, 1, 4)[pair], rng.uniform(0.02, 1, rows)
    tensors = map(torch.from_numpy, (rng.uniform(0.1, 5, rows), item, time))
    box = Box(*tensors, gamma_item, gamma_time, torch.from_numpy(pair))
    return cells, box, torch.from_numpy(rng.standard_normal(rows))


@each_error
def test_values_and_gradients_match_the_formulas(error):
    value, slope = BY_HAND[error]
    delta, gap = each(value, F, R), each(value, F, R) - each(value, F, IMPUTED)
    d_delta, d_gap = each(slope, F, R), each(slope, F, R) - each(slope, F, IMPUTED)
    imputed_mean, w, r = each(value, *CELLS).mean(), WEIGHT.numpy(), R
    assert gap.min() < 0 < gap.max()
    assert error(F, R).numpy() == approx(delta)
    assert losses.imputation_gap(F, R, IMPUTED, error).numpy() == approx(gap)

    rows, worst = (r, IMPUTED), BOX.worst
    plain, signed, squared = (
        (delta, d_delta, 0),
        (gap, d_gap, imputed_mean),
        (gap**2, 2 * gap * d_gap, 0),
    )
    cases = [
        (losses.naive_loss, (r,), np.ones(4), plain),
        (losses.ips_loss, (r, WEIGHT), w, plain),
        (losses.dancer_loss, (r, ITEM), 1 / ITEM.numpy(), plain),
        (losses.dr_loss, (*rows, WEIGHT, *CELLS), w, signed),
        (losses.imputation_loss, (*rows, WEIGHT), w, squared),
        (losses.ips_um_loss, (r, worst), brute_force(BOX, delta), plain),
        (losses.dr_um_loss, (*rows, worst, *CELLS), brute_force(BOX, gap), signed),
        (losses.imputation_um_loss, (*rows, worst), brute_force(BOX, gap**2), squared),
    ]
    for loss, arguments, weight, (term, d_term, constant) in cases:
        f = F.clone().requires_grad_()
        found = loss(f, *arguments, error)
        found.backward()
        assert found.item() == approx((weight * term).mean() + constant), loss.__name__
        assert f.grad.numpy() == approx(weight * d_term / 4), loss.__name__
        if error is losses.squared_error:
            assert loss(F, *arguments) == found, "squared error is the default"


@each_error
def test_dr_trains_the_model_on_the_uniform_cells_too(error):
    f = CELLS[0].clone().requires_grad_()
    losses.dr_loss(F, R, IMPUTED, WEIGHT, f, CELLS[1], error).backward()
    assert f.grad.numpy() == approx(each(BY_HAND[error][1], *CELLS) / 3)


@each_error
def test_each_adversary_is_shown_its_own_term_without_a_gradient(error):
    shown, f = [], F.clone().requires_grad_()

    def spy(term):
        shown.append(term)
        return WEIGHT

    losses.ips_um_loss(f, R, spy, error)
    losses.dr_um_loss(f, R, IMPUTED, spy, *CELLS, error)
    losses.imputation_um_loss(f, R, IMPUTED, spy, error)
    gap = error(F, R) - error(F, IMPUTED)
    assert_close(shown, [error(F, R), gap, gap**2])
    assert not any(term.requires_grad for term in shown)


def test_cross_entropy_is_finite_at_extreme_logits():
    found = losses.cross_entropy(tensor([1000, 1000, -1000, -1000]), tensor([1, 0, 1, 0]))
    assert found.tolist() == [0, 1000, 1000, 0]


def test_the_imputation_loss_has_a_second_minimum():
    assert losses.imputation_loss(F, R, 2 * F - R, WEIGHT).item() == approx(0)
    assert losses.imputation_loss(F, R, F, WEIGHT) > 0.1


@seeded
@given(seeds)
def test_dr_is_ips_when_the_imputed_loss_is_zero(seed):
    f, r, weight, cell_f = torch.from_numpy(np.random.default_rng(seed).uniform(0, 5, (4, 6)))
    assert_close(losses.dr_loss(f, r, f, weight, cell_f, cell_f), losses.ips_loss(f, r, weight))


@each_error
@seeded
@given(seed=seeds)
def test_dr_ignores_the_weights_when_the_imputation_is_perfect(error, seed):
    f, r, weight = torch.from_numpy(np.random.default_rng(seed).random((3, 6)))
    found = losses.dr_loss(f[:2], r[:2], r[:2], weight[:2], f, r, error)
    assert_close(found, losses.naive_loss(f, r, error))


@each_error
@seeded
@given(seed=seeds)
def test_a_gamma_of_one_removes_um(error, seed):
    cells, box, f = random_rows(seed, 4)
    for adversary in (box.worst, MLPAdversary(box, cells, steps=1)):
        assert_close(
            [
                losses.ips_um_loss(f, R, adversary, error),
                losses.dr_um_loss(f, R, IMPUTED, adversary, *CELLS, error),
                losses.imputation_um_loss(f, R, IMPUTED, adversary, error),
            ],
            [
                losses.ips_loss(f, R, box.weight, error),
                losses.dr_loss(f, R, IMPUTED, box.weight, *CELLS, error),
                losses.imputation_loss(f, R, IMPUTED, box.weight, error),
            ],
        )


@seeded
@given(st.floats(0.001, 1), gammas)
def test_stretch_runs_linearly_across_the_interval(p, gamma):
    low, high = ends(p, gamma)
    found = stretch(tensor(p), gamma, tensor([0, 0.25, 1]))
    assert found.tolist() == approx([low, 0.75 * low + 0.25 * high, high])


def test_a_point_of_the_box_places_items_and_times_separately():
    expected = WEIGHT * ends(ITEM, 2)[0] * ends(TIME, 3)[1]
    assert_close(BOX.at(torch.zeros(4), torch.ones(4)), expected)


def test_taking_rows_keeps_their_box():
    rows, position = torch.tensor([3, 0, 1]), tensor([0.1, 0.4, 0.7, 0.9])
    part = BOX.take(rows)
    assert_close(part.at(position[rows], 1 - position[rows]), BOX.at(position, 1 - position)[rows])
    assert part.pair.tolist() == [2, 0, 0]


@seeded
@given(seeds, st.integers(1, 5), gammas, gammas, st.booleans())
def test_the_closed_form_is_the_best_corner(seed, rows, gamma_item, gamma_time, shared):
    _, box, term = random_rows(seed, rows, gamma_item, gamma_time)
    if not shared:
        box = Box(box.weight, box.item_propensity, box.time_propensity, gamma_item, gamma_time)
    assert box.worst(term).numpy() == approx(brute_force(box, term))


@pytest.mark.parametrize(
    ("weight", "term", "item_factor"),
    [
        ([1, 1], [1, -1], 1.5),
        ([1, 1], [1, -1.5], 1.5),  # the time weights turn a negative sum positive
        ([1, 1], [1, -3], 0.75),
        ([1, 3], [1, -1], 0.75),
    ],
)
def test_rows_of_a_pair_share_the_item_weight(weight, term, item_factor):
    half = tensor([0.5, 0.5])
    box = Box(tensor(weight), half, half, 2, 2, torch.tensor([0, 0]))
    assert_close(box.worst(tensor(term)), item_factor * tensor(weight) * tensor([1.5, 0.75]))


def test_the_time_propensities_decide_the_item_weight():
    box = Box(tensor([1, 1]), tensor([0.5, 0.5]), tensor([1, 1]), 2, 2, torch.tensor([0, 0]))
    assert box.worst(tensor([1, -1.5])).tolist() == [0.75, 0.75]  # a certain time cannot move


@seeded
@given(seeds, gammas, gammas)
def test_the_mlp_stays_in_the_box_and_never_beats_the_maximum(seed, gamma_item, gamma_time):
    cells, box, term = random_rows(seed, 12, gamma_item, gamma_time)
    weight = MLPAdversary(box, cells, seed, steps=5, learning_rate=1.0)(term)
    assert (weight >= box.worst(-box.weight) * (1 - 1e-5)).all()
    assert (weight <= box.worst(box.weight) * (1 + 1e-5)).all()
    assert weight @ term <= box.worst(term) @ term + 1e-5 * weight @ term.abs()


@pytest.mark.parametrize(
    ("follows", "gamma_item", "gamma_time"), [("user", 3, 1), ("item", 3, 1), ("time", 1, 3)]
)
def test_the_mlp_climbs_to_the_maximum(follows, gamma_item, gamma_time):
    cells, box, _ = random_rows(0, 50, gamma_item, gamma_time)
    term = tensor(np.where(getattr(cells, follows) == 1, 1, -1))
    with torch.no_grad():  # as in a caller that is not training anything else
        weight = MLPAdversary(box, cells, width=16, steps=60, batch=32)(term)
    assert weight.numpy() == approx(box.worst(term).numpy(), rel=0.05)
    assert not weight.requires_grad


def test_the_mlp_weighs_terms_by_size_and_can_tell_pairs_apart():
    user, item, time = np.indices((2, 2, 3), np.int32).reshape(3, -1)
    ones, pair = torch.ones(12).double(), torch.from_numpy(2 * user + item).long()
    box = Box(ones, ones / 2, ones, 3, 1, pair)
    term = tensor(np.where(user == item, 1, -1) * np.where(time == 0, 10, -1))
    adversary = MLPAdversary(
        box, Cells(user, item, time, (2, 2, 3)), width=64, steps=150, learning_rate=0.02
    )
    assert adversary(term).numpy() == approx(box.worst(term).numpy(), rel=0.1)
    adversary(0 * term)
    assert not any(p.grad.any() for p in adversary.item.parameters()), "a stale gradient"


def test_the_mlp_s_item_weight_ignores_the_time():
    cells, box, _ = random_rows(0, 50, 3, 1)
    weight = MLPAdversary(box, cells, steps=20)(tensor(np.where(cells.time == 1, 1, -1)))
    for pair in range(4):
        factor = (weight / box.weight)[box.pair == pair]
        assert factor.min().item() == approx(factor.max().item())


def test_the_mlp_follows_its_seed_and_resumes_between_calls():
    cells, box, term = random_rows(1, 20, 2, 2)
    resumed = MLPAdversary(box, cells, seed=3, steps=2)
    early = resumed(term)
    assert torch.equal(resumed(term), MLPAdversary(box, cells, seed=3, steps=4)(term))
    assert not torch.allclose(early, MLPAdversary(box, cells, seed=4, steps=2)(term))


def test_the_table_adversary_walks_each_group_from_nominal_to_its_worst_end():
    weight, item = WEIGHT.float(), ITEM.float()
    box, group = Box(weight, item, torch.ones(4), 3, 1), torch.tensor([0, 0, 1, 1])
    adversary = TableAdversary(box, group, step=0.125)
    assert_close(adversary(torch.zeros(4)), weight)
    term = torch.tensor([2.0, -1.0, -2.0, 1.0])  # weighted, the groups sum to -1 and 0.5
    low, high = (weight * end for end in ends(item, 3))
    assert_close(adversary(term), weight + (high - low) * torch.tensor([-1, -1, 1, 1]) / 8)
    for _ in range(8):
        last = adversary(term)
    assert_close(last, torch.where(group == 0, low, high))
