"""From a decoded frame to the picture that a player shows."""

from collections.abc import Sequence

import av
import numpy as np
from av.filter import Graph

from .colours import Scaler
from .info import Frame, Sampling
from .probe import Probe


def _filters(frame: av.VideoFrame, names: Sequence[str]) -> Graph:
    """Return a chain of FFmpeg's filters, for frames like this one."""
    graph = Graph()
    graph.threads = 1
    shape = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
    source = graph.add("buffer", f"{shape}:colorspace={frame.colorspace}:range={frame.color_range}")
    graph.link_nodes(source, *map(graph.add, names), graph.add("buffersink")).configure()
    return graph


def _deinterlaced(frame: av.VideoFrame) -> av.VideoFrame:
    """Keep the first field where the two comb, and both elsewhere.

    The filter sees this frame alone, so the result does not depend on which others were decoded.
    """
    graph = _filters(frame, ["yadif"])
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()


class Display:
    """Turns decoded frames upright and progressive, at one size and in one pixel format."""

    def __init__(self, video: Probe, width: int, height: int, pixels: str) -> None:
        size = (height, width) if "transpose" in video.turns else (width, height)
        self._scale, self._turns = Scaler(*size, pixels), video.turns
        self._graph: Graph | None = None

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        frame = self._scale(_deinterlaced(frame) if frame.interlaced_frame else frame)
        if not self._turns:
            return frame
        self._graph = self._graph or _filters(frame, self._turns)
        self._graph.vpush(frame)
        return self._graph.vpull()


class View:
    """The pictures of one sampling. The same frame twice running gives the same array."""

    def __init__(self, video: Probe, sampling: Sampling) -> None:
        shown = (video.info.width, video.info.height)
        width, height = size = sampling.size or shown
        if sampling.crop:
            scale = max(width / shown[0], height / shown[1])
            size = [round(side * scale) for side in shown]
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        self._window = np.s_[top : top + height, left : left + width]
        self._display = Display(video, size[0], size[1], "rgb24")
        self._last: av.VideoFrame | None = None

    def __call__(self, frame: av.VideoFrame) -> Frame:
        if frame is not self._last:
            self._last = frame
            self._pixels = np.ascontiguousarray(self._display(frame).to_ndarray()[self._window], np.uint8)
        return self._pixels
