"""Non-maximum suppression in time."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hvsarn.pipeline.evaluation.metrics import overlap

Float = TypeVar("Float", np.float32, np.float64)


def suppress(candidates: NDArray[Float], iou: float, top: int) -> NDArray[Float]:
    """Keep up to `top` rows of (start, end, score), best first, none overlapping a better one by over `iou`.

    The rows may come in any order. Of equal scores, the earlier row wins.
    """
    ranked = candidates[np.argsort(-candidates[:, 2], kind="stable")]
    alive = np.ones(len(ranked), dtype=bool)
    kept: list[int] = []
    while len(kept) < top and alive.any():
        best = int(alive.argmax())
        kept.append(best)
        alive &= overlap(ranked, ranked[best]) <= iou
        alive[best] = False
    return ranked[kept]
