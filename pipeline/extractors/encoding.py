"""The extractor of whole frames: an image-text model's vector for each second that shows something new."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UserError
from ..pretrained import Wanted
from ..records import Download, LabelNames, Video
from ..settings.schema import Settings
from ..store.recipe import Recipe
from .protocol import USUAL_RATE, Cost

if TYPE_CHECKING:
    from ..store.store import Store
    from .extraction import Work

# Of a base-sized model, which stands for any until its weights are here.
FLOPS_A_FRAME, VECTOR_BYTES = 35e9, 2 * 768
ENCODED_SHARE = 0.9  # of a frame a second, in usual footage


def wanted_sentences(settings: Settings) -> Wanted | None:
    name = settings.vectors.sentences
    return Wanted(name, "vectors.sentences", settings.downloads, text_only=True) if name else None


def wanted_encoder(settings: Settings) -> Wanted:
    return Wanted(settings.encoder.weights or settings.encoder.name, "encoder.weights", settings.downloads)


@dataclass(frozen=True)
class Encoding:
    settings: Settings
    has_objects = False

    @property
    def _wanted(self) -> Wanted:
        return wanted_encoder(self.settings)

    def downloads(self, *, labels: bool) -> list[Download]:
        return self._wanted.downloads()

    def files(self, *, labels: bool) -> dict[str, Path]:
        return self._wanted.files()

    def check_name(self) -> None:
        self._wanted.check()

    def recipe(self, videos: Sequence[Video]) -> Recipe | None:
        from .frames.encoder import encoder_recipe

        return (
            encoder_recipe(self._wanted.open(), self.settings.store) if self._wanted.path.exists() else None
        )

    def label_names(self) -> LabelNames:
        return LabelNames((), ())

    def cost(self, videos: Sequence[Video]) -> Cost:
        frames, flops = ENCODED_SHARE * sum(video.duration_s for video in videos), FLOPS_A_FRAME
        if self._wanted.path.exists():
            flops = self._wanted.open().flops_per_picture
        pixels = sum(USUAL_RATE * video.duration_s * math.prod(video.shape) for video in videos)
        return Cost(frames * flops, int(frames * VECTOR_BYTES), pixels, bfloat16=True)

    def check(self) -> None:
        import torch

        from .frames.tower import ImageTower

        ImageTower(self._wanted.open(), torch.device("cpu"))

    def work(self, store: Store) -> Work:
        from .frames.encoder import FrameEncoder

        if self.recipe(()) != store.recipe:
            raise UserError("The encoder's weights changed during the run. Run the command again.")
        return FrameEncoder(self._wanted.open(), store)
