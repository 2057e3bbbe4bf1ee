"""A claim, and the rules that turn measurements into its verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

HOLDS, PARTLY, FAILS, OPEN = "holds", "holds in part", "does not hold", "not decidable on our data"
MOST, FEW = 0.75, 0.25  # shares of a claim's cases
CLOSE = 0.02  # a measured figure within this share of a printed one agrees with it
ROUNDING = 0.05  # percentage points


class Finding(NamedTuple):
    measured: str
    verdict: str


@dataclass(frozen=True)
class Claim:
    """`source` is where the paper makes it, and `link` the chapter with the evidence."""

    anchor: str
    source: str
    claim: str
    finding: Finding
    evidence: str
    link: str


def counted(cases: Iterable[bool], what: str, more: str = "") -> Finding:
    """Holds in at least three quarters of its cases; does not in under a quarter."""
    if not (met := [bool(case) for case in cases]):
        return Finding("There is no such case among these records.", OPEN)
    share = sum(met) / len(met)
    verdict = HOLDS if share >= MOST else PARTLY if share >= FEW else FAILS
    return Finding(f"{sum(met)} of {len(met)} {what}. {more}".strip(), verdict)


def recomputed(printed: Iterable[float], found: Iterable[float], what: str) -> Finding:
    """Arithmetic holds only if every figure agrees up to rounding."""
    pairs = list(zip(printed, found, strict=True))
    wrong = [f"{old:.2f} comes to {new:.2f}" for old, new in pairs if abs(old - new) > ROUNDING]
    verdict = HOLDS if not wrong else PARTLY if len(wrong) < len(pairs) else FAILS
    text = f"{len(pairs) - len(wrong)} of {len(pairs)} {what} agree"
    return Finding(text + (f": {'; '.join(wrong)}." if wrong else "."), verdict)
