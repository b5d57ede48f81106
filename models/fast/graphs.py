# mypy: disable-error-code="no-untyped-call"
"""Fully connected graphs, held so that work which ignores the sentence is done once a video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from .operators import mix

# A CPU takes the frames a few at a time, this many node values in all, so that temporaries stay in cache and
# their memory is reused instead of being mapped afresh.
CPU_CHUNK = 1 << 20


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Normalise the last axis over the places that `mask` marks. With none marked, every weight is 0."""
    return torch.where(mask, scores, torch.finfo(scores.dtype).min).softmax(-1) * mask


def weighted_sum(weights: Tensor, nodes: Tensor) -> Tensor:
    """Reduce [..., K] and [..., K, D] to [..., D]."""
    return mix(weights.unsqueeze(-2), nodes).squeeze(-2)


class _RepeatRows(torch.autograd.Function):
    """`index_select` with a matrix product for its gradient, instead of half-precision atomic sums."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, owners: Tensor) -> Tensor:
        ctx.save_for_backward(owners)
        ctx.count = len(rows)
        return rows.contiguous().index_select(0, owners)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (owners,) = ctx.saved_tensors
        owned = torch.arange(ctx.count, device=owners.device)[:, None] == owners
        return (owned.to(grad.dtype) @ grad.flatten(1)).unflatten(1, grad.shape[1:]), None


def repeat_rows(rows: Tensor, owners: Tensor) -> Tensor:
    """Give each query its video's row: [V, ...] and [B] to [B, ...]."""
    if rows.is_cuda and rows.requires_grad:
        repeated: Tensor = _RepeatRows.apply(rows, owners)
        return repeated
    return rows.index_select(0, owners)


@dataclass(frozen=True)
class Edges:
    """What is known of each pair of nodes, whatever the sentence."""

    values: Tensor  # [R, V, G, K, K]
    owners: Tensor  # [B]


@dataclass(frozen=True)
class Graphs:
    """G graphs of K nodes for each of B queries: T graphs of K objects, or one graph of T frames.

    Query b's nodes are `nodes[owners[b]] @ basis.T + offset[b]`. That sum is left unevaluated, as linear
    maps and weighted means cost less on its parts. A part that is None does nothing.
    """

    nodes: Tensor  # [V, G, K, D] while `owners` is set, else [B, G, K, D]
    mask: Tensor  # [V or B, G, K] False for padding, whose nodes hold finite values that nothing reads
    owners: Tensor | None = None  # [B]
    offset: Tensor | None = None  # [B, G, D]
    basis: Tensor | None = None  # [D, D]
    edges: Edges | None = None

    def relations(self) -> Tensor:
        """Return the edges' values, [R, V or B, G, K, K], for each row of `nodes`."""
        if self.edges is None:
            raise ValueError("these graphs were built without relative edges")
        values = self.edges.values
        return values.index_select(1, self.edges.owners) if self.owners is None else values

    def first(self, count: int | None) -> Self:
        """Keep the first queries of freshly encoded graphs."""
        owners = None if self.owners is None else self.owners[:count]
        return replace(
            self, owners=owners, edges=self.edges and replace(self.edges, owners=self.edges.owners[:count])
        )

    def per_query(self, rows: Tensor) -> Tensor:
        """Turn a tensor with the same rows as `nodes` into one with a row for each query."""
        return rows if self.owners is None else repeat_rows(rows, self.owners)

    def unshared(self) -> Self:
        """Give every query its own, evaluated, nodes."""
        graphs = self.evaluated()
        return type(self)(graphs.per_query(graphs.nodes), graphs.per_query(graphs.mask), edges=self.edges)

    def evaluated(self) -> Self:
        """Apply the basis and the offset. Videos stay shared if there is no offset."""
        nodes = self.nodes if self.basis is None else functional.linear(self.nodes, self.basis)
        if self.offset is None:
            return replace(self, nodes=nodes, basis=None)
        nodes = self.per_query(nodes) + self.offset.unsqueeze(-2)
        return type(self)(nodes, self.per_query(self.mask), edges=self.edges)

    def mapped(self, weight: Tensor) -> Self:
        """Multiply every node by `weight` [any width, D]."""
        offset = None if self.offset is None else functional.linear(self.offset, weight)
        folded = weight if self.basis is None else weight @ self.basis
        return replace(self, nodes=functional.linear(self.nodes, folded), offset=offset, basis=None)

    def pooled(self, weights: Tensor) -> Tensor:
        """Sum each graph's nodes by `weights` [B, G, K], giving [B, G, D]."""
        total = weighted_sum(weights, self.per_query(self.nodes))
        if self.basis is not None:
            total = functional.linear(total, self.basis)
        if self.offset is not None:
            total = total + self.offset * weights.sum(-1, keepdim=True).to(total.dtype)
        return total

    def mean(self) -> Tensor:
        """Average each graph's nodes, giving [B, G, D]: zeros for a graph with none."""
        present = self.per_query(self.mask).to(self.nodes.dtype)
        return self.pooled(present / present.sum(-1, keepdim=True).clamp_min(1))

    def neighbours(self) -> Tensor:
        """Mark, for each node, the other real nodes of its graph: [V or B, G, K, K]."""
        itself = torch.eye(self.mask.shape[-1], dtype=torch.bool, device=self.mask.device)
        return self.mask.unsqueeze(-2) & ~itself


def by_frames(objects: Sequence[Graphs], queries: int) -> Iterator[Sequence[Graphs]]:
    """Split freshly encoded graphs into runs of frames, on a CPU."""
    first = objects[0]
    _, frames, boxes, width = first.nodes.shape
    size = max(1, CPU_CHUNK // (queries * boxes * width)) if first.nodes.is_cpu else frames
    if size >= frames:
        yield objects
        return
    for index, streams in enumerate(zip(*(graphs.nodes.split(size, 1) for graphs in objects), strict=True)):
        some = slice(index * size, (index + 1) * size)
        edges = first.edges and replace(first.edges, values=first.edges.values[:, :, some])
        yield [
            Graphs(nodes.contiguous(), first.mask[:, some], first.owners, edges=edges) for nodes in streams
        ]
