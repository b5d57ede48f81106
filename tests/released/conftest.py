import tarfile
from pathlib import Path

import pytest

from tests.released.weights import write_weights


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A copy of the released working folder, as the current one. It lacks the detector's weights."""
    with tarfile.open(Path(__file__).with_name("project.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for path in (tmp_path / "project").glob("*.yaml"):  # the changelog's step
        path.write_text(path.read_text().replace("  search_epochs: 8\n", ""))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture(scope="session")
def pickled_weights(tmp_path_factory):
    path = write_weights(tmp_path_factory.mktemp("released") / "seeded.pkl")
    yield path
    path.unlink()
