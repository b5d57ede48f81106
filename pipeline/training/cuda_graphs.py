"""`training.cuda_graphs`: record a step's thousands of kernel launches once, and replay them as one."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...models.batch import Batch

Objective = Callable[..., Tensor]  # of a Batch and its targets

WORDS_STEP = 32  # sentences are padded to a multiple of this, so that most batches have one shape
SIGHTINGS = 8  # of a shape before it is recorded
MOST_GRAPHS = 2  # each keeps a whole step's memory


class _Flat(nn.Module):
    """The objective as a module of tensors alone, which is what PyTorch records."""

    def __init__(self, network: nn.Module, objective: Objective, names: tuple[str, ...]) -> None:
        super().__init__()
        self.network, self.objective, self.names = network, objective, names

    def forward(self, *tensors: Tensor) -> Tensor:
        return self.objective(
            Batch(**dict(zip(self.names, tensors, strict=False))), *tensors[len(self.names) :]
        )


def _record(module: nn.Module, examples: tuple[Tensor, ...]) -> Any:
    dtype, enabled = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")
    with torch.autocast("cuda", dtype, enabled, cache_enabled=False):
        return torch.cuda.make_graphed_callables(module, examples, allow_unused_input=True)


class Replayed:
    """An objective that is replayed for batches of the commonest shapes, and run as usual for the rest."""

    def __init__(self, network: nn.Module, objective: Objective) -> None:
        self._network, self._objective = network, objective
        self._seen: Counter[tuple[torch.Size, ...]] = Counter()
        self._graphs: dict[tuple[torch.Size, ...], Objective] = {}

    def __call__(self, batch: Batch, *targets: Tensor) -> Tensor:
        # An earlier part's gradient may lie in a recording's memory, which a replay would overwrite.
        if any(weight.grad is not None for weight in self._network.parameters()):
            return self._objective(batch, *targets)
        padded = replace(
            batch, words=functional.pad(batch.words, (0, 0, 0, -batch.words.shape[1] % WORDS_STEP))
        )
        parts = {name: part for name, part in vars(padded).items() if part is not None}
        tensors = (*parts.values(), *targets)
        shapes = tuple(tensor.shape for tensor in tensors)
        self._seen[shapes] += 1
        if self._seen[shapes] == SIGHTINGS and len(self._graphs) < MOST_GRAPHS:
            flat = _Flat(self._network, self._objective, tuple(parts))
            self._graphs[shapes] = _record(flat, tuple(tensor.clone() for tensor in tensors))
        return self._graphs[shapes](*tensors) if shapes in self._graphs else self._objective(batch, *targets)
