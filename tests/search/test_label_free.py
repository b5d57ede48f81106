"""The commands and the Localizer with no model."""

import errno
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hvsarn import Localizer
from hvsarn.pipeline import files
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.extractors import extraction
from hvsarn.pipeline.inference.untrained import Curve
from hvsarn.pipeline.records import WEAK_MATCH, Moment
from hvsarn.pipeline.search import by_encoder
from hvsarn.pipeline.store.usage import prune, survey
from hvsarn.pipeline.video.decoder import probe_many
from tests.encoders import tiny_encoder
from tests.search.conftest import film, hvsarn, picture

pytestmark = pytest.mark.usefixtures("encoded")


@pytest.fixture
def videos(encoded):
    film(Path("videos/one.mp4"), ("green", 3.2), ("red", 4.4), ("green", 5), ("red", 2.4))
    film(Path("videos/sub/two <b>.mp4"), ("blue", 6), ("green", 3))
    return Path("videos")


def places(moments):
    return sorted((moment.video, round(moment.start, 1), round(moment.end, 1)) for moment in moments)


def test_a_picture_finds_every_occurrence_between_its_cuts(encoder, videos, encoded):
    localizer = Localizer.load(encoder=encoder)
    reds = [("videos/one.mp4", 3.2, 7.6), ("videos/one.mp4", 12.6, 15)]
    assert places(localizer.search(videos, picture("red"))) == reds
    assert encoded.frames == 1 + 6  # the picture, and one frame a shot
    assert places(localizer.search("videos/one.mp4", picture("red"))) == reds
    assert places(localizer.search(videos, Moment("videos/one.mp4", 3.2, 7.6, 1))) == reds[1:]
    [poor, *_] = localizer.locate("videos/one.mp4", picture("blue"))
    assert (poor.match, "probably not there" in poor.note) == (False, True)
    evidence = localizer.evidence("videos/one.mp4", picture("red"))
    assert (
        (evidence.answer.curve > 0.5)
        == ((evidence.times_s > 3.2) & (evidence.times_s < 7.6) | (evidence.times_s > 12.6))
    ).all()


def test_a_score_that_absent_events_reach_is_called_weak_everywhere(encoder, videos, monkeypatch):
    monkeypatch.setattr(Curve, "score", lambda *_: 0.6)
    asked = ("search", videos, "a cat", "--encoder", encoder, "--top", 1)
    assert "0.600  weak" in hvsarn(*asked, "--html", "page.html").stdout
    assert ">weak match<" in Path("page.html").read_text()
    [moment] = json.loads(hvsarn(*asked, "--json").stdout)
    assert (moment["match"], moment["note"]) == (True, WEAK_MATCH)
    monkeypatch.setattr(Curve, "score", lambda *_: 0.8)
    assert Localizer.load(encoder=encoder).search(videos, "a cat")[0].verdict == "good"


def test_the_index_grows_by_new_files_and_belongs_to_its_weights(encoder, videos, encoded, tmp_path):
    assert "Indexing 2 new videos, 24.00s long" in hvsarn("index", videos, "--encoder", encoder).stderr
    film(videos / "three.mp4", ("white", 4))
    Path("videos/one.mp4").rename("videos/moved.mp4")
    hvsarn("search", videos, "a cat", "--encoder", shutil.copytree(encoder, "copy"))
    assert encoded.frames == 6 + 1
    hvsarn("search", videos, "a cat", "--encoder", tiny_encoder(tmp_path / "other", seed=1))
    assert encoded.frames == 2 * 7


def test_a_stopped_search_keeps_its_pieces_even_through_a_prune(encoder, encoded, monkeypatch):
    video = film(Path("videos/long.mp4"), ("green", 118), ("red", 5), ("green", 130), ("blue", 4), rate=2)
    monkeypatch.setattr(extraction, "REPORT_EVERY_S", 0)

    def stop(state):
        assert (state.files, state.total_s) == (1, 257)
        if state.done_s > 245:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Localizer.load(encoder=encoder).index("videos", stop)
    assert encoded.frames == 4
    prune(survey(Path("features"), {}))
    waiting = Localizer.load(encoder=encoder).search("videos", "a cat", index=False)
    assert (waiting, "1 of the 1 videos are not indexed yet" in waiting.notes[0]) == ([], True)
    assert places(Localizer.load(encoder=encoder).search("videos", picture("red"))) == [
        (str(video), 118, 123)
    ]
    assert encoded.frames == 4 + 2 + 1


def test_a_long_wait_is_announced(encoder, videos, monkeypatch):
    monkeypatch.setattr(extraction, "SETTLED_S", 0)
    monkeypatch.setattr("hvsarn.pipeline.localizer.WORTH_SAYING_S", 0)
    assert "That will take about" in hvsarn("index", videos, "--encoder", encoder).stderr


def test_searches_at_once_during_indexing_agree_with_a_later_one(encoder, videos, monkeypatch):
    monkeypatch.setattr(by_encoder, "READ_WHOLE", 0)
    monkeypatch.setattr(extraction, "PACK_EVERY", 1)
    localizer = Localizer.load(encoder=encoder)
    with ThreadPoolExecutor(8) as pool:
        found = list(
            pool.map(lambda n: localizer.search(videos, picture("green"), index=n % 2 == 0), range(16))
        )
    final = localizer.search(videos, picture("green"))
    assert len(final) == 3
    assert all(moments == final for moments in found[::2])
    assert all(set(moments) <= set(final) for moments in found)


def test_a_read_only_store_answers_for_what_it_holds(encoder, videos, monkeypatch):
    expected = Localizer.load(encoder=encoder).search(videos, picture("red"))
    shutil.rmtree("features/index")

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    film(Path("more/new.mp4"), ("white", 1))
    monkeypatch.setattr(files.os, "fsync", refuse)
    monkeypatch.setattr(by_encoder, "READ_WHOLE", 0)
    assert Localizer.load(encoder=encoder).search(videos, picture("red")) == expected
    with pytest.raises(UserError, match=r"Cannot add new videos to .*--store"):
        Localizer.load(encoder=encoder).search("more", "a cat")


def test_files_that_are_not_searched_are_named_everywhere(encoder, videos):
    for name in ("broken.mp4", "notes.txt", "LICENSE"):
        (videos / name).write_text("not a video")
    (videos / "camera.raw264").write_bytes(b"\0\0\0\1")
    result = hvsarn(
        "search", videos, "a red кот cat", "--encoder", encoder, "--all", "--json", "--html", "page.html"
    )
    for said in (result.stderr, Path("page.html").read_text()):
        assert all(part in said for part in ("broken.mp4", "camera.raw264", "кот"))
        assert "notes.txt" not in said and "LICENSE" not in said
    assert {tuple(moment["ignored_words"]) for moment in json.loads(result.stdout)} == {("кот",)}


def test_the_commands_export_what_they_list(encoder, videos):
    picture("red").save("red.png")
    common = ["--image", "red.png", "--encoder", encoder]
    result = hvsarn("search", videos, *common, "--clips", "clips", "--export", "reds.csv")
    assert result.stdout.count("good") == len(Path("reds.csv").read_text().splitlines()) - 1 == 2
    lengths_s = sorted(info.duration_s for info in probe_many(list(Path("clips").iterdir())))
    assert lengths_s == pytest.approx([2.4, 4.4], abs=0.11)
    for _ in range(2):  # an earlier output may be replaced
        hvsarn("locate", "videos/one.mp4", *common, "--clip", "red.mp4", "--html", "red.html")
    assert "no good match" in hvsarn("search", "videos/sub", *common).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "videos", "a cat", "--html", "videos/one.mp4"], "would overwrite videos/one.mp4"),
        (["search", "videos", "a cat", "--html", "labels.csv"], "would overwrite labels.csv"),
        (["search", "videos", "a cat", "--export", "labels.csv"], "would overwrite labels.csv"),
        (["locate", "videos/sub/two <b>.mp4", "a cat", "--clip", "videos/one.mp4"], "would overwrite"),
        (["locate", "videos/one.mp4", "a cat", "--clip", "a.mp4", "--html", "a.mp4"], "a name of its own"),
        (["predict", "labels.csv", "--videos", "videos", "--out", "labels.csv"], "would overwrite"),
        (["predict", "labels.csv", "--videos", "videos", "--out", "videos/one.mp4"], "would overwrite"),
        (["search", "videos", "the cat is not visible"], "cannot read the negation 'not'"),
        (["search", "videos", "a", "red", "cat"], "Put the sentence in quotes"),
        (["search", "videos"], "Give FOLDER and SENTENCE"),
        (["search", "videos", "--image", "labels.csv"], "cannot be read as a picture"),
        (["search", "videos", "a cat", "--device", "gpu"], "The device should be"),
        (["search", "videos", "a cat", "--device", "cuda:99"], "cuda:99 cannot be used"),
    ],
)
def test_mistakes_get_a_message_and_cost_nothing(encoder, videos, encoded, arguments, message):
    Path("labels.csv").write_text("video,start,end,query\none,0,1,a cat\none,1,2,a dog\n")
    before = {path: path.read_bytes() for path in (Path("labels.csv"), videos / "one.mp4")}
    result = hvsarn(*arguments, "--encoder", encoder, status=None)
    assert result.exit_code and message in result.stderr
    assert (encoded.frames, before) == (0, {path: path.read_bytes() for path in before})


def test_predict_answers_with_or_without_times(encoder, videos):
    Path("timed.csv").write_text("video,start,end,query\none,3,8,a red cat\nlost,0,1,a dog\n")
    Path("bare.jsonl").write_text('{"qid": 7, "vid": "one", "query": "a red cat"}\n')
    timed, bare = (
        hvsarn("predict", name, "--videos", videos, "--out", f"{name}.out", "--encoder", encoder)
        for name in ("timed.csv", "bare.jsonl")
    )
    assert (timed.stdout, bare.stdout) == (hvsarn("evaluate", "timed.csv", "timed.csv.out").stdout, "")
    assert "lost: no file has this name" in timed.stderr
    located = Localizer.load(encoder=encoder).locate("videos/one.mp4", "a red cat", 10)
    row = json.loads(Path("bare.jsonl.out").read_text())
    assert (row["qid"], row["pred_relevant_windows"]) == (7, [[m.start, m.end, m.score] for m in located])


def test_a_second_search_imports_no_network_library(encoder, videos):
    hvsarn("index", videos, "--encoder", encoder)
    program = (
        f"import sys, hvsarn; hvsarn.Localizer.load(encoder={str(encoder)!r}).search('videos', 'a cat');"
        "assert not {'torch', 'transformers', 'av'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
