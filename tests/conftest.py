from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The reference data kept beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder
