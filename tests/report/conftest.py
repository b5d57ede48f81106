import av
import numpy as np
import pytest

from tests.evaluation.toy import DURATION_S, FILE


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """A clip whose grey level is 25 times its time in seconds."""
    path = tmp_path_factory.mktemp("video") / FILE
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=5, width=96, height=64)
        for index in range(int(5 * DURATION_S)):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.full((64, 96, 3), 5 * index, np.uint8)))
            )
        container.mux(stream.encode())
    return path
