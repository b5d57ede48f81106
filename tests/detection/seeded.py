"""A stand-in for the Visual Genome checkpoint, in which each tensor depends only on its key and shape.

The weights detect nothing. They let two implementations of the network be compared number by number.
"""

import csv
import zlib
from pathlib import Path

import numpy as np
import torch

DATA = Path(__file__).parent / "data"

# Key suffix -> gain of a weight matrix or filter bank. Any other one has gain sqrt(2).
GAINS = {
    "stem.conv1.weight": 1 / 64,
    "objectness_logits.weight": 2.0,
    "anchor_deltas.weight": 0.25,
    "cls_score.weight": 16.0,
    "bbox_pred.weight": 4.0,
    "attr_score.weight": 8.0,
}
# Key suffix -> amount added to the last entry (background, "no attribute").
LAST_ENTRY_BOOST = {"cls_score.bias": 12.0, "attr_score.bias": 10.0}


def lookup(table, key, default):
    return next((value for suffix, value in table.items() if key.endswith(suffix)), default)


def anchors():
    """Twelve boxes that differ from detectron2's own in order, size and centre."""
    halves = [(w * s / 2, h * s / 2) for w, h in ((23, 12), (16, 16), (11, 22)) for s in (4, 8, 16, 32)]
    return np.array([(8 - w, 8 - h, 8 + w, 8 + h) for w, h in halves])


def draw(key, shape):
    """Return the float64 values of one floating-point tensor."""
    rng = np.random.RandomState(zlib.crc32(key.encode("ascii")))
    if key.endswith("cell_anchors.0"):
        return anchors()
    if key.endswith("running_var"):
        return rng.uniform(0.5, 1.5, shape)
    if key.endswith("norm.weight"):
        return rng.uniform(0.8, 1.2, shape) * (0.2 if ".conv3." in key else 1.0)
    values = rng.standard_normal(shape)
    if len(shape) == 1:
        values *= 0.05
        values[-1] += lookup(LAST_ENTRY_BOOST, key, 0.0)
        return values
    if key.endswith("cls_embedding.weight"):
        return values
    rows = values.reshape(shape[0], -1)
    rows -= rows.mean(axis=1, keepdims=True)
    return (rows * (lookup(GAINS, key, np.sqrt(2)) / np.sqrt(rows.shape[1]))).reshape(shape)


def seeded_state():
    state = {}
    with (DATA / "manifest.tsv").open(newline="") as stream:
        for row in csv.DictReader(stream, delimiter="\t"):
            shape = tuple(int(n) for n in row["shape"].split(",") if n)
            values = np.zeros(shape) if row["dtype"] == "int64" else draw(row["key"], shape)
            state[row["key"]] = torch.from_numpy(values.astype(row["dtype"]))
    return state


def write_seeded_checkpoint(path):
    """Write the checkpoint (262 MB) in the published layout, and return its path."""
    torch.save(seeded_state(), path)
    return path
