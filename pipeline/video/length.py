"""How long a video lasts, and what it has lost, by its packets. What it declares shows if it is cut short."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import av
import av.logging
from av.container import InputContainer

from .container import RAW_FORMATS, Beat, open_container, packets, seconds
from .info import VideoError

BROADCAST_FORMATS = ("mpegts", "mpeg", "mpegvideo")  # they declare no length, and their clock may restart
TS_PACKET_BYTES = (188, 192, 204)
SLACK_S = 1.0  # how far an intact file's timestamps may stray
SAME_LENGTH_S = 0.1  # two readings of a length that differ by less are equally good
MAX_REORDERED_FRAMES = 16


@dataclass
class Ends:
    """Seconds on the file's own clock."""

    last_picture: float = float("-inf")  # when it appears
    picture: float = float("-inf")  # when it is over
    sound: float = float("-inf")
    torn: bool = False  # whether the file stops in the middle of a packet
    corrected: bool = False  # whether the packets' own durations gave another length
    holes: list[tuple[float, float]] = field(default_factory=list)  # where damage has left no picture

    @property
    def everything(self) -> float:
        return max(self.picture, self.sound)


def measure_ends(
    path: Path, container: InputContainer, stream: av.VideoStream, interval_s: float, beat: Beat, whole: bool
) -> Ends:
    """Find the ends, and refuse a file that stops well before its declared one.

    With `whole`, look for holes too. Every demuxer but MP4's skips damage, which then passes for a pause.
    """
    name = container.format.name
    if name in RAW_FORMATS:
        with open_container(path) as again:
            raw = again.streams.video[0]
            length_s = seconds(raw, sum(packet.duration or 0 for packet in packets(again, raw, beat)))
        return Ends(length_s - interval_s, length_s)
    ends = _read_last_packets(path, container, stream.index, interval_s, beat)
    if name == "mpegts":
        ends.torn |= all(path.stat().st_size % size for size in TS_PACKET_BYTES)
    if name.startswith("mov") and stream.codec_context.has_b_frames and not ends.torn:
        _correct_reordered(ends, container, stream, interval_s)
    _check_complete(path, container, stream, ends, interval_s)
    if whole and not (name.startswith("mov") or name in BROADCAST_FORMATS):  # a broadcast was read whole
        with open_container(path) as again:
            in_order = _scan(path, again, stream.index, interval_s, beat)
        ends.holes = in_order.holes
        # AVI tells the time by counting frames, so all that follows a hole would come too early.
        if name == "avi" and (lost_s := ends.picture - in_order.picture) > SLACK_S:
            raise VideoError(path, f"it is damaged, and has lost {lost_s:.1f} s; copy or download it again")
    return ends


def _read_last_packets(
    path: Path, container: InputContainer, index: int, interval_s: float, beat: Beat
) -> Ends:
    """Read the packets after the last key frame, or all of them if the file has no use for a seek."""
    if container.duration and container.format.name not in BROADCAST_FORMATS:
        try:
            container.seek(max(0, container.start_time or 0) + container.duration)
        except av.FFmpegError:
            pass
        else:
            ends = _scan(path, container, index, interval_s, beat)
            if ends.picture > float("-inf"):
                return ends
    with open_container(path) as again:
        return _scan(path, again, index, interval_s, beat)


@contextmanager
def _complaints() -> Iterator[list[tuple[int, str, str]]]:
    """Collect FFmpeg's messages, which alone tell some torn files from those that have ended."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as messages:
            yield messages
    finally:
        av.logging.set_level(level)


def _scan(path: Path, container: InputContainer, index: int, interval_s: float, beat: Beat) -> Ends:
    ends, name, decoded = Ends(), container.format.name, float("-inf")
    streams = (container.streams[index], *container.streams.audio)
    ticks_s = {stream.index: seconds(stream, 1) for stream in streams}
    reordering_s, troubled, heard = MAX_REORDERED_FRAMES * interval_s, float("-inf"), 0
    with _complaints() as messages:
        for packet in container.demux(streams):
            beat()
            if len(messages) > heard:
                troubled = decoded if any(source == name for _, source, _ in messages[heard:]) else troubled
                heard = len(messages)
            if packet.size:
                ends.torn = packet.is_corrupt
            stamp = packet.dts if name == "avi" or packet.pts is None else packet.pts
            if stamp is None or packet.is_discard:
                continue
            tick_s = ticks_s[packet.stream_index]
            start, length = stamp * tick_s, (packet.duration or 0) * tick_s
            if packet.stream_index != index:
                ends.sound = max(ends.sound, start + length)
                continue
            before, decoded = decoded, start if packet.dts is None else packet.dts * tick_s
            if name in BROADCAST_FORMATS and decoded < before - SLACK_S - reordering_s:
                raise VideoError(
                    path, "its clock restarts midway; rewrite it with `ffmpeg -i IN -c copy OUT.mp4`"
                )
            # A pause is a hole if the demuxer has just complained. MPEG's never does, but seldom pauses.
            paused = SLACK_S + interval_s < decoded - before < float("inf")
            if paused and (name == "mpeg" or troubled >= before - reordering_s):
                ends.holes.append((before, decoded))
            ends.last_picture = max(ends.last_picture, start)
            ends.picture = max(ends.picture, start + (length or interval_s))
    signs = ("Packet corrupt",) if name == "mpeg" else ("ended prematurely", "partial file")
    ends.torn |= any(sign in text for *_, text in messages for sign in signs)
    return ends


def _correct_reordered(
    ends: Ends, container: InputContainer, stream: av.VideoStream, interval_s: float
) -> None:
    """An MP4's packet lasts until the next is decoded, so with B-frames it may carry another's pause."""
    last = stream.index_entries[-1]
    if last.pos + last.size > (container.size or 0):
        return
    end = seconds(stream, stream.start_time) + seconds(stream, stream.duration)
    if end <= ends.last_picture:  # a header that adds up those same durations
        end = ends.last_picture + min(interval_s, float(1 / (stream.guessed_rate or 25)))
    if abs(end - ends.picture) > SAME_LENGTH_S:
        before, ends.picture = ends.everything, end
        ends.corrected = ends.everything != before


def _check_complete(
    path: Path, container: InputContainer, stream: av.VideoStream, ends: Ends, interval_s: float
) -> None:
    name, whole_s = container.format.name, (container.duration or 0) / av.time_base
    if name in BROADCAST_FORMATS:
        return
    if name == "avi":  # FFmpeg shortens a truncated AVI's duration, but leaves its count of frames
        declared, found = seconds(stream, stream.frames), ends.picture
    elif name.startswith("mov"):
        declared, found = seconds(stream, stream.start_time) + seconds(stream, stream.duration), ends.picture
    elif tag := stream.metadata.get("DURATION") if name.startswith("matroska") else None:
        hours, minutes, rest = map(float, tag.split(":"))
        declared, found = min(3600 * hours + 60 * minutes + rest, whole_s), ends.picture
    else:
        declared, found = whole_s, ends.everything
    if found < declared - min(SLACK_S, declared / 10) - interval_s:
        origin = (container.start_time or 0) / av.time_base
        lengths = f"{max(0, found - origin):.1f} s of the {declared - origin:.1f} s that it declares"
        raise VideoError(path, f"it is cut short, at {lengths}; copy or download it again")
