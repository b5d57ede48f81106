"""Stored videos and encoded sentences as a network's input. Training and inference both come through here."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...models.batch import Batch
from ...models.heads.spans import span_grid
from ..records import VideoFeatures
from ..text.protocol import Sentences
from .guesses import GUESSES, guess, span_scores
from .untrained import SCORE_SPREAD, SENTENCE_POINT, sentence_target

VideoTensors = dict[str, Tensor]  # the fields of a Batch that describe videos


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copy a small array to the device without waiting for the work that is queued there."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(device, non_blocking=True)


def frames_of(video: VideoFeatures, duration_s: float) -> VideoTensors:
    """Return one video's tensors, with no V axis. Its T frames cover `duration_s`."""
    frames = {"features": torch.from_numpy(video.features), "durations_s": torch.tensor(float(duration_s))}
    if video.frame_vectors is not None:
        frames["frame_vectors"] = torch.from_numpy(video.frame_vectors)
    if video.objects:
        frames["boxes"] = torch.from_numpy(video.objects.boxes)
        frames["class_ids"] = torch.from_numpy(video.objects.class_ids.astype(np.int64))
        frames["attr_ids"] = torch.from_numpy(video.objects.attr_ids.astype(np.int64))
    return frames


class SentenceBank:
    """Sentences as rows of a word table. Only the rows that they use go to the device."""

    def __init__(self, sentences: Sentences, device: torch.device, max_words: int | None = None) -> None:
        rows = [sentence[:max_words] for sentence in sentences.rows]
        used = sorted({row for sentence in rows for row in sentence})
        ids = {row: position for position, row in enumerate(used, start=1)}  # 0 pads
        self.ids = [tuple(ids[row] for row in sentence) or (0,) for sentence in rows]
        self.read = sentences
        self._vectors = upload(np.pad(sentences.table[used].astype(np.float32), ((1, 0), (0, 0))), device)
        self._beside, self._captions = (
            None if each is None else upload(each, device) for each in (sentences.beside, sentences.captions)
        )
        self._guesses: dict[tuple[Hashable, int], NDArray[np.float32]] = {}
        self._spans: Tensor | None = None

    def batch(
        self,
        sentences: NDArray[np.int64],
        frames: VideoTensors,
        video_index: NDArray[np.int64],
        asked: Sequence[Hashable],
    ) -> Batch:
        """Pair the given sentences with videos that are already on the device.

        The first sentences are those whose moments are wanted, and `asked` has a name for the video of each.
        """
        counts = np.array([len(self.ids[sentence]) for sentence in sentences], dtype=np.int64)
        ids = np.zeros((len(counts), counts.max()), dtype=np.int64)
        for row, sentence, count in zip(ids, sentences, counts, strict=True):
            row[:count] = self.ids[sentence]
        device = self._vectors.device
        batch = Batch(
            words=self._vectors[upload(ids, device)],
            word_counts=upload(counts, device),
            video_index=upload(video_index, device),
            sentence_vectors=None if self._beside is None else self._beside[upload(sentences, device)],
            **frames,
        )
        return batch if self._captions is None else self._with_label_free(batch, sentences, asked)

    def _with_label_free(
        self, batch: Batch, sentences: NDArray[np.int64], asked: Sequence[Hashable]
    ) -> Batch:
        assert self._captions is not None and self.read.captions is not None
        device, threshold = self._captions.device, self.read.match_cosine
        vectors = (batch.features[:, :, 0] if batch.frame_vectors is None else batch.frame_vectors).float()
        with torch.autocast(device.type, enabled=False):
            cosines = (vectors[batch.video_index] @ self._captions[upload(sentences, device), :, None])[
                ..., 0
            ]
        pairs = list(zip(asked, sentences.tolist(), strict=False))
        guesses = np.zeros((len(sentences), GUESSES, 3), np.float32)
        for row, pair, video in zip(guesses, pairs, batch.video_index, strict=False):
            if pair not in self._guesses:  # the only wait for the device, once for each pair
                target = sentence_target(self.read.captions[pair[1]], threshold)
                self._guesses[pair] = guess(
                    vectors[video].cpu().numpy(), batch.durations_s[video].item(), target
                )
            row[:] = self._guesses[pair]
        if self._spans is None:
            self._spans = span_grid(vectors.shape[1]).to(device)
        return replace(
            batch,
            similarity=(cosines - threshold) / (SENTENCE_POINT * SCORE_SPREAD),
            span_scores=span_scores(upload(guesses, device), self._spans),
        )
