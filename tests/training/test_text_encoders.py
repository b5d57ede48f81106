"""Training on sentences that a pretrained encoder reads, with features from elsewhere."""

from dataclasses import replace

import numpy as np
import pytest

from hvsarn.pipeline.extractors.frames.encoder import encoder_sha256
from hvsarn.pipeline.pretrained import find_encoder
from hvsarn.pipeline.text.encoder import SentenceEncoder
from hvsarn.pipeline.text.protocol import spread_of
from hvsarn.pipeline.text.table import WordTable
from tests.encoders import tiny_encoder


@pytest.fixture(autouse=True)
def _elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def trained(toy, run, folder, texts, **settings):
    """Train with `vectors.sentences`, on a dataset whose table was made from `texts`."""
    encoder = find_encoder(folder, text_only=True)
    spreads = {"sentences": spread_of(SentenceEncoder(encoder).vectors(texts))}
    words = frozenset(" ".join(texts).split())
    WordTable((), np.zeros((0, 1), np.float32), words, spreads).save(path := run.with_suffix(".words"))
    recorded = {"sentences": {"source": str(folder), "sha256": encoder_sha256(encoder, run.parent)}}
    return replace(toy, words=path).train(run, True, recorded, epochs=1, **settings)


def test_an_image_text_model_as_a_text_encoder_is_not_compared_with_the_features(toy, tmp_path):
    model = trained(toy, tmp_path / "run", tiny_encoder(tmp_path / "siglip"), ["a cat", "a dog"])
    assert (model.shape.similarity, model.shape.span_scores, model.best_epoch) == (False, False, 1)


def test_fine_tuning_reads_sentences_as_the_model_did(toy, tmp_path):
    folder = tiny_encoder(tmp_path / "bert", "bert")
    model = trained(toy, tmp_path / "first", folder, ["a cat", "a dog", "no cup"])
    tuned = trained(
        toy,
        tmp_path / "tuned",
        folder,
        ["the door opens", "the red door opens"],
        init_from=tmp_path / "first/model",
        learning_rate=1e-9,
    )
    np.testing.assert_allclose(toy.candidates(tuned)[..., 2], toy.candidates(model)[..., 2], atol=1e-5)
    assert {"no", "door"} <= tuned.words.trained
