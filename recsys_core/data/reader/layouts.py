"""Tables without a row for each pair: users' lists, users x items matrices, and bare items."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd

from recsys_core.data.reader import values
from recsys_core.data.reader.columns import HEAD, Row, named
from recsys_core.data.reader.options import Options, shown
from recsys_core.data.reader.unpacking import check_size
from recsys_core.errors import InputError

WIDE = 10  # columns, from which a table of numbers may be a matrix


def filled(cells: list[str]) -> int:
    """The number of cells up to the last one that is not blank."""
    return max((count for count, cell in enumerate(cells, 1) if cell.strip()), default=0)


def refuse_other_layouts(head: list[Row]) -> None:
    """Name the layout of a file that has no usual header, if its lines are users."""
    body = [cells[1:] for _, cells in head[1:]]  # the first row and column may be ids
    cells = Counter(cell.strip() for cell in chain(*body))
    widths = Counter(filled(cells) for _, cells in head)
    if (
        len({len(row) for row in body}) == 1
        and len(body[0]) >= WIDE - 1
        and all(values.is_number(cell) or cell in values.MISSING for cell in cells)
        and max(cells.values()) >= cells.total() / 5
    ):
        raise InputError(
            "this looks like a matrix of users x items; give --layout matrix (layout=). If it "
            "is a table, give it a header with the usual names"
        )
    numbers = [[values.is_number(cell) for cell in row if cell] for _, row in head]
    headed = not any(numbers[0]) and any(chain(*numbers))
    ragged = len(widths) > 2 and max(widths.values()) < 0.8 * len(head)
    long = min(widths) >= WIDE and all(map(str.isdecimal, cells)) and all(numbers[0])
    distinct = all(len(set(row)) >= 0.8 * filled(row) - 1 for row in body)
    if (ragged or long) and distinct and not headed:
        raise InputError(
            "each line looks like a user and then their items; give --layout lists (layout=). "
            "If it is a table, give it a header with the usual names"
        )


def _table(line: np.ndarray, source: str, **roles: object) -> pd.DataFrame:
    table = pd.DataFrame(roles).set_axis(pd.Index(line, name="line"))
    table.attrs = {"columns": dict.fromkeys(roles, source), "notes": []}
    return table


def from_lists(rows: Iterable[Row]) -> pd.DataFrame:
    """Each line is a user and then their items."""
    lines, users, counts, items = [], [], [], []
    for line, (user, *own) in (row for row in rows if row[1]):
        own = [item for item in own if item.strip()]
        lines.append(line)
        users.append(user)
        counts.append(len(own))
        items += own
    place = np.repeat(np.arange(len(lines)), np.array(counts, int))
    user_ids, item_ids = (pd.array(ids, values.TEXT) for ids in (users, items))
    return _table(np.array(lines, int)[place], "lists", user=user_ids[place], item=item_ids)


def from_matrix(matrix: pd.DataFrame, lines: np.ndarray, options: Options) -> pd.DataFrame:
    """A row for each user and a column for each item. Blanks and the unrated mark are no rows."""
    check_size(0, matrix.size // 2)
    cells = pd.Series(matrix.to_numpy().ravel(), np.repeat(lines, matrix.shape[1]), name="rating")
    cells = cells.rename_axis("line")
    blank = values.texts(cells).isin(values.MISSING).to_numpy(bool)
    if options.unrated is not None or not blank.any():  # beside blanks, a 0 is a rating
        blank = blank | values.is_mark(cells, options.unrated or 0, options.decimal)
    rated = ~blank.reshape(matrix.shape)
    first = values.numbers(matrix.iloc[:, 0], options.decimal)
    if matrix.shape[1] >= WIDE and (first == rated[:, 1:].sum(axis=1)).all():
        rated[:, 0] = False  # it counts each user's ratings, as in Jester's files
    user, item = np.nonzero(rated)
    ids = {"user": matrix.index[user], "item": matrix.columns[item]}
    return _table(lines[user], "matrix", **ids, rating=cells.to_numpy()[rated.ravel()])


def labelled(rows: Iterable[Row]) -> tuple[pd.DataFrame, np.ndarray]:
    """A file's matrix, and its rows' lines. Ids are in the margins, or else count from 0."""
    rows = [row for row in rows if len(row[1]) > 1]  # a row of blanks is a user with no rating
    if (top := next((place for place, row in enumerate(rows) if filled(row[1])), None)) is None:
        raise InputError("there are no rows")
    first_line, first = rows[top]
    for line, cells in rows:
        if len(cells) != len(first):
            raise InputError(
                f"line {line} ({shown(', '.join(cells))}) has {len(cells)} fields where line "
                f"{first_line} has {len(first)}; a matrix has as many in each"
            )
    matrix = pd.DataFrame([cells for _, cells in rows], dtype=object)
    lines = np.array([line for line, _ in rows])
    names = [cell.strip() for cell in first[1:]]
    if not (all(names) and len(set(names)) == len(names) and not values.is_number(first[0])):
        return matrix, lines
    return matrix.iloc[top + 1 :].set_index(0).set_axis(names, axis=1), lines[top + 1 :]


def from_items(rows: Iterable[Row], headed: bool = False) -> pd.DataFrame:
    """The column under a usual name for items, or else the only one."""
    lines = list(rows)
    headers = ((n, named("item", cells, Options())) for n, (_, cells) in enumerate(lines[:HEAD]))
    start, places = next((header for header in headers if header[1]), (int(headed) - 1, []))
    body = lines[start + 1 :]
    if len(places) > 1 or not places and any(filled([*map(str, row)]) > 1 for _, row in body):
        raise InputError("give one id a line, or head one column with the name item")
    place = places[0] if places else 0
    ids = {line: cells[place] if place < len(cells) else "" for line, cells in body}
    return pd.DataFrame({"item": pd.Series(ids, dtype=object)}).rename_axis("line")
