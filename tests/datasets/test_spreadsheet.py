import csv
import io

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from hvsarn.pipeline.cli import main
from hvsarn.pipeline.datasets.annotations import read_annotations
from hvsarn.pipeline.datasets.spreadsheet import read_csv, to_csv
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.records import Query

HEADER = "video,start,end,query\n"
SAVED = {
    "clean": HEADER + '007,1.5,1275.25,"sits, at the café"\n',
    "windows": '\ufeffvideo,start,end,query\r\n007,1.5,1275.25,"sits, at the café"\r\n',
    "old mac": 'video,start,end,query\r007,1.5,1275.25,"sits, at the café"',
    "semicolons": "sep=;\nvideo;start;end;query\n007;1,5;1.275,25;sits, at the café\n",
    "tabs": "video\tstart\tend\tquery\n007\t1,5\t1\u202f275,25\tsits, at the café\n",
    "thousands": HEADER + '007,1.500,"1,275.25","sits, at the café"\n',
    "headings": 'Query,Notes,END (s),Start time,Video_ID\n"sits, at the café",ok,1275.25,1.5,007\n',
    "title": '[Draft] 5" clips,,,\n,,,\n' + HEADER + ',,,\n\n007,1.5,1275.25,"sits, at the café",,\n,,,\n',
    "clock": HEADER + '007,0:01.5,"0:21:15,25","sits, at the café"\n',
    "typed": "video, start, end, query\n-,-,-,-\n# checked\n007, 1.5 s, 21:15.25, sits, at the café\n",
    "joined": HEADER + ",(s),(s),\n" + HEADER + '007,1.5,1275.25,"sits,\nat the café"\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    path = tmp_path / "a.csv"
    path.write_bytes(SAVED[form].encode())
    assert read_annotations(path).queries == (Query(0, "007", "sits, at the café", ((1.5, 1275.25),)),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("video,start,query\na,1,x", "the header lacks end"),
        ("a,1,2,x", "found no header"),
        ("video,start,end,query,sentence\n", "two columns mean 'query'"),
        ("video,start (ms),end (ms),query\na,1,2,x", "lacks start, end"),
        (HEADER, "no queries"),
        (HEADER + 'a,1,2,"two\nlines"\nb,soon,3,x', "line 4: start is 'soon'"),
        (HEADER + "a,1,inf,x", "line 2: end is 'inf'"),
        (HEADER + "a,1,1:75,x", "line 2: end is '1:75'"),
        (HEADER + ",1,2,x", "line 2: video is empty"),
        (HEADER + "a,1,5,3,2,x", "line 2 has 6 cells"),
        (HEADER + 'a,1,2,"open\nb,1,2,x\n', "line 2: a quotation mark is not closed"),
        (HEADER + 'a,1,"1,234",x', "thousands or decimals. Write 1234 or 1,2340"),
        ("video;start;end;query\na;1,5;1.234;x", "thousands or decimals"),
        ("video;start;end;query\na;980;1.234;x", "thousands or decimals"),
        ("video,start,end,query,duration\na,1,9,x,8\na,1,3,x,2", "line 3: a lasts 2 s, but 8 s at line 2"),
        ("video,start,end,query,duration\na,1,9,x,0", "line 2: duration is 0"),
        (HEADER + "a,1,2,café", "line 2 is not UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, content, message):
    path = tmp_path / "bad.csv"
    path.write_bytes(content.encode("cp1252"))
    with pytest.raises(UserError, match=f"bad.csv.*{message}"):
        read_annotations(path)


awkward = st.text("ab1 ,;'\"=+-@#é", min_size=1, max_size=8).map(str.strip).filter(bool)
window = st.tuples(*2 * [st.floats(0, 1e5) | st.integers(0, 10**7).map(lambda n: n / 1000)])


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(awkward, awkward, st.lists(window, min_size=1, max_size=2).map(tuple)), max_size=3))
def test_any_queries_read_back_and_none_is_a_formula(rows):
    text = to_csv([Query(f"-q{number}", *row) for number, row in enumerate(rows)])
    assert [(row.video, row.text, row.windows_s) for row in read_csv(text)] == rows
    assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(io.StringIO(text)) for cell in row)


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
