"""Label Studio's JSON, JSON-MIN and CSV exports: regions in seconds, or ranges of frames counted from 1."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from ..fields import resolve, words
from ..library import VIDEO_SUFFIXES
from ..rows import LayoutError, Reading, Record, listed
from ..tables import Table

_FLAT_KEYS = {"annotation_id", "annotator", "lead_time"}
_TEXTS = ("text", "labels", "timelinelabels", "choices")  # a typed sentence says more than a label


def recognises(table: Table) -> bool:
    return {words(heading).replace(" ", "_") for heading in table.headings} >= _FLAT_KEYS


def is_export(value: object) -> bool:
    task = value[0] if isinstance(value, list) and value else None
    return isinstance(task, dict) and (
        task.keys() >= _FLAT_KEYS or (isinstance(task.get("data"), dict) and "annotations" in task)
    )


def _video(data: dict[str, Any], reading: Reading) -> str:
    """Return the file's own name, without what Label Studio puts before an upload's."""
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    named = resolve(list(texts), reading.columns).get("video")
    files = (text for text in texts.values() if text.lower().endswith(VIDEO_SUFFIXES))
    address = texts[named.heading] if named else next(files, None)
    if address is None:
        raise reading.lacking("video")
    if stored := re.search(r"/upload/\d+/(?:[0-9a-f]{8}-)?([^?]+)", address):
        return unquote(stored[1])
    local = re.search(r"/local-files/\?d=/?(.+)", address)
    return f"/{unquote(local[1])}" if local else address


def _flat_regions(place: str, task: dict[str, Any], chosen: str) -> list[dict[str, Any]]:
    """JSON-MIN and CSV list a task's regions under one key, and the texts typed for them under another."""
    lists = {key: value for key, value in task.items() if isinstance(value, list) and value}
    regions = [item for items in lists.values() for item in items if isinstance(item, dict)]
    timed = [region for region in regions if region.keys() & {"start", "ranges"}]
    typed = {key: items for key, items in lists.items() if all(isinstance(item, str) for item in items)}
    if timed and typed and not chosen:
        labels = next(key for key, items in lists.items() if timed[0] in items)
        raise LayoutError(
            f"{place}: the sentences could be the labels in {labels!r}, or the texts in {listed(typed)}. "
            "Choose with `dataset.columns` or `--column query=NAME`, or export the project as JSON."
        )
    texts = next((items for key, items in typed.items() if words(key) == words(chosen)), None)
    if texts and len(texts) != len(timed):
        raise LayoutError(
            f"{place}: it has {len(timed)} regions and {len(texts)} texts, and does not say which belong "
            "together. Export the project as JSON."
        )
    return [region | {"text": text} for region, text in zip(timed, texts, strict=True)] if texts else timed


def _regions(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each region with all that was said about it."""
    for annotation in task["annotations"]:
        regions: dict[object, dict[str, Any]] = defaultdict(dict)
        for number, result in enumerate([] if annotation.get("was_cancelled") else annotation["result"]):
            regions[result.get("id", number)] |= result.get("value", {})
        yield from regions.values()


def _task_records(place: str, task: dict[str, Any], reading: Reading) -> Iterator[Record]:
    data = task["data"] if "annotations" in task else task
    reading.headings |= dict.fromkeys(data)
    columns = resolve([key for key, value in data.items() if not isinstance(value, list)], reading.columns)
    given = {name: data[column.heading] for name, column in columns.items() if name in ("query", "fps")}
    chosen = reading.columns.get("query", "")
    asked = "query" in given and (chosen or words(columns["query"].heading) == "query")
    for region in _regions(task) if "annotations" in task else _flat_regions(place, task, chosen):
        texts = next((region[key] for key in _TEXTS if region.get(key)), [given.get("query")])
        values = given | {"video": _video(data, reading)}
        if "ranges" in region:
            if not (reading.fps or given.get("fps")):
                raise LayoutError(
                    f"{place}: its ranges count frames, and the export gives no frame rate. Set "
                    "`dataset.fps` or `--fps` to the frameRate of the project's Video tag (24 by default)."
                )
            values["windows"] = [[float(frames["start"]) - 1, frames["end"]] for frames in region["ranges"]]
        elif "start" in region:
            values |= {"start": region["start"], "end": region["end"]}
        else:
            continue  # a box, or a choice about the whole video
        for text in [given.get("query")] if asked else [texts] if isinstance(texts, str) else texts:
            yield Record(place, values | {"query": text}, {"windows": "frames"} if "ranges" in region else {})


def task_records(tasks: Sequence[dict[str, Any]], reading: Reading) -> Iterator[Record]:
    for number, task in enumerate(tasks, 1):
        yield from _task_records(f"task {task.get('id', number)}", task, reading)


def records(table: Table, reading: Reading) -> Iterator[Record]:
    for place, cells in table.rows:
        values = (json.loads(cell) if cell.startswith(("[{", '["')) else cell for cell in cells)
        yield from _task_records(place, dict(zip(table.headings, values, strict=True)), reading)
