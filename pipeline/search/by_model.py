"""Answers from a trained network."""

import logging
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..errors import UserError
from ..extractors.extraction import Listener
from ..inference.predict import predict
from ..inference.ranking import judged
from ..inference.trained_model import TrainedModel
from ..inference.untrained import SURROUNDINGS_S, Curve
from ..records import Answer, Features, Moment, Objects, Query, Split, VideoFeatures
from ..store.stretches import Stretches
from ..text.protocol import Sentences
from .by_encoder import ByEncoder, caption_target
from .feature_reader import FeatureReader
from .finder import Evidence, Location, Sought
from .footage import Footage
from .holdings import Opened
from .scan import Finding, Scan
from .video_reader import VideoReader
from .wording import check_length, check_meaning

logger = logging.getLogger(__name__)

SHOWN = 10  # moments of a video whose evidence is asked for


@dataclass(frozen=True)
class _Whole:
    """Videos of one segment each, read as a store is."""

    library: Mapping[str, Footage]

    def read(self, key: str) -> VideoFeatures:
        return self.library[key].read(0)


class ByModel:
    def __init__(self, model: TrainedModel, weights: Path | None, encoder: ByEncoder | None) -> None:
        self.model, self.encoder = model, encoder
        self.reader: VideoReader | FeatureReader = FeatureReader(model)
        if encoder or model.provenance["detector"]:
            self.reader = VideoReader(model, weights, encoder.frames if encoder else None)
        self.turn = threading.Lock()  # at the network, whose passes set torch's global flags

    @property
    def reads_videos(self) -> bool:
        return isinstance(self.reader, VideoReader)

    def ask(self, sought: Sought, index: bool) -> "ModelQuestion":
        if not isinstance(sought, str):
            raise UserError("This model was trained without an encoder, so it reads only sentences.")
        check_length(sought)
        sentence = self.model.text.read([sought])
        check_meaning(sought, sentence.ignored[0], self.model.words.trained)
        return ModelQuestion(self, sentence)

    def open(self, path: Path, *, index: bool, listener: Listener | None) -> Opened[Footage]:
        return self.reader.open(path, index, listener)

    def open_video(
        self, path: Path, duration_s: float | None, index: bool, listener: Listener | None
    ) -> Opened[Footage]:
        return self.reader.open_video(path, duration_s, index, listener)

    def prepare(self, opened: Opened[Footage]) -> None:
        """The features are all that it needs."""

    def predict(
        self, queries: Sequence[Query], videos: Mapping[str, Sequence[Location]], listener: Listener
    ) -> tuple[list[Answer | None], dict[str, str]]:
        durations_s = {query.video: query.duration_s for query in queries}
        library, unreadable = self.reader.open_whole(videos, durations_s, listener)
        timed = (
            replace(q, duration_s=library[q.video].duration_s) if q.video in library else q for q in queries
        )
        split = Split(tuple(timed), {name: name for name in library})
        if lost := [
            words for words in self.model.text.read([query.text for query in queries]).ignored if words
        ]:
            commonest = ", ".join(word for word, _ in Counter(chain(*lost)).most_common(10))
            logger.warning(
                "Ignoring unknown words in %d of %d queries: %s.", len(lost), len(queries), commonest
            )
        with self.turn:
            return predict(self.model, _Whole(library), split), unreadable


class ModelQuestion:
    def __init__(self, finder: ByModel, sentence: Sentences) -> None:
        self._finder, self._sentence, self._scan = finder, sentence, Scan(finder.model, sentence)
        self._calibration = finder.model.calibration
        self.ignored_words = sentence.ignored[0]
        self.caveat = self._calibration.doubt if self._calibration else None
        self._findings: dict[Path, Finding] = {}

    def _noted(self, moments: list[Moment], findings: Sequence[Finding]) -> list[Moment]:
        self._findings |= {finding.footage.path: finding for finding in findings}
        return moments

    def locate(self, video: Footage, top: int) -> list[Moment]:
        with self._finder.turn:
            moments = self._noted(*self._scan.locate(video, top))
        if not (self._finder.encoder and self._calibration and self._calibration.encoder_judges):
            return self._weighed(moments, [video])
        [source] = self._finder.encoder.open_video(video.path, None, False, None).items
        return [self._judged_by(self._finder.encoder.store, source.key, moment) for moment in moments]

    def _judged_by(self, store: Features, key: str, moment: Moment) -> Moment:
        span = (moment.start, moment.end)
        score = Curve(
            Stretches.read(store, key, span[0] - SURROUNDINGS_S, span[1] + SURROUNDINGS_S),
            caption_target(self._sentence),
        ).score(span)
        return judged(moment, score)

    def search(self, opened: Opened[Footage], top: int, include_poor: bool) -> list[Moment]:
        with self._finder.turn:
            return self._weighed(
                self._noted(*self._scan.search(opened.items, top, include_poor)), opened.items
            )

    def _weighed(self, moments: list[Moment], searched: Sequence[Footage]) -> list[Moment]:
        if self._calibration and any(moment.match for moment in moments):
            self.caveat = self._calibration.caution(sum(footage.segments for footage in searched))
        return moments

    def evidence(self, video: Footage) -> Evidence:
        moments = None if video.path in self._findings else tuple(self.locate(video, SHOWN))
        answer = self._findings[video.path].answer()
        parts = [(part.times_s, part.objects) for part in map(video.read, range(video.segments))]
        objects = None
        if self._finder.model.label_names:
            columns = ([getattr(each, field.name) for _, each in parts] for field in fields(Objects))
            objects = Objects(*map(np.concatenate, columns))
        times_s = np.concatenate([times_s for times_s, _ in parts])
        return Evidence(replace(answer, moments=moments or answer.moments), times_s, objects)
