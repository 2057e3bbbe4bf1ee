"""Refuse misspelt notebook parameters, about which papermill only warns."""

import ast
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from recsys_core.errors import InputError


def _assigned(cell: str) -> list[str]:
    statements = [node for node in ast.parse(cell).body if isinstance(node, ast.Assign)]
    return [name.id for node in statements for name in node.targets if isinstance(name, ast.Name)]


def refuse_undeclared(names: Iterable[str], cell: str) -> None:
    """`cell` is the source of a chapter's parameters."""
    for name in names:
        if name not in (declared := _assigned(cell)):
            known = ", ".join(get_close_matches(name, declared) or declared) or "none"
            raise InputError(f"this chapter has no parameter {name!r}; try {known}")


def parameters(namespace: dict[str, Any]) -> None:
    """Check what papermill injected into a chapter, given its `globals()`.

    The parameters cell must be the chapter's first code cell. Papermill injects its own after it.
    """
    cells = namespace.get("In", [])[1:]  # empty in a script or under nbval, which inject nothing
    for cell in cells[1:]:
        if cell.startswith("# Parameters\n"):
            refuse_undeclared(_assigned(cell), cells[0])
