"""The settings of a network. Importing them does not load torch."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args, get_origin, get_type_hints

Levels = Literal["stacked", "objects", "frames", "parallel"]
Memories = Literal["both", "visual", "semantic", "none"]
Reasoning = Literal["graph_memory", "gcn", "gcn_fusion", "self_attention", "memory_network"]
Ranking = Literal["hit_chance", "probability"]
Relevance = Literal["separate", "shared", "none"]

# Keys that only one head reads. With the other head, they are refused.
HEAD_KEYS = {"anchor_widths": "anchors", "target_floor": "anchors", "span_prior": "spans"}
MATCHES = 8  # the product readout splits the width among this many dot products
# Wide features, such as a pretrained network's, repeat themselves and identify their video. Narrow ones, such
# as measurements, do neither. Between these widths the dropout rises with the logarithm of the width.
NARROW, WIDE, WIDE_DROPOUT = 32, 512, 0.65


@dataclass(frozen=True)
class InputShape:
    """What the data fixes about a network."""

    frames: int  # T
    feature_width: int  # F
    word_width: int  # E
    classes: int = 0  # 0 for frame features, which have no boxes or labels
    attributes: int = 0  # 0 for a detector without attributes
    label_width: int = 0  # of the fastText vectors
    # Which of a Batch's optional parts the network takes.
    frame_width: int = 0
    sentence_width: int = 0
    similarity: bool = False
    span_scores: bool = False


@dataclass(frozen=True)
class ModelConfig:
    """The `model` section of the settings. The defaults are the barest reading of the paper."""

    preset: Literal["paper", "improved"] = "paper"  # the file in workflow/config/presets that set the rest
    width: int = 512  # D
    steps: int = 2  # L, in every graph
    dropout: float = 0.2
    members: int = 1  # networks that are trained side by side and averaged
    # The input.
    sentence_encoder: Literal["recurrent", "bag"] = "recurrent"
    feature_dropout: float | None = 0  # of single values, and again of a video's channels; None suits F
    centre_videos: bool | None = False  # take each video's own mean from its features; None suits F
    # The graphs. The first three are Table 2's blocks.
    levels: Levels = "stacked"  # which levels have graphs, and how they are joined
    memories: Memories = "both"  # which streams have graphs
    reasoning: Reasoning = "graph_memory"  # what runs on each graph
    relative_edges: bool = False  # boxes are followed through time, and edges see how their two nodes lie
    position_encoding: bool = False  # sines and cosines of time are added to the frame graphs' nodes
    # From objects to frames.
    readout: Literal["attention", "gated_attention", "product"] = "attention"
    pooled_nodes: bool | None = True  # `product` passes on the nodes, beside the matches; None suits the data
    evidence_width: int | None = None  # of the nodes that `product` passes on; None is D / 2
    self_similarity: bool = False  # `product` also passes on how alike the frames are
    # The heads.
    head: Literal["anchors", "spans"] = "anchors"
    anchor_widths: tuple[int, ...] | None = None  # in frames; None: 2, 3, 4, 6, 8, 12, ... up to T
    anchor_loss: Literal["binary", "softmax"] = "binary"  # for each anchor, as in CMIN, or over all
    target_floor: float = 0.3  # for `binary`: an anchor below this share of the best IoU is wrong
    regression_weight: float = 0.001  # of the anchors' boundary loss, beside their score loss
    span_prior: bool = True  # learn where, and for how many seconds, such a sentence's moment usually is
    ranking: Ranking = "hit_chance"  # rank spans by the chance of being near the truth, or of being it
    relevance: Relevance | None = "separate"  # whose encoders the relevance head reads; None suits the data

    def __post_init__(self) -> None:
        for key, hint in get_type_hints(type(self)).items():
            if get_origin(hint) is Literal:
                self._require(key, getattr(self, key) in get_args(hint), " or ".join(get_args(hint)))
        self._require("relevance", self.relevance in (*get_args(Relevance), None), "separate, shared or none")
        self._require("width", 2 <= self.width <= 4096 and self.width % 2 == 0, "even, from 2 to 4096")
        self._require("steps", 1 <= self.steps <= 16, "from 1 to 16")
        self._require("dropout", 0 <= self.dropout < 1, "at least 0 and below 1")
        self._require("members", 1 <= self.members <= 64, "from 1 to 64")
        self._require("feature_dropout", 0 <= (self.feature_dropout or 0) < 1, "at least 0 and below 1")
        self._require(
            "anchor_widths",
            self.anchor_widths is None or min(self.anchor_widths, default=0) >= 1,
            "a list of frame counts, each at least 1",
        )
        self._require("target_floor", 0 <= self.target_floor <= 1, "from 0 to 1")
        self._require("regression_weight", 0 < self.regression_weight < math.inf, "above 0")
        narrow = 2 if self.evidence_width is None else self.evidence_width
        self._require("evidence_width", 2 <= narrow <= 4096 and narrow % 2 == 0, "even, from 2 to 4096")
        if self.readout == "product":
            self._require("width", self.width % MATCHES == 0, f"a multiple of {MATCHES}")
        for key, head in HEAD_KEYS.items():
            if head != self.head and getattr(self, key) != getattr(ModelConfig, key):
                raise ValueError(
                    f"model.{key} belongs to `head: {head}`, and this run has `head: {self.head}`. "
                    "Remove it, or change model.head or model.preset"
                )

    def _require(self, key: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise ValueError(f"model.{key} should be {wanted}, not {getattr(self, key)!r}")

    @property
    def frame_level_width(self) -> int:
        return (self.evidence_width or self.width // 2) if self.readout == "product" else self.width

    @property
    def encoder_dropout(self) -> float:
        """Of a pretrained encoder's vectors, which are always wide. `dropout: 0` turns it off too."""
        return WIDE_DROPOUT if self.dropout else 0

    def suited_to(self, shape: InputShape) -> Self:
        """Choose what is None. A model folder holds the result, so a later rule never changes its answers."""
        wideness = min(max(math.log(shape.feature_width / NARROW) / math.log(WIDE / NARROW), 0), 1)
        chosen = {
            "feature_dropout": round(WIDE_DROPOUT * wideness, 2),
            "centre_videos": wideness >= 0.5,
            "pooled_nodes": bool(shape.classes) or wideness < 0.5,
            "relevance": "separate" if shape.classes else "shared",
        }
        return replace(self, **{key: value for key, value in chosen.items() if getattr(self, key) is None})  # type: ignore[arg-type]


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
