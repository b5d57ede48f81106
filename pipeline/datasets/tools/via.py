"""The VGG Image Annotator's video segments: its two CSV exports, and its project file."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..fields import words
from ..rows import LayoutError, Reading, Record
from ..spreadsheet import records_of
from ..tables import Table

Segment = tuple[str, dict[str, Any], dict[str, Any]]  # its place, video and times, and attributes' values

_UNSET = ("", "_DEFAULT", "default")  # VIA's own names for a timeline that its user has not named


def recognises(table: Table) -> bool:
    return {"file list", "metadata"} <= set(map(words, table.headings))


def is_project(value: object) -> bool:
    return isinstance(value, dict) and {"file", "view", "metadata", "attribute"} <= value.keys()


def _records(segments: Iterable[Segment], attributes: dict[str, Any], reading: Reading) -> Iterator[Record]:
    """A segment's sentence is its attributes' values. Ids stand for attributes and for their options."""
    chosen, stills = reading.columns.get("query"), 0
    for place, values, given in segments:
        if len(values["windows"]) < 2 if "windows" in values else not values.get("end"):
            stills += 1
            continue
        texts = []
        for key, value in given.items():
            about = attributes.get(key, key)
            name, options = (
                (str(about["aname"]), about.get("options")) if isinstance(about, dict) else (str(about), {})
            )
            reading.headings[name] = None
            ids = str(value).split(",")
            text = ", ".join(options[i] for i in ids) if options and set(ids) <= set(options) else str(value)
            if str(value).strip() not in _UNSET and (not chosen or words(chosen) == words(name)):
                texts.append(text)
        yield Record(place, values | {"query": ", ".join(texts)})
    if stills:
        reading.notes.append(f"left out {stills:,} marks on single frames or whole files.")


def records(table: Table, reading: Reading) -> Iterator[Record]:
    stated = re.search(r"^# ATTRIBUTES? = (\{.*\})", table.above, re.MULTILINE)
    if not stated and "# ATTRIBUTE" in table.above:  # without it, options' numbers would pass for sentences
        raise LayoutError("its ATTRIBUTE line was changed, as by a spreadsheet. Export it from VIA again.")
    metadata = list(map(words, table.headings)).index("metadata")

    def segments() -> Iterator[Segment]:
        for record, (place, cells) in zip(records_of(table), table.rows, strict=True):
            values = record.values | {"video": json.loads(record.values["video"])[0]}
            if "windows" in values:
                values["windows"] = json.loads(values["windows"])
            yield place, values, json.loads(cells[metadata] or "{}")

    yield from _records(segments(), json.loads(stated[1]) if stated else {}, reading)


def project_records(project: dict[str, Any], reading: Reading) -> Iterator[Record]:
    def video(view: object) -> str:
        return str(project["file"][str(project["view"][str(view)]["fid_list"][0])]["fname"])

    segments = (
        (f"metadata {key}", {"video": video(entry["vid"]), "windows": entry["z"]}, entry["av"])
        for key, entry in project["metadata"].items()
    )
    return _records(segments, project["attribute"], reading)
