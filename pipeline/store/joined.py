"""The stores of a run's extractors, read together by a video's key."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..records import Features, Video, VideoFeatures
from .store import Store
from .stretches import Stretches, piece_keys, with_frame_vectors

_BESIDE = "+"


def entry_keys(video: Video, store: Store) -> list[str]:
    """Return a video's keys in a store: its pieces, or one for each folder of imported features."""
    return (
        piece_keys(video.key, video.duration_s) if store.recipe.encoder else joined_key(video).split(_BESIDE)
    )


def joined_key(video: Video) -> str:
    return _BESIDE.join([video.key, *(part.key for part in video.beside)])


class JoinedStore:
    def __init__(self, stores: Sequence[Store], frames: int) -> None:
        self.stores, self._frames = stores, frames
        # A run has at most one of each: the detector's or the imported features, and the encoder's.
        self.sampled = next((store for store in stores if not store.recipe.encoder), None)
        self.encoded = next((store for store in stores if store.recipe.encoder), None)

    def holds(self, video: Video) -> bool:
        """Whether every store has packed the video."""
        return all(store.place(key) for store in self.stores for key in entry_keys(video, store))

    def failure(self, video: Video) -> str | None:
        """Return why the video could not be extracted."""
        reasons = (
            store.failure(video.key) for store in self.stores if not store.place(entry_keys(video, store)[-1])
        )
        return next(filter(None, reasons), None)

    def read(self, key: str) -> VideoFeatures:
        """Return the features under a `joined_key`, side by side."""
        parts = [self.sampled.read(part) for part in key.split(_BESIDE)] if self.sampled else []
        if self.encoded:
            stretches = Stretches.read(self.encoded, key)
            edges_s = np.linspace(0, stretches.edges_s[-1], self._frames + 1)
            return with_frame_vectors(parts[0] if parts else None, stretches, edges_s, float(edges_s[-1]))
        if len(parts) == 1:
            return parts[0]
        return replace(parts[0], features=np.concatenate([part.features for part in parts], axis=-1))


def pieces_of(features: Features) -> Store:
    """Return the encoder's store, of a run that has one."""
    assert isinstance(features, JoinedStore) and features.encoded
    return features.encoded
