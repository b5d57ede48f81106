import csv

import opentimelineio as otio
import pysubs2
import pytest

from hvsarn.pipeline.clock import clock
from hvsarn.pipeline.datasets.annotations import read_annotations
from hvsarn.pipeline.datasets.library import list_files, match_videos
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.export.clips import write_clips
from hvsarn.pipeline.export.excerpt import Excerpt
from hvsarn.pipeline.export.write import SUFFIXES, write_export
from hvsarn.pipeline.video.decoder import decode, probe_many
from hvsarn.pipeline.video.info import Sampling
from tests.video.clips import encode, ffmpeg, read_timestamp

NTSC = 30000 / 1001
TEXT = '=1+1, <script>alert("é")</script> & {\\an8}\\N --> done'
# Late enough that 30 in place of 29.97, or a wrong count of dropped numbers, would be many frames off.
SPANS_S = [(191.27, 198.9), (1.5, 4.02)]
RATES = {"pal é.mp4": 25, "ntsc <b>.mkv": NTSC, "odd.avi": 29.4, "slow.mp4": 12.5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    grey = "-f lavfi -i color=s=16x16:d={}:r={}"
    for name, rate in RATES.items():
        source = grey.format(200, "30000/1001" if rate == NTSC else rate).split()
        ffmpeg(*source, "-c:v", "mpeg4", "-g", "300", folder / name)
    camera = f"{grey.format(6, 25)} -f lavfi -i sine=d=6 -timecode 10:00:00:00"
    ffmpeg(*camera.split(), folder / "camera.mov")
    return folder


def excerpts(video):
    return [Excerpt(video, *span_s, TEXT) for span_s in SPANS_S]


def read_timeline(path, rate):
    return otio.adapters.read_from_file(str(path), **({"rate": rate} if path.suffix == ".edl" else {}))


def spans_of(track):
    ranges = [clip.source_range for clip in track.find_clips()]
    return [(each.start_time.to_seconds(), each.end_time_exclusive().to_seconds()) for each in ranges]


def read_back(path, rate):
    if path.suffix == ".csv":
        return [query.windows_s[0] for query in read_annotations(path).queries]
    if path.suffix in (".srt", ".vtt"):
        return [(event.start / 1000, event.end / 1000) for event in pysubs2.load(path)][::-1]
    (track,) = read_timeline(path, rate).tracks
    assert {clip.source_range.start_time.rate for clip in track} == {rate}
    return spans_of(track)


def close_to(spans_s, frame_s):
    return [pytest.approx(span_s, abs=frame_s) for span_s in spans_s]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", list(RATES)[:2])
def test_an_export_reads_back_within_a_frame(folder, tmp_path, name, suffix):
    target = tmp_path / f"found{suffix}"
    assert write_export(target, excerpts(folder / name), folder) == [target]
    assert read_back(target, RATES[name]) == close_to(SPANS_S, 1 / RATES[name])


@pytest.mark.parametrize(
    ("suffix", "rates"),
    [(".otio", [25, NTSC, 29.4, 12.5]), (".xml", [25, NTSC, NTSC, 25]), (".edl", [25] * 4)],
)
def test_a_timeline_of_mixed_rates_keeps_every_time_and_file(folder, tmp_path, suffix, rates):
    target = tmp_path / f"found{suffix}"
    write_export(target, [excerpts(folder / name)[0] for name in RATES], folder)
    (track,) = read_timeline(target, 25).tracks
    clips = track.find_clips()
    assert spans_of(track) == close_to(SPANS_S[:1] * 4, 1 / 24)
    assert [clip.source_range.start_time.rate for clip in clips] == pytest.approx(rates)
    assert [clip.media_reference.target_url for clip in clips] == [(folder / n).as_uri() for n in RATES]
    assert [clip.name for clip in clips] == list(RATES)
    said = clips[0].metadata["cmx_3600"]["comments"][0] if suffix == ".edl" else clips[0].markers[0].name
    assert said.endswith(TEXT)


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
def test_a_timeline_has_the_sound_and_the_cameras_timecode(folder, tmp_path, suffix):
    target = tmp_path / f"found{suffix}"
    silent, camera = Excerpt(folder / "pal é.mp4", 0, 3, "a"), Excerpt(folder / "camera.mov", 2, 4, "a")
    write_export(target, [silent, camera], folder)
    timeline = read_timeline(target, 25)
    (picture,), (sound,) = timeline.video_tracks(), timeline.audio_tracks()
    assert spans_of(picture) == [(0, 3), (36002, 36004)]
    assert spans_of(sound) == [(36002, 36004)]
    if suffix != ".edl":  # where one event stands for both
        assert sound.find_clips()[0].range_in_parent().start_time.to_seconds() == 3


@pytest.mark.parametrize(
    ("rate", "timecode", "frame"),
    [
        ("15", "01:00:00:07", 54_007),
        ("120000/1001", "01:00:00:00", 432_000),
        ("30000/1001", "01:01:00;02", 109_692),
        ("60000/1001", "00:10:00;00", 35_964),
    ],
)
def test_a_timecode_counts_at_any_rate(tmp_path, rate, timecode, frame):
    ffmpeg("-f", "lavfi", "-i", f"color=s=16x16:d=1:r={rate}", "-timecode", timecode, tmp_path / "a.mov")
    (file,) = write_export(tmp_path / "a.otio", [Excerpt(tmp_path / "a.mov", 0, 1, "a")], tmp_path)
    (clip,) = read_timeline(file, None).find_clips()
    assert clip.source_range.start_time.value == frame


def test_a_browsers_recording_does_not_make_a_timeline_of_1000_frames_a_second(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:d=0.2:r=1000", "-c:v", "mpeg4", tmp_path / "a.mkv")
    (file,) = write_export(tmp_path / "a.otio", [Excerpt(tmp_path / "a.mkv", 0.1, 0.2, "a")], tmp_path)
    assert read_back(file, 60) == close_to([(0.1, 0.2)], 1e-6)


def test_an_edl_says_how_it_counts_frames(folder, tmp_path):
    for name, counting in (("pal é.mp4", "NON-DROP FRAME"), ("ntsc <b>.mkv", "DROP FRAME")):
        (file,) = write_export(tmp_path / f"{counting}.edl", excerpts(folder / name), folder)
        assert file.read_text().splitlines()[1] == f"FCM: {counting}"


def test_a_csv_keeps_text_inert_and_names_videos_as_training_finds_them(tmp_path):
    names = ["=a.mp4", "b.mp4", "week/b.mp4"]
    (tmp_path / "week").mkdir()
    for name in names:
        (tmp_path / name).touch()
    target = tmp_path / "found.csv"
    write_export(target, [Excerpt(tmp_path / name, 1, 2, TEXT) for name in names], tmp_path)
    header, first, *_ = csv.reader(target.read_text().splitlines())
    assert (header, first[0], first[3]) == (["video", "start", "end", "query"], "'=a.mp4", f"'{TEXT}")
    queries = read_annotations(target).queries
    assert {query.text for query in queries} == {TEXT}
    assert list(match_videos([q.video for q in queries], list_files(tmp_path), "").values()) == names


def test_subtitles_are_one_file_a_video_and_hold_no_markup(tmp_path):
    found = [Excerpt(tmp_path / name, 1, 2, f"{TEXT}\n\n2") for name in ("a.mp4", "x/a.mp4")]
    files = write_export(tmp_path / "found.srt", found, tmp_path)
    assert [file.name for file in files] == ["found.1.a.srt", "found.2.a.srt"]
    (event,) = pysubs2.load(files[0])
    assert event.text.replace("\u2060", "") == f"{TEXT} 2"
    (file,) = write_export(tmp_path / "found.vtt", found[:1], tmp_path)
    assert "<" not in file.read_text()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.csv", "video,start,end,query\na,1,2,a door\na,3,4,a cat\n"),
        ("corrected.csv", "video,start,end,query\na,1,2,a door\n"),
        ("edited.xml", "<xmeml><name>hvsarn moments at 25 fps</name></xmeml>"),
        ("accounts.csv", "month,sum\n1,2\n"),
        ("film.srt", "1\n00:00:01,000 --> 00:00:02,000\nHello\n\n2\n00:00:03,000 --> 00:00:04,000\nBye\n"),
        ("cut.xml", "<xmeml/>"),
        ("film.mp4", "a video"),
        ("model.json", "{}"),
    ],
)
def test_an_export_replaces_no_file(folder, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=name):
        write_export(tmp_path / name, excerpts(folder / "slow.mp4"), folder)
    assert (tmp_path / name).read_text() == content


def test_clips_show_their_moments_and_replace_nothing(tmp_path):
    source = encode(tmp_path / "dinner.mp4", seconds=4)
    taken = tmp_path / "01 dinner 0m01s.mp4"
    taken.write_text("someone's video")
    files = write_clips(tmp_path, [Excerpt(source.path, 1.5, 3, "a"), Excerpt(source.path, 0, 1, "a")])
    assert [file.name for file in files] == ["01 dinner 0m01s (2).mp4", "02 dinner 0m00s.mp4"]
    assert taken.read_text() == "someone's video"
    assert [info.duration_s for info in probe_many(files)] == pytest.approx([1.5, 1], abs=0.01)
    with decode(files[0], [Sampling(times_s=[0])]) as decoding:
        assert read_timestamp(next(decoding.frames)) == source.shown_at(1.5)


def test_long_times_print_as_a_player_shows_them():
    times_s = (7.25, 59.999, 1726.8, 3723)
    assert [clock(time_s) for time_s in times_s] == ["7.25s", "1:00", "28:46", "1:02:03"]
