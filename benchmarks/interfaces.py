"""Time each feature through Python, the command line and papermill: `interfaces.py [LOG]`.

Each Python job has a fresh process, which first does the same job on the tiny log, off the clock.
The variable ONLY, a regular expression, picks jobs, and the rest keep their rows.
"""

import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from timing import ROOT, peak_gb, recorded, timed, write

TINY, OWN, MILLION, LARGE = "Tiny", "Own log", "1 million", "10 million"
ONLY = os.environ.get("ONLY", "")
FITS = {"fit bayes": "bayes", "fit blend": "blend"}
SCALED = ["read", *FITS, "fit timesvdpp dr-um", "propensities"]
SCALED += [
    f"{use} {model}" for model in FITS.values() for use in ("predict", "recommend", "save", "load")
]
SCALED += ["subgroups"]
COMMANDS = {
    "--help": "recsys --help",
    "describe": "recsys describe {log}",
    "fit": "recsys fit {log} --out m",
    "predict": "recsys predict m {log} --out p.csv",
    "recommend": "recsys recommend m --out r.csv",
    "audit": "recsys audit {log} --out a.html",
    "papermill audit": "papermill {root}/notebooks/audit.ipynb a.ipynb -p path {log} "
    "-p results r -p retrain True",
}


def write_logs(folder: Path) -> list[str]:
    """Also names every model and estimator. The large log has ML-1M's users ten times over."""
    import numpy as np
    import pandas as pd

    from recsys_book.datasets.recipes import ml1m
    from recsys_book.datasets.simulator import World
    from recsys_core.causal.estimators import ESTIMATORS
    from recsys_core.ranking.registry import RANKERS
    from recsys_core.rating.registry import MODELS

    World(users=80, items=50, per_user=20).log().to_frame().to_csv(folder / TINY, index=False)
    (frame := ml1m()[0]).to_csv(folder / MILLION, index=False)
    large = pd.concat([frame.assign(user=frame.user + 10_000 * copy) for copy in range(10)])
    large["item"] += 10_000 * np.random.default_rng(0).integers(3, size=len(large))
    large.to_csv(folder / LARGE, index=False)
    return [
        f"fit {name}"
        for name in [*MODELS, *RANKERS, *(f"timesvdpp {e}" for e in ESTIMATORS if e != "naive")]
    ]


def prepare(job: str, path: Path) -> Callable[[], Any]:
    """A fit leaves its model beside the log, for the jobs that use one."""
    import recsys_core as rc

    verb, *names = job.split()
    saved = path.with_name(f"{path.name}.{names[0] if names else 'blend'}.model")
    if verb in ("read", "load"):
        return partial(rc.read_log, path) if verb == "read" else partial(rc.load, saved)
    if verb in ("recommend", "save"):
        model = rc.load(saved)
        return model.recommend if verb == "recommend" else partial(model.save, saved)
    log = rc.read_log(path)
    if verb == "fit":
        return partial(rc.fit, log, *names)
    if verb == "predict":
        return partial(rc.load(saved).predict, log)
    if verb == "audit":
        return lambda: rc.audit(log).save(path.with_suffix(".html"))
    if verb == "subgroups":
        train, test = rc.hold_out(log)
        lists = rc.fit(train, "popular").recommend()
        return lambda: rc.evaluate(lists, train, test).subgroups()
    from recsys_core.causal.propensity import learn_propensities
    from recsys_core.data.cells import Coding
    from recsys_core.data.clock import Clock

    cells = Coding.of(log, Clock.of(log)).cells(log)
    return partial(learn_propensities, cells, cells.take(slice(0)))


def in_python(jobs: list[str], path: Path) -> list[dict[str, Any]]:
    rows = []
    for job in jobs:
        prepare(job, path.with_name(TINY))()
        seconds, result = timed(work := prepare(job, path))
        if job in FITS:
            result.save(path.with_name(f"{path.name}.{FITS[job]}.model"))
        more = [timed(work)[0] for _ in range(2 * (seconds < 1))]
        row = {"interface": "Python", "job": job, "log": path.name}
        rows.append(
            row
            | {"seconds": statistics.median([seconds, *more])}
            | ({"peak_gb": peak_gb()} if len(jobs) == 1 else {})
        )
    return rows


def in_shell(job: str, path: Path, cache: str = "") -> dict[str, Any]:
    """With a `cache`, Numba starts from that empty folder and compiles everything."""
    words = [word.format(log=path, root=ROOT) for word in COMMANDS[job].split()]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env |= {"NUMBA_CACHE_DIR": str(path.with_name(cache))} if cache else {}
    run = partial(subprocess.run, words, cwd=path.parent, env=env, check=True, capture_output=True)
    interface = "Shell, first run" if cache else "Shell"
    return {"interface": interface, "job": job, "log": path.name, "seconds": timed(run)[0]}


def fresh(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _wanted(jobs: list[str]) -> list[str]:
    return [job for job in dict.fromkeys(jobs) if re.search(ONLY, job)]


def _place(row: dict[str, Any]) -> tuple[str, ...]:
    return row["interface"], row["job"], row["log"]


def main(folder: Path) -> None:
    every, small = fresh(write_logs, folder), [TINY]
    if sys.argv[1:]:
        (folder / OWN).symlink_to(Path(sys.argv[1]).resolve())
        small.append(OWN)
    rows = {_place(row): row for row in (recorded("interfaces") if ONLY else [])}

    def keep(found: list[dict[str, Any]]) -> None:
        rows.update({_place(row): row for row in found})
        print(*found, sep="\n", flush=True)

    for log in small:
        keep(fresh(in_python, _wanted([*SCALED, *every, "audit"]), folder / log))
    for job in _wanted(SCALED):
        for log in (MILLION, LARGE):
            keep(fresh(in_python, [job], folder / log))
    for log in [*small, MILLION]:
        jobs = _wanted(list(COMMANDS)[: -1 if log == MILLION else None])
        keep([in_shell(job, folder / log) for job in jobs])
    keep([in_shell(job, folder / TINY, f"cache-{job}") for job in _wanted(["fit", "audit"])])
    write("interfaces", list(rows.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
