"""Raw files of the named data sets: found on disk or downloaded, and always checked."""

import csv
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from recsys_book.cache import cache_folder
from recsys_core.errors import DataUnavailable


@dataclass(frozen=True)
class Source:
    """A file's place under the data folder, its address, and its SHA-256 where one is known."""

    file: str
    url: str
    sha256: str | None

    def local(self) -> Path | None:
        """The copy under `RECSYS_DATA`, if there is one."""
        folder = os.environ.get("RECSYS_DATA")
        if not folder or not (path := Path(folder) / self.file).is_file():
            return None
        return path

    def fetch(self) -> Path:
        """A checked copy. A download that fails, stops short or differs leaves nothing behind."""
        import pooch

        if path := self.local():
            if self.sha256 and pooch.file_hash(str(path)) != self.sha256:
                raise DataUnavailable(
                    f"{path} is not the expected file (SHA-256 {self.sha256}); "
                    f"replace it with {self.url}"
                )
            return path
        target = cache_folder() / "data" / self.file
        try:
            return Path(
                pooch.retrieve(
                    self.url, self.sha256, target.name, target.parent, downloader=_download
                )
            )
        except (OSError, ValueError) as error:
            reason = "wrong contents" if type(error) is ValueError else type(error).__name__
            raise DataUnavailable(
                f"could not download {self.url} ({reason}). Fetch it by hand, save it as "
                f"{self.file} inside a folder, and set RECSYS_DATA to that folder"
            ) from error


def _download(url: str, scratch: str, _pooch: object) -> None:
    """Download, and refuse a web page: it is all that can be checked where no hash is known."""
    import pooch

    pooch.HTTPDownloader()(url, scratch, None)
    with Path(scratch).open("rb") as file:
        if file.read(100).lstrip().startswith(b"<"):
            raise ValueError("a web page, not data")


@cache
def sources() -> dict[str, Source]:
    """Every pinned file, by its place under the data folder."""
    with Path(__file__).with_name("sources.csv").open(newline="") as table:
        return {row["file"]: Source(**row) for row in csv.DictReader(table)}


def under(prefix: str) -> list[Source]:
    return [source for file, source in sorted(sources().items()) if file.startswith(prefix)]
