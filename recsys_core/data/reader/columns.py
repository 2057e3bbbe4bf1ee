"""Which row is the header, and which column plays which role."""

import re
import unicodedata
from collections.abc import Sequence

from recsys_core.data.reader.options import Options, option, shown
from recsys_core.data.reader.values import MISSING, TRUTHS, is_number
from recsys_core.errors import InputError

Row = tuple[int, list[str]]  # a line number and its cells
HEAD = 100  # rows that decide the layout

# The usual names of each role, in tiers. An earlier tier wins; two names of one tier are ambiguous.
NAMES = {
    "user": (
        "userid",
        "user uid customerid reviewerid visitorid memberid",
        "username customer",
        "sessionid",
    ),
    "item": (
        "itemid",
        "item iid parentasin",
        "movieid productid recipeid videoid businessid bookid trackid songid artistid animeid "
        "gameid articleid venueid asin isbn",
        "movie product",
    ),
    "rating": ("rating", "ratings overall stars starrating bookrating", "score"),
    "timestamp": (
        "timestamp",
        "unixreviewtime unixtime datetime ts timestampms timems",
        "date time createdat ratedat eventtime reviewdate",
    ),
    "propensity": ("propensity", "propensities propensityscore loggedpropensity pscore"),
}
# Failing those, a word of the name may end like this, if the column's first cells suit the role.
WORDS = {
    "rating": ("ratings?|stars", "score", "click(ed|s)?", r"\blabel|liked"),
    "timestamp": (r"timestamp|datetime|\bts", r"time|date|\bat"),
}
# With such a word, a name describes the user or the item, and not their meeting.
ATTRIBUTE = r"\b(avg|average|mean|total|num|birth|release|publication|signup)|count\b|\bid\b"

NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
TIME = re.compile(r"\d{8,}([.,]\d+)?|(\d+[-/. ]\w+[-/. ]|[A-Za-z]+\.? \d+, )\d+.*")
AMAZON_ITEM_FIRST = re.compile(r"(B[0-9A-Z]{9}|\d{9}[\dX]) A[0-9A-Z]{7,}")


def _key(name: object) -> str:
    """A column's name without case, punctuation or RecBole's type."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r":(token|float)\s*$|[\W_]", "", text)


def named(role: str, names: Sequence[object], options: Options) -> list[int]:
    """The columns that have the name given for `role`, or else one of its usual names."""
    keys = [_key(name) for name in names]
    given = options.columns[role]
    if given is None or _position(given) is not None:
        tiers = [tier.split() for tier in NAMES[role]]
    elif given in names:
        return [place for place, name in enumerate(names) if name == given]
    else:
        tiers = [[_key(given)]]
    found = ([place for place, key in enumerate(keys) if key and key in tier] for tier in tiers)
    return next(filter(None, found), [])


def _by_word(role: str, names: Sequence[object], head: list[Row], taken: set[int]) -> list[int]:
    """The columns with a word of `role` in their name, such as `order_date` or `Rating (1-5)`."""

    def suits(place: int) -> bool:
        cells = {row[place].strip() for _, row in head if place < len(row)} - {*MISSING}
        if role == "timestamp":
            return bool(cells) and sum(map(bool, map(TIME.fullmatch, cells))) > len(cells) / 2
        numbers = [cell for cell in cells if is_number(cell) or cell.lower() in TRUTHS]
        return len(numbers) > len(cells) / 2 and not any(map(TIME.fullmatch, numbers))

    spaced = (re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold() for name in names)
    words = [" ".join(re.findall(r"[^\W\d_]+", name)) for name in spaced]
    free = [k for k, own in enumerate(words) if k not in taken and not re.search(ATTRIBUTE, own)]
    found = (
        [k for k in free if re.search(rf"({tier})\b", words[k]) and suits(k)]
        for tier in WORDS[role]
    )
    return next(filter(None, found), [])


def _position(given: str | int | None) -> int | None:
    return int(str(given)) - 1 if str(given).isdecimal() else None


def _left_out(role: str, options: Options) -> bool:
    if role in ("rating", "propensity") and options.pairs:
        return True
    return role not in ("user", "item") and options.columns[role] == "none"


def _positions(width: int, options: Options) -> dict[str, int]:
    """The roles that the options give by position."""
    places = {}
    for role, given in options.columns.items():
        if (place := _position(given)) is not None:
            if not 0 <= place < width:
                raise InputError(f"{option(role)} is {given}, but the columns are 1 to {width}")
            places[role] = place
    return places


def _kept(places: dict[str, int], options: Options) -> dict[str, int]:
    kept = {role: place for role, place in places.items() if not _left_out(role, options)}
    for role, place in kept.items():
        if others := [other for other in kept if other != role and kept[other] == place]:
            raise InputError(
                f"column {place + 1} is both the {role} and the {others[0]}; "
                f"set {option(role)} and {option(others[0])} apart"
            )
    return kept


def names_a_table(cells: list[str], options: Options) -> bool:
    """Whether a header names a role other than the user, which a matrix may name too."""
    return any(named(role, cells, options) for role in NAMES if role != "user")


def header_place(head: list[Row], options: Options) -> int | None:
    """The first row that names the user and the item, or else any role, above all numbers."""
    for place, (_, cells) in enumerate(head):
        if named("user", cells, options) and named("item", cells, options):
            return place
    for place, (_, cells) in enumerate(head):
        if any(NUMBER.fullmatch(cell.strip()) for cell in cells):
            break
        if len(cells) > 1 and any(named(role, cells, options) for role in NAMES):
            return place
    return None


def check_title(title: list[Row], header: Row, places: dict[str, int]) -> None:
    """Refuse a row above the header that could be an interaction."""
    for line, cells in title:
        used = [cells[place].strip() for place in places.values() if place < len(cells)]
        if len(cells) == len(header[1]) and all(used) and any(map(NUMBER.fullmatch, used)):
            raise InputError(f"line {line} looks like data, but the header is on line {header[0]}")


def by_name(names: Sequence[object], head: list[Row], options: Options) -> dict[str, int]:
    """The column of each role, under a header. `head` holds the first rows below it."""
    places = _positions(len(names), options)
    for role, given in options.columns.items():
        if role in places or _left_out(role, options):
            continue
        found = named(role, names, options)
        if not found and given is None and role in WORDS:
            found = _by_word(role, names, head, {*places.values()})
        if len(found) > 1:
            rivals = " and ".join(shown(names[place]) for place in found)
            raise InputError(f"{rivals} could each be the {role}; choose with {option(role)}")
        if found:
            places[role] = found[0]
        elif given is not None or role in ("user", "item"):
            raise InputError(
                f"no {role if given is None else shown(given)} column among "
                f"{shown(', '.join(map(str, names)), 200)}; "
                f"give its name or position with {option(role)}"
            )
    return _kept(places, options)


def by_order(head: list[Row], width: int, options: Options) -> dict[str, int]:
    """The column of each role, without a header: user, item, rating, time, unless given."""
    line, first = head[0]
    where = f"line {line} ({shown(', '.join(first))})"
    if width < 2:
        alone = all(len(cells) < 2 for _, cells in head)
        remedy = f"give {option('separator')}" if alone else "every row needs both"
        raise InputError(f"{where} has one field, not a user and an item; {remedy}")
    for role, given in options.columns.items():
        if given is not None and _position(given) is None and not _left_out(role, options):
            raise InputError(f"{option(role)} is {shown(given)}, but no header has that name")
    places = _positions(width, options)
    columns = [[cells[k].strip() for _, cells in head if len(cells) > k] for k in range(width)]
    if {"user", "item"} <= places.keys():  # the order is not the usual one, so nothing is guessed
        return _kept(places, options)
    ask = f"with {option('user')} and {option('item')}"
    if _looks_like_header(columns):
        raise InputError(f"{where} looks like a header without the usual names; give them {ask}")
    width -= "propensity" in places  # the other columns are guessed as if it were absent
    if width > 4:
        raise InputError(f"{where} has {width} fields and there is no header; give positions {ask}")
    if not places and width > 2 and not options.pairs and _rating_is_second(*columns[1:3]):
        raise InputError(
            "there is no header, and column 2 looks more like a rating than column 3; "
            f"give its position with {option('rating')}"
        )
    free = [place for place in range(len(columns)) if place not in places.values()]
    order = ["user", "item", "rating", "timestamp"]
    if all(AMAZON_ITEM_FIRST.fullmatch(" ".join(cells[:2])) for _, cells in head):
        order[:2] = "item", "user"
    if width == 3 and "rating" not in places:
        last = [cell for cell in columns[free[-1]] if cell] if free else []
        if options.pairs or "timestamp" in places or all(map(TIME.fullmatch, last)):
            order.remove("rating")
    places |= zip([role for role in order if role not in places], free, strict=False)
    if not {"user", "item"} <= places.keys():
        raise InputError(f"{where} has too few fields for the columns given")
    return _kept(places, options)


def _looks_like_header(columns: list[list[str]]) -> bool:
    """Whether the first row has no number, and words above a column of numbers or codes."""

    def numeric(cell: str) -> int:
        return bool(NUMBER.fullmatch(cell)) + any(map(str.isdigit, cell))

    return all(numeric(top) < 2 for top, *_ in columns) and any(
        top and below and numeric(top) < min(map(numeric, below)) for top, *below in columns
    )


def _rating_is_second(second: list[str], third: list[str]) -> bool:
    """Whether the second column stays on a scale up to 5, and the third goes beyond 100."""
    if not all(map(NUMBER.fullmatch, second + third)) or all(map(TIME.fullmatch, third)):
        return False
    tops = [max(abs(float(cell.replace(",", "."))) for cell in cells) for cells in (second, third)]
    return tops[0] <= 5 and tops[1] > 100
