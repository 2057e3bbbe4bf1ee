"""Refuse misspelt notebook parameters, about which papermill only warns."""

import ast
from difflib import get_close_matches
from typing import Any

from recsys_core.errors import InputError


def _assigned(cell: str) -> list[str]:
    statements = [node for node in ast.parse(cell).body if isinstance(node, ast.Assign)]
    return [name.id for node in statements for name in node.targets if isinstance(name, ast.Name)]


def parameters(namespace: dict[str, Any]) -> None:
    """Check what papermill injected into a chapter, given its `globals()`.

    The parameters cell must be the chapter's first code cell. Papermill injects its own after it.
    """
    cells = namespace["In"][1:]  # empty under nbval, which injects nothing
    for cell in cells[1:]:
        for name in _assigned(cell) if cell.startswith("# Parameters\n") else []:
            if name not in (declared := _assigned(cells[0])):
                known = ", ".join(get_close_matches(name, declared) or declared)
                raise InputError(f"this chapter has no parameter {name!r}; try {known}")
