"""One CSV of labels, which a spreadsheet may have open too.

A spreadsheet saves the rows that it read, however long ago that was. So the app numbers its changes, lists
them in a hidden file, and writes the last number in a heading. A file that comes back with a lower number
has missed the later changes, and they are made again. Whatever else differs in it is its user's own edit.
"""

import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from ..datasets.library import match_videos
from ..datasets.rows import LayoutError, Row
from ..errors import UserError
from ..export.excerpt import one_line
from ..export.table import annotation_ids
from ..files import atomic, signature
from .sheet import Edit, Sheet
from .shelf import Shelf

FORMAT_VERSION = 1  # of the list of changes
SETTLED_S = 0.2  # a spreadsheet that has written nothing for this long has finished saving


class LabelFileError(UserError):
    """A file of labels cannot be read. It is left alone until its user mends it."""


class Entry(NamedTuple):
    """What a row says, however it is spelled."""

    video: str  # its name on the shelf or, if it is not there, as written
    start_s: float
    end_s: float
    text: str


class _Change(NamedTuple):
    revision: int
    remove: Entry | None
    add: Entry | None


class _History(BaseModel):
    format_version: int
    changes: list[_Change]


@dataclass(frozen=True)
class _Page:
    """The file as it is now."""

    sheet: Sheet
    rows: dict[Entry, list[Row]]  # without the unfinished ones


class LabelFile:
    def __init__(self, path: Path, shelf: Shelf) -> None:
        self.path, self._shelf = path, shelf
        self._real = path.resolve()
        self._history = self._real.with_name(f".{self._real.name}.changes.json")
        self._lock = FileLock(self._real.with_name(f".{self._real.name}.lock"))

    def read(self) -> list[Entry]:
        """Return the entries, having put back any changes that a spreadsheet saved over."""
        page = self._page()
        if _missed(page, self._changes()):
            with self._lock:
                page = self._up_to_date(self._changes())
        return list(page.rows)

    def change(self, remove: Entry | None, add: Entry | None) -> None:
        with self._lock:
            changes = self._changes()
            page = self._up_to_date(changes)
            if not add and remove not in page.rows:
                return
            revision = 1 + max(page.sheet.revision, changes[-1].revision if changes else 0)
            change = _Change(revision, remove, add)
            text = self._replayed(page, [change])
            # Labels that have left the file by its user's own hand are forgotten, so they never come back.
            known = {*page.rows, *(each.remove for each in changes)}
            kept = [each if each.add in known else each._replace(add=None) for each in changes]
            history = _History(format_version=FORMAT_VERSION, changes=[*kept, change])
            self._write(self._history, history.model_dump_json())
            self._write(self._real, text)

    def _up_to_date(self, changes: Sequence[_Change]) -> _Page:
        while True:
            before, page = signature(self._real), self._page()
            if not (missed := _missed(page, changes)):
                return page
            text = self._replayed(page, missed)
            time.sleep(SETTLED_S)
            if signature(self._real) == before:
                self._write(self._real, text)

    def _replayed(self, page: _Page, changes: Sequence[_Change]) -> str:
        """Return the page's text after the changes. A label that was moved keeps its row's other cells."""
        origins, removed = dict[Entry, Entry | None](), set[Entry | None]()
        for _, remove, add in changes:
            origin = origins.pop(remove, remove) if remove else None
            removed.add(remove)
            if add:
                origins[add] = origin
                removed.discard(add)
        going = {entry: rows for entry, rows in page.rows.items() if entry in removed}
        coming = {entry: origin for entry, origin in origins.items() if entry not in page.rows}
        ids = annotation_ids({entry.video for entry in coming}, self._shelf.names)
        edits: list[Edit] = [
            (going.pop(origin, []) if origin else [], Row("", ids[video], text, ((start_s, end_s),)))
            for (video, start_s, end_s, text), origin in coming.items()
        ]
        return page.sheet.edited([*edits, *((rows, None) for rows in going.values())], changes[-1].revision)

    def _page(self) -> _Page:
        try:
            sheet = Sheet(self._real.read_bytes().decode() if self._real.exists() else "")
            names = match_videos({row.video for row in sheet.rows}, self._shelf.names, "")
        except UnicodeDecodeError as error:
            raise LabelFileError(
                f'{self.path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".'
            ) from error
        except (LayoutError, UserError) as error:
            raise LabelFileError(f"{self.path}: {error} Mend that file, or give --labels another.") from error
        rows = defaultdict(list)
        for row in sheet.rows:
            (start_s, end_s), text = row.windows_s[0], one_line(row.text)
            if 0 <= start_s < end_s and text:
                video = names.get(row.video, row.video.removeprefix("./"))
                rows[Entry(video, start_s, end_s, text)].append(row)
        return _Page(sheet, dict(rows))

    def _changes(self) -> list[_Change]:
        try:
            history = _History.model_validate_json(self._history.read_bytes())
        except FileNotFoundError:
            return []
        except ValidationError:
            history = None
        if not history or history.format_version != FORMAT_VERSION:
            raise LabelFileError(
                f"{self._history} is damaged, or from a later hvsarn. Close any spreadsheet that has "
                f"{self.path.name} open, and delete that hidden file. The labels stay."
            )
        return history.changes

    def _write(self, path: Path, text: str) -> None:
        with atomic(path) as temporary:
            temporary.touch()
            if self._real.exists():  # labels that their user keeps private stay so
                shutil.copymode(self._real, temporary)
            temporary.write_bytes(text.encode())


def _missed(page: _Page, changes: Sequence[_Change]) -> list[_Change]:
    """A file that was deleted or emptied starts afresh."""
    return [] if page.sheet.blank else [each for each in changes if each.revision > page.sheet.revision]
