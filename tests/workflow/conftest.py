import shutil

import numpy as np
import pytest

from tests.workflow.project import Project, write_clip

SPLITS = {"train": ["a", "b", "c"], "val": ["d"], "test": ["e", "f"]}


@pytest.fixture(scope="session")
def small(weights, tmp_path_factory):
    """Settings for the real detector and model, at the smallest sizes."""
    names = tmp_path_factory.mktemp("names")
    (names / "objects.txt").write_text("\n".join(f"thing {n}" for n in range(1600)))
    (names / "attributes.txt").write_text("\n".join(f"look {n},shade {n}" for n in range(400)))
    files = {"weights": weights, "objects": names / "objects.txt", "attributes": names / "attributes.txt"}
    return {
        "frames": 4,
        "detector": {"boxes": 3, "proposals": 3, "short_side": 48} | {k: str(v) for k, v in files.items()},
        "vectors": {"glove": "learn", "fasttext": "learn"},
        "model": {"preset": "paper", "width": 8},
        "training": {"epochs": 2},
    }


def kitchen(folder, settings, **source):
    project = Project(folder)
    project.configure(**settings, dataset={"name": "kitchen", **source} | {s: f"{s}.csv" for s in SPLITS})
    for split, videos in SPLITS.items():
        project.annotate(split, videos)
    return project


def with_videos(folder, settings):
    project = kitchen(folder, settings, videos="clips")
    for seed, name in enumerate("abcdef"):
        write_clip(project / f"clips/{name}.mp4", seed)
    return project


@pytest.fixture
def fresh(small, tmp_path):
    """Six videos, with nothing run yet."""
    return with_videos(tmp_path / "my project", small)


@pytest.fixture(scope="session")
def _trained(small, tmp_path_factory):
    project = with_videos(tmp_path_factory.mktemp("trained"), small)
    assert project.run("train").detected == list("abcdef")
    return project


@pytest.fixture
def trained(_trained, tmp_path):
    """The same after a whole run."""
    return Project(shutil.copytree(_trained.folder, tmp_path / "my project"))


@pytest.fixture
def imported(small, tmp_path):
    """The same dataset as frame features, with nothing run yet."""
    project = kitchen(tmp_path / "imported", small, features="clip features")
    (project / "clip features").mkdir()
    for seed, name in enumerate("abcdef"):
        np.save(project / f"clip features/{name}.npy", np.random.default_rng(seed).normal(size=(3 + seed, 6)))
    return project
