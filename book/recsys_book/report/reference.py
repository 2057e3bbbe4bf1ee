"""The Python names and the commands, read from the code so that the reference cannot go stale."""

import inspect
from typing import Any

import pandas as pd
from typer.main import get_command

from recsys_book.cli import READING, app


def entry(name: str, thing: Any) -> str:
    """A signature without its types, over the docstring."""
    call = name
    if inspect.isroutine(thing):
        given = inspect.signature(thing).parameters.values()
        bare = [
            p.replace(annotation=p.empty)
            for p in given
            if p.name not in ("self", "on_epoch", "error")
        ]
        call += str(inspect.Signature(bare))
    return f"**`{call}`**\n\n```text\n{inspect.getdoc(thing)}\n```"


def commands() -> dict[str, tuple[str, pd.DataFrame]]:
    """Each command's usage and purpose, and its options other than those for reading."""
    found = {}
    for name, command in get_command(app).commands.items():  # type: ignore[attr-defined]
        words = [
            (p.metavar or p.name).upper() for p in command.params if p.param_type_name == "argument"
        ]
        options = [
            p for p in command.params if p.param_type_name == "option" and p.name not in READING
        ]
        table = pd.DataFrame(
            {
                "Option": f"`{p.opts[0]}`",
                "Meaning": p.help or "",
                "Default": "required"
                if p.required
                else ""
                if p.default is None or p.is_flag
                else str(p.default),
            }
            for p in options
        )
        found[name] = f"`{' '.join(['recsys', name, *words])}`. {command.help}", table
    return found
