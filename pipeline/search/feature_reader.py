"""From files of imported features to footage, for a model that was trained on such."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ..datasets.library import FEATURE_SUFFIXES
from ..errors import UserError
from ..extractors.extraction import Listener
from ..extractors.feature_files import Steps, read_steps, sample
from ..files import signature
from ..inference.trained_model import TrainedModel
from ..records import Objects, VideoFeatures
from .finder import Location
from .footage import Footage, count_segments
from .holdings import Opened, files_to_search

FAR_FACTOR = 4  # between a duration and what the steps suggest, from which its unit must be wrong
MAPPED_BYTES = 1 << 24  # a larger .npy file is never read whole


@lru_cache(maxsize=1)  # a long file's windows are read one after another
def _whole(path: Path, _version: str) -> Steps:
    return read_steps(path)


def _steps(path: Path) -> Steps:
    with suppress(OSError, ValueError):  # read_steps then says what is wrong
        if path.suffix.lower() == ".npy" and path.stat().st_size > MAPPED_BYTES:
            mapped = np.load(path, mmap_mode="r")  # afresh each time, or its pages would add up
            if mapped.ndim == 2 and mapped.dtype.kind == "f":
                return Steps(mapped[:, None])
    return _whole(path, signature(path))


def _reason(error: UserError, name: str) -> str:
    return str(error).replace(name, "it", 1).rstrip(".")


class FeatureReader:
    """Reads one file of frame features for each video, for a model that was trained on such."""

    suffixes = FEATURE_SUFFIXES

    def __init__(self, model: TrainedModel) -> None:
        self._model = model

    def open_video(
        self, path: Path, duration_s: float | None, index: bool, listener: Listener | None
    ) -> Opened[Footage]:
        footage = self.footage(path, duration_s)
        if duration_s is not None:
            return Opened([footage])
        note = (
            f"Taking {path} to last {footage.duration_s:.1f} s, at the training features' "
            f"{self._steps_per_second():.3g} steps a second. Or give --duration."
        )
        return Opened([footage], {}, (note,))

    def open(self, path: Path, index: bool, listener: Listener | None) -> Opened[Footage]:
        if path.is_file():
            return self.open_video(path, None, index, listener)
        note = f"Times assume the training features' {self._steps_per_second():.3g} steps a second."
        library, unreadable = [], {}
        for name in files_to_search(path, self.suffixes)[0]:
            try:
                library.append(self.footage(Path(name), None))
            except UserError as error:
                unreadable[name] = _reason(error, name)
        return Opened(library, unreadable, (note,))

    def open_whole(
        self, videos: Mapping[str, Sequence[Location]], durations_s: Mapping[str, float | None], _: Listener
    ) -> tuple[dict[str, Footage], dict[str, str]]:
        """Open each video as one segment, with its arrays side by side."""
        lengths_s, unreadable, boxes, frames = {}, {}, 1, self._model.shape.frames
        for name, places in videos.items():
            try:
                parts = [read_steps(place.path, place.member) for place in places]
                lengths_s[name] = self._checked(places[0].member or places[0].path, parts, durations_s[name])
                boxes = max(boxes, parts[0].features.shape[1])
            except UserError as error:
                unreadable[name] = str(error)

        def read(name: str, _segment: int) -> VideoFeatures:
            parts = [
                sample(read_steps(at.path, at.member), lengths_s[name], frames, boxes) for at in videos[name]
            ]
            return replace(parts[0], features=np.concatenate([part.features for part in parts], axis=-1))

        return {
            name: Footage(videos[name][0].path, duration_s, frames, 1, partial(read, name))
            for name, duration_s in lengths_s.items()
        }, unreadable

    def _steps_per_second(self) -> float:
        recorded = self._model.provenance
        if not recorded.get("steps_per_second") or recorded.get("rate_varies"):
            raise UserError(
                "This model's training features had no single number of steps a second, so a file's steps "
                "do not tell its times. Use locate with --duration, or predict with a `duration` column."
            )
        return float(recorded["steps_per_second"])

    def footage(self, path: Path, duration_s: float | None) -> Footage:
        shape = self._model.shape
        if path.suffix.lower() not in self.suffixes:
            raise UserError(
                f"This model was trained on imported features, so it cannot read {path}. Give it the video's "
                f"features, {shape.feature_width} wide, as {', '.join(self.suffixes)}."
            )
        found = _steps(path)
        duration_s = self._checked(path, [found], duration_s)
        segments = min(count_segments(duration_s, self._model.time_scale), len(found.features))
        return Footage(
            path, duration_s, shape.frames, segments, partial(self._read, path, duration_s, segments)
        )

    def _checked(self, name: Path | str, parts: Sequence[Steps], duration_s: float | None) -> float:
        """Refuse features that are unlike the training ones, and return the seconds that they cover."""
        steps, width = len(parts[0].features), sum(part.features.shape[2] for part in parts)
        if width != (trained := self._model.shape.feature_width):
            raise UserError(
                f"{name} has features of width {width}, and the model's had {trained}. "
                "Use the same extractor as for training."
            )
        self._check_objects(name, parts[0].objects)
        if duration_s is None:
            return steps / self._steps_per_second()
        if not 0 < duration_s < np.inf:
            raise UserError(f"--duration should be a number of seconds above 0, not {duration_s}.")
        rate = self._model.provenance.get("steps_per_second")
        if rate and max(steps, rate * duration_s) > FAR_FACTOR * (min(steps, rate * duration_s) + 1):
            raise UserError(
                f"{name} has {steps:,} steps, which at the training features' {rate:.3g} steps a second last "
                f"{steps / rate:.4g} s, not {duration_s:g} s. Give its duration in seconds."
            )
        return duration_s

    def _check_objects(self, path: Path | str, objects: Objects | None) -> None:
        shape = self._model.shape
        if bool(objects) != bool(shape.classes):
            raise UserError(
                f"{path} has {'' if objects else 'no '}`boxes`, and this model was trained on features "
                f"{'without' if objects else 'with'} them. Use the same extractor as for training."
            )
        if objects and (
            objects.class_ids.max() >= shape.classes or objects.attr_ids.max() >= shape.attributes
        ):
            raise UserError(
                f"{path} uses ids beyond the model's {shape.classes} classes and {shape.attributes} "
                "attributes. Use the same extractor as for training."
            )

    def _read(self, path: Path, duration_s: float, segments: int, segment: int) -> VideoFeatures:
        with np.errstate(over="ignore", invalid="ignore"):
            part = sample(_steps(path), duration_s, self._model.shape.frames, None, segment, segments)
        if not np.isfinite(part.features).all():
            raise UserError(f"{path} holds values that are not finite in float16. Replace or rescale them.")
        return part
