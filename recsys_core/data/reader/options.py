"""What a user can state about a file, and how a message names it."""

from dataclasses import dataclass

from recsys_core.data.clock import Clock
from recsys_core.errors import InputError

SKIP = "; --skip-bad-rows (skip_bad_rows=) drops and counts such rows"


@dataclass(frozen=True)
class Options:
    """The arguments of `read_log`. `pairs` is for rows to predict, and `items_only` for ids."""

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    timestamp: str | int | None = None
    propensity: str | int | None = None
    separator: str | None = None
    date_format: str | None = None
    zone: str = "UTC"
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    scale: str | None = None
    unrated: str | float | None = None
    layout: str = "rows"
    skip_bad_rows: bool = False
    pairs: bool = False
    items_only: bool = False

    def __post_init__(self) -> None:
        Clock(zone=self.zone)  # refuses an unknown zone
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}")
        if self.layout not in ("rows", "lists", "matrix"):
            raise InputError(f"{option('layout')} is rows, lists or matrix, not {self.layout!r}")

    @property
    def columns(self) -> dict[str, str | int | None]:
        """The propensity comes before the rating, which might take a `propensity_score`."""
        roles = "user", "item", "propensity", "rating", "timestamp"
        return {role: getattr(self, role) for role in roles}


def option(name: str) -> str:
    """An option as the command line and Python spell it."""
    return f"--{name.replace('_', '-')} ({name}=)"


def shown(value: object, limit: int = 80) -> str:
    """A piece of the input, quoted, on one short line."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")
