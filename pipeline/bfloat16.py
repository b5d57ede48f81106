"""Matrix products in bfloat16 without PyTorch, by NumKong. They are quick on any processor."""

import numkong
import numpy as np
from numpy.typing import NDArray

from .hardware import cpu_count

MAX_THREADS = 8  # a sentence's products are too small to share among more


def is_native() -> bool:
    """Tell whether the processor has AVX-512 with bfloat16, which NumKong names after AMD's first such."""
    return bool(numkong.get_capabilities()["genoa"])


class Matrix:
    """A linear layer's weights, [out, in]."""

    def __init__(self, values: NDArray[np.float32]) -> None:
        self.outputs, self._values = len(values), numkong.astype(values, "bf16")

    def __call__(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Map [N, in] to [N, out]. Packing these few rows, rather than the weights, keeps loading quick."""
        packed = numkong.dots_pack(numkong.astype(rows, "bf16"))
        threads = min(cpu_count(), MAX_THREADS)
        return np.asarray(numkong.dots_packed(self._values, packed, threads=threads)).T.copy()
