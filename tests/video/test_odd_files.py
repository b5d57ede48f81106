"""Recordings with pauses, covers, unusual colours, interlacing, holes, no timestamps, or no proper end."""

import random
import re
from fractions import Fraction

import av
import numpy as np
import pytest
from click.testing import CliRunner

from hvsarn.pipeline.cli import main
from hvsarn.pipeline.store.inventory import Inventory
from hvsarn.pipeline.video.colours import UnknownColours
from hvsarn.pipeline.video.decoder import decode, probe_many
from hvsarn.pipeline.video.info import VideoError
from hvsarn.pipeline.video.transcode import transcode
from tests.video.clips import DATA, H264, draw_timestamp, encode, ffmpeg, read_timestamp
from tests.video.test_readers import by_pyav, in_pieces, probed

BARS = np.array([(200, 30, 30), (30, 200, 30), (30, 30, 200), (255, 255, 255)])


def bars(path):
    (frame,) = by_pyav(probed(path), [0.0])
    return frame[len(frame) // 2, frame.shape[1] // 8 :: frame.shape[1] // 4]


def test_a_screen_recording_ends_with_its_last_frame():
    info = probed(DATA / "paused.mp4").info
    assert (info.duration_s, info.revision) == (60, 1)


def record(path, times_s, b_frames, rate):
    with av.open(path, "w") as container:
        options = {
            "preset": "veryfast",
            "bf": str(b_frames),
            "b_strategy": "0",
            "g": "12",
            "sc_threshold": "0",
        }
        stream = container.add_stream("libx264", rate, options, width=48, height=32)
        packets = []
        for time_s in times_s:
            frame = av.VideoFrame.from_ndarray(draw_timestamp(time_s, (48, 32)), format="rgb24")
            frame.pts, frame.time_base = round(time_s * rate), Fraction(1, rate)
            packets += stream.encode(frame)
        for packet in [*packets, *stream.encode()]:
            packet.duration = packet.duration or round(1 / (rate * packet.time_base))
            container.mux(packet)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "flv", "ts"])
def test_any_recording_with_pauses_lasts_until_its_last_frame_is_over(tmp_path, suffix):
    for seed in range(25):
        draw = random.Random(seed)
        rate, b_frames = draw.choice([5, 10, 25]), draw.choice([0, 1, 2, 3])
        gaps = [draw.randint(2, 9 * rate) if draw.random() < 0.3 else 1 for _ in range(draw.randint(5, 40))]
        times_s = (np.cumsum([0, *gaps]) / rate).round(3).tolist()
        record(path := tmp_path / f"{seed}.{suffix}", times_s, b_frames, rate)
        video = probed(path)
        assert video.info.duration_s == pytest.approx(times_s[-1] + 1 / rate, abs=0.21), seed
        assert not video.info.warning
        shown = in_pieces(video, [time_s + 0.01 for time_s in times_s])
        assert list(map(read_timestamp, shown)) == times_s, seed


def test_a_cover_stored_as_a_track_is_passed_over():
    video = probed(DATA / "thumbnail_first.mkv")
    assert (video.info.duration_s, video.info.revision) == (8, 1)
    assert by_pyav(video, [4.0])[0].mean((0, 1)) == pytest.approx([0, 0, 255], abs=8)


@pytest.mark.parametrize(("first_s", "stream", "revision"), [(0.5, 1, 1), (8, 0, 0)])
def test_the_first_track_is_read_unless_it_is_a_short_preview(clip, tmp_path, first_s, stream, revision):
    tracks = ["-f", "lavfi", "-i", f"color=red:s=32x32:d={first_s}", "-i", clip("h264.mkv").path]
    ffmpeg(*tracks, "-map", "0", "-map", "1", "-c:v:1", "copy", tmp_path / "two.mp4")
    video = probed(tmp_path / "two.mp4")
    assert (video.stream_index, video.info.revision, video.info.duration_s) == (stream, revision, 8)


def test_hdr_looks_as_it_does_on_the_phone_and_so_does_a_clip_of_it(tmp_path):
    video = probed(DATA / "phone_hlg.mov")
    transcode(video, 0.2, 0.6, str(tmp_path / "clip.mp4"))
    assert np.abs(bars(video.path) - BARS).max() <= 30
    assert np.abs(bars(tmp_path / "clip.mp4") - BARS).max() <= 30
    assert (video.info.revision, probed(tmp_path / "clip.mp4").info.revision) == (1, 0)


def ycgco(red, green, blue):
    return green / 2 + (red + blue) / 4, green / 2 - (red + blue) / 4, (red - blue) / 2


def constant_luminance(red, green, blue):
    light = [((value + 0.099) / 1.099) ** (1 / 0.45) for value in (red, green, blue)]
    luma = 1.099 * np.dot([0.2627, 0.678, 0.0593], light) ** 0.45 - 0.099
    blue, red = blue - luma, red - luma
    return luma, blue / (1.9404 if blue <= 0 else 1.5816), red / (1.7184 if red <= 0 else 0.9936)


def write_bars(path, matrix, convert):
    coded = np.array([convert(*colour / 255) for colour in BARS]) * [219, 224, 224] + [16, 128, 128]
    planes = np.broadcast_to(coded.round().T.repeat(16, 1)[:, None], (3, 16, 64)).astype(np.uint8)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 5, {"crf": "0"}, width=64, height=16, pix_fmt="yuv444p")
        stream.codec_context.colorspace = matrix
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(planes, "yuv444p")), *stream.encode()])
    return path


@pytest.mark.parametrize(("matrix", "convert"), [(8, ycgco), (10, constant_luminance)])
def test_colour_matrices_that_ffmpeg_lacks(tmp_path, matrix, convert):
    assert np.abs(bars(write_bars(tmp_path / "bars.mp4", matrix, convert)) - BARS).max() <= 12


def test_an_unknown_colour_matrix_fails_once(tmp_path):
    path = write_bars(tmp_path / "bars.mp4", 14, ycgco)
    with pytest.raises(UnknownColours):
        bars(path)
    with decode(path, 1) as decoding, pytest.raises(VideoError, match="export it again") as caught:
        list(decoding.frames)
    assert not caught.value.transient


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.hevc", "-c:v libx265 -x265-params log-level=none:vui-timing-info=0"), ("a.mjpeg", "-c:v mjpeg")],
)
def test_a_raw_stream_without_a_rate_is_not_given_one(tmp_path, name, options):
    with pytest.raises(VideoError, match="raw stream that does not state its frame rate"):
        probed(encode(tmp_path / name, options, seconds=1).path)


def test_a_recording_that_was_cut_off_is_read_and_named():
    (info,) = probe_many([DATA / "cut_recording.mkv"])
    assert (info.duration_s, info.revision) == (7.5, 0)
    assert "cut short" in info.warning


@pytest.mark.parametrize("name", ["h264.ts", "no_duration.webm", "h264_fragmented.mp4", "mpeg2.mpg"])
def test_other_files_that_declare_no_length_show_a_cut_too(clip, tmp_path, name):
    whole = clip(name).path.read_bytes()
    with av.open(clip(name).path) as container:
        packet = [packet for packet in container.demux(video=0) if packet.pos and packet.size > 40][-9]
    (tmp_path / name).write_bytes(whole[: packet.pos + 50])
    (found,) = probe_many([tmp_path / name])
    assert "cut short" in (found.reason if isinstance(found, VideoError) else found.warning)


def test_a_stretch_that_damage_has_taken_is_named_and_shifts_no_time(tmp_path):
    kinds = dict.fromkeys(("mkv", "flv", "ts"), H264) | {
        "mpg": "-c:v mpeg2video -q:v 4",
        "wmv": "-c:v wmv2 -q:v 4",
        "avi": "-c:v mpeg4 -q:v 4",
    }
    sources = [encode(tmp_path / f"a.{suffix}", kinds[suffix], seconds=20, size=(96, 64)) for suffix in kinds]
    paths = [source.path for source in sources]
    assert {(file.problem, file.warning) for file in Inventory(tmp_path).inspect(paths)} == {(None, "")}
    for path in paths:
        data = bytearray(path.read_bytes())
        third = len(data) // 3
        data[third : 2 * third] = bytes(third)
        path.write_bytes(data)
    *readable, avi = Inventory(tmp_path).inspect(paths)
    assert "damaged, and has lost" in avi.problem
    alone = CliRunner().invoke(main, ["frames", str(avi.path), "--out", str(tmp_path / "frames")])
    assert "damaged, and has lost" in alone.output
    for file, source in zip(readable, sources, strict=False):
        start_s, end_s = map(float, re.search(r"no picture from (\S+) to (\S+) s$", file.warning).groups())
        assert 4 < start_s < 9 and 12 < end_s < 16, file
        shown = by_pyav(probed(file.path), [2.01, 18.01])
        assert list(map(read_timestamp, shown)) == [source.shown_at(2.01), source.shown_at(18.01)], file


def test_interlacing_loses_its_combs_and_keeps_its_still_detail(tmp_path):
    """A bar moves 16 pixels between a frame's fields. Beside it, stripes two lines high stand still."""
    picture = "if(lt(X,96),between(X,16*N,16*N+31),mod(floor(Y/2),2))*219+16"
    source = f"color=s=128x64:r=50:d=0.08,geq=lum='{picture}':cb=128:cr=128,tinterlace=interleave_top"
    ffmpeg("-f", "lavfi", "-i", source, "-c:v", "ffv1", "-vf", "setfield=tff", tmp_path / "a.mkv")
    video = probed(tmp_path / "a.mkv")
    transcode(video, 0, 0.08, str(tmp_path / "clip.mp4"))
    rows, columns = np.mgrid[:64, :128]
    first_field = np.where(columns < 96, (columns >= 32) & (columns < 64), rows // 2 % 2)
    for path in (video.path, tmp_path / "clip.mp4"):
        (frame,) = by_pyav(probed(path), [0.05])
        assert ((frame[..., 0] > 127) == first_field)[2:-2].all()
    assert (video.info.revision, probed(tmp_path / "clip.mp4").info.revision) == (1, 0)


def test_what_a_timeline_needs_is_read(tmp_path):
    options = f"-f lavfi -i sine=d=1 {H264} -timecode 10:00:00:00"
    info = probed(encode(tmp_path / "a.mov", options, fps=30000 / 1001, seconds=1).path).info
    assert (round(info.frame_rate, 2), info.timecode, info.has_sound) == (29.97, "10:00:00:00", True)
