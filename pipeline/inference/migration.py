"""Reads version 1 of the model folder as settings and weights of today's network. The folder is not changed.

Version 1's `improved` had no graphs and kept its members side by side in each tensor. Its matcher, in a file
of its own, is the relevance head with `separate` inputs.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

from ...models.config import ModelConfig
from ...models.sentences import ATTENTION_SCALE

Weights = Mapping[str, Tensor]

CHANCE = 0.2  # for Calibration.chance, which needs the validation split's size: version 1 did not record it
IMPROVED_KEYS = ("members", "feature_dropout", "centre_videos", "self_similarity", "span_prior", "ranking")
IMPROVED_PARTS = {
    "sentence_encoder": "bag",
    "memories": "none",
    "readout": "product",
    "pooled_nodes": False,
    "head": "spans",
}
# How a weight's name begins, and what that becomes inside a member. The first that fits is used.
PAPER_NAMES = {
    r"body\.encoder\.": "encoder.",
    r"body\.features\.": "encoder.features.",
    r"body\.hierarchy\.first\.": "hierarchies.0.objects.",
    r"body\.hierarchy\.second\.": "hierarchies.1.",
    r"body\.hierarchy\.(?=objects|frames)": "hierarchies.0.",
    r"body\.hierarchy\.": "hierarchies.0.objects.",
    r"body\.levels\.0\.": "{first_level}.",
    r"body\.levels\.1\.": "hierarchies.0.frames.",
}
IMPROVED_NAMES = {
    r"body\.(describe\.|(?=features))": "encoder.",
    r"body\.ask\.": "hierarchies.0.objects.pooling.ask.",
    r"head\.(?=enter|condition)": "hierarchies.0.evidence.",
}
MATCHER_INPUTS = ("appearance", "place", "classes", "word_norm", "reader")


def upgraded_description(saved: dict[str, Any]) -> dict[str, Any]:
    """Return what version 2's model.json would hold."""
    old, calibration = saved["settings"]["model"], saved["calibration"]
    model = {key: value for key, value in old.items() if key not in IMPROVED_KEYS}
    if old["preset"] == "improved":
        model = old | IMPROVED_PARTS
    model["relevance"] = "separate" if calibration else "none"
    training = {key: value for key, value in saved["settings"]["training"].items() if key != "search_epochs"}
    return saved | {
        "settings": saved["settings"] | {"model": model, "training": training},
        "calibration": calibration and calibration | {"chance": CHANCE},
    }


def _renamed(name: str, names: Mapping[str, str]) -> str:
    for pattern, start in names.items():
        if found := re.match(pattern, name):
            return start + name[found.end() :]
    return name


def _paper(weights: Weights) -> Iterator[tuple[str, Tensor]]:
    fused = "body.levels.0.streams.reasoners.0.from_sentence.weight" in weights
    first_level = "hierarchies.0.objects" if fused else "hierarchies.0.frames"
    for name, tensor in weights.items():
        if name.startswith("query.attention.merge."):
            tensor = tensor / ATTENTION_SCALE
        name = _renamed(name, PAPER_NAMES).format(first_level=first_level)
        yield "members.0." + re.sub(r"objects\.(?=key|attention)", "objects.pooling.", name), tensor


def _improved(weights: Weights, members: int) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in weights.items():
        if name.endswith(".vectors"):  # of the labels, which all members read
            shares = [tensor] * members
        else:  # [M, inputs, outputs], or each member's rows in turn
            shares = list(tensor.mT if tensor.ndim == 3 else tensor.chunk(members))
        for member, share in enumerate(shares):
            yield f"members.{member}.{_renamed(name, IMPROVED_NAMES)}", share


def upgraded_weights(config: ModelConfig, weights: Weights, matcher: Weights) -> dict[str, Tensor]:
    """Return the network's state dict. The matcher's feature statistics were a copy of the localiser's."""
    learnt = {name: tensor for name, tensor in weights.items() if not name.startswith("standardise.")}
    state = dict(_improved(learnt, config.members) if config.preset == "improved" else _paper(learnt))
    state |= {f"prepare.{name}": weights[name] for name in weights.keys() - learnt.keys()}
    for name, tensor in matcher.items():
        if tensor.ndim == 3:  # a convolution: [outputs, inputs, before | own | after]
            tensor = tensor[..., [1, 0, 2]].mT.flatten(1)
        if not name.startswith("standardise."):
            state[f"relevance.{'inputs.' if name.startswith(MATCHER_INPUTS) else ''}{name}"] = tensor
    return state
