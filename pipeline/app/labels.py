"""The user's verdicts, on disk. Each change reads the files afresh, so other writers' changes are kept."""

import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..datasets.rows import Window
from ..errors import UserError
from ..export.excerpt import one_line
from ..export.table import annotation_ids
from ..files import digest, signature
from ..records import Query
from .label_file import Entry, LabelFile
from .sheet import DECIMALS
from .shelf import Shelf

LOOK_EVERY_S = 1


@dataclass(frozen=True)
class Label:
    video: str  # its id on the shelf
    start: float
    end: float
    text: str
    accepted: bool


class LabelBook:
    """Accepted moments are in `path`, ready for training, and rejected ones in a file beside it."""

    def __init__(self, path: Path, shelf: Shelf) -> None:
        if path.suffix.lower() != ".csv":
            raise UserError(f"Labels cannot be saved in {path}. Give --labels a file that ends in .csv.")
        self.path, self._shelf = path, shelf
        rejected = path.with_suffix(".rejected.csv")
        self._files = {True: LabelFile(path, shelf), False: LabelFile(rejected, shelf)}
        self.read()

    @property
    def version(self) -> str:
        return digest([signature(file.path) for file in self._files.values()])

    def read(self) -> list[Label]:
        return [
            Label(self._shelf.id_of(video), start_s, end_s, text, accepted)
            for accepted in self._files
            for video, start_s, end_s, text in self._shelved(accepted)
        ]

    def watch(self, until: threading.Event) -> None:
        """Read the files whenever they change, so that they are mended even while no page is open."""
        seen = None
        while not until.wait(LOOK_EVERY_S):
            if seen != (seen := self.version):
                with suppress(UserError, OSError):  # the page will say so
                    self.read()

    def queries(self) -> list[Query]:
        """Return the accepted moments. Those that share a video and a sentence are one query's windows."""
        windows_s = defaultdict[tuple[str, str], set[Window]](set)
        for video, start_s, end_s, text in self._shelved(True):
            windows_s[video, text].add((start_s, end_s))
        ids = annotation_ids({name for name, _ in windows_s}, self._shelf.names)
        return [
            Query(number, ids[name], text, tuple(sorted(windows_s[name, text])))
            for number, (name, text) in enumerate(sorted(windows_s))
        ]

    def change(self, remove: Label | None, add: Label | None) -> None:
        """Replace, add or remove a label. To make a change twice is to make it once."""
        old = {remove.accepted: self._entry(remove)} if remove else {}
        new = {add.accepted: _tidied(self._entry(add))} if add else {}
        # The new label is written first: a kill in between leaves both, and never neither.
        for accepted in new | old:
            self._files[accepted].change(old.get(accepted), new.get(accepted))

    def _entry(self, label: Label) -> Entry:
        return Entry(self._shelf.video(label.video).name, label.start, label.end, label.text)

    def _shelved(self, accepted: bool) -> list[Entry]:
        names = set(self._shelf.names)
        return [entry for entry in self._files[accepted].read() if entry.video in names]


def _tidied(entry: Entry) -> Entry:
    """Return an entry as it will read back."""
    start_s, end_s, text = round(entry.start_s, DECIMALS), round(entry.end_s, DECIMALS), one_line(entry.text)
    if start_s >= end_s or not text:
        raise UserError("A label needs a sentence, and an end after its start.")
    return Entry(entry.video, start_s, end_s, text)
