"""Scores search with no labels, and training on top of it, on real clips and with every default.

It needs the data that benchmarks.msvd_data and benchmarks.charades_data build. Sentences are searched for
through one open Localizer, as `hvsarn search --all` would; all else runs as commands.
"""

import csv
import json
import logging
import subprocess
import sys
from pathlib import Path

import click

from benchmarks import charades_data, msvd_data
from hvsarn import Localizer
from hvsarn.pipeline.files import read_json

# Events that are in none of the home clips. They are model-written, and half could well happen in a home.
ABSENT = Path(__file__).with_name("absent_events.txt")
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


def data_options(command):
    for name, default in (("--msvd", msvd_data.DATA), ("--home", charades_data.DATA / "clips")):
        command = click.option(name, type=FOLDER, default=default, show_default=True)(command)
    return command


def has_data(*folders: Path) -> bool:
    if missing := [str(folder) for folder in folders if not folder.is_dir()]:
        print(
            f"Skipped, as there is no {' or '.join(missing)}. docs/searching.md says how to build the data."
        )
    return not missing


def hvsarn(work: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "hvsarn", *map(str, arguments)]
    return subprocess.run(command, cwd=work, check=True, stdout=subprocess.PIPE, text=True).stdout


def rows_of(*files: Path) -> list[dict[str, str]]:
    return [row for file in files for row in csv.DictReader(file.read_text(encoding="utf-8").splitlines())]


def predicted(work: Path, queries: Path, videos: Path) -> dict[str, float]:
    hvsarn(work, "predict", queries, "--videos", videos, "--out", "predicted.jsonl")
    return json.loads(hvsarn(work, "evaluate", queries, "predicted.jsonl", "--json"))


def trained(work: Path, name: str, folder: Path) -> Path:
    """Return the results of a run on the encoder alone."""
    dataset = {"name": name, "videos": folder, "train": folder / "train.csv", "test": folder / "test.csv"}
    settings = [f"dataset.{key}={json.dumps(str(value))}" for key, value in dataset.items()]
    hvsarn(work, "run", "train", "--config", "detector=none", *settings)
    return work / "results" / name / "default"


def right_first(localizer: Localizer, folder: Path, rows: list[dict[str, str]]) -> int:
    firsts = (localizer.search(folder, row["query"], 1, include_poor=True)[0] for row in rows)
    return sum(
        Path(first.video).stem == Path(row["video"]).stem for first, row in zip(firsts, rows, strict=True)
    )


@click.command(help=__doc__)
@data_options
@click.option("--work", type=FOLDER, default="data/label_free", show_default=True, help="Keeps the index.")
def main(msvd: Path, home: Path, work: Path) -> None:
    if not has_data(msvd, home):
        return
    logging.getLogger("hvsarn").setLevel(logging.ERROR)
    work.mkdir(parents=True, exist_ok=True)
    for folder in (msvd / "clips", msvd / "joined", home):
        hvsarn(work, "index", folder)
    alone, lines = Localizer.load(store=work / "features"), []

    captions = rows_of(msvd / "captions.csv")
    lines.append(
        (
            "MSVD, right clip first",
            f"{100 * right_first(alone, msvd / 'clips', captions) / len(captions):.1f}",
        )
    )
    joined = predicted(work, msvd / "joined/all.csv", msvd / "joined")
    lines.append(
        ("MSVD joined by seven, R1@0.5 / R1@0.7", f"{joined['R1@0.5']:.1f} / {joined['R1@0.7']:.1f}")
    )

    own = rows_of(home / "train.csv", home / "test.csv")
    msvd_data.write_csv(work / "home.csv", tuple(own[0]), *(tuple(row.values()) for row in own))
    at_home = predicted(work, work / "home.csv", home)
    lines.append(("Home clips, R1@0.5 / R1@0.7", f"{at_home['R1@0.5']:.1f} / {at_home['R1@0.7']:.1f}"))
    for name, sentences in (
        ("their own sentences", [row["query"] for row in own]),
        ("absent events", ABSENT.read_text().splitlines()),
        ("MSVD's captions", [row["query"] for row in captions]),
    ):
        verdicts = [alone.search(home, sentence, 1, include_poor=True)[0].verdict for sentence in sentences]
        shares = (f"{verdicts.count(each) / len(verdicts):.0%} {each}" for each in ("good", "weak", "poor"))
        lines.append((f"Home clips, {len(sentences)} of {name}", ", ".join(shares)))

    test, model = rows_of(home / "test.csv"), trained(work, "home", home) / "model"
    counts = [
        right_first(each, home, test) for each in (Localizer.load(model, store=work / "features"), alone)
    ]
    lines.append(
        ("Home clips, right video first: trained / untrained", f"{counts[0]} / {counts[1]} of {len(test)}")
    )
    results = trained(work, "joined", msvd / "joined")
    after = json.loads(
        hvsarn(work, "evaluate", msvd / "joined/test.csv", results / "predictions.jsonl", "--json")
    )
    before = predicted(work, msvd / "joined/test.csv", msvd / "joined")
    lines.append(
        (
            "Three joined videos, R1@0.7: trained / untrained",
            f"{after['R1@0.7']:.1f} / {before['R1@0.7']:.1f}",
        )
    )
    epochs = [read_json(folder / "model.json")["best_epoch"] for folder in (model, results / "model")]
    lines.append(("The epochs kept, where 0 is the encoder's own answer", f"{epochs[0]} and {epochs[1]}"))
    print("\n".join(f"{name:54}{figure}" for name, figure in lines))


if __name__ == "__main__":
    main()
