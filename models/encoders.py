"""Section 2.1's video encoder: features, boxes and labels become the nodes of each frame's graphs."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .batch import Batch
from .config import InputShape, ModelConfig
from .fast.graphs import Edges, Graphs
from .geometry import MOTION_WIDTH
from .layers import Dropout, FeatureDropout, bumps, linear
from .videos import Videos

LABEL_GAIN = 3  # word vectors are short beside standardised features
BOX_BUMPS = 5  # for each corner's coordinate


@dataclass(frozen=True)
class LabelVectors:
    """The fastText vectors of a detector's names. None is zeros, for a state dict to fill."""

    classes: Tensor | None = None
    attributes: Tensor | None = None


class LabelEncoder(nn.Module):
    """Projects the whole table of label vectors once, then looks rows up. An id of -1 gives zeros."""

    vectors: Tensor

    def __init__(self, count: int, label_width: int, width: int, vectors: Tensor | None, gain: float) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(count, label_width))
        if vectors is not None:
            self.vectors.copy_(vectors)
        self.project = linear(label_width, width, gain=gain, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        return functional.embedding(ids + 1, functional.pad(self.project(self.vectors), (0, 0, 1, 0)))


class FeatureEncoder(nn.Module):
    """Frame features have no objects or labels: each frame's graph is one visual node."""

    def __init__(self, config: ModelConfig, shape: InputShape) -> None:
        super().__init__()
        product = config.readout == "product"  # its nodes have no bias, and no dropout but the features'
        self.features = nn.Linear(shape.feature_width, config.width, bias=not product)
        self.feature_dropout = FeatureDropout(config.feature_dropout or 0)
        self.dropout = Dropout(0 if product else config.dropout)

    def _project(self, videos: Videos) -> Tensor:
        nodes: Tensor = self.features(self.feature_dropout(videos.features))
        return nodes

    def forward(self, batch: Batch, videos: Videos) -> tuple[Graphs, ...]:
        return (Graphs(self.dropout(self._project(videos)), videos.mask, batch.video_index),)


class ObjectEncoder(FeatureEncoder):
    """Makes each frame's visual and semantic graph, once a video however many sentences it has."""

    def __init__(self, config: ModelConfig, shape: InputShape, labels: LabelVectors) -> None:
        super().__init__(config, shape)
        width = config.width
        # A product with bare coordinates could ask for the left or the right, but not for the middle.
        self.bumps = config.readout == "product"
        self.boxes = nn.Linear(4 * BOX_BUMPS if self.bumps else 4, width, bias=False)
        self.motion = nn.Linear(MOTION_WIDTH, width, bias=False) if config.relative_edges else None
        gain = 1 if self.bumps else LABEL_GAIN
        self.classes = LabelEncoder(shape.classes, shape.label_width, width, labels.classes, gain)
        self.attributes = (
            LabelEncoder(shape.attributes, shape.label_width, width, labels.attributes, gain)
            if shape.attributes
            else None
        )

    def forward(self, batch: Batch, videos: Videos) -> tuple[Graphs, ...]:
        if batch.boxes is None or batch.class_ids is None:
            raise ValueError("this network was built for detected objects, and the batch has none")
        places = batch.boxes.to(videos.features.dtype)
        if self.bumps:
            places = bumps(places, 0, 1, BOX_BUMPS)
            places = 3 * (places - places.mean(-1, keepdim=True)).flatten(-2)
        visual = self._project(videos) + self.boxes(places)
        semantic = self.classes(batch.class_ids)
        if self.attributes is not None and batch.attr_ids is not None:
            semantic = semantic + self.attributes(batch.attr_ids)
        if self.motion is not None:  # an edge says little unless it knows what its two ends are
            visual = visual + self.motion(videos.motion) + semantic
        owners = batch.video_index
        edges = None if videos.object_relations is None else Edges(videos.object_relations, owners)
        return tuple(
            Graphs(self.dropout(nodes), videos.mask, owners, edges=edges) for nodes in (visual, semantic)
        )


def position_code(frames: int, width: int) -> Tensor:
    """Return [T, D] sines and cosines of time, from half a turn a video to half a turn a frame."""
    time = (torch.arange(frames) + 0.5) / frames
    angles = math.pi * time[:, None] * frames ** torch.linspace(0, 1, width // 2)
    return torch.cat([angles.sin(), angles.cos()], -1)
