"""What the workflow asks of anything that turns a video into features. Each has a store of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ..records import Download, LabelNames, Video
from ..store.recipe import Recipe

if TYPE_CHECKING:
    from ..store.store import Store
    from .extraction import Work

USUAL_RATE = 30  # frames a second


@dataclass(frozen=True)
class Cost:
    flops: float  # of a plain matrix product that takes as long
    disk_bytes: int
    decoded_pixels: float = 0
    bfloat16: bool = False  # whether the network runs in that on a CPU that has it


class Extractor(Protocol):
    """Only `check` and the work may load a network."""

    def downloads(self, *, labels: bool) -> list[Download]:
        """Return the published files that extraction needs, or with `labels` those that label names need."""

    def files(self, *, labels: bool) -> dict[str, Path]:
        """Return the user's own files for the same, by their settings' keys."""

    def recipe(self, videos: Sequence[Video]) -> Recipe | None:
        """Return what names its store, or None while its weights are yet to be downloaded."""

    @property
    def has_objects(self) -> bool: ...

    def label_names(self) -> LabelNames:
        """Return the names of its objects' classes and attributes."""

    def cost(self, videos: Sequence[Video]) -> Cost: ...

    def check(self) -> None:
        """Raise what extraction would raise for bad weights."""

    def check_name(self) -> None:
        """Refuse a name or folder that holds another kind of model, without downloading any weights."""


class VideoExtractor(Extractor, Protocol):
    def work(self, store: Store) -> Work:
        """Return its part in the one decoding pass that fills all of a run's stores."""
