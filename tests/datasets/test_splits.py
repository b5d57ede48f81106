from pathlib import Path

import pytest

from hvsarn.pipeline.datasets.catalog import annotation_downloads, annotation_files, describe_splits
from hvsarn.pipeline.datasets.library import check_disjoint
from hvsarn.pipeline.datasets.splits import load_splits
from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.files import file_sha256
from hvsarn.pipeline.settings.schema import DatasetSettings


def videos(splits):
    return {split: {query.video for query in table.queries} for split, table in splits.items()}


def split_up(folder, ids, span="1,2"):
    path = folder / "train.csv"
    path.write_text("video,start,end,query\n" + "".join(f"{video},{span},x\n" for video in ids))
    return videos(load_splits(DatasetSettings(name="own", train=path), folder))


def test_a_tenth_is_held_out_whatever_the_order_or_spelling(tmp_path):
    ids = [f"v{number}" for number in range(50)]
    splits = split_up(tmp_path, ids)
    assert (len(splits["train"]), len(splits["val"])) == (45, 5)
    assert split_up(tmp_path, ids[::-1]) == splits
    assert len(splits["val"] - split_up(tmp_path, [*ids, "new"])["val"]) <= 1
    both = split_up(tmp_path, [*ids, *(f"{video}.MP4" for video in ids)])
    assert both["val"] == splits["val"] | {f"{video}.MP4" for video in splits["val"]}


def test_too_little_to_train_on_is_an_error(tmp_path):
    assert [len(split) for split in split_up(tmp_path, "ab").values()] == [1, 1]
    with pytest.raises(UserError, match="names one video"):
        split_up(tmp_path, "aa")
    with pytest.raises(UserError, match="start and end swapped"):
        split_up(tmp_path, "ab", span="2,1")
    with pytest.raises(UserError, match=r"dataset\.train is not set"):
        annotation_files(DatasetSettings(name="own"), tmp_path)


def test_a_split_that_the_user_gives_is_not_downloaded():
    dataset = DatasetSettings(name="charades", train=Path("mine.txt"))
    names = [download.name for download in annotation_downloads(dataset)]
    assert names == ["charades/charades_sta_test.txt", "charades/Charades_v1_test.csv"]
    assert annotation_files(dataset, Path("d")) == {"train": Path("mine.txt"), "test": Path("d", names[0])}
    assert describe_splits(dataset, Path("d"))["labels"] == "Charades-STA, with train replaced"
    assert "held out" in describe_splits(dataset, Path("d"))["val"]


def test_a_file_in_a_downloads_place_does_not_pass_for_the_published_one(tmp_path):
    (tmp_path / "charades").mkdir()
    (tmp_path / "charades/charades_sta_test.txt").write_text("a 1 2##cut short")
    labels = describe_splits(DatasetSettings(name="charades"), tmp_path)["labels"]
    assert labels.endswith("differ from the published ones: charades_sta_test.txt")


@pytest.mark.parametrize("name", ["charades", "own"])
def test_only_tacos_has_label_sets(name):
    with pytest.raises(UserError, match=r"dataset\.labels"):
        annotation_downloads(DatasetSettings(name=name, labels="tall"))


@pytest.mark.parametrize(
    ("name", "labels", "folder", "counts"),
    [
        ("tacos", None, "tacos/2dtan", [9790, 4436, 4001]),
        ("tacos", "tall", "tacos/list4", [10146, 4589, 4083]),
        ("activitynet", None, "activitynet", [37417, 17505, 17031]),
    ],
)
def test_named_datasets_match_the_published_files(shared, tmp_path, name, labels, folder, counts):
    dataset = DatasetSettings(name=name, labels=labels)
    for download in annotation_downloads(dataset):
        target = tmp_path / download.name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(shared / "data" / folder / target.name)
        assert file_sha256(target) == download.sha256
    splits = load_splits(dataset, tmp_path)
    assert [len(table.queries) for table in splits.values()] == counts
    check_disjoint(videos(splits), name)
    assert "differ" not in describe_splits(dataset, tmp_path)["labels"]


def test_one_file_gives_each_split_its_own_rows(tmp_path):
    path = tmp_path / "all.csv"
    rows = zip("abcd", ("training", "Train", "dev", "test"), strict=True)
    path.write_text("film,start,end,query,subset\n" + "".join(f"{v},25,50,x,{split}\n" for v, split in rows))
    dataset = DatasetSettings(name="own", train=path, val=path, test=path, columns={"video": "film"})
    assert videos(load_splits(dataset, tmp_path)) == {"train": {"a", "b"}, "val": {"c"}, "test": {"d"}}
    path.write_text(path.read_text().replace("dev", "test_ood"))
    with pytest.raises(UserError, match="splits 'training', 'Train', 'test_ood', 'test', and none is 'val'"):
        load_splits(dataset, tmp_path)
