"""The rows of each experiment on CDTR."""

from dataclasses import replace
from itertools import product

from recsys_book.datasets.dataset import SIMULATOR, Dataset
from recsys_book.experiments.plan import Plan
from recsys_book.experiments.rows import Row
from recsys_book.experiments.surveys import Survey
from recsys_core.causal.estimators import GAMMAS
from recsys_core.rating.registry import Method
from recsys_core.settings import Space

ALL, TWO = ("ML-1M", "Amazon", "Food"), ("ML-1M", "Food")
CDTR = {"IPS": "ips", "IPS-UM": "ips-um", "DR": "dr", "DR-UM": "dr-um"}
BLOCK = {"base": "naive", "DANCER": "dancer"} | CDTR
REFERENCE = {"mean": "mean", "bias": "bias", "MF": "mf"}
BACKBONE = {"TimeSVD++": "naive"} | CDTR  # as Tables 2 and 3 spell it
RHOS = (0.5, 1, 2)
TEMPERED, SCRATCH, START = "IPS tempered (ours)", "CoNCARS from scratch", "CoNCARS start"
PUBLISHED = ", published propensities"


def _block(
    plan: Plan,
    data: Dataset,
    backbone: str,
    model: str,
    fixed: dict | None = None,
    select: str = "rmse",
) -> list[Row]:
    labels = {"time_setting": data.time, "backbone": backbone}
    methods = BLOCK | {estimator: estimator for estimator in plan.extra_estimators}
    return [
        plan.row(data, model, estimator, fixed, select, **labels, method=method)
        for method, estimator in methods.items()
    ]


def _with_reference(plan: Plan, data: Dataset) -> list[Row]:
    """The TimeSVD++ block, under the three rows that any method should beat; and our own row."""
    labels = {"time_setting": data.time, "backbone": "reference"}
    simple = [plan.row(data, m, "naive", **labels, method=name) for name, m in REFERENCE.items()]
    labels |= {"backbone": "TimeSVD++", "method": TEMPERED}
    ours = plan.row(data, "timesvdpp", "tempered", **labels)
    return [*simple, *_block(plan, data, "TimeSVD++", "timesvdpp"), ours]


def _concars(plan: Plan, data: Dataset) -> list[Row]:
    """Each row starts from a narrow MF that was tuned under the same estimator."""
    budget = plan.budget
    starts = _block(plan, data, START, "mf", {"dim": budget.concars["dim"] - 2})
    rows = _block(plan, data, "CoNCARS", "concars", budget.concars)
    seeds = min(budget.concars_seeds, starts[0].seeds)
    rows = [
        replace(row, start=start, relative=None, trials=budget.concars_trials, seeds=seeds)
        for row, start in zip(rows, starts, strict=True)
    ]
    return [*rows, *(replace(start, seeds=seeds) for start in starts)]


def _from_scratch(plan: Plan, data: Dataset) -> list[Row]:
    """The network's settings are tuned unweighted, and each estimator's come from its MF.

    DR goes on from a fitted network, so it also tries lower rates, which DR-UM takes over.
    """
    origin = {"dense_rate": 0.001, "learning_rate": 0.3, "reg": 0.03}
    rows = [
        replace(
            row,
            labels=row.labels | {"backbone": SCRATCH},
            fixed=row.fixed | {"from_mf": False, "patience": 2},
            origin=origin,
            trials=0,
        )
        for row in _concars(plan, data)[: len(BLOCK)]
    ]
    base = replace(rows[0], trials=plan.budget.scratch_trials)
    *others, dr, dr_um = (replace(row, relative=base) for row in rows[1:])
    lower: Space = {"learning_rate": (0.1, 0.3), "dense_rate": (0.0003, 0.001)}
    dr = replace(dr, searched=lower, trials=min(3, base.trials), thorough=False)
    return [base, *others, dr, replace(dr_um, relative=dr)]


def table1(plan: Plan) -> list[Row]:
    rows = []
    for data in plan.data(*ALL, time="S1") + plan.data(*ALL, time="S2"):
        others = [
            ("TimeSVD++", "IPS uncapped", "timesvdpp", "ips", {"cap": None}),
            ("static", "SVD++", "svdpp", "naive", {}),
            ("static", "RD-DR", "mf", "rd-dr", {}),
            ("TMF", "base", "tmf", "naive", {}),
            ("TMF", "DANCER", "tmf", "dancer", {}),
        ]
        rows += _with_reference(plan, data)
        for backbone, method, model, estimator, fixed in others:
            labels = {"time_setting": data.time, "backbone": backbone, "method": method}
            rows.append(plan.row(data, model, estimator, fixed, **labels))
        rows += _block(plan, data, "BPTF", "bptf") + _concars(plan, data)
        for model in plan.extra_raters:
            rows += _block(plan, data, model, model)
    return rows + [row for data in plan.data("ML-1M") for row in _from_scratch(plan, data)]


def _models(plan: Plan) -> list[tuple[str, str]]:
    return [("TimeSVD++", "timesvdpp"), *((model, model) for model in plan.extra_raters)]


def table2(plan: Plan) -> list[Row]:
    rows = []
    for data, (backbone, model) in product(plan.data(*TWO), _models(plan)):
        for method, estimator in BACKBONE.items():
            variants: dict[str, dict] = {"full": {}}
            for variant, part in (("w/o V", "item"), ("w/o T", "time")) * (method in CDTR):
                idle = {f"gamma_{part}": 1.0} if method.endswith("UM") else {}
                variants[variant] = {f"{part}_weight": False} | idle
            labels = {"backbone": backbone, "method": method}
            rows += [
                plan.row(data, model, estimator, fixed, **labels, variant=variant)
                for variant, fixed in variants.items()
            ]
    return rows


def _thinned(plan: Plan, splits: list[Dataset]) -> list[Row]:
    rows = []
    for data in splits:
        labels: dict = {"rho": data.rho, "backbone": "reference"}
        rows += [plan.row(data, name, "naive", **labels, method=name) for name in ("mean", "bias")]
        for (backbone, model), (method, estimator) in product(_models(plan), BACKBONE.items()):
            labels |= {"backbone": backbone, "method": method}
            rows.append(plan.row(data, model, estimator, **labels))
    return rows


def thinned_splits(plan: Plan) -> list[Dataset]:
    return [replace(data, rho=rho) for data in plan.data(*TWO) for rho in RHOS]


def table3(plan: Plan) -> list[Row]:
    return _thinned(plan, thinned_splits(plan))


def table3_control(plan: Plan) -> list[Row]:
    """The same skews at one size: on ML-1M, about what the strongest skew leaves."""
    splits = product(plan.data("ML-1M"), (0, *RHOS))
    return _thinned(plan, [replace(d, rho=r, size=max(d.rows() * 2 // 25, 200)) for d, r in splits])


def gamma(plan: Plan) -> list[Row]:
    """Each Γ in turn, with the other at 1 and every other setting from Table 1's winner."""
    points = [("neither", 1.0), *product(("item", "time"), GAMMAS)]
    rows = []
    for data, method in product(plan.data(*TWO), ("IPS-UM", "DR-UM")):
        start = plan.row(data, "timesvdpp", CDTR[method], method=method)
        for adversary, (swept, value) in product(("mlp", "exact"), points):
            fixed = {f"gamma_{part}": value if part == swept else 1.0 for part in ("item", "time")}
            labels = start.labels | {"adversary": adversary, "swept": swept, "gamma": value}
            fixed |= {"adversary": adversary}  # type: ignore[dict-item]
            rows.append(replace(start, labels=labels, fixed=fixed, start=start, trials=0, seeds=1))
    return rows


def described(plan: Plan) -> list[Row]:
    rows = []
    for data in plan.data(*ALL, described=True):
        rows += _with_reference(plan, data)
        rows += [row for model in plan.extra_raters for row in _block(plan, data, model, model)]
    return rows


DR_VARIANTS: dict[str, dict] = {
    "from a random start": {"from_imputer": False},
    "cross-fitted": {"cross_fit": True},
    "printed imputation loss": {"imputation": "printed"},
}


def dr_controls(plan: Plan) -> list[Row]:
    """DR where there is nothing to correct, so that any loss to the base is DR's own."""
    unbiased = Dataset(SIMULATOR, dials=plan.budget.world | dict.fromkeys(DIALS, 0.0))
    cases: list[tuple[str, Dataset, dict]] = [
        ("every weight 1", data, {"cap": 1.0}) for data in plan.data("ML-1M")
    ]
    rows = []
    for control, data, fixed in [*cases, ("no bias", unbiased, {"propensity": "true"})]:
        labels: dict = {"control": control, "backbone": "TimeSVD++", "variant": ""}
        dr = plan.row(
            data, "timesvdpp", "dr", fixed | {"from_imputer": True}, **labels, method="DR"
        )
        rows += [plan.row(data, "timesvdpp", "naive", **labels, method="base"), dr]
        for variant, changed in DR_VARIANTS.items():
            rows.append(dr.varied(variant, changed, seeds=plan.seeds or 2))
    for data in plan.data("ML-1M"):
        base, *_, dr, _ = _from_scratch(plan, data)
        for row in (base, dr.varied("", {"cap": 1.0})):
            labels = row.labels | {"control": "every weight 1", "variant": ""}
            rows.append(replace(row, labels=labels))
    return rows


PLAIN, LONGER = "its plain relative, at these settings", "256 dimensions"


def search_controls(plan: Plan) -> list[Row]:
    """What the search may add: a later row's extra trials, and the limit on the vectors' length."""
    rows, splits = [], plan.data("ML-1M", time="S1") + plan.data("ML-1M", time="S2")
    for data, (backbone, model) in product(
        splits, {"TimeSVD++": "timesvdpp", "BPTF": "bptf"}.items()
    ):
        for row in _block(plan, data, backbone, model)[: len(BLOCK)]:
            rows.append(replace(row, labels=row.labels | {"variant": ""}))
            if row.relative and row.relative.estimator != "naive":
                rows.append(row.varied(PLAIN, estimator=row.relative.estimator))
            if data.time == "S1" and model == "timesvdpp":
                rows.append(row.varied(LONGER, {"dim": 256}, seeds=plan.seeds or 2))
    return rows


DIALS = ("item_bias", "time_bias", "confounding")
CAPACITIES = {"bias": "bias", "MF": "mf", "TimeSVD++": "timesvdpp"}
WORLDS = ((0.0, 0.0), (1.0, 0.0), (2.0, 0.0), (1.0, 2.0), (1.0, 4.0))  # bias, confounding


def simulator(plan: Plan) -> list[Row]:
    """The test set is every cell, so its squared RMSE is the ideal loss."""
    models = CAPACITIES | {model: model for model in plan.extra_raters}
    rows = []
    for (bias, confounding), (backbone, model) in product(WORLDS, models.items()):
        dials = dict(zip(DIALS, (bias, bias, confounding), strict=True))
        data = Dataset(SIMULATOR, dials=plan.budget.world | dials)
        cases = [("base", "none"), *product(("IPS", "DR"), ("true", "learned"))]
        cases += [("IPS-UM", "learned"), ("DR-UM", "learned")] * (confounding > 0)
        for own in plan.extra_estimators:
            told = "propensity" in Method.named(model, own).estimator.names()
            cases += [(own, "true")] * told + [(own, "learned")]
        for method, source in cases:
            labels: dict = {"bias": bias, "confounding": confounding, "backbone": backbone}
            fixed = {"propensity": "true"} if source == "true" else {}
            select = "snips-true" if source == "true" else "snips"
            labels |= {"method": method, "propensity": source}
            rows.append(plan.row(data, model, BLOCK.get(method, method), fixed, select, **labels))
    return rows


def coat(plan: Plan) -> list[Row]:
    models = {"bias": "bias", "MF": "mf"} | {model: model for model in plan.extra_raters}
    rows = []
    for data in plan.data("Coat"):
        rows.append(
            plan.row(data, "mean", "naive", {}, "snips", backbone="reference", method="mean")
        )
        for backbone, model in models.items():
            rows += _block(plan, data, backbone, model, select="snips")
            labels = rows[-1].labels | {"method": "RD-DR"}
            rows.append(plan.row(data, model, "rd-dr", {}, "snips", **labels))
            if data.name == "Coat":
                block = _block(plan, replace(data, logged=True), backbone, model, select="snips")
                rows += [
                    replace(row, labels=row.labels | {"method": row.labels["method"] + PUBLISHED})
                    for row in block
                    if row.estimator not in ("naive", "dancer")  # DANCER would be IPS
                ]
    return rows


LIVE: dict[str, list[tuple[str, str, dict]]] = {
    "timesvdpp": [("timesvdpp", estimator, {}) for estimator in BLOCK.values()],
    "table1": [
        ("svdpp", "naive", {}),
        ("mf", "rd-dr", {}),
        ("tmf", "dancer", {}),
        ("bptf", "ips", {}),
        ("concars", "ips", {"epochs": 2, "dim": 8}),
    ],
    "ablations": [
        ("mf", "ips", {"item_weight": False}),
        ("mf", "ips", {"time_weight": False}),
        ("mf", "dr-um", {"adversary": "exact", "gamma_item": 2.0}),
    ],
    "skew": [("mf", "naive", {}), ("mf", "ips", {})],
    "described": [("mf", "naive", {}), ("mf", "dr", {})],
    "protocol": [
        ("mf", "ips", {"floor": 0.25, "per_user": False}),
        ("mf", "dr", {"correction": "squared"}),
        ("mf", "dr", {"imputation": "printed"}),
    ],
    "when": [("bias", "naive", {}), ("bias", "ips", {"propensity": "true"})],
}


def live(plan: Plan) -> list[Row]:
    """Small runs of a fixed length, which each chapter repeats to guard the training code."""
    splits: dict[str, dict] = {"skew": {"rho": 0.5}, "described": {"described": True}}
    rows = []
    for chapter, runs in LIVE.items():
        data = Dataset(SIMULATOR, dials=plan.budget.world, **splits.get(chapter, {}))
        for model, estimator, settings in runs:
            fixed = {"epochs": 24, "patience": None} | settings
            variant = ", ".join(f"{name}={value}" for name, value in settings.items())
            labels = {
                "chapter": chapter,
                "backbone": model,
                "method": estimator,
                "variant": variant,
            }
            rows.append(Row(labels, data, model, estimator, trials=0, seeds=1, fixed=fixed))
    return rows


def table4(plan: Plan) -> list[Survey]:
    return [Survey(data, "skew") for time in ("S1", "S2") for data in plan.data(*ALL, time=time)]


def splits(plan: Plan) -> list[Survey]:
    every = plan.data(*ALL) + plan.data(*ALL, described=True) + thinned_splits(plan)
    return [Survey(data, "split") for data in every]


def propensities(plan: Plan) -> list[Survey]:
    every = plan.data(*ALL, time="S1") + plan.data(*ALL, time="S2")
    return [Survey(data, "propensity") for data in every]
