"""What to measure: a profile's budgets, narrowed or extended by the user."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from recsys_book.datasets.dataset import SIMULATOR, Dataset
from recsys_book.experiments.rows import Row
from recsys_core.api import is_ranker
from recsys_core.errors import InputError
from recsys_core.rating.registry import Method

# The simpler estimator at whose winner each weighted one begins its search.
RELATIVES = {"ips": "naive", "tempered": "naive", "dancer": "naive", "rd-dr": "naive"}
RELATIVES |= {"ips-um": "ips", "dr": "ips", "dr-um": "dr"}


@dataclass(frozen=True)
class Profile:
    """The trials and seeds that each kind of row gets, and the sizes of the costly models."""

    trials: int = 20
    base_trials: int = 60  # more, since a weighted row also inherits its relatives' searches
    seeds: int = 5
    thorough: bool = True
    concars_trials: int = 0  # of a network that starts as a tuned MF
    scratch_trials: int = 4  # of the unweighted CoNCARS from scratch
    concars_seeds: int = 1
    concars: dict[str, int] = field(default_factory=lambda: {"dim": 16})
    ranker_trials: int = 8
    ranker_seeds: int = 3
    anchored_trials: int = 3  # LOCA's and EnLFT's own, beyond MultVAE's
    ranker: dict[str, int] = field(default_factory=dict)
    world: dict[str, int] = field(
        default_factory=lambda: {"users": 500, "items": 300, "per_user": 50}
    )
    exhaustive: bool = False


PROFILES = {
    "quick": Profile(
        trials=2,
        base_trials=2,
        seeds=2,
        thorough=False,
        scratch_trials=1,
        concars={"dim": 4},
        ranker_trials=2,
        ranker_seeds=2,
        anchored_trials=1,
        ranker={"rounds": 4, "anchors": 4, "steps": 5},
        world={"users": 60, "items": 40, "per_user": 15},
    ),
    "paper": Profile(),
    "full": Profile(
        trials=32,
        base_trials=96,
        concars_trials=8,
        scratch_trials=8,
        concars_seeds=5,
        concars={"dim": 64, "channels": 16},
        ranker_trials=24,
        ranker_seeds=5,
        anchored_trials=8,
        exhaustive=True,
    ),
}


@dataclass(frozen=True)
class Plan:
    """`datasets` replace an experiment's own. `seeds` replaces the profile's number."""

    profile: str = "paper"
    datasets: Sequence[str] = ()
    seeds: int | None = None
    extra_models: Sequence[str] = ()
    extra_estimators: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.profile not in PROFILES:
            raise InputError(f"profile must be one of {', '.join(PROFILES)}, not {self.profile!r}")
        if self.seeds is not None and not (isinstance(self.seeds, int) and self.seeds >= 1):
            raise InputError(f"seeds is a number of seeds, at least 1, not {self.seeds!r}")
        for estimator in self.extra_estimators:
            Method.named("mean", estimator)  # refuses what is not an estimator

    @property
    def budget(self) -> Profile:
        return PROFILES[self.profile]

    @property
    def extra_raters(self) -> list[str]:
        return [model for model in self.extra_models if not is_ranker(model)]

    @property
    def extra_rankers(self) -> list[str]:
        return [model for model in self.extra_models if is_ranker(model)]

    def data(self, *usual: str, **fields: Any) -> list[Dataset]:
        """The splits to run on. `quick` puts the simulator in place of the usual data sets."""
        names = self.datasets or ([SIMULATOR] if self.profile == "quick" else usual)
        splits = [Dataset(str(name), **fields) for name in names]
        world = self.budget.world
        return [replace(d, dials=world | d.dials) if d.name == SIMULATOR else d for d in splits]

    def row(
        self,
        data: Dataset,
        model: str,
        estimator: str,
        fixed: dict | None = None,
        /,
        select: str = "rmse",
        **labels: Any,
    ) -> Row:
        budget, fixed, relative = self.budget, fixed or {}, None
        if data.has_propensities:
            select = "snips-logged" if select == "snips" else select
            if "propensity" in Method.named(model, estimator).estimator.names():
                fixed = {"propensity": "logged"} | fixed
        if plain := RELATIVES.get(estimator, "naive" if ":" in estimator else None):
            known = Method.named(model, plain).defaults()
            shared = {name: value for name, value in fixed.items() if name in known}
            relative = self.row(data, model, plain, shared, select, **labels)
        labels, seeds = {"dataset": data.name} | labels, self.seeds or budget.seeds
        trials = budget.trials if relative else budget.base_trials
        row = Row(labels, data, model, estimator, trials, seeds, fixed, select)
        return replace(row, relative=relative, thorough=budget.thorough)
