"""Running a batch in as many parts as the device's memory needs."""

import gc
import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from ...models.config import InputShape
from ..errors import UserError
from ..settings.schema import Settings

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

# A process that outgrows main memory is killed, with no error to retry on. So a CPU's share is estimated.
CPU_BYTES = 3 << 30
BYTES_PER_NODE_VALUE = 170  # T x K x D of them a query, in a training step
BYTES_PER_FEATURE = 18  # T x K x F, as float32 copies
BYTES_PER_PAIR = 100  # of frames
BYTES_PER_RELATIVE_PAIR = 200  # of frames or boxes, whose hidden layer is kept


class MicroBatches:
    """Cuts batches into parts of `size` queries, and halves that whenever a GPU runs out of memory."""

    def __init__(self, size: int) -> None:
        self.size = size

    @classmethod
    def fitted(
        cls,
        settings: Settings,
        shape: InputShape,
        device: torch.device,
        batch_size: int,
        boxes: int | None = None,
    ) -> "MicroBatches":
        """Give `boxes`, K, where it is known: for imported objects it is not `detector.boxes`."""
        if settings.training.micro_batch_size:
            return cls(settings.training.micro_batch_size)
        if device.type == "cuda":
            return cls(batch_size)
        model, boxes = settings.model, boxes or (settings.detector.boxes if shape.classes else 1)
        pairs = shape.frames**2 + (shape.frames * boxes**2 if model.relative_edges else 0)
        member_bytes = BYTES_PER_NODE_VALUE * shape.frames * boxes * model.width
        member_bytes += pairs * (
            BYTES_PER_RELATIVE_PAIR * model.steps if model.relative_edges else BYTES_PER_PAIR
        )
        feature_bytes = BYTES_PER_FEATURE * shape.frames * boxes * shape.feature_width
        return cls(max(1, CPU_BYTES // (model.members * member_bytes + feature_bytes)))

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
