"""The reader for every kind of file: PyAV, going by each frame's own timestamp."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import cast

import av
from av.container import InputContainer

from .container import MAX_PIXELS, RAW_FORMATS, Packet, open_container, packets, seconds
from .info import ROUNDING_S, VideoError
from .length import MAX_REORDERED_FRAMES, SLACK_S
from .probe import Probe

# In others, such as MPEG program streams, frames get the wrong timestamps after a seek.
SEEKABLE_FORMATS = ("mov", "matroska", "avi", "flv", "mpegts", "asf")
MIN_SEEK_FRAMES = 8  # fewer are decoded as quickly as they are skipped


@dataclass(frozen=True)
class Shown:
    """A decoded frame, and when it appears on the player's clock."""

    time_s: float
    frame: av.VideoFrame


@dataclass(frozen=True)
class Seek:
    ticks: int  # seeking here ...
    key_s: float  # ... leads to the key frame of this time


class Reader:
    """Reads pieces of a video from one open file. Without `shortcuts`, it decodes every frame."""

    def __init__(self, video: Probe, shortcuts: bool = True, threads: int = 1, hardware: str = "") -> None:
        self.video, self._shortcuts = video, shortcuts
        self._container = open_container(video.path, hardware)
        self._clock = FrameClock(video, self._container, threads)

    def close(self) -> None:
        self._container.close()

    def read(self, times_s: Sequence[float], start: Seek | None = None) -> Iterator[av.VideoFrame]:
        """Yield the frame shown at each rising time. Every piece but a video's first has a `start`."""
        limits_s = [time_s + ROUNDING_S for time_s in times_s]
        seeks: Sequence[Seek | None] = [None] * len(limits_s)
        if self._shortcuts:
            self._clock.wanted_s = limits_s
            if start:  # the seek that follows undoes these
                seeks = _plan_seeks(self.video, self._container, limits_s, start.key_s)
                self._clock.jump(start, limits_s[0])
            else:
                with open_container(self.video.path) as other:
                    seeks = _plan_seeks(self.video, other, limits_s, self.video.first_s)
        for limit_s, seek in zip(limits_s, seeks, strict=True):
            yield self._clock.advance(limit_s, seek).frame


def find_cuts(video: Probe, times_s: Sequence[float], step: int) -> list[tuple[int, Seek]]:
    """Return places, about `step` apart, from which the times can be read at no cost in extra decoding."""
    if video.format not in SEEKABLE_FORMATS or len(times_s) <= step:
        return []
    limits_s = [time_s + ROUNDING_S for time_s in times_s]
    cuts: list[tuple[int, Seek]] = []
    with open_container(video.path) as container:
        for ahead in range(step, len(limits_s), step):
            after_s = max(video.first_s, limits_s[cuts[-1][0] if cuts else 0])
            if (seek := _find_seek(video, container, after_s, limits_s[ahead])) and seek.key_s > after_s:
                cuts.append(
                    (bisect_left(limits_s, seek.key_s + _reordering_s(video, container), hi=ahead), seek)
                )
    return cuts


def read_span(video: Probe, start_s: float, end_s: float, shortcuts: bool) -> Iterator[Shown]:
    """Yield the frame shown at `start_s`, and every later one that appears before `end_s`."""
    with open_container(video.path) as container:
        seek = _plan_seeks(video, container, [start_s + ROUNDING_S], video.first_s)[0] if shortcuts else None
    with open_container(video.path) as container:
        clock = FrameClock(video, container)
        yield clock.advance(start_s + ROUNDING_S, seek)
        while clock.upcoming and clock.upcoming.time_s < end_s - ROUNDING_S:
            yield clock.step()


class FrameClock:
    """Moves forward through a video. Given the `wanted_s` times, it skips frames that none needs."""

    _current: Shown
    upcoming: Shown | None

    def __init__(self, video: Probe, container: InputContainer, threads: int = 1) -> None:
        self.wanted_s: Sequence[float] = ()
        self._video, self._container = video, container
        self._stream = _stream(video, container)
        self._tick_s = seconds(self._stream, 1)
        self._stream.codec_context.thread_count = threads
        self._stream.codec_context.thread_type = "AUTO"
        self._stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)
        self._origin: float | None = None if video.format == "avi" else video.origin
        self._time_s = video.first_s - video.interval_s
        self._restart()

    def advance(self, limit_s: float, seek: Seek | None) -> Shown:
        """Return the last frame that appears by `limit_s`, or the first frame if there is none."""
        if seek and self.upcoming and seek.key_s > self.upcoming.time_s:
            self.jump(seek, limit_s)
        while self.upcoming and self.upcoming.time_s <= limit_s:
            self.step()
        lost_s = min(limit_s, self._video.last_s) - self._current.time_s
        if not self.upcoming and lost_s > SLACK_S + self._video.interval_s:
            raise self._damage()
        return self._current

    def jump(self, seek: Seek, limit_s: float) -> None:
        self._container.seek(seek.ticks, stream=self._stream)
        self._restart()
        if self._current.time_s > limit_s:
            raise VideoError(self._video.path, f"its key frame at {seek.key_s:.1f} s is not a whole picture")

    def step(self) -> Shown:
        assert self.upcoming
        self._current, self.upcoming = self.upcoming, next(self._frames, None)
        return self._current

    def _restart(self) -> None:
        self._frames = self._decode()
        self.upcoming = next(self._frames, None)
        if not self.upcoming:
            raise self._damage()
        self.step()

    def _damage(self) -> VideoError:
        reason = f"it is damaged after {max(0, self._time_s):.1f} s; copy or download it again"
        return VideoError(self._video.path, reason)

    def _decode(self) -> Iterator[Shown]:
        source = packets(self._container, self._stream, self._video.beat)
        # HEVC's "non-reference" frames may be referred to; the other containers' timestamps are too loose.
        if self._stream.codec_context.name == "h264" and self._video.format in ("mov", "matroska", "flv"):
            source = self._skip_unwanted(source)
        try:
            for frame in chain.from_iterable(packet.decode() for packet in source):
                self._time_s = self._clock(frame)
                yield Shown(self._time_s, frame)
        except av.InvalidDataError as error:
            raise self._damage() from error

    def _clock(self, frame: av.VideoFrame) -> float:
        # AVI stores no presentation times. Frames leave the decoder a fixed delay after their slot.
        ticks = frame.dts if self._video.format == "avi" else frame.pts
        if ticks is None or self._video.format in RAW_FORMATS:
            return self._time_s + self._video.interval_s
        stamp_s = ticks * self._tick_s
        if self._origin is None:
            self._origin = stamp_s - self._video.first_s
        return stamp_s - self._origin

    def _skip_unwanted(self, source: Iterator[Packet]) -> Iterator[Packet]:
        """Drop a frame that no other refers to, if a later one replaces it before it is wanted."""
        latest_s = float("-inf")
        for packet in source:
            replaced, wanted_s = False, self.wanted_s
            if wanted_s and packet.pts is not None and not packet.is_discard:
                time_s = packet.pts * self._tick_s - self._video.origin
                replaced = time_s < latest_s and bisect_left(wanted_s, time_s) == bisect_left(
                    wanted_s, latest_s
                )
                latest_s = max(latest_s, time_s)
            self._stream.codec_context.skip_frame = "NONREF" if replaced else "DEFAULT"
            yield packet


def _stream(video: Probe, container: InputContainer) -> av.VideoStream:
    return cast(av.VideoStream, container.streams[video.stream_index])


def _reordering_s(video: Probe, container: InputContainer) -> float:
    """Return how much later than its packet's time a key frame may appear. AVI states only the former."""
    reordered = video.format == "avi" and _stream(video, container).codec_context.has_b_frames
    return MAX_REORDERED_FRAMES * video.interval_s if reordered else 0.0


def _plan_seeks(
    video: Probe, container: InputContainer, limits_s: Sequence[float], after_s: float
) -> list[Seek | None]:
    """Find, for each time, a seek that is seen to land between the time before and this one."""
    if video.format not in SEEKABLE_FORMATS:
        return [None] * len(limits_s)
    return [_find_seek(video, container, *span_s) for span_s in pairwise([after_s, *limits_s])]


def _find_seek(video: Probe, container: InputContainer, after_s: float, limit_s: float) -> Seek | None:
    """Containers may land after the time that is asked for: ask for ever earlier ones, without decoding."""
    stream = _stream(video, container)
    tick_s, back_s = seconds(stream, 1), 0.0
    limit_s -= _reordering_s(video, container)
    while limit_s - back_s > after_s + MIN_SEEK_FRAMES * video.interval_s:
        ticks = int((limit_s - back_s + video.origin) / tick_s)
        try:
            container.seek(ticks, stream=stream)
            key = next(packets(container, stream, video.beat))
        except av.FFmpegError:
            return None
        stamp = key.dts if video.format == "avi" else key.pts
        if stamp is not None and (key_s := stamp * tick_s - video.origin) <= limit_s:
            return Seek(ticks, key_s)
        back_s = 2 * back_s or 0.5
    return None
