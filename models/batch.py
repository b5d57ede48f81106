"""What a network is given."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """B sentences about V videos. Every video has T frames; each may serve any number of sentences."""

    features: Tensor  # [V, T, K, F] as stored (float16) or any float type; K is 1 for imported features
    words: Tensor  # [B, N, E] word vectors, zero past each sentence's end
    word_counts: Tensor  # [B] int64, at least 1
    video_index: Tensor  # [B] int64 in 0..V-1
    # The rest is None for imported features.
    boxes: Tensor | None = None  # [V, T, K, 4] corners, as fractions of the frame
    class_ids: Tensor | None = None  # [V, T, K] int64; -1 marks padding
    attr_ids: Tensor | None = None  # [V, T, K] int64; -1 where there is none
    durations_s: Tensor | None = None  # [V] float32, the seconds that each video's T frames cover
