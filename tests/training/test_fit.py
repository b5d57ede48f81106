from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hvsarn.models.heads.base import span_iou
from hvsarn.models.heads.spans import span_grid
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.inference.encoders import Encoders
from hvsarn.pipeline.inference.feed import Step
from hvsarn.pipeline.inference.predict import predict
from hvsarn.pipeline.inference.trained_model import TrainedModel
from hvsarn.pipeline.metrics import score
from hvsarn.pipeline.records import Moment, Query, Split
from hvsarn.pipeline.text.table import WordTable
from hvsarn.pipeline.training.task import Validation
from tests.models.samples import IMPROVED
from tests.training.toy import BOXES, FRAMES, STEP_S, Toy, same_weights


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def model(toy, run):
    return toy.train(run, epochs=30, dropout=0, calibrate=True)


def test_it_learns_and_keeps_the_best_epoch(toy, model):
    val = toy.splits["val"]
    scores = score(val.queries, [answer.moments for answer in predict(model, toy.store, val)])
    totals = [row["val_R1@0.5"] + row["val_R1@0.7"] + row["val_mIoU"] for row in model.history]
    assert scores["R1@0.5"] >= 80
    assert totals[model.best_epoch - 1] == max(totals)
    assert scores["mIoU"] == pytest.approx(model.history[model.best_epoch - 1]["val_mIoU"], abs=1e-3)


def test_the_relevance_head_tells_fitting_sentences_from_others(model):
    assert min(model.calibration.fitting_accepted, model.calibration.others_rejected) >= 0.8
    assert model.calibration.doubt is None


def test_the_relevance_head_leaves_the_papers_weights_as_they_are(toy, tmp_path):
    alone, matched = (
        toy.train(tmp_path / str(flag), calibrate=flag, epochs=1, dropout=0) for flag in (False, True)
    )
    assert alone.network.relevance is None
    torch.testing.assert_close(
        alone.network.members.state_dict(), matched.network.members.state_dict(), atol=1e-4, rtol=0
    )


def test_tensorboard_gets_every_epoch(model, run):
    events = EventAccumulator(str(run / "scratch/tensorboard")).Reload()
    losses = [event.value for event in events.Scalars("train_loss")]
    assert losses == pytest.approx([row["train_loss"] for row in model.history])


def test_a_run_kept_on_the_cpu_is_scored_there(model, run, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert TrainedModel.load(run / "model").device.type == "cpu"


def test_the_word_table_is_not_copied(toy, model, run):
    assert (run / "model/words.safetensors").samefile(toy.words)


def test_answers_keep_their_order_and_ignore_their_company(toy, model):
    val = toy.splits["val"]
    together = predict(model, toy.store, val)
    lost = Query("lost", "nowhere", "a cat", ((0, 1),))
    few = predict(model, toy.store, Split((val.queries[9], lost, val.queries[0]), val.keys))
    assert few[1] is None
    for answer, expected in ((few[0], together[9]), (few[2], together[0])):
        np.testing.assert_allclose(answer.candidates[:3], expected.candidates[:3], atol=1e-5)
        assert answer.attention.shape == (FRAMES, BOXES)
        assert answer.curve.max() == answer.moments[0].score
    assert predict(model, toy.store, Split((lost,), {})) == [None]


def test_prediction_reads_every_word_and_survives_none(toy, model):
    texts = ["the " * 30 + "cat", "the " * 30 + "dog", "qwerty"]
    val = toy.splits["val"]
    queries = tuple(replace(val.queries[0], text=text) for text in texts)
    cat, dog, unknown = predict(model, toy.store, Split(queries, val.keys))
    assert not np.allclose(cat.candidates, dog.candidates)
    assert unknown.moments


def test_shuffled_frames_are_repeatable_and_differ(toy, model):
    shuffled = toy.candidates(model, shuffle_frames=True)
    assert np.array_equal(shuffled, toy.candidates(model, shuffle_frames=True))
    assert not np.allclose(shuffled, toy.candidates(model))


def test_missing_videos_are_skipped_in_training_and_missed_in_validation(toy, tmp_path):
    lost = tuple(Query(f"lost{n}", "nowhere", "a cat", ((0, 1),)) for n in range(20))
    splits = {name: Split(lost + split.queries, split.keys) for name, split in toy.splits.items()}
    whole, holed = (
        toy.train(tmp_path / "a", epochs=1),
        replace(toy, splits=splits).train(tmp_path / "b", epochs=1),
    )
    assert same_weights(whole.network, holed.network)
    assert holed.history[0]["val_mIoU"] == pytest.approx(whole.history[0]["val_mIoU"] / 2)


def test_a_split_with_no_video_is_refused(toy, tmp_path):
    splits = toy.splits | {"val": Split(toy.splits["val"].queries, {})}
    with pytest.raises(UserError, match="No validation query has a usable video"):
        replace(toy, splits=splits).train(tmp_path)


def test_imported_features_train_with_one_validation_video(tmp_path):
    toy = Toy.make(tmp_path, objects=False)
    toy.splits["val"] = Split(toy.splits["val"].queries[:4], toy.splits["val"].keys)
    model = toy.train(tmp_path, epochs=2, calibrate=True, keep="last")
    assert (model.best_epoch, model.label_names, model.calibration.others_rejected) == (2, None, None)
    assert "not shown to tell videos apart" in model.calibration.doubt
    assert not model.calibration.accepts(1)
    assert predict(model, toy.store, toy.splits["val"])[0].attention is None


def test_a_loss_that_is_not_finite_stores_nothing(toy, tmp_path):
    with pytest.raises(UserError, match=r"not finite in epoch 1.*training\.learning_rate"):
        toy.train(tmp_path, learning_rate=1e30)
    assert [path.name for path in (*tmp_path.iterdir(), *tmp_path.glob("*/*"))] == ["scratch", "tensorboard"]


def test_more_gpus_than_there_are_is_refused(toy, tmp_path):
    with pytest.raises(UserError, match=r"asks for 99 GPU.*training\.devices"):
        toy.train(tmp_path, device="cuda", devices=99)


def test_fine_tuning_starts_from_the_model_and_keeps_its_network(toy, model, run, tmp_path, caplog):
    wider = {"preset": "paper", "width": 32, "dropout": 0}
    tuned = toy.train(
        tmp_path, model=wider, calibrate=True, epochs=1, learning_rate=1e-7, init_from=run / "model"
    )
    np.testing.assert_allclose(toy.candidates(tuned)[:, 0], toy.candidates(model)[:, 0], atol=1e-3)
    assert tuned.settings.model.width == 16
    assert "differs from this run's in width: 16, steps: 1" in caplog.text


def test_fine_tuning_refuses_inputs_that_mean_something_else(toy, model, run, tmp_path):
    options = {"calibrate": True, "init_from": run / "model"}
    WordTable(model.words.words, 2 * model.words.vectors).save(tmp_path / "words")
    with pytest.raises(UserError, match=r"init_from.*other word vectors"):
        replace(toy, words=tmp_path / "words").train(tmp_path, **options)
    with pytest.raises(UserError, match="another detector's features"):
        toy.train(tmp_path, provenance={"detector": {"sha256": "other"}}, **options)
    with pytest.raises(UserError, match="has 5 for its input `classes`, and this run has 0"):
        Toy.make(tmp_path / "frames", objects=False).train(tmp_path, **options)


@pytest.mark.parametrize(("right", "best_epoch"), [(True, 0), (False, 12)], ids=["right", "uninformed"])
def test_the_label_free_start_is_kept_unless_training_clearly_beats_it(
    toy, tmp_path, monkeypatch, right, best_epoch
):
    batch, grid = Step.batch, span_grid(FRAMES) * STEP_S

    def with_scores(step, part, rivals=None):
        truth = torch.tensor([step.feed.queries[query].windows_s[0] for query in step.pairs[part, 1]])
        return replace(batch(step, part, rivals), span_scores=30.0 * right * span_iou(grid, truth[:, None]))

    def label_free(validation):
        queries = validation.feed.queries
        return [[Moment(q.video, *(q.windows_s[0] if right else (0, q.duration_s)), 1)] for q in queries]

    monkeypatch.setattr(Step, "batch", with_scores)
    monkeypatch.setattr(Validation, "label_free", label_free)
    monkeypatch.setattr(Encoders, "text", lambda _, words: words)
    small, encoder = IMPROVED | {"width": 16, "members": 1}, {"encoder": {"source": "unused"}}
    model = toy.train(tmp_path, True, encoder, model=small, epochs=12, keep="last")
    assert model.best_epoch == best_epoch
    assert model.network.members[0].head.leave.weight.any() != right
