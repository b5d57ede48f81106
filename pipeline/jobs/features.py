"""The jobs that turn videos, imported features and words into the trainer's inputs."""

import logging
from dataclasses import replace
from pathlib import Path

from ..errors import UserError
from ..extractors.choose import video_extractors
from ..extractors.imported import Imported
from ..files import write_json
from ..hardware import hold_gpus
from ..records import Video
from ..runs.batches import Batches
from ..runs.contents import Contents
from ..runs.run import GPU_LOCKS
from ..runs.stages import Stage
from ..runs.table import LEARNING, check_coverage, list_reasons
from ..settings.schema import NONE
from ..store.joined import joined_key
from ..text.tokens import tokenize

logger = logging.getLogger(__name__)


def _batch(work: Path, output: Path) -> tuple[Contents, list[Video]]:
    """Return a job's videos, having listed them so that pruning keeps its work."""
    contents = Contents.load(work)
    keys = set(Batches.load(contents.run).keys.get(output.stem, ()))
    if not keys or not all(contents.recipes):
        raise UserError("The videos or the weights changed after this job was queued. Run the command again.")
    contents.write_indexes(pending=True)
    return contents, [video for video in contents.listed.videos.values() if joined_key(video) in keys]


def import_features(work: Path, output: Path) -> None:
    contents, videos = _batch(work, output)
    (store,) = contents.features.stores
    Imported(contents.run.settings).extract(store, videos)
    write_json(output, {"videos": len(videos)})


def detect(work: Path, output: Path) -> None:
    """Run the detector, the encoder or both, on one decoding of each video."""
    from ..extractors.extraction import Source, extract

    with hold_gpus(GPU_LOCKS):
        contents, videos = _batch(work, output)
        pairs = zip(video_extractors(contents.run.settings), contents.features.stores, strict=True)
        works = [extractor.work(store) for extractor, store in pairs][::-1]  # the detector's goes last
        extract(works, [Source(Path(video.path), video.key, video.duration_s) for video in videos])
    write_json(output, {"videos": len(videos)})


def index_features(contents: Contents, stage: Stage) -> None:
    check_coverage(contents.run, contents.table)
    if contents.to_extract:
        raise UserError("The weights or the store changed during the run. Run the command again.")
    if unusable := contents.table.unusable:
        logger.warning("Warning: going on without these videos:\n%s", list_reasons(unusable))
    contents.write_indexes(pending=False)
    folders = [str(store.folder) for store in contents.features.stores]
    write_json(stage.receipt.output, {"stores": folders, "videos": len(contents.table.videos)})


def _sentences(contents: Contents) -> list[str]:
    return [query.text for name in LEARNING for query in contents.listed.splits[name].queries]


def embed_queries(contents: Contents, stage: Stage) -> None:
    """Write the table of words. An encoder's vectors for the sentences go in the store."""
    import numpy as np

    from ..extractors.frames.encoder import sentence_memory
    from ..text.encoder import SentenceEncoder
    from ..text.protocol import spread_of
    from ..text.table import WordTable

    settings, table = stage.settings, WordTable((), np.zeros((0, 1), np.float32))
    if settings.vectors.glove != NONE:
        from ..text import embed

        table = embed.embed_words(settings.vectors.glove, _sentences(contents), settings.downloads)
    spreads = {}
    for key, wanted in contents.run.encoders.items():
        encoder = wanted.open()
        reader = SentenceEncoder(encoder, sentence_memory(encoder, settings.store))
        spreads[key] = spread_of(reader.vectors(_sentences(contents)))
    words = frozenset(tokenize("\n".join(query.text for query in contents.listed.splits["train"].queries)))
    replace(table, trained=words, spreads=spreads).save(stage.receipt.output)


def embed_labels(contents: Contents, stage: Stage) -> None:
    from ..text import embed

    settings, extractor = stage.settings, contents.run.object_extractor
    assert extractor
    table = embed.embed_labels(
        settings.vectors.fasttext, extractor.label_names(), _sentences(contents), settings.downloads
    )
    table.save(stage.receipt.output)
