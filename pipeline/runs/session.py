"""What one Snakemake process knows of the runs that it was asked for. The rules' functions call this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock

from ..errors import UserError
from ..evaluation.seeds import seeds_summary
from ..evaluation.summary import summary
from ..files import read_cache, write_json
from ..hardware import gpu_ids
from ..settings.schema import LEARN
from ..store.index import PENDING, index_path
from .batches import Batches
from .contents import Contents
from .run import Needs, Run
from .stages import ABLATING, PREPARING, Stage, Stages
from .status import why_stale
from .table import check_coverage, current_table

IMPORTS_PER_JOB = 5000


@dataclass
class Session:
    run: Run
    in_job: bool = False  # whether this is the Snakemake that a cluster starts around one job
    executing: bool = False  # as opposed to a dry run, a graph or a report
    one_job_a_gpu: bool = False  # so that a machine loads each network once
    retrain: Sequence[str] = ()  # the rules that the user forced
    count_jobs: Callable[[], dict[str, int]] = dict  # of each rule, as Snakemake now plans them
    shown: str = ""  # the target whose result is printed at the end
    reasons: dict[str, str] = field(default_factory=dict)  # why each rule has jobs
    folder: Path = field(default_factory=Path.cwd)  # Snakemake may have been given another
    _lock: BaseFileLock | None = None

    def __post_init__(self) -> None:
        if self.executing:
            self._lock = self.run.claim()
            write_json(self.run.work / "forced.json", dict.fromkeys(self.retrain))

    @cached_property
    def contents(self) -> Contents:
        if self.in_job:
            return Contents.load(self.run.work)
        self.run.check_files(training=False)
        if self.executing:
            self.run.check_names()
        # With no store yet, a dry run knows that every video is to be extracted without reading any.
        read = self.executing or any(self.run.settings.store.glob("*/recipe.json"))
        contents = Contents(self.run, current_table(self.run, read=read, save=self.executing))
        for store in contents.features.stores:
            store.verify()
        check_coverage(self.run, contents.table)
        return contents

    @cached_property
    def stages(self) -> Stages:
        return Stages(self.contents)

    @cached_property
    def _later_stages(self) -> Stages:
        """The same, once the files that only training reads are known to be there."""
        if not self.in_job:
            self.run.check_files(training=True)
        return self.stages

    @cached_property
    def batches(self) -> Batches:
        run, contents = self.run, self.contents
        if self.in_job:
            return Batches.load(run)
        per_job = len(contents.listed.videos) if self.one_job_a_gpu else run.settings.videos_per_job
        sizes = (IMPORTS_PER_JOB, 0) if run.imported else (per_job, len(gpu_ids()))
        batches = Batches.updated(contents, *sizes)
        if batches.new:
            counts = why_stale(contents).items()
            reason = "; ".join(f"{count:,} video{'s' * (count != 1)}: {why}" for why, count in counts)
            self.reasons["import_features" if run.imported else "detect"] = reason.replace("->", "→")
        if self.executing:
            batches.save()
            if len(batches.new) > 1 and all(contents.recipes):
                for extractor, store in zip(run.extractors, contents.features.stores, strict=True):
                    if not store.shards:
                        extractor.check()  # bad weights fail here, not in every job
        return batches

    def annotation_files(self) -> list[Path]:
        return self.run.annotation_needs.paths(self.run.settings.downloads)

    def split_files(self, names: Sequence[str] = ()) -> list[Path]:
        return [self.run.work / "splits" / f"{name}.json" for name in names or self.contents.listed.splits]

    def label_sentences(self) -> list[Path]:
        """Learnt label vectors come from the sentences too."""
        return self.split_files(("train", "val")) if self.run.settings.vectors.fasttext == LEARN else []

    def vector_tables(self) -> list[Path]:
        return [path for path, stage in self.stages.training.items() if stage.rule.startswith("embed")]

    def beside_outputs(self, rule: str, name: str) -> list[Path]:
        """Return a file in the results folder of each of a rule's jobs."""
        stages = self.stages.ablating if rule == "fit_variant" else self.stages.training
        return [stage.results / name for stage in stages.values() if stage.rule == rule]

    def target_files(self) -> list[Path]:
        if self.shown == "features":
            return [self.run.work / "features.json"]
        if self.shown == "ablate":
            return [self.run.results / "ablation" / "ablation.md"]
        stages = self._later_stages.training
        return [path for path, stage in stages.items() if not stage.rule.startswith("embed")]

    def batches_of(self, splits: Sequence[str]) -> list[Path]:
        table = self.contents.listed
        names = {video for split in splits for video in table.splits[split].videos}
        return self.batches.receipts([video for name, video in table.videos.items() if name in names])

    def inputs(self, needs: Needs) -> list[Path]:
        """Return the files that a rule reads. A `fetch` job's output stands for what it downloads."""
        paths = list(needs.files.values())
        for file in needs.downloads:
            path, receipt = self.run.settings.downloads / file.name, self.run.fetch_output(file.name)
            paths.append(path if path.exists() and not receipt.exists() else receipt)
        return paths

    def stage(self, rule: str, output: Path) -> Stage:
        stages = self.stages if rule in PREPARING else self._later_stages
        if rule in ABLATING and not self.run.object_extractor:
            raise UserError("Table 2 varies the object level, and these features have no objects.")
        if not (stage := stages.making(rule, output)):
            raise UserError(f"These settings do not make {output}. Check `seeds` and `dataset.more_tests`.")
        return stage

    def must_force(self, rule: str, output: Path) -> bool:
        """Whether Snakemake must be told to run a job. In a new run it sees what is missing by itself."""
        if self.in_job or not self._is_stale(rule, output):
            return False
        return output.exists() or (self.run.work / "receipts").exists()

    def _is_stale(self, rule: str, output: Path) -> bool:
        if rule in ("detect", "import_features"):
            return output.stem in self.batches.new
        if rule == "fetch":
            return not (self.run.settings.downloads / self.run.fetched_by(output).name).exists()
        problem = self.stage(rule, output).receipt.problem()
        if rule == "index_features" and not problem:
            root = self.run.settings.store
            for name in self.contents.index_names:
                if not read_cache(index_path(root, name)) or index_path(root, name + PENDING).exists():
                    problem = "the store's index is out of date"
        if problem:
            self.reasons.setdefault(rule, problem)
        return problem is not None

    def result(self) -> str:
        """Return what the target made, for a terminal."""
        results = self.run.results
        if not self.shown or not all(path.exists() for path in self.target_files()):
            return ""
        if self.shown == "features":
            count = read_cache(self.target_files()[0]).get("videos", 0)
            return f"Features of {count:,} videos are in {self.run.settings.store}."
        if self.shown == "ablate":
            return self.target_files()[0].read_text(encoding="utf-8")
        if self.run.settings.seeds:
            return seeds_summary(results)
        folders = [results, *(results / "tests" / name for name in self.run.settings.dataset.more_tests)]
        return "\n\n".join(summary(folder) for folder in folders)


SESSIONS: dict[str, Session] = {}  # by the run's name. A session holds its run's lock until the process ends
