import pytest

from tests.detection.seeded import write_seeded_checkpoint


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    path = write_seeded_checkpoint(tmp_path_factory.mktemp("detector") / "seeded.bin")
    yield path
    path.unlink()
