"""The rows of a text file or a workbook, as text, each with its line number."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

import clevercsv
import pyarrow as pa
import python_calamine
from pyarrow import csv as arrow_csv

from recsys_core.data.reader.columns import HEAD, Row, header_place, named
from recsys_core.data.reader.options import Options, option, shown
from recsys_core.data.reader.unpacking import LONGEST_LINE, check_size
from recsys_core.data.reader.values import as_text
from recsys_core.errors import InputError

WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
SEPARATORS = ("\t", ",", ";", "|", "::", " ")
STAND_IN = "\x1f"  # for a separator of several characters, which `csv` does not take
SAMPLE = 10_000  # characters shown to the sniffer


class TextFile:
    def __init__(self, text: str, options: Options) -> None:
        given = WORDS.get(options.separator or "", options.separator)
        if len(separator := given or _separator(text, options)) > 1:
            text, separator = text.replace(separator, STAND_IN), STAND_IN
        self.data, self.separator = text.encode(), separator
        # Outside CSV proper, files are often written with no quoting, and a quote may be mere
        # text. That reading is safe if it gives every line as many fields.
        self.literal = b'"' in self.data and separator not in ", "
        if self.literal:
            mark, lines = separator.encode(), self.data.splitlines()
            self.literal = len({line.count(mark) for line in lines if line.strip()}) == 1

    def rows(self) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_NONE if self.literal else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                yield line, list(map(_unquoted, cells)) if self.literal else cells
                line = reader.line_num + 1
        except csv.Error as error:
            cause = f"look for a stray quote ({error})"
            raise InputError(f"line {line} cannot be read; {cause}") from None

    def grid(self, first: int, width: int) -> pa.Table | None:
        """The lines from `first` on, read at once by Arrow, if each is `width` unquoted fields."""
        if b'"' in self.data or self.separator == " " or not self.separator.isascii():
            return None
        names = [str(place) for place in range(width)]
        with suppress(pa.ArrowInvalid):
            return arrow_csv.read_csv(
                pa.BufferReader(self.data),
                arrow_csv.ReadOptions(skip_rows=first - 1, column_names=names),
                arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        return None


def _unquoted(cell: str) -> str:
    whole = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if whole else cell


def decoded(data: bytes, encoding: str | None) -> str:
    """Legacy code pages are not guessed: a wrong guess would respell ids."""
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except LookupError, UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"this is not {encoding or 'UTF-8'} text, or has NUL bytes; name its encoding with "
            f"{option('encoding')}, such as cp1252"
        )
    return text.removeprefix("\ufeff")


def _separator(text: str, options: Options) -> str:
    """The one under which a header names the user and the item, or else the likeliest."""
    lines = [line for line in re.split("[\r\n]", text[:SAMPLE]) if line.strip()]
    if not lines:
        return ","
    lines = (lines[:-1] if len(text) > SAMPLE and len(lines) > 1 else lines)[:HEAD]
    roles = ["item"] if options.items_only else ["user", "item"]
    for line, separator in product(lines, SEPARATORS[:-1]):
        if separator in line and all(named(role, line.split(separator), options) for role in roles):
            return separator
    if options.items_only:  # one id a line; a second field is then refused
        return ","
    sample = "\n".join(lines).replace("::", STAND_IN)
    dialect = clevercsv.Detector().detect(sample, delimiters=[*SEPARATORS, STAND_IN])
    if dialect is not None and dialect.delimiter:
        return dialect.delimiter.replace(STAND_IN, "::")
    if (usual := max(SEPARATORS, key="\n".join(lines).count)) in "\n".join(lines[1:]):
        return usual  # lines of many lengths hide it from the sniffer
    raise InputError(
        f"cannot tell what separates user from item in {shown(lines[0])}; "
        f"give {option('separator')}"
    )


def sheet_rows(data: bytes, options: Options) -> Iterator[Row]:
    """The rows of the sheet asked for, or else of the only sheet that holds a log."""
    with suppress(zipfile.error):  # the oldest workbooks are not packed
        check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), 0)
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [name for name in book.sheet_names if options.sheet in (None, name)]
        # Newer releases warn about merged cells, which are not used here.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            sheets = [book.get_sheet_by_name(name) for name in names]
    except python_calamine.CalamineError as error:
        raise InputError(f"this is not a readable workbook ({error})") from None
    if len(sheets) > 1:
        filled = [sheet for sheet in sheets if sheet.height]
        sheets = [
            sheet
            for sheet in filled
            if header_place(list(islice(_cells(sheet), HEAD)), options) is not None
        ] or filled
    if len(sheets) != 1:
        raise InputError(f"choose one of the sheets {book.sheet_names} with {option('sheet')}")
    return _cells(sheets[0])


def _cells(sheet: python_calamine.CalamineSheet) -> Iterator[Row]:
    first = sheet.start[0] + 1 if sheet.start else 1
    for line, cells in enumerate(sheet.to_python(), first):
        yield line, [as_text(cell, exact_below=1e15) for cell in cells]  # Excel keeps 15 digits
