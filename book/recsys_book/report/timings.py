"""The records of `make bench`, as tables."""

import pandas as pd

from recsys_book.experiments.records import Store, checked


def read(name: str) -> tuple[pd.DataFrame, str]:
    """A record's rows, and the machine that made it."""
    path = Store.at().folders[0] / f"timings-{name}.json"
    record = checked(path.read_bytes(), str(path))
    return pd.DataFrame(record["rows"]), record["machine"]


def duels() -> pd.DataFrame:
    """Each of our rows beside its peer's."""
    rows = read("duels")[0]
    peers = rows[rows.ours == ""].set_index("duel").add_prefix("peer_")
    paired = rows[rows.ours != ""].join(peers, on="duel")
    return paired.astype({"same": bool}).assign(speedup=paired.peer_seconds / paired.seconds)


def duel_table(rows: pd.DataFrame) -> pd.DataFrame:
    def both(name: str, form: str) -> list[str]:
        return [
            f"{a:{form}} / {b:{form}}"
            for a, b in zip(rows[f"peer_{name}"], rows[name], strict=True)
        ]

    columns = {"Peer": rows.peer, "Ours": rows.ours, "Speed-up": rows.speedup}
    return pd.DataFrame(
        columns
        | {
            "Seconds": both("seconds", ".3g"),
            "Test score": both("score", ".4f"),
            "Peak GB": both("peak_gb", ".1f"),
        }
    )


def by_log(rows: pd.DataFrame, value: str = "seconds") -> pd.DataFrame:
    return rows.pivot_table(value, "job", "log", sort=False).rename_axis(index="Job", columns=None)
