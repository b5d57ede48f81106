"""How well each frame fits a sentence, on one scale for all videos.

The other heads find the best moment in a video that is known to hold one, so their scores only rank within a
video. This one also learns from sentences of other videos. It branches off before the graphs, so that those
sentences cost little in training, and a search can afford to read every video with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..batch import Batch
from ..config import InputShape, ModelConfig
from ..fast.graphs import Graphs, repeat_rows
from ..layers import Dropout, linear, with_neighbours
from ..videos import Videos, box_mean

PICKS = 2  # things that one sentence can pick out of a frame
DILATIONS = (1, 2, 4)
DROPOUT = 0.1
MOTION_SCALE = 10  # a box moves by hundredths of the picture between frames

Encoded = tuple[Sequence[Graphs], Tensor]  # a member's graphs of each frame, and its sentence


def _centred_boxes(batch: Batch, videos: Videos) -> Tensor:
    if batch.boxes is None:
        return videos.features.new_zeros((*videos.mask.shape, 4))
    return 2 * batch.boxes.to(videos.features.dtype) - 1


@dataclass(frozen=True)
class Inputs:
    """What the head reads, at its own width W."""

    nodes: Tensor  # [V, T, K, W]
    sentence: Tensor  # [B, 2 W]
    logits: Tensor | None = None  # [B, T] to add to the head's own


class SharedInputs(nn.Module):
    """Reads the encoders' nodes and sentence.

    Centring takes from the nodes what tells videos apart, so a product of words and uncentred frame is added.
    """

    width = 32

    def __init__(self, config: ModelConfig, shape: InputShape) -> None:
        super().__init__()
        self.from_node = nn.Linear(config.width, self.width)
        self.from_sentence = nn.Linear(config.width, 2 * self.width)
        self.dropout = Dropout(config.feature_dropout or 0)
        self.from_frame = linear(shape.feature_width, self.width, bias=False)
        self.from_words = linear(shape.word_width, self.width, gain=0)

    def forward(self, batch: Batch, videos: Videos, encoded: Encoded) -> Inputs:
        objects, sentence = encoded
        nodes = sum((graphs.nodes for graphs in objects[1:]), objects[0].nodes)
        frames = self.from_frame(self.dropout(box_mean(videos.standardised, videos.mask)))
        words = functional.normalize(batch.words.to(videos.features.dtype).sum(1), dim=-1)
        asked = self.from_words(words) / 2
        logits = (repeat_rows(frames, batch.video_index) * asked[:, None]).sum(-1)
        return Inputs(self.from_node(nodes), self.from_sentence(sentence), logits)


class SeparateInputs(nn.Module):
    """Encodes boxes and words itself, so that every other weight is trained by the paper's loss alone."""

    width = 64

    def __init__(self, shape: InputShape) -> None:
        super().__init__()
        self.appearance = nn.Linear(shape.feature_width, self.width)
        self.place = nn.Linear(4, self.width)
        self.classes = nn.Embedding(max(shape.classes, 1) + 1, self.width)  # row 0 is for padding
        self.word_norm = nn.LayerNorm(shape.word_width)
        self.reader = nn.GRU(shape.word_width, self.width, batch_first=True)

    def forward(self, batch: Batch, videos: Videos) -> Inputs:
        ids = videos.mask.long() if batch.class_ids is None else batch.class_ids + 1
        nodes = self.appearance(videos.standardised) + self.place(_centred_boxes(batch, videos))
        words, counts = batch.words.to(videos.features.dtype), batch.word_counts[:, None]
        with torch.autocast(words.device.type, enabled=False):  # cuDNN's GRU would take float16
            states = self.reader(self.word_norm(words))[0]
        real = torch.arange(words.shape[1], device=words.device) < counts
        last = states.take_along_dim(counts[..., None] - 1, 1).squeeze(1)
        mean = (states * real[..., None]).sum(1) / counts
        return Inputs(nodes + self.classes(ids), torch.cat([last, mean], -1))


class RelevanceHead(nn.Module):
    """Picks objects out of each frame by the sentence, then looks at a few neighbouring frames."""

    def __init__(self, config: ModelConfig, shape: InputShape) -> None:
        super().__init__()
        self.shares_inputs = config.relevance == "shared"
        self.inputs = SharedInputs(config, shape) if self.shares_inputs else SeparateInputs(shape)
        width = self.inputs.width
        self.node_norm = nn.LayerNorm(width)
        self.sentence_norm = nn.LayerNorm(2 * width)
        self.keys = nn.Linear(2 * width, PICKS * width)
        self.join = nn.Linear(PICKS * (width + 8), width)
        self.conditions = nn.ModuleList(nn.Linear(2 * width, 2 * width) for _ in DILATIONS)
        self.context = nn.ModuleList(nn.Linear(3 * width, width) for _ in DILATIONS)
        self.dropout = Dropout(DROPOUT)
        self.fit = nn.Linear(width, 1)
        self.trust = nn.Parameter(torch.ones(1)) if shape.similarity else None  # in the encoder's similarity

    def forward(self, batch: Batch, videos: Videos, encoded: Encoded | None) -> Tensor:
        """Return a logit for each sentence and frame, [B, T]. Only shared inputs read what is `encoded`."""
        inputs: Inputs = (
            self.inputs(batch, videos, encoded) if self.shares_inputs else self.inputs(batch, videos)
        )
        sentence = self.sentence_norm(inputs.sentence)
        frames = self.dropout(self.join(self._pick(batch, videos, self.node_norm(inputs.nodes), sentence)))
        for condition, context, dilation in zip(self.conditions, self.context, DILATIONS, strict=True):
            scale, shift = condition(sentence)[:, None].chunk(2, -1)
            frames = frames + context(
                with_neighbours(functional.gelu(frames * (1 + scale) + shift), dilation)
            )
        logits: Tensor = self.fit(functional.gelu(frames)).squeeze(-1).to(videos.features.dtype)
        if inputs.logits is not None:
            logits = logits + inputs.logits
        if self.trust is not None and batch.similarity is not None:
            logits = logits + self.trust * batch.similarity
        return logits

    def _pick(self, batch: Batch, videos: Videos, nodes: Tensor, sentence: Tensor) -> Tensor:
        """Return [B, T, PICKS (W + 8)]: what each pick finds in each frame, where, and how it moves."""
        owners = batch.video_index
        nodes = repeat_rows(nodes, owners)  # [B, T, K, W]
        keys = self.keys(sentence).unflatten(-1, (PICKS, -1)) / nodes.shape[-1] ** 0.5
        scores = (nodes.flatten(1, 2) @ keys.mT).unflatten(1, nodes.shape[1:3]).mT  # [B, T, PICKS, K]
        scores = scores.masked_fill(~videos.mask[owners, :, None], -torch.inf)
        # A further score of 0 stands for "none of these", so that a missing object pools to nothing.
        weights = functional.pad(scores, (0, 1)).softmax(-1)[..., :-1]
        boxes = _centred_boxes(batch, videos)[owners]
        with torch.autocast(weights.device.type, enabled=False):  # half precision would lose the motion
            places = weights.to(boxes.dtype) @ boxes  # [B, T, PICKS, 4]
        motion = torch.tanh(MOTION_SCALE * torch.gradient(places, dim=1)[0])
        return torch.cat([weights @ nodes, places, motion], dim=-1).flatten(2)


def mean_fits(candidates: Tensor, fits: Tensor) -> Tensor:
    """Average the frames' `fits` [B, T] inside each of the `candidates` [B, n, 3], giving [B, n]."""
    edges = torch.linspace(0, 1, fits.shape[1] + 1, device=fits.device)
    starts, ends, _ = candidates.split(1, dim=-1)
    covered = (torch.minimum(ends, edges[1:]) - torch.maximum(starts, edges[:-1])).clamp_min(0)  # [B, n, T]
    return (covered @ fits[..., None]).squeeze(-1) / covered.sum(-1).clamp_min(torch.finfo(fits.dtype).tiny)


def rescore(candidates: Tensor, fits: Tensor) -> Tensor:
    """Give candidates [B, n, 3] scores that compare across videos, and sort them by those.

    A score is the mean fit inside the candidate, times how near its own score is to the video's best. So it
    is never above the largest fit.
    """
    own = candidates[..., 2]
    scores = mean_fits(candidates, fits) * own / own[:, :1].clamp_min(torch.finfo(own.dtype).tiny)
    rescored = torch.cat([candidates[..., :2], scores[..., None]], -1)
    return rescored.take_along_dim(scores.argsort(dim=1, descending=True, stable=True)[..., None], dim=1)
