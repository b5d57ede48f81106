"""Long files of features, and what a model's answers are worth."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.inference.trained_model import TrainedModel
from hvsarn.pipeline.records import Video
from hvsarn.pipeline.runs.step_rate import exact_steps_per_second, rate_provenance
from hvsarn.pipeline.search import feature_reader, scan
from hvsarn.pipeline.search.feature_reader import FeatureReader
from hvsarn.pipeline.spans import overlap, suppress
from tests.inference.conftest import shown
from tests.training.toy import BOXES, WIDTH, entry_of, features_of

pytestmark = pytest.mark.usefixtures("work")


def noisy_file(name, steps, seed=0):
    rng = np.random.default_rng(seed)
    np.save(
        name, features_of(rng.integers(-1, 4, steps // 6).repeat(6)) + rng.normal(0, 0.05, (steps, WIDTH))
    )
    return Path(name)


@pytest.fixture
def trained(feature_model):
    return TrainedModel.load(feature_model)


def cat(model):
    return scan.Scan(model, model.text.read(["a cat"]))


def test_ranking_window_by_window_equals_suppressing_everything_at_once(trained):
    footage = FeatureReader(trained).footage(noisy_file("long.npy", 240), None)
    moments, [finding] = cat(trained).locate(footage, 10**30)
    expected = suppress(np.concatenate(list(finding.candidates.values())), 0.5, 10**9)
    assert len(finding.candidates) == 19
    np.testing.assert_allclose([(m.start, m.end, m.score) for m in moments], expected, atol=1e-4)
    assert cat(trained).locate(footage, 7)[0] == moments[:7]


def test_the_curve_shows_an_event_in_a_window_that_the_graphs_did_not_read(trained):
    visible = np.tile(shown((None, 30), ("cat", 6), (None, 36)), 20)
    np.save("often.npy", features_of(visible))
    footage = FeatureReader(trained).footage(Path("often.npy"), None)
    _, [finding] = cat(trained).locate(footage, 1)
    curve = finding.answer().curve
    assert len(finding.candidates) < 20
    assert curve.reshape(20, -1).max(axis=1).min() > trained.calibration.threshold
    assert np.median(curve) < trained.calibration.threshold


def test_a_huge_top_costs_the_same_for_each_window(trained, monkeypatch):
    compared = []
    monkeypatch.setattr(scan, "overlap", lambda a, b: compared.append(len(a)) or overlap(a, b))

    def work_for(steps):
        compared.clear()
        cat(trained).locate(FeatureReader(trained).footage(noisy_file(f"{steps}.npy", steps), None), 10**9)
        return sum(compared) / steps

    assert work_for(1200) < 1.3 * work_for(240)


def test_a_window_of_a_large_file_is_read_without_the_rest(trained, monkeypatch):
    path = noisy_file("large.npy", 120_000)
    expected = FeatureReader(trained).footage(path, None).read(3333)
    monkeypatch.setattr(feature_reader, "MAPPED_BYTES", 0)
    feature_reader._whole.cache_clear()
    tracemalloc.start()
    found = FeatureReader(trained).footage(path, None).read(3333)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 20
    np.testing.assert_allclose(found.features, expected.features, atol=1e-3)
    assert found.times_s[0] == pytest.approx(3333 * 16 + 1)


def test_a_model_not_shown_to_tell_videos_apart_calls_nothing_a_match(trained):
    model = replace(trained, calibration=replace(trained.calibration, threshold=0, others_rejected=None))
    footage = FeatureReader(model).footage(noisy_file("short.npy", 24), None)
    assert cat(model).search([footage], 5)[0] == []
    for moments, _ in (cat(model).search([footage], 5, include_poor=True), cat(model).locate(footage, 5)):
        assert len(moments) == 5
        assert all(not moment.match and "not shown to tell videos apart" in moment.note for moment in moments)


def test_files_of_imported_objects_may_differ_in_their_number_of_boxes(model):
    trained, entry = TrainedModel.load(model), entry_of(np.array([-1, 0, 0, -1, -1, 1, 1, 1]), objects=True)
    arrays = {"features": entry.features, "boxes": entry.objects.boxes, "class_ids": entry.objects.class_ids}
    for boxes in (BOXES, BOXES - 1):  # the last only pads
        np.savez(f"{boxes}.npz", **{name: array[:, :boxes] for name, array in arrays.items()})
    reader = FeatureReader(trained)
    (first, second), findings = cat(trained).search(
        [reader.footage(path, 16) for path in Path().glob("*.npz")], 2
    )
    assert (first.start, first.end, first.score) == pytest.approx(
        (second.start, second.end, second.score), abs=1e-4
    )
    assert {finding.answer().attention.shape[1] for finding in findings} == {BOXES, BOXES - 1}
    with pytest.raises(UserError, match="has no `boxes`"):
        reader.footage(noisy_file("frames.npy", 24), 16)


@pytest.mark.parametrize("rate", [1, 0.5, 6, 30 / 16, 25 / 16, 24 / 5])
@pytest.mark.parametrize("count", [np.ceil, np.floor, np.round, lambda steps: np.floor(steps) - 3])
def test_the_step_rate_holds_within_a_step_over_two_hours(rate, count):
    durations_s = np.random.default_rng(0).uniform(30, 70, 60).round(2)
    videos = [Video("", "", each, "", (int(count(rate * each)), 1, 4)) for each in durations_s.tolist()]
    assert abs(exact_steps_per_second(videos) - rate) * 7200 < 1
    assert "rate_varies" not in rate_provenance(videos)


def test_features_from_sources_of_two_frame_rates_need_a_duration(feature_model):
    lengths = zip(np.linspace(30, 70, 60).tolist(), [30, 30, 30, 25] * 15, strict=True)
    videos = [Video("", "", each_s, "", (int(each_s * fps / 16), 1, 4)) for each_s, fps in lengths]
    trained = TrainedModel.load(feature_model)
    reader = FeatureReader(replace(trained, provenance=trained.provenance | rate_provenance(videos)))
    with pytest.raises(UserError, match="no single number of steps a second"):
        reader.footage(noisy_file("frames.npy", 24), None)
    assert reader.footage(Path("frames.npy"), 15).duration_s == 15


@pytest.mark.parametrize(("steps", "duration_s", "rate"), [(32, 10, 3.2), (11, 10.5, 1), (75, 150, 0.5)])
def test_the_step_rate_of_equally_long_videos(steps, duration_s, rate):
    assert exact_steps_per_second([Video("", "", duration_s, "", (steps, 1, 4))] * 9) == rate
