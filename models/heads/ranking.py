"""One softmax over a fixed set of spans: its loss, and the span most likely to be a hit."""

import torch
from torch import Tensor

from ..config import Ranking
from .base import span_iou

TARGET_POWER = 10  # a span's share of the target is its IoU to this power
HIT_IOUS = (0.5, 0.7)
HIT_SHARPNESS = 20
DISTINCT_ANSWERS = 5
RANKED_SPANS = 1200  # all of them up to T = 64. Beyond that, each query's likeliest
# Queries share one table of all spans' overlaps, unless it is over this many times the size of a query's own.
SHARED_TABLES = 16


def softmax_losses(logits: Tensor, spans: Tensor, truth: Tensor) -> Tensor:
    """Return [B] cross-entropies of `logits` [B, S] for `spans` [S, 2], given the `truth` [B, 2]."""
    overlaps = span_iou(spans, truth[:, None])
    targets = (overlaps / overlaps.amax(1, keepdim=True)) ** TARGET_POWER
    return -(targets / targets.sum(1, keepdim=True) * logits.log_softmax(-1)).sum(-1)


def hit_chances(probabilities: Tensor, spans: Tensor, answers: int) -> Tensor:
    """Return [B, S]: how likely each of `spans` [S, 2] is a hit, if the truth has `probabilities` [B, S].

    Each of the best `answers` counts only the truths that those before it miss.
    """
    ranked = torch.ones_like(probabilities, dtype=torch.bool)
    if len(spans) > RANKED_SPANS:
        kept, places = probabilities.topk(RANKED_SPANS)
        if len(spans) ** 2 > min(len(places), SHARED_TABLES) * RANKED_SPANS**2:
            rows = [
                hit_chances(row[None], spans[own], answers) for row, own in zip(kept, places, strict=True)
            ]
            return torch.zeros_like(probabilities).scatter(-1, places, torch.cat(rows))
        ranked = torch.zeros_like(ranked).scatter(-1, places, value=True)
        probabilities = probabilities * ranked
    overlaps = span_iou(spans[:, None], spans)
    loose, strict = (torch.sigmoid(HIT_SHARPNESS * (overlaps - iou)) for iou in HIT_IOUS)
    hits = (loose + strict) / 2
    chances, taken = probabilities @ hits * ranked, ~ranked
    for _ in range(answers - 1):
        best = chances.masked_fill(taken, -1).argmax(-1)
        taken = taken.scatter(-1, best[:, None], value=True)
        probabilities = probabilities * (1 - loose[best])
        chances = torch.where(taken, chances, probabilities @ hits)
    return chances


def ranking_scores(logits: Tensor, spans: Tensor, ranking: Ranking, count: int) -> Tensor:
    """Return [B, S] scores in 0..1, of which the best `count` will be used."""
    with torch.autocast(spans.device.type, enabled=False):
        scores = logits.softmax(-1)
        if ranking == "hit_chance":
            scores = hit_chances(scores, spans, min(count, DISTINCT_ANSWERS))
    return scores.clamp_max(1)
