"""Predictions that are not in seconds: noticing them, and converting them once their unit is given."""

from collections.abc import Sequence

import numpy as np

from ..datasets.annotations import FAR_PAST_FACTOR, FAR_PAST_MARGIN_S
from ..errors import UserError
from ..metrics import Floats, Truth
from ..records import Query

FRACTIONS_END = 1.5  # a fraction of the video may overrun a little
FAR_PAST_SHARE = 0.1  # of the answers: at two steps to a second, only the latest end far past
SCALES_APART = 8  # even guesses end within this factor of the truth, and frame rates are above it
FEWEST = 5  # answers, to tell from their being early that they are not merely wrong


def unit_problem(queries: Sequence[Query], spans: Floats) -> str | None:
    """Say what shows that the first answers are in another unit than the truth, if anything does."""
    truth, answered = Truth.of(queries), spans[:, 0, 2] > -np.inf
    if not answered.any():
        return None
    ends, durations_s = spans[answered, 0, 1], truth.durations_s[answered]
    true_ends_s = truth.best(truth.spans_s[:, 1])[answered]
    if 0 < ends.max() <= FRACTIONS_END and true_ends_s.max() > 2 * FRACTIONS_END:
        return f"no first window ends after {ends.max():g}. Are these fractions of the video?"
    if (far := ends > FAR_PAST_FACTOR * durations_s + FAR_PAST_MARGIN_S).mean() > FAR_PAST_SHARE:
        return f"{far.sum():,} of {len(ends):,} first windows end far past their videos. Are these frames?"
    end, true_end_s = np.median(ends), np.median(true_ends_s)
    typical = f"a typical first window ends at {end:g}, and a typical true moment at {true_end_s:g}."
    if end > SCALES_APART * true_end_s > 0 and np.isinf(durations_s).any():
        return f"{typical} Are the predictions in frames?"
    if true_end_s > SCALES_APART * end > 0 and len(ends) >= FEWEST:
        return f"{typical} If the annotations are in frames, head them start_frame,end_frame and give --fps."
    return None


def in_seconds(queries: Sequence[Query], spans: Floats, unit: str, fps: float | None) -> Floats:
    """Return spans [Q, n, 3] with their ends, which are in `unit`, converted."""
    lengths_s: list[float] | float  # of one unit
    if unit == "fractions":
        if unknown := next((query for query in queries if not query.duration_s), None):
            raise UserError(f"Fractions need each video's duration, and {unknown.video} has none. Add it.")
        lengths_s = [query.duration_s or 0 for query in queries]
    elif unit == "frames":
        if not fps:
            raise UserError("--unit frames needs --fps.")
        lengths_s = 1 / fps
    else:
        lengths_s = {"seconds": 1, "ms": 0.001}[unit]
    return np.concatenate([spans[..., :2] * np.reshape(lengths_s, (-1, 1, 1)), spans[..., 2:]], axis=-1)
