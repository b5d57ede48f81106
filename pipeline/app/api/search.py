"""Searching, by a sentence, a picture or a moment."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from PIL import Image

from ...errors import UserError
from ...localizer import NO_MATCH
from ...records import Moment
from ...report.example import boxes_at
from ..pictures import MOST_BYTES
from .common import Seconds, TheStudio, as_jpeg, as_json

router = APIRouter()


def _wanted(
    studio: TheStudio, q: str = "", picture: str = "", like: str = "", start: Seconds = 0, end: Seconds = 0
) -> str | Image.Image | Moment:
    if picture:
        return studio.pictures[picture]
    if not like:
        return q
    path = studio.shelf.file(like)
    if not studio.indexer.ready().is_indexed(path):
        raise UserError(f"{path} is not indexed yet. Try again when it is.")
    return Moment(str(path), start, end, 1.0)


Wanted = Annotated[str | Image.Image | Moment, Depends(_wanted)]


@router.get("/search")
def search(
    studio: TheStudio, wanted: Wanted, top: int = 10, poor: Annotated[bool, Query(alias="all")] = False
) -> Response:
    """The JSON of `hvsarn search`, which waits until every video is indexed."""
    studio.indexer.wait()
    return as_json(studio.indexer.ready().search(studio.shelf.folder, wanted, top, include_poor=poor))


@router.get("/answers")
def answers(studio: TheStudio, wanted: Wanted, top: int = 10) -> Response:
    """What the page shows: the nearest moments among those indexed so far, and what they are worth."""
    found = studio.indexer.ready().search(studio.shelf.folder, wanted, top, include_poor=True, index=False)
    moments = [asdict(moment) | {"verdict": moment.verdict} for moment in found]
    return as_json({"moments": moments, "notes": [note for note in found.notes if note != NO_MATCH]})


@router.get("/videos/{video}/evidence")
def evidence(studio: TheStudio, video: str, wanted: Wanted) -> Response:
    localizer, path = studio.indexer.ready(), studio.shelf.file(video)
    if not localizer.is_indexed(path):
        return as_json(None)
    example = localizer.evidence(path, wanted)
    has_boxes = example.objects is not None and example.answer.attention is not None
    return as_json(
        {
            "times_s": example.times_s.round(3).tolist(),
            "curve": example.answer.curve.astype(float).round(3).tolist(),
            "boxes": [boxes_at(example, frame) for frame in range(len(example.times_s))]
            if has_boxes
            else None,
        }
    )


@router.post("/pictures")
async def add_picture(studio: TheStudio, request: Request) -> Response:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MOST_BYTES:
            raise UserError(f"That file is over {MOST_BYTES >> 20} MB. Drop a smaller picture.")
    return as_json({"picture": await run_in_threadpool(studio.pictures.add, bytes(data))})


@router.get("/pictures/{key}")
def picture(studio: TheStudio, key: str) -> Response:
    return as_jpeg(studio.pictures[key])
