"""`training.init_from`: starting from a trained model's weights."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...models.config import InputShape, ModelConfig
from ..errors import UserError
from ..inference.trained_model import TrainedModel
from ..text.table import LabelTable, WordTable

logger = logging.getLogger(__name__)

# These keys of `model` decide no weight's shape or meaning, so the run's own values hold.
FREE_KEYS = ("dropout", "feature_dropout")
SHAPE_KEYS = {
    "frames": "`frames`",
    "word_width": "width of word vectors",
    "feature_width": "width of features",
}


def _refuse(folder: Path, problem: str) -> UserError:
    return UserError(
        f"training.init_from: {folder} {problem}. Use the settings in its model.json, or remove init_from."
    )


def _same_vectors(theirs: WordTable, ours: WordTable) -> bool:
    rows = {word: row for row, word in enumerate(theirs.words)}
    shared = np.array([(rows[word], row) for row, word in enumerate(ours.words) if word in rows]).reshape(
        -1, 2
    )
    return len(shared) > 0 and np.allclose(
        theirs.vectors[shared[:, 0]], ours.vectors[shared[:, 1]], atol=1e-3
    )


def starting_model(
    folder: Path, shape: InputShape, words: WordTable, labels: LabelTable | None, provenance: dict[str, Any]
) -> TrainedModel:
    """Load the model, if this run's inputs mean to it what its own did."""
    model = TrainedModel.load(folder, "cpu")
    for key, theirs in asdict(model.shape).items():
        if theirs != getattr(shape, key):
            name = SHAPE_KEYS.get(key, f"input `{key}`")
            raise _refuse(folder, f"has {theirs} for its {name}, and this run has {getattr(shape, key)}")
    for part in ("detector", "encoder", "sentences"):
        theirs, ours = ((each.get(part) or {}).get("sha256") for each in (model.provenance, provenance))
        if theirs != ours:
            raise _refuse(
                folder, f"was trained on another {part.replace('sentences', 'text encoder')}'s features"
            )
    if model.label_names != (labels.names if labels else None):
        raise _refuse(folder, "was trained with other class or attribute names")
    if (model.words.words or words.words) and not _same_vectors(model.words, words):
        raise _refuse(folder, "was trained on other word vectors (those of `learn` suit one dataset only)")
    return model


def continued_config(model: TrainedModel, wanted: ModelConfig, *, exactly: bool) -> ModelConfig:
    """Return the settings of the network that goes on from `model`. Its weights decide most of them."""
    config = replace(model.settings.model, **{key: getattr(wanted, key) for key in FREE_KEYS})
    kept = {key: value for key, value in asdict(config).items() if value != getattr(wanted, key)}
    if exactly and kept.keys() - {"relevance"}:
        raise UserError("An ablation trains each variant from the start. Remove training.init_from.")
    if kept:
        shown = ", ".join(f"{key}: {value}" for key, value in kept.items())
        logger.warning(
            "The network is that of training.init_from, which differs from this run's in %s.", shown
        )
    return config


def continued_words(model: TrainedModel, words: WordTable) -> WordTable:
    """Return this run's table, with an encoder's vectors centred and scaled as they were for `model`."""
    return replace(words, spreads=model.words.spreads, trained=words.trained | model.words.trained)
