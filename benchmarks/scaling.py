"""How the workflow's own time and memory grow with the number of videos.

The videos are real, tiny files. The first two steps run on them as a user's would. Detection is left out,
being the same for each video: their features are put in the store directly, and that is timed too.
"""

import csv
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import yaml

from benchmarks.measure import Cost, measure
from hvsarn.pipeline.records import VideoFeatures
from hvsarn.pipeline.runs.contents import Contents
from hvsarn.pipeline.runs.run import Run
from hvsarn.pipeline.settings.load import load_settings
from tests.detection.seeded import write_seeded_checkpoint
from tests.workflow.project import write_clip

COUNTS = (20, 2_000, 20_000)


def hvsarn(*arguments: str) -> str:
    command = [sys.executable, "-m", "hvsarn", *arguments, "--configfile", "settings.yaml"]
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def add_videos(numbers: range) -> None:
    write_clip(Path("one.mp4"), 0)
    clip = Path("one.mp4").read_bytes()
    Path("clips").mkdir(exist_ok=True)
    with Path("train.csv").open("a", newline="") as stream:
        rows = csv.writer(stream)
        rows.writerows([] if numbers.start else [("video", "start", "end", "query")])
        for number in numbers:
            padding = (16).to_bytes(4) + b"free" + number.to_bytes(8)  # a box that players skip
            Path(f"clips/{number}.mp4").write_bytes(clip + padding)
            rows.writerows((number, start, start + 1, "a person opens the door") for start in range(3))


def fill_store(run: Run) -> None:
    contents = Contents.load(run.work)
    (store,) = contents.features.stores
    video = VideoFeatures(4.0, np.array([1.0, 3.0]), np.ones((2, 1, 8), np.float16))
    keys = [video.key for video in contents.listed.videos.values()]
    for start in range(0, len(keys), run.settings.videos_per_job):
        job = keys[start : start + run.settings.videos_per_job]
        for key in job:
            store.add(key, video)
        store.pack(job)


def costs(count: int, weights: Path) -> dict[str, Cost]:
    settings = {
        "dataset": {"name": "many", "videos": "clips", "train": "train.csv", "val": "val.csv"},
        "frames": 2,
        "encoder": "none",
        "detector": {"weights": str(weights), "boxes": 1, "proposals": 1, "short_side": 32},
    }
    Path("settings.yaml").write_text(yaml.safe_dump(settings))
    write_clip(Path("clips/other.mp4"), 1)  # the rest are one picture, so none of them can be held out
    Path("val.csv").write_text("video,start,end,query\nother,0,1,a person opens the door\n")
    add_videos(range(count))
    run = Run(load_settings(settings))
    found = {"first dry run": measure(lambda: hvsarn("run", "features", "--dry-run"))}
    found["first status"] = measure(lambda: hvsarn("status"))
    found["first plan"] = measure(lambda: hvsarn("run", "features", "--omit-from", "detect"))
    found["storing"] = measure(lambda: fill_store(run))
    hvsarn("run", "features")
    assert "Up to date" in hvsarn("run", "features")
    found["up-to-date run"] = measure(lambda: hvsarn("run", "features"), repeats=3)
    found["status"] = measure(lambda: hvsarn("status"))
    found["disk"] = measure(lambda: hvsarn("disk"))
    add_videos(range(count, count + 1))
    outputs = []
    found["one video added"] = measure(lambda: outputs.append(hvsarn("run", "features", "--snakemake-log")))
    assert outputs[0].count("Detected ") == 1
    return found


def main() -> None:
    results = {}
    with tempfile.TemporaryDirectory() as root:
        weights = write_seeded_checkpoint(Path(root, "seeded.bin"))
        for count in COUNTS:
            Path(root, str(count)).mkdir()
            with chdir(Path(root, str(count))):
                results[count] = costs(count, weights)
    print(f"{'videos':18}" + "".join(f"{count:>20,}" for count in COUNTS))
    for step in results[COUNTS[0]]:
        cells = (f"{found[step].seconds:9.2f} s {found[step].added_mb:5.0f} MB" for found in results.values())
        print(f"{step:18}" + "".join(cells))
    idle = [found["up-to-date run"].seconds for found in results.values()]
    print(f"An up-to-date run of {COUNTS[-1]:,} takes {idle[-1] / idle[0]:.2f} times that of {COUNTS[0]}.")


if __name__ == "__main__":
    main()
