"""A spreadsheet takes a typed 1:30 for an hour and a half, and saves it as 1:30:00. This notices that."""

import re
from collections.abc import Sequence

from .fields import words
from .rows import LayoutError
from .tables import Table
from .times import HOUR_S, seconds

_WHOLE_MINUTES = re.compile(r"(?!0+:00)\d+:\d\d:00")
_WITH_ZERO_HOURS = re.compile(r"0+:\d\d:(?!00)\d\d")  # whoever types 0:01:05 knows to write the hours
_HOURS_HEADING = re.compile(r"\bh+ m+ ss|\bhms")


def _span(cells: Sequence[str], has_end: bool) -> tuple[float, float] | None:
    try:
        start_s, other_s = (seconds(cell, "seconds", frozenset(cell) & {".", ","}, None) for cell in cells)
    except ValueError:
        return None  # which the reader of rows explains
    return start_s, other_s if has_end else start_s + other_s


def refuse_doubtful_hours(table: Table) -> None:
    """Refuse a row that makes at least as good a moment in minutes as in hours."""
    has_end = "end" in table.columns
    start, end = table.columns.get("start"), table.columns.get("end" if has_end else "duration")
    if not start or not end or _HOURS_HEADING.search(words(start.heading)):
        return
    rows = [(place, (cells[start.index], cells[end.index])) for place, cells in table.rows]
    doubtful = {place: pair for place, pair in rows if any(map(_WHOLE_MINUTES.fullmatch, pair))}
    if not doubtful:
        return
    trusted_s = 0.0
    if any(_WITH_ZERO_HOURS.fullmatch(cell) for _, pair in rows for cell in pair):
        others = (_span(pair, has_end) for place, pair in rows if place not in doubtful)
        trusted_s = max([HOUR_S, *(2 * span[1] for span in others if span)])
    for place, pair in doubtful.items():
        cell = next(filter(_WHOLE_MINUTES.fullmatch, pair))
        saved = _span(pair, has_end)
        typed = _span([each[:-3] if _WHOLE_MINUTES.fullmatch(each) else each for each in pair], has_end)
        if not saved or not typed or typed[0] >= typed[1] or saved[0] < saved[1] < trusted_s:
            continue
        if saved[0] >= saved[1] or typed[1] - typed[0] <= saved[1] - saved[0]:
            large, small = map(int, cell.split(":")[:2])
            raise LayoutError(
                f"{place}: {cell} may be a typed {large}:{small:02}, which a spreadsheet takes for hours and "
                f"minutes. Write such times as {large}m{small:02}s, or in seconds. If they are right as they "
                "are, head the columns `start (h:mm:ss)` and `end (h:mm:ss)`."
            )
