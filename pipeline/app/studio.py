"""Everything that the app holds for one folder."""

import os
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..files import digest
from ..hardware import cpu_count
from ..localizer import Localizer
from ..video.preview import Previewer
from .indexer import Indexer
from .labels import LabelBook
from .pictures import Pictures
from .shelf import Shelf
from .trainer import Trainer

WORK = Path("data/serve")  # under the current folder, like the workflow's own files
LABEL_FREE = ""  # in place of a model's folder
MOST_DECODERS = 4  # a browser asks for no more than six things at once


@dataclass(frozen=True)
class Options:
    """What `hvsarn serve` is given."""

    folder: Path
    model: Path | None = None
    labels: Path | None = None
    encoder: str | None = None
    weights: Path | None = None
    store: Path | None = None
    device: str = "auto"
    settings: Mapping[str, Any] = field(default_factory=dict)  # for Train


class Studio:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._load = lru_cache(3)(self._open)  # the label-free model, and two others
        self._switching, self._closed = threading.Lock(), threading.Event()
        self.shelf = Shelf(options.folder)
        if not self.shelf.videos:
            raise UserError(f"{options.folder} holds no video. Serve a folder that does.")
        folder = options.folder.resolve()
        self.title = folder.name
        work = WORK / "-".join([*re.findall(r"\w+", folder.name[:40]), digest(str(folder))[:6]])
        beside = options.folder / "labels.csv"
        usual = beside if os.access(folder, os.W_OK) else work / beside.name
        self.labels = LabelBook(options.labels or usual, self.shelf)
        self.model = str(options.model or LABEL_FREE)
        self.indexer = Indexer(self.shelf, self._load(options.model))
        self.trainer = Trainer(options.folder, work, self._training_settings(), self._load)
        self.previewer = Previewer(min(MOST_DECODERS, cpu_count()))
        self.pictures = Pictures()

    def models(self) -> dict[str, str]:
        """Return the models that the user may choose, by folder, with their names."""
        models = {LABEL_FREE: "Label-free model"}
        if self._options.model:
            models[str(self._options.model)] = str(self._options.model)
        if trained := self.trainer.state.trained:
            models[trained.model] = f"Trained on {trained.moments:,} labels"
        models.setdefault(self.model, "Trained earlier")
        return models

    def switch(self, model: str) -> None:
        with self._switching:
            if model not in self.models():
                raise UserError("That model is not on offer. Choose one from the list.")
            if model != self.model:
                self.indexer.use(self._load(Path(model) if model else None))
                self.model = model

    def start(self) -> None:
        self.indexer.start()
        threading.Thread(target=self.labels.watch, args=(self._closed,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self.trainer.stop()
        self.indexer.close()
        self.previewer.close()

    def _open(self, model: Path | None) -> Localizer:
        options = self._options
        localizer = Localizer.load(
            model,
            encoder=options.encoder if model in (None, options.model) else None,
            weights=options.weights if model == options.model else None,
            store=options.store,
            device=options.device,
        )
        if not localizer.reads_videos:
            raise UserError(
                f"{model} was trained on imported features, so it cannot search videos. Leave it out."
            )
        return localizer

    def _training_settings(self) -> dict[str, Any]:
        """Train on the encoder alone, whose vectors the index has already."""
        options = self._options
        settings: dict[str, Any] = {"detector": "none"}
        if options.encoder:
            settings["encoder"] = {"name": options.encoder}
        if options.store:
            settings["store"] = str(options.store)
        return settings | dict(options.settings)
