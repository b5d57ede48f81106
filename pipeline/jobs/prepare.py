"""The jobs before extraction, which run on the submitting host."""

import logging
from pathlib import Path

from .. import downloads
from ..files import write_json
from ..runs.contents import Contents
from ..runs.run import DEMO, Run
from ..runs.stages import Stage

logger = logging.getLogger(__name__)


def get_annotations(work: Path, output: Path) -> None:
    run = Run.load(work)
    if run.awaits_demo:
        from ..datasets.demo import write_demo

        write_demo(DEMO.parent)
        DEMO.touch()
    for download in run.missing(run.annotation_needs):
        downloads.fetch(download, run.settings.downloads)
    output.touch()


def fetch(work: Path, output: Path) -> None:
    run = Run.load(work)
    write_json(output, {"path": str(downloads.fetch(run.fetched_by(output), run.settings.downloads))})


def annotate(contents: Contents, stage: Stage) -> None:
    rows = contents.listed.splits[stage.split]
    repairs = "".join(f"; {what}: {count:,}" for what, count in rows.repairs.items() if count)
    logger.info("%s: %s queries%s", stage.split, f"{len(rows.rows):,}", repairs)
    for warning in rows.warnings:
        logger.warning("Warning: %s", warning)
    write_json(stage.receipt.output, {"digest": rows.digest, "queries": rows.rows}, indent=None)
