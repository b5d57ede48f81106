"""Running one sentence over many windows, and merging what is found in each video."""

import heapq
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...models.batch import Batch
from ...models.heads.relevance import mean_fits
from ..errors import UserError
from ..inference.micro_batches import MicroBatches
from ..inference.predict import SUPPRESSION_IOU, Candidates, Proposal, answer, frame_fits, in_seconds, propose
from ..inference.tensors import SentenceBank
from ..inference.trained_model import TrainedModel
from ..records import Answer, Moment
from ..spans import overlap
from ..text.protocol import Sentences
from .footage import Footage, Window

Result = TypeVar("Result")

WINDOWS_AT_ONCE = 8
SHORTLIST = 32  # windows that the graphs may read, or twice the moments asked for
NOT_THERE = "The event is probably not there: this scores below what the model calls a good match."


@dataclass
class Finding:
    """What the windows of one video have proposed so far. Each is filed under its first frame."""

    footage: Footage
    candidates: dict[int, Candidates] = field(default_factory=dict)  # in seconds of the whole video
    attention: dict[int, NDArray[np.float32]] = field(default_factory=dict)
    fits: dict[int, NDArray[np.float32]] = field(default_factory=dict)  # in a search, of every window

    def answer(self) -> Answer:
        """Return the moments with evidence for all the video's frames."""
        footage, attention = self.footage, None
        frames = footage.segments * footage.frames
        if self.attention:
            attention = np.zeros((frames, footage.read(0).features.shape[1]), dtype=np.float32)
            for first_frame, weights in reversed(self.attention.items()):  # the likeliest has the last word
                attention[first_frame : first_frame + footage.frames] = weights[:, : attention.shape[1]]
        merged = np.concatenate(list(self.candidates.values()))
        merged = merged[np.argsort(-merged[:, 2], kind="stable")]
        found = answer(str(footage.path), merged, attention, footage.duration_s, frames)
        return replace(found, curve=np.maximum(found.curve, self._unread_curve(frames)))

    def _unread_curve(self, frames: int) -> NDArray[np.float32]:
        """Return the fit of each frame that the graphs did not read, and 0 for the others."""
        curve, size = np.zeros(frames, dtype=np.float32), self.footage.frames
        for first_frame, fits in self.fits.items():
            part = curve[first_frame : first_frame + size]
            np.maximum(part, fits, out=part)
        for first_frame in self.candidates:
            curve[first_frame : first_frame + size] = 0
        return curve


class _Ranking:
    """Non-maximum suppression across windows, best moment first.

    A moment can only suppress candidates of its own window and the two beside it, so the work is linear.
    """

    def __init__(self, windows: Sequence[Window]) -> None:
        self._windows = windows
        self._left: dict[int, Candidates] = {}  # by window: its candidates that are still in the running
        self._kept: dict[int, list[NDArray[np.float32]]] = {}
        self._heap: list[tuple[float, int]] = []  # each window's best score, as it once was
        self.findings: dict[int, Finding] = {}  # by the `id` of their footage

    def _near(self, index: int) -> list[int]:
        near = range(max(index - 1, 0), min(index + 2, len(self._windows)))
        return [other for other in near if self._windows[other].footage is self._windows[index].footage]

    def _suppress(self, index: int, kept: NDArray[np.float32]) -> None:
        if index in self._left:
            self._left[index] = self._left[index][overlap(self._left[index], kept) <= SUPPRESSION_IOU]

    def add(self, index: int, proposal: Proposal) -> None:
        window = self._windows[index]
        candidates = self._left[index] = in_seconds(proposal.candidates, window.duration_s)
        candidates[:, :2] += window.start_s
        finding = self.findings.setdefault(id(window.footage), Finding(window.footage))
        finding.candidates[window.first_frame] = candidates
        if proposal.attention is not None:
            finding.attention[window.first_frame] = proposal.attention
        for other in self._near(index):
            for kept in self._kept.get(other, ()):
                self._suppress(index, kept)
        heapq.heappush(self._heap, (-float(candidates[0, 2]), index))

    def down_to(self, floor: float) -> Iterator[Moment]:
        """Yield the moments that are left and score `floor` or more."""
        while self._heap and -self._heap[0][0] >= floor:
            score, index = heapq.heappop(self._heap)
            left, footage = self._left[index], self._windows[index].footage
            if not len(left):
                continue
            best = left[0].copy()
            heapq.heappush(self._heap, (-float(best[2]), index))
            if best[2] == -score:
                self._left[index] = left[1:]
                self._kept.setdefault(index, []).append(best)
                for other in self._near(index):
                    self._suppress(other, best)
                start_s, end_s, score = best.tolist()
                yield Moment(str(footage.path), start_s, min(end_s, footage.duration_s), score)


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    """Files of imported objects may differ in K, the second axis. Ids are padded with -1."""
    if tensors[0].ndim < 2:
        return torch.stack(list(tensors))
    padding = 0 if tensors[0].is_floating_point() else -1
    by_box = [tensor.transpose(0, 1) for tensor in tensors]
    return pad_sequence(by_box, batch_first=True, padding_value=padding).transpose(1, 2).contiguous()


class Scan:
    """One sentence, as the model's text reads it."""

    def __init__(self, model: TrainedModel, sentence: Sentences) -> None:
        self._model = model
        self._sentence = SentenceBank(sentence, model.device)
        self._parts = MicroBatches.fitted(model.settings, model.shape, model.device, WINDOWS_AT_ONCE)

    def _batch(self, windows: Sequence[Window], located: bool) -> Batch:
        read = [window.read() for window in windows]
        frames = {name: _stacked([each[name] for each in read]).to(self._model.device) for name in read[0]}
        return self._sentence.batch(
            np.zeros(len(windows), dtype=np.int64),
            frames,
            np.arange(len(windows)),
            windows if located else (),
        )

    @torch.no_grad()
    def _apply(
        self, function: Callable[[Batch], list[Result]], windows: Sequence[Window], *, located: bool = True
    ) -> Iterator[Result]:
        """Yield what `function` says of each window. Unless `located`, it must find no moments."""

        def work(group: Sequence[Window], parts: list[slice]) -> list[Result]:
            return [result for part in parts for result in function(self._batch(group[part], located))]

        for start in range(0, len(windows), WINDOWS_AT_ONCE):
            group = windows[start : start + WINDOWS_AT_ONCE]
            yield from self._parts.run(len(group), partial(work, group))

    def _judged(self, moment: Moment, fit: float) -> Moment:
        calibration = self._model.calibration
        if calibration is None or calibration.accepts(fit):
            return moment
        return replace(moment, match=False, note=calibration.doubt or NOT_THERE)

    def locate(self, footage: Footage, top: int) -> tuple[list[Moment], list[Finding]]:
        """Return a video's best moments. A short video's scores are those of training's predictions."""
        if footage.segments > 1 and self._model.calibration:
            return self.search([footage], top, include_poor=True)
        windows = footage.windows()
        ranking, fits = _Ranking(windows), None
        for index, proposal in enumerate(
            self._apply(partial(propose, self._model.network, fits=True), windows)
        ):
            ranking.add(index, proposal)
            fits = proposal.fits
        moments = list(islice(ranking.down_to(-np.inf), min(top, sys.maxsize)))
        if fits is not None:
            spans = torch.tensor([[(moment.start, moment.end, 0) for moment in moments]]) / footage.duration_s
            moments = list(
                map(self._judged, moments, mean_fits(spans, torch.from_numpy(fits)[None])[0].tolist())
            )
        return moments, list(ranking.findings.values())

    def search(
        self, library: Sequence[Footage], top: int, include_poor: bool = False
    ) -> tuple[list[Moment], list[Finding]]:
        """Return the best moments of many videos, with scores that compare across them.

        The relevance head reads every window, and the graphs only those that could rank.
        """
        network, calibration = self._model.network, self._model.calibration
        if calibration is None:
            raise UserError(
                "This model has no relevance head, so it cannot search. Use one from a `train` run, without "
                "`model.relevance: none`."
            )
        if calibration.doubt and not include_poor:
            return [], []
        floor = 0 if include_poor else calibration.threshold
        windows = [window for footage in library for window in footage.windows()]
        fits = np.array(list(self._apply(partial(frame_fits, network), windows, located=False)))
        peaks = fits.max(axis=1)
        order = np.argsort(-peaks, kind="stable")[: min(max(SHORTLIST, 2 * top), int((peaks >= floor).sum()))]
        ranking = _Ranking(windows)
        moments: list[Moment] = []
        for start in range(0, len(order), WINDOWS_AT_ONCE):
            group, rest = order[start : start + WINDOWS_AT_ONCE].tolist(), order[start + WINDOWS_AT_ONCE :]
            proposals = self._apply(
                partial(propose, network, across_videos=True), [windows[i] for i in group]
            )
            for index, proposal in zip(group, proposals, strict=True):
                ranking.add(index, proposal)
            # No unread window can score above its peak, so what lies above the next peak is settled.
            settled = ranking.down_to(peaks[rest[0]] if len(rest) else floor)
            moments += islice(settled, min(top - len(moments), sys.maxsize))
            if len(moments) == top:
                break
        for window, row in zip(windows, fits, strict=True):
            if finding := ranking.findings.get(id(window.footage)):
                finding.fits[window.first_frame] = row
        return [self._judged(moment, moment.score) for moment in moments], list(ranking.findings.values())
