import pytest

from hvsarn.pipeline.datasets.annotations import fit_to_videos, read_annotations
from hvsarn.pipeline.errors import UserError

FLAWED = ("a,1,2,fine,10", "a,-1,11,over,", "a,5,4,back,10", "a,3,3,empty,10", "a,11,12,out,10", "a,1,2,,10")


@pytest.fixture
def read(tmp_path):
    def read(*rows, test=False):
        path = tmp_path / "a.csv"
        path.write_text("\n".join(["video,start,end,query,duration", *rows]))
        return read_annotations(path, test=test)

    return read


def test_training_spans_are_clipped_or_dropped_with_counts(read):
    table = read(*FLAWED, "a,2,3,last,10")
    assert {q.qid: q.windows_s for q in table.queries} == {0: ((1, 2),), 1: ((0, 10),), 6: ((2, 3),)}
    assert table.repairs == {
        "clipped to the video's stated duration": 1,
        "reversed span, dropped": 1,
        "empty span, dropped": 1,
        "span outside the video, dropped": 1,
        "no sentence, dropped": 1,
    }
    assert "a 5 to 4 (qid 2)" in table.warnings[0]


def test_test_queries_all_stay_and_each_flaw_is_counted_once(read):
    table = read(*FLAWED, test=True)
    assert [q.windows_s[0] for q in table.queries] == [(1, 2), (0, 10), (5, 5), (3, 3), (10, 10), (1, 2)]
    assert (table.dropped, sum(table.repairs.values())) == (0, 5)
    assert fit_to_videos(table, {"a": 10.0}, test=True) == table


@pytest.mark.parametrize("test", [False, True])
def test_real_durations_clip_and_leave_missing_videos_alone(read, test):
    table = fit_to_videos(read("a,1,9,x,", "a,8.5,9,y,", "gone,1,99,z,", test=test), {"a": 8.0}, test=test)
    assert [(q.windows_s[0], q.duration_s) for q in table.queries] == [
        ((1, 8), 8),
        *([((8, 8), 8)] if test else []),
        ((1, 99), None),
    ]
    assert sum(table.repairs.values()) == 2


def test_spans_far_past_the_video_stop(read):
    with pytest.raises(UserError, match=r"a\.csv: frames, not seconds\?.*stated duration of a is 10 s"):
        read("a,30,240,x,10")
    with pytest.raises(UserError, match=r"a\.csv: frames, not seconds\?.*real length of a is 10 s"):
        fit_to_videos(read("a,30,240,x,300"), {"a": 10.0}, test=True)


@pytest.mark.parametrize(
    ("row", "asked"),
    [
        ("a,141,354,x,7346", True),
        ("a,141,7300,x,", True),
        ("a,141.5,354,x,7346", False),
        ("a,141,354,x,400", False),
        ("a,1:00:05,1:30:05,x,2:00:00", False),
    ],
)
def test_whole_numbers_that_run_to_hours_get_a_warning(read, row, asked):
    assert any("frames, not seconds?" in warning for warning in read(row).warnings) == asked
