import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from hvsarn import Localizer
from hvsarn.pipeline.cli import main
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.extractors import extraction
from hvsarn.pipeline.files import read_json
from hvsarn.pipeline.inference.trained_model import TrainedModel
from hvsarn.pipeline.search import scan
from hvsarn.pipeline.search.by_model import ByModel
from tests.inference.conftest import shown, write_video
from tests.training.toy import features_of

pytestmark = pytest.mark.usefixtures("work")


def test_a_fitting_video_comes_first_and_each_file_is_detected_once(model, library, work, monkeypatch):
    folder, localizer = Path(shutil.copytree(library, "videos")), Localizer.load(model)
    assert localizer.search(folder, "a cat")[0].video == "videos/first.mp4"
    assert localizer.search(folder, "a hat") == []
    assert work.segments == 2
    write_video(folder / "new.mp4", shown(("hat", 3), (None, 2), ("cat", 2), (None, 1)))
    assert localizer.search(folder, "a hat")[0].video == "videos/new.mp4"
    [index] = Path("features/index").iterdir()
    assert len(read_json(index)["videos"]) == 3
    monkeypatch.setattr(extraction, "decode_many", None)
    assert Localizer.load(model).search(folder, "a dog")[0].video == "videos/sub/-it's <b>.MP4"
    assert (work.segments, len(work.loaded)) == (3, 1)


def test_the_command_says_when_there_is_no_good_match(model, library):
    def search(*options):
        result = CliRunner().invoke(main, ["search", str(model), str(library), "the hat appears", *options])
        assert result.exit_code == 0, result.output
        return result

    assert "no good match" in search().stdout
    assert json.loads(search("--json", "--html", "none.html").stdout) == []
    scores = [moment["score"] for moment in json.loads(search("--all", "--json", "--top", "3").stdout)]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert "first.mp4" in search("--all", "--html", "all.html").stdout
    assert "-it&#39;s &lt;b&gt;.MP4" in Path("all.html").read_text()


def test_a_damaged_video_is_named_and_the_rest_are_searched(model, library, caplog):
    localizer = Localizer.load(model)
    Path("videos").mkdir()
    with pytest.raises(UserError, match="holds no file"):
        localizer.search("videos", "a cat")
    Path("videos/bad.mp4").write_text("not a video")
    with pytest.raises(UserError, match="None of the 1 files"):
        localizer.search("videos", "a cat")
    shutil.copy(library / "first.mp4", "videos")
    assert localizer.search("videos", "a cat")
    assert "Not searched: videos/bad.mp4" in caplog.text


def test_skipping_unlikely_windows_changes_no_result(feature_model, monkeypatch):
    rng, localizer = np.random.default_rng(0), Localizer.load(feature_model)
    for number in range(30):
        np.save(
            f"{number}.npy",
            features_of(rng.integers(-1, 4, size=2).repeat(12)) + rng.normal(0, 0.05, (24, 6)),
        )
    read, forward = [], localizer.model.network.forward

    def counted(batch, located=None, **options):
        read.append(len(batch.words[:located]))
        return forward(batch, located, **options)

    monkeypatch.setattr(localizer.model.network, "forward", counted)
    pruned = localizer.search(".", "a cat", top=3)
    assert 3 == len(pruned) < sum(read) < 30
    monkeypatch.setattr(scan, "frame_fits", lambda _, batch: [[1.0]] * len(batch.words))
    everything = localizer.search(".", "a cat", top=3)
    assert [moment.video for moment in pruned] == [moment.video for moment in everything]


def test_a_match_that_chance_could_give_in_so_many_videos_says_so(model, library):
    trained = TrainedModel.load(model)
    weak = replace(trained, calibration=replace(trained.calibration, others_rejected=0.6, chance=0))
    localizer = Localizer(ByModel(weak, None, None), None, weak)
    [alone] = localizer.search(library / "first.mp4", "a cat", 1)
    among_others = localizer.search(library, "a cat", 1)
    assert alone.note == ""
    assert "would probably get a match too" in among_others[0].note
    assert among_others[0].note in among_others.notes
