"""A network's answers to queries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from ...models.batch import Batch
from ...models.heads.relevance import rescore
from ...models.network import Network
from ..errors import UserError
from ..records import Answer, Features, Moment, Split
from ..spans import suppress
from ..video.info import sample_times
from .batches import Pairs, ordered_batches
from .feed import Feed, Step
from .micro_batches import MicroBatches
from .trained_model import TrainedModel

Result = TypeVar("Result")
Candidates = NDArray[np.float32]  # [n, 3] start, end, score

BATCH_SIZE = 64
CANDIDATES = 1200  # wide anchors overlap so much that fewer can leave under five moments
MOMENTS = 10
SUPPRESSION_IOU = 0.5


@dataclass(frozen=True)
class Proposal:
    """A network's reply to one sentence about one video."""

    candidates: Candidates  # in fractions of the video, best first
    attention: NDArray[np.float32] | None  # [T, K]
    fits: NDArray[np.float32] | None  # [T] the relevance head's, in 0..1, if they were asked for


@torch.no_grad()
def apply(
    function: Callable[[Batch], Iterable[Result]], feed: Feed, batches: Sequence[Pairs], parts: MicroBatches
) -> Iterator[tuple[int, Result]]:
    """Yield each pair's query index, with what `function` says about the pair."""

    def work(step: Step, slices: list[slice]) -> list[Result]:
        return [result for part in slices for result in function(step.batch(part))]

    for step in feed.steps(batches):
        yield from zip(
            step.pairs[:, 1].tolist(), parts.run(len(step.pairs), partial(work, step)), strict=True
        )


def frame_fits(network: Network, batch: Batch) -> list[NDArray[np.float32]]:
    """Return each sentence's `fits`, with no graph run. No score `across_videos` is above the highest."""
    return list(network.relevance_alone(batch).sigmoid().cpu().numpy())


def propose(
    network: Network,
    batch: Batch,
    count: int = CANDIDATES,
    *,
    fits: bool = False,
    across_videos: bool = False,
) -> list[Proposal]:
    """Return each sentence's best candidates. Their scores rank them within the video, or `across_videos`."""
    # cuDNN's TF32 would make an answer depend on the size of its batch by more than rounding.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        prediction = network(batch, relevance=fits or across_videos)
    found = network.candidates(prediction, count).float()
    fitting = None if prediction.relevance is None else prediction.relevance.sigmoid()
    if across_videos and fitting is not None:
        found = rescore(found, fitting)
    candidates = found.cpu().numpy()
    if not np.isfinite(candidates).all():
        raise UserError(
            "The model's output is not finite. Train again, with a lower `training.learning_rate`."
        )
    evidence = (
        [None] * len(candidates) if rows is None else rows.float().cpu().numpy()
        for rows in (prediction.attention, fitting)
    )
    return list(map(Proposal, candidates, *evidence))


def in_seconds(candidates: Candidates, duration_s: float) -> Candidates:
    return candidates * np.array([duration_s, duration_s, 1], dtype=np.float32)


def rank(video: str, candidates: Candidates, duration_s: float, top: int) -> tuple[Moment, ...]:
    """Turn candidates in seconds into distinct moments, best first."""
    kept = suppress(candidates, SUPPRESSION_IOU, top).tolist()
    return tuple(Moment(video, start_s, min(end_s, duration_s), score) for start_s, end_s, score in kept)


def answer(
    video: str, candidates: Candidates, attention: NDArray[np.float32] | None, duration_s: float, frames: int
) -> Answer:
    """Rank candidates, which are in seconds and best first, and add their evidence."""
    times_s = np.asarray(sample_times(duration_s, frames))
    curve = np.zeros(frames, dtype=np.float32)
    firsts, lasts = np.searchsorted(times_s, candidates[::-1, :2].T).tolist()
    for first, last, score in zip(firsts, lasts, candidates[::-1, 2].tolist(), strict=True):
        curve[first:last] = score
    return Answer(rank(video, candidates, duration_s, MOMENTS), candidates, curve, attention, duration_s)


def predict(
    model: TrainedModel, store: Features, split: Split, *, shuffle_frames: bool = False
) -> list[Answer | None]:
    """Answer each query, in float32 as `locate` does. A query whose video is missing gets None."""
    feed = Feed(store, split, model.text, model.device, shuffle_frames=shuffle_frames)
    parts = MicroBatches.fitted(model.settings, model.shape, model.device, BATCH_SIZE)
    batches = ordered_batches(feed.pairs, BATCH_SIZE)
    answers: list[Answer | None] = [None] * len(split.queries)
    if model.label_free and not shuffle_frames:
        found = dict(zip(feed.positions, feed.label_free(frames=model.shape.frames), strict=True))
        return [found.get(position) for position in range(len(answers))]
    # Shuffled frames are only a control, which no other command must reproduce.
    quick = shuffle_frames and model.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=quick):
        for query, proposal in apply(partial(propose, model.network), feed, batches, parts):
            duration_s = float(feed.durations_s[feed.pairs[query, 0]])
            answers[feed.positions[query]] = answer(
                feed.queries[query].video,
                in_seconds(proposal.candidates, duration_s),
                proposal.attention,
                duration_s,
                model.shape.frames,
            )
    return answers
