"""Running a batch in as many parts as the device's memory needs."""

import gc
import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.settings.schema import Settings

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

# A process that outgrows main memory is killed, with no error to retry on. This many node values
# (queries x T x K x D) take about 3 GB in a training step.
CPU_NODE_VALUES = 1 << 24


class MicroBatches:
    """Cuts batches into parts of `size` queries, and halves that whenever a GPU runs out of memory."""

    def __init__(self, size: int) -> None:
        self.size = size

    @classmethod
    def fitted(cls, settings: Settings, device: torch.device, batch_size: int) -> "MicroBatches":
        if settings.training.micro_batch_size:
            return cls(settings.training.micro_batch_size)
        if device.type == "cuda":
            return cls(batch_size)
        nodes = settings.frames * (2 if settings.dataset.features else settings.detector.boxes)
        return cls(max(1, CPU_NODE_VALUES // (nodes * settings.model.width)))

    def run(self, count: int, work: Callable[[list[slice]], Result]) -> Result:
        """Call `work` with slices that cover `count` queries. It must be safe to start again."""
        while True:
            try:
                return work([slice(start, start + self.size) for start in range(0, count, self.size)])
            except torch.OutOfMemoryError:
                failed = min(self.size, count)
            # Only now, outside the handler, does the traceback let go of the failed attempt's tensors.
            gc.collect()
            torch.cuda.empty_cache()
            if failed <= 1:
                raise UserError(
                    "The GPU ran out of memory on a single query. Free the GPU, or lower `frames`, "
                    "`detector.boxes` or `model.width`."
                )
            self.size = (failed + 1) // 2
            logger.warning("The GPU ran out of memory. Going on with %d queries at a time.", self.size)
