"""The papers' claims and their corrections: exact values, properties, and the simulator."""

from fractions import Fraction as Q
from functools import partial
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import logit

from recsys_book.datasets.simulator import World
from recsys_book.theory import formulas
from recsys_book.theory.boosting import History, auc, boost, clicks, every_history
from recsys_book.theory.exact import (
    SmallWorld,
    check_exactly,
    confounded,
    corners,
    exactly,
    moments,
    tally,
)
from recsys_book.theory.formulas import dr_bias, dr_variance, interval
from recsys_book.theory.simulation import Study, check, mean_and_error, over, squared_deviations
from recsys_book.theory.worst_case import climb, closed_form, inside
from recsys_core.errors import InputError
from recsys_core.ranking.boost_rules import cfadaboost_update, cfboost_update, reweight

seeded = settings(max_examples=20)
HALF = ["1/2", "1/2"]
SKEWED = SmallWorld.of(["2/3", "1/3"], loss=[0, 1])


def lists(elements, size):
    return st.lists(elements, min_size=size, max_size=size)


def chances(size):
    return lists(st.integers(1, 9), size).map(lambda parts: [Q(x, sum(parts)) for x in parts])


def worlds(items=2):
    grid = lists(lists(st.integers(0, 5), 2), items)
    return st.builds(SmallWorld.of, chances(items), grid, grid, lists(chances(2), items))


def agrees(values, claimed):
    return check({"": (values, claimed)})["check"].item() == "agrees"


@pytest.fixture(scope="module")
def study():
    return Study(40, 20, 3, 10, item_bias=0.7, time_bias=0.7, confounding=0.7)


@pytest.fixture(scope="module")
def logs(study):
    return study.logs(400)


def test_the_checkers_can_say_no():
    assert mean_and_error([1, 3]) == (2, 1)
    assert agrees([1, 3], 5.9) and not agrees([1, 3], 6.1) and not agrees([1, 3], -2.1)
    assert squared_deviations(np.array([1.0, 3.0])).mean() == 2
    found = check_exactly({"a": (Q(1, 3), Q(1, 3)), "b": (Q(1, 3), 1 / 3)})
    assert found["check"].tolist() == ["agrees", "differs"]
    assert tally({"a": [1, 1], "b": [1, 0, 0]}).to_numpy().tolist() == [
        ["a", 2, 0, "holds"],
        ["b", 3, 2, "fails"],
    ]


def test_theorem_1_needs_each_assumption():
    independent = SKEWED.with_replacement(2)
    assert SKEWED.ideal == moments(independent, SKEWED.ips)[0] == Q(1, 2)
    assert moments(SKEWED.without_replacement(2), SKEWED.ips)[0] == Q(3, 4)
    assert moments(SKEWED.leaving_after(1, 2), SKEWED.ips)[0] == Q(2, 3)
    assert moments(independent, SKEWED.assuming(HALF).ips)[0] == Q(1, 3)
    assert moments(independent, SKEWED.memorised_ips)[0] == Q(-2, 9)


@seeded
@given(worlds(), st.integers(1, 2))
def test_theorem_1(world, draws):
    design = world.with_replacement(draws)
    assert sum(chance for chance, _ in design) == 1
    assert moments(design, world.ips)[0] == world.ideal


@seeded
@given(worlds(3))
def test_both_remedies_are_unbiased_without_replacement(world):
    design = world.without_replacement(2)
    mended = world.with_inclusion(design)
    for estimator in (mended.ips, mended.dr, world.ordered_ips):
        assert moments(design, estimator)[0] == world.ideal


def test_theorem_1_on_the_simulator(study, logs):
    assert agrees(over(logs, study.ips), study.ideal)
    assert not agrees(over(logs, study.naive), study.ideal)
    assert not agrees(over(logs, study.ips, study.nominal), study.ideal)
    assert not agrees(over(logs, study.refitted_ips), 0)
    distinct = study.logs(150, replacement=False)
    assert not agrees(over(distinct, study.ips), study.ideal)
    assert agrees(over(distinct, study.ordered_ips), study.ideal)
    assert agrees(over(distinct, study.ips, study.inclusion), study.ideal)


def test_approximate_inclusion_is_close_to_the_exact_one():
    p = np.arange(1, 9) / 36
    exact = np.zeros(8)
    for order in map(list, permutations(range(8), 3)):
        exact[order] += np.prod(p[order] / (1 - p[order].cumsum() + p[order]))
    found = formulas.approximate_inclusion(p, 3)
    assert found.sum() == approx(3)
    assert found == approx(exact, abs=0.012)
    assert 3 * p != approx(exact, abs=0.012)
    assert formulas.approximate_inclusion(p, 8).tolist() == [1] * 8


def test_theorem_2_misses_the_bias_without_replacement():
    assert dr_bias(SKEWED.gap, SKEWED.true, SKEWED.true) == 0
    assert moments(SKEWED.without_replacement(2), SKEWED.dr)[0] - SKEWED.ideal == Q(1, 4)


@seeded
@given(worlds(), chances(2), lists(chances(2), 2))
def test_theorem_2(world, item, time):
    wrong = world.assuming(item, time)
    bias = moments(wrong.with_replacement(2), wrong.dr)[0] - wrong.ideal
    assert bias == dr_bias(wrong.gap, wrong.true, wrong.assumed)


def test_theorem_2_on_the_simulator(study, logs):
    imputed, assumed = study.imputed(0.5), study.true.flattened(0.5)
    excess = over(logs, study.dr, imputed, assumed) - study.ideal
    assert agrees(excess, dr_bias(study.gap(imputed), study.true, assumed))
    assert not agrees(excess, 0)


def test_theorem_3_s_inequality_has_a_counterexample():
    world = SmallWorld.of(HALF, loss=[1, 1], imputed=[1, 0])
    design = world.with_replacement(1)
    assert [moments(design, f)[1] for f in (world.ips, world.dr)] == [0, Q(1, 4)]


@seeded
@given(worlds())
def test_theorem_3_s_corrected_inequality(world):
    design = world.with_replacement(2)
    x, y = world.ips, SmallWorld(world.imputed, world.imputed, world.true, world.true).ips
    (mean_x, var_x), (mean_y, var_y) = moments(design, x), moments(design, y)
    covariance = moments(design, lambda rows: x(rows) * y(rows))[0] - mean_x * mean_y
    assert moments(design, world.dr)[1] - var_x == var_y - 2 * covariance


@pytest.mark.parametrize("c", [Q(-1), Q(0), Q(1, 2), Q(1), Q(2), Q(3)])
def test_a_scaled_imputation_scales_the_variance(c):
    world = SmallWorld.of(["2/3", "1/3"], loss=[1, 3], imputed=[c, 3 * c])
    of_ips, of_dr = (moments(world.with_replacement(2), f)[1] for f in (world.ips, world.dr))
    assert of_dr / of_ips == (1 - c) ** 2


def test_theorem_3_s_formula_needs_one_time_for_each_pair():
    world = SmallWorld.of(HALF, loss=[[0, 0], [1, 1]], time=[HALF, HALF])
    assert moments(world.with_replacement(1, times_each=2), world.dr)[1] == Q(1, 4)
    assert dr_variance(world.gap, world.true, 1, 2, printed=True) == Q(1, 8)


@seeded
@given(worlds(), st.integers(1, 2), st.integers(1, 2))
def test_theorem_3_s_corrected_formula(world, draws, times_each):
    variance = moments(world.with_replacement(draws, times_each), world.dr)[1]
    formula = partial(dr_variance, world.gap, world.true, draws, times_each)
    assert formula() == variance
    assert formula(printed=True) == variance if times_each == 1 else formula(True) <= variance


def test_theorem_3_on_the_simulator(study, logs):
    imputed = study.imputed(0.5)
    spread = squared_deviations(over(study.revisited(logs, 4), study.dr, imputed))
    formula = partial(dr_variance, study.gap(imputed), study.true, study.per_user, 4)
    assert agrees(spread, formula()) and not agrees(spread, formula(printed=True))
    good, poor = (over(logs, study.dr, study.imputed(noise=noise)).var() for noise in (0.2, 1.5))
    assert good < over(logs, study.ips).var() < poor


@seeded
@given(chances(3), st.fractions(1, 5, max_denominator=4))
def test_the_intervals_are_tight_and_lemma_b1_restates_them(nominal, gamma):
    least, most = interval(exactly(nominal), gamma)
    true = confounded(nominal, gamma)
    assert true.min(axis=0).tolist() == least.tolist()
    assert true.max(axis=0).tolist() == most.tolist()
    odds, lowest, highest = (p / (1 - p) for p in (nominal[0], least[0], most[0]))
    assert highest / odds == odds / lowest == gamma


def test_the_box_holds_the_simulator_s_confounder_only_at_a_large_enough_gamma(study):
    shares = inside(study, [study.gamma**0.25, study.gamma])
    assert (shares[:, 0] < 0.9).all() and (shares[:, 1] == 1).all()


def test_the_inner_maximum_is_nested():
    example = exactly([1, -1]), exactly(HALF), exactly(HALF)
    assert max(corners(*example, [0, 0], 2, 2)) == closed_form(*example, [0, 0], 2, 2) == Q(9, 4)
    assert closed_form(*example, [0, 1], 2, 2) == Q(27, 8)


def test_ips_um_multiplies_each_weight_by_a_factor_that_ignores_the_model(study):
    box, g = study.box(study.pilot, 2.0), 2.0
    factor = (g - (g - 1) * box.item_propensity) * (g - (g - 1) * box.time_propensity)
    expected = study.ips_um(study.pilot, lambda _: box.weight * factor)
    assert study.ips_um(study.pilot, box.worst) == approx(expected)


def test_the_mlp_approaches_the_maximum_from_below(study):
    for imputed in (None, study.imputed(noise=0.5)):
        path = climb(study, study.pilot, imputed)
        assert max(path[0], 0.5) < path[-1] and path.max() <= 1 + 1e-5


@seeded
@given(st.lists(st.floats(0.01, 0.99), min_size=4, max_size=4))
def test_lemma_b2_and_its_sharp_constant(points):
    least, x, y, most = sorted(points)
    sharp = formulas.sharp_logit_constant(least, most)
    assert logit(y) - logit(x) <= sharp * (y - x) + 1e-12
    assert sharp <= formulas.logit_constant(least, most) + 1e-12
    steepest = max((logit(end + 1e-7) - logit(end - 1e-7)) / 2e-7 for end in (least, most))
    assert sharp == approx(steepest, rel=1e-6)


def test_lemma_b2_needs_both_points_in_the_interval():
    assert formulas.logit_constant(Q(1, 4), Q(3, 4)) == 8
    assert logit(1 / 4) - logit(1 / 100) > 8 * (1 / 4 - 1 / 100)


def test_theorem_4_s_constant_and_penalties():
    assert formulas.theorem_4_constant(1, Q(1, 4), Q(3, 4)) == 44
    assert formulas.theorem_4_constant(1, Q(1, 2), Q(1, 2)) == 4
    assert formulas.theorem_4_penalties(1, Q(1, 4), Q(3, 4), cells=4) == (Q(9, 32), Q(3, 8))


@seeded
@given(worlds(), st.integers(1, 3), st.integers(0, 3), st.integers(0, 3))
def test_theorem_4_corrected(world, gamma, item_corner, time_corner):
    item = confounded(world.true.item[0], gamma)[item_corner]
    time = [confounded(chance, gamma)[time_corner] for chance in world.true.time[0]]
    dr = world.assuming(item, time)  # the box is symmetric, so it holds the true propensities
    ips = SmallWorld(dr.loss, 0 * dr.loss, dr.true, dr.assumed)
    design = world.with_replacement(1)
    for _, rows in design:
        assert world.ips(rows) <= ips.um(rows, gamma) <= gamma**4 * world.ips(rows)
        assert world.dr(rows) <= dr.um(rows, gamma)
    mean = moments(design, partial(ips.um, gamma=gamma))[0]
    assert world.ideal <= mean <= gamma**4 * world.ideal


def test_theorem_4_corrected_on_the_simulator(study, logs):
    oracle = over(logs[:50], study.ips)
    worst, blind = (
        np.array([study.ips_um(log, study.box(log, gamma).worst) for log in logs[:50]])
        for gamma in (study.gamma, 1)
    )
    assert (oracle <= worst).all() and (worst <= study.gamma**4 * oracle).all()
    assert blind.mean() < oracle.mean()


@pytest.mark.parametrize(
    ("rule", "weights", "alpha"),
    [
        (cfadaboost_update, [Q(2, 3), Q(1, 3)], np.log(1 / 2)),
        (cfboost_update, [Q(3, 4), Q(1, 4)], -np.log([2, 3])),
        (partial(cfboost_update, b=Q(1, 2)), [Q(3, 5), Q(2, 5)], -np.log([0.5, 1.5])),
    ],
)
def test_the_printed_updates_lower_the_hard_pair_s_weight(rule, weights, alpha):
    update = rule(exactly(HALF), exactly([0, 1]))
    assert update.weight.tolist() == weights
    assert update.alpha == approx(alpha)


def test_equation_15_lacks_the_number_of_pairs():
    run = History.of(cfadaboost_update, exactly([[0, 1]]))
    assert (run.growth[0], run.weight[-1, 0] * run.normaliser.prod()) == (1, Q(1, 2))


@pytest.mark.parametrize("rule", [cfadaboost_update, cfboost_update])
def test_the_printed_bound_fails_for_a_real_loss(rule):
    run = History.of(rule, np.array([[0.5]]))
    assert run.ensemble_loss.item() == approx(0.5)
    assert run.printed_bound.item() == approx(np.exp(-5 / 4))
    assert run.signed_sum.item() < 0 < run.printed_bound.item() < run.ensemble_loss.item()


def test_an_offset_below_one_breaks_even_the_printed_sum():
    run = History.of(partial(cfboost_update, b=0.5), np.full((4, 1), 0.25))
    assert run.signed_sum[-1, 0] > run.printed_bound[-1]


@seeded
@given(st.lists(lists(st.floats(0, 0.99), 3), min_size=1, max_size=30), st.floats(1, 3))
def test_what_follows_for_each_rule(loss, b):
    loss, slack = np.array(loss), np.log(3) + 1e-9
    ada, per_pair = (
        History.of(rule, loss) for rule in (cfadaboost_update, partial(cfboost_update, b=b))
    )
    assert ada.signed_sum.max() <= 0 and per_pair.signed_sum.max() <= 0
    assert -ada.signed_sum[-1].max() >= (ada.error**2).sum() - slack
    assert -per_pair.signed_sum[-1].max() >= (1 - 1 / b) * per_pair.error.sum() - slack
    eta = np.log(1 + b)
    opposite = History.of(partial(reweight, base=1 + b), loss)
    assert (opposite.ensemble_loss.max(axis=1) <= opposite.corrected_bound + 1e-9).all()
    assert opposite.corrected_bound[-1] <= (b * opposite.error.mean() + slack / len(loss)) / eta
    for run in (ada, per_pair, opposite):
        assert run.growth == approx(3 * run.weight[-1] * run.normaliser.prod(), rel=1e-9, abs=0)


def test_the_corrected_bound_holds_exactly_and_needs_losses_of_at_most_one():
    def holds(rule, worst=1):
        return [max(run.growth) <= run.growth_limit for run in every_history(rule, 2, 3, worst)]

    assert holds(cfadaboost_update) == [True] * 27
    assert holds(cfboost_update) == holds(partial(reweight, base=2)) == [True] * 64
    assert not all(holds(partial(reweight, base=2), worst=2))


def test_only_the_opposite_sign_helps_the_worst_pair_of_fitted_members():
    labels = clicks([World(20, 15, 1, 4)])
    (printed,), score = boost(cfboost_update, labels, 10)
    (opposite,), _ = boost(partial(reweight, base=2), labels, 10)
    start = printed.loss[0].max()
    assert opposite.ensemble_loss[-1].max() < start - 0.1 < printed.ensemble_loss[-1].max()
    assert auc(score[0, 0], labels.ravel()) > 0.8
    assert auc((printed.alpha * score[0]).sum(axis=0), labels.ravel()) < 0.5


def test_undefined_updates_are_refused():
    with pytest.raises(InputError, match="below 1"):
        cfadaboost_update(exactly(HALF), exactly([1, 1]))
    with pytest.raises(InputError, match="positive"):
        cfboost_update(exactly(HALF), exactly([0, 1]), b=0)
