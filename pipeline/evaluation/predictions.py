"""Predictions as Moment-DETR and Lighthouse write them: JSON Lines, one query a line."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..datasets.library import bare_id, match_videos
from ..datasets.published import NAMED
from ..errors import UserError
from ..files import write_text
from ..metrics import LISTED, NO_SPAN, Floats
from ..records import Moment, Query
from .units import in_seconds, unit_problem

logger = logging.getLogger(__name__)

LAYOUT = 'Use JSON Lines, a whole query on each: {"qid": 0, "pred_relevant_windows": [[start, end, score]]}'
OTHER_FILE = "Check that these predictions were made for this annotation file, with its rows in this order."


class _Row(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    qid: str | int
    vid: str | int | None = None
    query: str | None = None
    pred_relevant_windows: list[Annotated[list[float], Field(min_length=2, max_length=3)]]


def write_predictions(path: Path, queries: Sequence[Query], moments: Sequence[Sequence[Moment]]) -> None:
    rows = (
        {
            "qid": query.qid,
            "vid": query.video,
            "query": query.text,
            "pred_relevant_windows": [[float(m.start), float(m.end), float(m.score)] for m in ranked],
        }
        for query, ranked in zip(queries, moments, strict=True)
    )
    write_text(path, "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows))


def read_spans(
    path: Path, queries: Sequence[Query], unit: str | None = None, fps: float | None = None
) -> Floats:
    """Return each query's first answers, as `metrics.ranked_spans` does. One that is left out gets none.

    Without a `unit`, the times must look like seconds.
    """
    rows = {str(query.qid): row for row, query in enumerate(queries)}
    lines: dict[str, int] = {}
    spans = np.full((len(queries), LISTED, 3), NO_SPAN)
    checker = _SameQuery(queries)
    for line, row in _rows(path):
        qid, place = str(row.qid), f"{path}, line {line}"
        if qid in lines:
            raise UserError(f"{place}: qid {qid} is also on line {lines[qid]}. Keep one line for each query.")
        if qid not in rows:
            raise UserError(
                f"{place}: the annotations have no qid {qid}. Theirs run from {queries[0].qid} to "
                f"{queries[-1].qid}: a qid is the annotation's own, or else its row number from 0."
            )
        checker.check(row, queries[rows[qid]], place)
        lines[qid] = line
        if windows := _windows(row, place):
            spans[rows[qid], : len(windows)] = windows
    if unit:
        spans = in_seconds(queries, spans, unit, fps)
    elif problem := unit_problem(queries, spans):
        raise UserError(
            f"{path}: {problem} Give the predictions' unit with --unit frames, ms or fractions, or score "
            "them as they are with --unit seconds."
        )
    for warning in _warnings(spans):
        logger.warning("%s: %s", path, warning)
    return spans


def _rows(path: Path) -> Iterator[tuple[int, _Row]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as JSON Lines in UTF-8.") from error
    for line, content in enumerate(text.split("\n"), start=1):
        if not content.strip():
            continue
        try:
            yield line, _Row.model_validate_json(content)
        except ValidationError as error:
            problem = error.errors()[0]
            key = "".join(f"[{part}]" if isinstance(part, int) else f" {part}" for part in problem["loc"])
            cause = problem["msg"].replace("line 1 column", "column")
            raise UserError(f"{path}, line {line}:{key and key + ':'} {cause}. {LAYOUT}") from error


def _windows(row: _Row, place: str) -> list[list[float]]:
    for window in row.pred_relevant_windows:
        if window[1] < window[0]:
            raise UserError(f"{place}: the window {window} ends before it starts. Give [start, end, score].")
    return [window if len(window) == 3 else [*window, 0.0] for window in row.pred_relevant_windows[:LISTED]]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


@cache
def _same_video(vid: str | int, video: str) -> bool:
    if isinstance(vid, int):  # a tool that took the id `007` for a number
        return bare_id(video).lstrip("0") == str(vid).lstrip("0")
    pairs = ((video, vid), (vid, video))
    return vid == video or any(match_videos([bare_id(a)], [b], name) for a, b in pairs for name in NAMED)


class _SameQuery:
    """Catches a qid that means another query in the predictions than in the annotations."""

    def __init__(self, queries: Sequence[Query]) -> None:
        self._queries = queries

    @cached_property
    def _sentences(self) -> set[str]:
        return {_letters(query.text) for query in self._queries}

    def check(self, row: _Row, query: Query, place: str) -> None:
        if row.vid is not None and not _same_video(row.vid, query.video):
            raise UserError(
                f"{place}: qid {row.qid} is about video {row.vid!r} here, but {query.video!r} in the "
                f"annotations. {OTHER_FILE}"
            )
        if not row.query or row.query == query.text:
            return
        # Other tools trim and respell sentences, so only another row's sentence proves a mix-up.
        letters = _letters(row.query)
        if letters != _letters(query.text) and letters in self._sentences:
            raise UserError(
                f"{place}: qid {row.qid} is {row.query!r} here, but {query.text!r} in the annotations. "
                f"{OTHER_FILE}"
            )


def _warnings(spans: Floats) -> Iterator[str]:
    scores = spans[spans[:, 0, 2] > -np.inf, :, 2]
    if len(scores) < len(spans):
        yield f"{len(spans) - len(scores)} of {len(spans)} queries have no prediction: they are misses."
    if unsorted := (scores[:, 0] < scores.max(axis=1)).sum():
        yield f"{unsorted} queries' windows are not in order of score. Recall goes by the order."
