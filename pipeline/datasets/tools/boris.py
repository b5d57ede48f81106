"""BORIS's aggregated events, a row to a behaviour, and its tabular events, a row to a start or a stop."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from ..fields import resolve, words
from ..rows import LayoutError, Reading, Record
from ..spreadsheet import records_of
from ..tables import Table
from ..times import seconds

Event = tuple[Record, dict[str, str]]  # with every cell of its row, by heading

# A project's own variables are columns too, and may have any name, such as "Start time" or "Video".
_OWN_HEADING = re.compile(
    "media file( name| path)?|total length|media duration s|fps( frame s)?|behavior|start s|stop s|time"
)
_FIRST_PLAYER = "player #1"


def recognises(table: Table) -> bool:
    names = list(map(words, table.headings))
    kinds = (_kind(dict(zip(names, cells, strict=False))) for _, cells in table.rows[:1])
    return "behavior" in names and any(kind in ("STATE", "POINT", "START", "STOP") for kind in kinds)


def _kind(cells: dict[str, str]) -> str:
    return (cells.get("behavior type") or cells.get("status", "")).upper()


def _paired(events: list[Event]) -> Iterator[Event]:
    opened: dict[tuple[str, ...], Event] = {}
    for record, cells in events:
        key = tuple(cells.get(name, "") for name in ("observation id", "subject", "behavior"))
        key += tuple(cell for name, cell in cells.items() if name.startswith("modifier"))
        if _kind(cells) == "START" and key not in opened:
            opened[key] = record, cells
        elif _kind(cells) == "STOP" and key in opened:
            first, cells = opened.pop(key)
            first.values.update(start=first.values.pop("windows"), end=record.values["windows"])
            yield first, cells
        else:
            raise LayoutError(f"{record.place}: {_kind(cells)} is out of turn. Fix unpaired events in BORIS.")
    for record, _ in opened.values():
        raise LayoutError(f"{record.place}: this START has no STOP. Fix unpaired events in BORIS.")


def _number(record: Record, value: str) -> float:
    try:
        return seconds(value, "seconds", frozenset(re.findall("[.,]", value)), None)
    except ValueError as error:
        raise LayoutError(f"{record.place}: {value!r:.60} is not a time: {error}.") from error


def _stated_above(table: Table, heading: str) -> list[str]:
    """Return the values of a heading in the lines that BORIS 7 writes above its tabular events."""
    lines = (
        next(csv.reader([line[:10_000]], delimiter=table.delimiter)) for line in table.above.splitlines()
    )
    return [cells[1].strip() for cells in lines if cells[1:] and words(cells[0]) == words(heading)]


def _in_files(record: Record, cells: dict[str, str], offset: str) -> Iterator[Record]:
    """An observation's clock has an offset, and runs on through files that are played one after another."""
    values = record.values
    shift_s = _number(record, offset) if offset not in ("", "NA") else 0
    lengths = values.get("length", "").split("|")[0].split(";")  # of the first player's files
    if len(lengths) == 1 and not shift_s:
        yield Record(record.place, values | {"length": lengths[0]}, record.units)
        return
    start_s, end_s = (_number(record, values[name]) - shift_s for name in ("start", "end"))
    starts_s = list(accumulate((_number(record, length) for length in lengths[:-1]), initial=0.0))
    # The file that BORIS names for an event is chosen without the offset, so its list of files is surer.
    player, _, listed = cells.get("source", "").split("|")[0].partition(":")
    names = listed.split(";") if player == _FIRST_PLAYER and listed.count(";") == len(lengths) - 1 else []
    for file, (from_s, to_s) in enumerate(pairwise([-math.inf, *starts_s[1:], math.inf])):
        if from_s <= start_s < to_s or (names and start_s < from_s < end_s):
            times = {"start": max(start_s, from_s), "end": min(end_s, to_s)}
            found = {name: round(time_s - starts_s[file], 6) for name, time_s in times.items()}
            video = names[file] if names else values["video"]
            yield Record(record.place, values | found | {"video": video, "length": lengths[file]})


def _refuse_unknown_starts(events: list[Event], table: Table) -> None:
    """BORIS 7 gives the length of all an observation's files together."""
    files = defaultdict[str | None, set[str]](set, {None: set(_stated_above(table, _FIRST_PLAYER)[:1])})
    for record, cells in events:
        observed = cells.get("observation id") or _kind(cells) == "START"
        if observed and ";" not in record.values.get("length", "") and "source" not in cells:
            seen = files[cells.get("observation id")]
            seen.add(cells.get("media file path") or record.values["video"])
            if len(seen) > 1:
                raise LayoutError(
                    f"{record.place}: this observation plays several files in a row, and the export does not "
                    "say where each begins. Export it from BORIS 8 or later."
                )


def records(table: Table, reading: Reading) -> list[Record]:
    names, chosen = list(map(words, table.headings)), set(map(words, reading.columns.values()))
    own = [
        heading if _OWN_HEADING.fullmatch(name) or name in chosen else ""
        for heading, name in zip(table.headings, names, strict=True)
    ]
    # Where a user has renamed BORIS's own column, the usual names apply.
    columns = {
        name: column for name, column in table.columns.items() if name in ("video", "start", "end", "split")
    }
    table = replace(table, columns=columns | resolve(own, reading.columns))
    if "video" not in table.columns:
        raise reading.lacking("video")
    rows = (dict(zip(names, cells, strict=False)) for _, cells in table.rows)
    events = [event for event in zip(records_of(table), rows, strict=True) if _kind(event[1]) != "POINT"]
    if points := len(table.rows) - len(events):
        reading.notes.append(f"left out {points:,} point events, which have no length.")
    if any(_kind(cells) != "STATE" for _, cells in events) or not {"start", "end"} <= table.columns.keys():
        if "windows" not in table.columns:
            raise reading.lacking("start", "end")
        events = list(_paired(events))
    _refuse_unknown_starts(events, table)
    offset = "".join(_stated_above(table, "Time offset (s)")[:1])
    found: list[Record] = []
    for record, cells in events:
        named = {"source": ""} if "video" in reading.columns else {}  # by the user's own column
        found += _in_files(record, cells | named, cells.get("time offset s", offset))
    return found
