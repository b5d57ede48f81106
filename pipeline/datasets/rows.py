"""What every layout is read into, before any repair."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Row:
    """One query, as its file states it."""

    place: str  # where it is in the file, for messages: "line 7"
    video: str
    text: str
    windows_s: tuple[tuple[float, float], ...]
    duration_s: float | None = None
    qid: int | str | None = None
    bare_numbers: bool = True  # False if a frame rate or a clock time shows what the unit is


class LayoutError(ValueError):
    """A mistake inside an annotation file. Whoever opened the file adds its name."""
