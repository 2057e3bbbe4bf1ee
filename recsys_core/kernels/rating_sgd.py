"""Prediction and stochastic gradient descent for the factor models of `rating.definitions`.

One kernel serves them all. It computes

    f = b_u + b_i + b_t + b_ut + b_it + dev_ut a_u + q_i . ((p_u + dev_ut g_u + p_ut) * T_t)

and a model leaves out a part by giving its table no rows. A term has the gradient a f - b with
respect to f. It also applies a share of its parameters' L2 penalties, in proportion to its weight.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from recsys_core.arrays import Codes, Floats
from recsys_core.kernels.options import NO_ALLOCATION
from recsys_core.kernels.random import permutation
from recsys_core.kernels.schedule import BIAS_STEP, FACTOR_STEP, PER_WEIGHT, SHARE, Schedule
from recsys_core.kernels.simd import (
    ONE,
    WIDTH,
    ZERO,
    broadcast,
    lane_sum,
    load,
    store,
    table,
    unrolled,
)
from recsys_core.kernels.threads import both_halves

Code = Any  # signed where it may be unknown, unsigned where that saves a bounds check
CHUNK = 32  # runs read in sequence; the order of the chunks changes every epoch
# Rows of a thread's workspace: the user's vector with and without T_t, and its gradient.
CONTEXT, BEFORE_CHAIN, GRADIENT = range(3)


class Form(NamedTuple):
    """A tuple's length is part of its Numba type, so each form compiles to its own code."""

    unroll: tuple[int, ...]  # from `simd.unrolled`
    drifts: tuple[int, ...]  # one entry if the model has TimeSVD++'s time terms
    chained: tuple[int, ...]  # one entry if it has BPTF's T_t


class Factors(NamedTuple):
    """Tables over a user or item and a time id have the row `code * times + time`."""

    form: Form
    times: int
    user: Floats  # p_u
    item: Floats  # q_i
    user_bias: Floats  # b_u
    item_bias: Floats  # b_i
    time_bias: Floats  # b_t
    time: Floats  # T_t
    deviation: Floats  # dev_ut; this and the five below come together
    drift: Floats  # g_u
    drift_bias: Floats  # a_u
    user_time: Floats  # p_ut
    user_time_bias: Floats  # b_ut
    item_time_bias: Floats  # b_it

    @classmethod
    def of(cls, times: int, **tables: Floats) -> Factors:
        drifts, chained = (len(tables[name]) > 0 for name in ("deviation", "time"))
        return cls(Form(unrolled(tables["user"]), (0,) * drifts, (0,) * chained), times, **tables)


TABLES = Factors._fields[2:]


class Steps(NamedTuple):
    """The learning rate, the penalties, and four tables from `schedule.step_table`."""

    rate: np.float32
    reg: np.float32  # on a vector, for each unit of its terms' weight
    prior: np.float32  # on a vector, once
    bias_prior: np.float32
    time_bias_prior: np.float32
    time_prior: np.float32
    anchor: Floats  # SVD++'s z_u, towards which a user's vector shrinks; no rows means zero
    user: Floats
    item: Floats
    user_time: Floats
    item_time: Floats


@njit(inline="always")
def _user_part(m: Factors, u: Code, t: Code, work: Floats) -> np.float32:
    """Write the user's vector at time t to the workspace, and return the biases without an item."""
    offset: Any = m.time_bias[t] if len(m.time_bias) else ZERO
    if u < 0:
        for k in range(0, WIDTH * len(m.form.unroll), WIDTH):
            store(work, CONTEXT, k, broadcast(ZERO))
        return offset
    ut = u * m.times + t
    offset += m.user_bias[u]
    if len(m.form.drifts):
        offset += m.user_time_bias[ut] + m.deviation[ut] * m.drift_bias[u]
    for k in range(0, WIDTH * len(m.form.unroll), WIDTH):
        p = load(m.user, u, k)
        if len(m.form.drifts):
            p = p + load(m.drift, u, k) * m.deviation[ut] + load(m.user_time, ut, k)
        if len(m.form.chained):
            store(work, BEFORE_CHAIN, k, p)
            p = p * load(m.time, t, k)
        store(work, CONTEXT, k, p)
    return offset


@njit(inline="always")
def _item_part(m: Factors, i: Code, t: Code, work: Floats) -> np.float32:
    """The rest of the prediction, for the user in the workspace."""
    dot = broadcast(ZERO)
    for k in range(0, WIDTH * len(m.form.unroll), WIDTH):
        dot = dot + load(work, CONTEXT, k) * load(m.item, i, k)
    part = lane_sum(dot) + m.item_bias[i]
    return part + m.item_time_bias[np.uint64(i * m.times + t)] if len(m.form.drifts) else part


@njit(**NO_ALLOCATION)
def _predict(m: Factors, user: Codes, item: Codes, time: Codes, work: Floats, out: Floats) -> None:
    offset, last_user, last_time = ZERO, -2, -2
    for n in range(len(user)):
        u, i, t = user[n], item[n], time[n] if m.times > 1 else 0
        if u != last_user or t != last_time:
            offset, last_user, last_time = _user_part(m, u, t, work), u, t
        out[n] = offset + _item_part(m, i, t, work) if i >= 0 else offset


def predict(m: Factors, user: Codes, item: Codes, time: Codes) -> Floats:
    """Predictions. A negative user or item code drops every part that involves it."""
    out = np.empty(len(user), np.float32)

    def work(half: int) -> None:
        rows = slice(half * len(user) // 2, (half + 1) * len(user) // 2)
        _predict(m, user[rows], item[rows], time[rows], table(3, m.user.shape[1]), out[rows])

    both_halves(work, len(user))
    return out


@njit(inline="always")
def _moved(value: np.float32, change: np.float32, shrink: np.float32) -> np.float32:
    """A gradient step, then the L2 penalty's proximal step, which is stable at any strength."""
    return (value - change) / (ONE + shrink)


@njit(inline="always")
def _run(m: Factors, s: Steps, plan: Schedule, run: int, work: Floats, shared: Floats) -> None:
    """Move each term's item at once, and then the user by the run's summed gradient.

    A step that would carry a prediction past its target is shortened, whatever the weights.
    """
    width = WIDTH * len(m.form.unroll)
    u, t = np.uint32(plan.runs[run, 0]), np.uint32(plan.runs[run, 1])
    offset = _user_part(m, u, t, work)
    user_squares = item_squares = broadcast(ZERO)
    for k in range(0, width, WIDTH):
        store(work, GRADIENT, k, broadcast(ZERO))
        user_squares = user_squares + load(work, CONTEXT, k) * load(work, CONTEXT, k)
    user_square = lane_sum(user_squares)
    slope, run_weight, curvature = ZERO, ZERO, ZERO  # sums over the run of g, weight and a

    # The items. `keep` is the share of a vector that its penalty leaves.
    for n in range(np.uint32(plan.runs[run, 2]), np.uint32(plan.runs[run + 1, 2])):
        i, a, weight = np.uint32(plan.item[n]), plan.values[n, 0], plan.values[n, 2]
        g = a * (offset + _item_part(m, i, t, work)) - plan.values[n, 1]
        slope, run_weight, curvature = slope + g, run_weight + weight, curvature + a
        step, share = s.rate * s.item[i, BIAS_STEP], s.item[i, SHARE]
        m.item_bias[i] = _moved(m.item_bias[i], step * g, step * weight * share * s.bias_prior)
        step = s.rate * s.item[i, FACTOR_STEP]
        if step * weight * user_square > ONE:
            step = ONE / (weight * user_square)
        keep = ONE / (ONE + step * weight * (s.reg + s.prior * s.item[i, PER_WEIGHT]))
        for k in range(0, width, WIDTH):
            q = load(m.item, i, k)
            store(work, GRADIENT, k, load(work, GRADIENT, k) + q * g)
            item_squares = item_squares + q * q * weight
            store(m.item, i, k, (q - load(work, CONTEXT, k) * (step * g)) * keep)
            if len(m.form.chained):
                pq = load(work, BEFORE_CHAIN, k) * q
                store(shared, m.times + t, k, load(shared, m.times + t, k) + pq * pq * a)
        if len(m.form.drifts):
            it = np.uint64(i * m.times + t)
            step = s.rate * s.item_time[it, BIAS_STEP]
            shrink = step * weight * s.item_time[it, SHARE] * s.time_bias_prior
            m.item_time_bias[it] = _moved(m.item_time_bias[it], step * g, shrink)

    # The user. A rate above 1 / `stiffness` could overshoot the run's targets.
    ut, item_square = u * m.times + t, lane_sum(item_squares)
    stiffness = s.user[u, BIAS_STEP] * curvature + s.user[u, FACTOR_STEP] * item_square
    if len(m.form.drifts):
        stiffness *= ONE + m.deviation[ut] * m.deviation[ut]
        stiffness += (
            s.user_time[ut, BIAS_STEP] * curvature + s.user_time[ut, FACTOR_STEP] * item_square
        )
    rate = s.rate / max(ONE, s.rate * stiffness)
    bias_step, step = rate * s.user[u, BIAS_STEP], rate * s.user[u, FACTOR_STEP]
    share = s.user[u, SHARE]
    shrink = bias_step * run_weight * share
    m.user_bias[u] = _moved(m.user_bias[u], bias_step * slope, shrink * s.bias_prior)
    keep = ONE / (ONE + step * run_weight * (s.reg + s.prior * s.user[u, PER_WEIGHT]))
    shared[t, width] += slope
    shared[m.times + t, width] += curvature
    for k in range(0, width, WIDTH):
        gradient = load(work, GRADIENT, k)
        if len(m.form.chained):
            store(shared, t, k, load(shared, t, k) + gradient * load(work, BEFORE_CHAIN, k))
            gradient = gradient * load(m.time, t, k)
        anchor = load(s.anchor, u, k) if len(s.anchor) else broadcast(ZERO)
        store(m.user, u, k, anchor + (load(m.user, u, k) - anchor - gradient * step) * keep)

    # The user's time terms: a_u, b_ut, g_u and p_ut.
    if len(m.form.drifts):
        change, drift_step = bias_step * m.deviation[ut] * slope, step * m.deviation[ut]
        m.drift_bias[u] = _moved(m.drift_bias[u], change, shrink * s.time_bias_prior)
        drift_keep = ONE / (ONE + step * run_weight * (s.reg + share * s.time_prior))
        step, share = rate * s.user_time[ut, BIAS_STEP], s.user_time[ut, SHARE]
        shrink = step * run_weight * share * s.time_bias_prior
        m.user_time_bias[ut] = _moved(m.user_time_bias[ut], step * slope, shrink)
        step = rate * s.user_time[ut, FACTOR_STEP]
        keep = ONE / (ONE + step * run_weight * (s.reg + share * s.time_prior))
        for k in range(0, width, WIDTH):
            gradient = load(work, GRADIENT, k)
            store(m.drift, u, k, (load(m.drift, u, k) - gradient * drift_step) * drift_keep)
            store(m.user_time, ut, k, (load(m.user_time, ut, k) - gradient * step) * keep)


@njit(**NO_ALLOCATION)
def _descend(
    m: Factors, s: Steps, plan: Schedule, starts: NDArray, end: int, work: Floats, shared: Floats
) -> None:
    for start in starts:
        for run in range(start, min(end, start + CHUNK)):
            _run(m, s, plan, run, work, shared)


def epoch(m: Factors, s: Steps, plan: Schedule, seed: int) -> Floats:
    """One pass over the terms.

    Both threads read T_t and b_t, so the pass leaves them alone. It returns their gradients in
    the first `times` rows and their curvatures in the rest, with b_t's in the column after T_t's.
    """
    width = m.user.shape[1]
    shared = [table(2 * m.times, width + 1) for _ in range(2)]

    def work(diagonal: int, half: int) -> None:
        block = 2 * half + (half + diagonal) % 2
        first, end = plan.blocks[block : block + 2]
        chunks = (end - first + CHUNK - 1) // CHUNK
        starts = first + CHUNK * permutation(chunks, seed + block)
        _descend(m, s, plan, starts, end, table(3, width), shared[half])

    for diagonal in range(2):
        both_halves(partial(work, diagonal), len(plan.item))
    return shared[0] + shared[1]
