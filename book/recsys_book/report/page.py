"""Put text, tables, figures and source code on a notebook's page, as output that nbval checks."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from recsys_core.auditing.blocks import Block, Heading, png

NO_COMPARISON = "no comparison among these rows"
_tables: ContextVar[list[tuple[str, pd.DataFrame]]] = ContextVar("tables")


@contextmanager
def collected() -> Iterator[list[tuple[str, pd.DataFrame]]]:
    """Show nothing, and list each table with its caption."""
    token = _tables.set([])
    try:
        yield _tables.get()
    finally:
        _tables.reset(token)


def _display(bundle: dict[str, str], metadata: dict | None = None) -> None:
    from IPython import get_ipython  # the book's extra has it
    from IPython.display import display

    if _tables.get(None) is not None:
        return
    if get_ipython():
        display(bundle, raw=True, metadata=metadata)
    else:
        print(bundle["text/plain"], end="\n\n")


def _supported(markdown: str) -> str:
    """Without the sentences for which a narrow rerun lacks the rows, and any lead-in left bare."""
    lines = []
    for line in markdown.split("\n"):
        kept = [part for part in re.split(r"(?<=\.) ", line) if NO_COMPARISON not in part]
        if kept:
            label = re.match(r"- (\*\*[^*]*\.\*\* )?", line)
            text = " ".join(kept)
            lines.append(text if not label or text.startswith("- ") else label[0] + text)
    return re.sub(r"(?m)^.*:\n*(?=\Z|\n[^-\n])", "", "\n".join(lines)).strip()


def say(markdown: str) -> None:
    """Show Markdown. The plain-text twin is what nbval compares."""
    if markdown := _supported(markdown) if NO_COMPARISON in markdown else markdown:
        _display({"text/markdown": markdown, "text/plain": markdown})


def markdown_table(frame: pd.DataFrame, digits: int = 4) -> str:
    """Every row and column of `frame`, without its index. Floats get `digits` decimals."""

    def text(value: Any) -> str:
        if pd.isna(value):
            return "–"
        if isinstance(value, float):
            return f"{round(value, digits) + 0.0:.{digits}f}"  # adding 0.0 avoids "-0.000"
        return (f"{value:,}" if type(value) is int else str(value)).replace("|", "\\|")

    rule = ["--:" if pd.api.types.is_numeric_dtype(kind) else ":--" for kind in frame.dtypes]
    body = [[text(value) for value in row] for row in frame.astype(object).to_numpy()]
    lines = [[str(name) for name in frame.columns], rule, *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table(frame: pd.DataFrame, caption: str = "", digits: int = 4, fold: bool = False) -> None:
    """Show a table under its caption, or folded away behind it."""
    _tables.get([]).append((caption, frame))
    body = markdown_table(frame, digits)
    if fold:
        say(f"```{{dropdown}} {caption}\n{body}\n```")
    else:
        say(f"*{caption}*\n\n{body}" if caption else body)


def figure(plot: Figure, caption: str) -> None:
    """Show a figure with a caption, which is also its alternative text."""
    _display({"image/png": png(plot), "text/plain": caption}, {"image/png": {"alt": caption}})
    say(f"*{caption}*")


def show(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Heading():
                say(f"```{{rubric}} {block}\n```")
            case str():
                say(block)
            case list():
                say(
                    "\n".join("- " + re.sub(r"\((recsys .*?)\)", r"(`\1`)", line) for line in block)
                )
            case (Figure() as plot, caption):
                figure(plot, caption)
            case (pd.DataFrame() as frame, caption, fold):
                table(frame, caption, fold=fold)


def source(*functions: Callable[..., Any]) -> None:
    """Show the package's own code for these functions."""
    code = "\n\n".join(inspect.getsource(function) for function in functions)
    say(f"```python\n{code}```")
