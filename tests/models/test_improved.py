"""The `improved` preset: its parts against plain loops, its invariances, and that it learns."""

from dataclasses import replace

import pytest
import torch

from hvsarn.models.batch import PER_SENTENCE, Batch
from hvsarn.models.build import build_model
from hvsarn.models.config import ABLATIONS, InputShape, ModelConfig
from hvsarn.models.encoders import LabelVectors
from hvsarn.models.fast import graphs
from hvsarn.models.heads.base import span_iou
from hvsarn.models.heads.ranking import hit_chances
from hvsarn.models.heads.spans import span_grid
from hvsarn.models.layers import Dropout
from hvsarn.models.videos import centred, frame_cosines, self_similarity
from hvsarn.pipeline.settings.load import load_settings
from tests.models.samples import (
    IMPORTED,
    IMPROVED,
    NO_ATTRIBUTES,
    OBJECTS,
    WITH_ENCODER,
    gradients,
    improved,
    make_batch,
    make_network,
)

SHAPES = pytest.mark.parametrize(
    "shape",
    [OBJECTS, NO_ATTRIBUTES, IMPORTED, WITH_ENCODER],
    ids=["objects", "no attributes", "imported", "encoder"],
)


def logits(network, batch):
    return torch.stack(network(batch).outputs)


def test_the_preset_has_both_levels_and_both_memories():
    memories = {
        name.split(".", 4)[4] for name, part in improved().named_modules() if hasattr(part, "controller")
    }
    assert memories == {
        f"{level}.streams.{kind}" for level in ("objects", "frames") for kind in ("visual", "semantic")
    }


@pytest.mark.parametrize("shape", [OBJECTS, IMPORTED], ids=["objects", "imported"])
@pytest.mark.parametrize("row", ABLATIONS)
def test_every_row_of_table_2_trains_every_parameter(row, shape):
    network, (batch, spans) = improved(shape, members=1, **ABLATIONS[row]).double(), make_batch(shape)
    assert all(g.abs().max() > 0 for g in gradients(network, network.loss(network(batch), spans)).values())


def test_the_eleven_rows_are_different_networks():
    assert len({tuple(improved(members=1, **fields).state_dict()) for fields in ABLATIONS.values()}) == 11


@pytest.mark.parametrize(
    "part",
    [
        {"sentence_encoder": "bag"},
        {"readout": "product"},
        {"head": "spans"},
        {"relative_edges": True},
        {"members": 2},
    ],
    ids=str,
)
def test_the_papers_network_takes_each_part_alone(part):
    network, (batch, spans) = make_network(**part), make_batch()
    assert network.candidates(network(batch), 3).shape == (5, 3, 3)
    assert all(g.isfinite().all() for g in gradients(network, network.loss(network(batch), spans)).values())


@pytest.mark.parametrize(
    ("width", "dropout", "centred"), [(8, 0, False), (256, 0.49, True), (2048, 0.65, True)]
)
def test_the_defaults_suit_the_features_width(width, dropout, centred):
    config = ModelConfig(**IMPROVED).suited_to(replace(IMPORTED, feature_width=width))
    assert (config.feature_dropout, config.centre_videos) == (dropout, centred)
    assert ModelConfig(**IMPROVED | {"feature_dropout": 0.1}).suited_to(IMPORTED).feature_dropout == 0.1


def test_an_untrained_network_returns_the_label_free_scores_and_can_leave_them():
    network, (batch, spans) = build_model(ModelConfig(**IMPROVED), WITH_ENCODER), make_batch(WITH_ENCODER)
    assert all(torch.equal(output, batch.span_scores) for output in network(batch).outputs)
    network.loss(network(batch), spans).backward()
    assert network.members[0].head.leave.weight.grad.abs().max() > 0


@pytest.mark.parametrize("build", [improved, make_network])
@pytest.mark.parametrize("name", ["frame_vectors", "sentence_vectors", "similarity"])
def test_each_of_an_encoders_inputs_reaches_the_answer(build, name):
    network, (batch, _) = build(WITH_ENCODER), make_batch(WITH_ENCODER)
    changed = replace(batch, **{name: -getattr(batch, name)})
    assert not torch.allclose(*(network.candidates(network(each), 5) for each in (batch, changed)))


def test_taking_the_frames_a_few_at_a_time_changes_nothing(monkeypatch):
    network, (batch, _) = improved(steps=2).double(), make_batch()
    whole = logits(network, batch)
    monkeypatch.setattr(graphs, "CPU_CHUNK", 700)
    torch.testing.assert_close(logits(network, batch), whole)


@SHAPES
@pytest.mark.parametrize("inputs", ["shared", "separate"])
def test_relevance_is_the_same_with_and_without_the_graphs_and_leaves_the_moments_alone(shape, inputs):
    network, (batch, _) = (
        improved(shape, relevance=inputs, centre_videos=True).double().eval(),
        make_batch(shape),
    )
    both = network(batch, 2, relevance=True)
    torch.testing.assert_close(both.relevance, network.relevance_alone(batch))
    torch.testing.assert_close(torch.stack(both.outputs), logits(network, batch)[:, :2])
    assert both.relevance.shape == (5, shape.frames)


@SHAPES
def test_every_parameter_gets_a_gradient(shape):
    network, (batch, spans) = improved(shape), make_batch(shape)
    for name, gradient in gradients(network, network.loss(network(batch), spans)).items():
        assert gradient.isfinite().all() and gradient.abs().max() > 1e-7, name


@pytest.mark.parametrize(
    "change",
    [
        {"centre_videos": True},
        {"relative_edges": False},
        {"pooled_nodes": False},
        {"self_similarity": False},
        {"span_prior": False},
        {"ranking": "probability"},
    ],
    ids=str,
)
def test_each_switch_changes_the_answers_and_leaves_no_idle_parameter(change):
    batch, spans = make_batch(OBJECTS)
    full, network = improved(OBJECTS), improved(OBJECTS, **change)
    assert not torch.allclose(full.candidates(full(batch), 5), network.candidates(network(batch), 5))
    assert all(g.abs().max() > 0 for g in gradients(network, network.loss(network(batch), spans)).values())


@SHAPES
def test_a_query_alone_gives_what_it_gives_in_a_batch(shape):
    network, (batch, spans) = improved(shape).double(), make_batch(shape)
    together, losses = network(batch), []
    for query, video in enumerate(batch.video_index.tolist()):
        rows = {
            name: part[[query if name in PER_SENTENCE else video]]
            for name, part in vars(batch).items()
            if part is not None
        }
        own = {"words": rows["words"][:, : rows["word_counts"]], "video_index": torch.tensor([0])}
        alone = network(Batch(**rows | own))
        torch.testing.assert_close(torch.stack(alone.outputs)[:, 0], torch.stack(together.outputs)[:, query])
        losses.append(network.loss(alone, spans[query : query + 1]))
    torch.testing.assert_close(torch.stack(losses).mean(), network.loss(together, spans))


def test_padding_boxes_are_never_read():
    network, (batch, _) = improved(OBJECTS).double(), make_batch(OBJECTS)
    padding = batch.class_ids < 0
    dirty = replace(
        batch,
        features=batch.features.masked_fill(padding[..., None], 99),
        boxes=batch.boxes.masked_fill(padding[..., None], 0.5),
    )
    torch.testing.assert_close(logits(network, dirty), logits(network, batch))
    attention, padding = network(batch).attention, padding[batch.video_index]
    assert not attention[padding].any()
    torch.testing.assert_close(attention.sum(-1), (~padding).any(-1).double())


@SHAPES
def test_centring_ignores_what_all_of_a_videos_frames_share(shape):
    network, (batch, _) = improved(shape, centre_videos=True).double(), make_batch(shape)
    shifted = batch.features.double() + 5 * torch.randn(len(batch.features), 1, 1, shape.feature_width)
    torch.testing.assert_close(logits(network, replace(batch, features=shifted)), logits(network, batch))


def test_word_order_frame_order_and_duration_all_matter():
    network, (batch, _) = improved(IMPORTED), make_batch(IMPORTED)
    for change in (
        {"words": batch.words.flip(1)},
        {"features": batch.features.flip(1)},
        {"durations_s": batch.durations_s * 3},
    ):
        changed = logits(network, replace(batch, **change))[:, 0].log_softmax(-1)
        assert (changed - logits(network, batch)[:, 0].log_softmax(-1)).abs().max() > 1e-2, change.keys()


@pytest.mark.parametrize("frames", [2, 3, 33, 80])
@pytest.mark.parametrize("video", ["still", "no boxes", "ordinary"])
def test_odd_videos_and_spans_give_finite_gradients_and_valid_candidates(frames, video):
    shape = replace(OBJECTS, frames=frames)
    network, (batch, _) = improved(shape, centre_videos=True), make_batch(shape)
    if video == "still":
        batch = replace(batch, features=torch.ones_like(batch.features), durations_s=torch.full((3,), 0.01))
    if video == "no boxes":
        batch = replace(batch, class_ids=torch.full_like(batch.class_ids, -1))
    spans = torch.tensor([[0, 1], [0.5, 0.5], [1, 1], [0, 1e-6], [0.2, 0.7]])
    prediction = network(batch)
    start, end, score = network.candidates(prediction, 50).unbind(-1)
    assert ((start >= 0) & (start < end) & (end <= 1) & (score >= 0) & (score <= 1)).all()
    assert (score.diff() <= 0).all()
    assert all(g.isfinite().all() for g in gradients(network, network.loss(prediction, spans)).values())


@pytest.mark.parametrize("frames", [32, 200, 1024])
def test_the_grid_grows_with_the_frames_and_has_a_span_close_to_any(frames):
    spans = span_grid(frames)
    truth = torch.randint(frames + 1, (300, 2), generator=torch.Generator().manual_seed(0)).sort().values
    truth = torch.cat([truth[truth[:, 0] < truth[:, 1]], torch.tensor([[0, frames]])])
    assert len(spans) <= 25 * frames
    assert span_iou(spans, truth[:, None]).amax(1).min() >= 0.85


def test_hit_chances_prefer_the_span_that_is_near_most_of_the_probability():
    spans = torch.tensor([[0.0, 4], [10, 20], [11, 21], [12, 22]])
    chances = hit_chances(torch.tensor([[0.4, 0.2, 0.2, 0.2]]), spans, 1)[0]
    assert chances.argmax() == 2
    assert chances[0] == pytest.approx(0.4, abs=0.01)
    assert chances[2] == pytest.approx(0.6, abs=0.03)


def test_later_answers_cover_what_earlier_ones_miss():
    spans, probabilities = torch.tensor([[0.0, 4], [10, 20], [11, 21]]), torch.tensor([[0.2, 0.5, 0.3]])
    alone, added = hit_chances(probabilities, spans, 1)[0], hit_chances(probabilities, spans, 3)[0]
    assert alone.argsort(descending=True).tolist() == [1, 2, 0]
    assert added.argsort(descending=True).tolist() == [1, 0, 2]
    assert added[1] == alone[1]


@pytest.mark.parametrize("queries", [3, 5], ids=["a table each", "one table"])
def test_ranking_only_the_likeliest_spans_keeps_their_chances(monkeypatch, queries):
    torch.manual_seed(0)
    spans, probabilities = span_grid(12).double(), (4 * torch.randn(queries, 78).double()).softmax(-1)
    likely = probabilities >= probabilities.topk(40).values[:, -1:]
    whole = hit_chances(probabilities * likely, spans, 1)
    monkeypatch.setattr("hvsarn.models.heads.ranking.RANKED_SPANS", 40)
    torch.testing.assert_close(hit_chances(probabilities, spans, 1), whole * likely)


def test_the_loss_is_least_when_the_true_span_is_favoured():
    head = improved(IMPORTED).members[0].head
    losses = [
        head.loss(5 * favoured[None], torch.tensor([[1, 4]]) / 6)
        for favoured in torch.eye(len(head.spans_steps))
    ]
    assert head.spans_steps[torch.stack(losses).argmin()].tolist() == [1, 4]


def test_centring_and_self_similarity_match_plain_loops():
    torch.manual_seed(0)
    features, mask = torch.randn(2, 8, 3, 5).double(), torch.rand(2, 8, 3) < 0.7
    for video, real, got in zip(features, mask, centred(features, mask), strict=True):
        rest = video[real] - video[real].mean(0)
        torch.testing.assert_close(got[real], rest / rest.square().mean().sqrt(), rtol=1e-3, atol=0)
    frames = features[0, :, 0]
    pairs = [(3, 4), (3, 5), (4, 0), (4, 7)]  # frame 4's lags of 1 and 2, then the first and the last frame
    cosines = torch.stack([torch.cosine_similarity(frames[a], frames[b], 0) for a, b in pairs])
    torch.testing.assert_close(
        self_similarity(frames[None], frame_cosines(frames[None]))[0, 4, :4], 2 * cosines
    )


def test_members_share_nothing():
    network, (batch, _) = improved(OBJECTS), make_batch(OBJECTS)
    first, second = (gradients(network, logits(network, batch)[member].square().sum()) for member in (0, 1))
    assert not any((first[name] * second[name]).any() for name in first)


def test_dropout_keeps_the_mean_and_stops_in_evaluation():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.3), torch.ones(100_000)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.01)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)


def things_on_sides(count):
    """Two things each spend four frames on either side. A sentence names a thing and a side."""
    starts = torch.stack([torch.randperm(4) for _ in range(count)]) * 4  # of each thing and side
    showing = starts.argsort(1).repeat_interleave(4, 1)[..., None]  # [V, T, 1]
    class_ids = torch.cat([showing // 2, torch.full_like(showing, 2)], -1)  # the second box is clutter
    left = torch.cat([showing % 2, torch.randint_like(showing, 2)], -1) / 2
    boxes = torch.stack([left, torch.zeros_like(left), left + 0.5, torch.ones_like(left)], -1)
    asked = torch.randint(4, (count,))
    words = torch.eye(4)[torch.stack([asked // 2, 2 + asked % 2], 1)]
    counts, durations_s = torch.full((count,), 2), torch.full((count,), 8.0)
    batch = Batch(
        torch.randn(count, 16, 2, 3), words, counts, torch.arange(count), durations_s, boxes, class_ids
    )
    return batch, (starts.gather(1, asked[:, None]) + torch.tensor([0, 4])) / 16


def test_it_learns_which_thing_is_where_and_attends_to_it():
    torch.manual_seed(0)
    shape = InputShape(frames=16, feature_width=3, word_width=4, classes=3, label_width=3)
    network = build_model(
        ModelConfig(**IMPROVED | {"width": 32, "members": 1, "dropout": 0}), shape, LabelVectors(torch.eye(3))
    )
    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(80):
        batch, spans = things_on_sides(24)
        optimiser.zero_grad()
        network.loss(network(batch), spans).backward()
        optimiser.step()
    batch, spans = things_on_sides(100)
    prediction = network.eval()(batch)
    assert (span_iou(network.candidates(prediction, 1)[:, 0, :2], spans) >= 0.7).float().mean() >= 0.9
    assert prediction.attention[torch.arange(100), (16 * spans[:, 0]).long(), 0].mean() > 0.6


@SHAPES
def test_half_precision_stays_close(shape):
    network, (batch, spans) = improved(shape), make_batch(shape)
    exact = network.loss(network(batch), spans)
    with torch.autocast("cpu", torch.bfloat16):
        prediction = network(batch)
        loss = network.loss(prediction, spans)
        assert network.candidates(prediction, 3).dtype == torch.float32
    assert loss.item() == pytest.approx(exact.item(), rel=0.02)
    assert all(gradient.isfinite().all() for gradient in gradients(network, loss).values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"head": "spans", "target_floor": 0.5}, "model.target_floor belongs to `head: anchors`"),
        ({"span_prior": False}, "model.span_prior belongs to `head: spans`"),
        ({"readout": "product", "width": 20}, "model.width should be a multiple of 8"),
        ({"members": 0}, "model.members should be from 1"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        ModelConfig(**settings)


def test_the_preset_brings_its_own_training_settings_to_a_named_dataset():
    settings = load_settings({"model": {"preset": "improved"}}, "charades")
    assert (settings.model.anchor_widths, settings.training.schedule) == (None, "cosine")


def test_the_relevance_head_reads_objects_for_itself():
    chosen = [ModelConfig(**IMPROVED).suited_to(shape).relevance for shape in (OBJECTS, IMPORTED)]
    assert chosen == ["separate", "shared"]
