"""The jobs after extraction, and what decides each one's output. The rules in workflow/ connect them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from ...models.config import ABLATIONS, ModelConfig
from ..errors import UserError
from ..files import digest, file_sha256, files_in, signature
from ..settings.schema import LEARN, Settings
from ..settings.training import TRAINING_VERSION
from ..store.joined import joined_key
from .contents import Contents
from .receipts import Receipt
from .run import Needs
from .table import LEARNING

# Raise one when a change to that code should make the stage run again. Training has its own.
EMBEDDING_VERSION = 2
SCORING_VERSION = 2

PREPARING, ABLATING = ("annotate", "index_features"), ("fit_variant", "tabulate")  # rules
VARIANTS = {"-".join(re.findall(r"[a-z]+", row.lower().replace("w/o", "without"))): row for row in ABLATIONS}
_SPLIT_NAMES = {"train": "the training", "val": "the validation"}


@dataclass(frozen=True)
class Stage:
    """One job."""

    rule: str
    receipt: Receipt
    settings: Settings  # with the job's own seed and variant
    split: str = ""  # that it writes or scores
    model: Path = Path()  # the folder that it writes or reads
    row: str = ""  # of Table 2, that it trains

    @property
    def results(self) -> Path:
        """The folder of its scores."""
        return self.model.parent if self.rule.startswith("fit") else self.receipt.output.parent

    def after(self, earlier: Iterable["Stage"]) -> "Stage":
        return replace(self, receipt=replace(self.receipt, follows=[stage.receipt for stage in earlier]))


def _seeded(settings: Settings, seed: int, **training: object) -> Settings:
    changed = settings.training.model_copy(update={"seed": seed, **training})
    return settings.model_copy(update={"training": changed, "seeds": None})


def variant_settings(settings: Settings, variant: str, seed: int) -> Settings:
    """Return the settings of one row of Table 2. Its jobs share out the GPUs, so each takes one."""
    full_model = {key: getattr(ModelConfig, key) for row in ABLATIONS.values() for key in row}
    model = replace(settings.model, **full_model | ABLATIONS[VARIANTS[variant]])  # type: ignore[arg-type]
    return _seeded(settings, seed, devices=1).model_copy(update={"model": model})


def starting_digest(start: Path, trained: Path) -> str:
    """Name the contents of `training.init_from`. Its model.json holds the other files' checksums."""
    if start.resolve() == trained.resolve():
        raise UserError(
            f"training.init_from: {start} is where this run puts its own model. Set another `run`."
        )
    if not (start / "model.json").is_file():
        raise UserError(f"training.init_from: {start} is not a model folder: it has no model.json.")
    return file_sha256(start / "model.json")


def _keys(settings: Settings, *sections: str) -> dict[str, object]:
    """Return whole sections, as `section.key`."""
    dumped = settings.model_dump(mode="json", include=set(sections))
    return {f"{name}.{key}": value for name in sections for key, value in (dumped[name] or {}).items()}


@dataclass(frozen=True)
class Stages:
    contents: Contents

    def making(self, rule: str, output: Path) -> Stage | None:
        """Return the job with this first output, if the settings call for one."""
        if rule in PREPARING:
            return self.preparing.get(output)
        return (self.ablating if rule in ABLATING else self.training).get(output)

    @property
    def _settings(self) -> Settings:
        return self.contents.run.settings

    @property
    def scored_split(self) -> str:
        return "test" if "test" in self.contents.table.splits else "val"

    @property
    def model_folders(self) -> dict[Path, Settings]:
        """Each results folder that holds a model of `train`."""
        settings, results = self._settings, self.contents.run.results
        if settings.seeds is None:
            return {results: settings}
        return {results / f"seed-{seed}": _seeded(settings, seed) for seed in settings.seeds}

    def _stage(
        self, rule: str, output: Path, keys: Mapping[str, object], data: Mapping[str, object], **more: object
    ) -> Stage:
        stage = Stage(rule, Receipt(self.contents.run.work / "receipts", output, keys, data), self._settings)
        return replace(stage, **more)  # type: ignore[arg-type]

    def _splits(self, names: Sequence[str]) -> dict[str, object]:
        return {
            f"{_SPLIT_NAMES.get(name, f'the {name}')} sentences or videos": self._split_digests[name]
            for name in names
        }

    @cached_property
    def _split_digests(self) -> dict[str, str]:
        return {name: self.contents.split_digest(name) for name in self.contents.table.splits}

    def _files(self, needs: Needs) -> str:
        return digest(
            [signature(f) for path in needs.paths(self._settings.downloads) for f in files_in(path)]
        )

    @cached_property
    def _extraction(self) -> tuple[dict[str, object], dict[str, object]]:
        """The settings and the data that decide the features."""
        used = (name for name in ("detector", "encoder") if getattr(self._settings, name).used)
        sections = () if self.contents.run.imported else tuple(used)
        paths = ("weights", "objects", "attributes")  # their contents count, not their names
        keys = {k: v for k, v in _keys(self._settings, *sections).items() if not k.endswith(paths)}
        folders = [recipe and recipe.folder_name for recipe in self.contents.recipes]
        return {"frames": self._settings.frames} | keys, {"the features": folders}

    @cached_property
    def preparing(self) -> dict[Path, Stage]:
        run, listed = self.contents.run, self.contents.listed
        stages = [
            self._stage("annotate", run.work / "splits" / f"{name}.json", {}, {"it": rows.digest}, split=name)
            for name, rows in listed.splits.items()
        ]
        keys, data = self._extraction
        videos = digest({name: joined_key(video) for name, video in self.contents.table.videos.items()})
        stages.append(
            self._stage("index_features", run.work / "features.json", keys, data | {"the videos": videos})
        )
        return {stage.receipt.output: stage for stage in stages}

    @property
    def _text_encoder(self) -> dict[str, str]:
        name = self._settings.vectors.sentences
        return {"vectors.sentences": name} if name else {}

    def _embedding(self) -> Iterator[Stage]:
        run, vectors = self.contents.run, self._settings.vectors
        version: dict[str, object] = {"the embedding code": EMBEDDING_VERSION}
        sentences = {"the sentences": [self.contents.listed.splits[name].digest for name in LEARNING]}
        data = {"the file of word vectors": self._files(run.word_needs)} | sentences | version
        keys = {"vectors.glove": vectors.glove} | self._text_encoder
        yield self._stage("embed_queries", run.work / "words.safetensors", keys, data)
        if run.object_extractor:
            data = {"the label names or their vectors": self._files(run.label_needs)} | version
            data |= sentences if vectors.fasttext == LEARN else {}
            keys = {"vectors.fasttext": vectors.fasttext, "detector.name": self._settings.detector.name}
            yield self._stage("embed_labels", run.work / "labels.safetensors", keys, data)

    def _fit(self, rule: str, folder: Path, settings: Settings, scored: Sequence[str] = ()) -> Stage:
        keys, data = self._extraction
        keys = _keys(settings, "model", "training") | keys
        del keys["training.micro_batch_size"]
        data = self._splits([*LEARNING, *scored]) | data | {"the training code": TRAINING_VERSION}
        if scored:
            data["the scoring code"] = SCORING_VERSION
        if start := settings.training.init_from:
            data["the model that training starts from"] = starting_digest(start, folder / "model")
        model, split = folder / "model", "".join(scored)
        return self._stage(
            rule, model / "model.json", keys, data, settings=settings, model=model, split=split
        ).after(self._embedded)

    @cached_property
    def _embedded(self) -> list[Stage]:
        return list(self._embedding())

    def _scoring(self, fit: Stage) -> Iterator[Stage]:
        tests = {
            f"more_tests.{name}": fit.results / "tests" / name for name in fit.settings.dataset.more_tests
        }
        for split, out in ({self.scored_split: fit.results} | tests).items():
            data = self._splits([split]) | {"the scoring code": SCORING_VERSION}
            more = {"settings": fit.settings, "split": split, "model": fit.model}
            yield (
                scores := self._stage("evaluate", out / "predictions.jsonl", {}, data, **more).after([fit])
            )
            yield self._stage("write_report", out / "report.html", {}, {}, **more).after([scores])

    @cached_property
    def training(self) -> dict[Path, Stage]:
        stages = list(self._embedded)
        for folder, settings in self.model_folders.items():
            fit = self._fit("fit", folder, settings)
            stages += [fit, *self._scoring(fit)]
        if seeds := self._settings.seeds:
            mean = self._stage("average_seeds", self.contents.run.results / "seeds.md", {"seeds": seeds}, {})
            stages.append(mean.after(stage for stage in stages if stage.rule == "evaluate"))
        return {stage.receipt.output: stage for stage in stages}

    @cached_property
    def ablating(self) -> dict[Path, Stage]:
        folder, seeds = self.contents.run.results / "ablation", sorted(set(self._settings.ablation.seeds))
        stages = []
        for (variant, row), seed in product(VARIANTS.items(), seeds):
            settings = variant_settings(self._settings, variant, seed)
            fit = self._fit("fit_variant", folder / variant / f"seed-{seed}", settings, [self.scored_split])
            stages.append(replace(fit, row=row))
        stages.append(
            self._stage("tabulate", folder / "ablation.md", {"ablation.seeds": seeds}, {}).after(stages)
        )
        return {stage.receipt.output: stage for stage in stages}
