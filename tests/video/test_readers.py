"""Both readers give the frame that a player shows. They run in this process here, to keep the tests quick."""

from itertools import pairwise

import numpy as np
import pytest

from hvsarn.pipeline.video import decord_reader
from hvsarn.pipeline.video.display import View
from hvsarn.pipeline.video.info import Sampling, sample_times
from hvsarn.pipeline.video.probe import probe
from hvsarn.pipeline.video.pyav_reader import Reader, find_cuts
from tests.video.clips import DATA, H264, INTACT, SIZE, encode, ffmpeg, needs_decord, read_timestamp

DURATIONS_S = {"late_video.mp4": 9, "one_frame.mp4": 1 / 30, "long_sound.mkv": 12}


def probed(path):
    return probe(path, beat=lambda: None, whole=True)


def by_pyav(video, times_s, **options):
    return list(map(View(video, Sampling()), Reader(video, **options).read(times_s)))


def by_decord(video, times_s):
    suits = decord_reader.suits(video, [Sampling(times_s=times_s)])
    return decord_reader.read(video, times_s) if suits else None


def in_pieces(video, times_s):
    """Two readers take turns, as two processes would."""
    readers, view = [Reader(video), Reader(video)], View(video, Sampling())
    cuts = pairwise([(0, None), *find_cuts(video, times_s, step=2), (len(times_s), None)])
    for number, ((first, start), (end, _)) in enumerate(cuts):
        yield from map(view, readers[number % 2].read(times_s[first:end], start))


@pytest.mark.parametrize("name", INTACT)
def test_every_route_gives_the_frame_that_a_player_shows(clip, name):
    video = probed(clip(name).path)
    width, height = (191, 127) if name == "odd_size.mp4" else SIZE
    assert (video.info.width, video.info.height) == (width, height)
    assert video.info.duration_s == pytest.approx(DURATIONS_S.get(name, 8), abs=0.01)
    assert (video.info.revision, video.info.warning) == (0, "")
    just_before_key_frames = [0.98, 2.95, 4.99, 6.91]
    for times_s in (
        sample_times(video.info.duration_s, 7),
        just_before_key_frames,
        np.arange(0.015, 8.5, 0.1),
    ):
        # Stamps are rounded, so they cannot say which frame is right at the very moment of a change.
        times_s = [t for t in times_s if clip(name).shown_at(t - 0.002) == clip(name).shown_at(t + 0.002)]
        routes = {
            "decord": by_decord(video, times_s),
            "seeking": by_pyav(video, times_s),
            "threads": by_pyav(video, times_s, threads=3),
            "in order": by_pyav(video, times_s, shortcuts=False),
            "in pieces": in_pieces(video, times_s),
        }
        for route, frames in routes.items():
            if frames is not None:
                frames = list(frames)
                assert {frame.shape for frame in frames} == {(height, width, 3)}
                assert list(map(read_timestamp, frames)) == list(map(clip(name).shown_at, times_s)), route


@needs_decord
@pytest.mark.parametrize("name", ["h264_audio.mp4", "vfr.mkv", "vp9.webm", "mpeg4.avi", "msmpeg4.avi"])
def test_decord_reads_ordinary_files(clip, name):
    assert by_decord(probed(clip(name).path), [1.0]) is not None


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_sparse_sampling_seeks(tmp_path, suffix):
    source = encode(tmp_path / f"long.{suffix}", seconds=60, size=(48, 32))
    packets = []
    video = probe(source.path, beat=lambda: packets.append(1))
    packets.clear()
    assert list(map(read_timestamp, by_pyav(video, [20.5, 50.5]))) == [20.5, 50.5]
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
    for frame in [*by_pyav(video, [0.5]), *(by_decord(video, [0.5]) or ())]:
        assert frame.mean(axis=(0, 1)) == pytest.approx([0x28, 0xC8, 0x50], abs=4)


@needs_decord
def test_readers_agree_on_real_footage():
    video = probed(DATA / "bottles.mp4")
    times_s = sample_times(video.info.duration_s, 9)
    routes = (by_decord(video, times_s), by_pyav(video, times_s), in_pieces(video, times_s))
    for plain, *others in zip(by_pyav(video, times_s, shortcuts=False), *routes, strict=True):
        assert all(np.abs(plain.astype(int) - other).mean() < 0.05 for other in others)
