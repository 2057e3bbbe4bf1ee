"""Rankers by name."""

from typing import Any

from recsys_core.ranking.autoencoders import LFT, LOCA, EnLFT, MultVAE
from recsys_core.ranking.base import Ranker
from recsys_core.ranking.blend import Blend
from recsys_core.ranking.boosting import CFAdaBoost, CFBoost
from recsys_core.ranking.factor_rankers import BPR, PC, BCLoss, LogisticMF, ZeroSum
from recsys_core.ranking.linear import ALS, EASE, Popular
from recsys_core.ranking.recent import Recent
from recsys_core.settings import find_class, refuse_unknown

RANKERS: dict[str, type[Ranker]] = {
    "blend": Blend,
    "popular": Popular,
    "recent": Recent,
    "logistic-mf": LogisticMF,
    "bpr": BPR,
    "multvae": MultVAE,
    "loca": LOCA,
    "lft": LFT,
    "enlft": EnLFT,
    "pc": PC,
    "bc-loss": BCLoss,
    "zero-sum": ZeroSum,
    "cfadaboost": CFAdaBoost,
    "cfboost": CFBoost,
    "als": ALS,
    "ease": EASE,
}


TITLES = {"blend": "Blend", "popular": "Popularity", "logistic-mf": "MF", "bpr": "BPR"}
TITLES |= {"multvae": "MultVAE", "loca": "LOCA", "enlft": "EnLFT", "lft": "LFT", "pc": "PC"}
TITLES |= {"bc-loss": "BC Loss", "zero-sum": "Zero Sum", "als": "ALS", "ease": "EASE"}
TITLES |= {"cfadaboost": "CFAdaBoost", "cfboost": "CFBoost", "recent": "Recent popularity"}


def ranker_class(model: str | type) -> type[Ranker]:
    return find_class(model, RANKERS, lambda found: issubclass(found, Ranker), "Ranker")


def build(model: str | type, settings: dict[str, Any]) -> Ranker:
    kind = ranker_class(model)
    refuse_unknown(settings, kind.names(), "this model")
    return kind(**settings)
