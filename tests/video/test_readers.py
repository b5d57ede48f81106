"""Both readers give the frame that a player shows. They run in this process here, to keep the tests quick."""

import numpy as np
import pytest

from hvsarn.pipeline.video import decord_reader, pyav_reader
from hvsarn.pipeline.video.info import sample_times
from hvsarn.pipeline.video.probe import probe
from tests.video.clips import H264, INTACT, SIZE, encode, ffmpeg, read_timestamp

DURATIONS_S = {"late_video.mp4": 9, "one_frame.mp4": 1 / 30, "long_sound.mkv": 12}


def probed(path):
    return probe(path, beat=lambda: None)


@pytest.mark.parametrize("name", INTACT)
def test_every_route_gives_the_frame_that_a_player_shows(clip, name):
    video = probed(clip(name).path)
    width, height = (191, 127) if name == "odd_size.mp4" else SIZE
    assert (video.info.width, video.info.height) == (width, height)
    assert video.info.duration_s == pytest.approx(DURATIONS_S.get(name, 8), abs=0.01)
    just_before_key_frames = [0.98, 2.95, 4.99, 6.91]
    for times_s in (
        sample_times(video.info.duration_s, 7),
        just_before_key_frames,
        np.arange(0.015, 8.5, 0.1),
    ):
        # Stamps are rounded, so they cannot say which frame is right at the very moment of a change.
        times_s = [t for t in times_s if clip(name).shown_at(t - 0.002) == clip(name).shown_at(t + 0.002)]
        routes = {
            "decord": decord_reader.read(video, times_s),
            "seeking": pyav_reader.read(video, times_s),
            "threads": pyav_reader.read(video, times_s, threads=3),
            "in order": pyav_reader.read(video, times_s, shortcuts=False),
        }
        for route, frames in routes.items():
            if frames is not None:
                frames = list(frames)
                assert {frame.shape for frame in frames} == {(height, width, 3)}
                assert list(map(read_timestamp, frames)) == list(map(clip(name).shown_at, times_s)), route


@pytest.mark.parametrize("name", ["h264_audio.mp4", "vfr.mkv", "vp9.webm", "mpeg4.avi", "msmpeg4.avi"])
def test_decord_reads_ordinary_files(clip, name):
    assert decord_reader.read(probed(clip(name).path), [1.0]) is not None


def test_decord_goes_on_across_batches(clip, monkeypatch):
    monkeypatch.setattr(decord_reader, "BATCH_BYTES", 5 * 3 * SIZE[0] * SIZE[1])
    monkeypatch.setattr(decord_reader, "MIN_BATCH_SPAN", 0)
    times_s, source = sample_times(8, 23), clip("vfr.mp4")
    frames = decord_reader.read(probed(source.path), times_s)
    assert list(map(read_timestamp, frames)) == list(map(source.shown_at, times_s))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_sparse_sampling_seeks(tmp_path, suffix):
    source = encode(tmp_path / f"long.{suffix}", seconds=60, size=(48, 32))
    packets = []
    video = probe(source.path, beat=lambda: packets.append(1))
    packets.clear()
    assert list(map(read_timestamp, pyav_reader.read(video, [20.5, 50.5]))) == [20.5, 50.5]
    assert len(packets) < 400  # of 1,800


@pytest.mark.parametrize("matrix", ["bt709", "bt470bg"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_colours_follow_the_file(tmp_path, matrix, levels):
    convert = f"format=rgb24,scale=out_color_matrix={matrix}:out_range={levels}"
    options = (
        f"-f lavfi -i color=0x28c850:s=64x48:d=1,{convert} {H264} -colorspace {matrix} -color_range {levels}"
    )
    ffmpeg(*options.split(), tmp_path / "green.mp4")
    video = probed(tmp_path / "green.mp4")
    for read in (decord_reader.read, pyav_reader.read):
        (frame,) = read(video, [0.5])
        assert frame.mean(axis=(0, 1)) == pytest.approx([0x28, 0xC8, 0x50], abs=4)


def test_readers_agree_on_real_footage(shared):
    for path in (shared / "data/videos/book.mkv", shared / "data/videos/bottle-detection.mp4"):
        video = probed(path)
        times_s = sample_times(video.info.duration_s, 9)
        routes = (decord_reader.read(video, times_s), pyav_reader.read(video, times_s))
        for plain, *others in zip(pyav_reader.read(video, times_s, shortcuts=False), *routes, strict=True):
            assert all(np.abs(plain.astype(int) - other).mean() < 0.05 for other in others)
