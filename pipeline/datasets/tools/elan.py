"""ELAN's documents and tab-delimited exports. Each annotation on any tier is a query."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ..fields import resolve, words
from ..rows import LayoutError, Reading, Record, listed
from ..spreadsheet import records_of
from ..tables import Table
from ..times import is_time, seconds

_OWN_HEADING = re.compile("(begin time|end time|duration).*|file( path)?|video|tier|participant")
_TIME_HEADING = re.compile(r"(.+) - (hh:mm:ss\.ms|ss\.msec|msec|PAL|NTSC)")
_REMARKS = re.compile("(comment|note|remark)s?")


def _video(document: str) -> str:
    return re.sub(r"(?i)\.eaf$", "", document.replace("\\", "/").rpartition("/")[2])


def _chosen_tiers(tiers: list[str], reading: Reading) -> list[str]:
    """Return the user's tier, or else all but those of remarks."""
    if chosen := reading.columns.get("query"):
        return [tier for tier in tiers if words(tier) == words(chosen)]
    used = [tier for tier in tiers if not _REMARKS.fullmatch(words(tier))] or tiers
    if len(tiers) > 1:
        reading.notes.append(
            f"of its {len(tiers)} tiers, read {listed(used)}. To read one, give it as the query column."
        )
    return used


def _in_english(table: Table) -> list[str]:
    """Return the headings. ELAN translates its own, but keeps their order and the names of their forms."""
    times = [_TIME_HEADING.fullmatch(heading) for heading in table.headings]
    names = dict.fromkeys(found[1] for found in times if found)
    if len(names) < 2 or "start" in table.columns:
        return table.headings
    english = dict(zip(names, ("Begin Time", "End Time", "Duration"), strict=False))
    first = table.rows[0][1] if table.rows else [""] * len(times)
    return [
        f"{english.get(found[1])} - {found[2]}"
        if found
        else "File"
        if cell.lower().endswith(".eaf")
        else heading
        for heading, found, cell in zip(table.headings, times, first, strict=False)
    ]


def recognises(table: Table) -> bool:
    return any(re.match("begin time (hh|ss|msec|pal|ntsc)", words(heading)) for heading in _in_english(table))


def records(table: Table, reading: Reading) -> Iterator[Record]:
    """Read an export with a column for each tier."""
    # A tier may have any name, so only ELAN's own headings are looked up.
    own = [heading if _OWN_HEADING.fullmatch(words(heading)) else "" for heading in _in_english(table)]
    names = [heading for heading, known in zip(table.headings, own, strict=True) if heading and not known]
    tiers = [table.headings.index(tier) for tier in _chosen_tiers(names, reading)]
    timed = records_of(replace(table, columns=resolve(own, {})))
    for record, (_, cells) in zip(timed, table.rows, strict=True):
        values = record.values
        values["video"] = _video(record.values.get("video", "")) or reading.own_video
        if "end" in values:
            values.pop("duration", None)
        texts = dict.fromkeys(cells[index] for index in tiers if cells[index])
        yield from (Record(record.place, values | {"query": text}, record.units) for text in texts)


def _headless_row(line: str) -> tuple[dict[str, str], str] | None:
    """Read `tier, participant, begin, end, duration, annotation, file`. A time may be in several forms."""
    cells = [
        cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter="\t" if "\t" in line else ","))
    ]
    first = next((index for index, cell in enumerate(cells[:3]) if is_time(cell)), None)
    if first is None or (first < 2 and "\t" not in line):
        return None
    forms = [re.sub(r"\d", "", cell) if is_time(cell) else None for cell in cells[first:]]
    count = next((index for index, form in enumerate(forms[1:5], 1) if form == forms[0]), 0)
    if not count or None in forms[: 2 * count] or (not forms[0] and first < 2):
        return None
    start, end, rest = cells[first], cells[first + count], cells[first + 2 * count :]
    unit = "seconds" if forms[0] else "ms"
    if len(rest) > count and forms[2 * count] == forms[0]:
        try:
            start_s, end_s, length_s = (seconds(t, unit, frozenset(t), 25) for t in (start, end, rest[0]))
        except ValueError:
            return None
        if abs(end_s - start_s - length_s) > 0.3:
            return None
        rest = rest[count:]
    elif (
        (first == 0 and len(cells) != 3) or first == 1 or (first == 2 and cells[1])
    ):  # as likely `video, start, end, sentence`
        return None
    video = _video(rest[1]) if rest[1:] and rest[1].lower().endswith(".eaf") else ""
    return {"start": start, "end": end, "query": "".join(rest[:1]), "video": video}, unit


def headless_records(text: str, reading: Reading) -> list[Record] | None:
    """Read the export with no header, if that is what `text` is. Audacity's labels have its shape too."""
    found: list[Record] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip('"').startswith("#"):
            continue
        if not (row := _headless_row(line)):
            if not found:
                return None
            raise LayoutError(f"line {number}: expected times and a text, as above, not {line!r:.80}.")
        values, unit = row
        values["video"] = values["video"] or reading.own_video
        found.append(Record(f"line {number}", dict(values), {"start": unit, "end": unit}))
    return found or None


def document_records(path: Path, reading: Reading) -> Iterator[Record]:
    """Read a `.eaf`. It describes the first video that it links, or else the video of its own name."""
    from pympi import Eaf

    try:
        document = Eaf(str(path.absolute()), suppress_version_warning=True)
        videos = [m for m in document.media_descriptors if not m.get("MIME_TYPE", "").startswith("audio")]
        video = PurePosixPath(unquote(videos[0]["MEDIA_URL"])).name if videos else reading.own_video
        origin_ms = int(videos[0].get("TIME_ORIGIN", 0)) if videos else 0
        aligned = {key: row for tier, *_ in document.tiers.values() for key, row in tier.items()}
        referring = {key: row for _, tier, *_ in document.tiers.values() for key, row in tier.items()}
        found = []
        for key, tier in document.annotations.items():
            text, timed = aligned[key][2] if key in aligned else referring[key][1], key
            for _ in document.tiers:  # a dependent tier takes its times from the one above
                timed = referring[timed][0] if timed in referring else timed
            found.append((tier, key, text, [document.timeslots[slot] for slot in aligned[timed][:2]]))
    except OSError:
        raise
    except Exception as error:  # pympi raises the bare class
        raise LayoutError(
            f"not an ELAN document that can be read ({error}). Save it again in ELAN."
        ) from error
    reading.headings |= dict.fromkeys(document.tiers)
    found = [row for row in found if row[2].strip()]
    tiers = _chosen_tiers(list(dict.fromkeys(tier for tier, *_ in found)), reading)
    found = [row for row in found if row[0] in tiers]
    if untimed := sum(None in times for *_, times in found):
        reading.notes.append(f"left out {untimed:,} annotations that are not aligned to the video.")
    for tier, key, text, times in found:
        if None not in times:
            window = [(time + origin_ms) / 1000 for time in times]
            values = {"video": video, "windows": window, "query": text}
            yield Record(f"tier {tier!r}, annotation {key}", values, {"windows": "clock"})
