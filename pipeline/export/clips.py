"""Moments as video files."""

from collections.abc import Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..progress import Bar
from ..video.clip import Cutter
from .excerpt import Excerpt, short_stem


def write_clips(folder: Path, excerpts: Sequence[Excerpt]) -> list[Path]:
    """Cut each excerpt to a new file, such as `01 dinner 28m46s.mp4`, and return the files."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"Cannot write clips into {folder}, which is a file. Name a folder.")
    digits, written = max(2, len(str(len(excerpts)))), []
    with closing(Cutter()) as cutter:
        for rank, excerpt in enumerate(Bar(excerpts, desc="Cutting", unit="clip"), 1):
            minutes, seconds = divmod(int(excerpt.start_s), 60)
            stem = f"{rank:0{digits}} {short_stem(excerpt.video)} {minutes}m{seconds:02}s"
            names = (f"{stem} ({copy}).mp4" if copy > 1 else f"{stem}.mp4" for copy in count(1))
            written.append(next(folder / name for name in names if not (folder / name).exists()))
            cutter.cut(excerpt.video, excerpt.start_s, excerpt.end_s, written[-1])
    return written
