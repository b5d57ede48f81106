"""Training: from the train and validation splits to a model folder."""

import copy
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...models.config import InputShape
from ..errors import UserError
from ..inference.encoders import Encoders
from ..inference.feed import Feed, Step
from ..inference.micro_batches import MicroBatches
from ..inference.predict import BATCH_SIZE
from ..inference.trained_model import TimeScale, TrainedModel, build_network
from ..records import Features, Split
from ..settings.schema import Settings
from ..text.table import LabelTable, WordTable
from .calibration import calibrate_relevance
from .fine_tuning import continued_config, continued_words, starting_model
from .launch import launch
from .loop import run_epochs
from .task import Validation, training_task

logger = logging.getLogger(__name__)

VALIDATION_ROOM = 0.2  # its share of the memory that holds videos


def input_shape(feed: Feed, labels: LabelTable | None) -> InputShape:
    """Return what the feed's batches hold."""
    batch = Step(feed, feed.pairs[:1], {}).batch(slice(None))
    return InputShape(
        frames=batch.features.shape[1],
        feature_width=batch.features.shape[-1],
        word_width=batch.words.shape[-1],
        classes=len(labels.objects) if labels else 0,
        attributes=len(labels.attributes) if labels else 0,
        label_width=labels.objects.shape[1] if labels else 0,
        frame_width=0 if batch.frame_vectors is None else batch.frame_vectors.shape[-1],
        sentence_width=0 if batch.sentence_vectors is None else batch.sentence_vectors.shape[-1],
        similarity=batch.similarity is not None,
        span_scores=batch.span_scores is not None,
    )


def _announce(feed: Feed, max_words: int, devices: int) -> None:
    if cut := sum(len(rows) > max_words for rows in feed.sentences.read.rows):
        logger.info("%d training sentences are cut at `training.max_words` (%d).", cut, max_words)
    message = "Training on %d queries about %d videos, on %d x %s."
    logger.info(message, len(feed.queries), len(feed.keys), devices, feed.device.type)


def train(
    settings: Settings,
    store: Features,
    train: Split,
    val: Split,
    words: Path,
    labels: Path | None,
    *,
    scratch: Path,
    out: Path,
    provenance: dict[str, Any],
    calibrate: bool = True,
) -> None:
    """Train on `train`, choose the epoch on `val`, and write the model folder `out`.

    Without `calibrate`, as in an ablation, the network has no relevance head. Checkpoints and logs go in
    `scratch`, from which the same call resumes. With several devices this command is started again for each
    further one, and only the first process returns.
    """
    for name, split in (("training", train), ("validation", val)):
        if not any(query.video in split.keys for query in split.queries):
            raise UserError(f"No {name} query has a usable video. `hvsarn status` shows what is missing.")
    word_table, label_table = WordTable.load(words), LabelTable.load(labels) if labels else None
    training, encoders = settings.training, Encoders(provenance, settings.store, settings.downloads)
    with launch(training) as fabric:
        feed = partial(Feed, store, device=fabric.device)
        train_feed = feed(train, encoders.text(word_table), max_words=training.max_words)
        shape, start = input_shape(train_feed, label_table), None
        config = settings.model.suited_to(shape)
        config = config if calibrate else replace(config, relevance="none")
        if training.init_from:
            start = starting_model(training.init_from, shape, word_table, label_table, provenance)
            config = continued_config(start, config, exactly=not calibrate)
            word_table = continued_words(start, word_table)
            train_feed = feed(train, encoders.text(word_table), max_words=training.max_words)
        val_feed = feed(val, encoders.text(word_table))
        training = training.model_copy(update={"epochs": training.epochs_for(len(train_feed.queries))})
        settings = settings.model_copy(update={"model": config, "training": training})
        train_feed.hold(1 - VALIDATION_ROOM)
        val_feed.hold(VALIDATION_ROOM)
        if fabric.is_global_zero:
            _announce(train_feed, training.max_words, fabric.world_size)

        torch.manual_seed(training.seed)
        network = build_network(settings, shape, label_table)
        if start:
            network.load_state_dict(start.network.state_dict())
        else:
            network.set_feature_statistics(*train_feed.statistics())
        # Until it is trained, a span head repeats the encoder's answers. That is the network to fall back on.
        repeats_encoder = encoders.sees and config.head == "spans" and not (start and start.best_epoch)
        fallback = copy.deepcopy(network).to(fabric.device) if repeats_encoder else network
        size = max(training.batch_size, BATCH_SIZE)
        parts = MicroBatches.fitted(
            settings, shape, fabric.device, size, train_feed.example["features"].shape[1]
        )
        validation = Validation(fabric, val_feed, parts)
        outcome = run_epochs(fabric, training_task(network, training, train_feed, validation), parts, scratch)
        if calibrate and encoders.sees and not validation.clearly_better(network, validation.label_free()):
            network, outcome.best_epoch = fallback, 0
    if start:
        words = scratch / "words.safetensors"
        word_table.save(words)
    TrainedModel(
        settings=settings,
        provenance=provenance,
        shape=shape,
        time_scale=TimeScale(float(np.median(train_feed.durations_s)), float(train_feed.durations_s.max())),
        history=outcome.history,
        best_epoch=outcome.best_epoch,
        network=network,
        words=word_table,
        encoders=encoders,
        label_names=label_table.names if label_table else None,
        calibration=None
        if network.relevance is None
        else calibrate_relevance(network.eval(), val_feed, parts),
    ).save(out, words, labels)
    if outcome.best_epoch:
        logger.info("Kept epoch %d of %d.", outcome.best_epoch, training.epochs)
    else:
        logger.warning(
            "Warning: training did not clearly beat the encoder on validation, so the model answers as the "
            "encoder does. Label more videos to improve on it."
        )
