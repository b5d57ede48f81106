import os
import shutil

from tests.workflow.project import Project, write_clip

LATER_STAGES = {"embed_queries", "embed_labels", "fit", "evaluate", "write_report"}


def test_adding_replacing_or_removing_a_video_costs_that_video(trained):
    write_clip(trained / "clips/more/g.MP4", seed=10)
    trained.annotate("train", "abcg")
    before = (trained / "clips/b.mp4").stat()
    write_clip(trained / "clips/b.mp4", seed=11)
    os.utime(trained / "clips/b.mp4", (before.st_atime - 1000, before.st_mtime - 1000))
    assert trained.status()["why_stale"] == {"new": 1, "the file changed": 1}
    assert trained.run("features").detected == ["b", "g"]

    (trained / "clips/c.mp4").unlink()
    (trained / "clips/a.mp4").rename(trained / "clips/more/a.mp4")
    assert trained.run("features").detected == []
    assert trained.status()["missing_videos"].keys() == {"c"}


def test_sentences_vectors_model_and_training_never_rerun_the_detector(trained):
    earlier = {name: (trained.results / name).read_bytes() for name in ("metrics.json", "model/model.json")}
    trained.annotate("train", "abc", ["a person shuts the door", "someone pours tea"])
    (trained / "glove.txt").write_text(
        "".join(f"{word} {n} 1 0.5 2\n" for n, word in enumerate(["a", "someone"]))
    )
    trained.configure(vectors={"glove": "glove.txt"}, model={"width": 12}, training={"seed": 1})
    assert trained.status()["stale_stages"]["training"] == "changed: model, training, train"
    outcome = trained.run("train")
    assert outcome.detected == []
    assert outcome.rules >= LATER_STAGES
    (previous,) = (trained.results / "previous").iterdir()
    assert {name: (previous / name).read_bytes() for name in earlier} == earlier
    assert (trained.results / "model/model.json").read_bytes() != earlier["model/model.json"]


def test_a_test_sentence_is_rescored_without_training_even_with_snakemake_records_lost(trained):
    shutil.rmtree(trained / ".snakemake")
    trained.annotate("test", "ef", ["a person opens the door"])
    assert trained.run("train").rules & LATER_STAGES == {"evaluate", "write_report"}
    assert trained.metrics["queries"] == 2
    assert "Nothing to be done" in trained.run("train").output
    assert trained.status()["stale_stages"] == {}


def test_detector_settings_rerun_it_and_going_back_reuses_the_features(trained):
    trained.configure(frames=3)
    assert trained.status()["why_stale"] == {"settings changed: frames 4 -> 3": 6}
    assert trained.run("features").detected == list("abcdef")
    trained.configure(frames=4, detector={"boxes": 2})
    assert trained.run("features").detected == list("abcdef")
    trained.configure(detector={"boxes": 3})
    assert "would free" in trained.command("disk").output
    assert len(trained.stored("shards")) == 3
    trained.command("disk", "--prune", "--configfile", "settings.yaml")  # keeps these, and the last run's
    assert len(trained.stored("shards")) == 2
    assert trained.run("features").detected == []

    trained.configure(frames=5)
    trained.run("features", "--omit-from", "detect")  # a try that was given up frees nothing
    trained.configure(frames=4)
    trained.command("disk", "--prune")
    assert len(trained.stored("shards")) == 1
    assert trained.stored("partial") == []
    assert trained.status()["stale"] == 0


def test_weights_count_by_their_contents(trained, weights):
    copy = shutil.copy(weights, trained / "weights.bin")
    trained.configure(detector={"weights": "weights.bin"})
    assert trained.run("features").detected == []

    import torch

    state = torch.load(copy)
    state["roi_heads.box_predictor.cls_score.bias"] += 1
    torch.save(state, copy)
    os.utime(copy, (1000, 1000))
    assert trained.run("features").detected == list("abcdef")
    copy.unlink()


def test_a_moved_folder_without_its_records_neither_detects_nor_trains(trained, tmp_path):
    moved = Project(shutil.copytree(trained.folder, tmp_path / "elsewhere", copy_function=shutil.copy))
    shutil.rmtree(trained.folder)
    for records in (".snakemake", ".hvsarn"):
        shutil.rmtree(moved / records)
    outcome = moved.run("train")
    assert outcome.detected == []
    assert "epoch 1/" not in outcome.output
    assert not (moved.results / "previous").exists()


def test_a_result_file_as_a_target_is_refused_since_it_may_be_stale(trained):
    outcome = trained.run("results/kitchen/default/metrics.json", check=False)
    assert outcome.code != 0
    assert "Ask for a target" in outcome.output


def test_a_removed_shard_is_extracted_again(trained):
    trained.run("features")
    trained.stored("shards")[0].unlink()
    assert trained.run("features").detected == list("abcdef")
