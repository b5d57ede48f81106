"""Tables as people type them and as spreadsheets save them: CSV of any dialect, and workbooks."""

import csv
import datetime
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .fields import Column, resolve
from .rows import LayoutError, Reading
from .times import SECONDS, is_time

HEADER_WITHIN = 50  # lines
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_MAIN = ("video", "start", "end", "query")
_NUMERIC = re.compile(r"[\d.:]+")
_UNIT_CELL = re.compile(rf"\W?{SECONDS}\W?")
_BARE_QUOTES = re.compile(r'(?:^|\t)"[^"\t\n]*"[^"\t\n]', re.MULTILINE)  # tools do not quote tabbed text

Lines = Iterable[tuple[str, list[str]]]  # each row's place and cells


@dataclass(frozen=True)
class Table:
    headings: list[str]
    columns: dict[str, Column]  # by field
    rows: list[tuple[str, list[str]]]  # each row's place, and a cell for every heading
    above: str = ""  # the lines before the header
    delimiter: str = ","
    sheet: str = ""


def _likeness(cells: Sequence[str], reading: Reading) -> tuple[int, bool, int]:
    """Rank a row as the header: by the fields that it names, or else by how many words it has."""
    columns = resolve(cells, reading.columns)
    named = sum(name in columns or (name in ("start", "end") and "windows" in columns) for name in _MAIN)
    filled = [cell for cell in cells if cell.strip()]
    return named if named > 1 else 0, len(filled) > 1 and not any(map(is_time, filled)), len(filled)


def _no_header(cells: Sequence[str]) -> LayoutError:
    return LayoutError(
        f"found no header, and no other known layout. One row is {', '.join(cells)!r:.100}. "
        f"A CSV starts with the line {','.join(_MAIN)}."
    )


def _table(headings: list[str], lines: Lines, reading: Reading, **where: str) -> Table:
    """Keep the rows that are annotations."""
    columns, rows = resolve(headings, reading.columns), []
    first = columns.get("start") or columns.get("query")
    for place, cells in lines:
        if not any(map(str.isalnum, "".join(cells))) or (cells[0].startswith("#") and not any(cells[1:])):
            continue  # an empty row, a rule of dashes or a comment
        cells = cells + [""] * (len(headings) - len(cells))
        if first and not (cell := cells[first.index])[:1].isdigit():
            timed = "start" in columns
            if (timed and _UNIT_CELL.fullmatch(cell)) or (
                resolve([cell], reading.columns).keys() == {"start"} if timed else cells == headings
            ):
                continue  # a row of units, or the header again where two files were joined
        rows.append((place, cells))
    return Table(headings, columns, rows, **where)


def _find_header(text: str, reading: Reading) -> tuple[int, str, list[str]]:
    """Return the header's line, its delimiter and its headings. Titles may come before it."""
    best, header = (0, False, 0), (0, ",", [""])
    for number, line in enumerate(islice(io.StringIO(text), HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if (likeness := _likeness(cells, reading)) > best and (likeness[0] > best[0] or not best[0]):
                best, header = likeness, (number, delimiter, [cell.strip() for cell in cells])
        if best[0] == len(_MAIN):
            break
    if not any(best[:2]):
        raise _no_header(header[2])
    return header


def _swallowed_rows(lines: Sequence[str], delimiter: str, columns: dict[str, Column]) -> bool:
    """Say whether the lines of one quoted row would be several rows without the quotes."""
    times = [columns[name].index for name in ("start", "end") if name in columns]
    last = max((column.index for name, column in columns.items() if name in _MAIN), default=1)
    rows = (line.replace('"', "").split(delimiter) for line in lines)
    return sum(len(cells) > last and all(is_time(cells[i]) for i in times) for cells in rows) > 1


def _split(text: str, header_line: int, delimiter: str, headings: list[str], reading: Reading) -> Lines:
    """Yield each row below the header, with no more cells than there are headings."""
    lines, columns = io.StringIO(text).readlines()[header_line:], resolve(headings, reading.columns)
    bare = delimiter == "\t" and _BARE_QUOTES.search(text)
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL,
    )
    last, done = len(headings) - 1, 0
    try:
        for row in reader:
            place = f"line {header_line + done + 1}"
            if reader.line_num > done + 1 and _swallowed_rows(
                lines[done : reader.line_num], delimiter, columns
            ):
                raise csv.Error(f"it runs on to line {header_line + reader.line_num}, over other rows")
            cells, done = [cell.strip() for cell in row], reader.line_num
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) > len(headings) and any(map(str.isalnum, "".join(cells))):
                ends_in_query = "query" in columns and columns["query"].index == last
                if not ends_in_query or any(_NUMERIC.fullmatch(cell) for cell in cells[last:]):
                    raise LayoutError(
                        f"{place} has {len(cells)} cells, and the header has {len(headings)}. "
                        f"Put quotes round a sentence or number that contains {delimiter!r}."
                    )
                cells[last:] = [f"{delimiter} ".join(cells[last:])]  # a sentence typed without quotes
            yield place, cells
    except csv.Error as error:
        raise LayoutError(
            f"line {header_line + done + 1}: a quotation mark is not closed, or text follows it ({error}). "
            'Put the whole cell in quotes, and write "" for each quotation mark inside it.'
        ) from error


def read_csv(text: str, reading: Reading) -> Table:
    header_line, delimiter, headings = _find_header(text, reading)
    if delimiter == ";":
        reading.decimal_mark = ","
    above = "".join(islice(io.StringIO(text), header_line - 1))
    lines = _split(text, header_line, delimiter, headings, reading)
    return _table(headings, lines, reading, above=above, delimiter=delimiter)


def _cell_text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        minutes, rest = divmod(value, datetime.timedelta(minutes=1))
        return f"{minutes // 60}:{minutes % 60:02}:{rest.total_seconds():09.6f}".removesuffix(".000000")
    if isinstance(value, float):  # 15 digits are what a spreadsheet shows
        return f"{value:.15g}"
    return str(value).strip()


def read_workbook(path: Path, reading: Reading) -> Iterator[Table]:
    """Yield each visible sheet that has a header."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    merges = path.suffix.lower() != ".ods"  # which calamine cannot tell of
    try:
        with (
            path.open("rb") as stream,
            CalamineWorkbook.from_filelike(stream) as book,
        ):
            shown = [
                about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible
            ]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in shown]
    except CalamineError as error:
        raise LayoutError(f"not a workbook that can be read ({error}). Save it again, or as CSV.") from error

    found = []
    for sheet in sheets:
        grid = sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else []:
            for row in grid[top + 1 : bottom + 1]:  # a name written once beside several rows
                row[left : left + 1] = grid[top][left : left + 1]
        if cells := [list(map(_cell_text, row)) for row in grid]:
            ranks = [_likeness(row, reading) for row in cells[:HEADER_WITHIN]]
            at = max(range(len(ranks)), key=lambda i: ranks[i] if not ranks[i][0] else ranks[i][:1])
            found.append((ranks[at], at, sheet.name, cells))
    most = max((rank[0] for rank, *_ in found), default=0)
    for rank, at, name, cells in found:
        if rank[0] < most:
            reading.notes.append(f"left out the sheet {name!r}, which lacks the others' headings.")
            continue
        if not any(rank[:2]):
            raise _no_header(cells[at])
        lines = ((f"sheet {name!r}, row {number}", row) for number, row in enumerate(cells[at + 1 :], at + 2))
        above = "".join("\t".join(row) + "\n" for row in cells[:at])
        yield _table(cells[at], lines, reading, above=above, delimiter="\t", sheet=name)
