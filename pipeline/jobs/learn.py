"""The training jobs."""

import hashlib
import os
from pathlib import Path
from typing import Any

from safetensors import safe_open

from ..extractors.frames.encoder import encoder_sha256
from ..files import digest, files_in, read_cache, write_json
from ..hardware import hold_gpus, require_working_gpus
from ..runs.contents import Contents
from ..runs.run import GPU_LOCKS
from ..runs.stages import Stage, starting_digest
from ..runs.step_rate import rate_provenance
from ..runs.table import LEARNING, check_coverage
from ..settings.training import TRAINING_VERSION
from .previous import keep_other_scores, provide_model, scratch_folder


def fit(contents: Contents, stage: Stage) -> list[Path]:
    training, first = stage.settings.training, os.environ.get("LOCAL_RANK", "0") == "0"
    with hold_gpus(GPU_LOCKS, training.devices if first and training.device != "cpu" else 0):
        _provide(contents, stage, first=first)
    return files_in(stage.model)


def fit_variant(contents: Contents, stage: Stage) -> list[Path]:
    """Train one row of Table 2 with one seed, and only then score it."""
    with hold_gpus(GPU_LOCKS):
        from ..evaluation.ablation import score_variant

        _provide(contents, stage, first=True)
        scores = score_variant(
            stage.model, contents.features, contents.table.split(stage.split), stage.settings.store
        )
    data_digest = contents.split_digest(stage.split)
    keep_other_scores(stage.results, data_digest)
    write_json(stage.results / "metrics.json", {**scores, "data_digest": data_digest})
    return files_in(stage.model)


def _table_digest(table: Path) -> str:
    """Return a digest of a saved table. The file's own bytes vary, since its header has no fixed order."""
    with safe_open(table, "numpy") as file:
        arrays = {name: hashlib.sha256(file.get_tensor(name).tobytes()).hexdigest() for name in file.keys()}  # noqa: SIM118
        return digest(file.metadata(), arrays)


def _provenance(contents: Contents) -> dict[str, Any]:
    """Return how to get features like the training ones from a new file."""
    run, table = contents.run, contents.table
    encoders = {
        key: {"sha256": encoder_sha256(wanted.open(), run.settings.store), "source": wanted.source}
        for key, wanted in run.encoders.items()
    }
    detector = run.settings.detector
    if run.imported:
        rate = rate_provenance([table.videos[name] for name in table.split("train").keys])
        return {"detector": None} | rate | encoders
    if not (detected := contents.features.sampled):
        return {"detector": None} | encoders
    source = str(detector.weights.absolute()) if detector.weights else detector.name
    return {"detector": {"sha256": detected.recipe.weights_sha256, "source": source}} | encoders


def _provide(contents: Contents, stage: Stage, *, first: bool) -> None:
    run, results = contents.run, stage.results
    check_coverage(run, contents.table)
    words, labels = run.work / "words.safetensors", run.work / "labels.safetensors"
    tables = [words, labels] if run.object_extractor else [words]
    start = stage.settings.training.init_from
    recorded = _provenance(contents)
    name = digest(
        stage.receipt.settings,
        stage.rule,
        TRAINING_VERSION,
        [store.folder.name for store in contents.features.stores],
        [contents.split_digest(split) for split in LEARNING],
        [_table_digest(table) for table in tables],
        *([recorded["sentences"]["sha256"]] if "sentences" in recorded else []),
        start and starting_digest(start, stage.model),
    )
    scratch = scratch_folder(results, name)

    def learn() -> None:
        from ..training.fit import train

        if stage.settings.training.device != "cpu":
            require_working_gpus()
        train(
            stage.settings,
            contents.features,
            contents.table.split("train"),
            contents.table.split("val"),
            words,
            labels if labels in tables else None,
            scratch=scratch,
            out=scratch / "model",
            provenance={"digest": name} | recorded,
            calibrate=stage.rule == "fit",
        )

    if first:
        forced = stage.rule in read_cache(run.work / "forced.json")
        provide_model(results, name, learn, reuse_from=None if forced else run.results)
    else:
        learn()  # a further DDP process, which the first one started with the same command line
