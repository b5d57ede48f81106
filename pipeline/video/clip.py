"""Cutting a moment out of a video."""

from contextlib import closing
from pathlib import Path

from ..errors import UserError
from ..files import atomic
from .info import VideoError
from .process import DecoderProcess

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv")


def check_target(source: Path, target: Path) -> None:
    """Refuse a name that a clip of `source` cannot be written under."""
    if target.suffix.lower() not in SUFFIXES or target.is_dir():
        raise UserError(f"Cannot write a clip to {target}: name a file that ends in {', '.join(SUFFIXES)}.")
    if target.resolve().exists() and target.resolve().samefile(source):
        raise UserError(f"The clip would overwrite its own video, {source}. Give it another name.")


class Cutter:
    """Cuts any number of clips in one decoding process, whose start takes longer than a short clip."""

    def __init__(self) -> None:
        self._process = DecoderProcess()

    def close(self) -> None:
        self._process.stop()

    def cut(self, source: Path, start_s: float, end_s: float, target: Path) -> None:
        """Write exactly what a player shows and plays from `start_s` to `end_s`, as H.264 and AAC."""
        check_target(source, target)
        if not 0 <= start_s < end_s:
            raise UserError(
                f"Cannot cut {source} from {start_s} s to {end_s} s: a clip needs 0 <= start < end."
            )
        with atomic(target) as temporary:
            clip = {"start_s": float(start_s), "end_s": float(end_s), "target": str(temporary.absolute())}
            try:
                self._process.read(source, {"clip": clip})
            except BaseException as error:
                self.close()  # before its file is removed
                if isinstance(error, VideoError):
                    raise UserError(f"Cannot cut {source} to {target}: {error.reason}.") from error
                raise


def cut_clip(source: Path, start_s: float, end_s: float, target: Path) -> None:
    with closing(Cutter()) as cutter:
        cutter.cut(source, start_s, end_s, target)
