import pytest

from tests.training.toy import Toy


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return Toy.make(tmp_path_factory.mktemp("toy"))
