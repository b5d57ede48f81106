"""The decoding process. It serves one request at a time, on the socket that is its standard input."""

import ctypes
import errno
import os
import signal
import socket
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from . import channel, decord_reader
from .channel import Message
from .colours import UnknownColours
from .content import content_digest
from .display import View
from .info import Frame, Sampling, VideoError, schedule
from .probe import Probe, probe
from .pyav_reader import Reader, Seek, find_cuts
from .transcode import transcode

BEAT_INTERVAL_S = 0.2
# A usual piece of a video has this many frames, or bytes if that is less.
PIECE_FRAMES, PIECE_BYTES = 32, 64 << 20
_PR_SET_PDEATHSIG = 1


class Server:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._last_beat = time.monotonic()
        self._reader: Reader | None = None  # kept for the next piece, since opening a long file is slow

    def serve(self, request: Message) -> Message:
        """Send what `request` asks for, and return the message that ends the reply."""
        try:
            if "piece" in request:
                self._send_frames(self._read(request), [place for _, place in request["piece"]])
                return {"done": True}
            if known := request.get("video"):
                video = Probe.described(known, self._beat)
            else:
                video = probe(Path(request["path"]), self._beat, request.get("whole", False))
            if "clip" in request:
                channel.send(self._connection, {"begun": True})
                transcode(video, **request["clip"], shortcuts=not request["retry"])
            else:
                channel.send(self._connection, _plan(video, request))
        except VideoError as error:
            return {"error": error.reason, "transient": False}
        except UnknownColours as error:
            return {"error": str(error), "transient": False}
        except Exception as error:  # whatever a file makes a decoder raise is that file's failure alone
            reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            unsupported = getattr(error, "errno", None) in (errno.ENOTSUP, errno.ENOSYS)
            return {
                "error": reason,
                "transient": isinstance(error, OSError | MemoryError) and not unsupported,
            }
        return {"done": True}

    def _read(self, request: Message) -> Iterator[Frame]:
        video = Probe.described(request["video"], self._beat)
        times_s = [time_s for time_s, _ in request["piece"]]
        if request["decord"] and not request["retry"] and (frames := decord_reader.read(video, times_s)):
            yield from frames
            return
        start = Seek(*request["start"]) if request["start"] and not request["retry"] else None
        if not (start and self._reader and self._reader.video == video):
            if self._reader:
                self._reader.close()
                self._reader = None
            if request["retry"]:
                self._reader = Reader(video, shortcuts=False)
            else:
                self._reader = Reader(video, threads=request["threads"], hardware=request["hardware"])
        views = [View(video, Sampling(**sampling)) for sampling in request["samplings"]]
        for (_, place), frame in zip(request["piece"], self._reader.read(times_s, start), strict=True):
            yield views[place](frame)

    def _send_frames(self, frames: Iterable[Frame], samplings: Iterable[int]) -> None:
        last: dict[int, Frame] = {}
        for frame, sampling in zip(frames, samplings, strict=True):
            new = frame is not last.get(sampling)
            channel.send(self._connection, {"frame": frame.shape if new else None, "sampling": sampling})
            if new:
                self._connection.sendall(frame.data)
            last[sampling] = frame

    def _beat(self) -> None:
        if time.monotonic() - self._last_beat > BEAT_INTERVAL_S:
            channel.send(self._connection, {})
            self._last_beat = time.monotonic()


def _plan(video: Probe, request: Message) -> Message:
    """Describe the video, and say where its samples can be cut into pieces."""
    samplings = [Sampling(**sampling) for sampling in request["samplings"]]
    if request["content"]:
        video = replace(video, info=replace(video.info, content=content_digest(video)))
    samples = schedule(samplings, video.info.duration_s)
    sizes = [sampling.size or (video.info.width, video.info.height) for sampling in samplings]
    total_bytes = sum(3 * sizes[place][0] * sizes[place][1] for _, place in samples)
    step = max(1, min(PIECE_FRAMES, PIECE_BYTES * len(samples) // max(1, total_bytes)))
    by_decord = decord_reader.suits(video, samplings)
    cuts = [] if by_decord else find_cuts(video, [time_s for time_s, _ in samples], step)
    starts = [(place, (seek.ticks, seek.key_s)) for place, seek in cuts]
    return {"video": video.describe(), "decord": by_decord, "step": step, "cuts": starts}


def main() -> None:
    if sys.platform == "linux":  # a hung decoder would never notice that its socket has closed
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # decord's FFmpeg prints every oddity
    with socket.socket(fileno=sys.stdin.fileno()) as connection, suppress(EOFError, ConnectionError):
        server = Server(connection)
        channel.send(connection, {"ready": True})
        while True:
            channel.send(connection, server.serve(channel.receive(connection)))


if __name__ == "__main__":
    main()
