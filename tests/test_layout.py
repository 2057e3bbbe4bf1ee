"""The shape of the two packages, read from their source, and the page that maps them."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE, BOOK = ROOT / "recsys_core", ROOT / "book" / "recsys_book"


def imports(package):
    """For each module, what it imports anywhere: at the top, in a function, or only for types."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in package.rglob("*.py")
    }
    found = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                children = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {child if child in files else node.module for child in children}
    return found


def test_the_core_never_names_the_book():
    assert not [path for path in CORE.rglob("*.py") if BOOK.name in path.read_text("utf-8")]


def test_the_core_has_no_import_cycle_among_its_modules_or_its_folders():
    modules, folders = imports(CORE), {}
    assert "recsys_core.rating.torch_learner" in modules["recsys_core.rating.torch_model"]
    TopologicalSorter(modules).prepare()
    for name, used in modules.items():
        own, *others = (".".join(module.split(".")[:2]) for module in (name, *used))
        folders.setdefault(own, set()).update(set(others) - {own})
    TopologicalSorter(folders).prepare()


@pytest.mark.parametrize("lazy", ["def f():\n    from toy import a", "if False:\n    import toy.a"])
def test_a_lazy_cycle_would_be_found(lazy, tmp_path):
    (package := tmp_path / "toy").mkdir()
    (package / "a.py").write_text("from toy.b import f")
    (package / "b.py").write_text(lazy)
    with pytest.raises(CycleError):
        TopologicalSorter(imports(package)).prepare()


def test_the_map_names_every_part_and_no_file_that_is_gone():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "book" / "code.md").read_text("utf-8"))
    for name in named:
        assert any((home / name).exists() for home in (ROOT, CORE, BOOK)), name
    for part in (*CORE.iterdir(), *BOOK.iterdir()):
        if not part.name.startswith(("_", ".", "py.typed")):
            assert part.name + "/" * part.is_dir() in named
