"""Stills and playable moments for a page, from one pass over all its videos."""

import base64
import io
import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import av
from PIL import Image

from ..video.container import open_container
from ..video.decoder import Decoding, decode_many, probe_many
from ..video.info import Frame, Sampling, VideoError, VideoInfo, sample_times

logger = logging.getLogger(__name__)

Span = tuple[float, float]

PIXELS, STRIP_PIXELS = 400, 200
PREVIEW_S, PREVIEW_RATE = 15, 10  # of a moment that the page carries
_BROWSER_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm")
_BROWSER_CODECS = ("h264", "vp8", "vp9", "av1", "libdav1d")


@dataclass(frozen=True)
class Shots:
    """What a page wants of one video."""

    path: Path | None
    strip_s: Sequence[float]
    stills_s: Sequence[float]
    played: Sequence[Span]


@dataclass(frozen=True)
class Player:
    source: str  # the address of the user's file at the moment, or a small silent copy as a data address
    carried: bool = False
    about: str = ""  # how a copy differs from the moment


@dataclass
class Pictures:
    """Each picture is a data address."""

    strip: dict[float, str] = field(default_factory=dict)  # by time
    stills: dict[float, str] = field(default_factory=dict)
    players: dict[Span, Player] = field(default_factory=dict)
    problem: str | None = None  # why a video that should have pictures has none


def _address(kind: str, stream: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"


def _jpeg(frame: Frame, pixels: int) -> str:
    image, stream = Image.fromarray(frame), io.BytesIO()
    image.thumbnail((pixels, pixels))
    image.save(stream, "JPEG", quality=80, optimize=True)
    return _address("image/jpeg", stream)


def _mp4(frames: Sequence[Frame]) -> str:
    stream = io.BytesIO()
    with av.open(stream, "w", format="mp4") as container:
        track = container.add_stream("libx264", PREVIEW_RATE, {"crf": "28", "preset": "superfast"})
        track.codec_context.height, track.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(track.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(track.encode(None))
    return _address("video/mp4", stream)


def _link(path: Path, page: Path) -> str | None:
    """Return a video's address from the page, if browsers play it and the way there is not a whole path."""
    video, folder = path.resolve(), page.resolve().parent
    if (
        video.suffix.lower() not in _BROWSER_SUFFIXES
        or len(Path(os.path.commonpath([video, folder])).parts) < 2
    ):
        return None
    with open_container(video) as container:
        codec, late_s = container.streams.video[0].codec_context, (container.start_time or 0) / av.time_base
        usual = codec.name in _BROWSER_CODECS and codec.pix_fmt in ("yuv420p", "yuvj420p")
    # Browsers differ on where the clock of a file that starts late begins.
    return quote(os.fsencode(os.path.relpath(video, folder))) if usual and abs(late_s) < 0.1 else None


def _samplings(shots: Shots, video: VideoInfo, carried: Sequence[Span]) -> list[Sampling]:
    size = [side + side % 2 for side in video.size_within(PIXELS)]  # H.264 needs even sides
    times = [sorted({*shots.strip_s, *shots.stills_s})]
    for start_s, end_s in carried:
        length_s = min(end_s - start_s, PREVIEW_S)
        times.append([start_s + t for t in sample_times(length_s, max(1, round(length_s * PREVIEW_RATE)))])
    return [Sampling(times_s=times_s, size=size) for times_s in times]


def _develop(decoding: Decoding, shots: Shots, carried: Sequence[Span], pictures: Pictures) -> None:
    stills, previews = {}, [list[Frame]() for _ in carried]
    for sample in decoding.samples:
        if sample.sampling:
            previews[sample.sampling - 1].append(sample.frame)
        else:
            stills[sample.time_s] = sample.frame
    pictures.strip = {time_s: _jpeg(stills[time_s], STRIP_PIXELS) for time_s in shots.strip_s}
    pictures.stills = {time_s: _jpeg(stills[time_s], PIXELS) for time_s in shots.stills_s}
    for span, frames in zip(carried, previews, strict=True):
        about = f"its first {PREVIEW_S}s, silent" if span[1] - span[0] > PREVIEW_S else "silent"
        pictures.players[span] = Player(_mp4(frames), carried=True, about=about)


def take_pictures(wanted: Sequence[Shots], page: Path | None = None) -> list[Pictures]:
    """With `page`, a moment plays from its own file where a browser can do that. Any other is carried."""
    taken = [Pictures() for _ in wanted]
    found = [
        (shots.path, shots, pictures) for shots, pictures in zip(wanted, taken, strict=True) if shots.path
    ]
    jobs, requests = [], []
    for (path, shots, pictures), video in zip(found, probe_many([job[0] for job in found]), strict=True):
        if isinstance(video, VideoError):
            pictures.problem = video.reason
            continue
        # A browser misreads what has a revision: it would play a cover, or show interlacing's combs.
        if page and not video.revision and (link := _link(path, page)):
            pictures.players = {(a, b): Player(f"{link}#t={a:.2f},{b:.2f}") for a, b in shots.played}
        carried = [span for span in shots.played if span not in pictures.players]
        jobs.append((shots, carried, pictures))
        requests.append((path, _samplings(shots, video, carried)))
    with closing(decode_many(requests)) as decodings:
        for (shots, carried, pictures), decoding in zip(jobs, decodings, strict=True):
            try:
                _develop(decoding, shots, carried, pictures)
            except VideoError as error:
                pictures.problem = error.reason
    for path, _, pictures in found:
        if pictures.problem:
            logger.warning("%s is shown without pictures: %s", path, pictures.problem)
    return taken
