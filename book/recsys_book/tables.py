"""A chapter's tables as DataFrames, for a plain script."""

import re
from pathlib import Path
from typing import Any

import jupytext
import matplotlib
import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from recsys_book.experiments.records import home
from recsys_book.report import page
from recsys_book.report.parameters import refuse_undeclared
from recsys_core.errors import InputError

# The usual commands for these need a further package.
SYMBOLS = {"▼": r"$\downarrow$", "▲": r"$\uparrow$", "✓": r"$\surd$", "|": r"\textbar{}"}
MARKUP = r"\[([^\]]*)\]\([^)]*\)|\*{1,2}([^*]+)\*{1,2}|`([^`]*)`"  # a link, emphasis or code


def _plain(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return re.sub(MARKUP, lambda found: _plain("".join(found.groups(""))), cell)


def _latex(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    parts = re.split(f"([{''.join(SYMBOLS)}])", cell)
    text = "".join(
        SYMBOLS.get(part) or unicode_to_latex(part, False, "braces-all", "replace")
        for part in parts
    )
    return "{}" * text.startswith(("[", "*")) + text  # or else the line break before it takes those


class Table(pd.DataFrame):
    """A DataFrame whose `to_latex` compiles under pdflatex, with the package booktabs."""

    @property
    def _constructor(self) -> type[Table]:
        return Table

    def to_latex(self, buf: Any = None, **options: Any) -> str | None:
        usual = {"index": False, "na_rep": "--", "float_format": "%.4f"}
        escaped = pd.DataFrame(self).map(_latex).rename(index=_latex, columns=_latex)
        return escaped.to_latex(buf, **usual | options | {"escape": False})


def tables(chapter: str, **parameters: Any) -> dict[str, Table]:
    """Run a chapter, with any of its notebook parameters, and give its tables by caption."""
    scripts = {path.stem: path for path in sorted((home() / "notebooks").glob("*.py"))}
    if chapter not in scripts:
        known = ", ".join(scripts) or "none, so work from a copy of the repository"
        raise InputError(f"there is no chapter {chapter!r}; {home()} has {known}")
    cells = [cell for cell in jupytext.read(scripts[chapter]).cells if cell.cell_type == "code"]
    first = cells.pop(0).source if "parameters" in cells[0].metadata.get("tags", ()) else ""
    refuse_undeclared(parameters, first)
    namespace: dict[str, Any] = {}
    exec(first, namespace)
    namespace |= {name: str(v) if isinstance(v, Path) else v for name, v in parameters.items()}
    with page.collected() as shown, matplotlib.rc_context():
        for cell in cells:
            exec(cell.source, namespace)
    found: dict[str, Table] = {}
    for number, (caption, frame) in enumerate(shown, 1):
        name = _plain(caption).removesuffix(".") or f"Table {number}"
        table = Table(frame.map(_plain).rename(columns=_plain).reset_index(drop=True))
        found[f"{name} ({number})" if name in found else name] = table
    return found
