"""The package, installed from a git URL as a wheel, works away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path


def test_reproduce_and_audit_from_an_installed_copy(unfrozen, ratings_file, tmp_path):
    def run(*words):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=env, text=True)

    url = f"git+{Path(__file__).parents[2].as_uri()}"
    run("-m", "pip", "install", "--quiet", "--no-deps", "--target", "site", url)
    for package in ("recsys_core", "recsys_book"):
        assert str(tmp_path) in run("-c", f"import {package}; print({package}.__file__)")
    assert "beyond_live" in run("site/bin/recsys", "reproduce", "--profile", "quick", "--jobs", "2")
    assert "For ratings" in run("site/bin/recsys", "audit", "ratings.csv", "--out", "report.html")
