"""The training layout, a row to a moment: any table read by its headings, and the CSV that hvsarn writes."""

import csv
import io
import re
from collections.abc import Sequence

from ..records import Query
from .fields import TIMES
from .rows import LayoutError, Reading, Record
from .tables import Table
from .times import is_time
from .typed_times import refuse_doubtful_hours

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@]")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
REVISION = re.compile(r"keep this column: revision ([0-9]{1,15})")  # heads an empty column in the app's files


def escape(text: str) -> str:
    """Return a cell that a spreadsheet shows as text, and that reads back as `text`."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(queries: Sequence[Query]) -> str:
    """Write a row per window. Times, `duration` and `qid` are columns only if they have something to say."""
    columns = ["video", "start", "end", "query"]
    if queries and not any(query.windows_s for query in queries):
        columns = ["video", "query"]
    if any(query.duration_s for query in queries):
        columns.append("duration")
    if any(query.qid != number or len(query.windows_s) > 1 for number, query in enumerate(queries)):
        columns.append("qid")
    stream = io.StringIO()
    writer = csv.DictWriter(stream, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for query in queries:
        texts = {"video": query.video.strip(), "query": " ".join(query.text.split()), "qid": str(query.qid)}
        cells = {column: escape(text) for column, text in texts.items()} | {"duration": query.duration_s}
        writer.writerows(cells | {"start": a, "end": b} for a, b in query.windows_s or [("", "")])
    return stream.getvalue()


def records_of(table: Table) -> list[Record]:
    """Return each row's cells by field."""
    columns = {name: column.index for name, column in table.columns.items()}
    units = {name: c.unit for name, c in table.columns.items() if name in TIMES and c.unit != "seconds"}
    records = []
    for place, cells in table.rows:
        values: dict[str, object] = {name: unescape(cells[index]) for name, index in columns.items()}
        if "qid" in values:
            qid = str(values["qid"])
            values["qid"] = int(qid) if _INTEGER.fullmatch(qid) else qid or None
        records.append(Record(place, values, units))
    return records


def _check_revision_column(table: Table) -> None:
    """The end of a sentence that was typed with a comma, and without quotes, would be lost in it."""
    for index, heading in enumerate(table.headings):
        for place, cells in table.rows if REVISION.fullmatch(heading) else ():
            if cells[index]:
                raise LayoutError(
                    f"{place}: {cells[index]!r:.60} is under {heading!r}, which must stay empty. Put quotes "
                    f"round a sentence that contains {table.delimiter!r}, and notes in a column of their own."
                )


def plain_records(table: Table, reading: Reading, own_video: str) -> list[Record]:
    """Read a table that no known tool wrote, and refuse one whose headings leave any doubt."""
    columns = table.columns
    for name in ("video", "start", "end", "query", "duration", "qid"):
        if (column := columns.get(name)) and column.rival:
            raise LayoutError(
                f"two columns mean {name!r}: {column.heading!r} and {column.rival!r}. Rename one, or choose "
                f"with `dataset.columns` or `--column {name}=HEADING`."
            )
    _check_revision_column(table)
    refuse_doubtful_hours(table)
    used = {column.index for column in columns.values()}
    others = [index for index, heading in enumerate(table.headings) if heading and index not in used]
    numbers = [i for i in others if table.rows and all(is_time(cells[i]) for _, cells in table.rows[:20])]
    timed = columns.keys() & {"start", "end", "windows"}
    lacking = [name for name in ("video", "query") if name not in columns]
    if "windows" not in timed and (timed or len(numbers) > 1 or lacking):
        lacking += [name for name in ("start", "end") if name not in timed]
        if timed == {"start"} and "duration" in columns:
            lacking.remove("end")
    records = records_of(table)
    if lacking == ["video"] and not others:
        reading.notes.append(f"no column names a video, so the rows describe {own_video!r}.")
        for record in records:
            record.values["video"] = own_video
    elif lacking:
        raise reading.lacking(*lacking)
    return records
