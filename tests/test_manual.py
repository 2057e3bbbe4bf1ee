"""The manual's commands and examples run as written."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest

from recsys_book.datasets.simulator import World
from recsys_book.experiments.study import EXPERIMENTS
from recsys_book.report import settings_reference
from recsys_core.causal.estimators import ESTIMATORS
from recsys_core.ranking.registry import RANKERS
from recsys_core.rating.registry import MODELS
from recsys_core.rating.torch_model import TorchModel

ROOT = Path(__file__).parents[1]
PAGES = ["README.md"]
PAGES += [f"book/{p.name}" for p in sorted(ROOT.glob("book/*.md")) if "```" in p.read_text("utf-8")]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.fixture
def folder(unfrozen, ratings, ratings_file, tmp_path):
    """The files that the manual's examples name."""
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")
    clicks = ratings.drop(columns="rating")
    shop = clicks.assign(timestamp="05/07/2020").rename(columns={"user": "Buyer", "item": "SKU"})
    shop.to_excel(tmp_path / "shop.xlsx", index=False)
    tables = {"train": clicks[clicks.index % 5 > 0], "test": clicks[::5]}
    tables |= {"lists": clicks[::10].assign(rank=1), "users": clicks[["user"]].assign(country="NA")}
    tables["sample"] = World(users=80, items=50, per_user=5, item_bias=0, seed=1).log().to_frame()
    tables["logged"] = ratings.assign(propensity=ratings.rating / 10)
    tables["in_stock"] = clicks[["item"]][:20]
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_examples_run(page, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path, "PYTHONPATH": str(folder)}}
    script = ""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", text(page), re.DOTALL):
        if code.startswith("make "):
            continue  # .ci/run runs those
        if language == "bash":
            code = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + code.replace("8786", port)
            subprocess.run(["bash", "-ec", code], check=True, **options)
        elif named := re.match(r"# (\w+\.py)\n", code):
            (folder / named[1]).write_text(code)
        else:
            script += code
    subprocess.run([sys.executable, "-c", script], check=True, **options)
    if "extending" in page:
        shown = nbformat.read(folder / "rerun.ipynb", 4).cells
        assert any("| my_models:Triple | DR-UM |" in str(cell.get("outputs")) for cell in shown)
        assert "my\\_estimators:SNIPS" in (folder / "coat.tex").read_text().replace("{\\_}", "\\_")


@pytest.mark.parametrize("script", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_a_chapter_s_closing_command_names_itself_and_its_own_parameters(script):
    commands = re.findall(r"papermill (\S+) rerun.ipynb(.*)", source := text(script))
    assert commands or script.stem in ("index", "api", "commands", "settings", "performance")
    for notebook, arguments in commands:
        assert notebook == f"notebooks/{script.stem}.ipynb"
        assert all(f"\n{name} = " in source for name in re.findall(r"-p (\w+)", arguments))


def test_the_audit_chapter_takes_a_path(folder):
    given = {"path": "train.csv", "methods": "ease", "results": "mine"}
    done = papermill.execute_notebook(ROOT / "notebooks/audit.ipynb", None, given, cwd=folder)
    assert "It has 1,280 rows" in str(done.cells) and "| EASE |" in str(done.cells)


def test_a_misspelt_notebook_parameter_is_refused():
    with pytest.raises(
        papermill.PapermillExecutionError, match="no parameter 'dataset'; try datasets"
    ):
        papermill.execute_notebook(ROOT / "notebooks/cdtr_problem.ipynb", None, {"dataset": "Food"})


@pytest.mark.parametrize(
    "kind", [*MODELS.values(), *ESTIMATORS.values(), *RANKERS.values(), TorchModel]
)
def test_every_setting_has_a_meaning_and_a_default(kind):
    table = settings_reference.table(kind)
    assert list(table.Setting) == [f"`{name}`" for name in kind.names()]
    assert list(table.Default) == [f"`{value}`" for value in vars(kind()).values()]
    assert all(meaning.endswith(".") for meaning in table.Meaning)


@pytest.mark.parametrize(
    "name", sorted({*MODELS, *RANKERS} - {"mean", "popular", "recent", "als", "ease"})
)
def test_a_method_states_its_prediction_objective_source_and_rule_for_unknown_ids(name):
    shown = settings_reference.description((MODELS | RANKERS)[name])
    assert re.findall(r"- \*\*(.*?):", shown) == [
        "Prediction",
        "Objective",
        "Source",
        "Unknown ids",
    ]


def test_the_manual_names_every_model_and_experiment():
    assert all(f"`{name}`" in text("book/models.md") for name in [*MODELS, *RANKERS])
    assert all(f"`{name}`" in text("book/rerun.md") for name in EXPERIMENTS)
