"""The decoder as its callers see it: order, errors, and the life of its processes."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from PIL import Image

from hvsarn.pipeline.cli import main
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.video import pool, process
from hvsarn.pipeline.video.decoder import decode, decode_many, probe_many
from hvsarn.pipeline.video.info import Sampling, VideoError, VideoInfo, sample_times
from tests.video.clips import DAMAGED, encode, ffmpeg, needs_decord, read_timestamp

GOOD = "h264_bframes.mp4"
REASONS = {
    "truncated.avi": "cut short",
    "truncated.flv": "cut short",
    "truncated.mkv": "cut short",
    "truncated_faststart.mp4": "cut short",
    "truncated_no_index.mp4": "index is missing",
    "restarting_clock.ts": "clock restarts",
    "corrupt_middle.mp4": "damaged after",
    "audio_only.mp4": "no video stream",
    "zero_bytes.mp4": "empty",
}


def stamps(decoding):
    return [read_timestamp(frame) for frame in decoding.frames]


def expected(source, count):
    return [source.shown_at(time_s) for time_s in sample_times(8, count)]


def workers():
    return [child for child in psutil.Process().children() if process.WORKER in child.cmdline()]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_a_damaged_video_is_named_and_costs_no_other(clip):
    names = [name for damaged in DAMAGED for name in (damaged, GOOD)]
    for name, decoding in zip(
        names, decode_many([(clip(n).path, 40) for n in names], workers=2), strict=True
    ):
        if name == GOOD:
            assert stamps(decoding) == expected(clip(GOOD), 40)
            continue
        with pytest.raises(VideoError, match=REASONS[name]) as caught:
            stamps(decoding)
        assert name in str(caught.value) and name not in caught.value.reason
        assert not caught.value.transient
    assert not workers()


def test_probing_keeps_order_and_returns_errors(clip, tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "huge.mp4").write_text("YUV4MPEG2 W16000 H9000 F25:1 C420\nFRAME\n")
    odd = [tmp_path / name for name in ("pipe.mp4", "absent.mp4", "huge.mp4")]
    paths = [clip("rotate_90.mp4").path, clip("truncated.mkv").path, *odd] * 20
    results = list(probe_many(paths, workers=2))
    assert results[::5] == [VideoInfo(8, 192, 128, frame_rate=30)] * 20
    for error, reason in zip(
        results[-4:], ["cut short", "not a file", "No such file", "larger than"], strict=True
    ):
        assert reason in error.reason


@pytest.mark.parametrize("name", [GOOD, "hevc_8bit.mp4", "mpeg4.avi"])
def test_the_content_digest_survives_remuxing_and_no_other_change(clip, tmp_path, name):
    copies = [tmp_path / f"copy.{suffix}" for suffix in ("mkv", "mov", "ts")]
    for copy in copies:
        ffmpeg("-i", clip(name).path, "-c", "copy", copy)
    ffmpeg("-i", clip(name).path, "-c", "copy", "-t", "7", tmp_path / "shorter.mkv")
    original, *same, shorter = (
        i.content for i in probe_many([clip(name).path, *copies, tmp_path / "shorter.mkv"], content=True)
    )
    assert same == [original] * 3 and shorter != original


def test_odd_names_are_only_files(clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["-i.mp4", "pipe:0", "concat:a|b.mp4", 'it\'s "%03d".MP4', os.fsdecode(b"caf\xe9.mp4")]
    for name in names:
        shutil.copy(clip(GOOD).path, name)
    results = [stamps(decoding) for decoding in decode_many((Path(name), 3) for name in names)]
    assert results == [expected(clip(GOOD), 3)] * len(names)


def test_a_playlist_does_not_lead_to_other_files(clip, tmp_path):
    shutil.copy(clip("h264.ts").path, tmp_path / "private.ts")
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\nprivate.ts\n#EXT-X-ENDLIST\n"
    playlists = {"a.mp4": "ffconcat version 1.0\nfile private.ts\n", "b.mp4": hls, "c.m3u8": hls}
    for name, text in playlists.items():
        (tmp_path / name).write_text(text)
    errors = probe_many([tmp_path / name for name in playlists])
    assert ["not a video" in error.reason for error in errors] == [True] * 3


@pytest.mark.parametrize("name", ["one_frame.mp4", "late_video.mp4"])
def test_a_repeated_frame_is_one_array(clip, name):
    with decode(clip(name).path, 30) as decoding:
        frames = list(decoding.frames)
    assert len(frames) == 30 and frames[0] is frames[1] is frames[2]


def test_times_outside_a_video_give_its_first_or_last_frame(clip):
    with decode(clip(GOOD).path, [Sampling(times_s=[-1, 2.5, 99])]) as decoding:
        assert stamps(decoding) == [0, 2.5, 7.967]


def test_one_pass_serves_samplings_by_count_and_by_seconds(clip):
    source = clip("rotate_90.mp4")
    small = Sampling(per_second=10, size=(24, 32), start_s=1)
    with decode(source.path, [Sampling(count=5), small], workers=2) as decoding:
        samples = list(decoding.samples)
    assert [sample.time_s for sample in samples] == sorted([*sample_times(8, 5), *sample_times(8, 80)[10:]])
    assert {(sample.sampling, sample.frame.shape) for sample in samples} == {
        (0, (128, 192, 3)),
        (1, (32, 24, 3)),
    }
    assert all(read_timestamp(sample.frame) == source.shown_at(sample.time_s) for sample in samples)


def test_a_crop_keeps_the_middle_of_the_picture(clip):
    with decode(
        clip(GOOD).path, [Sampling(count=1), Sampling(count=1, size=(64, 64), crop=True)]
    ) as decoding:
        whole, cropped = decoding.frames
    assert np.abs(cropped.astype(int) - whole[::2, 32:160:2]).mean() < 8


def test_times_by_seconds_do_not_depend_on_the_length():
    times = Sampling(per_second=2).times
    assert (times(0.2), times(1.2), times(1.3)) == ([0.1], [0.25, 0.75], [0.25, 0.75, 1.25])


def test_workers_share_one_video_and_run_ahead_within_bounds(clip):
    with closing(decode_many([(clip(GOOD).path, 800)] * 100, workers=2)) as decodings:
        first = next(decodings)

        def waiting():
            return [len(piece.frames) for each in list(first._pool._started) for piece in list(each._pieces)]

        # Each second is a piece of 100 frames, which counts as three usual ones.
        assert eventually(lambda: waiting() == [100, 100] + [0] * 22), waiting()
        assert len(workers()) == 2
        assert stamps(next(decodings)) == stamps(next(decodings)) == expected(clip(GOOD), 800)
        with pytest.raises(RuntimeError, match="turn had passed"):
            stamps(first)
    assert not workers()


def test_a_piece_that_cannot_be_read_alone_is_decoded_from_the_start(tmp_path):
    source = encode(tmp_path / "stream.mp4", "-c:v libx264 -pix_fmt yuv420p -g 30 -intra-refresh 1")
    with decode(source.path, [Sampling(count=160, size=(48, 32))], workers=3) as decoding:
        assert stamps(decoding) == expected(source, 160)


def test_pyav_reads_everything_where_decord_is_absent(clip, tmp_path, monkeypatch):
    (tmp_path / "without_decord.py").write_text(
        f"import sys\nsys.modules['decord'] = None\nfrom {process.WORKER} import main\nmain()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(process, "WORKER", "without_decord")
    with decode(clip(GOOD).path, 9) as decoding:
        assert stamps(decoding) == expected(clip(GOOD), 9)
        assert not decoding._plan["decord"]


def test_a_hardware_decoder_that_fails_is_named_and_the_cpu_takes_over(clip, monkeypatch, caplog):
    monkeypatch.setenv(pool.HARDWARE, "no_such_device")
    with decode(clip("h264.ts").path, 9) as decoding:
        assert stamps(decoding) == expected(clip("h264.ts"), 9)
    assert "again on the CPU" in caplog.text


def test_a_job_starts_no_more_decoders_than_it_has_cores(clip, monkeypatch):
    monkeypatch.setenv("HVSARN_CORES", "1")
    with decode(clip(GOOD).path, 800) as decoding:
        assert len(stamps(decoding)) == 800 and len(workers()) == 1


@needs_decord
def test_pyav_takes_over_where_decord_fails(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "WORKER", "tests.video.faulty_worker")
    monkeypatch.setattr(process, "TIMEOUT_S", 5)
    names = ["decord-hangs", "decord-crashes", "decord-raises", "both-hangs", "both-crashes", "fine"]
    paths = [Path(shutil.copy(clip(GOOD).path, tmp_path / f"{name}.mp4")) for name in names]
    results = []
    for decoding in decode_many([(path, 9) for path in paths], workers=2):
        try:
            results.append(stamps(decoding))
        except VideoError as error:
            assert error.transient
            results.append(error.reason)
    good = expected(clip(GOOD), 9)
    failures = ["decoding made no progress for 5 s", "the decoder crashed (status 9)"]
    assert results == [good, good, good, *failures, good]
    assert not workers()


def test_a_broken_install_is_not_blamed_on_the_video(clip, monkeypatch):
    monkeypatch.setattr(process, "WORKER", "no_such_module")
    with pytest.raises(UserError, match="did not start"):
        list(probe_many([clip(GOOD).path]))


SCRIPT = """
import sys
from pathlib import Path
from hvsarn.pipeline.video import decoder, process

print("script ran", flush=True)
process.WORKER = "tests.video.faulty_worker"
decodings = decoder.decode_many([(Path("both-hangs.mp4"), 9)])
frames = next(decodings).frames
[next(frames) for _ in range(3)]
print("hanging", flush=True)
sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("killed", [True, False])
def test_a_hung_worker_ends_with_its_parent(clip, tmp_path, killed):
    shutil.copy(clip(GOOD).path, tmp_path / "both-hangs.mp4")
    (tmp_path / "unguarded.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "unguarded.py"], cwd=tmp_path, env=environment, **pipes) as parent:
        assert [parent.stdout.readline(), parent.stdout.readline()] == ["script ran\n", "hanging\n"]
        (worker,) = psutil.Process(parent.pid).children()
        assert not any("libtorch" in region.path for region in worker.memory_maps())
        if killed:
            parent.kill()

    def ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert eventually(ended)


def test_frames_command(clip, tmp_path):
    result = CliRunner().invoke(
        main, ["frames", str(clip("rotate_270.mp4").path), "--count=4", f"--out={tmp_path}"]
    )
    assert result.exit_code == 0, result.output
    written = {path.name: read_timestamp(np.array(Image.open(path))) for path in tmp_path.iterdir()}
    assert written == {"1.000.png": 1, "3.000.png": 3, "5.000.png": 5, "7.000.png": 7}

    result = CliRunner().invoke(main, ["frames", str(clip("truncated.mkv").path), f"--out={tmp_path}"])
    assert result.exit_code == 1 and "truncated.mkv: it is cut short" in result.output
