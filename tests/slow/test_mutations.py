"""Break one thing in a copy of the project, and see that a part of `make test` fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BREAKS = {
    "a loss's sign": (
        "recsys_core/causal/losses.py",
        "rating) - error(prediction, imputed)",
        "rating) + error(prediction, imputed)",
        "tests/test_losses.py",
    ),
    "a propensity": (
        "recsys_core/causal/weights.py",
        " * time_propensity * ",
        " * ",
        "tests/test_fingerprints.py",
    ),
    "NDCG's discount": (
        "recsys_core/evaluation/gains.py",
        "arange(k) + 2",
        "arange(k) + 3",
        "tests/test_gains.py",
    ),
    "the boosting update": (
        "recsys_core/ranking/boost_rules.py",
        "1 / (loss + b)",
        "loss + b",
        "tests/test_boosting.py",
    ),
    "a kernel's penalty": (
        "recsys_core/kernels/rating_sgd.py",
        "run_weight * (s.reg + s.prior",
        "run_weight * (s.prior",
        "tests/test_rating_definitions.py",
    ),
    "a stored record": (
        "results/ml-1m-s1.jsonl",
        '"RMSE":0.86',
        '"RMSE":0.85',
        "notebooks/cdtr_timesvdpp.ipynb",
    ),
}


@pytest.mark.parametrize("what", BREAKS)
def test_a_break_is_caught(what, tmp_path):
    file, old, new, guard = BREAKS[what]
    for part in ("recsys_core", "book/recsys_book", "tests", "results", "notebooks"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copy(ROOT / "_toc.yml", tmp_path)  # by which the package finds results/
    text = (tmp_path / file).read_text("utf-8")
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new, 1), "utf-8")
    command = [sys.executable, "-m", "pytest", "-xq", "--nbval", "--nbval-current-env", guard]
    packages = os.pathsep.join([str(tmp_path), str(tmp_path / "book")])
    env = os.environ | {"PYTHONPATH": packages, "RECSYS_FROZEN": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and "1 failed" in done.stdout
    assert "altered or damaged" in done.stdout if "record" in what else "assert" in done.stdout
