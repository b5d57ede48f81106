"""The steps a second of imported features, exactly enough to tell the time hours into a file."""

from collections.abc import Sequence
from fractions import Fraction
from math import isclose
from statistics import linear_regression, median

from ..records import Video
from .matching import steps_per_second

SAMPLE = 500  # videos
NEAR = 0.25  # the rate lies within this share of the median of steps over duration
PLAIN_DENOMINATOR = 16
ROUND_NUMBERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 16, 20, 24, 25, 30, 32, 48, 50, 60, 64)  # rates and strides
NTSC = 1000 / 1001
TIME_SLACK_S = 0.1  # by which an annotated duration may miss the extractor's
ODD_SHARE = 0.05  # of the videos, at either end, that may disagree
LOST_STEPS = (1, 8)  # to rounding, or failing that to an extractor's window
OTHER_RATE = 0.02  # a share of a video's steps: half of the difference between 24 and 25 frames a second


def _usual_rates(rough: float) -> list[float]:
    """Return the rates near `rough` that extractors use, simplest first: 1, then 1/2, and in time 25/16."""
    fractions = {Fraction(frames, stride) for frames in ROUND_NUMBERS for stride in ROUND_NUMBERS}
    near = sorted(
        (rate for rate in fractions if abs(rate - rough) < NEAR * rough),
        key=lambda rate: (rate.denominator, abs(rate - rough)),
    )
    return [float(rate) * speed for speed in (1, NTSC) for rate in near]


def _explains(rate: float, videos: Sequence[Video], lost_steps: int) -> bool:
    """Tell whether every count is the duration times `rate`, rounded by one rule."""
    errors = sorted(video.shape[0] - rate * video.duration_s for video in videos)
    odd, slack = int(ODD_SHARE * len(errors)), rate * TIME_SLACK_S
    return errors[-1 - odd] - errors[odd] <= 1 + slack and abs(median(errors)) <= lost_steps + slack


def exact_steps_per_second(videos: Sequence[Video]) -> float | None:
    """Return the extractor's rate, if it has one.

    Counts are rounded, so steps over duration is a few percent off for short videos. Extractors take a step
    every so many frames or seconds, so the simplest fraction that explains the counts is taken instead.
    """
    videos = videos[:: len(videos) // SAMPLE + 1]
    if (rough := steps_per_second(videos)) is None:
        return None
    simple = Fraction(rough).limit_denominator(PLAIN_DENOMINATOR)
    if all(isclose(video.shape[0], simple * video.duration_s, abs_tol=0.01) for video in videos):
        return float(simple)  # nothing was rounded
    for lost_steps in LOST_STEPS:
        for rate in _usual_rates(rough):
            if _explains(rate, videos, lost_steps):
                return rate
    durations_s = [video.duration_s for video in videos]
    if max(durations_s) < 2 * min(durations_s):
        return rough
    slope = linear_regression(durations_s, [video.shape[0] for video in videos]).slope
    return slope if abs(slope - rough) < NEAR * rough else rough


def rate_provenance(videos: Sequence[Video]) -> dict[str, float | bool]:
    """Return what a model records of the rate. It varies if the sources differ in frame rate."""
    if (rate := exact_steps_per_second(videos)) is None:
        return {}
    errors = [video.shape[0] - rate * video.duration_s for video in videos]
    usual, slack = median(errors), 1 + rate * TIME_SLACK_S
    odd = sum(abs(e - usual) > slack + OTHER_RATE * v.shape[0] for e, v in zip(errors, videos, strict=True))
    return {"steps_per_second": rate} | ({"rate_varies": True} if odd > ODD_SHARE * len(videos) else {})
