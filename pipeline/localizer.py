"""The Python interface, which the commands and the web app call."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .clock import clock
from .errors import UserError
from .extractors.extraction import Listener
from .hardware import torch_device
from .outputs import check_page
from .pretrained import find_encoder
from .records import Answer, Indexing, Moment, Moments, Query
from .search.by_encoder import ByEncoder
from .search.finder import Finder, Question, Sought
from .search.holdings import Opened
from .settings.schema import DEFAULT_ENCODER, DEFAULT_STORE

if TYPE_CHECKING:
    from .inference.trained_model import TrainedModel
    from .report.example import Example

logger = logging.getLogger(__name__)

NO_MATCH = "There is no good match. Try other words, or list the nearest moments anyway with --all."
WORTH_SAYING_S = 10


def _path(path: str | Path) -> Path:
    return Path(path).expanduser()


def _text(query: Sought) -> str:
    if isinstance(query, Moment):
        return f"like {Path(query.video).name} at {clock(query.start)}"
    return query if isinstance(query, str) else "like the picture"


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{round(seconds, -1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"


def _announcing(listener: Listener | None) -> Listener:
    """Return a listener that also says how much there is to index and then, once, how long it will take."""
    said = 0

    def listen(state: Indexing) -> None:
        nonlocal said
        if said == 0:
            videos = "1 new video" if state.files == 1 else f"{state.files:,} new videos"
            logger.info("Indexing %s, %s long. This is done once.", videos, clock(state.total_s))
            said = 1
        if said == 1 and state.left_s is not None and state.left_s > WORTH_SAYING_S:
            left = _roughly(state.left_s)
            logger.info("That will take about %s more. If you stop it, the work so far is kept.", left)
            said = 2
        if listener:
            listener(state)

    return listen


class Localizer:
    """Finds the moments that a sentence describes. Any number of threads may share one.

    >>> Localizer.load().search("videos", "a dog catches a ball")[0].video
    >>> Localizer.load("results/kitchen/default/model").locate("dinner.mp4", "she cuts the bread")[0].start

    A query is a sentence, a PIL image, or a `Moment` to find more like. The last two need an encoder.
    """

    def __init__(self, finder: Finder, encoder: ByEncoder | None, model: TrainedModel | None = None) -> None:
        self._finder, self._encoder, self.model = finder, encoder, model

    @classmethod
    def load(
        cls,
        model: str | Path | None = None,
        *,
        encoder: str | Path | None = None,
        weights: str | Path | None = None,
        store: str | Path | None = None,
        device: str = "auto",
    ) -> Localizer:
        """Open a model folder or, without one, an image-text model that answers by itself.

        `encoder` is that model's Hugging Face name or folder. With a model folder it is, like the detector's
        `weights`, a copy of what training used, if that has moved.
        `store` is where features are cached: by default the workflow's, under the current folder.
        `device` is by default a GPU, if there is one.
        """
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device := str(device)):
            raise UserError(f"The device should be auto, cpu, mps, cuda or such as cuda:1, not {device!r}.")
        root, moved = (_path(each) if each else None for each in (store, weights))
        if model is None:
            if weights:
                raise UserError("--weights is for a model's detector. An encoder's folder goes in --encoder.")
            alone = ByEncoder(
                find_encoder(encoder or DEFAULT_ENCODER), (root or DEFAULT_STORE).absolute(), device
            )
            return cls(alone, alone)
        from .inference.trained_model import TrainedModel
        from .search.by_model import ByModel

        device = str(torch_device(device))
        trained = TrainedModel.load(_path(model), device, store=root, encoder=encoder)
        if weights and not trained.provenance["detector"]:
            raise UserError(f"{model} was trained without a detector. Leave out --weights.")
        encoders = trained.encoders
        own = (
            ByEncoder(encoders.of_pictures, encoders.store, device, encoders.tower) if encoders.sees else None
        )
        return cls(own if own and trained.label_free else ByModel(trained, moved, own), own, trained)

    def warm_up(self) -> None:
        """Load now what the first sentence would wait for."""
        if self._encoder:
            self._encoder.sentences.vectors([""])

    def index(self, folder: str | Path, progress: Listener | None = None) -> dict[str, str]:
        """Do a first search's work, and return why each unreadable file is so.

        `progress` is called about twice a second. If it raises, the work so far is kept.
        """
        finder = self._answering("", across_videos=True)
        opened = _open(finder, _path(folder), True, progress)
        finder.prepare(opened)
        for note in _about(opened):
            logger.warning("%s", note)
        return dict(opened.unreadable)

    def is_indexed(self, video: str | Path) -> bool:
        """Say whether a question about a video would be answered without waiting for `index`."""
        return bool(self._finder.open_video(_path(video), None, False, None).items)

    def search(
        self,
        folder: str | Path,
        sentence: Sought,
        top: int = 10,
        *,
        include_poor: bool = False,
        index: bool = True,
        html: str | Path | None = None,
    ) -> Moments:
        """Return up to `top` moments from the videos in and below a folder, or from one file, best first.

        With no good match the list is empty, unless `include_poor`. Without `index`, only the videos that are
        already indexed are searched.
        """
        finder = self._answering(sentence, across_videos=True)
        question = _ask(finder, sentence, top, html, index)
        opened = _open(finder, _path(folder), index, None)
        found = question.search(opened, top, include_poor) if opened.items else []
        return self._reply(
            sentence, question, opened, found, html, () if found or include_poor else [NO_MATCH]
        )

    def locate(
        self,
        video: str | Path,
        sentence: Sought,
        top: int = 5,
        *,
        duration_s: float | None = None,
        html: str | Path | None = None,
    ) -> Moments:
        """Return up to `top` moments of a video, best first, and write their evidence to `html`.

        A model trained on imported features takes a feature file, and the `duration_s` that it covers.
        """
        finder = self._answering(sentence, across_videos=False)
        question = _ask(finder, sentence, top, html, True)
        opened = _open_video(finder, _path(video), duration_s)
        return self._reply(sentence, question, opened, question.locate(opened.items[0], top), html, ())

    def evidence(self, video: str | Path, sentence: Sought) -> Example:
        """Return the scores over the whole of a video, and the boxes if the model has any."""
        finder = self._answering(sentence, across_videos=False)
        question = _ask(finder, sentence, 1, None, True)
        return self._example(sentence, question, _open_video(finder, _path(video), None).items[0], None)

    def predict(self, queries: Sequence[Query], videos: str | Path | Sequence[Path]) -> list[Answer | None]:
        """Answer each query about its own video, as a run does for its test file. No sentence is refused.

        `videos` is a folder, or imported features as in `dataset.features`. A query whose video is missing
        or unreadable gets None.
        """
        from .runs.predicting import predict_queries

        sources = [_path(videos)] if isinstance(videos, str | Path) else list(videos)
        return predict_queries(self._finder, queries, sources, _announcing(None))

    def _answering(self, query: Sought, *, across_videos: bool) -> Finder:
        """A model's encoder takes pictures, and any search that its network is not known to do better."""
        calibration = self.model.calibration if self.model else None
        searches = across_videos and (calibration is None or calibration.encoder_judges)
        return self._encoder if self._encoder and (searches or not isinstance(query, str)) else self._finder

    def _reply(
        self,
        query: Sought,
        question: Question,
        opened: Opened[Any],
        found: list[Moment],
        html: str | Path | None,
        last_word: Sequence[str],
    ) -> Moments:
        """Put what the answer is worth beside the moments and, as far as it concerns them, inside each."""
        ignored, caveat = tuple(dict.fromkeys(question.ignored_words)), question.caveat
        moments = [replace(each, ignored_words=ignored, note=_joined(each.note, caveat)) for each in found]
        notes = [f"Ignoring unknown words: {', '.join(ignored)}."] if ignored else []
        notes += filter(None, (*_about(opened), caveat, found[0].note if found else None))
        notes = list(dict.fromkeys(notes))
        for note in notes:
            logger.warning("%s", note)
        reply = Moments(moments, [*notes, *last_word], opened.unreadable)
        if html:
            from .report.answers import write_answers

            items = {str(item.path): item for item in opened.items}
            examples = [
                self._example(query, question, items[video], [m for m in moments if m.video == video])
                for video in dict.fromkeys(moment.video for moment in moments)
            ]
            write_answers(_path(html), _text(query), examples, reply.notes)
        return reply

    def _example(
        self, query: Sought, question: Question, item: Any, shown: Sequence[Moment] | None
    ) -> Example:
        from .report.example import Example

        evidence = question.evidence(item)
        return Example(
            video=str(item.path),
            path=item.path if self.reads_videos else None,
            text=_text(query),
            answer=replace(evidence.answer, moments=tuple(shown or evidence.answer.moments)),
            duration_s=evidence.answer.duration_s,
            times_s=evidence.times_s,
            objects=evidence.objects,
            names=self.model.label_names if self.model and evidence.objects else None,
        )

    @property
    def reads_videos(self) -> bool:
        """False for a model that was trained on imported features."""
        return self._finder.reads_videos


def _ask(finder: Finder, query: Sought, top: int, html: str | Path | None, index: bool) -> Question:
    if top < 1:
        raise UserError(f"`top` should be at least 1, not {top}.")
    if html:
        check_page(_path(html))
    return finder.ask(query, index)


def _open(finder: Finder, path: Path, index: bool, progress: Listener | None) -> Opened[Any]:
    opened = finder.open(path, index=index, listener=_announcing(progress))
    if index and not opened.items:
        raise _nothing_readable(path, opened)
    return opened


def _open_video(finder: Finder, path: Path, duration_s: float | None) -> Opened[Any]:
    if not path.is_file():
        problem = "is a folder. Use `search` for a folder" if path.is_dir() else "does not exist"
        raise UserError(f"{path} {problem}.")
    opened = finder.open_video(path, duration_s, True, _announcing(None))
    if not opened.items:
        raise _nothing_readable(path, opened)
    return opened


def _joined(*notes: str | None) -> str:
    return " ".join(dict.fromkeys(filter(None, notes)))


def _about(opened: Opened[Any]) -> list[str]:
    return [*(f"Not searched: {path}: {why}." for path, why in opened.unreadable.items()), *opened.notes]


def _nothing_readable(path: Path, opened: Opened[Any]) -> UserError:
    first, why = next(iter(opened.unreadable.items()))
    if path.is_file():
        return UserError(f"{path} cannot be read as a video: {why}.")
    return UserError(f"None of the {len(opened.unreadable)} files in {path} can be read. {first}: {why}.")
