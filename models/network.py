"""HVSARN: encoders, the hierarchy of graphs, and heads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .batch import Batch
from .fast.graphs import Graphs
from .heads.base import Head
from .heads.relevance import RelevanceHead
from .hierarchy import Hierarchy
from .layers import normed
from .pooling import Frames
from .videos import Preparation, Videos


@dataclass(frozen=True)
class Prediction:
    """What a network says about B sentences."""

    outputs: tuple[Any, ...]  # each member's, in its head's own form: for Network.loss and Network.candidates
    attention: Tensor | None  # [B, T, K], 0 in padding; None without objects
    relevance: Tensor | None = None  # [B, T] logits, if they were asked for


class Member(nn.Module):
    """One whole network, but for the relevance head. Two hierarchies run side by side on the same objects."""

    def __init__(
        self,
        query: nn.Module,
        from_sentence: nn.Module | None,
        encoder: nn.Module,
        hierarchies: Sequence[Hierarchy],
        head: Head[Any],
    ) -> None:
        super().__init__()
        self.query = query
        self.from_sentence = from_sentence
        self.encoder = encoder
        self.hierarchies = nn.ModuleList(hierarchies)
        self.head = head

    def encode(self, batch: Batch, videos: Videos) -> tuple[Sequence[Graphs], Tensor]:
        """Section 2.1: return each frame's graphs, and the sentence."""
        sentence = self.query(batch.words, batch.word_counts)
        if self.from_sentence is not None and batch.sentence_vectors is not None:
            sentence = sentence + self.from_sentence(normed(batch.sentence_vectors.to(videos.features.dtype)))
        return self.encoder(batch, videos), sentence

    def forward(
        self, batch: Batch, videos: Videos, objects: Sequence[Graphs], sentence: Tensor
    ) -> tuple[Any, Tensor | None]:
        """Sections 2.2 to 2.4: return the head's output, and the attention over boxes."""
        first, *others = (hierarchy(objects, sentence, batch, videos) for hierarchy in self.hierarchies)
        frames: Frames = replace(first, streams=sum((each.streams for each in others), first.streams))
        return self.head(frames, sentence, batch), frames.attention


def _trimmed(batch: Batch) -> Batch:
    """Drop the last boxes where they only pad. A GPU would have to be waited for."""
    if batch.class_ids is None or not batch.class_ids.is_cpu:
        return batch
    used = (batch.class_ids >= 0).flatten(0, 1).any(0).nonzero()
    count = int(used.max()) + 1 if len(used) else 1
    names = ("features", "boxes", "class_ids", "attr_ids")
    return replace(batch, **{n: part[:, :, :count] for n in names if (part := getattr(batch, n)) is not None})


class Network(nn.Module):
    """Members that learn apart and meet in `candidates`, and a relevance head on the first of them."""

    def __init__(
        self, frames: int, prepare: Preparation, members: Sequence[Member], relevance: RelevanceHead | None
    ) -> None:
        super().__init__()
        self.frames = frames
        self.prepare = prepare
        self.members = nn.ModuleList(members)
        self.relevance = relevance
        self._members = tuple(members)  # the same, with their type

    def set_feature_statistics(self, mean: Tensor, std: Tensor) -> None:
        """Standardise features by these [F] from now on. The state dict keeps them."""
        self.prepare.standardise.fit(mean, std)

    def _checked(self, batch: Batch) -> Batch:
        if batch.features.shape[1] != self.frames:
            raise ValueError(
                f"this network takes {self.frames} frames a video, not {batch.features.shape[1]}"
            )
        return _trimmed(batch)

    def relevance_alone(self, batch: Batch) -> Tensor:
        """Return a Prediction's `relevance`, working out only what that head reads."""
        assert self.relevance is not None
        batch = self._checked(batch)
        videos = self.prepare(batch, for_relevance=True)
        encoded = self._members[0].encode(batch, videos) if self.relevance.shares_inputs else None
        logits: Tensor = self.relevance(batch, videos, encoded)
        return logits

    def forward(self, batch: Batch, located: int | None = None, *, relevance: bool = False) -> Prediction:
        """Find the moments of the first `located` sentences, by default all. `relevance` is of every one."""
        boxes, batch = batch.features.shape[2], self._checked(batch)
        videos, own = self.prepare(batch), batch if located is None else batch.first(located)
        logits, answers = None, []
        for number, member in enumerate(self._members):
            if number == 0 and relevance and self.relevance is not None:
                objects, sentence = member.encode(batch, videos)
                logits = self.relevance(batch, videos, (objects, sentence))
                objects, sentence = [graphs.first(located) for graphs in objects], sentence[:located]
            else:
                objects, sentence = member.encode(own, videos)
            answers.append(member(own, videos, objects, sentence))
        weights = [attention for _, attention in answers if attention is not None]
        attention = (
            functional.pad(torch.stack(weights).mean(0), (0, boxes - videos.mask.shape[2]))
            if weights
            else None
        )
        return Prediction(tuple(output for output, _ in answers), attention, logits)

    def loss(self, prediction: Prediction, spans: Tensor) -> Tensor:
        """Return the mean loss of the queries, whose true `spans` [B, 2] are fractions of the video."""
        pairs = zip(self._members, prediction.outputs, strict=True)
        return torch.stack([member.head.loss(output, spans) for member, output in pairs]).mean()

    def candidates(self, prediction: Prediction, count: int) -> Tensor:
        """Return up to `count` moments a query, best first: [B, n, 3] of start, end and score, in 0..1."""
        return self._members[0].head.candidates(prediction.outputs, count)
