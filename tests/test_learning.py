"""The training loop, on a learner whose errors are given."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_core.errors import Diverged
from recsys_core.learning import Validation, learn


class Scripted:
    """Has errors[n] after n epochs, and that as its state."""

    def __init__(self, errors):
        self.errors, self.epochs = errors, 0

    def epoch(self):
        self.epochs += 1

    def error(self):
        return self.errors[self.epochs]

    def state(self):
        return {"error": np.array(self.error())}


def run(errors, patience, **options):
    learner = Scripted(errors)
    learned = learn(learner, len(errors) - 1, patience, Validation(learner.error, **options))
    return learned, learner.epochs


@pytest.mark.parametrize(
    ("errors", "patience", "options", "kept", "trained", "stop"),
    [
        ([9, 5, 4, 6, 7, 1], 2, {}, 2, 4, "converged"),
        ([9, 5, 4, 6, 7, 1], 3, {}, 5, 5, "budget"),
        ([9, 5, 4, 6, 7, 8], None, {}, 5, 5, "fixed"),
        ([9, 5, 5, 5, 1], 2, {}, 3, 3, "converged"),  # the latest among equals
        ([1, 5, 4, 3], 2, {"from_start": True}, 0, 2, "converged"),
        ([9, 0, 5, 0, 4, 3], 2, {"every": 2}, 5, 5, "budget"),  # the last epoch is checked too
        ([9, 8, 7, 6, 5, 4], 2, {"min_gain": 1.5}, 5, 5, "budget"),
        ([9, 8, 7, 6, 5, 4], 2, {"min_gain": 1.5, "cumulative": False}, 3, 3, "converged"),
        ([0, -100, -104, -108, -200], 2, {"min_share": 0.1}, 3, 3, "converged"),
    ],
)
def test_when_training_stops_and_what_it_keeps(errors, patience, options, kept, trained, stop):
    learned, epochs = run(errors, patience, **options)
    assert (learned.epoch, epochs, learned.stop) == (kept, trained, stop)


@given(st.lists(st.integers(-5, 5), min_size=2, max_size=30), st.integers(1, 5), st.integers(0, 2))
def test_the_kept_state_is_the_best_that_was_checked(errors, patience, min_gain):
    learned, epochs = run(errors, patience, min_gain=min_gain)
    assert learned.curve == errors[1 : epochs + 1]
    assert learned.state["error"] == errors[learned.epoch] == min(learned.curve)


def test_divergence_is_caught_with_or_without_validation():
    with pytest.raises(Diverged, match="by epoch 2"):
        run([1, 1, math.nan, 1], 5)
    with pytest.raises(Diverged, match="by epoch 1"):
        learn(Scripted([1, math.inf]), 1)
