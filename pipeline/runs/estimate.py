"""How long extraction will take on this machine, before any of it has run."""

import subprocess
import time
from contextlib import suppress
from functools import cache

import numpy as np

from ..bfloat16 import Matrix, is_native
from ..extractors.protocol import Cost
from ..hardware import cpu_count, gpu_ids

START_S = 6  # to import a network and load its weights
PIXELS_A_SECOND = 7e8  # that one core decodes
PYTORCH_GAIN = 1.4  # of its bfloat16 products, with packed weights, over those that are timed here
# The makers' dense half-precision TFLOP/s. The first part of a name that matches counts.
GPU_TFLOPS = {
    **{"B200": 2250, "H200": 990, "H100 PCIe": 756, "H100": 990, "A100": 312, "V100": 125},
    **{"L40S": 362, "L40": 181, "L4": 121, "A4000": 77, "A40": 150, "A10": 125, "A6000": 155, "T4": 65},
    **{"5090": 210, "4090": 165, "3090": 71},
}
OTHER_GPU_TFLOPS = 70
GPU_SHARE = 0.22  # of that rate, which the Visual Genome detector reached on an H100


def estimate(cost: Cost) -> tuple[float, str]:
    """Return the seconds, and what they rest on."""
    decoding_s = cost.decoded_pixels / (PIXELS_A_SECOND * cpu_count())
    if not gpu_ids():
        rate = _cpu_flops(cost.bfloat16 and is_native())
        return START_S + decoding_s + cost.flops / rate, "at this CPU's matrix rate"
    name = _gpu_name()
    tflops = next((rate for part, rate in GPU_TFLOPS.items() if part in name), OTHER_GPU_TFLOPS)
    network_s = cost.flops / (len(gpu_ids()) * GPU_SHARE * tflops * 1e12)
    if decoding_s > network_s:
        return START_S + decoding_s, "at the pace of decoding"
    return START_S + network_s, f"estimated for {name}"


def _gpu_name() -> str:
    command = ["nvidia-smi", f"--id={gpu_ids()[0]}", "--query-gpu=name", "--format=csv,noheader"]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(command, text=True).strip()
    return "an unknown GPU"


@cache
def _cpu_flops(bfloat16: bool) -> float:
    """Time a product of a layer's shape, in the precision that the network will have."""
    rows, weights, times = np.ones((400, 2000), np.float32), np.ones((3000, 2000), np.float32), []
    layer = Matrix(weights) if bfloat16 else lambda rows: rows @ weights.T
    for _ in range(5):
        start = time.perf_counter()
        layer(rows)
        times.append(time.perf_counter() - start)
    return 2 * len(rows) * weights.size / min(times) * (PYTORCH_GAIN if bfloat16 else 1)
