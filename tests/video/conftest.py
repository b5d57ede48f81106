from functools import cache

import pytest

from tests.video.clips import DAMAGED, INTACT


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Makes a clip by name, once."""
    folder = tmp_path_factory.mktemp("clips")
    return cache(lambda name: (INTACT | DAMAGED)[name](folder / name))
