"""Each model's formulas and settings, read from its docstrings so that they cannot go stale."""

import inspect
import math
import pkgutil
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields

import pandas as pd
from sphinx.pycode import ModuleAnalyzer

from recsys_core.auditing.blocks import Block, Heading
from recsys_core.settings import Settings

PARTS = "Prediction|Objective|Source|Unknown ids"


def description(kind: type[Settings]) -> str:
    """The class's docstring as Markdown. One that ends "see `module.name`" gives way to that."""
    text, home = inspect.getdoc(kind) or "", ""
    if pointer := re.search(r"see `(\w+)\.(\w+)`\.$", text):
        module = f"{kind.__module__.rpartition('.')[0]}.{pointer[1]}"
        text = inspect.getdoc(pkgutil.resolve_name(f"{module}:{pointer[2]}")) or ""
        home = f"\n\nDefined by `{pointer[2]}` in `{module}`."
    opening, *parts = re.split(rf"^({PARTS}): ", text, flags=re.MULTILINE)
    bullets = [
        f"- **{name}:** {textwrap.indent(inspect.cleandoc(part), '  ').lstrip()}"
        for name, part in zip(parts[::2], parts[1::2], strict=True)
    ]
    return "\n".join([opening, *bullets]) + home


def _meaning(kind: type, name: str) -> str:
    """The docstring under the setting, in the nearest class that has one."""
    for parent in kind.__mro__[:-1]:
        found = ModuleAnalyzer.for_module(parent.__module__).find_attr_docs()
        if lines := found.get((parent.__qualname__, name)):
            return " ".join(filter(None, lines))
    return ""


def _allowed(setting: Field) -> str:
    rule = setting.metadata
    if "options" in rule:
        return ", ".join(f"`{option}`" for option in rule["options"])
    if "range" not in rule:
        return "text"
    low, high = rule["range"]
    span = f"{low:g} or more" if high == math.inf else f"{low:g} to {high:g}"
    return span + ", or `None`" * rule["none"]


def table(kind: type[Settings]) -> pd.DataFrame:
    lines = [
        (f"`{s.name}`", f"`{s.default}`", _meaning(kind, s.name), _allowed(s)) for s in fields(kind)
    ]
    return pd.DataFrame(lines, columns=["Setting", "Default", "Meaning", "Values"])


def blocks(named: Mapping[str, type[Settings]]) -> Iterator[Block]:
    for name, kind in named.items():
        yield Heading(name)
        yield description(kind)
        if kind.names():
            frame = table(kind)
            frame["Meaning"] += " *Values:* " + frame.pop("Values")  # three columns fit a phone
            yield frame, "", False
