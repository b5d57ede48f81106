"""Runs the named benchmarks, or the usual ones, each in a process of its own. Some skip without data."""

import subprocess
import sys

from hvsarn.pipeline.hardware import gpu_ids

USE_A_GPU = ("detector", "training_step", "loading")
ACCURACY = ("label_free", "charades", "cad120")
ALL = (
    *USE_A_GPU,
    "vectors",
    "scoring",
    "decoding",
    "feed",
    "scaling",
    "indexing",
    "library",
    "estimates",
    *ACCURACY,
)

for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    device = ["--device", "cuda"] if name in USE_A_GPU and gpu_ids() else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *device], check=True)
