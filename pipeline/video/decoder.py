"""Frames by time, decoded ahead of their consumer in processes that can be killed."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ..hardware import cpu_count
from .info import Sampling, VideoError, VideoInfo
from .pool import Decoding as Decoding
from .pool import Pool

MAX_WORKERS = 16
PROBES_AHEAD = 64

Wanted = (
    int | Sequence[Sampling]
)  # a number stands for so many frames, spread evenly, at the video's own size


def decode_many(
    requests: Iterable[tuple[Path, Wanted]], workers: int | None = None, *, whole: bool = False
) -> Generator[Decoding, None, None]:
    """Decode each video once, for all its samplings. The workers, by default one a core, share each video."""
    workers = min(workers or cpu_count(), MAX_WORKERS)
    wanted = ((path, [Sampling(each)] if isinstance(each, int) else each) for path, each in requests)
    return Pool(workers, whole=whole).run(wanted, ahead=workers)


def probe_many(
    paths: Sequence[Path], workers: int = 1, *, content: bool = False, whole: bool = False
) -> Iterator[VideoInfo | VideoError]:
    """Yield each video's length and shape, or why it cannot be read, in order.

    Both options read all of a file: `content` for its digest, and `whole` for damage midway.
    """
    for decoding in Pool(workers, content, whole).run(((path, ()) for path in paths), ahead=PROBES_AHEAD):
        try:
            yield decoding.info
        except VideoError as error:
            yield error


@contextmanager
def decode(path: Path, wanted: Wanted, workers: int | None = None) -> Iterator[Decoding]:
    """Decode one video that no inventory has seen, so look for damage midway first."""
    with closing(decode_many([(path, wanted)], workers, whole=True)) as decodings:
        yield next(decodings)
