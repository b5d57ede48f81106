"""Shares videos out among decoding processes, piece by piece, and hands their frames over in order.

A process first plans a video: it probes the file, and cuts the wanted times into pieces at key frames. Any
process can then read any piece. Pieces are given out in the consumer's order, so the one that it waits for
always has a process, and all of them work on the video that it needs next.
"""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

from ..hardware import cpu_count
from .channel import Message
from .info import Frame, Sample, Sampling, VideoError, VideoInfo, schedule
from .process import DecoderProcess

logger = logging.getLogger(__name__)

HARDWARE = "HVSARN_DECODER"  # the environment variable that names a device to decode on, such as cuda
MAX_THREADS = 4  # of one process
# How far decoding runs ahead, counted in usual pieces. A piece is longer where key frames are far apart.
AHEAD_FOR_EACH_WORKER = 2
AHEAD_IN_ONE_PIECE = 4


@dataclass(eq=False)
class _Piece:
    first: int  # its samples' places in the video's schedule
    end: int
    start: Sequence[float] | None  # the seek that leads to it
    frames: deque[Frame] = field(default_factory=deque)
    error: Exception | None = None
    taken: bool = False
    finished: bool = False
    dropped: bool = False


class Decoding:
    """One video on its way. Its frames can be read once, and only until the next video is taken."""

    def __init__(self, path: Path, samplings: Sequence[Sampling], pool: Pool) -> None:
        self.path, self._samplings, self._pool = path, samplings, pool
        self._plan: Message | Exception | None = None
        self._schedule: list[tuple[float, int]] = []
        self._pieces: deque[_Piece] = deque()  # those that the consumer has yet to finish
        self._step = 1  # the frames of a usual piece
        self._taken = self._cancelled = False

    @cached_property
    def info(self) -> VideoInfo:
        with self._pool.lock:
            self._wait(lambda: self._plan is not None)
        if isinstance(self._plan, Exception):
            raise self._plan
        assert self._plan
        return VideoInfo(**self._plan["video"]["info"])

    @cached_property
    def samples(self) -> Iterator[Sample]:
        """In order of time. A frame that is shown at several times running is the same array each time."""
        _ = self.info
        for time_s, sampling in self._schedule:
            yield Sample(sampling, time_s, self._next_frame())

    @cached_property
    def frames(self) -> Iterator[Frame]:
        return (sample.frame for sample in self.samples)

    def _next_frame(self) -> Frame:
        with self._pool.lock:
            while True:
                self._wait(lambda: self._pieces[0].frames or self._pieces[0].finished)
                piece = self._pieces[0]
                if piece.frames:
                    if len(piece.frames) >= self._room:
                        self._pool.for_workers.notify_all()
                    return piece.frames.popleft()
                if piece.error:
                    raise piece.error
                self._pieces.popleft()
                self._pool.for_workers.notify_all()

    def _wait(self, ready: Callable[[], object]) -> None:
        self._pool.for_consumer.wait_for(lambda: self._cancelled or ready())
        if self._cancelled:
            raise RuntimeError(f"{self.path} was read after its turn had passed")

    @property
    def _room(self) -> int:
        return AHEAD_IN_ONE_PIECE * self._step

    def _drop(self, kept: int) -> None:
        """Give up all but the first pieces."""
        while len(self._pieces) > kept:
            self._pieces.pop().dropped = True
        self._pool.for_workers.notify_all()

    def _make_plan(self, process: DecoderProcess) -> None:
        try:
            samplings = [vars(each) for each in self._samplings]
            (plan,) = process.read(self.path, self._pool.options | {"samplings": samplings})
            self._schedule = schedule(self._samplings, plan["video"]["info"]["duration_s"])
        except Exception as error:  # raised again in the consumer's thread
            self._plan = error
            return
        cuts = [(0, None), *plan.pop("cuts"), (len(self._schedule), None)]
        with self._pool.lock:
            self._plan, self._step = plan, plan["step"]
            if self._schedule and not self._cancelled:
                self._pieces.extend(_Piece(first, end, start) for (first, start), (end, _) in pairwise(cuts))

    def _read(self, piece: _Piece, process: DecoderProcess) -> None:
        """After a failure, a new process goes on to the video's end alone, decoding every frame with PyAV."""
        try:
            try:
                self._fill(piece, process, retry=False)
            except VideoError as error:
                process.stop()
                with self._pool.lock:
                    if piece.dropped:
                        return
                    self._drop(kept=self._pieces.index(piece) + 1)
                    piece.end = len(self._schedule)
                level = logging.WARNING if self._pool.options["hardware"] else logging.DEBUG
                logger.log(level, "Decoding %s again on the CPU: %s", self.path, error.reason)
                self._fill(piece, process, retry=True)
        except Exception as error:  # raised again in the consumer's thread
            piece.error = error
        piece.finished = True

    def _fill(self, piece: _Piece, process: DecoderProcess, retry: bool) -> None:
        assert isinstance(self._plan, dict)
        shapes = [{"size": each.size, "crop": each.crop} for each in self._samplings]
        wanted = {"piece": self._schedule[piece.first : piece.end], "start": piece.start, "samplings": shapes}
        request = self._plan | self._pool.options | wanted | {"retry": retry}
        for reply in process.ask(self.path, request, lambda: piece.dropped):
            with self._pool.lock:
                self._pool.for_workers.wait_for(lambda: len(piece.frames) < self._room or piece.dropped)
                piece.frames.append(reply["frame"])
                piece.first += 1
                self._pool.for_consumer.notify()


class Pool:
    """Threads, each with a decoding process that starts when it is first needed."""

    def __init__(self, workers: int, content: bool = False, whole: bool = False) -> None:
        self._workers = max(1, workers)
        threads = max(1, min(MAX_THREADS, cpu_count() // self._workers))
        self.options = {"threads": threads, "hardware": os.environ.get(HARDWARE, "")}
        self.options |= {"content": content, "whole": whole}
        self.lock = threading.Lock()
        self.for_workers, self.for_consumer = threading.Condition(self.lock), threading.Condition(self.lock)
        self._started: deque[Decoding] = deque()
        self._closed = False

    def run(
        self, requests: Iterable[tuple[Path, Sequence[Sampling]]], ahead: int
    ) -> Generator[Decoding, None, None]:
        """Yield a decoding for each request, while up to `ahead` later ones are under way."""
        processes = [DecoderProcess() for _ in range(self._workers)]
        # Daemons, unlike an executor's threads, let Python exit while a traceback keeps this generator open.
        threads = [threading.Thread(target=self._serve, args=(each,), daemon=True) for each in processes]
        for thread in threads:
            thread.start()
        try:
            for path, samplings in requests:
                with self.lock:
                    self._started.append(Decoding(path, samplings, self))
                    self.for_workers.notify()
                if len(self._started) > ahead:
                    yield self._started[0]
                    self._cancel_first()
            while self._started:
                yield self._started[0]
                self._cancel_first()
        finally:
            if not sys.is_finalizing():  # by then the threads cannot run, and the processes end with this one
                self._closed = True
                while self._started:
                    self._cancel_first()
                with self.lock:
                    self.for_workers.notify_all()
                for process in processes:
                    process.kill()
                for thread in threads:
                    thread.join()

    def _cancel_first(self) -> None:
        with self.lock:
            decoding = self._started.popleft()
            decoding._cancelled = True
            decoding._drop(kept=0)
            self.for_consumer.notify_all()

    def _serve(self, process: DecoderProcess) -> None:
        while True:
            with self.lock:
                self.for_consumer.notify()
                task = self.for_workers.wait_for(lambda: self._closed or self._take_task())
                self.for_workers.notify_all()
            if not callable(task):
                break
            task(process)
        process.stop()

    def _take_task(self) -> Callable[[DecoderProcess], None] | None:
        """Take the next piece if there is room for it, or else a video to plan."""
        room: float = AHEAD_FOR_EACH_WORKER * self._workers
        for decoding in self._started:
            if not decoding._taken:
                decoding._taken = True
                return decoding._make_plan
            if decoding._plan is None:
                room = 0  # its pieces go before those of later videos
            for piece in decoding._pieces:
                if room <= 0:
                    break
                if not piece.taken:
                    piece.taken = True
                    return partial(decoding._read, piece)
                room -= min(piece.end - piece.first + len(piece.frames), decoding._room) / decoding._step
        return None
