"""The model folder: everything that answering a sentence needs, apart from pretrained weights."""

import dataclasses
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ...models.build import build_model
from ...models.config import InputShape
from ...models.encoders import LabelVectors
from ...models.network import Network
from ..errors import UserError
from ..files import atomic, digest, file_sha256, read_json, write_json
from ..records import LabelNames
from ..settings.schema import Settings
from ..text.protocol import TextModel
from ..text.table import LabelTable, WordTable
from .encoders import Encoders
from .migration import upgraded_description, upgraded_weights

FORMAT_VERSION = 2
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
WORDS = "words.safetensors"
LABELS = "labels.safetensors"
MATCHER = "matcher.safetensors"  # in version 1


@dataclass(frozen=True)
class TimeScale:
    """The lengths of the training videos."""

    median_s: float
    longest_s: float


@dataclass(frozen=True)
class Calibration:
    """The score from which a match is good, and how that fared on validation."""

    threshold: float
    fitting_accepted: float  # share of sentences that pass in their own video
    others_rejected: float | None  # share that fail in a video not annotated with them, if there is one
    chance: float  # by how much those two shares could exceed 1 together through luck alone
    encoder_judges: bool = False  # whether the model's encoder tells videos apart as well, and so does it

    @property
    def record(self) -> str:
        return (
            f"On validation, {self.fitting_accepted:.0%} of sentences passed in their own video, and "
            f"{1 - (self.others_rejected or 0):.0%} in a video that was not annotated with them."
        )

    @property
    def separation(self) -> float:
        """From 0, if the two kinds of pair pass equally often, to 1."""
        return self.fitting_accepted + (self.others_rejected or 0) - 1

    @property
    def doubt(self) -> str | None:
        """Say why nothing can be called a good match, if that is so."""
        if self.encoder_judges:
            return None
        if self.others_rejected is None:
            reason = "Validation needs two or more videos with different sentences."
        elif self.separation <= self.chance:
            reason = f"{self.record} With so few videos, that could be luck."
        else:
            return None
        return (
            "This model was not shown to tell videos apart, so it calls nothing a good match. "
            f"{reason} Label more videos, and train again."
        )

    def caution(self, videos: int) -> str | None:
        """Say so if chance would likely pass one of this many videos, each of a training length."""
        if self.encoder_judges or (self.others_rejected or 0) ** videos > 0.5:
            return None
        return (
            "In this much footage, a sentence that fits nothing would probably get a match too, so check "
            f"these moments. {self.record}"
        )

    def accepts(self, score: float) -> bool:
        return score >= self.threshold and not self.doubt


def usual_folder(settings: Settings, key: str) -> Path:
    """Return the folder that the run used, unless the model has since moved away from it."""
    folder: Path = getattr(settings, key)
    return folder if folder.is_dir() else Settings.model_fields[key].default


def build_network(settings: Settings, shape: InputShape, labels: LabelTable | None) -> Network:
    classes = torch.tensor(labels.objects, dtype=torch.float32) if labels else None
    attributes = torch.tensor(labels.attributes, dtype=torch.float32) if labels and shape.attributes else None
    return build_model(settings.model, shape, LabelVectors(classes, attributes))


def _save_weights(network: Network, path: Path) -> None:
    weights = {
        name: tensor.to("cpu", copy=True).contiguous() for name, tensor in network.state_dict().items()
    }
    path.write_bytes(safetensors.torch.save(weights))  # so that a full disk is an ordinary OSError


def _link(source: Path, target: Path) -> None:
    """Tables never change once written, so the models of one dataset can share a copy."""
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, target)


def _portable(value: Any) -> Any:
    """Make whole paths relative, or cut them to their last name. `provenance` locates local weights."""
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    if isinstance(value, str) and (path := Path(value)).is_absolute():
        return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else f".../{path.name}"
    return value


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    """Blame this file for whatever goes wrong in the block."""
    fix = "Copy the model folder again, or train again."
    if not path.is_file():
        raise UserError(f"{path} is missing. {fix}")
    try:
        yield path
    except (LookupError, OSError, RuntimeError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise UserError(f"{path} is damaged ({' '.join(str(error).split())[:200]}). {fix}") from error


def _require_equal(found: str, recorded: str) -> None:
    if found != recorded:
        raise ValueError("its checksum is not the one that was recorded")


def _read_description(folder: Path) -> dict[str, Any]:
    """Return model.json as the present version has it, having checked every file that has a checksum."""
    with _reading(folder / DESCRIPTION) as path:
        saved: dict[str, Any] = read_json(path)
        if saved["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {saved['format_version']}, and this hvsarn reads up to "
                f"{FORMAT_VERSION}. Upgrade hvsarn."
            )
        if saved["format_version"] == 1 and "checksum" not in saved:
            return upgraded_description(saved)
        recorded = saved.pop("checksum")
        _require_equal(digest(saved), recorded)
    for name, recorded in saved["sha256"].items():
        with _reading(folder / Path(name).name) as path:
            _require_equal(file_sha256(path), recorded)
    return saved


@dataclass(frozen=True)
class TrainedModel:
    settings: Settings
    provenance: dict[str, Any]
    shape: InputShape
    time_scale: TimeScale
    history: list[dict[str, float]]
    best_epoch: int  # counted from 1, as in `history`; 0 if the label-free answer was not beaten
    network: Network
    words: WordTable
    label_names: LabelNames | None  # None without objects
    calibration: Calibration | None = None  # None without a relevance head
    encoders: Encoders = dataclasses.field(default_factory=lambda: Encoders({}, Path(), Path()))

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def text(self) -> TextModel:
        return self.encoders.text(self.words)

    @property
    def label_free(self) -> bool:
        """Whether the encoder answers for it, as training did no better."""
        return self.encoders.sees and self.best_epoch == 0

    def save(self, folder: Path, words: Path, labels: Path | None) -> None:
        """Write a new folder, given the files that the tables were read from."""
        with atomic(folder) as temporary:
            temporary.mkdir()
            _save_weights(self.network, temporary / WEIGHTS)
            _link(words, temporary / WORDS)
            if labels:
                _link(labels, temporary / LABELS)
            description = {
                "format_version": FORMAT_VERSION,
                "settings": _portable(self.settings.model_dump(mode="json")),
                "provenance": self.provenance,
                "shape": dataclasses.asdict(self.shape),
                "time_scale": dataclasses.asdict(self.time_scale),
                "calibration": self.calibration and dataclasses.asdict(self.calibration),
                "best_epoch": self.best_epoch,
                "history": self.history,
                "sha256": {path.name: file_sha256(path) for path in sorted(temporary.iterdir())},
            }
            write_json(temporary / DESCRIPTION, description | {"checksum": digest(description)})

    @classmethod
    def load(
        cls,
        folder: Path,
        device: str | None = None,
        *,
        store: Path | None = None,
        encoder: str | Path | None = None,
    ) -> "TrainedModel":
        """Read a folder onto `device`. "auto" is a GPU if there is one; None also obeys `device: cpu`.

        `store` is where its encoder's work is cached, and `encoder` a copy of that if it has moved.
        """
        if not (folder / DESCRIPTION).is_file():
            inner = folder / "model"
            fix = (
                f"Give {inner}."
                if inner.is_dir()
                else "Training leaves one in results/<dataset>/<run>/model."
            )
            raise UserError(f"{folder} is not a model folder: it has no {DESCRIPTION}. {fix}")
        model = cls._read(folder, store, encoder)
        device = device or ("cpu" if model.settings.training.device == "cpu" else "auto")
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        model.network.to(device).eval()
        return model

    @classmethod
    def _read(cls, folder: Path, store: Path | None, encoder: str | Path | None) -> "TrainedModel":
        saved = _read_description(folder)
        with _reading(folder / DESCRIPTION):
            settings, shape = Settings.model_validate(saved["settings"]), InputShape(**saved["shape"])
            calibration = Calibration(**saved["calibration"]) if saved["calibration"] else None
            facts = {key: saved[key] for key in ("provenance", "history", "best_epoch")}
            time_scale = TimeScale(**saved["time_scale"])
        with _reading(folder / WORDS) as path:
            words, labels, matcher = WordTable.load(path), None, {}
        if shape.classes:
            with _reading(folder / LABELS) as path:
                labels = LabelTable.load(path)
        if saved["format_version"] == 1 and calibration:
            with _reading(folder / MATCHER) as path:
                matcher = safetensors.torch.load_file(path)
        with _reading(folder / WEIGHTS) as path:
            network, weights = build_network(settings, shape, labels), safetensors.torch.load_file(path)
            if saved["format_version"] == 1:
                weights = upgraded_weights(settings.model, weights, matcher)
            network.load_state_dict(weights)
        root = (store or usual_folder(settings, "store")).absolute()
        return cls(
            settings=settings,
            shape=shape,
            time_scale=time_scale,
            network=network,
            words=words,
            encoders=Encoders(facts["provenance"], root, usual_folder(settings, "downloads"), encoder),
            label_names=labels.names if labels else None,
            calibration=calibration,
            **facts,
        )
