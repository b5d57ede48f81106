"""The contents' digest, length and shape of each file, worked out once and remembered."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ..files import digest, file_sha256, files_in, read_cache, signature, write_json
from ..hardware import cpu_count
from ..progress import Bar

Item = TypeVar("Item")
SAVE_EVERY_S = 60


@dataclass(frozen=True)
class VideoFile:
    path: Path
    sha256: str = ""
    duration_s: float = 0.0
    width: int = 0
    height: int = 0
    revision: int = 0  # this and the next two are `VideoInfo`'s
    warning: str = ""
    content: str = ""  # a name that its copies share, if `inspect` was asked for it
    problem: str | None = None  # why it cannot be read; the other fields then mean nothing
    transient: bool = False  # whether that may pass

    @property
    def key(self) -> str:
        """Its name in the store. Features from an earlier, wrong reading of the file are under another."""
        return f"{self.sha256}r{self.revision}" if self.revision else self.sha256


_REMEMBERED = ("sha256", "duration_s", "width", "height", "revision", "warning", "content")


def _identity(path: Path) -> str:
    """Return a name that survives moving the folder, and changes with any write to the file."""
    return f"{path.stat().st_ino}:{signature(path)}" if path.is_file() else ""


def remembered(
    memory: Path,
    wanted: Mapping[str, Item],
    examine: Callable[[list[Item]], Iterable[Any]],
    complete: Callable[[list[Any]], bool] = bool,
) -> dict[str, Any]:
    """Return what `examine` finds for each item, by its name. Lists are remembered; problems are not."""
    known, found = read_cache(memory), dict[str, Any]()
    if new := {name: item for name, item in wanted.items() if not complete(known.get(name, []))}:
        saved = time.monotonic()
        results = zip(new, examine(list(new.values())), strict=True)
        for number, (name, result) in enumerate(Bar(results, "Reading new files", len(new), unit="file"), 1):
            (known if isinstance(result, list) else found)[name] = result
            if number == len(new) or time.monotonic() - saved > SAVE_EVERY_S:
                with suppress(OSError):  # a read-only store still answers
                    write_json(memory, known, indent=None)
                saved = time.monotonic()
    return known | found


class Inventory:
    def __init__(self, store_root: Path) -> None:
        self.folder = store_root

    def inspect(self, paths: Sequence[Path], *, probe: bool = True, content: bool = False) -> list[VideoFile]:
        """Describe the files, in order. Without `probe` they need not be videos, and are only hashed."""

        def complete(fields: list[Any]) -> bool:
            if not probe:
                return bool(fields)
            return len(fields) == len(_REMEMBERED) and bool(fields[-1] or not content)

        def examine(new: list[Path]) -> Iterator[VideoFile | list[Any]]:
            for file in _examine(new, probe, content):
                yield file if file.problem else [getattr(file, name) for name in _REMEMBERED]

        identities = [_identity(path) for path in paths]
        regular = {identity: path for identity, path in zip(identities, paths, strict=True) if identity}
        found = remembered(
            self.folder / ("videos.json" if probe else "files.json"), regular, examine, complete
        )
        found[""] = VideoFile(Path(), problem="it is not a regular file")
        return [
            VideoFile(path, *found[i]) if isinstance(found[i], list) else replace(found[i], path=path)
            for path, i in zip(paths, identities, strict=True)
        ]

    def digest(self, weights: Path, compute: Callable[[Path], str]) -> str:
        """Return `compute(weights)`, the digest of a model's file or folder."""
        name = digest([_identity(file) for file in files_in(weights)])
        found = remembered(self.folder / "weights.json", {name: weights}, lambda _: [[compute(weights)]])
        return str(found[name][0])


def _hashed(path: Path) -> VideoFile:
    try:
        return VideoFile(path, file_sha256(path))
    except OSError as error:
        return VideoFile(path, problem=error.strerror or str(error), transient=True)


def _examine(paths: Sequence[Path], probe: bool, content: bool) -> Iterator[VideoFile]:
    from ..video.decoder import probe_many
    from ..video.info import VideoError

    workers = min(cpu_count(), 8)
    pool = ThreadPoolExecutor(workers)
    try:
        files = pool.map(_hashed, paths)
        if not probe:
            yield from files
            return
        # A process takes as long to start as 200 small files take to probe, or 200 MB to read.
        work = len(paths) + (sum(path.stat().st_size for path in paths) >> 20)
        infos = probe_many(paths, min(workers, 1 + work // 200), content=content, whole=True)
        for file, info in zip(files, infos, strict=True):
            if isinstance(info, VideoError):
                yield VideoFile(file.path, problem=info.reason, transient=info.transient)
            else:
                yield replace(file, **{name: getattr(info, name) for name in _REMEMBERED[1:]})
    finally:
        pool.shutdown(cancel_futures=True)
