"""Measuring a video's clock and its displayed shape."""

import struct
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from .colours import is_plain
from .container import MAX_PIXELS, RAW_FORMATS, Beat, open_container, packets, picture_stream, seconds
from .info import VideoError, VideoInfo
from .length import Ends, measure_ends


@dataclass(frozen=True)
class Probe:
    """What the readers need to know about a file. Times ending in `_s` are on the player's clock."""

    path: Path
    info: VideoInfo
    format: str
    stream_index: int
    origin: float  # the file's own time, in seconds, at which the player's clock starts
    first_s: float  # when the first picture appears
    last_s: float  # when the last does
    interval_s: float  # between frames, on average
    turns: tuple[str, ...]  # the FFmpeg filters that put a frame upright
    beat: Beat

    def describe(self) -> dict[str, Any]:
        """Return what another process needs to read the file without probing it again."""
        plain = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "beat"}
        return plain | {"path": str(self.path), "info": vars(self.info)}

    @classmethod
    def described(cls, description: dict[str, Any], beat: Beat) -> "Probe":
        path, info, turns = description["path"], description["info"], description["turns"]
        built: dict[str, Any] = {"path": Path(path), "info": VideoInfo(**info), "turns": tuple(turns)}
        return cls(**description | built, beat=beat)


def probe(path: Path, beat: Beat, whole: bool = False) -> Probe:
    """Decode the first picture and find the last. With `whole`, read what lies between for damage."""
    with open_container(path) as container:
        stream, passed_over = picture_stream(path, container, beat)
        _check_size(path, stream.codec_context.width, stream.codec_context.height)
        stream.codec_context.thread_count = 1
        first = next(
            (frame for packet in packets(container, stream, beat) for frame in packet.decode()), None
        )
        if first is None:
            raise VideoError(path, "no picture in it can be decoded")
        turns = _turns(first)
        width, height = max(1, round(first.width * (stream.sample_aspect_ratio or 1))), first.height
        _check_size(path, width, height)
        if "transpose" in turns:
            width, height = height, width

        name = container.format.name.split(",")[0]
        if name in RAW_FORMATS:
            rate, origin, first_s = _stated_rate(path, stream), 0.0, 0.0
            interval_s = 1 / rate
        else:
            interval_s = float(1 / (stream.average_rate or stream.guessed_rate or 25))
            rate = 1 / interval_s if name == "avi" else float(stream.guessed_rate or 1 / interval_s)
            origin = (container.start_time or 0) / av.time_base
            stamped = name != "avi" and first.time is not None
            first_s = (first.time if stamped else seconds(stream, stream.start_time)) - origin
        ends = measure_ends(path, container, stream, interval_s, beat, whole)
        duration_s = round(ends.everything - origin, 6)
        if duration_s <= 0:
            raise VideoError(path, "its timestamps give it no length")
        info = VideoInfo(
            duration_s,
            width,
            height,
            frame_rate=rate,
            timecode=_timecode(container),
            has_sound=bool(container.streams.audio),
            revision=int(passed_over or ends.corrected or first.interlaced_frame or not is_plain(first)),
            warning=_losses(ends, origin),
        )
        last_s = ends.last_picture - origin
        return Probe(path, info, name, stream.index, origin, first_s, last_s, interval_s, turns, beat)


def _losses(ends: Ends, origin: float) -> str:
    losses = []
    if ends.holes:
        (start, end), *others = ends.holes
        more = f" and in {len(others):,} more place{'s' * (len(others) > 1)}" if others else ""
        losses.append(
            f"it seems damaged, as it has no picture from {start - origin:.1f} to {end - origin:.1f} s{more}"
        )
    if ends.torn:
        losses.append(f"it is cut short, and only its first {ends.everything - origin:.1f} s are read")
    return "; ".join(losses)


def _stated_rate(path: Path, stream: av.VideoStream) -> float:
    """FFmpeg would take 25 frames a second, and every time would be silently wrong."""
    if not stream.codec_context.framerate or stream.codec_context.name == "mjpeg":
        raise VideoError(
            path,
            "it is a raw stream that does not state its frame rate; "
            "give it the camera's with `ffmpeg -r RATE -i IN OUT.mp4`",
        )
    return float(stream.codec_context.framerate)


def _timecode(container: InputContainer) -> str:
    tags = [*(stream.metadata for stream in container.streams), container.metadata]
    return next((value for each in tags for key, value in each.items() if key.lower() == "timecode"), "")


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise VideoError(path, f"its frames of {width} x {height} are larger than 8192 x 4320; scale it down")


def _turns(frame: av.VideoFrame) -> tuple[str, ...]:
    """Read the display matrix, which shows the point (x, y) at (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return ()
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    transposed = abs(b) > abs(a)
    across, down = (c, b) if transposed else (a, d)
    needed = {"transpose": transposed, "hflip": across < 0, "vflip": down < 0}
    return tuple(name for name in needed if needed[name])
