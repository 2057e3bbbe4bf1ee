"""Write the records that the performance chapter shows."""

import json
import os
import platform
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KB


def recorded(name: str) -> list[dict[str, Any]]:
    return json.loads((ROOT / "results" / f"timings-{name}.json").read_text())["rows"]


def write(name: str, rows: list[dict[str, Any]]) -> None:
    from cpuinfo import get_cpu_info

    from recsys_book.experiments.records import rounded, sealed

    machine = f"{os.cpu_count()} cores of {get_cpu_info()['brand_raw']}, {platform.system()}"
    text = json.dumps(sealed(rounded({"rows": rows, "machine": machine})), indent=1)
    (ROOT / "results" / f"timings-{name}.json").write_text(text + "\n")
