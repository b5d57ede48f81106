"""Everything about a batch's videos that needs no weights. It is worked out once, for all members."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import geometry
from .batch import Batch
from .config import InputShape, ModelConfig

SPREAD_FLOOR = 0.1  # of the mean standard deviation


@dataclass(frozen=True)
class Videos:
    """V videos, ready to be encoded. A part that the settings or the data leave out is None."""

    standardised: Tensor  # [V, T, K, F]
    features: Tensor  # the same, after any centring
    mask: Tensor  # [V, T, K] False for padding
    frame_vectors: Tensor | None = None  # [V, T, 1, any width], centred
    changes: Tensor | None = None  # [V, T, change_width(T)]
    motion: Tensor | None = None  # [V, T, K, MOTION_WIDTH]
    object_relations: Tensor | None = None  # [R, V, T, K, K]
    frame_relations: Tensor | None = None  # [R, V, 1, T, T]


class Standardiser(nn.Module):
    """Centres and scales each feature channel, before any half-precision rounding."""

    mean: Tensor
    std: Tensor

    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_width))
        self.register_buffer("std", torch.ones(feature_width))

    def fit(self, mean: Tensor, std: Tensor) -> None:
        """Keep the statistics. The floor stops a channel that was silent in training from exploding later."""
        self.mean.copy_(mean)
        self.std.copy_(std.clamp_min(SPREAD_FLOOR * float(std.mean()) or 1.0))

    def forward(self, features: Tensor) -> Tensor:
        return features.to(self.mean.dtype, copy=True).sub_(self.mean).div_(self.std)


def video_mean(features: Tensor, mask: Tensor) -> Tensor:
    """Average [V, T, K, F] over each video's real boxes, giving [V, 1, 1, F]."""
    share = mask.flatten(1).to(features.dtype)
    return ((share / share.sum(1, keepdim=True).clamp_min(1))[:, None] @ features.flatten(1, 2))[:, None]


def centred(features: Tensor, mask: Tensor) -> Tensor:
    """Take each video's own mean from its features [V, T, K, F], and scale what is left to unit size."""
    features = features - video_mean(features, mask)
    variance = video_mean(features.norm(dim=-1, keepdim=True).square(), mask)
    return features.mul_(torch.rsqrt(variance / features.shape[-1] + 1e-4))


def box_mean(features: Tensor, mask: Tensor) -> Tensor:
    """Average [V, T, K, F] over each frame's real boxes: zeros for a frame with none."""
    shares = mask.to(features.dtype) / mask.sum(-1, keepdim=True).clamp_min(1)
    return (features * shares[..., None]).sum(2)


def lags(frames: int) -> list[int]:
    """Return 1, 2, 4 and so on, up to a quarter of the video."""
    return [1 << power for power in range(max(1, (frames // 4).bit_length()))]


def change_width(frames: int) -> int:
    return len(lags(frames)) + 3


def frame_cosines(frames: Tensor) -> Tensor:
    """Compare every two frames: [V, T, F] to [V, T, T]."""
    units = functional.normalize(frames, dim=-1, eps=1e-3)
    return units @ units.mT


def self_similarity(frames: Tensor, cosines: Tensor) -> Tensor:
    """Describe how a video [V, T, F] changes, whatever it shows, in `change_width(T)` channels a frame.

    They are the cosine across each lag, the cosine with the first and the last frame, and the frame's length.
    """
    lengths = frames.norm(dim=-1)
    across = [
        functional.pad(cosines.diagonal(lag, 1, 2), (lag - lag // 2, lag // 2), value=0.5)
        for lag in lags(frames.shape[1])
    ]
    unusual = lengths / lengths.mean(1, keepdim=True).clamp_min(1e-3) - 1
    return 2 * torch.stack([*across, cosines[..., 0], cosines[..., -1], unusual], -1)


class Preparation(nn.Module):
    """Turns a Batch into Videos. It ignores autocast."""

    def __init__(self, config: ModelConfig, shape: InputShape) -> None:
        super().__init__()
        self.config = config
        self.standardise = Standardiser(shape.feature_width)

    def forward(self, batch: Batch, *, for_relevance: bool = False) -> Videos:
        """`for_relevance` leaves out what the relevance head does not need."""
        config, dtype, graphs = self.config, self.standardise.mean.dtype, not for_relevance
        with torch.autocast(batch.features.device.type, enabled=False):
            standardised = self.standardise(batch.features)
            everything = torch.ones_like(standardised[..., 0], dtype=torch.bool)
            mask = everything if batch.class_ids is None else batch.class_ids >= 0
            if for_relevance and config.relevance == "separate":
                return Videos(standardised, standardised, mask)
            features = centred(standardised, mask) if config.centre_videos else standardised
            looks = scene = changes = motion = object_relations = frame_relations = None
            if batch.frame_vectors is not None:
                vectors = batch.frame_vectors.to(dtype).unsqueeze(2)
                vectors = (
                    vectors * vectors.shape[-1] ** 0.5 / vectors.norm(dim=-1, keepdim=True).clamp_min(1e-6)
                )
                vectors = centred(vectors, everything[..., :1])
                looks, scene = vectors.squeeze(2), vectors
            if graphs and (config.self_similarity or config.relative_edges):
                looks = box_mean(features, mask) if looks is None else looks
                cosines = frame_cosines(looks)
                changes = self_similarity(looks, cosines) if config.self_similarity else None
                frame_relations = geometry.frame_relations(cosines) if config.relative_edges else None
            if config.relative_edges and batch.boxes is not None and batch.class_ids is not None:
                boxes = batch.boxes.to(dtype)
                velocity = geometry.velocities(boxes, batch.class_ids, batch.durations_s.to(dtype))
                motion = geometry.motion(velocity)
                object_relations = geometry.object_relations(boxes, velocity) if graphs else None
        return Videos(standardised, features, mask, scene, changes, motion, object_relations, frame_relations)
