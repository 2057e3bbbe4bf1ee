"""A user's own log, from a file or a frame."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.data.log import Log
from recsys_core.data.meaning import Meaning, stray_times
from recsys_core.data.reader import tables, times, values
from recsys_core.data.reader.options import SKIP, Options, option
from recsys_core.data.reader.ratings import ratings
from recsys_core.errors import InputError

type LogSource = str | Path | pd.DataFrame | pa.Table | Log
MIN_SAMPLE = 10


def read_log(
    source: LogSource,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    timestamp: str | int | None = None,
    propensity: str | int | None = None,
    separator: str | None = None,
    date_format: str | None = None,
    zone: str = "UTC",
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    scale: str | None = None,
    unrated: str | float | None = None,
    layout: str = "rows",
    skip_bad_rows: bool = False,
) -> Log:
    """Read interactions from a file or any frame that Arrow can take, and decide their meaning.

    A repeated (user, item) pair keeps its latest row. A bad row or an ambiguity raises
    `InputError`. Every option is needed only where a message asks for it.

    Args:
        user, item, rating, timestamp, propensity: a column's name, or its position counted from 1.
            "none" leaves out one of the last three.
        separator: the text between fields, or "tab" or "space".
        date_format: a `strptime` pattern such as "%d/%m/%Y", or what a number counts:
            "s", "ms", "us", "ns" or "excel".
        zone: the zone of times that are written without one.
        decimal: the decimal mark, "." or ",".
        encoding: the encoding of a text file that is not in Unicode.
        sheet: the name of a workbook's sheet.
        scale: such as "1..5". The values are then ratings, and one outside it is a bad row.
        unrated: the value that means "seen, not rated"; in a matrix, "not seen".
        layout: "rows", "lists" (a user, then their items) or "matrix" (users x items).
        skip_bad_rows: whether to drop and count bad rows, and not stop at them.
    """
    stated = dict(locals())
    return _read(stated.pop("source"), Options(**stated)).without_repeats()


def read_held_out(source: LogSource, meaning: Meaning, **options: Any) -> Log:
    """Read more rows of a log, with the options of `read_log`. They have that log's `meaning`."""
    return _read(source, Options(**options), meaning).without_repeats()


def read_sample(source: LogSource, meaning: Meaning, **options: Any) -> Log:
    """Read rated rows whose items were drawn at random, with the options of `read_log`."""
    sample = read_held_out(source, meaning, **options | {"propensity": "none"}).rated()
    if sample.rating is None or len(sample) < MIN_SAMPLE:
        raise InputError(f"a randomised sample needs at least {MIN_SAMPLE} rows with ratings")
    return replace(sample, propensity=None)


def read_time(at: object, zone: str) -> Log:
    """One row that has this time, and no known user or item."""
    try:
        return read_pairs(pd.DataFrame({"user": ["-"], "item": "-", "timestamp": [at]}), zone=zone)
    except InputError:
        raise InputError(f"--at (at=) takes a time such as 2024-01-31, not {at!r}") from None


def read_pairs(source: LogSource, **options: Any) -> Log:
    """Read (user, item[, time]) rows to predict, with the options of `read_log`.

    Every row is kept, in order; there may be none. Ratings are ignored. Without a header, the
    last of three or four columns is the time.
    """
    return replace(_read(source, Options(**options, pairs=True)), rating=None)


def _read(source: LogSource, options: Options, decided: Meaning | None = None) -> Log:
    if isinstance(source, Log):
        return source
    with tables.opened(source, options) as table:
        while True:  # each pass drops the rows that are bad in one way
            try:
                log = _log(table, options, decided)
                return replace(log, originals=None) if isinstance(source, str | Path) else log
            except values.BadRows as error:
                if error.rows.all():
                    raise
                if not options.skip_bad_rows:
                    raise InputError(f"{error}{SKIP}") from None
                table = table[~error.rows]
                table.attrs["skipped"] = table.attrs.get("skipped", 0) + int(error.rows.sum())


def _log(table: pd.DataFrame, options: Options, decided: Meaning | None) -> Log:
    if not len(table) and not options.pairs:
        raise InputError("there are no rows")
    about, notes = table.attrs, list(table.attrs.get("notes", ()))
    seconds = times.seconds(table["timestamp"], options) if "timestamp" in table else None
    rating, meaning = None, decided or Meaning()
    if not options.pairs:
        if "rating" in table:
            rating, meaning = ratings(table["rating"], options, about.get("named", False), decided)
        notes.append(str(meaning))
        if rating is not None and (unrated := np.isnan(rating).sum()):
            notes.append(f"{unrated:,} rows are seen and not rated")
        if seconds is not None and (far := stray_times(seconds)).any():
            seconds[far] = np.nan
            notes.append(f"{values.first_of(table['timestamp'], far)} is a stray, and is ignored")
        seconds = None if seconds is None or np.isnan(seconds).all() else seconds
    propensity = None
    if "propensity" in table:
        propensity = values.numbers(table["propensity"], options.decimal)
        bad = ~((propensity > 0) & (propensity <= 1))
        remedy = f"; {option('propensity')} takes another column, or none" * bool(bad.all())
        values.refuse(table["propensity"], bad, f"is not above 0 and at most 1{remedy}")
    user, user_ids, users = values.ids(table["user"])
    item, item_ids, items = values.ids(table["item"])
    if skipped := about.get("skipped"):
        notes.append(f"dropped {skipped:,} bad rows")
    return Log(
        *(user_ids, item_ids, user, item, rating, seconds),
        columns=about.get("columns", {}),
        meaning=meaning,
        notes=tuple(notes),
        originals=(users, items),
        propensity=propensity,
    )
