"""Times each command from start to finish, on a small input and a large one: `python -m benchmarks.commands`.

Run it where the demo was run. It adds nothing to that folder.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure

MODEL, VIDEOS, SENTENCE = "results/demo/default/model", "data/demo/videos", "a cat is visible"
VIDEO, DETR = f"{VIDEOS}/test_000.mp4", ("--detector", "facebook/detr-resnet-50", "--short-side", "240")


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        header, *rows = Path("data/demo/train.csv").read_text().splitlines(keepends=True)
        Path(out, "many.csv").write_text(header + "".join(rows) * 15)
        commands = {
            "--help": ["--help"],
            f"annotations, {len(rows):,} rows": ["annotations", "data/demo/train.csv"],
            f"annotations, {15 * len(rows):,} rows": ["annotations", f"{out}/many.csv"],
            "frames, 4": ["frames", VIDEO, "--count", "4", "--out", f"{out}/few"],
            "frames, 400": ["frames", VIDEO, "--count", "400", "--out", f"{out}/many"],
            "detect, 1 frame": ["detect", VIDEO, "--frames", "1", "--out", f"{out}/1.npz", *DETR],
            "detect, 64 frames": ["detect", VIDEO, "--frames", "64", "--out", f"{out}/64.npz", *DETR],
            "status": ["status", "demo"],
            "disk": ["disk"],
            "run, up to date": ["run", "demo"],
            "locate, new video": ["locate", MODEL, VIDEO, SENTENCE, "--store", f"{out}/store"],
            "locate, cached": ["locate", MODEL, VIDEO, SENTENCE],
            "locate, page and clip": [
                *("locate", MODEL, VIDEO, SENTENCE),
                *("--html", f"{out}/why.html", "--clip", f"{out}/cut.mp4"),
            ],
        }
        for name, arguments in commands.items():
            command = [sys.executable, "-m", "hvsarn", *arguments]
            cost = measure(lambda: subprocess.run(command, check=True, capture_output=True))  # noqa: B023
            print(f"{name:28}{cost.seconds:6.2f} s{cost.added_mb:7.0f} MB")


if __name__ == "__main__":
    main()
