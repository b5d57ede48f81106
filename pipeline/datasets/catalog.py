"""Which files make a dataset's splits: the user's own, and the published ones that they leave unset."""

from pathlib import Path

from ..errors import UserError
from ..files import file_sha256
from ..records import Download
from ..settings.schema import DatasetSettings
from .published import NAMED as NAMED
from .published import LabelSet

SPLITS = ("train", "val", "test")
NOT_PUBLISHED = "with files that differ from the published ones"


def _label_set(dataset: DatasetSettings) -> LabelSet | None:
    sets = NAMED[dataset.name].label_sets if dataset.name in NAMED else {}
    if dataset.labels and dataset.labels not in sets:
        raise UserError(
            f"dataset.labels chooses between TACoS's label sets, but this dataset is {dataset.name!r}. "
            "Remove that key."
        )
    return sets[dataset.labels] if dataset.labels else next(iter(sets.values()), None)


def _own_files(dataset: DatasetSettings) -> dict[str, Path]:
    return {split: path for split in SPLITS if (path := getattr(dataset, split))}


def _published(dataset: DatasetSettings) -> dict[str, list[Download]]:
    """Return the files of each published split that the user has not replaced."""
    labels = _label_set(dataset)
    if labels is None:
        return {}
    return {split: labels.downloads(split) for split in labels.files if split not in _own_files(dataset)}


def annotation_downloads(dataset: DatasetSettings) -> list[Download]:
    return [download for files in _published(dataset).values() for download in files]


def annotation_files(dataset: DatasetSettings, downloads: Path) -> dict[str, Path]:
    """Return the file of each split that has one."""
    files = {split: downloads / first.name for split, (first, *_) in _published(dataset).items()}
    files |= _own_files(dataset)
    if "train" not in files:
        raise UserError("dataset.train is not set. Give it a CSV with the columns video,start,end,query.")
    return {split: files[split] for split in SPLITS if split in files}


def video_advice(name: str) -> str:
    """Say where a dataset's videos come from."""
    own = "Set dataset.videos to the folder that holds the annotated videos."
    return NAMED[name].advice if name in NAMED else own


def describe_splits(dataset: DatasetSettings, downloads: Path) -> dict[str, str]:
    """Say, for the results, which labels were used and what trained, validated and tested."""
    labels, own = _label_set(dataset), _own_files(dataset)
    title = labels.title if labels and _published(dataset) else f"{dataset.name}, from the user's files"
    if own and _published(dataset):
        title += f", with {' and '.join(own)} replaced"
    # A file that the user saved in a download's place may be another version, or cut short.
    found = ((downloads / each.name, each.sha256) for each in annotation_downloads(dataset))
    if altered := [path.name for path, sha256 in found if path.is_file() and file_sha256(path) != sha256]:
        title += f", but {NOT_PUBLISHED}: {', '.join(altered)}"
    files = annotation_files(dataset, downloads)
    return {
        "labels": title,
        "train": files["train"].name,
        "val": files["val"].name if "val" in files else "a tenth of the training videos, held out",
        "test": files["test"].name if "test" in files else "none",
    }
