from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins import MixedPrecision
from lightning.fabric.plugins.environments import LightningEnvironment

from hvsarn.pipeline.inference import feed
from hvsarn.pipeline.inference.batches import runs, shuffled_batches
from hvsarn.pipeline.inference.micro_batches import MicroBatches
from hvsarn.pipeline.settings.schema import DetectorSettings
from hvsarn.pipeline.settings.training import TrainingSettings
from hvsarn.pipeline.text.table import WordTable
from hvsarn.pipeline.training import cuda_graphs
from hvsarn.pipeline.training.calibration import choose_threshold, trial_pairs
from hvsarn.pipeline.training.optimiser import Optimiser, learning_rate
from tests.models.samples import make_batch, make_network
from tests.training.toy import same_weights


def feed_of(toy, split):
    return feed.Feed(toy.store, toy.splits[split], WordTable.load(toy.words), torch.device("cpu"))


@pytest.mark.parametrize("seed", range(10))
def test_an_epoch_deals_every_query_once(seed):
    rng = np.random.default_rng(seed)
    count, size, per_video = rng.integers(1, [300, 40, 10])
    pairs = np.stack([rng.integers(20, size=count), np.arange(count)], axis=1)
    batches = shuffled_batches(pairs, size, per_video, rng)
    dealt = np.concatenate(batches)
    assert np.array_equal(dealt[np.argsort(dealt[:, 1])], pairs)
    assert sum(len(batch) != size for batch in batches) <= 1


def test_most_batches_of_a_tacos_shaped_epoch_have_one_shape():
    rng = np.random.default_rng(0)
    pairs = np.stack([rng.integers(75, size=9790), np.arange(9790)], axis=1)
    videos = Counter(len(runs(batch[:, 0])[0]) for batch in shuffled_batches(pairs, 64, 8, rng))
    assert videos[8] > 0.85 * videos.total()


@pytest.mark.parametrize("room", [0, 5000], ids=["all", "some"])
def test_streaming_trains_the_same_model(toy, tmp_path, monkeypatch, room):
    resident = toy.train(tmp_path / "resident", micro_batch_size=5, epochs=2)
    monkeypatch.setattr(feed, "RESIDENT_CPU_BYTES", room)
    assert same_weights(
        resident.network, toy.train(tmp_path / "streamed", micro_batch_size=5, epochs=2).network
    )


def test_a_batch_too_large_to_read_ahead_is_read_part_by_part(toy, monkeypatch):
    train = feed_of(toy, "train")
    monkeypatch.setattr(feed, "AHEAD_BYTES", 3 * train.video_bytes)
    small, large = train.steps([train.pairs[:12], train.pairs])
    assert (len(small.ahead), len(large.ahead)) == (3, 0)
    torch.testing.assert_close(vars(large.batch(slice(2, 9))), vars(small.batch(slice(2, 9))), rtol=0, atol=0)


def test_statistics_leave_out_padding(toy):
    real = np.stack([toy.store.read(key).features[:, :2] for key in toy.splits["train"].keys]).astype(float)
    mean, std = feed_of(toy, "train").statistics()
    np.testing.assert_allclose(mean, real.mean(axis=(0, 1, 2)), rtol=1e-5)
    np.testing.assert_allclose(std, real.std(axis=(0, 1, 2)), rtol=1e-5)


def test_schedules():
    paper, cosine = TrainingSettings(learning_rate=1), TrainingSettings(learning_rate=1, schedule="cosine")
    assert [learning_rate(paper, step, 6000) for step in (150, 300, 1200)] == [0.5, 1, 0.5]
    assert learning_rate(paper, 20, 100) == 1  # a short run still reaches its rate
    assert learning_rate(cosine, 3150, 5999) == pytest.approx(0.5)
    assert 0 < learning_rate(cosine, 6000, 6000) < 1e-6


def test_a_video_annotated_with_a_sentence_is_never_its_negative(toy):
    val = feed_of(toy, "val")
    annotated = {(query.video, query.text) for query in val.queries}
    _, others = trial_pairs(val)
    assert len(others)
    assert not {(val.keys[video], val.queries[query].text) for video, query in others} & annotated


def test_the_threshold_lies_in_the_gap():
    calibration = choose_threshold(np.array([0.05, 0.7, 0.8, 0.9]), np.array([0.0, 0.1, 0.2, 0.3]), 4)
    assert (calibration.fitting_accepted, calibration.others_rejected) == (0.75, 1)
    assert 0.3 < calibration.threshold < 0.7


@pytest.mark.parametrize("videos", [2, 5, 50])
def test_noise_seldom_passes_for_telling_videos_apart(videos):
    rng = np.random.default_rng(0)
    trials = [choose_threshold(rng.random(3 * videos), rng.random(6 * videos), videos) for _ in range(200)]
    assert sum(not trial.doubt for trial in trials) <= 4
    assert choose_threshold(1 + rng.random(3 * videos) * 0, rng.random(6 * videos) / 2, videos).accepts(1)


def test_held_videos_are_not_read_again(toy, monkeypatch):
    train = feed_of(toy, "train")
    monkeypatch.setattr(feed, "RESIDENT_CPU_BYTES", 5 * train.video_bytes)
    train.hold()
    [step] = train.steps([train.pairs])
    assert list(step.ahead) == list(range(5, 12))


def test_unset_epochs_suit_the_number_of_queries():
    settings = TrainingSettings(epochs=None, batch_size=32)
    assert [settings.epochs_for(queries) for queries in (20, 320, 2000, 100_000)] == [100, 20, 10, 10]
    assert TrainingSettings(epochs=3).epochs_for(20) == 3


def test_only_common_shapes_are_recorded_and_padding_changes_no_loss(monkeypatch):
    recorded, network = [], make_network()
    monkeypatch.setattr(cuda_graphs, "_record", lambda module, _: recorded.append(module) or module)

    def objective(batch, spans):
        return network.loss(network(batch), spans)

    replayed = cuda_graphs.Replayed(network, objective)
    for step in range(cuda_graphs.SIGHTINGS + 2):
        inputs = make_batch(words=3 + step % 3, boxes=4 if step else 2)
        torch.testing.assert_close(replayed(*inputs), objective(*inputs))
    assert len(recorded) == 1


def test_the_parts_of_a_replayed_step_add_up(monkeypatch):
    """As in PyTorch's recordings, every replay returns its gradient in the same memory."""
    network, (batch, _) = torch.nn.Linear(1, 1, bias=False), make_batch()
    memory = torch.zeros(1, 1)

    class Recording(torch.autograd.Function):
        @staticmethod
        def forward(ctx, weight, scale):
            ctx.scale = scale
            return weight.sum() * scale

        @staticmethod
        def backward(ctx, _):
            return memory.fill_(ctx.scale).detach(), None

    monkeypatch.setattr(cuda_graphs, "SIGHTINGS", 1)
    monkeypatch.setattr(
        cuda_graphs, "_record", lambda *_: lambda *tensors: Recording.apply(network.weight, tensors[-1])
    )
    replayed = cuda_graphs.Replayed(network, lambda _, scale: network.weight.sum() * scale)
    for scale in torch.tensor([1.0, 10.0]):
        replayed(batch, scale).backward()
    assert network.weight.grad == 11


def test_a_checkpoint_resumes_on_a_card_of_another_precision():
    def optimiser(precision):
        fabric = Fabric(accelerator="cpu", plugins=[MixedPrecision(precision, "cpu"), LightningEnvironment()])
        return Optimiser(fabric, torch.nn.Linear(1, 1), TrainingSettings(), 9, MicroBatches(1))

    for before, after in permutations(("bf16-mixed", "16-mixed")):
        saved, resumed = optimiser(before), optimiser(after)
        resumed.load_state_dict(saved.state_dict())
        assert same_weights(saved.network, resumed.network)


def test_a_cpus_parts_suit_the_boxes_that_the_videos_have(toy, tmp_path, monkeypatch):
    """Imported objects have their own K, whatever `detector.boxes` says."""
    sizes, run = set(), MicroBatches.run
    monkeypatch.setattr(MicroBatches, "run", lambda parts, *job: sizes.add(parts.size) or run(parts, *job))
    settings = toy.settings
    for boxes in (1, 20):
        detector = DetectorSettings(boxes=boxes)
        monkeypatch.setattr(
            type(toy), "settings", lambda _, d=detector, **o: settings(**o).model_copy(update={"detector": d})
        )
        toy.train(tmp_path / str(boxes), epochs=1)
    assert len(sizes) == 1
