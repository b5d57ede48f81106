"""Times as people and tools write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

HOUR_S = 3600
SECONDS = "(?:s|secs?|seconds)"
_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]\d(?:[.,]\d+)?)")
_TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})")
_SPOKEN = re.compile(r"(?=\d)(?:(\d{1,4}) ?h ?)?(?:(\d{1,6}) ?m(?:in)? ?)?(\d{1,2}(?:[.,]\d+)?)?")  # 1m30s
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a little over one, or over a thousand
_DECIMAL = re.compile(r"([.,])\d+(?: ?s[a-z]*)?$")
_SUFFIX = re.compile(rf"(?<=\d) ?{SECONDS}$")
_LIKE_A_TIME = re.compile(rf"-?\d[\d.,:;]*(?: ?{SECONDS})?")
_PLAIN = re.compile(r"[0-9]{1,15}(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?")
_SCALES = {"ms": 1000, "minutes": 1 / 60}  # units in a second


class NoFrameRate(ValueError):
    """A time is counted in frames, and their rate is unknown."""


def is_time(cell: str) -> bool:
    return bool(_LIKE_A_TIME.fullmatch(cell.strip()))


def decimal_marks(cells: Iterable[str]) -> frozenset[str]:
    """Return the marks that a file uses for decimals, going by the numbers that leave no doubt."""
    marks: set[str] = set()
    for cell in cells:
        found = _DECIMAL.search(cell) if ":" not in cell and ("," in cell or "." not in marks) else None
        if found and not _EITHER.fullmatch(_bare(cell)):
            marks.add(found[1])
    return frozenset(marks)


def is_plain(cell: str) -> bool:
    """Say whether `float` reads a cell rightly, whatever the file's decimal mark."""
    return bool(_PLAIN.fullmatch(cell))


def _bare(cell: str) -> str:
    return _SUFFIX.sub("", unicodedata.normalize("NFKC", cell.strip()))


def _number(text: str, marks: frozenset[str]) -> float:
    if _EITHER.fullmatch(text):
        if marks != {text[-4]}:
            raise ValueError(
                f"{text[-4]!r} could mark thousands or decimals. Write {text[:-4]}{text[-3:]} or {text}0"
            )
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def timecode_frames(whole_s: int, frame: int, counted: int, drops: bool) -> int:
    """Return the frames before a timecode that has `counted` to its second, and perhaps `drops` numbers."""
    minutes = whole_s // 60
    return whole_s * counted + frame - (counted // 15 * (minutes - minutes // 10) if drops else 0)


def _timecode(found: re.Match[str], fps: float | None) -> float:
    """Timecode counts whole frames to its second, so at 29.97 it runs slow unless `;` drops some numbers."""
    minutes, frame, drops = int(found[1]) * 60 + int(found[2]), int(found[5]), found[4] == ";"
    whole_s = minutes * 60 + int(found[3])
    if len(found[5]) == 3 and (fps or 0) <= 100:
        return whole_s + frame / 1000
    if not fps and not drops:
        raise NoFrameRate
    counted = round(fps or 30)
    if frame >= counted:
        raise ValueError(f"there is no frame {frame} at {counted} frames a second") if fps else NoFrameRate
    frames = timecode_frames(whole_s, frame, counted, drops)
    return frames * 1.001 / counted if drops else frames / (fps or counted)


def seconds(value: object, unit: str, marks: frozenset[str], fps: float | None) -> float:
    """Return a number or a text in seconds. `unit` is that of bare numbers."""
    number = math.nan
    if isinstance(value, str):
        text = _bare(value)
        if found := _TIMECODE.fullmatch(text):
            return _timecode(found, fps)
        if found := _CLOCK.fullmatch(text) or (_SPOKEN.fullmatch(text) if {"h", "m"} & set(text) else None):
            hours, minutes, rest = found.groups("0")
            return int(hours) * 3600 + int(minutes) * 60 + float(rest.replace(",", "."))
        if ":" in text and text.upper().endswith(("AM", "PM")):
            raise ValueError("a spreadsheet took it for a time of day. Write seconds (90), or 1m30s for 1:30")
        if text.endswith("ms"):
            text, unit = text[:-2].rstrip(), "ms"
        number = _number(text, marks)
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        number = float(value)
    if not math.isfinite(number):
        raise ValueError("write seconds (75.5), m:ss (1:15.5) or h:mm:ss")
    if unit != "frames":
        return number / _SCALES.get(unit, 1)
    if not fps:
        raise NoFrameRate
    return number / fps
