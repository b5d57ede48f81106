"""The settings of a network. Importing them does not load torch."""

import math
from dataclasses import dataclass, fields
from typing import Literal, get_args, get_origin, get_type_hints

Levels = Literal["stacked", "objects", "frames", "parallel"]
Memories = Literal["both", "visual", "semantic", "none"]
Reasoning = Literal["graph_memory", "gcn", "gcn_fusion", "self_attention", "memory_network"]
Ranking = Literal["hit_chance", "probability"]

SHARED_KEYS = ("preset", "width", "dropout")
IMPROVED_KEYS = ("members", "feature_dropout", "centre_videos", "self_similarity", "span_prior", "ranking")
HEADS = 8  # H: the `improved` preset splits a member's width among them


@dataclass(frozen=True)
class ModelConfig:
    """The `model` section of the settings. The defaults are the `paper` preset's."""

    preset: Literal["paper", "improved"] = "paper"
    width: int = 512  # D
    steps: int = 2  # L, in every graph
    dropout: float = 0.2
    # Table 2's three blocks.
    levels: Levels = "stacked"  # which levels have graphs, and how they are joined
    memories: Memories = "both"  # which streams have graphs
    reasoning: Reasoning = "graph_memory"  # what runs on each graph
    position_encoding: bool = False  # not in the paper: lets the frame graphs see time
    # The anchor head and its loss.
    anchor_widths: tuple[int, ...] | None = None  # in frames; None: 2, 3, 4, 6, 8, 12, ... up to T
    target_floor: float = 0.3  # an anchor below this share of the best IoU is a negative
    regression_weight: float = 0.001  # of the boundary loss, beside the score loss
    # The `improved` preset, which of the above reads only `width` and `dropout`.
    members: int = 4  # M networks of width D, trained side by side and averaged
    feature_dropout: float = 0.65  # of single values, and again of each video's channels
    centre_videos: bool = True  # take each video's own mean from its features
    self_similarity: bool = True  # tell the head how alike the frames are
    span_prior: bool = True  # learn where, and for how many seconds, such a sentence's moment usually is
    ranking: Ranking = "hit_chance"  # rank spans by the chance of being near the truth, or of being it

    def __post_init__(self) -> None:
        for key, hint in get_type_hints(type(self)).items():
            if get_origin(hint) is Literal:
                self._require(key, getattr(self, key) in get_args(hint), " or ".join(get_args(hint)))
        self._require("width", 2 <= self.width <= 4096 and self.width % 2 == 0, "even, from 2 to 4096")
        self._require("steps", 1 <= self.steps <= 16, "from 1 to 16")
        self._require("dropout", 0 <= self.dropout < 1, "at least 0 and below 1")
        self._require(
            "anchor_widths",
            self.anchor_widths is None or min(self.anchor_widths, default=0) >= 1,
            "a list of frame counts, each at least 1",
        )
        self._require("target_floor", 0 <= self.target_floor <= 1, "from 0 to 1")
        self._require("regression_weight", 0 < self.regression_weight < math.inf, "above 0")
        self._require("members", 1 <= self.members <= 64, "from 1 to 64")
        self._require("feature_dropout", 0 <= self.feature_dropout < 1, "at least 0 and below 1")
        if self.preset == "improved":
            self._require("width", self.width % HEADS == 0, f"a multiple of {HEADS}")
        for field in fields(self):
            owner = "improved" if field.name in IMPROVED_KEYS else "paper"
            changed = field.name not in SHARED_KEYS and getattr(self, field.name) != field.default
            if changed and owner != self.preset:
                raise ValueError(
                    f"model.{field.name} belongs to the `{owner}` preset, and this run uses `{self.preset}`. "
                    f"Remove it, or set model.preset to {owner}"
                )

    def _require(self, key: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise ValueError(f"model.{key} should be {wanted}, not {getattr(self, key)!r}")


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
ABLATIONS: dict[str, dict[str, object]] = {
    "Object-level only": {"levels": "objects"},
    "Frame-level only": {"levels": "frames"},
    "Two stream": {"levels": "parallel"},
    "w/o visual": {"memories": "semantic"},
    "w/o semantic": {"memories": "visual"},
    "w/o visual+semantic": {"memories": "none"},
    "GCN": {"reasoning": "gcn"},
    "GCN (fusion)": {"reasoning": "gcn_fusion"},
    "Self-attention": {"reasoning": "self_attention"},
    "Memory network": {"reasoning": "memory_network"},
    "Full model": {},
}
