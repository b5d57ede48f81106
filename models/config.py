"""The settings of a network. Importing them does not load torch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelConfig:
    """The `model` section of the settings. The defaults are the `paper` preset's."""

    preset: Literal["paper", "improved"] = "paper"
    width: int = 512  # D


@dataclass(frozen=True)
class InputShape:
    """What the data fixes about a network."""

    frames: int  # T
    feature_width: int  # F
    word_width: int  # E
    classes: int = 0  # 0 for imported features, which have no boxes or labels
    attributes: int = 0  # 0 for a detector without attributes
    label_width: int = 0  # of the fastText vectors


# Table 2: each row's name, and the ModelConfig fields that make it.
ABLATIONS: dict[str, dict[str, object]] = {"Full model": {}}
