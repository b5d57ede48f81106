"""The `training` section of the settings."""

import math
from typing import Annotated, Literal

from pydantic import Field

from .base import Count, Location, Section

# Raise this when a change to the networks or to training should make users' models train again.
TRAINING_VERSION = 2
# When `epochs` is unset. A small dataset is read more often, so that it gets enough optimiser steps.
FEWEST_EPOCHS, ENOUGH_STEPS, MOST_EPOCHS = 10, 200, 100


class TrainingSettings(Section):
    """The defaults are the `paper` preset's."""

    epochs: Count | None = 60  # None suits the number of queries
    seed: Annotated[int, Field(ge=0)] = 0
    init_from: Location | None = None  # a model folder whose weights training starts from
    batch_size: Count = 64  # queries in one optimiser step, over all devices
    queries_per_video: Count = 8  # how many of a video's queries are batched together to share its work
    learning_rate: Annotated[float, Field(gt=0)] = 4e-4
    weight_decay: Annotated[float, Field(ge=0)] = 1e-8  # decoupled; for matrices, not biases and norms
    warmup_steps: Annotated[int, Field(ge=0)] = 300  # at most a fifth of all steps
    schedule: Literal["inverse_sqrt", "cosine"] = "inverse_sqrt"
    clip_norm: Annotated[float, Field(gt=0)] | None = None
    average_decay: Annotated[float, Field(ge=0, lt=1)] = 0  # of a moving average of the weights; 0 is none
    keep: Literal["best", "last"] = "best"  # the epoch that is best on validation, or the last
    max_words: Count = 20  # of a training sentence. Validation, test and `locate` read every word
    device: Literal["auto", "cpu", "cuda"] = "auto"
    devices: Count = 1  # GPUs of one machine, or processes on a CPU
    mixed_precision: bool = True  # on CUDA only
    cuda_graphs: bool = False  # replay each step as one launch, if the videos fit on the GPU
    micro_batch_size: Count | None = None  # queries in memory at once. Unset, it is fitted to the device

    def epochs_for(self, queries: int) -> int:
        enough = math.ceil(ENOUGH_STEPS / math.ceil(queries / self.batch_size))
        return self.epochs or min(max(enough, FEWEST_EPOCHS), MOST_EPOCHS)
