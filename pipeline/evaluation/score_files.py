"""The files that evaluation leaves in a results folder, and the words that every view of them shares."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..datasets.catalog import NOT_PUBLISHED
from ..errors import UserError
from ..files import read_json

FORMAT_VERSION = 1
MANY_UNKNOWN = 0.02  # share of the scored words

BASELINES = {
    "frames_shuffled": "Frames shuffled",
    "sentence_only": "Sentence only (blind)",
    "fixed_windows": "Fixed windows (blind)",
}
# The folders of a whole path, alone or inside a sentence.
_FOLDERS = re.compile(
    r"""(?:^|(?<=[\s'"(]))(?:[A-Za-z]:|file:/*)?[/\\]+(?=\S)(?:[^/\\\n":]+(?<![ '(])[/\\])+"""
)


def without_paths(value: Any) -> Any:
    """Cut each whole path in a JSON-like value down to its last name, since scores get passed on."""
    if isinstance(value, Mapping):
        return {without_paths(key): without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_paths(item) for item in value]
    return _FOLDERS.sub(".../", value) if isinstance(value, str) else value


def read_result(path: Path) -> dict[str, Any]:
    """Read `metrics.json`, `examples.json` or `seeds.json`."""
    try:
        result: dict[str, Any] = dict(read_json(path))
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path} is damaged. Delete it, and run again.") from error
    if result.get("format_version") != FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {result.get('format_version')}, and this hvsarn reads "
            f"{FORMAT_VERSION}. Give the results of a `train` run, or upgrade hvsarn."
        )
    return result


def model_name(result: Mapping[str, Any]) -> str:
    """Scores that another method earned must not pass for HVSARN's."""
    preset = result["settings"]["model"]["preset"]
    if result["best_epoch"] == 0:
        return "The untrained encoder"
    if preset == "paper":
        return "HVSARN"
    # In release 0.1, whose results have no verdict, `improved` was another network.
    return f"HVSARN, {preset}" if "verdict" in result else f"{preset.capitalize()} preset"


def scored_videos(result: Mapping[str, Any]) -> str:
    count = result["coverage"][result["split"]]["videos"]
    return f"{count:,} {result['split']} video{'s' * (count != 1)}"


def _coverage(facts: Mapping[str, Any], split: str) -> str:
    counts = facts["coverage"][split]
    return f"{counts['usable']:,} of {counts['videos']:,} {split} videos"


def cautions(result: Mapping[str, Any]) -> list[str]:
    """Return what a reader must know before quoting these scores."""
    notes, split = [], result["split"]
    if result["dataset"] == "demo":
        notes.append(
            "The demo's videos are generated: this is proof that the pipeline learns, not a benchmark."
        )
    if NOT_PUBLISHED in (labels := result.get("splits", {}).get("labels", "")):
        notes.append(f"These scores cannot be set beside published ones. The labels are {labels}.")
    if split != "test":
        kept_last = "settings" in result and result["settings"]["training"]["keep"] == "last"
        bias = "" if kept_last else ", which flatter: they also chose the epoch"
        notes.append(f"There is no test split. These are validation scores{bias}.")
    if result["coverage"][split]["usable"] < result["coverage"][split]["videos"]:
        notes.append(f"Only {_coverage(result, split)} could be read. The others' queries count as misses.")
    if words := result.get("unknown_words"):
        blind = words["queries_with_no_known_word"]
        if blind or words["unknown"] > MANY_UNKNOWN * words["words"]:
            notes.append(
                f"{words['unknown']:,} of the {words['words']:,} words in the {split} sentences have no "
                f"vector and were left out. Sentences with no known word, answered by guess: {blind:,}."
            )
    return notes


def describe(value: object) -> str:
    """Put a JSON-like value on one line."""
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {describe(item)}" for key, item in value.items() if item not in (None, {}))
    if isinstance(value, list | tuple):
        return ", ".join(map(describe, value))
    return str(value)


def provenance(facts: Mapping[str, Any]) -> dict[str, str]:
    """Say what data and features the scores come from."""
    facts = without_paths(facts)
    return {
        "Labels and splits": describe(facts["splits"]),
        "Coverage": ", ".join(_coverage(facts, split) for split in facts["coverage"]),
        "Repairs to annotations": describe(facts["repairs"]) or "none",
        "Detector": describe(
            facts["detector"] or ("none" if facts.get("encoder") else "none: imported features")
        ),
        **({"Encoder": describe(facts["encoder"])} if facts.get("encoder") else {}),
        "Word vectors": describe(facts["vectors"]),
        "Data digest": facts["data_digest"],
    }
