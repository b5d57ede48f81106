"""A CSV of moments, changed one row at a time, so that what its user added in a spreadsheet stays."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace

from ..datasets.rows import LayoutError, Reading, Row, read_rows
from ..datasets.spreadsheet import REVISION, escape, plain_records
from ..datasets.tables import read_csv
from ..datasets.times import decimal_marks
from ..files import digest

FIELDS = ("video", "start", "end", "query")
DECIMALS = 2  # with three, a spreadsheet in another language could take the point for thousands

_BOM = "\ufeff"

Edit = tuple[Sequence[Row], Row | None]  # rows of the sheet, and the one that takes their place


class Sheet:
    def __init__(self, text: str) -> None:
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        text = re.sub(r"\r\n?", "\n", text.removeprefix(_BOM)).rstrip("\n")
        self.blank = not text.strip()
        text = f"{','.join(FIELDS) if self.blank else text}\n"
        self._lines, reading = io.StringIO(text).readlines(), Reading("")
        self._table = table = read_csv(text, reading)
        if any(
            name not in table.columns or table.columns[name].unit not in ("seconds", "clock")
            for name in FIELDS
        ):
            raise LayoutError(f"the app needs the columns {', '.join(FIELDS)}, with times in seconds.")
        stamps = [found for heading in table.headings if (found := REVISION.fullmatch(heading))]
        self.revision = int(stamps[0][1]) if stamps else 0
        times = [cells[table.columns[name].index] for _, cells in table.rows for name in ("start", "end")]
        self._mark = max(decimal_marks(times), default=reading.decimal_mark)
        records = plain_records(table, reading, "")
        # Without qids, each line stays a row of its own.
        alone = [replace(record, values={**record.values, "qid": None}) for record in records]
        self.rows = [row for row in read_rows(alone, reading) if row.windows_s]

    def edited(self, edits: Sequence[Edit], revision: int) -> str:
        """Return the text after the edits. A row that replaces none goes at the end."""
        lines, cells, table = list(self._lines), dict(self._table.rows), self._table
        header, stamp = table.above.count("\n"), f"keep this column: revision {revision}"
        lines[header], found = REVISION.subn(stamp, lines[header], count=1)
        if not found:
            lines[header] = lines[header].replace("\n", f"{table.delimiter}{stamp}\n")
        for old, new in edits:
            for row in old:
                first = int(row.place.removeprefix("line ")) - 1
                rest = (self._lines[number] for number in range(first, len(self._lines)))
                reader = csv.reader(rest, delimiter=table.delimiter, skipinitialspace=True)
                next(reader)
                lines[first : first + reader.line_num] = [""] * reader.line_num
                if new and row is old[0]:
                    lines[first] = self._line(new, cells[row.place])
            if new and not old:
                lines.append(self._line(new, [""] * len(table.headings)))
        return self._bom + "".join(lines).replace("\n", self._newline)

    def _line(self, row: Row, kept: Sequence[str]) -> str:
        start, end = (f"{time_s:.{DECIMALS}f}".replace(".", self._mark) for time_s in row.windows_s[0])
        values = {"video": escape(row.video), "start": start, "end": end, "query": escape(row.text)}
        cells, columns = list(kept), self._table.columns
        if "qid" in columns and not cells[columns["qid"].index]:
            values["qid"] = f"app-{digest(values)[:8]}"
        for name, value in values.items():
            cells[columns[name].index] = value
        if REVISION.fullmatch(self._table.headings[-1]):
            cells.pop()  # it is empty, and the rows from before the column have none either
        stream = io.StringIO()
        csv.writer(stream, delimiter=self._table.delimiter, lineterminator="\n").writerow(cells)
        return stream.getvalue()
