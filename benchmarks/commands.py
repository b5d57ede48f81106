"""Times each command from start to finish, on a small input and a large one: `python -m benchmarks.commands`.

Run it where the demo was run. The benchmarks `scaling`, `scoring` and `app` time the other commands.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure

RUN, VIDEOS, SENTENCE = "results/demo/default", "data/demo/videos", "a cat is visible"
MODEL, VIDEO, TRAIN = f"{RUN}/model", f"{VIDEOS}/test_000.mp4", "data/demo/train.csv"
DETR = "--detector facebook/detr-resnet-50 --short-side 240"
RUNS = 50


def prepare(out: Path) -> None:
    header, *rows = Path(TRAIN).read_text().splitlines(keepends=True)
    (out / "one.csv").write_text(header + rows[0])
    (out / "many.csv").write_text(header + "".join(rows) * 15)
    for number in range(RUNS):
        shutil.copytree(RUN, out / "runs" / str(number))


def commands(out: Path) -> dict[str, tuple[str, str]]:
    """Return each row's small and large arguments, in which ASK stands for the sentence."""
    own, listed = f"--store {out}/store", f"search {MODEL} {VIDEOS} ASK"
    rows = {
        "annotations: 2,595 or 38,925 rows": ("annotations {}", TRAIN, f"{out}/many.csv"),
        "frames: 4 or 400": (f"frames {VIDEO} --count {{0}} --out {out}/frames{{0}}", 4, 400),
        "detect: 1 or 64 frames": (f"detect {VIDEO} --frames {{0}} --out {out}/{{0}}.npz {DETR}", 1, 64),
        "locate: a new or a cached video": (f"locate {MODEL} {VIDEO} ASK {{}}", own, ""),
        "search: 1 or 135 videos": (f"search {MODEL} {{}} ASK", VIDEO, VIDEOS),
        "search --html: 1 or 50 moments": (f"{listed} --top {{0}} --html {out}/{{0}}.html", 1, 50),
        "search --clips: 1 or 50 moments": (f"{listed} --top {{0}} --clips {out}/clips{{0}}", 1, 50),
        "search --export: 1 or 50 moments": (f"{listed} --top {{0}} --export {out}/{{0}}.otio", 1, 50),
        "predict: 1 or 2,595 queries": (
            f"predict {MODEL} {{}} --videos {VIDEOS} --out {out}/predicted.jsonl",
            *(f"{out}/one.csv", TRAIN),
        ),
        f"compare: 1 or {RUNS} runs": ("compare {}", RUN, f"{out}/runs"),
        "index, no model: 1 or 135 videos": (f"index {{}} {own}", VIDEO, VIDEOS),
        "search, no model: 1 or 135 videos": (f"search {{}} ASK {own}", VIDEO, VIDEOS),
        "predict, no model: 1 or 2,595 queries": (
            f"predict {{}} --videos {VIDEOS} --out {out}/predicted.jsonl {own}",
            *(f"{out}/one.csv", TRAIN),
        ),
    }
    return {name: (line.format(small), line.format(large)) for name, (line, small, large) in rows.items()}


def timed(line: str) -> str:
    command = [
        sys.executable,
        "-m",
        "hvsarn",
        *(SENTENCE if word == "ASK" else word for word in line.split()),
    ]
    cost = measure(lambda: subprocess.run(command, check=True, capture_output=True))
    return f"{cost.seconds:8.1f} s{cost.added_mb:7.0f} MB"


def main() -> None:
    print(f"{'--help':40}{timed('--help')}")
    with tempfile.TemporaryDirectory() as out:
        prepare(Path(out))
        for name, lines in commands(Path(out)).items():
            print(f"{name:40}{''.join(map(timed, lines))}", flush=True)


if __name__ == "__main__":
    main()
