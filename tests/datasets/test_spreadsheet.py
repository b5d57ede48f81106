from datetime import time, timedelta

import openpyxl
import pytest
from click.testing import CliRunner

from hvsarn.pipeline.cli import main
from hvsarn.pipeline.datasets.annotations import read_annotations
from hvsarn.pipeline.datasets.spreadsheet import to_csv
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.records import Query

HEADER = "video,start,end,query\n"
SAVED = {
    "clean": HEADER + '007,1.5,1275.25,"sits, at the café"\n',
    "windows": '\ufeffvideo,start,end,query\r\n007,1.5,1275.25,"sits, at the café"\r\n',
    "decomposed": HEADER + '007,1.5,1275.25,"sits, at the cafe\u0301"\n',
    "old mac": 'video,start,end,query\r007,1.5,1275.25,"sits, at the café"',
    "semicolons": "sep=;\nvideo;start;end;query\n007;1,5;1.275,25;sits, at the café\n",
    "tabs": "video\tstart\tend\tquery\n007\t1,5\t1\u202f275,25\tsits, at the café\n",
    "thousands": HEADER + '007,1.500,"1,275.25","sits, at the café"\n',
    "headings": 'Query,Notes,END (s),Start time,Video_ID\n"sits, at the café",ok,1275.25,1.5,007\n',
    "title": '[Draft] 5" clips,,,\n,,,\n' + HEADER + ',,,\n\n007,1.5,1275.25,"sits, at the café",,\n,,,\n',
    "clock": HEADER + '007,0:01.5,"0:21:15,25","sits, at the café"\n',
    "typed": "video, start, end, query\n-,-,-,-\n# checked\n007, 1.5 s, 21:15.25, sits, at the café\n",
    "joined": HEADER + ",(s),(s),\n" + HEADER + '007,1.5,1275.25,"sits,\nat the café"\n',
    "extra columns": "video,start,end,query,subject,behavior,status,time,split\n"
    '007,1.5,1275.25,"sits, at the café",me,sit,done,noon,A\n',
    "other names": 'filename,begin,stop,caption,label\n007,1.5,1275.25,"sits, at the café",3\n',
    "milliseconds": 'clip,startTime (ms),endTime (ms),text\n007,1500,1275250,"sits, at the café"\n',
    "frames": 'video,start_frame,end_frame,fps,query\n007,30,25505,20,"sits, at the café"\n',
    "timecode": 'video,in,out,frame rate,query\n007,00:00:01:12,00:21:15:06,24,"sits, at the café"\n',
    "spoken": HEADER + '007,1.5s,21m15.25s,"sits, at the café"\n',
    "a range": 'video,time,description\n007,0:01.5 - 21:15.25,"sits, at the café"\n',
    "a length": 'video,start,duration,query\n007,1.5,1273.75,"sits, at the café"\n',
    "both": 'video,start,end,duration,query\n007,1.5,1275.25,1274,"sits, at the café"\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    path = tmp_path / "a.csv"
    path.write_bytes(SAVED[form].encode())
    assert read_annotations(path).queries == (Query(0, "007", "sits, at the café", ((1.5, 1275.25),)),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("video,start,query\na,1,x", "nothing that means end. It has 'video', 'start', 'query'"),
        ("a,1,2,x", "found no header"),
        ("video,start,end,query,sentence\n", "two columns mean 'query'"),
        ("Title\nwer,von,bis,was\na,1,2,x", "video or query or start or end. It has 'wer'.*dataset.columns"),
        ("video,von,bis,query\na,1,2,x", "nothing that means start or end"),
        ("video,start,end,text,description\na,1,2,x,y", "two columns mean 'query': 'text' and 'description'"),
        (
            "video,start frame,end frame,query\na,1,2,x",
            "line 2: start is '1', which counts frames.*dataset.fps",
        ),
        (HEADER + "a,00:00:01:12,00:00:02:00,x", "line 2: start is '00:00:01:12', which counts frames"),
        ("video,start,end,query,fps\na,0,00:00:01:25,x,25", "no frame 25 at 25 frames a second"),
        (HEADER + "a,1,2,x\nb,,,y", "line 3: this query has no start and end"),
        ("video,start (ms),end (ms),query\na,0,2.500,x", "thousands or decimals"),
        (HEADER + "a,1,,x", "line 2: end is ''"),
        ('query;video;start;end\nx;a;1;2\n"y;a;1;2\nz";b;3;4', "line 3: a quotation mark is not closed"),
        (HEADER + 'a,1,2,"x\nb,0:03,0:04,a 5 inch nail"', "line 2: a quotation mark is not closed"),
        (HEADER, "no queries"),
        (HEADER + 'a,1,2,"two\nlines"\nb,soon,3,x', "line 4: start is 'soon'"),
        (HEADER + "a,1,1:30:00 AM,x", "took it for a time of day"),
        (HEADER + "a,1,inf,x", "line 2: end is 'inf'"),
        (HEADER + "a,1,1:75,x", "line 2: end is '1:75'"),
        (HEADER + ",1,2,x", "line 2: video is empty"),
        (HEADER + "a,1,5,3,2,x", "line 2 has 6 cells"),
        (HEADER + 'a,1,2,"open\nb,1,2,x\n', "line 2: a quotation mark is not closed"),
        (HEADER + 'a,1,"1,234",x', "thousands or decimals. Write 1234 or 1,2340"),
        ("video;start;end;query\na;1,5;1.234;x", "thousands or decimals"),
        ("video;start;end;query\na;980;1.234;x", "thousands or decimals"),
        ("video,start,end,query,duration\na,1,4,x,8\na,1,2,x,2", "line 3: a lasts 2 s, but 8 s at line 2"),
        ("video,start,end,query,duration\na,1,9,x,0", "line 2: duration is 0"),
        (HEADER + "a,1,2,café", "line 2 is not UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, content, message):
    path = tmp_path / "bad.csv"
    path.write_bytes(content.encode("cp1252"))
    with pytest.raises(UserError, match=f"bad.csv.*{message}"):
        read_annotations(path)


def read(folder, text, **options):
    (folder / "a.csv").write_text(text, encoding="utf-8")
    return read_annotations(folder / "a.csv", **options).queries


@pytest.mark.parametrize(
    ("cell", "fps", "time_s"),
    [
        ("00:01:02:15", 25, 62.6),
        ("01:00:00:00", 30000 / 1001, 3603.6),  # without dropped numbers, timecode runs slow
        ("00:01:00;02", None, 1800 * 1.001 / 30),
        ("00:10:00;00", 29.97, 17982 * 1.001 / 30),
        ("00:01:02:150", None, 62.15),
        ("1h 2min 3s", None, 3723),
        ("1500 ms", None, 1.5),
    ],
)
def test_a_time_in_another_notation(tmp_path, cell, fps, time_s):
    assert read(tmp_path, f"{HEADER}a,0,{cell},x", fps=fps)[0].windows_s[0][1] == pytest.approx(time_s)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["a,2,9.5,x,7.5", "a,30,34,y,4", "a,40,47,edited since,3"], [(9.5, None), (34, None), (47, None)]),
        (["a,0,4,x,4", "a,0,9,y,9"], [(4, None), (9, None)]),
        (["a,0.3,5.2,x,4.9"], [(5.2, None)]),
        (["a,0,4,the whole clip,4", "b,0,9,y,9"], [(4, 4), (9, 9)]),
        (["a,0,4.04,the whole clip,4"], [(4, 4)]),
        (["a,2,11,overruns,10", "a,1,3,y,10"], [(10, 10), (3, 10)]),
    ],
)
def test_the_numbers_tell_a_moments_duration_from_a_videos(tmp_path, rows, expected):
    queries = read(tmp_path, "\n".join(["video,start,end,query,duration", *rows]))
    assert [(query.windows_s[0][1], query.duration_s) for query in queries] == expected


@pytest.mark.parametrize(
    "spans",
    [
        ["00:05:00,01:30:00"],
        ["0,00:45:00"],
        ["01:05:00,00:01:20.50"],  # a time with a fraction is saved rightly
        ["00:01:05.50,01:20:00"],
        ["0:05,1:30", "23:50,24:10:00"],  # Excel adds the seconds only from 24 hours on
        ["1:02:15,1:02:40", "59:50:00,1:00:10"],
        ["0:00:05,0:00:20", "01:30:00,01:45:00"],
    ],
)
def test_minutes_that_a_spreadsheet_made_hours_of_are_refused(tmp_path, spans):
    with pytest.raises(UserError, match=rf"line {len(spans) + 1}: [\d:]+ may be a typed \d+:\d\d, which"):
        read(tmp_path, HEADER + "".join(f"a,{span},x\n" for span in spans))


@pytest.mark.parametrize(
    ("text", "window_s"),
    [
        (HEADER + "a,0:01:00,0:02:00,x\na,0:02:05,0:02:30,y", (60, 120)),
        (HEADER + "a,0:01:00,0:01:02.5,x", (60, 62.5)),
        (HEADER + "a,1:02:15,1:05:00,x", (3735, 3900)),
        (HEADER + "a,0m05s,1m30s,x", (5, 90)),
        ("video,start (h:mm:ss),end (h:mm:ss),query\na,0:05:00,1:30:00,x", (300, 5400)),
    ],
)
def test_whole_minutes_are_read_where_the_file_leaves_no_doubt(tmp_path, text, window_s):
    assert read(tmp_path, text)[0].windows_s == (window_s,)


def test_chosen_columns_override_the_table_and_keep_their_units(tmp_path):
    text = "Wer;Von (min);Bis (min);Was;query\na;0,5;2;läuft;no\n"
    columns = {"video": "wer", "start": "Von (min)", "end": "Bis (min)", "query": "Was"}
    assert read(tmp_path, text, columns=columns) == (Query(0, "a", "läuft", ((30, 120),)),)
    with pytest.raises(UserError, match=r"given for query, 'Wie', is not there\. It has 'Wer'"):
        read(tmp_path, text, columns=columns | {"query": "Wie"})
    options = [f"--column={name}={heading}" for name, heading in columns.items()]
    result = CliRunner().invoke(main, ["annotations", str(tmp_path / "a.csv"), *options])
    assert result.stdout == HEADER + "a,30.0,120.0,läuft\n"
    assert "not FIELD=HEADING" in CliRunner().invoke(main, ["annotations", "a.csv", "--column=x=y"]).stderr


def test_quotation_marks_in_tabbed_text_are_words(tmp_path):
    assert read(tmp_path, 'video\tstart\tend\tquery\na\t1\t2\t"hi" she says')[0].text == '"hi" she says'


def test_queries_without_times_are_read_only_on_request(tmp_path):
    text = HEADER + "a,,,x\na,1,2,y\n"
    queries = read(tmp_path, text, test=True, unlabelled=True)
    assert [query.windows_s for query in queries] == [(), ((1, 2),)]
    assert to_csv(queries) == HEADER + "a,,,x\na,1.0,2.0,y\n"
    assert read(tmp_path, to_csv(queries[:1]), unlabelled=True) == queries[:1]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return book, folder / "a.xlsx"


def test_a_workbook_with_clock_cells_a_merged_name_and_a_sheet_of_notes(tmp_path):
    rows = [
        ["Labels"],
        [],
        ["Video", "Start", "End", "Caption"],
        [607, 1.234, time(0, 1, 5, 500_000), "sits"],
    ]
    book, path = workbook(
        tmp_path, notes=[["read me"]], labels=[*rows, [None, "1:30", timedelta(0, 95), "goes"]]
    )
    book["labels"].merge_cells("A4:A5")
    book.save(path)
    table = read_annotations(path)
    assert table.queries == (Query(0, "607", "sits", ((1.234, 65.5),)), Query(1, "607", "goes", ((90, 95),)))
    assert "left out the sheet 'notes'" in table.warnings[0]


def test_sheets_are_splits_or_videos(tmp_path):
    header = ["video", "start", "end", "query"]
    _, path = workbook(tmp_path, Train=[header, ["a", 1, 2, "x"]], Test=[header, ["b", 3, 4, "y"]])
    assert [read_annotations(path, test=test).queries[0].video for test in (False, True)] == ["a", "b"]
    _, path = workbook(tmp_path, monday=[header[1:], [1, 2, "x"]], friday=[header[1:], [3, 4, "y"]])
    assert [query.video for query in read_annotations(path).queries] == ["monday", "friday"]


def test_a_workbook_that_made_hours_of_minutes_or_is_broken_is_refused(tmp_path):
    rows = [["a", time(0, 0, 1, 500_000), 4, "x"], ["a", time(23, 50), timedelta(hours=24, minutes=10), "y"]]
    _, path = workbook(tmp_path, a=[["video", "start", "end", "query"], *rows])
    with pytest.raises(UserError, match="row 3: 23:50:00 may be a typed 23:50"):
        read_annotations(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(UserError, match=r"a\.xlsx: not a workbook"):
        read_annotations(path)


def test_the_command_prints_csv_and_reports_repairs_apart(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("video;start;end;query;duration\na;5;4;back;10\na;1;11;=1+1;10\n")
    result = CliRunner().invoke(main, ["annotations", str(path)])
    assert result.stdout == "video,start,end,query,duration,qid\na,1.0,10.0,'=1+1,10.0,1\n"
    assert "read 2 queries, printed 1" in result.stderr
    assert "reversed span, dropped: 1" in result.stderr
    result = CliRunner().invoke(main, ["annotations", "--test", str(path)])
    assert result.stdout.splitlines()[:2] == ["video,start,end,query,duration", "a,5.0,5.0,back,10.0"]
    result = CliRunner().invoke(main, ["annotations", str(tmp_path / "absent.csv")])
    assert result.exit_code == 1
    assert "absent.csv: No such file" in result.stderr
