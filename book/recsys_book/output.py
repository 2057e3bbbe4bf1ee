"""What a command may write, checked before it starts; and where it says what it did."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from recsys_core.errors import InputError
from recsys_core.files import can_write, is_stream

if TYPE_CHECKING:
    import pandas as pd

# A name that ends in one of these promises that format.
PACKED, TABLES = ".gz .bz2 .xz .zip", ".csv .tsv .json .jsonl .parquet .pq"
OTHERS = ".xlsx .xlsm .xls .ods .feather .arrow .pdf .docx .zst .tar .tgz .7z .html .htm"
WRITTEN = {"table": f"{TABLES} {PACKED}", "page": ".html .htm", "model": ""}


def check(out: Path, kind: str, *inputs: Path | None) -> None:
    """Refuse an `out` that cannot take this `kind` of result, or that would replace an input."""
    if out.is_dir():
        raise InputError(f"{out} is a folder; --out takes a file name")
    if any(path and path.is_file() and out.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is also an input; choose another --out")
    suffixes = [suffix.lower() for suffix in out.suffixes]
    suffixes = suffixes[-2:] if suffixes and suffixes[-1] in PACKED.split() else suffixes[-1:]
    promised = set(suffixes) & {*f"{PACKED} {TABLES} {OTHERS}".split()}
    if promised - {*WRITTEN[kind].split()} or (
        len(promised) > 1 and promised & {".parquet", ".pq"}
    ):
        choices = WRITTEN[kind].replace(" ", ", ") or ".model"
        raise InputError(f"a {kind} cannot be written as {''.join(suffixes)}; use {choices}")
    if not can_write(out):
        raise InputError(f"{out} cannot be written; choose another --out")


def say(text: str, out: Path | None = None) -> None:
    """Print to standard output only if the command's result is a file `out`."""
    print(text, file=sys.stderr if out is None or is_stream(out) else sys.stdout)


def write(table: pd.DataFrame, out: Path, raw_ids: bool) -> None:
    from recsys_core.data.writing import TYPED, guarded, table_format, write_table

    safe = table if raw_ids or table_format(out) in TYPED else guarded(table)
    write_table(safe, out)
    if count := sum((safe[name] != table[name]).sum() for name in ("user", "item")):
        note = "would run as formulas in a spreadsheet, and got an apostrophe; --raw-ids keeps them"
        say(f"{count:,} ids {note}")
    say(f"Wrote {len(table):,} rows to {out}")
