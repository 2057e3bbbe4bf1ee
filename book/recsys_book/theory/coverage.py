"""How often the intervals of `causal.ideal` and `causal.sensitivity` contain the truth."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys_book.theory.formulas import Propensities
from recsys_book.theory.simulation import Study, TableModel, at, fit_offsets
from recsys_core.causal.ideal import CodedModel, HeldOut, ideal_loss
from recsys_core.causal.propensity import learn_propensities
from recsys_core.causal.sensitivity import loss_range
from recsys_core.data.cells import Cells, Selection
from recsys_core.data.splits import share_of_each_user

Trial = tuple[TableModel, TableModel, HeldOut]  # a model, an imputer and the rows to judge it on


def true_loss(study: Study, model: CodedModel, rows: HeldOut) -> float:
    """What the estimates from `rows` aim at, for a model with any coding of the study's ids."""
    cells = model.coding.cells(study.log(study.all_cells()))
    cells = cells.take(cells.known & np.isin(cells.user, rows.users))
    return float(np.mean((model.score(cells) - cells.rating.astype(np.float64)) ** 2))


def held_out(study: Study, log: Cells, assumed: Propensities) -> HeldOut:
    item, time = (at(chance, log).numpy() for chance in assumed)
    return HeldOut(study.coding, log, Selection(item, time))


def two_models(study: Study, train: Cells) -> tuple[TableModel, TableModel]:
    """A model and an imputer: offsets fitted to `train` as it is, and under nominal weights."""
    weight = study.weight(train, study.nominal).numpy()
    plain, weighted = fit_offsets(train), fit_offsets(train, weight, shrink=20)
    return TableModel(study.coding, plain), TableModel(study.coding, weighted)


def learned(study: Study, train: Cells) -> Propensities:
    """The package's propensity models, fitted to `train`, at every cell."""
    found = learn_propensities(train, study.all_cells())[1]
    item, time = (x.astype(np.float64).reshape(study.shape) for x in (found.item, found.time))
    return Propensities(item[:, :, 0], time)


def fresh_logs(study: Study, logs: Iterable[Cells], assumed: Propensities) -> Iterator[Trial]:
    """One model, judged on logs that are independent of its training log."""
    models = two_models(study, study.pilot)
    return ((*models, held_out(study, log, assumed)) for log in logs)


def split_logs(study: Study, logs: Iterable[Cells], assumed: Propensities) -> Iterator[Trial]:
    """Each log in halves: one trains new models, and the other judges them."""
    rng = np.random.default_rng([study.seed, 0, 5])
    for log in logs:
        trains = share_of_each_user(log.user, 0.5, rng)
        yield (*two_models(study, log.take(trains)), held_out(study, log.take(~trains), assumed))


def coverage(study: Study, trials: Iterable[Trial], level: float = 0.95) -> pd.DataFrame:
    """For each estimator, in percent: intervals that cover, those too low, bias and half width."""
    tables = []
    for model, imputer, rows in trials:
        table = ideal_loss(model, rows, imputer, level=level)
        truth = study.errors(model.prediction, study.ratings)[rows.users].mean()
        estimate, low, high = table.to_numpy().T[:3] / truth
        tables.append([(low <= 1) & (high >= 1), high < 1, estimate - 1, (high - low) / 2])
    columns = ["covered", "too low", "bias", "half width"]
    return pd.DataFrame(100 * np.mean(tables, axis=0).T, table.index, columns)


def range_coverage(study: Study, trials: Iterable[Trial], gammas: Sequence[float]) -> NDArray:
    """Whether `loss_range`, with its sampling error, holds the ideal loss, as (trial, gamma)."""
    covered = []
    for model, _, rows in trials:
        table = loss_range(model, rows, gammas)
        truth = study.errors(model.prediction, study.ratings)[rows.users].mean()
        covered.append((table["low"] <= truth) & (truth <= table["high"]))
    return np.array(covered)
