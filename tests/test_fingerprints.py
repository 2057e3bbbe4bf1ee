"""Each revision's behaviour on the simulator.

A failure means that stored records no longer describe the code. Raise that component's number in
experiments/revisions.py, enter the new figures under it here, and run `recsys reproduce`.
"""

import numpy as np
import pytest
from pytest import approx

from recsys_book.datasets.dataset import SIMULATOR, Dataset
from recsys_book.experiments.audit_run import AuditRun
from recsys_book.experiments.axes_survey import LINKS, AxesSurvey
from recsys_book.experiments.flipped_run import FlippedRun
from recsys_book.experiments.future_run import FutureRun
from recsys_book.experiments.prepared import prepared
from recsys_book.experiments.ranking_run import RIVALS, RankingRun
from recsys_book.experiments.rating_run import RatingRun
from recsys_book.experiments.released_run import ReleasedRun
from recsys_book.experiments.remedy_run import RemedyRun
from recsys_book.experiments.revisions import REVISIONS
from recsys_book.experiments.surveys import TOPICS, Survey
from recsys_book.released.training import Protocol
from recsys_core.evaluation.subgroups import AXES
from recsys_core.ranking.blend import FASTEST
from recsys_core.ranking.registry import build
from recsys_core.rating.bayes import Bayes
from recsys_core.rating.registry import Method

DATA = Dataset(SIMULATOR, dials={"confounding": 1.0})


def run(model, estimator="naive", **changes):
    settings = Method.named(model, estimator).defaults() | {"epochs": 12, "patience": None}
    return RatingRun(DATA, model, estimator, settings | changes, role="final").run()


def scores(*runs):
    return [record["metrics"]["RMSE"] for record in runs]


def recipe():
    split = Dataset(SIMULATOR, described=True, rho=0.5).load()
    return [len(split.train), *(part.rating.mean() for part in (split.train, split.test))]


def simulator():
    split = DATA.load()
    return [len(split.train), split.test.rating.std(), np.log(split.truth[0].time).mean()]


def metric():
    arrays = run("mean")["arrays"]
    return [arrays["rows"][4][0], arrays["RMSE"][0][3], arrays["MAE"][2][19]]


def propensity():
    found = prepared(DATA).propensities
    return [
        np.log(p).mean() for p in (found.learned[0].item, found.learned[0].time, found.observed)
    ]


def estimator():
    names = ("ips", "ips-um", "dr", "dr-um", "rd-dr", "tempered")
    return scores(*(run("mf", name, propensity="true") for name in names))


def kernel():
    names = ("bias", "mf", "tmf", "svdpp", "timesvdpp", "bptf")
    return scores(*(run(name) for name in names), run("mf", epochs=200, patience=4))


def torch():
    return scores(run("own_models:Tower", epochs=3))


def concars():
    return scores(*(run("concars", epochs=2, dense_rate=1e-3, from_mf=mf) for mf in (True, False)))


def survey():
    return [sum(Survey(DATA, topic).run()["metrics"].values()) for topic in TOPICS]


def rank(model, **changes):
    short = {"epochs": 4, "patience": None, "rounds": 3, "anchors": 3, "steps": 3}
    defaults = vars(build(model, {}))
    settings = defaults | {name: short[name] for name in short if name in defaults} | changes
    return RankingRun(DATA, model, settings, "final").run()


def ndcgs(*runs):
    return [record["metrics"]["NDCG@20"] for record in runs]


def gains():
    record, links = rank("popular"), AxesSurvey(DATA).run()["metrics"]
    fifths = [sum(record["arrays"][axis][0][3]) for axis in AXES]
    return [*ndcgs(record), *fifths, links["user_activeness:user_mainstream"]]


def clicks():
    return ndcgs(*(rank(name) for name in ("logistic-mf", "bpr", "pc", "zero-sum", "bc-loss")))


def boosting():
    readings = [rank("cfboost", reading=name) for name in ("released", "printed", "intended")]
    moved = [np.log(record["arrays"]["moved"][-1]) for record in readings[1:]]
    return [*ndcgs(*readings, rank("cfadaboost")), *moved]


def autoencoder():
    return ndcgs(*(rank(name) for name in ("multvae", "loca", "enlft", "lft")))


def linear():
    return ndcgs(rank("ease"))


def als():
    return ndcgs(rank("als", reg=3.0, dim=16))


def blend():
    return ndcgs(rank("blend"), rank("blend", **FASTEST))


def future():
    data = Dataset(SIMULATOR, cut="time")
    runs = [FutureRun(data, name, {}, "final", own=True).run() for name in ("recent", "blend")]
    runs.append(FutureRun(data, "ease", {}, "final").run())
    return [*ndcgs(*runs), np.sum(runs[-1]["arrays"]["trend"][0])]


def bayes():
    record = RatingRun(DATA, "bayes", "naive", vars(Bayes(epochs=12)), role="final").run()
    return [record["metrics"][name] for name in ("RMSE", "promised_80")]


def remedy():
    cases = [("mf", "dr", "logged"), ("mf", "ips", "sample")]
    runs = [RemedyRun(DATA, *case[:2], {}, use=case[2], trials=3).run() for case in cases]
    return [record["metrics"]["MSE"] for record in runs]


def correction():
    return [RemedyRun(DATA, "bayes", "naive", {}, use="sample").run()["metrics"]["MSE"]]


def released():
    settings = vars(Protocol(epochs=5, learning_rate=0.01))
    cases = [("timesvd", "ips"), ("timesvd", "dr"), ("bptf", "dr-um"), ("tmf", "dancer")]
    return scores(*(ReleasedRun(DATA, *case, settings, role="final").run() for case in cases))


def axes():
    links = AxesSurvey(DATA).run()["metrics"]
    return [links[f"{x}:{y}"] for x, y in LINKS]


def rivals():
    names = ("ease:NormalisedEASE", "defined:LOCA", "defined:EnLFT")
    return ndcgs(*(rank(RIVALS + name) for name in names))


def flipped():
    return scores(FlippedRun(DATA, {"rank": 4, "sweeps": 20}).run())


def audit():
    record = AuditRun(
        Dataset(SIMULATOR, dials={"users": 60, "items": 40, "per_user": 15}), []
    ).run()
    arrays = record["arrays"]
    return [np.sum(arrays["gain|Popularity|time_activity"][0][0]), *arrays["loss|IPS"][1]]


FINGERPRINTS = {
    ("recipe", 1): [1320.0, 3.74387, 3.57538],
    ("simulator", 1): [3907.0, 0.979341, -1.68246],
    ("metric", 1): [2090.0, 1810.79, 1953.0],
    ("propensity", 1): [-4.72892, -1.87832, -3.6473],
    ("estimator", 2): [0.913777, 0.913296, 0.913034, 0.941894, 0.942076, 1.06857],
    ("kernel", 1): [1.10634, 1.10036, 1.09363, 1.1059, 1.09795, 1.09961, 1.07614],
    ("torch", 1): [1.18738],
    ("concars", 1): [1.02411, 1.27601],
    ("survey", 1): [5433.66, 8842.79, 18.2252],
    ("gains", 1): [0.381173, 16.6096, 17.8395, 1.60554, 0.966172, 0.720906],
    ("clicks", 1): [0.341626, 0.344964, 0.321743, 0.319075, 0.401952],
    ("boosting", 2): [0.280913, 0.00956889, 0.312858, 0.343987, -3.96249, -4.86716],
    ("autoencoder", 1): [0.444654, 0.446867, 0.445105, 0.445755],
    ("linear", 1): [0.445581],
    ("als", 1): [0.320124],
    ("blend", 2): [0.452656, 0.445653],
    ("bayes", 1): [0.987781, 0.883751],
    ("released", 1): [2.90886, 2.94817, 2.31036, 2.66055],
    ("axes", 1): [0.720906, 0.141942, 0.264724, 0.940802, -0.524356, -0.339618],
    ("rivals", 1): [0.447887, 0.443546, 0.44921],
    ("flipped", 1): [1.02588],
    ("audit", 4): [8.59488, 0.96692, 0.824487, 1.10071],
    ("future", 1): [0.213975, 0.222009, 0.21323, 36.8886],
    ("remedy", 1): [0.819851, 0.836333],
    ("correction", 2): [0.561665],
}


@pytest.mark.parametrize("component", REVISIONS)
def test_behaviour_has_not_changed_without_a_revision(component):
    assert globals()[component]() == approx(FINGERPRINTS[component, REVISIONS[component]], rel=3e-4)
