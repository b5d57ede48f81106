import base64
import io
import re
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from hvsarn.pipeline.files import read_json
from hvsarn.pipeline.records import Answer, Moment
from hvsarn.pipeline.report.answers import write_answers
from hvsarn.pipeline.report.charts import curves, timeline
from hvsarn.pipeline.report.example import Example, illustrate
from hvsarn.pipeline.report.run_page import write_report
from tests.evaluation.toy import DURATION_S, FRAMES, HISTORY, NAMES, entry, scored_run
from tests.video.clips import DATA, ffmpeg


def opened(address):
    return io.BytesIO(base64.b64decode(address.partition(",")[2]))


def report(run, videos):
    write_report(run.results, run.store, run.split.keys, videos)
    return (run.results / "report.html").read_text(encoding="utf-8")


def test_the_report_shows_scores_and_survives_lost_videos(tmp_path):
    run = scored_run(tmp_path)
    page = report(run, {"d": tmp_path / "deleted.mp4"})
    assert f"{read_json(run.results / 'metrics.json')['mIoU']:.1f}" in page
    for part in ("Fixed windows (blind)", "step-based", "Training loss", "no such file", "toy/detector"):
        assert part in page
    assert page.count("<article") == page.count("No pictures") == page.count('class="attended"') == 6
    assert page.index("This model does no better than") < page.index('id="scores"')
    assert str(tmp_path) not in page
    assert "claim" not in page


def test_a_report_on_imported_features_has_the_paper_but_no_boxes(tmp_path):
    page = report(scored_run(tmp_path, dataset="charades", imported=True), {})
    assert "69.62" in page
    assert "their setup differs" in page
    assert page.count('class="curve"') == 6
    assert 'class="attended"' not in page


def test_the_demos_report_says_what_it_is(tmp_path):
    assert "proof that the pipeline learns, not a benchmark" in report(scored_run(tmp_path, "demo"), {})


@pytest.fixture
def example():
    """From 2 to 4 s the model looks at a black cat, and less at an open cup; elsewhere at a door."""
    stored = entry(np.random.default_rng(0))
    stored.objects.class_ids[:], stored.objects.attr_ids[:] = (2, 1, 0, -1), (-1, 1, 0, -1)
    attention = np.tile(np.float32([1, 0, 0, 0]), (FRAMES, 1))
    attention[4:8] = (0.05, 0.25, 0.7, 0)
    answer = Answer((Moment("v", 2, 4, 0.8),), np.zeros((0, 3)), attention[:, 2], attention)
    return Example("v", None, "a cat", answer, DURATION_S, stored.times_s, stored.objects, NAMES)


def test_the_evidence_is_what_was_attended_during_the_moment(example):
    figure = illustrate([example])[0]
    assert [(a.name, a.attributes, round(a.share, 2)) for a in figure.attended[:2]] == [
        ("cat", ["black"], 0.7),
        ("cup", ["open"], 0.25),
    ]
    assert [still.time_s for still in figure.scenes[0].stills] == [2.25, 3.25, 3.75]
    assert [box.label for box in figure.scenes[0].stills[0].boxes] == ["black cat", "open cup"]
    assert figure.scenes[0].stills[0].boxes[0].corners == example.objects.boxes[4, 2].tolist()


def test_pictures_show_their_own_times(example, video):
    hit, miss = illustrate([replace(example, path=video, truth_s=[truth_s]) for truth_s in ((2, 5), (5, 8))])
    assert (hit.truth, [still.time_s for still in miss.truth.stills]) == (None, [5.5, 6.5, 7.5])
    assert (len(miss.pictures.strip), len(miss.pictures.stills)) == (8, 6)
    for time_s, address in [*miss.pictures.strip.items(), *miss.pictures.stills.items()]:
        assert np.mean(Image.open(opened(address))) / 25 == pytest.approx(time_s, abs=0.3)
    with av.open(opened(miss.pictures.players[5, 8].source)) as copy:
        greys = [frame.to_ndarray(format="rgb24").mean() for frame in copy.decode()]
    np.testing.assert_allclose(np.divide(greys, 25), np.linspace(5, 8, 30), atol=0.5)


def test_a_page_links_to_no_file_whose_cover_a_browser_would_play(tmp_path, example, playable):
    ffmpeg("-i", DATA / "thumbnail_first.mkv", "-map", "0", "-c:v", "libx264", tmp_path / "cover.mp4")
    examples = [replace(example, path=path) for path in (playable, tmp_path / "cover.mp4")]
    figures = illustrate(examples, page=tmp_path / "page.html")
    assert [figure.pictures.players[2, 4].carried for figure in figures] == [False, True]


def test_a_moment_between_frames_shows_the_nearest(example):
    answer = replace(example.answer, moments=(Moment("v", 2.3, 2.4, 0.5),))
    assert [still.time_s for still in illustrate([replace(example, answer=answer)])[0].scenes[0].stills] == [
        2.25
    ]


def test_the_answers_page_takes_any_name_and_frames_without_objects(tmp_path, example):
    example.objects.class_ids[:] = -1
    write_answers(tmp_path / "page.html", "a cat & 猫", [replace(example, video="caf\udce9.mp4")])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for part in (
        "a cat &amp; 猫",
        "caf?.mp4",
        "2.00s to 4.00s",
        "left:25.00%;width:25.00%",
        "found no objects",
    ):
        assert part in page


def test_a_class_keeps_its_colour_whatever_its_rank(tmp_path, example):
    swapped = replace(example.answer, attention=example.answer.attention[:, [0, 2, 1, 3]])
    write_answers(tmp_path / "page.html", "a cat", [example, replace(example, answer=swapped)])
    pairs = re.findall(
        r'title="(\w+ \w+)" style="--colour:(#\w+)', (tmp_path / "page.html").read_text("utf-8")
    )
    assert (pairs[0][0], pairs[-2][0]) == ("black cat", "open cup")
    assert len(set(pairs)) == len(dict(pairs)) == len(set(dict(pairs).values())) == 2


@pytest.mark.parametrize("notes", [(), ("Ignoring unknown words: purple.",)])
def test_the_answers_page_says_what_the_answers_are_worth(tmp_path, example, notes):
    moments = tuple(Moment("v", 1726 + n, 1790, 0.2, False, ("purple",), "It is never sure.") for n in (0, 9))
    example = replace(example, video=str(tmp_path / "a.mp4"), answer=replace(example.answer, moments=moments))
    lost = f"Not searched: {tmp_path}/b.mp4: it is empty."
    write_answers(tmp_path / "page.html", "a cat", [replace(example, duration_s=3000)], [*notes, lost])
    page = (tmp_path / "page.html").read_text("utf-8")
    for part in ("No good match. These are only the nearest", "b.mp4: it is empty.", "28:46 to 29:50"):
        assert part in page
    assert (page.count("purple"), page.count("It is never sure."), page.count(">poor match<")) == (1, 1, 4)
    assert "best moments" not in page
    assert str(tmp_path) not in page


def test_a_poor_moments_note_is_not_said_of_the_good_ones(tmp_path, example):
    moments = (Moment("v", 2, 4, 0.8), Moment("v", 5, 6, 0.1, False, note="It is not there."))
    write_answers(
        tmp_path / "page.html", "a", [replace(example, answer=replace(example.answer, moments=moments))]
    )
    header, cards = (tmp_path / "page.html").read_text("utf-8").split("</header>")
    assert "It is not there." not in header
    assert "5.00s to 6.00s: It is not there." in cards


def test_no_answer_is_no_good_match(tmp_path):
    write_answers(tmp_path / "page.html", "a cat", [], ["--all lists the nearest moments."])
    assert re.search("(?s)No good match.*--all lists", (tmp_path / "page.html").read_text(encoding="utf-8"))


def test_a_long_curve_is_thinned_and_keeps_its_peak():
    curve = np.zeros(50_000, dtype=np.float32)
    curve[25_001] = 1
    points = np.array(
        [p.split(",") for p in timeline(50_000, np.arange(50_000.0), curve).points.split()], float
    )
    assert len(points) < 700
    assert points[points[:, 1].argmin()] == pytest.approx((50, 0), abs=0.2)


def test_learning_curves_rise_with_their_values():
    chart = curves(HISTORY, {"score": "val_R1@0.5"}, kept_epoch=2)
    assert chart.lines["score"] == "0.00,66.7 50.00,33.3 100.00,0.0"
    assert (chart.kept_x, [tick.label for tick in chart.y_ticks]) == (50, ["0", "20", "40", "60"])
    assert curves([{"epoch": 1, "flat": 0.0}], {"score": "flat"}, 1).lines["score"] == "0.00,100.0"
