"""Re-encoding a span of a video. Copying packets instead could start only at a key frame."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, groupby, pairwise

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType

from ..outputs import CLIP_MARK
from .container import Packet, open_container
from .display import Display
from .info import VideoError
from .length import SLACK_S
from .probe import Probe
from .pyav_reader import Shown, read_span

TICK = Fraction(1, 90_000)
SAMPLE_RATE = 48_000
X264 = {"crf": "18", "preset": "veryfast", "bf": "0"}  # with B-frames, MP4 would lose uneven durations
PREVIEW_X264 = {"crf": "23", "preset": "ultrafast"}
PREVIEW_MP4 = {"movflags": "empty_moov+delay_moov+default_base_moof+frag_keyframe"}
PREVIEW_SIDE = 1280


def transcode(
    video: Probe, start_s: float, end_s: float, target: str, shortcuts: bool = True, preview: bool = False
) -> None:
    """A `preview` is small, quick to make, and a piece that a browser can join to the next."""
    if start_s >= video.info.duration_s:
        raise VideoError(video.path, f"it ends at {video.info.duration_s:.1f} s, before the clip starts")
    end_s = min(end_s, video.info.duration_s)
    x264, mp4 = (PREVIEW_X264, PREVIEW_MP4) if preview else (X264, {})
    size = video.info.size_within(PREVIEW_SIDE) if preview else (video.info.width, video.info.height)
    with av.open(f"file:{target}", "w", options=mp4) as output, open_container(video.path) as source:
        output.metadata["comment"] = CLIP_MARK
        picture = output.add_stream("libx264", Fraction(1 / video.interval_s).limit_denominator(1001), x264)
        # H.264's usual pixel format needs even sides.
        codec = picture.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        picture.time_base = codec.time_base = TICK
        tracks = [
            _encode_picture(video, read_span(video, start_s, end_s, shortcuts), start_s, end_s, picture)
        ]
        if track := _sound_track(source):
            layout = "mono" if track.codec_context.channels == 1 else "stereo"
            sound = output.add_stream("aac", SAMPLE_RATE, layout=layout)
            frames = _sound_frames(video, source, track, start_s, end_s, layout)
            if preview:
                frames = _without_gaps(frames, end_s - start_s, layout)
            tracks.append(chain.from_iterable(map(sound.encode, chain(frames, [None]))))
        for packet in heapq.merge(*tracks, key=lambda packet: packet.dts * packet.time_base):
            output.mux(packet)


def _sound_track(source: InputContainer) -> av.AudioStream | None:
    """Return the main track or, if PyAV cannot decode that, the first that it can."""
    tracks = (source.streams.best("audio"), *source.streams.audio)
    return next((each for each in tracks if isinstance(each, av.AudioStream) and each.codec_context), None)


def _encode_picture(
    video: Probe, frames: Iterator[Shown], start_s: float, end_s: float, stream: av.VideoStream
) -> Iterator[Packet]:
    display = Display(video, stream.codec_context.width, stream.codec_context.height, "yuv420p")

    def encode() -> Iterator[Packet]:
        last = -1
        for shown in frames:
            frame = display(shown.frame)
            if last < 0:
                stream.codec_context.colorspace = frame.colorspace
                stream.codec_context.color_primaries = frame.color_primaries
                stream.codec_context.color_trc = frame.color_trc
            last = 0 if last < 0 else max(last + 1, round((shown.time_s - start_s) / TICK))
            frame.pts, frame.time_base, frame.pict_type = last, TICK, PictureType.NONE
            yield from stream.encode(frame)
        yield from stream.encode(None)

    for packet, following in pairwise(chain(encode(), [None])):
        assert packet is not None
        packet.duration = max(
            1, (following.pts if following else round((end_s - start_s) / TICK)) - packet.pts
        )
        yield packet


def _decode_sound(video: Probe, source: InputContainer, track: av.AudioStream) -> Iterator[av.AudioFrame]:
    for packet in source.demux(track):
        video.beat()
        with suppress(av.InvalidDataError):  # a seek may land inside a packet
            yield from packet.decode()


def _resampled(frames: Iterator[av.AudioFrame], layout: str) -> Iterator[av.AudioFrame]:
    """A broadcast changes between stereo and surround sound, and a resampler takes only one kind."""
    for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        resampler = av.AudioResampler("fltp", layout, SAMPLE_RATE)
        yield from chain.from_iterable(map(resampler.resample, alike))


def _sound_frames(
    video: Probe, source: InputContainer, track: av.AudioStream, start_s: float, end_s: float, layout: str
) -> Iterator[av.AudioFrame]:
    """Yield the span's sound, cut to the sample, on the clip's clock."""
    if start_s > SLACK_S:
        source.seek(round((video.origin + start_s - SLACK_S) * av.time_base))
    length = round((end_s - start_s) * SAMPLE_RATE)
    position = None  # of the next sample, in the clip
    for frame in _resampled(_decode_sound(video, source, track), layout):
        stamped = round(((frame.time or 0) - video.origin - start_s) * SAMPLE_RATE)
        if position is None or stamped > position + frame.samples:  # a gap, not a rounded timestamp
            position = stamped
        if position >= length:
            return
        samples = frame.to_ndarray()[:, max(0, -position) : length - position]
        if samples.size:
            kept = av.AudioFrame.from_ndarray(samples.copy(), "fltp", layout)
            kept.sample_rate, kept.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
            kept.pts = max(0, position)
            yield kept
        position += frame.samples


def _without_gaps(frames: Iterator[av.AudioFrame], length_s: float, layout: str) -> Iterator[av.AudioFrame]:
    """Put silence where there is no sound, at which a browser would wait for ever."""
    samples = np.zeros((av.AudioLayout(layout).nb_channels, round(length_s * SAMPLE_RATE)), np.float32)
    for frame in frames:
        samples[:, frame.pts :][:, : frame.samples] = frame.to_ndarray()
    whole = av.AudioFrame.from_ndarray(samples, "fltp", layout)
    whole.sample_rate, whole.time_base, whole.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), 0
    yield whole
