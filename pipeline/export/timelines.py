"""Moments as a timeline for a video editor, one after another: OpenTimelineIO, CMX 3600 and Final Cut XML."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from ..datasets.times import timecode_frames
from ..hardware import cpu_count
from ..video.decoder import probe_many
from ..video.info import VideoError, VideoInfo
from .excerpt import Excerpt, one_line

ADAPTERS = {".otio": "otio_json", ".edl": "cmx_3600", ".xml": "fcp_xml"}
TITLE = "hvsarn moments"
TIMECODE_RATES = (24, 25, 30, 48, 50, 60, 24000 / 1001, 30000 / 1001, 48000 / 1001, 60000 / 1001)
_TIMECODE = re.compile(r"(\d+):(\d+):(\d+)([:;.])(\d+)")  # drop-frame, unless the last mark is a colon


def render_timeline(excerpts: Sequence[Excerpt], suffix: str) -> str:
    """Return the file's text. The timeline takes the first video's rate and size."""
    excerpts = list(dict.fromkeys(excerpts))
    videos = _probe(excerpts)
    first = videos[excerpts[0].video]
    rate = first.frame_rate if suffix == ".otio" else _timecode_rate(first.frame_rate)
    timeline = otio.schema.Timeline(f"{TITLE} at {rate:.5g} fps", global_start_time=RationalTime(0, rate))
    picture, sound = otio.schema.Track("V1"), otio.schema.Track("A1", kind=otio.schema.TrackKind.Audio)
    for excerpt in excerpts:
        video = videos[excerpt.video]
        # An EDL has one rate, and XML can state only the rates that have a timecode.
        own_rate = {".otio": video.frame_rate, ".xml": _timecode_rate(video.frame_rate), ".edl": rate}[suffix]
        clip = _clip(excerpt, video, own_rate)
        if video.has_sound:
            sound.append(clip.clone())
            sound[-1].metadata["fcp_xml"] = {"sourcetrack": {"mediatype": "audio", "trackindex": 1}}
        else:
            sound.append(otio.schema.Gap(duration=clip.duration()))
        if suffix == ".edl":  # its markers are in capitals, and its reel names short and ASCII
            clip.metadata["cmx_3600"] = {"reel": "AX", "comments": [f"COMMENT: {one_line(excerpt.text)}"]}
        else:
            clip.markers.append(otio.schema.Marker(one_line(excerpt.text), clip.source_range))
        picture.append(clip)
    timeline.tracks.extend([picture, sound] if sound.find_clips() else [picture])
    timeline.metadata["fcp_xml"] = {"media": {"video": {"format": _size(first)}}}
    text: str = otio.adapters.write_to_string(timeline, ADAPTERS[suffix])
    return _complete_edl(text, [videos[each.video] for each in excerpts]) if suffix == ".edl" else text


def _probe(excerpts: Sequence[Excerpt]) -> Mapping[Path, VideoInfo]:
    paths, videos = list(dict.fromkeys(excerpt.video for excerpt in excerpts)), {}
    for path, info in zip(paths, probe_many(paths, min(len(paths), cpu_count())), strict=True):
        if isinstance(info, VideoError):
            raise info
        # Matroska's milliseconds make 30000/1001 into 29.97, which editors would take for another rate,
        # and a rate that is not steady, as in a browser's recording, into 1000.
        rate = _timecode_rate(info.frame_rate)
        misstated = abs(rate / info.frame_rate - 1) < 1e-4 or info.frame_rate >= 1000
        videos[path] = replace(info, frame_rate=rate) if misstated else info
    return videos


def _timecode_rate(rate: float) -> float:
    """Return the nearest rate that has a timecode, preferring a multiple: 12.5 gives 25."""
    return min(TIMECODE_RATES, key=lambda known: (rate > 20 or known % rate != 0, abs(known - rate)))


def _size(video: VideoInfo) -> dict[str, object]:
    return {"samplecharacteristics": {"width": video.width, "height": video.height}}


def _clip(excerpt: Excerpt, video: VideoInfo, rate: float) -> otio.schema.Clip:
    def frames(first: int, count: int) -> TimeRange:
        return TimeRange(RationalTime(first, rate), RationalTime(count, rate))

    origin, length = round(_first_timecode_s(video) * rate), math.ceil(video.duration_s * rate - 0.5) or 1
    start = min(round(excerpt.start_s * rate), length - 1)
    end = max(start + 1, min(round(excerpt.end_s * rate), length))
    media = {"video": _size(video)} | ({"audio": None} if video.has_sound else {})
    reference = otio.schema.ExternalReference(
        excerpt.video.absolute().as_uri(), frames(origin, length), {"fcp_xml": {"media": media}}
    )
    return otio.schema.Clip(one_line(excerpt.video.name), reference, frames(origin + start, end - start))


def _first_timecode_s(video: VideoInfo) -> float:
    """Editors find a camera's frames by the timecode in its file, which seldom starts at zero.

    OpenTimelineIO reads none at a rate such as 15 or 120.
    """
    if not (found := _TIMECODE.fullmatch(video.timecode)):
        return 0.0
    hours, minutes, seconds, frame = map(int, found.group(1, 2, 3, 5))
    whole_s, counted = 3600 * hours + 60 * minutes + seconds, max(1, round(video.frame_rate))
    return timecode_frames(whole_s, frame, counted, drops=found[4] != ":") / video.frame_rate


def _complete_edl(text: str, videos: Sequence[VideoInfo]) -> str:
    """Add what the adapter leaves out: how frames are counted, and that an event has sound too."""
    title, _, events = text.partition("\n")
    counting = "DROP FRAME" if ";" in events.split("\n")[1] else "NON-DROP FRAME"
    for number, video in enumerate(videos, 1):
        if video.has_sound:
            events = events.replace(f"\n{number:03}  AX       V ", f"\n{number:03}  AX       B ")
    return f"{title}\nFCM: {counting}\n{events}"
