from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The reference data kept beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """The Visual Genome detector's checkpoint, with seeded values."""
    from tests.detection.seeded import write_seeded_checkpoint

    path = write_seeded_checkpoint(tmp_path_factory.mktemp("detector") / "seeded.bin")
    yield path
    path.unlink()
