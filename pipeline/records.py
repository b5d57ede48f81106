"""The records that pass between stages. Importing them loads no numerical library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Download:
    """A published file, or Hugging Face repository, that is fetched once."""

    name: str  # its path inside the downloads folder
    urls: tuple[str, ...] = ()  # tried in order
    sha256: str | None = None
    hub_repo: str | None = None  # if set, `name` becomes a link to the repository's snapshot
    hub_fallback: str | None = None  # a file of weights to take if the repository has no safetensors
    setting: str = ""  # the key that takes a local path instead, for error messages


@dataclass(frozen=True)
class Query:
    """A sentence and the moments that it describes."""

    qid: int | str
    video: str
    text: str
    windows_s: tuple[tuple[float, float], ...]
    duration_s: float | None = None  # of the video


@dataclass(frozen=True)
class Split:
    """The queries of train, val or test. Each has a duration, unless its video is missing."""

    queries: tuple[Query, ...]
    keys: Mapping[str, str]  # video -> its entry in the store; missing and damaged videos are absent


@dataclass(frozen=True)
class Video:
    """A usable video, or the file of features that stands for one."""

    path: str
    key: str  # in the store
    duration_s: float
    content: str  # equal for two copies, whatever their containers
    shape: tuple[int, ...]  # a picture's height and width, or the features' steps, K and F
    member: str | None = None  # its name inside an HDF5 file of features
    beside: tuple[Video, ...] = ()  # its files in the other folders of features


@dataclass(frozen=True)
class Objects:
    """What a detector says about the K boxes of each frame, best first."""

    boxes: NDArray[np.float32]  # [T, K, 4] corners, as fractions of the displayed frame
    class_ids: NDArray[np.int16]  # [T, K]; -1 pads a frame that has fewer than K boxes
    class_probs: NDArray[np.float32]  # [T, K]
    attr_ids: NDArray[np.int16]  # [T, K]; -1 in padding, and from a detector without attributes
    attr_probs: NDArray[np.float32]  # [T, K]


@dataclass(frozen=True)
class VideoFeatures:
    """One entry of the store: T frames of a video."""

    duration_s: float  # of the whole video
    times_s: NDArray[np.float64]  # [T]
    features: NDArray[np.float16]  # [T, K, F]; K is 1 for imported features
    objects: Objects | None = None  # None without a detector
    frame_vectors: NDArray[np.float16] | None = None  # [T, D] an encoder's, joined to objects when read


class Features(Protocol):
    """One store, or several that are read together."""

    def read(self, key: str) -> VideoFeatures: ...


@dataclass(frozen=True)
class LabelNames:
    """A detector's names, by id. One name may hold comma-separated aliases."""

    objects: tuple[str, ...]
    attributes: tuple[str, ...]  # empty for a detector without attributes


WEAK_MATCH = "A weak match: footage without the event often scores as high, so check it."


@dataclass(frozen=True)
class Moment:
    """A stretch of a video that may fit a sentence."""

    video: str
    start: float  # seconds
    end: float
    score: float
    match: bool = True  # False where the event is probably not there
    ignored_words: tuple[str, ...] = ()  # of the sentence, which the model could not read
    note: str = ""  # what else to know before trusting it

    @property
    def verdict(self) -> str:
        return "poor" if not self.match else "weak" if WEAK_MATCH in self.note else "good"


class Moments(list[Moment]):
    """Moments, best first, with all that a command says beside them."""

    def __init__(
        self,
        moments: Iterable[Moment] = (),
        notes: Iterable[str] = (),
        unreadable: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(moments)
        self.notes = tuple(notes)
        self.unreadable = dict(unreadable or {})  # path -> why it was not searched


@dataclass(frozen=True)
class Indexing:
    """How far the work on a folder's new files has got."""

    files_done: int
    files: int
    done_s: float  # of footage
    total_s: float
    left_s: float | None  # of waiting, once that is known
    video: str


@dataclass(frozen=True)
class Answer:
    """A model's reply to one sentence about one video, with its evidence."""

    moments: tuple[Moment, ...]  # best first, after non-maximum suppression
    candidates: NDArray[np.float32]  # [n, 3] start_s, end_s, score: best first, before suppression
    curve: NDArray[np.float32]  # [T] in 0..1: the score of the best candidate that covers each frame
    attention: NDArray[np.float32] | None  # [T, K] the weight of each box; None for imported features
    duration_s: float = 0.0  # of the video
