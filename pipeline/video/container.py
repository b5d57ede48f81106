"""Opening a video with PyAV, and choosing the stream that is its picture."""

import stat
from collections.abc import Callable, Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any, cast

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition

from .info import VideoError

MAX_PIXELS = 8192 * 4320
RAW_FORMATS = ("h264", "hevc", "m4v", "mjpeg")  # pictures one after another, with no timestamps
# Only formats that hold their own pictures: a playlist would have FFmpeg open whatever it lists.
FORMATS = "mov,matroska,avi,flv,mpegts,mpeg,mpegvideo,asf,ogg,gif,mxf,dv,rm,yuv4mpegpipe,ivf"
# Before version 19, PyAV refuses a file whose title is not UTF-8, unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

Packet = Any  # av.Packet is generic in some releases and not in others
Beat = Callable[[], None]  # to be called on every sign of progress


def open_container(path: Path, hardware: str = "") -> InputContainer:
    """Open `path` as one local file, whatever its name or content says."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise VideoError(path, "it is not a file")
    if not status.st_size:
        raise VideoError(path, "the file is empty")
    options = {
        "protocol_whitelist": "file",
        "format_whitelist": ",".join([FORMATS, *RAW_FORMATS]),
        "max_pixels": str(MAX_PIXELS),
        "resync_size": str(2**31 - 1),  # MPEG-TS goes on after a damaged stretch of any length
    }
    device = HWAccel(hardware) if hardware else None
    try:
        container = av.open(f"file:{path.absolute()}", options=options, hwaccel=device, **_ANY_TAGS)
    except (ValueError, EOFError) as error:
        reason = "it is not a video, or its header or index is missing, as after an interrupted copy"
        raise VideoError(path, reason) from error
    return cast(InputContainer, container)


def seconds(stream: av.stream.Stream, ticks: int | None) -> float:
    return float((ticks or 0) * (stream.time_base or 0))


def packets(container: InputContainer, stream: av.VideoStream, beat: Beat) -> Iterator[Packet]:
    """Yield the stream's packets from the next key frame on, and last the empty one that drains a decoder."""

    def undecodable(packet: Packet) -> bool:
        beat()
        return bool(packet.size) and not packet.is_keyframe

    for packet in dropwhile(undecodable, container.demux(stream)):
        beat()
        yield packet


def picture_stream(path: Path, container: InputContainer, beat: Beat) -> tuple[av.VideoStream, bool]:
    """Return the stream to read, and whether a cover or a preview that came before it was passed over."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise VideoError(path, "it holds no video stream")
    streams.sort(key=lambda s: not s.disposition & Disposition.default)
    stream = streams[0]
    if len(streams) > 1:
        spans_s = _spans_s(path, [s.index for s in streams], beat)
        stream = next(s for s in streams if spans_s[s.index] >= max(spans_s.values()) / 2)
    if stream.codec_context is None:
        raise VideoError(path, "PyAV has no decoder for its codec; convert it to H.264")
    return stream, stream is not streams[0]


def _spans_s(path: Path, indices: list[int], beat: Beat) -> dict[int, float]:
    """Return the time from each stream's first picture to its last."""
    first: dict[int, int] = {}
    spans_s = dict.fromkeys(indices, 0.0)
    with open_container(path) as container:
        for packet in container.demux([container.streams[index] for index in indices]):
            beat()
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                index = packet.stream_index
                spans_s[index] = seconds(container.streams[index], stamp - first.setdefault(index, stamp))
    return spans_s
