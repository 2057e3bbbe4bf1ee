"""An evaluation leaves out what would flatter it, and says when it has little to go on."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from recsys_core import HeldOut, audit, evaluate, fit, hold_out, ideal_loss
from recsys_core.auditing.contest import _ndcg_by_chance
from recsys_core.data.reading import read_log
from recsys_core.errors import InputError, LeftOut
from recsys_core.evaluation.rankings import Evaluator


@pytest.fixture(scope="module")
def parts(ratings):
    return [part.to_frame() for part in hold_out(ratings)]


def test_shared_pairs_of_any_rating_are_left_out_and_counted(parts):
    train, test = parts
    mixed, model = pd.concat([test, train[::8]]), fit(train, "mf")
    with pytest.warns(LeftOut, match="are also in training"):
        found = evaluate(model, train, mixed)
    assert found.users.equals(evaluate(model, train, test).users)
    assert found.shared == (train[::8].rating >= found.threshold).sum() > 0
    rows = HeldOut.of(model, train, mixed)
    assert (len(rows.cells), rows.dropped) == (len(test), len(train[::8]))
    clean, dirty = (audit(train, held_out=held) for held in (test, mixed))
    assert dirty.groups("error").equals(clean.groups("error"))
    assert "test positives were left out" in dirty.sentences()[0]
    assert dirty.sentences()[1:] == clean.sentences()


def test_a_model_that_has_seen_the_test_rows_is_refused(ratings, parts):
    train, test = parts
    for model in (fit(ratings, "bias"), fit(pd.concat([train, test[:3]]))):
        with pytest.raises(InputError, match="has seen"):
            evaluate(model, train, test)
        with pytest.raises(InputError, match="has seen"):
            ideal_loss(model, HeldOut.of(model, train, test))


def test_lists_are_scored_at_their_own_length(parts):
    train, test = parts
    lists = (model := fit(train, "blend")).recommend(5, at="any")
    found = audit(train, held_out=test, recommendations=lists)
    assert found.overall("Your lists").value == approx(found.overall("Blend").value)
    assert set(found.groups().metric) >= {"NDCG@5", "MDG@5"}
    assert evaluate(lists, train, test).users.equals(evaluate(model, train, test, 5).users)
    with pytest.warns(LeftOut, match="at most 5 items"):
        assert evaluate(lists, train, test, 20).k == 20


def test_unknown_ids_lead_the_findings_and_bare_pairs_are_audited(parts):
    train, test = parts
    lists = fit(train, "popular").recommend(4)
    lists["item"] = lists["item"].mask(lists["rank"] % 2 == 0, lists["item"].str.upper())
    found = audit(train, held_out=test[["user", "item"]], recommendations=lists)
    assert found.sentences()[0].startswith("50% of the listed pairs")
    assert "raters" not in audit(train, held_out=test[["user", "item"]]).about


def test_too_little_evidence_is_said_to_be_that(parts):
    train, test = parts
    *findings, _ = audit(train, held_out=test[:9]).sentences()
    assert len(findings) == 2 and all("too little evidence" in text for text in findings)


def test_the_score_by_chance_is_that_of_random_lists(parts):
    evaluator, rng = Evaluator.of(*map(read_log, parts), None), np.random.default_rng(0)
    lists = (evaluator.ranked(lambda users: rng.random((len(users), 50)), 10) for _ in range(200))
    drawn = np.mean([evaluator.scored(top).users.NDCG.mean() for top in lists])
    assert np.nanmean(_ndcg_by_chance(evaluator, 10)) == approx(drawn, rel=0.02)


def test_pure_noise_gives_a_finding_in_at_most_2_of_20_logs():
    findings = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        items = np.concatenate([rng.choice(100, 15, replace=False) for _ in range(200)])
        log = {"user": np.repeat(range(200), 15), "item": items, "rating": rng.integers(1, 6, 3000)}
        found = audit(log)
        findings += sum("every" not in sentence for sentence in found.sentences()[:-1]) > 0
    assert findings <= 2 and found.about["raters"][:2] == ["Mean", "Biases"]


def test_a_small_group_is_never_named(ratings):
    users = pd.DataFrame({"user": ratings.user.unique()})
    users = users.assign(email=users.user + "@example.com", town=["Alone", *["Paris"] * 79])
    with pytest.raises(InputError, match="'email', 'town' with --user-attribute"):
        audit(ratings, user_groups=users)
    with pytest.raises(InputError, match="no value of the user attribute has 10"):
        audit(ratings, user_groups=users[["user", "email"]])
    found = audit(ratings.drop(columns="rating"), user_groups=users, user_attribute="town")
    assert found.about["labels"]["user_attribute"] == ["(the others)", "Paris"]
