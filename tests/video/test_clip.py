import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.video.clip import cut_clip
from hvsarn.pipeline.video.probe import probe
from hvsarn.pipeline.video.transcode import transcode
from tests.video.clips import H264, SIZE, encode, ffmpeg, read_timestamp

KINDS = [
    "h264_open_gop.mp4",
    "h264.ts",
    "h264.avi",
    "vfr.mkv",
    "edit_list.mp4",
    "late_video.mp4",
    "rotate_90.mp4",
    "non_square_pixels.mp4",
    "odd_size.mp4",
    "hevc_10bit.mp4",
    "resolution_change.mkv",
]


@pytest.mark.parametrize("name", KINDS)
def test_a_clip_holds_exactly_the_frames_of_its_span(clip, name, tmp_path):
    source, start_s, end_s = clip(name), 2.51, 4.75
    transcode(probe(source.path, lambda: None), start_s, end_s, str(tmp_path / "cut.mp4"))
    with av.open(tmp_path / "cut.mp4") as container:
        assert container.duration / av.time_base == pytest.approx(end_s - start_s, abs=0.002)
        frames = list(container.decode(video=0))
    wanted_s = [time_s for time_s in source.times if source.shown_at(start_s) <= time_s < end_s]
    assert [read_timestamp(frame.to_ndarray(format="rgb24")) for frame in frames] == wanted_s
    assert [frame.time for frame in frames] == pytest.approx(
        [max(0, t - start_s) for t in wanted_s], abs=0.002
    )
    assert {(frame.width, frame.height, frame.rotation) for frame in frames} == {(*SIZE, 0)}


@pytest.mark.parametrize(("suffix", "channels"), [("mp4", 1), ("mkv", 6), ("ts", 2)])
def test_sound_stays_in_step(tmp_path, monkeypatch, suffix, channels):
    beep = "aevalsrc='between(t,4,4.5)*sin(3000*t)':d=8"
    source = encode(
        tmp_path / f"beep.{suffix}", f'-f lavfi -i "{beep}" -ac {channels} -c:a aac -c:v libx264 -g 30'
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # no ffmpeg program
    cut_clip(source.path, 3.2, 5.2, Path("-a:b.mp4"))
    with av.open(tmp_path / "-a:b.mp4") as container:
        picture_s = next(
            f.time for f in container.decode(video=0) if read_timestamp(f.to_ndarray(format="rgb24")) == 4
        )
    with av.open(tmp_path / "-a:b.mp4") as container:
        assert container.duration / av.time_base == pytest.approx(2, abs=0.03)
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    loud_s = np.flatnonzero(np.abs(samples) > 0.5 * samples.max()) / 48_000
    assert (loud_s[0], loud_s[-1]) == pytest.approx((picture_s, picture_s + 0.5), abs=0.005)


def test_sound_goes_on_where_a_broadcast_turns_to_surround(tmp_path):
    for channels in (2, 6):
        encode(tmp_path / f"{channels}.ts", f"-f lavfi -i sine=d=2 -ac {channels} -c:a ac3 {H264}", seconds=2)
    (tmp_path / "list.txt").write_text("file 2.ts\nfile 6.ts\n")
    ffmpeg("-f", "concat", "-i", tmp_path / "list.txt", "-c", "copy", tmp_path / "both.ts")
    transcode(probe(tmp_path / "both.ts", lambda: None), 1, 3, str(tmp_path / "cut.mp4"))
    with av.open(tmp_path / "cut.mp4") as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert (np.abs(samples[:96_000]).reshape(10, -1).max(1) > 0.01).all()


def test_sound_in_an_unknown_codec_does_not_cost_the_picture(tmp_path):
    path = encode(tmp_path / "a.mov", f"-f lavfi -i sine=d=2 -c:a pcm_s16le {H264}", seconds=2).path
    path.write_bytes(path.read_bytes().replace(b"sowt", b"zzzz"))
    transcode(probe(path, lambda: None), 0.5, 1.5, str(tmp_path / "cut.mp4"))
    info = probe(tmp_path / "cut.mp4", lambda: None).info
    assert (info.duration_s, info.has_sound) == (1, False)


def test_the_source_is_never_overwritten(clip, tmp_path):
    source = Path(shutil.copy(clip("h264_audio.mp4").path, tmp_path / "a.mp4"))
    (tmp_path / "link.mp4").symlink_to(source)
    for pair in [("a.mp4", "a.mp4"), ("a.mp4", "new/../a.mp4"), ("a.mp4", "link.mp4"), ("link.mp4", "a.mp4")]:
        with pytest.raises(UserError, match="overwrite"):
            cut_clip(tmp_path / pair[0], 1, 2, tmp_path / pair[1])
    assert source.read_bytes() == clip("h264_audio.mp4").path.read_bytes()


@pytest.mark.parametrize(
    ("name", "span_s", "target", "message"),
    [
        ("h264.mkv", (1, 2), "cut.gif", "ends in .mp4"),
        ("h264.mkv", (2, 2), "cut.mp4", "start < end"),
        ("h264.mkv", (9, 10), "cut.mp4", "ends at 8.0 s"),
        ("corrupt_middle.mp4", (1, 7), "cut.mp4", "damaged"),
    ],
)
def test_a_failed_cut_leaves_nothing(clip, tmp_path, name, span_s, target, message):
    with pytest.raises(UserError, match=message):
        cut_clip(clip(name).path, *span_s, tmp_path / target)
    assert not list(tmp_path.iterdir())


def test_a_video_without_whole_key_frames_is_decoded_from_its_start(tmp_path):
    source = encode(tmp_path / "stream.mp4", "-c:v libx264 -pix_fmt yuv420p -g 30 -intra-refresh 1")
    cut_clip(source.path, 4.21, 4.32, tmp_path / "cut.mp4")
    with av.open(tmp_path / "cut.mp4") as container:
        stamps = [read_timestamp(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    assert stamps == [4.2, 4.233, 4.267, 4.3]
