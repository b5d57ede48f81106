"""One run's settings and files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ..datasets.catalog import SPLITS, annotation_downloads, video_advice
from ..datasets.demo_script import DEMO_VERSION
from ..datasets.library import list_files
from ..errors import UserError
from ..extractors.choose import extractors_for
from ..extractors.encoding import wanted_encoder, wanted_sentences
from ..extractors.imported import feature_sources
from ..extractors.protocol import Extractor
from ..files import read_json, write_json
from ..pretrained import Wanted
from ..records import Download
from ..settings.schema import Settings
from ..store.failures import allow_retries
from ..text.sources import PUBLISHED, vector_downloads, vector_file

WORK = Path(".hvsarn")
RESULTS = Path("results")
GPU_LOCKS = WORK / "gpus"
DEMO = Path(f"data/demo/.version-{DEMO_VERSION}")  # is there once the demo's videos are


@dataclass(frozen=True)
class Needs:
    """The files from outside that a rule reads."""

    files: dict[str, Path]  # the user's own, by their settings' keys
    downloads: list[Download]

    def paths(self, downloads: Path) -> list[Path]:
        return [*self.files.values(), *(downloads / file.name for file in self.downloads)]


@dataclass(frozen=True)
class Run:
    settings: Settings

    @classmethod
    def load(cls, work: Path) -> "Run":
        """Return the run as it was when Snakemake started: editing a settings file changes no running job."""
        return cls(Settings.model_validate(read_json(work / "settings.json")))

    def claim(self) -> BaseFileLock:
        """Lock the run while this process lives, save its settings, and let passing failures be retried."""
        lock = FileLock(self.work / "run.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise UserError(
                f"Another live process holds the lock on {self.results}. Wait for it, or set another `run`."
            ) from None
        write_json(self.work / "settings.json", self.settings.model_dump(mode="json"))
        allow_retries(self.settings.store)
        return lock

    @property
    def name(self) -> str:
        return f"{self.settings.dataset.name}/{self.settings.run}"

    @property
    def work(self) -> Path:
        return WORK / self.name

    @property
    def results(self) -> Path:
        return RESULTS / self.name

    @property
    def imported(self) -> bool:
        return self.settings.dataset.features is not None

    @cached_property
    def extractors(self) -> Sequence[Extractor]:
        return extractors_for(self.settings)

    @cached_property
    def object_extractor(self) -> Extractor | None:
        return next((extractor for extractor in self.extractors if extractor.has_objects), None)

    @property
    def source_paths(self) -> list[Path]:
        """The folder of videos, or the imported features, as the settings name them."""
        paths = self.settings.dataset.features or self.settings.dataset.videos
        assert paths
        return [paths] if isinstance(paths, Path) else list(paths)

    @property
    def awaits_demo(self) -> bool:
        return self.source_paths == [DEMO.parent / "videos"] and not DEMO.exists()

    @cached_property
    def library(self) -> dict[Path, list[str]]:
        """The names in the folder of videos, or in each source of imported features."""
        if features := self.settings.dataset.features:
            return feature_sources(features)
        (folder,) = self.source_paths
        if not (names := list_files(folder)):
            advice = video_advice(self.settings.dataset.name)
            raise UserError(f"dataset.videos: there are no videos in {folder}. {advice}")
        return {folder: names}

    @cached_property
    def annotation_needs(self) -> Needs:
        dataset = self.settings.dataset
        files = {f"dataset.{split}": path for split in SPLITS if (path := getattr(dataset, split))}
        files |= {f"dataset.more_tests.{name}": path for name, path in dataset.more_tests.items()}
        return Needs(files, annotation_downloads(dataset))

    @cached_property
    def extraction_needs(self) -> Needs:
        files = {key: path for each in self.extractors for key, path in each.files(labels=False).items()}
        return Needs(files, [file for each in self.extractors for file in each.downloads(labels=False)])

    @cached_property
    def word_needs(self) -> Needs:
        needs = self._vector_needs("glove")
        files = {key: path for each in self.encoders.values() for key, path in each.files().items()}
        downloads = [file for each in self.encoders.values() for file in each.downloads()]
        return Needs(needs.files | files, needs.downloads + downloads)

    @cached_property
    def encoders(self) -> dict[str, Wanted]:
        """The pretrained models that read the sentences, by their keys in a model's provenance."""
        of_pictures = wanted_encoder(self.settings) if self.settings.encoder.used else None
        both = {"sentences": wanted_sentences(self.settings), "encoder": of_pictures}
        return {key: wanted for key, wanted in both.items() if wanted}

    @cached_property
    def label_needs(self) -> Needs:
        if not (extractor := self.object_extractor):
            return Needs({}, [])
        vectors = self._vector_needs("fasttext")
        return Needs(
            extractor.files(labels=True) | vectors.files, extractor.downloads(labels=True) + vectors.downloads
        )

    def _vector_needs(self, key: str) -> Needs:
        source = getattr(self.settings.vectors, key)
        path = vector_file(source, self.settings.downloads)
        downloads = vector_downloads(self.settings.vectors, labels=key == "fasttext")
        return Needs(
            {f"vectors.{key}": path} if path and source not in PUBLISHED else {},
            [file for file in downloads if self.settings.downloads / file.name == path],
        )

    def needs(self, *, training: bool) -> list[Needs]:
        later = [self.word_needs, self.label_needs] if training else []
        return [self.annotation_needs, self.extraction_needs, *later]

    def missing(self, *needs: Needs) -> list[Download]:
        files = {file.name: file for each in needs for file in each.downloads}
        return [file for name, file in files.items() if not (self.settings.downloads / name).exists()]

    def fetch_output(self, name: str) -> Path:
        """Return the output of the job that downloads a file."""
        return self.work / "fetched" / f"{name}.json"

    def fetched_by(self, output: Path) -> Download:
        """Return that job's download. Extraction's are found without looking at the vectors."""
        needs = chain.from_iterable(self.needs(training=training) for training in (False, True))
        for file in (file for each in needs for file in each.downloads):
            if self.fetch_output(file.name) == output:
                return file
        raise UserError(f"These settings do not make {output}.")

    def check_names(self) -> None:
        """Stop before any weights are downloaded if a name is that of another kind of model."""
        for extractor in self.extractors:
            extractor.check_name()
        if sentences := self.encoders.get("sentences"):
            sentences.check()

    def check_files(self, *, training: bool) -> None:
        """Stop before any job if a file that the settings name is not there."""
        _ = self.library
        for needs in self.needs(training=training):
            for key, path in needs.files.items():
                if not path.exists():
                    raise UserError(
                        f"{key}: {path} does not exist. Paths are relative to the working folder."
                    )
