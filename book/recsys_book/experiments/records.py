"""Measured records: one JSON object a line, sorted by key, in one file for each split."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock

from recsys_core.errors import RecordError
from recsys_core.files import atomic

FORMAT = 1
Record = dict[str, Any]
Shard = dict[str, dict[str, Record]]  # by key, then by the variant of the data


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def rounded(value: Any) -> Any:
    """Plain numbers and lists, to six significant digits. Whole numbers stay whole."""
    if isinstance(value, dict):
        return {name: rounded(part) for name, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [rounded(part) for part in value]
    if isinstance(value, int | float | np.number):
        return int(value) if float(value).is_integer() else float(f"{value:.6g}")
    return value


def sealed(record: Record) -> Record:
    body = {name: value for name, value in record.items() if name != "digest"}
    return body | {"digest": digest(body)}


def frozen() -> bool:
    """Whether `RECSYS_FROZEN` allows committed records only, as under `make book`."""
    return bool(os.environ.get("RECSYS_FROZEN"))


def home() -> Path:
    """The repository, if the package is installed from one in place; or else the working folder."""
    checkout = Path(__file__).resolve().parents[3]
    return checkout if (checkout / "_toc.yml").exists() else Path.cwd()


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.exists() else []


def checked(text: bytes, where: str) -> Record:
    """Parse a sealed record, and refuse one that was changed or is from a later release."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        record = json.loads(text)
        if record.get("format", FORMAT) > FORMAT:
            raise RecordError(f"{where} has record format {record['format']}; upgrade to read it")
        if record == sealed(record):
            return record
    raise RecordError(
        f"{where}: this record was altered or damaged; restore it, or delete it and measure again"
    )


def _read(path: Path) -> Shard:
    shard: Shard = {}
    for number, line in enumerate(_lines(path), 1):
        record = checked(line, f"{path}, line {number}")
        shard.setdefault(record["key"], {})[record["variant"]] = record
    return shard


def _write(path: Path, lines: list[bytes]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(b"\n".join(sorted(lines)) + b"\n")


class Store:
    """Reads every folder, later ones first, and writes to the last."""

    def __init__(self, *folders: Path) -> None:
        self.folders = folders
        self._shards: dict[Path, Shard] = {}

    @classmethod
    def at(cls, results: str | Path | None = None) -> Self:
        """The folder `results` alone; by default the committed records under an ignored overlay."""
        if results not in (None, ""):
            return cls(Path(str(results)).expanduser())  # papermill reads 2024 as a number
        return cls(home() / "results", *([] if frozen() else [home() / ".recsys" / "results"]))

    def _shard(self, path: Path) -> Shard:
        if path not in self._shards:
            self._shards[path] = _read(path)
        return self._shards[path]

    def find(self, shard: str, key: str) -> dict[str, Record]:
        """The records of one key, by variant."""
        found: dict[str, Record] = {}
        for folder in self.folders:
            found |= self._shard(folder / f"{shard}.jsonl").get(key, {})
        return found

    def __iter__(self) -> Iterator[Record]:
        paths = [path for folder in self.folders for path in folder.glob("*.jsonl")]
        for name in sorted({path.stem for path in paths}):
            for key in sorted({key for p in paths if p.stem == name for key in self._shard(p)}):
                yield from self.find(name, key).values()

    def _lock(self) -> FileLock:
        self.folders[-1].mkdir(parents=True, exist_ok=True)
        return FileLock(self.folders[-1] / "records.lock")

    def add(self, shard: str, record: Record) -> None:
        path = self.folders[-1] / f"{shard}.jsonl"
        with self._lock():
            self._shard(path).setdefault(record["key"], {})[record["variant"]] = record
            line = json.dumps(record, separators=(",", ":")).encode()
            head = line[: line.index(b',"spec":')]  # the key, the format and the variant
            _write(path, [*(old for old in _lines(path) if not old.startswith(head)), line])

    def remove(self, shards: Iterable[str], unwanted: Callable[[Record], bool]) -> int:
        """Delete such records from these shards of the folder that is written to. Count them."""
        removed = 0
        with self._lock():
            for path in (self.folders[-1] / f"{shard}.jsonl" for shard in shards):
                lines = _lines(path)
                kept = [line for line in lines if not unwanted(json.loads(line))]
                if len(kept) < len(lines):
                    removed += len(lines) - len(kept)
                    _write(path, kept) if kept else path.unlink()
        self._shards.clear()
        return removed
