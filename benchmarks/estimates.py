"""Sets the first estimate of `hvsarn status` beside the time that `hvsarn run features` then takes.

The videos are the home clips and MSVD's joined ones. Visual Genome's weights are seeded.
"""

import json
import tempfile
import time
from itertools import product
from pathlib import Path

import click

from benchmarks.label_free import data_options, has_data, hvsarn
from tests.detection.seeded import write_seeded_checkpoint

CASES = {
    "The encoder": {"detector": "none"},
    "DETR": {
        "encoder": "none",
        "frames": 16,
        "detector": {"name": "facebook/detr-resnet-50", "short_side": 270},
    },
    "Visual Genome": {
        "encoder": "none",
        "frames": 4,
        "detector": {"weights": "seeded.bin", "short_side": 224, "proposals": 30},
    },
}


@click.command(help=__doc__)
@data_options
def main(msvd: Path, home: Path) -> None:
    if not has_data(msvd, home):
        return
    for videos, (name, settings) in product((home, msvd / "joined"), CASES.items()):
        dataset = {"name": "some", "videos": videos} | {
            each: videos / f"{each}.csv" for each in ("train", "test")
        }
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            write_seeded_checkpoint(work / "seeded.bin")
            (work / "run.yaml").write_text(json.dumps(settings | {"dataset": dataset}, default=str))
            estimate_s = json.loads(hvsarn(work, "status", "--configfile", "run.yaml", "--json"))["seconds"]
            start = time.perf_counter()
            hvsarn(work, "run", "features", "--configfile", "run.yaml")
            took_s = time.perf_counter() - start
            print(f"{videos.name:8}{name:16}estimated {estimate_s:5.0f} s, took {took_s:5.0f} s", flush=True)


if __name__ == "__main__":
    main()
