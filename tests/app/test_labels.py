from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from hvsarn.pipeline.app import label_file
from hvsarn.pipeline.app.label_file import LabelFileError
from hvsarn.pipeline.app.labels import Label, LabelBook
from hvsarn.pipeline.app.shelf import Shelf
from hvsarn.pipeline.datasets.annotations import read_annotations
from hvsarn.pipeline.errors import UserError

HEADER = "video,start,end,query\n"


@pytest.fixture
def shelf(tmp_path):
    (tmp_path / "clips/week").mkdir(parents=True)
    for name in ("a.mp4", "b.mp4", "week/b.mp4"):
        (tmp_path / "clips" / name).touch()
    return Shelf(tmp_path / "clips")


@pytest.fixture
def book(shelf, tmp_path, monkeypatch):
    monkeypatch.setattr(label_file, "SETTLED_S", 0)
    return LabelBook(tmp_path / "labels.csv", shelf)


@pytest.fixture
def door(shelf):
    return Label(shelf.id_of("a.mp4"), 1.5, 4.0, "a door", True)


def test_accepted_moments_are_a_training_file_and_rejected_ones_stay_out_of_it(book, shelf, door):
    formula = Label(shelf.id_of("b.mp4"), 0.0, 2.25, '=SUM(1, "2")', True)
    for change in [(None, door), (None, formula), (door, replace(door, accepted=False))] * 2:
        book.change(*change)
    assert book.path.read_text().splitlines() == [
        "video,start,end,query,keep this column: revision 6",
        './b.mp4,0.00,2.25,"\'=SUM(1, ""2"")"',
    ]
    assert book.read() == [formula, replace(door, accepted=False)]
    assert book.queries() == list(read_annotations(book.path).queries)


def test_a_sentences_moments_in_one_video_train_as_one_query(book, door):
    book.change(None, replace(door, start=7.0, end=9.0))
    book.change(None, door)
    assert [query.windows_s for query in book.queries()] == [((1.5, 4), (7, 9))]


def test_a_change_leaves_the_rest_of_a_spreadsheets_file_as_it_was(book, door):
    rows = [
        "\ufeffMy labels;;;;",
        "Notes;Query;Video;Start (s);End (s)",
        '"check\r\nagain";a door;A;1,5;4',
        ";;;;",
        "lost;a cat;elsewhere.mp4;0:03;0:05",
        ";a dog;a.mp4;6;7",
    ]
    book.path.write_bytes("\r\n".join(rows).encode())
    dog = replace(door, start=6.0, end=7.0, text="a dog")
    assert book.read() == [door, dog]
    book.change(door, replace(door, end=5.25))
    book.change(dog, None)
    book.change(None, replace(dog, text="new; too"))
    rows[2], rows[5] = '"check\r\nagain";a door;a.mp4;1,50;5,25', ';"new; too";a.mp4;6,00;7,00\r\n'
    rows[1] += ";keep this column: revision 3"
    assert book.path.read_bytes().decode() == "\r\n".join(rows)


def test_rows_that_share_a_qid_are_changed_one_at_a_time(book, door):
    book.path.write_text(f"qid,{HEADER}2,a,1.5,4,a door\n2,a,6,7,a door\n")
    book.change(door, None)
    book.change(None, replace(door, text="one"))
    book.change(None, replace(door, text="two"))
    queries = read_annotations(book.path).queries
    assert [(query.text, query.windows_s[0][0]) for query in queries] == [
        ("a door", 6),
        ("one", 1.5),
        ("two", 1.5),
    ]


def test_two_apps_at_once_lose_nothing(book, shelf, door):
    books = [book, LabelBook(book.path, shelf)]
    labels = [replace(door, end=5.0 + number) for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: books[n % 2].change(None, labels[n]), range(16)))
    assert set(book.read()) == set(labels)


def test_a_kill_between_the_two_files_loses_no_verdict(book, door, monkeypatch):
    rejected, rename = replace(door, accepted=False), Path.replace
    book.change(None, door)

    def die(source, target):
        if target.name == ".labels.csv.changes.json":
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", die)
        book.change(door, rejected)
    assert book.read() == [door, rejected]
    book.change(door, rejected)  # as the page does, until it is answered
    assert book.read() == [rejected]


def texts(book):
    return [query.text for query in read_annotations(book.path).queries]


def test_a_spreadsheet_left_open_keeps_its_edits_and_undoes_none_of_the_apps(book, shelf, door):
    cat, dog, typo, old = (replace(door, text=text) for text in ("a cat", "a dog", "a brid", "old"))
    for label in (door, cat, typo, old):
        book.change(None, label)
    header, *rows = book.path.read_text().splitlines()
    book.change(None, dog)
    book.change(cat, replace(cat, accepted=False))
    book.change(door, replace(door, end=5.0))
    book.change(replace(door, end=5.0), replace(door, end=6.0))
    for typed in ("a bird", "two birds"):  # it is saved twice, and never opened again
        saved = [f"{header},notes", "a.mp4,1.5,4,a door,,dark", rows[1], f"a,1.5,4,{typed}"]
        book.path.write_text("\n".join(saved))
        moved, bird = replace(door, end=6.0), replace(door, text=typed)
        assert LabelBook(book.path, shelf).read() == [moved, bird, dog, replace(cat, accepted=False)]
        assert texts(book) == ["a door", typed, "a dog"]
        assert "a.mp4,1.50,6.00,a door,,dark" in book.path.read_text()


def test_the_newest_row_can_be_deleted_in_a_spreadsheet_and_stays_so(book, door):
    book.path.write_text(before := HEADER + "a,0,1,mine\n")
    book.change(None, door)
    book.change(None, replace(door, text="a mistake"))
    book.path.write_text("\n".join(book.path.read_text().splitlines()[:-1]))
    book.change(None, replace(door, text="later"))
    assert texts(book) == ["mine", "a door", "later"]
    book.path.write_text(before)  # from a spreadsheet that was opened before the app
    book.change(None, replace(door, text="last"))
    assert texts(book) == ["mine", "a door", "later", "last"]


def test_a_file_is_not_replaced_while_a_spreadsheet_is_writing_it(book, door, monkeypatch):
    book.change(None, door)
    book.path.write_text(HEADER + "a,0,1,first\n")
    rest = ["a,0,1,second\n"]
    with book.path.open("a", buffering=1) as spreadsheet:
        monkeypatch.setattr(label_file.time, "sleep", lambda _: rest and spreadsheet.write(rest.pop()))
        book.read()
    assert texts(book) == ["first", "second", "a door"]


def test_the_file_is_mended_with_no_page_open(book, door):
    book.change(None, door)
    book.path.write_text(HEADER)
    endings = iter([False, True])
    book.watch(SimpleNamespace(wait=lambda _: next(endings)))
    assert texts(book) == ["a door"]


def test_a_deleted_file_starts_afresh(book, door):
    book.change(None, door)
    book.path.unlink()
    assert book.read() == []
    book.change(None, replace(door, text="anew"))
    assert texts(book) == ["anew"]


def test_private_labels_stay_private(book, door, tmp_path):
    book.path.touch(0o600)
    book.change(None, door)
    holding = [path for path in tmp_path.glob("*labels*") if "a door" in path.read_text()]
    assert [path.stat().st_mode & 0o777 for path in holding] == [0o600] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}a,1,soon,a door\n".encode(), "line 2"),
        (f"{HEADER}a,1,2,café\n".encode("cp1252"), "UTF-8"),
        (b"video,start (ms),end (ms),query\n", "seconds"),
        (b"video,start,end,query,keep this column: revision 1\na,1,2,sits, goes", "'goes' is under"),
        (b"month,sum\n1,2\n", "needs the columns"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(book, door, content, message):
    book.path.write_bytes(content)
    with pytest.raises(LabelFileError, match=f"labels.csv.*{message}"):
        book.change(None, door)
    assert book.path.read_bytes() == content


def test_labels_never_replace_a_video(shelf):
    with pytest.raises(UserError, match=r"ends in \.csv"):
        LabelBook(shelf.folder / "a.mp4", shelf)
