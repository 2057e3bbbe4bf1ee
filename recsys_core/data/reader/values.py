"""Ids and numbers from raw columns. A column's name is its role; its index numbers its lines."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_float_dtype, is_integer_dtype, is_numeric_dtype

from recsys_core.arrays import Codes, Doubles
from recsys_core.data.reader.options import option, shown
from recsys_core.errors import InputError

TEXT = pd.StringDtype("pyarrow")
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
ROUNDED = r"-?\d[.,]\d+[eE]\+(0[7-9]|[1-9]\d)"  # a long id after a spreadsheet or a float
MISSING = ("", "NA", "NaN", "nan", "NaT", "NULL", "null")
TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


class BadRows(InputError):
    """Some rows cannot be used, and a reader may be asked to skip them. `rows` is their mask."""

    rows: NDArray[np.bool_]


def first_of(column: pd.Series, bad: NDArray[np.bool_] | pd.Series) -> str:
    """The line and value of the first of these rows, and their count, to begin a message."""
    rows = np.flatnonzero(np.asarray(bad, bool))
    count = f" (first of {len(rows):,} such rows)" if len(rows) > 1 else ""
    value = shown(as_text(column.iloc[rows[0]]))
    return f"{column.index.name} {column.index[rows[0]]}{count}: the {column.name} {value}"


def refuse(column: pd.Series, bad: NDArray[np.bool_] | pd.Series, problem: str) -> None:
    """Raise if any row is bad."""
    if np.any(bad):
        error = BadRows(f"{first_of(column, bad)} {problem}")
        error.rows = np.asarray(bad, bool)
        raise error


def ask(column: pd.Series, doubtful: NDArray[np.bool_] | pd.Series, question: str) -> None:
    """Raise if any row has two readings. Skipping it would not settle that."""
    if np.any(doubtful):
        raise InputError(f"{first_of(column, doubtful)} {question}")


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell.strip().replace(",", ".")))


def as_text(cell: object, exact_below: float = 2.0**53) -> str:
    """A cell as it would be typed. A float too large to hold every digit keeps its exponent."""
    if isinstance(cell, float | np.floating):
        if abs(float(cell)) >= exact_below:
            return f"{cell:.16e}"
        if float(cell).is_integer():
            return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if pd.isna(cell) is True else str(cell)


def texts(column: pd.Series) -> pd.Series:
    """A column as text without surrounding spaces; a missing value is empty."""
    if is_float_dtype(column):
        limit = 2.0**24 if column.dtype in ("float32", "Float32") else 2.0**53
        column = column.astype(object).map(lambda cell: as_text(cell, limit))
    elif not (is_integer_dtype(column) or isinstance(column.dtype, pd.StringDtype)):
        column = column.astype(object).map(as_text)
    return column.astype(TEXT).fillna("").str.strip()


def ids(column: pd.Series) -> tuple[Codes, pd.Index, pd.Index]:
    """Each row's code; and the ids in order of first appearance, as text and as they were given."""
    try:
        raw_codes, raw = pd.factorize(column, use_na_sentinel=False)
    except TypeError, NotImplementedError:
        raise InputError(f"the {column.name} column holds lists, not one id a row") from None
    text = texts(pd.Series(raw))
    refuse(column, (text == "").to_numpy(bool)[raw_codes], "is blank")
    rounded = text.str.fullmatch(ROUNDED).to_numpy(bool)[raw_codes]
    refuse(column, rounded, "is a long id that has lost digits; store the column as text")
    codes, names = pd.factorize(text)  # 196, 196.0 and "196" are one id
    given = pd.Index(np.asarray(raw)).infer_objects() if raw.dtype in (object, "category") else raw
    given = given if len(names) == len(raw) else given[np.unique(codes, return_index=True)[1]]
    return codes.astype(np.int32)[raw_codes], pd.Index(names).astype(str), given


def numbers(column: pd.Series, decimal: str | None) -> Doubles:
    """A column's numbers, with NaN for anything else."""
    if is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan, copy=True)
    text = texts(column)
    plain = text.str.fullmatch(NUMBER)
    if decimal or not plain.all():
        text = text.str.replace("\N{MINUS SIGN}", "-").str.lower().replace(TRUTHS)
        text = _with_point(text, decimal or _decimal_mark(text))
        plain = text.str.fullmatch(NUMBER)
    return (
        text.where(plain)
        .astype("float64[pyarrow]")
        .to_numpy(np.float64, na_value=np.nan, copy=True)
    )


def _decimal_mark(text: pd.Series) -> str:
    """The decimal mark, where the column leaves no doubt."""
    comma, point = (text.str.fullmatch(rf"[-+]?[\d.,]*[{mark}][\d.,]+") for mark in ",.")
    for thousands, decimal in (".,", ",."):  # only a thousands mark comes twice
        if text.str.fullmatch(rf"[-+]?\d{{1,3}}([{thousands}]\d{{3}}){{2,}}").mean() > 0.5:
            return decimal
    if not comma.any():
        return "."
    if point.any() or text[comma].str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+").all():
        ask(text, comma, f"may have a decimal or a thousands comma; give {option('decimal')}")
    return ","


def _with_point(text: pd.Series, decimal: str) -> pd.Series:
    """Numbers respelled with a decimal point and without thousands marks."""
    mark = "." if decimal == "," else ","
    grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?")
    text = text.mask(grouped, text.str.replace(mark, ""))
    return text.mask(text.str.contains(mark, regex=False), "").str.replace(decimal, ".")


def is_mark(column: pd.Series, mark: str | float, decimal: str | None) -> NDArray[np.bool_]:
    """Whether each cell is this number, or this text. The mark "blank" is any missing value."""
    if is_number(text := str(mark).strip()):
        return numbers(column, decimal) == float(text.replace(",", "."))
    return texts(column).isin(MISSING if text in ("", "blank") else [text]).to_numpy(bool)
