"""Every chapter's closing command runs, and its tables reach a script and compile in LaTeX."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from recsys_book.report.page import NO_COMPARISON
from recsys_book.tables import tables

ROOT = Path(__file__).parents[2]
COMMANDS = {
    script.stem: found[-1]
    for script in sorted(ROOT.glob("notebooks/*.py"))
    if (found := re.findall(r"(?m)^# (papermill .*)", script.read_text("utf-8")))
}


@pytest.mark.parametrize("chapter", COMMANDS)
def test_a_closing_command_runs_at_the_quick_profile(chapter, unfrozen, ratings_file, tmp_path):
    """The simulator stands in for any data set, and the folder of records is named by a number."""
    command, source = COMMANDS[chapter], (ROOT / f"notebooks/{chapter}.py").read_text("utf-8")
    if "-p datasets" in command or "\ndatasets = [" in source:
        command = re.sub(r" -p datasets \S+", "", command) + " -p datasets Simulator"
    if "\nprofile = " in source:
        command += " -p profile quick -p results 2024"
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"}  # two kernels' threads would spin
    subprocess.run(shlex.split(command), check=True, cwd=tmp_path, env=env)
    outputs = [cell.get("outputs") for cell in nbformat.read(tmp_path / "rerun.ipynb", 4).cells]
    assert NO_COMPARISON not in str(outputs) and not re.search(r"\bnan\b", str(outputs))
    assert ("This run has only" in str(outputs)) == bool(re.search("methods|backbones", command))
    assert any(tmp_path.glob("2024/*.jsonl")) == ("2024" in command)


@pytest.mark.parametrize(
    "chapter", ["cdtr_table1", "cfboost_subgroups", "beyond_remedies", "proof_dr", "scorecard"]
)
def test_a_chapter_s_tables_compile(chapter, tmp_path):
    body = [table.to_latex() for table in tables(chapter).values()]
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([start, *body, r"\end{document}"]), "ascii")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, cwd=tmp_path)
    assert body and r"\bfseries ?" not in "".join(body)  # a character with no LaTeX
