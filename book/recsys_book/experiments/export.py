"""Records with the labels of the tables that use them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recsys_book.experiments.plan import PROFILES
from recsys_book.experiments.records import Record, Store
from recsys_book.experiments.study import EXPERIMENTS, SURVEYS, Study
from recsys_core.errors import InputError, RecordError
from recsys_core.evaluation.subgroups import FIFTHS, LOWEST
from recsys_core.evaluation.summary import group_values

COLUMNS = [
    *("experiment", "profile", "role", "split", "seed", "metric", "value"),
    *("dataset", "time_setting", "backbone", "method", "variant", "rho", "axis", "group"),
]
Labels = dict[str, Any]


def entries(study: Study, experiment: str) -> Iterator[tuple[Labels, Record]]:
    if experiment in SURVEYS:
        named = {"experiment": experiment, "profile": study.plan.profile}
        yield from ((_own_labels(record) | named, record) for record in study.survey(experiment))
        return
    for outcome in study.compare(experiment)[0]:
        for part in outcome.searches():
            yield from ((part.row.labels, record) for record in part.trials + part.finals)


def _own_labels(record: Record) -> Labels:
    """For a record that no whole table names: labels from its spec, and from its first run."""
    spec, data = record["spec"], record["spec"]["data"]
    labels = {"dataset": data["name"], "time_setting": data["time"], "rho": data.get("rho")}
    variant = "described" if data.get("described") else None
    return (
        labels
        | {
            "backbone": spec.get("model"),
            "method": spec.get("estimator"),
            "variant": variant,
        }
        | record.get("labels", {})
    )


def _lines(labels: Labels, record: Record) -> Iterator[Labels]:
    spec = record["spec"]
    common = {"role": spec.get("role", "final"), "seed": spec.get("seed")} | labels
    common |= {"stop": record.get("stop"), "data_variant": record["variant"], "key": record["key"]}
    settings = record.get("chosen", spec.get("settings"))
    common["settings"] = json.dumps(settings) if settings else None
    ranking = spec["kind"] == "ranking"
    for metric, value in record["metrics"].items():
        split = {"valid": "valid", "ess": "train"}.get(metric, "test") if "role" in spec else None
        name = spec.get("select", "NDCG@20").upper() if metric == "valid" else metric
        if not (ranking and split == "test"):
            yield common | {"split": split, "metric": name, "value": value}
    if ranking and "arrays" in record:
        yield from (common | line for line in _subgroups(labels.get("experiment"), record))


def _subgroups(experiment: str | None, record: Record) -> Iterator[Labels]:
    prefix = "block_" if experiment == "cfboost_block" else ""
    for axis, lowest in LOWEST.items():
        if prefix + axis not in record["arrays"]:
            continue
        sums = record["arrays"][prefix + axis]
        overall = np.sum(sums, axis=1, keepdims=True)
        means = np.r_[group_values(overall), group_values(sums)].round(6)
        groups = dict(zip(("overall", *FIFTHS), means, strict=True))
        metric = "NDCG@20" if axis.startswith("user") else "MDG@20"
        for group, value in (
            {lowest: groups["L"]} if experiment == "cfboost_table5" else groups
        ).items():
            yield {"split": "test", "axis": axis, "group": group, "metric": metric, "value": value}


def table(results: str | Path | None = None) -> pd.DataFrame:
    """A line for each metric of each record, once for every complete experiment that uses it."""
    store = Store.at(results)
    if not (records := list(store)):
        raise InputError(f"there are no records in {store.folders[0]}")
    lines: list[Labels] = []
    used = set()
    for profile, experiment in product(PROFILES, EXPERIMENTS):
        study = Study(profile)
        study.runner.store, study.runner.may_train = store, False
        with suppress(RecordError):  # an experiment that was not run; damage has already raised
            for labels, record in list(entries(study, experiment)):
                lines += _lines({"experiment": experiment, "profile": profile} | labels, record)
                used.add(record["digest"])
    for record in records:
        lines += [] if record["digest"] in used else _lines(_own_labels(record), record)
    frame = pd.DataFrame(lines, dtype=object)
    frame = frame.reindex(columns=[*COLUMNS, *frame.columns.difference(COLUMNS)])
    return frame.astype(object).fillna("").astype(str).drop_duplicates()
