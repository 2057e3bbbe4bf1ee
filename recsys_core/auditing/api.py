"""`audit`, for a user's own files."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import matplotlib

from recsys_core.auditing.findings import Findings
from recsys_core.auditing.html import html_page
from recsys_core.auditing.measure import measure
from recsys_core.auditing.page import blocks
from recsys_core.auditing.theme import use_theme
from recsys_core.data.reading import LogSource, read_held_out, read_log, read_sample
from recsys_core.data.side_tables import TableSource, read_groups, read_lists
from recsys_core.errors import InputError
from recsys_core.files import atomic
from recsys_core.settings import check_seed


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Findings):
    """What `audit` found. Printing it gives the findings."""

    def __repr__(self) -> str:
        return "\n".join(f"- {sentence}" for sentence in self.sentences())

    def save(self, path: str | Path, title: str = "Audit of a log") -> None:
        """Write one HTML page that opens offline."""
        with matplotlib.rc_context(), atomic(Path(path).expanduser()) as scratch:
            use_theme()
            scratch.write_text(html_page(title, blocks(self)), "utf-8")


def audit(
    log: LogSource,
    methods: str | Sequence[str] = (),
    *,
    held_out: LogSource | None = None,
    randomised: LogSource | None = None,
    recommendations: TableSource | None = None,
    user_groups: TableSource | None = None,
    item_groups: TableSource | None = None,
    user_attribute: str | None = None,
    item_attribute: str | None = None,
    threshold: float | None = None,
    k: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Find whom recommenders fail on a log, and whether debiasing helps its ratings.

    Args:
        methods: rankers or rating models to add to the usual ones, by name.
        held_out: test rows, in place of the latest tenth of the log and a random fifth.
        randomised: rated rows whose items were drawn at random, which give the debiased errors.
        recommendations: a table of user, rank and item that was made from the log alone.
        user_groups, item_groups: tables of ids with an attribute to group by.
        user_attribute, item_attribute: that attribute's column, if the table has several.
        threshold: the least rating of a positive; by default 60% up the scale.
        k: the length of the lists: 20, or that of `recommendations` if they are shorter.
    """
    check_seed(seed)
    if k is not None and not (isinstance(k, Integral) and k >= 1):
        raise InputError(f"k must be one whole number of at least 1, not {k!r}")
    if recommendations is not None and held_out is None:
        raise InputError(
            "recommendations need the rows that they should find: --held-out (held_out=)"
        )
    attributes = {}
    for side, table, column in (
        ("user", user_groups, user_attribute),
        ("item", item_groups, item_attribute),
    ):
        if table is not None:
            attributes[side] = read_groups(table, side, column)
        elif column:
            raise InputError(
                f"the attribute {column!r} needs its table: --{side}-groups ({side}_groups=)"
            )
    found = measure(
        rows := read_log(log),
        [methods] if isinstance(methods, str) else methods,
        None if held_out is None else read_held_out(held_out, rows.meaning),
        None if recommendations is None else read_lists(recommendations),
        attributes,
        threshold,
        k,
        seed,
        progress,
        None if randomised is None else read_sample(randomised, rows.meaning),
    )
    return Audit(found["about"], found["arrays"])
