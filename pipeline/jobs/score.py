"""The jobs that score a model and present the scores."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from ..datasets.catalog import describe_splits
from ..files import digest, read_json, write_text
from ..hardware import hold_gpus
from ..runs.contents import Contents
from ..runs.run import GPU_LOCKS
from ..runs.stages import Stage, Stages
from ..runs.table import LEARNING
from .previous import keep_other_scores


def _roles(scored: str) -> dict[str, str]:
    """Return the split that stands as train, val and test."""
    return {name: name for name in LEARNING} | ({} if scored == "val" else {"test": scored})


def _facts(contents: Contents, scored: str) -> dict[str, Any]:
    """Return what data and features the scores come from."""
    settings, table, roles = contents.run.settings, contents.table, _roles(scored)
    described = describe_splits(settings.dataset, settings.downloads)
    if other_test := settings.dataset.more_tests.get(scored.partition(".")[2]):
        described["test"] = other_test.name
    recipe = sampled.recipe.saved() if (sampled := contents.features.sampled) else {}
    data = {role: {"queries": table.splits[n].rows, "keys": table.split(n).keys} for role, n in roles.items()}
    return {
        "splits": described,
        "coverage": {role: table.coverage(name) for role, name in roles.items()},
        "repairs": {role: table.splits[name].repairs for role, name in roles.items()},
        "detector": {"name": name, **recipe} if (name := recipe.pop("detector", None)) else None,
        "encoder": {"name": settings.encoder.name, "weights_sha256": encoded.recipe.weights_sha256}
        if (encoded := contents.features.encoded)
        else None,
        "vectors": settings.vectors.model_dump(
            exclude=None if contents.run.object_extractor else {"fasttext"}, exclude_none=True
        ),
        "data_digest": digest(data),
    }


def evaluate(contents: Contents, stage: Stage) -> None:
    out, facts = stage.results, _facts(contents, stage.split)
    splits = {role: contents.table.split(name) for role, name in _roles(stage.split).items()}
    keep_other_scores(out, facts["data_digest"])
    with hold_gpus(GPU_LOCKS, stage.settings.training.device != "cpu"):
        from ..evaluation.scoring import evaluate_run

        evaluate_run(stage.settings, contents.features, splits, facts, out, stage.model)


def write_report(contents: Contents, stage: Stage) -> list[Path]:
    from ..report import run_page

    keys, videos = contents.table.split(stage.split).keys, contents.table.videos
    paths = {} if contents.run.imported else {name: Path(videos[name].path) for name in keys}
    run_page.write_report(stage.results, contents.features, keys, paths)
    held_out = stage.model.parent / "validation_videos.txt"
    write_text(held_out, "".join(f"{video}\n" for video in contents.table.splits["val"].videos))
    return [held_out]


def average_seeds(contents: Contents, stage: Stage) -> None:
    from ..evaluation.seeds import write_seeds

    write_seeds(list(Stages(contents).model_folders), stage.results, list(stage.settings.dataset.more_tests))


def tabulate(contents: Contents, stage: Stage) -> None:
    from ..evaluation.ablation import write_table

    stages, rows = Stages(contents), defaultdict(list)
    for variant in stages.ablating.values():
        if variant.row:
            rows[variant.row].append(read_json(variant.results / "metrics.json"))
    facts = _facts(contents, stages.scored_split)
    write_table(stage.settings.dataset.name, rows, facts, stage.results, stage.settings.model.preset)
