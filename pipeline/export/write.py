"""Moments as one file, whose suffix chooses the format."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import UserError
from ..files import write_text
from . import subtitles, timelines
from .excerpt import Excerpt
from .table import render_table

SUFFIXES = (".csv", *subtitles.SUFFIXES, *timelines.ADAPTERS)


def check_export(target: Path) -> None:
    """Refuse an unknown format, and any file that is there: even an earlier export may hold corrections."""
    if target.suffix.lower() not in SUFFIXES or target.is_dir():
        raise UserError(f"Cannot export to {target}: name a file that ends in {', '.join(SUFFIXES)}.")
    if target.exists() and target.stat().st_size:
        raise UserError(f"The export would overwrite {target}. Give it another name, or remove that file.")


def write_export(target: Path, excerpts: Sequence[Excerpt], searched: Path) -> list[Path]:
    """Write excerpts of the folder or file that was `searched`, and return the files written."""
    check_export(target)
    suffix = target.suffix.lower()
    if not excerpts:
        return []
    if suffix in subtitles.SUFFIXES:
        files = subtitles.subtitle_files(target, excerpts)
    elif suffix in timelines.ADAPTERS:
        files = {target: timelines.render_timeline(excerpts, suffix)}
    else:
        files = {target: render_table(excerpts, searched)}
    for path in files:
        check_export(path)
    for path, text in files.items():
        write_text(path, text)
    return list(files)
