"""A file or frame as a table: one raw column per role, indexed by line or row number.

Its `attrs` hold where each role was read from, and notes on what was left.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.data.reader import columns, layouts
from recsys_core.data.reader.columns import HEAD, Row
from recsys_core.data.reader.layouts import filled
from recsys_core.data.reader.options import SKIP, Options, shown
from recsys_core.data.reader.rows import TextFile, decoded, sheet_rows
from recsys_core.data.reader.unpacking import LONGEST_LINE, PARQUET, WORKBOOKS, check_size, unpacked
from recsys_core.data.reader.values import TEXT, as_text
from recsys_core.errors import InputError

BATCH = 20_000  # rows held as Python objects at one time


@contextmanager
def opened(source: object, options: Options) -> Iterator[pd.DataFrame]:
    """The table of a path or a frame. An error in reading or using it names the source."""
    try:
        if isinstance(source, str | Path):
            yield from_file(Path(source).expanduser(), options)
        else:
            yield from_frame(_frame(source), options)
    except InputError as error:
        name = source if isinstance(source, str | Path) else "the frame"
        raise InputError(f"{name}: {error}") from None


def _frame(source: object) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    try:
        return pa.table(source).to_pandas(integer_object_nulls=True)
    except TypeError, ValueError:
        raise InputError(
            f"a log is a path, a frame or a Log, not {type(source).__name__}"
        ) from None


def _described(
    table: pd.DataFrame, places: dict[str, int], names: list | None, width: int
) -> pd.DataFrame:
    left = [shown(names[k], 30) if names else f"column {k + 1}" for k in range(width)]
    left = [name for place, name in enumerate(left) if place not in places.values()]
    table.attrs = {
        "columns": {
            role: f"column {place + 1}" + (f", {shown(names[place])}" if names else "")
            for role, place in places.items()
        },
        "notes": [f"left {', '.join(left[:20])}{' and more' * (len(left) > 20)}"] * bool(left),
        "named": names is not None,
    }
    return table


def _json(text: str) -> pd.DataFrame:
    """JSON lines, or one array of objects. Fields that hold lists or objects are left out."""
    from pyarrow import json as arrow_json

    try:
        if text.lstrip().startswith("["):
            return pd.DataFrame(json.loads(text), dtype=object)
        reading = arrow_json.ReadOptions(block_size=LONGEST_LINE + 1)
        table = arrow_json.read_json(pa.BufferReader(text.encode()), reading)
    except (ValueError, pa.ArrowException) as error:
        raise InputError(f"this is not JSON with one object a row: {shown(error, 200)}") from None
    return _frame(table.select([f.name for f in table.schema if not pa.types.is_nested(f.type)]))


def _parquet(data: bytes) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_size(len(data), file.metadata.num_rows)
        return _frame(file.read())
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"this is not a readable Parquet file: {shown(error, 200)}") from None


def from_file(path: Path, options: Options) -> pd.DataFrame:
    try:
        suffix, data = unpacked(path)
    except OSError as error:
        raise InputError(error.strerror or shown(error)) from None
    if suffix in PARQUET:
        return from_frame(_parquet(data), options)
    if suffix in WORKBOOKS:
        return _from_rows(sheet_rows(data, options), options)
    text, data = decoded(data, options.encoding), b""
    if re.match(r'[\s\[]*\{\s*"', text):
        return from_frame(_json(text), options)
    file, text = TextFile(text, options), ""
    return _from_rows(file.rows(), options, file)


def from_frame(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    if options.items_only:
        return layouts.from_items(enumerate([list(frame), *frame.to_numpy(object).tolist()]), True)
    if options.layout == "matrix":
        return layouts.from_matrix(frame, np.arange(1, len(frame) + 1), options)
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)[[*frame.columns, *levels]]
    names, top = list(frame.columns), frame.head(HEAD).itertuples(index=False)
    head = [(row, list(map(as_text, cells))) for row, cells in enumerate(top, 1)]
    if len(frame) and names and names == list(range(len(names))):  # as `header=None` names them
        places = columns.by_order(head, len(names), options)
    else:
        places = columns.by_name(names, head, options)
    table = frame.iloc[:, list(places.values())].set_axis(list(places), axis=1)
    table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    table = table.explode("item").dropna(subset="item") if options.layout == "lists" else table
    return _described(table, places, names, len(names))


def _from_rows(rows: Iterator[Row], options: Options, file: TextFile | None = None) -> pd.DataFrame:
    if options.items_only:
        return layouts.from_items(row for row in rows if filled(row[1]))
    if options.layout == "lists":
        return layouts.from_lists(rows)
    if options.layout == "matrix":
        return layouts.from_matrix(*layouts.labelled(rows), options)
    head = list(islice((row for row in rows if filled(row[1])), HEAD))
    if not head:
        return pd.DataFrame({"user": [], "item": []})
    start, (first_line, first) = columns.header_place(head, options), head[0]
    if options.item is None and not columns.names_a_table(head[start or 0][1], options):
        layouts.refuse_other_layouts(head)
    if start is not None:
        header = head[start][1]
        places = columns.by_name(header, head[start + 1 :], options)
        columns.check_title(head[:start], head[start], places)
        width = max(filled(header), max(places.values()) + 1)
        return _body(head[start + 1 :], rows, places, width, head[start], True, options, file)

    # pandas heads unnamed columns with 0, 1, 2, and its index with a blank.
    indexed = int(not first[0].strip())
    numbered = first[indexed:] == list(map(str, range(len(first) - indexed))) and len(first) > 2
    below = head[numbered:] or head
    width = min(len(below[0][1]), max(filled(cells) for _, cells in below))
    shift = indexed * numbered * (options.user is None)
    places = columns.by_order([(n, cells[shift:]) for n, cells in below], width - shift, options)
    places = {role: place + shift for role, place in places.items()}
    table = _body(below, rows, places, width, below[0], False, options, file)
    if numbered and len(first) == 3 and not indexed and "0" in table["user"].array:
        raise InputError(
            f"line {first_line} may be a row or pandas' header; put a header such as "
            "user,item,rating in its place, or above it"
        )
    table.attrs["notes"] += [f"took line {first_line} for pandas' header"] * numbered
    return table


def _body(
    head: list[Row],
    rows: Iterator[Row],
    places: dict[str, int],
    width: int,
    first: Row,
    headed: bool,
    options: Options,
    file: TextFile | None,
) -> pd.DataFrame:
    """The `places` of `head` and then `rows`. `first` sets their width, and may be their header."""
    header = first[1] if headed else None
    most = len(header) if header else width
    if file and head and (grid := file.grid(head[0][0], width)) is not None:
        index = pd.RangeIndex(head[0][0], head[0][0] + len(grid), name="line")
        table = pd.DataFrame({role: pd.array(grid[k], TEXT) for role, k in places.items()}, index)
        skipped = ["", header[places["user"]].strip()] if header else [""]
        if not table["user"].str.strip().isin(skipped).any():  # or else, go row by row
            return _described(table, places, header, width)

    pick, rows = itemgetter(*places.values()), chain(head, rows)
    batches, bad = [], 0
    while True:
        lines: list[int] = []
        picked: list[str] = []
        line = None
        for line, cells in islice(rows, BATCH):
            if not "".join(cells).strip() or cells == header:  # joined files repeat the header
                continue
            if len(cells) != width and (len(cells) < width or filled(cells) > most):
                if not options.skip_bad_rows:
                    fitting = sum(len(other) == len(first[1]) for _, other in head) > len(head) / 2
                    raise InputError(
                        f"line {line} ({shown(', '.join(cells))}) has {len(cells)} fields where "
                        f"line {first[0]} has {width}{SKIP * fitting}"
                    )
                bad += 1
                continue
            lines.append(line)
            picked += pick(cells)
        text = pd.array(pa.array(picked, pa.large_string()), TEXT)
        batch = {role: text[k :: len(places)] for k, role in enumerate(places)}
        batches.append(
            pd.DataFrame(batch, pd.Index(pa.array(lines, pa.int64()).to_numpy(), name="line"))
        )
        if line is None:
            table = _described(pd.concat(batches), places, header, width)
            table.attrs["skipped"] = bad
            return table
