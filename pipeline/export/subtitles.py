"""Moments as SubRip and WebVTT subtitles."""

import html
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pysubs2

from .excerpt import Excerpt, one_line, short_stem

SUFFIXES = (".srt", ".vtt")
# SubRip has no escapes. An invisible word joiner after these stops a player from obeying them.
_MARKUP = re.compile(r"<(?=\s*[a-zA-Z/])|\{|\\|--(?=>)")


def subtitle_files(target: Path, excerpts: Sequence[Excerpt]) -> dict[Path, str]:
    """Return each file's text. Subtitles belong to one video, so several videos get a file each."""
    by_video = defaultdict(list)
    for excerpt in excerpts:
        by_video[excerpt.video].append(excerpt)
    files = {}
    for number, (video, own) in enumerate(by_video.items(), 1):
        path = target.with_stem(f"{target.stem}.{number}.{short_stem(video)}")
        files[path if len(by_video) > 1 else target] = _render(own, target.suffix.lower())
    return files


def _render(excerpts: Sequence[Excerpt], suffix: str) -> str:
    subtitles = pysubs2.SSAFile()
    for excerpt in excerpts:
        text = one_line(excerpt.text)
        text = _MARKUP.sub("\\g<0>\u2060", html.escape(text, quote=False) if suffix == ".vtt" else text)
        start, end = round(1000 * excerpt.start_s), round(1000 * excerpt.end_s)
        subtitles.append(pysubs2.SSAEvent(start=start, end=end, text=text))
    subtitles.sort()
    return subtitles.to_string(suffix[1:], keep_ssa_tags=True)
