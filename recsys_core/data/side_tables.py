"""Tables that come with a log: lists made elsewhere, candidates, and attributes of ids."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from recsys_core.data.reader import tables, values
from recsys_core.data.reader.options import Options, option
from recsys_core.errors import InputError

type TableSource = str | Path | pd.DataFrame
type ItemSource = TableSource | Iterable[object]


@contextmanager
def _table(source: TableSource, **columns: str | int | bool | None) -> Iterator[pd.DataFrame]:
    roles: dict[str, Any] = {"rating": "none", "timestamp": "none"} | columns
    try:
        with tables.opened(source, Options(**roles)) as table:
            if not len(table):
                raise InputError("there are no rows")
            yield table
    except InputError as error:  # the options for reading belong to the log, and cannot help here
        advice = "; this table takes no options, so save it as UTF-8 with the usual column names"
        raise InputError(re.sub(r";[^;]* --.*", advice, str(error))) from None


def _ids(column: pd.Series) -> pd.Index:
    codes, names, _ = values.ids(column)
    return names[codes]


def read_lists(source: TableSource) -> pd.DataFrame:
    """User, rank and item, under a header."""
    with _table(source, rating="rank") as table:
        rank = values.numbers(column := table["rating"].rename("rank"), None)
        values.refuse(column, pd.isna(rank), "is not a number")
        return pd.DataFrame(
            {"user": _ids(table["user"]), "rank": rank, "item": _ids(table["item"])}
        )


def read_items(source: ItemSource) -> pd.Index:
    """Distinct item ids: as they are given, or from a table's item column or its only one."""
    if not isinstance(source, str | Path | pd.DataFrame):
        source = pd.DataFrame({"item": pd.Series(list(source), dtype=object)})
    with _table(source, items_only=True) as table:
        return values.ids(table["item"])[1]


def read_groups(source: TableSource, side: str, column: str | None = None) -> pd.Series:
    """An attribute by id: `column`, or the only other. The ids of `side` are found as in a log."""
    other = "item" if side == "user" else "user"
    with _table(source, **{other: column or 2}) as table:
        several = table.attrs["notes"] if column is None else []
        groups = pd.Series(values.texts(table[other]).to_numpy(), _ids(table[side]))
        first = groups.groupby(level=0, sort=False).transform("first")
        values.refuse(table[side], (groups != first).to_numpy(), "has two different attributes")
    if several:
        names = (
            f"{table.attrs['columns'][other].partition(', ')[2]}, {several[0].partition(' ')[2]}"
        )
        raise InputError(f"choose one of {names} with {option(side + '_attribute')}")
    return groups[~groups.index.duplicated() & (groups != "")]
