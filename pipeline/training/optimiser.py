"""One optimiser step: the same gradient however the batch is divided among micro-batches and devices."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from ..inference.feed import Step
from ..inference.micro_batches import MicroBatches
from ..settings.training import TrainingSettings

Loss = Callable[[Step, slice], Tensor]  # the mean over those of the step's pairs


def learning_rate(settings: TrainingSettings, step: int, steps: int) -> float:
    """Return the rate of step 1, 2, ..., `steps`."""
    warmup = max(1, min(settings.warmup_steps, steps // 5))
    if step <= warmup:
        return settings.learning_rate * step / warmup
    if settings.schedule == "cosine":
        return settings.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup + 1))) / 2
    return settings.learning_rate * math.sqrt(warmup / step)


class _Objective(nn.Module):
    """What Fabric wraps. It takes a closure, since Fabric would round boxes and spans to half precision."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


class Optimiser:
    """AdamW with its schedule, clipping and moving average. Moves the network to Fabric's device."""

    def __init__(
        self, fabric: Fabric, network: nn.Module, settings: TrainingSettings, steps: int, parts: MicroBatches
    ) -> None:
        self.fabric, self.network, self.settings, self.parts = fabric, network, settings, parts
        self.steps, self.step = steps, 0
        # The network to validate and keep.
        self.averaged = copy.deepcopy(network).to(fabric.device) if settings.average_decay else network
        self._weights = [weight for weight in network.to(fabric.device).parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [w for w in self._weights if w.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [w for w in self._weights if w.ndim <= 1], "weight_decay": 0.0},
        ]
        scaled = fabric.strategy.precision.precision == "16-mixed"  # Fabric cannot then clip a fused one
        self._objective, self._adam = fabric.setup(
            _Objective(network), torch.optim.AdamW(groups, fused=not scaled)
        )

    def backward(self, step: Step, loss: Loss, batch_size: int) -> Tensor:
        """Set the gradient of the mean loss of all devices' `batch_size` pairs. Return this one's sum."""

        def accumulate(parts: list[slice]) -> Tensor:
            self._adam.zero_grad()
            total = torch.zeros((), device=self.fabric.device)
            for part in parts:
                summed = self._objective(partial(loss, step, part)) * len(step.pairs[part])
                self.fabric.backward(summed * (self.fabric.world_size / batch_size))  # DDP averages
                total += summed.detach()
            return total

        # Devices exchange nothing until each has its gradient, so one can run out of memory and start again.
        with self.fabric.no_backward_sync(self._objective, enabled=self.fabric.world_size > 1):
            total = self.parts.run(len(step.pairs), accumulate)
        if self.fabric.world_size > 1:
            self.fabric.backward(self._objective(self._zero_loss))
        return total

    def _zero_loss(self) -> Tensor:
        """Reach every weight and change no gradient, which makes DDP exchange them all."""
        return 0 * torch.stack([weight.sum() for weight in self._weights]).sum()

    def update(self) -> None:
        self.step += 1
        for group in self._adam.param_groups:
            group["lr"] = learning_rate(self.settings, self.step, self.steps)
        if self.settings.clip_norm:
            self.fabric.clip_gradients(
                self._objective, self._adam, max_norm=self.settings.clip_norm, error_if_nonfinite=False
            )
        self._adam.step()
        if self.averaged is not self.network:
            decay = min(self.settings.average_decay, self.step / (self.step + 9))  # forget the start quickly
            average = torch.optim.swa_utils.get_ema_multi_avg_fn(decay)
            average(list(self.averaged.parameters()), list(self.network.parameters()), None)
            for mean, buffer in zip(self.averaged.buffers(), self.network.buffers(), strict=True):
                mean.copy_(buffer)

    def _stateful(self) -> dict[str, Any]:
        return {
            "network": self.network,
            "averaged": self.averaged,
            "adam": self._adam,
            "precision": self.fabric.strategy.precision,
        }

    def state_dict(self) -> dict[str, Any]:
        return {"step": self.step} | {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name, part in self._stateful().items():
            if state[name]:  # only float16 has a state, and the run may have begun on a card with bfloat16
                part.load_state_dict(state[name])
