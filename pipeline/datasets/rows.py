"""The one reader behind every layout: from a file's records, by field, to queries in seconds."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from .fields import TIMES
from .times import NoFrameRate, decimal_marks, is_plain, seconds

Window = tuple[float, float]

ROUNDED_S = 0.51  # how far a written duration may be from its moment's length
_UNKNOWN = ("", "NA", "N/A", "n/a", "nan", "NaN")
_NUMBERS = (float, int)
_RANGE = re.compile(r"(?<=[\ds])\s*(?:-->|->|[-\u2013\u2014]|to)\s*(?=\d)")


class LayoutError(ValueError):
    """A mistake inside an annotation file. Whoever opened the file adds its name."""


@dataclass(slots=True)
class Record:
    """What a file says about one query or one of its moments, by field. Times are still as written."""

    place: str  # where it is in the file, for messages: "line 7"
    values: dict[str, Any]
    units: Mapping[str, str] = field(default_factory=dict)  # of the times that are not in seconds


@dataclass(slots=True)  # not frozen, which would double the time to make one
class Row:
    """One query, as its file states it."""

    place: str
    video: str
    text: str
    windows_s: tuple[Window, ...]  # none in an unlabelled file
    duration_s: float | None = None
    qid: int | str | None = None
    bare_numbers: bool = True  # False if a frame rate or a clock time shows what the unit is
    split: str = ""


@dataclass
class Reading:
    """What the user said about one file, and what reading it has found."""

    own_video: str  # the video of the file's own name
    columns: Mapping[str, str] = field(default_factory=dict)
    fps: float | None = None
    decimal_mark: str = "."  # where the numbers themselves do not tell
    headings: dict[str, None] = field(default_factory=dict)  # or keys, in the order met
    notes: list[str] = field(default_factory=list)

    def found(self) -> str:
        return f"It has {listed(self.headings)}."

    def lacking(self, *fields: str) -> LayoutError:
        example = ", ".join(f"{name}: HEADING" for name in fields)
        return LayoutError(
            f"found nothing that means {' or '.join(fields)}. {self.found()} Use the headings "
            f"video,start,end,query, or name yours: `dataset.columns: {{{example}}}` in the settings, "
            f"or `--column {fields[0]}=HEADING`."
        )


def listed(names: Iterable[str], most: int = 30) -> str:
    shown = [f"{name!r:.50}" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


@lru_cache(maxsize=256)
def _stated_rate(cell: str) -> float | None:
    with suppress(ValueError):
        if 0 < (rate := float(cell.replace(",", "."))) < 1e6:
            return rate
    return None


class _Times:
    """Reads the times of one file, whose decimal mark is one for all its rows."""

    def __init__(self, records: Sequence[Record], reading: Reading) -> None:
        numbers = {*TIMES, "fps"}
        cells = {
            cell for r in records for name, cell in r.values.items() if type(cell) is str and name in numbers
        }
        self._marks, self._usual_mark, self._fps = decimal_marks(cells), reading.decimal_mark, reading.fps
        self._known: dict[object, float] = {}

    def _rate(self, record: Record) -> float | None:
        return _stated_rate(str(record.values.get("fps"))) or self._fps

    def read(self, record: Record, name: str, value: Any) -> float:
        unit = record.units.get(name)
        if unit is None and (
            abs(value) < 1e300 if type(value) in _NUMBERS else type(value) is str and is_plain(value)
        ):
            return float(value)
        key = (value, unit, str(record.values.get("fps"))) if type(value) in (str, int) else None
        if key in self._known:
            return self._known[key]
        # Milliseconds and frames are seldom fractions, so 2.500 of them is in doubt in any dialect.
        marks = self._marks or frozenset("" if unit in ("ms", "frames") else self._usual_mark)
        try:
            time_s = seconds(value, unit or "seconds", marks, self._rate(record))
        except NoFrameRate as error:
            raise LayoutError(
                f"{record.place}: {name} is {value!r:.60}, which counts frames, and the file gives no frame "
                "rate. Set `dataset.fps` or `--fps`, or add an fps column."
            ) from error
        except ValueError as error:
            said = {"length": "the video's length", "windows": "a time"}.get(name, name)
            raise LayoutError(f"{record.place}: {said} is {value!r:.60}: {error}.") from error
        if key:
            self._known[key] = time_s
        return time_s

    def optional(self, record: Record, name: str) -> float | None:
        value = record.values.get(name)
        if (
            value is None
            or (type(value) is str and value in _UNKNOWN)
            or value != value
            or (record.units.get(name) == "frames" and not self._rate(record))
        ):
            return None
        return self.read(record, name, value)

    def windows(self, record: Record) -> tuple[Window, ...]:
        values = record.values
        start, end, pairs = values.get("start"), values.get("end"), values.get("windows")
        if not isinstance(pairs, list) and (start not in ("", None) or end not in ("", None)):
            start_s = self.read(record, "start", start)
            if "end" not in values and "duration" in values:
                return ((start_s, start_s + self.read(record, "duration", values["duration"])),)
            return ((start_s, self.read(record, "end", end)),)
        if type(pairs) is list and len(pairs) == 2 and type(pairs[0]) is not list:
            return ((self.read(record, "windows", pairs[0]), self.read(record, "windows", pairs[1])),)
        if pairs in ("", None, []):
            return ()
        if isinstance(pairs, str):
            pairs = _pairs(pairs)
        if not isinstance(pairs, list) or not isinstance(pairs[0], list):
            pairs = [pairs]
        if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            raise LayoutError(f"{record.place}: expected a start and an end, not {values['windows']!r:.60}.")
        return tuple((self.read(record, "windows", a), self.read(record, "windows", b)) for a, b in pairs)


def _pairs(cell: str) -> Any:
    """Split a cell that holds both ends: `[3, 8]` or `0:03-0:08`."""
    with suppress(ValueError, RecursionError):
        if cell.startswith("["):
            return json.loads(cell) or cell
    return _RANGE.split(cell)


def _text(record: Record, name: str) -> str:
    value = record.values.get(name)
    if type(value) is str:
        return value.strip()
    if isinstance(value, list | dict):
        raise LayoutError(f"{record.place}: {name} is {value!r:.60}. Give one text.")
    return "" if value is None else str(value)


def _durations_are_the_moments(rows: Sequence[Row], lengths_known: bool) -> bool:
    """Tell a column of moments' lengths, as BORIS and ELAN write, from one of videos' lengths."""
    stated = [(row, row.duration_s) for row in rows if row.duration_s is not None and row.windows_s]
    equal = [
        (row.video, row.windows_s[0], duration_s)
        for row, duration_s in stated
        if abs(row.windows_s[0][1] - row.windows_s[0][0] - duration_s) <= ROUNDED_S
    ]
    if 2 * len(equal) <= len(stated):
        return False
    # A moment that fills its video also lasts as long as the video, so look for a contradiction.
    by_video = defaultdict(list)
    for video, _, duration_s in equal:
        by_video[video].append(duration_s)
    return (
        lengths_known
        or any(start_s > 0 and end_s > duration_s + 0.011 for _, (start_s, end_s), duration_s in equal)
        or any(max(durations_s) - min(durations_s) > ROUNDED_S for durations_s in by_video.values())
    )


def read_rows(records: Sequence[Record], reading: Reading) -> list[Row]:
    """Records that give one moment each, and share a qid, video and sentence, are one query."""
    times, rows = _Times(records, reading), []
    for record in records:
        values, video = record.values, _text(record, "video")
        if not video:
            raise LayoutError(f"{record.place}: video is empty. Name the video on every row.")
        qid = values.get("qid")
        qid = int(qid) if isinstance(qid, float) and qid.is_integer() else qid
        has_end = "end" in values or "start" not in values or isinstance(values.get("windows"), list)
        rows.append(
            Row(
                record.place,
                video,
                _text(record, "query"),
                times.windows(record),
                times.optional(record, "duration") if has_end else None,
                qid if qid is None or isinstance(qid, int) else _text(record, "qid"),
                record.units.keys().isdisjoint(("end", "windows")) and ":" not in str(values.get("end", "")),
                str(values.get("split") or "").strip(),
            )
        )
    lengths_s = [times.optional(record, "length") for record in records]
    of_moments = _durations_are_the_moments(rows, any(lengths_s))

    merged: dict[object, Row] = {}
    for number, (record, row, length_s) in enumerate(zip(records, rows, lengths_s, strict=True)):
        if of_moments or row.duration_s is None:
            row.duration_s = length_s
        if row.duration_s is not None and row.duration_s <= 0:
            raise LayoutError(f"{row.place}: duration is {row.duration_s:g}. Give the whole video's length.")
        shares = row.qid is not None and "start" in record.values
        key = (row.qid, row.video, row.text, row.split) if shares else number
        if merged.setdefault(key, row) is not row:
            merged[key].windows_s += row.windows_s
    return list(merged.values())
